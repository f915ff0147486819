"""The C API as ctypes sees it. A test holds every line of this to the headers."""

import ctypes
from ctypes import (
    POINTER,
    c_char,
    c_char_p,
    c_double,
    c_float,
    c_int32,
    c_int64,
    c_size_t,
    c_uint32,
    c_uint64,
    c_void_p,
)
from enum import IntEnum
from typing import Any

c_enum = c_int32


class Status(IntEnum):
    OK = 0
    ERROR_ARGUMENT = 1
    ERROR_LIMIT = 2
    ERROR_MEMORY = 3
    ERROR_BACKEND = 4
    ERROR_IO = 5
    ERROR_FORMAT = 6
    CANCELLED = 7


class Names(IntEnum):
    PRECISION = 1
    FORMULA = 2
    BACKEND = 3
    ISA = 4
    FIDELITY = 5
    DISPATCH = 6
    EVIDENCE = 7
    GATE = 8
    VERDICT = 9


class Operand(IntEnum):
    A = 1
    B = 2


class GgufType(IntEnum):
    F32 = 6
    BOOL = 7
    STRING = 8
    ARRAY = 9
    U64 = 10
    F64 = 12


class Growable(ctypes.Structure):
    """A struct that starts with its own size."""

    def __init__(self, **fields: Any) -> None:
        super().__init__(struct_size=ctypes.sizeof(self), **fields)


def _fields(**types: Any) -> list[tuple[str, Any]]:
    return [("struct_size", c_size_t), *types.items()]


class Hardware(Growable):
    _fields_ = _fields(
        architecture=c_char_p,
        cpu=c_char * 64,
        isas=c_uint32,
        cores=c_int32,
        online_cores=c_int64,
        l1_bytes=c_int64,
        l2_bytes=c_int64,
        l3_bytes=c_int64,
        memory_bytes=c_int64,
    )


class Settings(Growable):
    _fields_ = _fields(threads=c_int64, backend=c_enum, isa=c_enum, fidelity=c_enum, trace=c_enum)


class Run(Growable):
    _fields_ = _fields(
        formula=c_enum,
        precision=c_enum,
        backend=c_enum,
        isa=c_enum,
        fidelity=c_enum,
        threads=c_int32,
    )


class Manifest(Growable):
    _fields_ = _fields(summary=c_char_p, claim=c_char_p, dispatch=c_enum, compiled=c_int32)


class Coverage(Growable):
    _fields_ = _fields(fidelity=c_enum, precisions=c_uint32)


class Readiness(Growable):
    _fields_ = _fields(gates=c_uint64, detail=c_char * 512)


class Path(Growable):
    _fields_ = _fields(
        backend=c_enum,
        formula=c_enum,
        isa=c_enum,
        fidelity=c_enum,
        evidence=c_enum,
        precisions=c_uint32,
    )


class Offer(Growable):
    _fields_ = _fields(
        backend=c_enum, verdict=c_enum, isa=c_enum, fidelity=c_enum, reason=c_char * 640
    )


class Strides(ctypes.Structure):
    _fields_ = (("row", c_int64), ("column", c_int64), ("batch", c_int64))


class GemmArgs(Growable):
    _fields_ = _fields(
        precision=c_enum,
        part=c_enum,
        m=c_int64,
        n=c_int64,
        k=c_int64,
        batch=c_int64,
        alpha=c_double,
        beta=c_double,
        a=c_void_p,
        a_strides=Strides,
        b=c_void_p,
        b_strides=Strides,
        c=c_void_p,
        c_strides=Strides,
        packed=c_void_p,
    )


class KindInfo(Growable):
    _fields_ = _fields(name=c_char_p, block_values=c_int64, block_bytes=c_int64)


class GgufInfo(Growable):
    _fields_ = _fields(
        version=c_int64,
        alignment=c_int64,
        part_count=c_int64,
        metadata_count=c_int64,
        tensor_count=c_int64,
    )


