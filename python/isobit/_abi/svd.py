"""svd.h"""

from ctypes import POINTER, c_double, c_int64, c_void_p
from typing import Any

from isobit._abi.core import Growable, Status, c_enum, fields
from isobit._abi.matrix import Matrix

SVD_NOT_CONVERGED, SVD_HAS_NAN, SVD_HAS_INFINITY = 1, 2, 3


class SvdArgs(Growable):
    _fields_ = fields(
        precision=c_enum,
        count=c_int64,
        a=Matrix,
        s=Matrix,
        u=Matrix,
        vh=Matrix,
        info=c_void_p,
        saves_memory=c_int64,
    )


class LeastSquaresArgs(Growable):
    _fields_ = fields(
        precision=c_enum,
        count=c_int64,
        cutoff=c_double,
        a=Matrix,
        b=Matrix,
        s=Matrix,
        rank=Matrix,
        info=c_void_p,
    )


SIGNATURES: dict[str, tuple[Any, ...]] = {
    "isobit_svd": (Status, POINTER(SvdArgs)),
    "isobit_least_squares": (Status, POINTER(LeastSquaresArgs)),
}
