"""gemm.h"""

import ctypes
from ctypes import POINTER, c_double, c_float, c_int32, c_int64, c_void_p
from enum import IntEnum
from typing import Any

from isobit._abi.core import Growable, Status, c_enum, fields


class Operand(IntEnum):
    A = 1
    B = 2


class Part(IntEnum):
    ALL = 0
    LOWER = 1
    UPPER = 2


class Strides(ctypes.Structure):
    _fields_ = (("row", c_int64), ("column", c_int64), ("batch", c_int64))


class GemmArgs(Growable):
    _fields_ = fields(
        precision=c_enum,
        part=c_enum,
        m=c_int64,
        n=c_int64,
        k=c_int64,
        batch=c_int64,
        alpha=c_double,
        beta=c_double,
        a=c_void_p,
        a_strides=Strides,
        b=c_void_p,
        b_strides=Strides,
        c=c_void_p,
        c_strides=Strides,
        packed=c_void_p,
        alpha_imaginary=c_double,
        beta_imaginary=c_double,
        conjugate_a=c_int32,
        conjugate_b=c_int32,
    )


_VECTOR = (c_void_p, c_int64)
_MATRIX = (c_void_p, c_int64, c_int64)

SIGNATURES: dict[str, tuple[Any, ...]] = {
    "isobit_gemm": (Status, POINTER(GemmArgs)),
    "isobit_gemm_f32": (Status, *[c_int64] * 3, c_float, *_MATRIX, *_MATRIX, c_float, *_MATRIX),
    "isobit_gemm_f64": (Status, *[c_int64] * 3, c_double, *_MATRIX, *_MATRIX, c_double, *_MATRIX),
    "isobit_gemv_f32": (Status, *[c_int64] * 2, c_float, *_MATRIX, *_VECTOR, c_float, *_VECTOR),
    "isobit_gemv_f64": (Status, *[c_int64] * 2, c_double, *_MATRIX, *_VECTOR, c_double, *_VECTOR),
    "isobit_dot_f32": (Status, c_int64, *_VECTOR, *_VECTOR, c_void_p),
    "isobit_dot_f64": (Status, c_int64, *_VECTOR, *_VECTOR, c_void_p),
    "isobit_pack": (Status, c_enum, c_enum, c_int64, c_int64, *_MATRIX, POINTER(c_void_p)),
    "isobit_packed_free": (None, c_void_p),
}
