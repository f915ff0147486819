"""vector.h"""

import ctypes
from ctypes import POINTER, c_int32, c_int64, c_void_p
from typing import Any

from isobit._abi.core import Growable, Status, c_enum, fields


class Vector(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("increment", c_int64))


class VectorArgs(Growable):
    _fields_ = fields(
        precision=c_enum,
        operation=c_enum,
        n=c_int64,
        alpha=c_void_p,
        beta=c_void_p,
        x=Vector,
        y=Vector,
        result=c_void_p,
    )


class MatrixVectorArgs(Growable):
    _fields_ = fields(
        precision=c_enum,
        operation=c_enum,
        storage=c_enum,
        triangle=c_enum,
        reading=c_enum,
        unit_diagonal=c_int32,
        conjugate_x=c_int32,
        conjugate_y=c_int32,
        rows=c_int64,
        columns=c_int64,
        below=c_int64,
        above=c_int64,
        alpha=c_void_p,
        beta=c_void_p,
        a=c_void_p,
        leading=c_int64,
        x=Vector,
        y=Vector,
    )


SIGNATURES: dict[str, tuple[Any, ...]] = {
    "isobit_apply_vector": (Status, POINTER(VectorArgs)),
    "isobit_apply_matrix_vector": (Status, POINTER(MatrixVectorArgs)),
}
