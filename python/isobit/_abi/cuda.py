"""cuda.h"""

from ctypes import POINTER, c_char_p, c_int32, c_int64, c_void_p
from typing import Any

from isobit._abi.core import Status

SIGNATURES: dict[str, tuple[Any, ...]] = {
    "isobit_buffer_create": (Status, c_int32, c_int64, POINTER(c_void_p)),
    "isobit_buffer_wrap": (Status, c_int32, c_void_p, c_int64, POINTER(c_void_p)),
    "isobit_buffer_free": (None, c_void_p),
    "isobit_buffer_address": (c_void_p, c_void_p),
    "isobit_buffer_write": (Status, c_void_p, c_int64, c_void_p, c_int64),
    "isobit_buffer_read": (Status, c_void_p, c_int64, c_void_p, c_int64),
    "isobit_cuda_set_stream": (None, c_void_p),
    "isobit_cuda_get_stream": (c_void_p,),
    "isobit_cuda_wait": (Status, c_int32),
    "isobit_cuda_build_arch": (c_char_p, c_int32),
}
