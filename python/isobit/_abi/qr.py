"""qr.h"""

from ctypes import POINTER, c_int64, c_void_p
from typing import Any

from isobit._abi.core import Growable, Status, c_enum, fields
from isobit._abi.matrix import Matrix


class QrArgs(Growable):
    _fields_ = fields(precision=c_enum, count=c_int64, a=Matrix, tau=Matrix, pivots=Matrix)


class FormQArgs(Growable):
    _fields_ = fields(precision=c_enum, count=c_int64, a=Matrix, tau=Matrix)


class ApplyQArgs(Growable):
    _fields_ = fields(
        precision=c_enum,
        side=c_enum,
        reading=c_enum,
        count=c_int64,
        reflectors=Matrix,
        tau=Matrix,
        c=Matrix,
    )


class QrSolveArgs(Growable):
    _fields_ = fields(
        precision=c_enum, reading=c_enum, count=c_int64, a=Matrix, b=Matrix, info=c_void_p
    )


SIGNATURES: dict[str, tuple[Any, ...]] = {
    "isobit_qr": (Status, POINTER(QrArgs)),
    "isobit_form_q": (Status, POINTER(FormQArgs)),
    "isobit_apply_q": (Status, POINTER(ApplyQArgs)),
    "isobit_qr_solve": (Status, POINTER(QrSolveArgs)),
}
