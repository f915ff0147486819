"""symmetric.h"""

from ctypes import POINTER, c_double, c_int32, c_int64, c_void_p
from typing import Any

from isobit._abi.core import Growable, Status, c_enum, fields
from isobit._abi.matrix import Matrix

_SYMMETRY = {"precision": c_enum, "triangle": c_enum, "hermitian": c_int32}
_FACTORS = {**_SYMMETRY, "count": c_int64, "a": Matrix, "pivots": Matrix}
_PRODUCT = {
    "count": c_int64,
    **dict.fromkeys(["alpha", "alpha_imaginary", "beta", "beta_imaginary"], c_double),
    **dict.fromkeys("abc", Matrix),
}


class SymmetricMultiplyArgs(Growable):
    _fields_ = fields(**_SYMMETRY, side=c_enum, **_PRODUCT)


class SymmetricUpdateArgs(Growable):
    _fields_ = fields(**_SYMMETRY, transposed=c_int32, **_PRODUCT)


class LdlArgs(Growable):
    _fields_ = fields(**_FACTORS, b=Matrix, info=c_void_p)


class LdlConditionArgs(Growable):
    _fields_ = fields(**_FACTORS, norm=Matrix, reciprocal=Matrix, info=c_void_p)


SIGNATURES: dict[str, tuple[Any, ...]] = {
    "isobit_symmetric_multiply": (Status, POINTER(SymmetricMultiplyArgs)),
    "isobit_symmetric_update": (Status, POINTER(SymmetricUpdateArgs)),
    "isobit_ldl": (Status, POINTER(LdlArgs)),
    "isobit_ldl_solve": (Status, POINTER(LdlArgs)),
    "isobit_ldl_invert": (Status, POINTER(LdlArgs)),
    "isobit_ldl_condition": (Status, POINTER(LdlConditionArgs)),
}
