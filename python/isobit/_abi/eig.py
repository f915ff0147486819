"""eig.h"""

from ctypes import POINTER, c_int32, c_int64, c_void_p
from typing import Any

from isobit._abi.core import Growable, Status, c_enum, fields
from isobit._abi.matrix import Matrix


class EigArgs(Growable):
    _fields_ = fields(
        precision=c_enum,
        complex_vectors=c_int32,
        count=c_int64,
        a=Matrix,
        values=Matrix,
        left=Matrix,
        right=Matrix,
        info=c_void_p,
    )


class SchurArgs(Growable):
    _fields_ = fields(
        precision=c_enum, count=c_int64, a=Matrix, values=Matrix, vectors=Matrix, info=c_void_p
    )


class ReorderSchurArgs(Growable):
    _fields_ = fields(
        precision=c_enum,
        count=c_int64,
        t=Matrix,
        values=Matrix,
        vectors=Matrix,
        selected=Matrix,
        info=c_void_p,
    )


SIGNATURES: dict[str, tuple[Any, ...]] = {
    "isobit_eig": (Status, POINTER(EigArgs)),
    "isobit_schur": (Status, POINTER(SchurArgs)),
    "isobit_reorder_schur": (Status, POINTER(ReorderSchurArgs)),
}