class GgufTensor(Growable):
    _fields_ = _fields(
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
    _fields_ = _fields(
        key=c_char_p,
        type=c_enum,
        element_type=c_enum,
        integer=c_int64,
        real=c_double,
        count=c_int64,
        data=c_void_p,
        bytes=c_int64,
    )


_VECTOR = (c_void_p, c_int64)
_MATRIX = (c_void_p, c_int64, c_int64)

# name: (result, *arguments). A result of `Status` is checked, and raises on failure.
SIGNATURES: dict[str, tuple[Any, ...]] = {
    "isobit_version": (c_char_p,),
    "isobit_numerics_version": (c_int32,),
    "isobit_last_error": (c_char_p,),
    "isobit_name": (c_char_p, c_enum, c_int32),
    "isobit_parse_name": (Status, c_enum, c_char_p, POINTER(c_int32)),
    "isobit_get_hardware": (Status, POINTER(Hardware)),
    "isobit_set_overrides": (Status, POINTER(Settings)),
    "isobit_get_overrides": (Status, POINTER(Settings)),
    "isobit_get_settings": (Status, POINTER(Settings)),
    "isobit_last_run": (Status, POINTER(Run)),
    "isobit_set_progress": (None, c_void_p, c_void_p),
    "isobit_backend_manifest": (Status, c_enum, POINTER(Manifest)),
    "isobit_backend_coverage": (Status, c_enum, c_enum, POINTER(Coverage)),
    "isobit_backend_serves": (c_int32, c_enum, c_enum, c_enum),
    "isobit_backend_status": (Status, c_enum, POINTER(Readiness)),
    "isobit_path_count": (c_int32,),
    "isobit_get_path": (Status, c_int32, POINTER(Path)),
    "isobit_chain": (c_enum, c_enum, c_int32),
    "isobit_explain": (Status, c_enum, c_enum, POINTER(c_int64), c_int32, c_int32, POINTER(Offer)),
    "isobit_gemm": (Status, POINTER(GemmArgs)),
    "isobit_gemm_f32": (Status, *[c_int64] * 3, c_float, *_MATRIX, *_MATRIX, c_float, *_MATRIX),
    "isobit_gemm_f64": (Status, *[c_int64] * 3, c_double, *_MATRIX, *_MATRIX, c_double, *_MATRIX),
    "isobit_gemv_f32": (Status, *[c_int64] * 2, c_float, *_MATRIX, *_VECTOR, c_float, *_VECTOR),
    "isobit_gemv_f64": (Status, *[c_int64] * 2, c_double, *_MATRIX, *_VECTOR, c_double, *_VECTOR),
    "isobit_dot_f32": (Status, c_int64, *_VECTOR, *_VECTOR, c_void_p),
    "isobit_dot_f64": (Status, c_int64, *_VECTOR, *_VECTOR, c_void_p),
    "isobit_pack": (Status, c_enum, c_enum, c_int64, c_int64, *_MATRIX, POINTER(c_void_p)),
    "isobit_packed_free": (None, c_void_p),
    "isobit_get_kind": (Status, c_enum, POINTER(KindInfo)),
    "isobit_parse_kind": (Status, c_char_p, POINTER(c_enum)),
    "isobit_dequantize": (Status, c_enum, *_MATRIX, c_void_p),
    "isobit_dequantize_rows": (Status, c_enum, *_MATRIX, POINTER(c_int64), c_int64, c_void_p),
    "isobit_quantize": (Status, c_enum, *_MATRIX, c_void_p),
    "isobit_gguf_open": (Status, c_char_p, POINTER(c_void_p)),
    "isobit_gguf_close": (None, c_void_p),
    "isobit_gguf_get_info": (Status, c_void_p, POINTER(GgufInfo)),
    "isobit_gguf_get_tensor": (Status, c_void_p, c_int64, POINTER(GgufTensor)),
    "isobit_gguf_find_tensor": (Status, c_void_p, c_char_p, POINTER(GgufTensor)),
    "isobit_gguf_get_metadata": (Status, c_void_p, c_int64, POINTER(GgufValue)),
    "isobit_gguf_find_metadata": (Status, c_void_p, c_char_p, POINTER(GgufValue)),
    "isobit_gguf_next_element": (Status, POINTER(GgufValue), POINTER(GgufValue)),
}
