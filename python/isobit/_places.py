"""A call's arrays, on the host or on a GPU."""

import contextlib
import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isobit._arrays import as_array, gpu_of, on_gpu
from isobit._library import get_function
from isobit.cuda._array import Array
from isobit.cuda._call import GpuCall, wrapped
from isobit.cuda._view import View

Placed = Any
"""A result: a NumPy array, or a CUDA tensor if the call had one."""


class Place:
    """Gives the addresses of a call's arrays, and makes its results: on the GPU if it has one."""

    def __init__(self, gpu: GpuCall | None = None) -> None:
        self.gpu = gpu

    def address(self, array: Any, name: str, writing: bool = False) -> int | None:
        if array is None:
            return None
        if self.gpu is None or gpu_of(array) is None:
            return int(as_array(array, name).ctypes.data)
        return self.gpu.view(array, name, writing).address

    def result(self, shape: tuple[int, ...], dtype: Any) -> tuple[Placed, int]:
        """A new array, and its address."""
        if self.gpu is None:
            array = np.empty(shape, dtype)
            return array, array.ctypes.data
        view = self.gpu.result(shape, dtype)
        return view.value, view.address

    def deliver(self, array: NDArray[Any]) -> Placed:
        """A result with the values of a contiguous host array, which may be that array."""
        if self.gpu is None:
            return array
        result, address = self.result(array.shape, array.dtype)
        with wrapped(self.gpu.device, address, array.nbytes) as buffer:
            get_function("isobit_buffer_write")(buffer, 0, array.ctypes.data, array.nbytes)
        return result


HOST = Place()


@contextlib.contextmanager
def place_of(arrays: dict[str, Any]) -> Iterator[Place]:
    if not on_gpu(*arrays.values()):
        yield HOST
        return
    with GpuCall(**arrays) as call:
        yield Place(call)


@contextlib.contextmanager
def _viewing(tensor: Any, name: str, dtype: Any) -> Iterator[View]:
    with GpuCall(**{name: tensor}) as call:
        view = call.view(tensor, name)
        yield call.require(view, view.dtype if dtype is None else dtype)


def layout_of(value: Any, name: str, dtype: Any = None) -> View | NDArray[Any]:
    """For its shape and dtype. A tensor on a GPU must be contiguous, and of `dtype` if given."""
    if gpu_of(value) is None:
        return as_array(value, name)
    with _viewing(value, name, dtype) as view:
        return view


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
    return Array(on_host(array, name), device)
