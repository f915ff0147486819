"""rounded.h"""

from ctypes import POINTER, c_double, c_float, c_int64, c_uint32, c_void_p
from enum import IntEnum
from typing import Any

from isobit._abi.array import Array
from isobit._abi.core import Status, c_enum


class Rounded(IntEnum):
    EXP = 1
    EXP2 = 2
    EXP10 = 3
    EXPM1 = 4
    LOG = 5
    LOG2 = 6
    LOG10 = 7
    LOG1P = 8
    SQRT = 9
    CBRT = 10
    SIN = 11
    COS = 12
    TAN = 13
    ASIN = 14
    ACOS = 15
    ATAN = 16
    SINH = 17
    COSH = 18
    TANH = 19
    ASINH = 20
    ACOSH = 21
    ATANH = 22
    ERF = 23
    ERFC = 24
    LGAMMA = 25
    TGAMMA = 26
    POW = 27
    HYPOT = 28
    ATAN2 = 29


_ARRAY, _RUN, _EXCEPTIONS = POINTER(Array), (c_void_p, c_int64), POINTER(c_uint32)

SIGNATURES: dict[str, tuple[Any, ...]] = {
    "isobit_rounded_f64": (c_double, c_enum, c_double, c_double),
    "isobit_rounded_f32": (c_float, c_enum, c_float, c_float),
    "isobit_array_rounded": (Status, c_enum, _ARRAY, _ARRAY, _ARRAY, _EXCEPTIONS),
    "isobit_rounded_run": (Status, c_enum, c_enum, c_int64, *_RUN, *_RUN, *_RUN, _EXCEPTIONS),
}
