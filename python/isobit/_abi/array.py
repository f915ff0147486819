"""array.h"""

from ctypes import POINTER, c_int32, c_int64, c_void_p
from typing import Any

from isobit._abi.core import Growable, Status, c_enum, fields


class Array(Growable):
    _fields_ = fields(
        data=c_void_p,
        precision=c_enum,
        rank=c_int32,
        shape=POINTER(c_int64),
        strides=POINTER(c_int64),
    )


_ARRAY = POINTER(Array)

SIGNATURES: dict[str, tuple[Any, ...]] = {
    "isobit_array_map": (Status, c_enum, _ARRAY, _ARRAY),
    "isobit_array_binary_map": (Status, c_enum, _ARRAY, _ARRAY, _ARRAY),
    "isobit_array_reduce": (Status, c_enum, _ARRAY, c_int32, c_int32, _ARRAY),
}
