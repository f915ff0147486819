"""solve.h"""

from ctypes import POINTER, c_double, c_int32, c_int64, c_void_p
from enum import IntEnum
from typing import Any

from isobit._abi.core import Growable, Status, c_enum, fields
from isobit._abi.matrix import Matrix


class Factors(IntEnum):
    LU = 0
    CHOLESKY = 1
    TRIANGLE = 2
    UNIT_TRIANGLE = 3


class TriangularArgs(Growable):
    _fields_ = fields(
        precision=c_enum,
        side=c_enum,
        triangle=c_enum,
        reading=c_enum,
        unit_diagonal=c_int32,
        count=c_int64,
        alpha=c_double,
        alpha_imaginary=c_double,
        a=Matrix,
        b=Matrix,
        info=c_void_p,
    )


class LuArgs(Growable):
    _fields_ = fields(
        precision=c_enum,
        reading=c_enum,
        count=c_int64,
        a=Matrix,
        pivots=Matrix,
        b=Matrix,
        info=c_void_p,
    )


class DeterminantArgs(Growable):
    _fields_ = fields(
        precision=c_enum,
        count=c_int64,
        a=Matrix,
        pivots=Matrix,
        significand=Matrix,
        exponent=Matrix,
    )


class CholeskyArgs(Growable):
    _fields_ = fields(
        precision=c_enum, triangle=c_enum, count=c_int64, a=Matrix, b=Matrix, info=c_void_p
    )


class TriangularSquareArgs(Growable):
    _fields_ = fields(precision=c_enum, triangle=c_enum, count=c_int64, a=Matrix)


class InvertArgs(Growable):
    _fields_ = fields(
        precision=c_enum,
        factors=c_enum,
        triangle=c_enum,
        count=c_int64,
        a=Matrix,
        pivots=Matrix,
        info=c_void_p,
    )


class ConditionArgs(Growable):
    _fields_ = fields(
        precision=c_enum,
        factors=c_enum,
        triangle=c_enum,
        reading=c_enum,
        count=c_int64,
        a=Matrix,
        norm=Matrix,
        reciprocal=Matrix,
        witness=Matrix,
    )


SIGNATURES: dict[str, tuple[Any, ...]] = {
    "isobit_triangular_multiply": (Status, POINTER(TriangularArgs)),
    "isobit_triangular_solve": (Status, POINTER(TriangularArgs)),
    "isobit_lu": (Status, POINTER(LuArgs)),
    "isobit_lu_solve": (Status, POINTER(LuArgs)),
    "isobit_lu_determinant": (Status, POINTER(DeterminantArgs)),
    "isobit_cholesky": (Status, POINTER(CholeskyArgs)),
    "isobit_cholesky_solve": (Status, POINTER(CholeskyArgs)),
    "isobit_triangular_square": (Status, POINTER(TriangularSquareArgs)),
    "isobit_invert": (Status, POINTER(InvertArgs)),
    "isobit_condition": (Status, POINTER(ConditionArgs)),
}
