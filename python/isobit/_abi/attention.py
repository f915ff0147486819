"""attention.h"""

import ctypes
from ctypes import POINTER, c_double, c_float, c_int32, c_int64, c_void_p
from enum import IntEnum
from typing import Any

from isobit._abi.core import Growable, Status, c_enum, fields


class RowNorm(IntEnum):
    RMS = 1
    LAYER = 2


class RotaryPairing(IntEnum):
    HALVES = 1
    ADJACENT = 2


class Nonlinearity(IntEnum):
    SILU = 1
    GELU = 2
    GELU_TANH = 3


class NormalizeArgs(Growable):
    _fields_ = fields(
        norm=c_enum,
        epsilon=c_float,
        rows=c_int64,
        columns=c_int64,
        x=c_void_p,
        x_row=c_int64,
        weight=c_void_p,
        bias=c_void_p,
        y=c_void_p,
        y_row=c_int64,
    )


class RotaryScale(Growable):
    _fields_ = fields(
        base=c_double,
        factor=c_double,
        original_context=c_double,
        low_turns=c_double,
        high_turns=c_double,
    )


class RotaryArgs(Growable):
    _fields_ = fields(
        rows=c_int64,
        heads=c_int64,
        head_size=c_int64,
        pairing=c_enum,
        pairs=c_int32,
        positions=POINTER(c_int64),
        frequencies=c_void_p,
        x=c_void_p,
        x_row=c_int64,
        y=c_void_p,
        y_row=c_int64,
    )


class GluArgs(Growable):
    _fields_ = fields(
        nonlinearity=c_enum,
        rows=c_int64,
        columns=c_int64,
        x=c_void_p,
        x_row=c_int64,
        up=c_void_p,
        up_row=c_int64,
        y=c_void_p,
        y_row=c_int64,
    )


class HeadSteps(ctypes.Structure):
    _fields_ = (("batch", c_int64), ("position", c_int64), ("head", c_int64))


class AttentionArgs(Growable):
    _fields_ = fields(
        batch=c_int64,
        queries=c_int64,
        keys=c_int64,
        heads=c_int64,
        kv_heads=c_int64,
        head_size=c_int64,
        kv_type=c_enum,
        scale=c_float,
        causal=c_int64,
        window=c_int64,
        q=c_void_p,
        k=c_void_p,
        v=c_void_p,
        y=c_void_p,
        q_steps=HeadSteps,
        k_steps=HeadSteps,
        v_steps=HeadSteps,
        y_steps=HeadSteps,
    )


SIGNATURES: dict[str, tuple[Any, ...]] = {
    "isobit_normalize": (Status, POINTER(NormalizeArgs)),
    "isobit_rotary_frequencies": (Status, POINTER(RotaryScale), c_int64, c_void_p),
    "isobit_rotary": (Status, POINTER(RotaryArgs)),
    "isobit_glu": (Status, POINTER(GluArgs)),
    "isobit_attention": (Status, POINTER(AttentionArgs)),
}
