"""topology.h"""

import ctypes
from ctypes import POINTER, c_double, c_int32, c_int64, c_void_p
from enum import IntEnum
from typing import Any

from isobit._abi.core import Growable, Status, c_enum, fields


class Metric(IntEnum):
    EUCLIDEAN = 1
    SQEUCLIDEAN = 2
    MANHATTAN = 3
    COSINE = 4
    CHEBYSHEV = 5
    CORRELATION = 6


class Pairs(IntEnum):
    ACROSS = 1
    WITHIN = 2


class RipsInput(IntEnum):
    POINTS = 1
    MATRIX = 2
    LOWER = 3
    UPPER = 4
    SPARSE = 5


class Points(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("count", c_int64), ("row", c_int64), ("column", c_int64))


_PAIRING = {
    "precision": c_enum,
    "metric": c_enum,
    "coordinates": c_int64,
    "x": Points,
    "y": Points,
    "pairs": c_enum,
}


class DistancesArgs(Growable):
    _fields_ = fields(**_PAIRING, out=c_void_p, out_row=c_int64)


class EdgesArgs(Growable):
    _fields_ = fields(**_PAIRING, threshold=c_double, memory_limit=c_int64)


class NearestArgs(Growable):
    _fields_ = fields(
        **_PAIRING, k=c_int64, indices=POINTER(c_int64), lengths=c_void_p, memory_limit=c_int64
    )


class GreedyArgs(Growable):
    _fields_ = fields(
        precision=c_enum,
        metric=c_enum,
        coordinates=c_int64,
        x=Points,
        count=c_int64,
        first=c_int64,
        indices=POINTER(c_int64),
        radii=c_void_p,
        memory_limit=c_int64,
    )


class RipsArgs(Growable):
    _fields_ = fields(
        precision=c_enum,
        input=c_enum,
        x=Points,
        coordinates=c_int64,
        metric=c_enum,
        max_dim=c_int32,
        ends=POINTER(c_int64),
        entries=c_int64,
        threshold=c_double,
        modulus=c_int64,
        memory_limit=c_int64,
        simplices=c_int32,
        cocycles=c_int32,
        births=c_void_p,
    )


class Bars(Growable):
    _fields_ = fields(
        count=c_int64,
        intervals=c_void_p,
        birth_simplices=POINTER(c_int64),
        death_simplices=POINTER(c_int64),
        cocycle_starts=POINTER(c_int64),
        cocycle_terms=POINTER(c_int64),
        complete=c_int64,
    )


SIGNATURES: dict[str, tuple[Any, ...]] = {
    "isobit_distances": (Status, POINTER(DistancesArgs)),
    "isobit_edges": (Status, POINTER(EdgesArgs), POINTER(c_void_p)),
    "isobit_h0": (Status, POINTER(EdgesArgs), POINTER(c_void_p)),
    "isobit_edge_list_count": (c_int64, c_void_p),
    "isobit_edge_list_copy": (Status, c_void_p, POINTER(c_int64), c_void_p),
    "isobit_edge_list_free": (None, c_void_p),
    "isobit_nearest": (Status, POINTER(NearestArgs)),
    "isobit_greedy": (Status, POINTER(GreedyArgs)),
    "isobit_rips": (Status, POINTER(RipsArgs), POINTER(c_void_p)),
    "isobit_barcode_bars": (Status, c_void_p, c_int32, POINTER(Bars)),
    "isobit_barcode_free": (None, c_void_p),
}
