"""What every subject shares, and the runtime's own calls."""

import ctypes
from ctypes import (
    POINTER,
    c_char,
    c_char_p,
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
    ERROR_DEVICE = 8
    ERROR_WORKSPACE = 9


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


class Form(IntEnum):
    OWN = 1
    MAP = 2
    BINARY_MAP = 3
    REDUCTION = 4
    NORMALIZATION = 5


class Switch(IntEnum):
    DEFAULT = 0
    OFF = 1
    ON = 2
    AUTO = 3


class Growable(ctypes.Structure):
    """A struct that starts with its own size."""

    def __init__(self, **fields: Any) -> None:
        super().__init__(struct_size=ctypes.sizeof(self), **fields)


def fields(**types: Any) -> list[tuple[str, Any]]:
    return [("struct_size", c_size_t), *types.items()]


class Hardware(Growable):
    _fields_ = fields(
        architecture=c_char_p,
        cpu=c_char * 64,
        isas=c_uint32,
        cores=c_int32,
        online_cores=c_int64,
        l1_bytes=c_int64,
        l2_bytes=c_int64,
        l3_bytes=c_int64,
        memory_bytes=c_int64,
        byte_dot=c_int64,
        system=c_char_p,
        cpus_per_core=c_int64,
        cpus_per_l2=c_int64,
        cpus_per_l3=c_int64,
        efficiency_cores=c_int64,
    )


class Device(Growable):
    _fields_ = fields(
        backend=c_enum,
        index=c_int32,
        name=c_char * 256,
        architecture=c_char * 64,
        memory_bytes=c_int64,
        working_set_bytes=c_int64,
        threads_per_group=c_int64,
        generation=c_int32,
        class_letter=c_char * 4,
    )


class Settings(Growable):
    _fields_ = fields(
        threads=c_int64,
        backend=c_enum,
        isa=c_enum,
        fidelity=c_enum,
        trace=c_enum,
        cuda=c_enum,
        metal=c_enum,
        nax=c_enum,
        reserved=c_int32,
    )


class Run(Growable):
    _fields_ = fields(
        formula=c_enum,
        precision=c_enum,
        backend=c_enum,
        isa=c_enum,
        fidelity=c_enum,
        threads=c_int32,
    )


class Manifest(Growable):
    _fields_ = fields(
        summary=c_char_p,
        claim=c_char_p,
        dispatch=c_enum,
        compiled=c_int32,
        needs=c_char_p,
        verification=c_char_p,
        fallback=c_char_p,
    )


class Coverage(Growable):
    _fields_ = fields(fidelity=c_enum, precisions=c_uint32)


class Readiness(Growable):
    _fields_ = fields(gates=c_uint64, detail=c_char * 512)


class Path(Growable):
    _fields_ = fields(
        backend=c_enum,
        formula=c_enum,
        isa=c_enum,
        fidelity=c_enum,
        evidence=c_enum,
        precisions=c_uint32,
    )


class Offer(Growable):
    _fields_ = fields(
        backend=c_enum, verdict=c_enum, isa=c_enum, fidelity=c_enum, reason=c_char * 640
    )


# name: (result, *arguments). A result of `Status` is checked, and raises on failure.
SIGNATURES: dict[str, tuple[Any, ...]] = {
    "isobit_version": (c_char_p,),
    "isobit_numerics_version": (c_int32,),
    "isobit_last_error": (c_char_p,),
    "isobit_name": (c_char_p, c_enum, c_int32),
    "isobit_formula_form": (c_enum, c_enum),
    "isobit_parse_name": (Status, c_enum, c_char_p, POINTER(c_int32)),
    "isobit_get_hardware": (Status, POINTER(Hardware)),
    "isobit_device_count": (c_int32,),
    "isobit_get_device": (Status, c_int32, POINTER(Device)),
    "isobit_set_overrides": (Status, POINTER(Settings)),
    "isobit_get_overrides": (Status, POINTER(Settings)),
    "isobit_get_settings": (Status, POINTER(Settings)),
    "isobit_last_run": (Status, POINTER(Run)),
    "isobit_set_progress": (None, c_void_p, c_void_p),
    "isobit_take_exceptions": (c_int32,),
    "isobit_borrow_team": (Status, c_void_p),
    "isobit_overriding_threads": (POINTER(c_int32),),
    "isobit_backend_manifest": (Status, c_enum, POINTER(Manifest)),
    "isobit_backend_coverage": (Status, c_enum, c_enum, POINTER(Coverage)),
    "isobit_backend_serves": (c_int32, c_enum, c_enum, c_enum),
    "isobit_backend_status": (Status, c_enum, POINTER(Readiness)),
    "isobit_path_count": (c_int32,),
    "isobit_get_path": (Status, c_int32, POINTER(Path)),
    "isobit_chain": (c_enum, c_enum, c_int32),
    "isobit_explain": (Status, c_enum, c_enum, POINTER(c_int64), c_int32, c_int32, POINTER(Offer)),
}
