"""A pass's arrays, on the host or on a GPU."""

import contextlib
import copy
import ctypes
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from isobit._arrays import as_array, gpu_of, on_gpu
from isobit.native import get_function

if TYPE_CHECKING:
    from isobit.cuda._call import GpuCall
    from isobit.cuda._view import View


class Place:
    """Gives the addresses of a call's arrays, and makes its results: on the GPU if it has one."""

    def __init__(self, gpu: "GpuCall | None" = None) -> None:
        self._gpu = gpu

    def address(self, array: Any, name: str, writing: bool = False) -> int | None:
        if array is None:
            return None
        if self._gpu is None or gpu_of(array) is None:
            return int(as_array(array, name).ctypes.data)
        return self._gpu.view(array, name, writing).address

    def result(self, shape: tuple[int, ...], dtype: Any) -> tuple[Any, int]:
        """A new array, and its address."""
        if self._gpu is None:
            array = np.empty(shape, dtype)
            return array, array.ctypes.data
        view = self._gpu.result(shape, dtype)
        return view.value, view.address


HOST = Place()


@contextlib.contextmanager
def place_of(arrays: dict[str, Any]) -> Iterator[Place]:
    if not on_gpu(*arrays.values()):
        yield HOST
        return
    from isobit.cuda._call import GpuCall

    with GpuCall(**arrays) as call:
        yield Place(call)


@contextlib.contextmanager
def _viewing(tensor: Any, name: str, dtype: Any) -> Iterator["View"]:
    from isobit.cuda._call import GpuCall

    with GpuCall(**{name: tensor}) as call:
        view = call.view(tensor, name)
        yield call.require(view, view.dtype if dtype is None else dtype)


def layout_of(value: Any, name: str, dtype: Any = None) -> "View | NDArray[Any]":
    """For its shape and dtype. A tensor on a GPU must be contiguous, and of `dtype` if given."""
    if gpu_of(value) is None:
        return as_array(value, name)
    with _viewing(value, name, dtype) as view:
        return view


@contextlib.contextmanager
def wrapped(device: int, address: int, size: int) -> Iterator[ctypes.c_void_p]:
    """The library's buffer for so many bytes of a GPU's memory."""
    buffer = ctypes.c_void_p()
    get_function("isobit_buffer_wrap")(device, address, size, buffer)
    try:
        yield buffer
    finally:
        get_function("isobit_buffer_free")(buffer)


def on_host(value: Any, name: str) -> NDArray[Any]:
    """As `as_array`, but a tensor on a GPU is copied."""
    if (device := gpu_of(value)) is None:
        return as_array(value, name)
    with _viewing(value, name, None) as view:
        array = np.empty(view.shape, view.dtype)
        with wrapped(device, view.address, array.nbytes) as buffer:
            get_function("isobit_buffer_read")(buffer, 0, array.ctypes.data, array.nbytes)
    return array


def own_copy(array: Any, name: str) -> Any:
    """In the same place. A tensor that cannot copy itself goes by way of the host."""
    if (device := gpu_of(array)) is None or hasattr(array, "__deepcopy__"):
        return copy.deepcopy(array)
    from isobit.cuda import Array

    return Array(on_host(array, name), device)


def check_executor(executor: object, arrays: dict[str, Any]) -> None:
    for name, array in arrays.items():
        if executor is not None and gpu_of(array) is not None:
            raise TypeError(f"{name} is on a GPU, but an executor's tasks take only host arrays")
