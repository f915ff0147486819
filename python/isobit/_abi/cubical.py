"""cubical.h"""

from ctypes import POINTER, c_int32, c_int64, c_void_p
from enum import IntEnum
from typing import Any

from isobit._abi.core import Growable, Status, c_enum, fields


class Construction(IntEnum):
    CELLS = 1
    VERTICES = 2


class CubicalArgs(Growable):
    _fields_ = fields(
        precision=c_enum,
        construction=c_enum,
        pixels=c_void_p,
        images=c_int64,
        shape=c_int64 * 3,
        rank=c_int32,
        max_dim=c_int32,
        superlevel=c_int32,
        memory_limit=c_int64,
    )


SIGNATURES: dict[str, tuple[Any, ...]] = {
    "isobit_cubical": (Status, POINTER(CubicalArgs), POINTER(c_void_p)),
    "isobit_image_bars_count": (c_int64, c_void_p),
    "isobit_image_bars_copy": (Status, c_void_p, POINTER(c_int64), c_void_p, POINTER(c_int64)),
    "isobit_image_bars_free": (None, c_void_p),
}
