"""matrix.h"""

import ctypes
from ctypes import c_int64, c_void_p
from enum import IntEnum
from typing import Any


class Reading(IntEnum):
    AS_IS = 0
    TRANSPOSED = 1
    CONJUGATED = 2
    ADJOINT = 3


class Side(IntEnum):
    LEFT = 0
    RIGHT = 1


class Matrix(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("rows", c_int64),
        ("columns", c_int64),
        ("leading", c_int64),
        ("step", c_int64),
    )


SIGNATURES: dict[str, tuple[Any, ...]] = {}
