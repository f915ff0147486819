"""maps.h, window.h and graph.h"""

import ctypes
from ctypes import POINTER, c_char_p, c_double, c_int32, c_int64, c_void_p
from enum import IntEnum
from typing import Any

from isobit._abi.core import Growable, Status, c_enum, fields

MAX_RANK = 8


class Pooling(IntEnum):
    MAX = 1
    MEAN = 2
    SUM = 3


class Window(ctypes.Structure):
    _fields_ = tuple((name, c_int64 * 2) for name in ("size", "stride", "padding", "dilation"))


class WindowArgs(Growable):
    _fields_ = fields(
        precision=c_enum,
        pooling=c_enum,
        images=c_int64,
        channels=c_int64,
        height=c_int64,
        width=c_int64,
        window=Window,
        x=c_void_p,
        y=c_void_p,
        outputs=c_int64,
        groups=c_int64,
        weights=c_void_p,
        bias=c_void_p,
        channels_last=c_int64,
    )


class BatchNormArgs(Growable):
    _fields_ = fields(
        precision=c_enum,
        training=c_int32,
        images=c_int64,
        channels=c_int64,
        pixels=c_int64,
        x=c_void_p,
        scale=c_void_p,
        bias=c_void_p,
        mean=c_void_p,
        variance=c_void_p,
        epsilon=c_double,
        y=c_void_p,
    )


class NodeArgs(Growable):
    _fields_ = fields(
        op=c_enum,
        pooling=c_enum,
        name=c_char_p,
        operands=c_int64 * 5,
        rank=c_int64,
        shape=c_int64 * MAX_RANK,
        axis_count=c_int32,
        keep_axes=c_int32,
        axes=c_int64 * MAX_RANK,
        begin=c_int64 * MAX_RANK,
        step=c_int64 * MAX_RANK,
        window=Window,
        groups=c_int64,
        number=c_double,
        data=c_void_p,
    )


class ValueInfo(Growable):
    _fields_ = fields(rank=c_int64, shape=c_int64 * MAX_RANK)


class Binding(ctypes.Structure):
    _fields_ = (("value", c_int64), ("data", c_void_p))


class PlanInfo(Growable):
    _fields_ = fields(
        node_count=c_int64,
        step_count=c_int64,
        buffer_bytes=c_int64,
        argument_count=c_int64,
        arguments=POINTER(c_int64),
    )


_NUMBERS = POINTER(c_int64)
_RUN = (Status, c_void_p, *[POINTER(Binding), c_int64] * 2)
_TEXT = (Status, c_void_p, c_char_p, c_int64, _NUMBERS)

SIGNATURES: dict[str, tuple[Any, ...]] = {
    "isobit_map": (Status, c_enum, c_enum, c_int64, c_void_p, c_void_p),
    "isobit_pow": (Status, c_enum, c_int64, *[c_void_p, c_int64] * 2, c_void_p),
    "isobit_reduce": (Status, c_enum, c_enum, *[c_int64] * 3, c_void_p, c_void_p),
    "isobit_window_places": (Status, POINTER(Window), c_int64, c_int64, _NUMBERS, _NUMBERS),
    "isobit_window_product": (Status, POINTER(WindowArgs)),
    "isobit_window_gradient": (Status, POINTER(WindowArgs), c_void_p, c_void_p),
    "isobit_window_reduce": (Status, POINTER(WindowArgs)),
    "isobit_batch_norm": (Status, POINTER(BatchNormArgs)),
    "isobit_op_name": (c_char_p, c_enum),
    "isobit_op_arity": (c_int32, c_enum),
    "isobit_graph_create": (Status, c_enum, POINTER(c_void_p)),
    "isobit_graph_free": (None, c_void_p),
    "isobit_graph_add": (Status, c_void_p, POINTER(NodeArgs), _NUMBERS),
    "isobit_graph_apply": (Status, c_void_p, c_enum, c_int64, c_int64, _NUMBERS),
    "isobit_graph_get_value": (Status, c_void_p, c_int64, POINTER(ValueInfo)),
    "isobit_graph_gradients": (Status, c_void_p, c_int64, c_int64, _NUMBERS, c_int64, _NUMBERS),
    "isobit_graph_evaluate": _RUN,
    "isobit_plan_create": (Status, c_void_p, _NUMBERS, c_int64, POINTER(c_void_p)),
    "isobit_plan_free": (None, c_void_p),
    "isobit_plan_run": _RUN,
    "isobit_plan_get_info": (Status, c_void_p, POINTER(PlanInfo)),
    "isobit_graph_print": _TEXT,
    "isobit_plan_print": _TEXT,
    "isobit_plan_emit_stablehlo": _TEXT,
}
