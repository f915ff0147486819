"""diagrams.h"""

import ctypes
from ctypes import POINTER, c_double, c_int64, c_void_p
from typing import Any

from isobit._abi.core import Growable, Status, c_enum, fields


class Diagrams(ctypes.Structure):
    _fields_ = (("bars", c_void_p), ("starts", POINTER(c_int64)), ("count", c_int64))


class MatchingArgs(Growable):
    _fields_ = fields(
        precision=c_enum,
        metric=c_enum,
        x=Diagrams,
        y=Diagrams,
        pairs=c_enum,
        order=c_double,
        out=c_void_p,
        partners=POINTER(c_int64),
        memory_limit=c_int64,
    )


SIGNATURES: dict[str, tuple[Any, ...]] = {
    "isobit_bottleneck": (Status, POINTER(MatchingArgs)),
    "isobit_wasserstein": (Status, POINTER(MatchingArgs)),
}
