"""quant.h, linear.h and gguf.h"""

import ctypes
from ctypes import POINTER, c_char_p, c_double, c_int32, c_int64, c_void_p
from enum import IntEnum
from typing import Any

from isobit._abi.core import Growable, Status, c_enum, fields


class GgufType(IntEnum):
    F32 = 6
    BOOL = 7
    STRING = 8
    ARRAY = 9
    U64 = 10
    F64 = 12


class Activations(IntEnum):
    INT8 = 1
    F32 = 2


class Range(ctypes.Structure):
    _fields_ = (("begin", c_int64), ("end", c_int64))


class LinearArgs(Growable):
    _fields_ = fields(
        kind=c_enum,
        activations=c_enum,
        m=c_int64,
        n=c_int64,
        k=c_int64,
        blocks=c_void_p,
        packed=c_void_p,
        experts=c_int64,
        expert=c_int64,
        x=c_void_p,
        x_row=c_int64,
        quantized=c_void_p,
        y=c_void_p,
        y_row=c_int64,
        range=POINTER(Range),
        workspace=c_void_p,
        workspace_bytes=c_int64,
    )


class KindInfo(Growable):
    _fields_ = fields(name=c_char_p, block_values=c_int64, block_bytes=c_int64)


class GgufInfo(Growable):
    _fields_ = fields(
        version=c_int64,
        alignment=c_int64,
        part_count=c_int64,
        metadata_count=c_int64,
        tensor_count=c_int64,
    )


class GgufTensor(Growable):
    _fields_ = fields(
        name=c_char_p,
        kind=c_enum,
        rank=c_int32,
        shape=c_int64 * 8,
        rows=c_int64,
        columns=c_int64,
        data=c_void_p,
        bytes=c_int64,
    )


class GgufValue(Growable):
    _fields_ = fields(
        key=c_char_p,
        type=c_enum,
        element_type=c_enum,
        integer=c_int64,
        real=c_double,
        count=c_int64,
        data=c_void_p,
        bytes=c_int64,
    )


_MATRIX = (c_void_p, c_int64, c_int64)

SIGNATURES: dict[str, tuple[Any, ...]] = {
    "isobit_get_kind": (Status, c_enum, POINTER(KindInfo)),
    "isobit_parse_kind": (Status, c_char_p, POINTER(c_enum)),
    "isobit_dequantize": (Status, c_enum, *_MATRIX, c_void_p),
    "isobit_dequantize_rows": (Status, c_enum, *_MATRIX, POINTER(c_int64), c_int64, c_void_p),
    "isobit_quantize": (Status, c_enum, *_MATRIX, c_void_p),
    "isobit_pack_weights": (Status, c_enum, c_void_p, *[c_int64] * 3, POINTER(c_void_p)),
    "isobit_packed_weights_free": (None, c_void_p),
    "isobit_quantized_activations_bytes": (Status, c_int64, c_int64, POINTER(c_int64)),
    "isobit_quantize_activations": (Status, c_int64, c_int64, *[c_void_p, c_int64] * 2),
    "isobit_linear_workspace_bytes": (Status, c_int64, c_int64, POINTER(c_int64)),
    "isobit_linear": (Status, POINTER(LinearArgs)),
    "isobit_gguf_open": (Status, c_char_p, POINTER(c_void_p)),
    "isobit_gguf_close": (None, c_void_p),
    "isobit_gguf_get_info": (Status, c_void_p, POINTER(GgufInfo)),
    "isobit_gguf_get_tensor": (Status, c_void_p, c_int64, POINTER(GgufTensor)),
    "isobit_gguf_find_tensor": (Status, c_void_p, c_char_p, POINTER(GgufTensor)),
    "isobit_gguf_get_metadata": (Status, c_void_p, c_int64, POINTER(GgufValue)),
    "isobit_gguf_find_metadata": (Status, c_void_p, c_char_p, POINTER(GgufValue)),
    "isobit_gguf_next_element": (Status, POINTER(GgufValue), POINTER(GgufValue)),
}
