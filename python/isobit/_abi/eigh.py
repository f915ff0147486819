"""eigh.h"""

from ctypes import POINTER, c_double, c_int64, c_void_p
from enum import IntEnum
from typing import Any

from isobit._abi.core import Growable, Status, c_enum, fields
from isobit._abi.matrix import Matrix


class Eigenproblem(IntEnum):
    STANDARD = 0
    AX_BX = 1
    ABX = 2
    BAX = 3


class EighArgs(Growable):
    _fields_ = fields(
        precision=c_enum,
        problem=c_enum,
        triangle=c_enum,
        count=c_int64,
        a=Matrix,
        b=Matrix,
        values=Matrix,
        vectors=Matrix,
        first=c_int64,
        found=Matrix,
        above=c_double,
        up_to=c_double,
        info=c_void_p,
    )


SIGNATURES: dict[str, tuple[Any, ...]] = {"isobit_eigh": (Status, POINTER(EighArgs))}
