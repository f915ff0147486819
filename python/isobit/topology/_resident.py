"""Clouds in a call that has a CUDA tensor."""

import ctypes
from typing import Any

from isobit._arrays import F32, F64, gpu_of
from isobit.cuda._call import GpuCall
from isobit.cuda._view import View
from isobit.native import get_function
from isobit.topology._inputs import Array, as_cloud, check_axes


def cloud_views(call: GpuCall, x: Any, y: Any) -> tuple[View, View]:
    """Both in one precision, by the rule for host arrays. Only those on the host are converted."""
    given = {"x": x} if y is None else {"x": x, "y": y}
    views = [
        call.view(as_cloud(value, name) if gpu_of(value) is None else value, name)
        for name, value in given.items()
    ]
    for view in views:
        check_axes(view.shape, view.name)
    single = all(view.dtype.kind == "f" and view.dtype.itemsize < 8 for view in views)
    views = [call.require(view, F32 if single else F64, dense=False) for view in views]
    return views[0], views[-1]


def uploaded(call: GpuCall, array: Array) -> Any:
    """A new result on the call's GPU, with the values of a contiguous host array."""
    result = call.result(array.shape, array.dtype)
    buffer = ctypes.c_void_p()
    try:
        get_function("isobit_buffer_wrap")(call.device, result.address, array.nbytes, buffer)
        get_function("isobit_buffer_write")(buffer, 0, array.ctypes.data, array.nbytes)
    finally:
        get_function("isobit_buffer_free")(buffer)
    return result.value
