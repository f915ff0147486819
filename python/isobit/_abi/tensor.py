"""tensor.h"""

from ctypes import POINTER, Structure, c_double, c_int32, c_int64, c_uint64, c_void_p
from enum import IntEnum
from typing import Any

from isobit._abi.array import Array
from isobit._abi.core import Growable, Status, c_enum, fields
from isobit._abi.graph import WindowArgs


class Term(IntEnum):
    INPUT = 1
    CONSTANT = 2
    UNIFORM = 3
    NEGATE = 4
    ABS = 5
    SQRT = 6
    EXP = 7
    EXPM1 = 8
    LOG = 9
    LOG1P = 10
    TANH = 11
    SIGMOID = 12
    ERF = 13
    SIN = 14
    COS = 15
    LINE_SUM = 16
    LINE_MAX = 17
    ADD = 18
    SUBTRACT = 19
    MULTIPLY = 20
    DIVIDE = 21
    POW = 22
    MAX = 23
    MIN = 24
    LESS = 25
    EQUAL = 26
    FMA = 27
    SELECT = 28
    FMOD = 29


class Step(Structure):
    _fields_ = (("term", c_enum), ("a", c_int32), ("b", c_int32), ("c", c_int32))


_ARRAY = POINTER(Array)


class ExpressionArgs(Growable):
    _fields_ = fields(
        rank=c_int64,
        shape=POINTER(c_int64),
        line_rank=c_int64,
        step_count=c_int64,
        steps=POINTER(Step),
        input_count=c_int64,
        inputs=_ARRAY,
        constant_count=c_int64,
        constants=c_void_p,
        key_count=c_int64,
        keys=POINTER(c_uint64),
        output_count=c_int64,
        outputs=_ARRAY,
        results=POINTER(c_int64),
    )


class MaskedAttentionArgs(Growable):
    _fields_ = fields(
        **dict.fromkeys(["q", "k", "v", "mask"], _ARRAY),
        causal=c_int64,
        scale=c_double,
        **dict.fromkeys(["y", "logsumexp", "by_y", "by_q", "by_k", "by_v"], _ARRAY),
    )


class ResampleArgs(Growable):
    _fields_ = fields(
        precision=c_enum,
        **dict.fromkeys(["outer", "inputs", "outputs", "inner", "taps"], c_int64),
        indices=POINTER(c_int64),
        weights=c_void_p,
        x=c_void_p,
        y=c_void_p,
    )


SIGNATURES: dict[str, tuple[Any, ...]] = {
    "isobit_expression": (Status, POINTER(ExpressionArgs)),
    "isobit_masked_attention": (Status, POINTER(MaskedAttentionArgs)),
    "isobit_resample": (Status, POINTER(ResampleArgs)),
    "isobit_window_argmax": (Status, POINTER(WindowArgs), POINTER(c_int64)),
}
