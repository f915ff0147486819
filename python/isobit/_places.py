"""The one way from a call's arguments to the library and back, on the host or on a GPU:

with place_of({"x": x, "out": out}) as place:
    source = required(place.read(x, "x"), F32)
    target = place.output(out, F32)
    y = place.result_for(target, source.shape, F32, apart=[source])
    long_call("isobit_...", address_of(source), address_of(y))
    return delivered(y, target, out)

An array on the host is a NumPy array, and one on a GPU is a `View`, which describes itself alike.
They differ in one rule: what does not suit the library is copied on the host, and refused on a GPU.
"""

import copy
from collections.abc import Iterable, Mapping
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from isobit._arrays import as_array, check_no_self_overlap, contiguous, gpu_of, is_usable, readable
from isobit._library import calls, get_function
from isobit._types import ArrayLike, DLPackTensor, DType, HostArray, Placed, Shape
from isobit.cuda._array import Array
from isobit.cuda._call import GpuCall, wrapped_buffer
from isobit.cuda._view import View

Strided: TypeAlias = HostArray | View


class Place:
    """Reads a call's arrays, and makes its results: on the GPU if it has one. What it gives for
    tensors on a GPU lasts until its `with` block ends."""

    def __init__(self, gpu: GpuCall | None = None) -> None:
        self.gpu = gpu

    def __enter__(self) -> Self:
        if self.gpu:
            self.gpu.__enter__()
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if self.gpu:
            self.gpu.__exit__(failure)

    def read(self, value: ArrayLike, name: str, writing: bool = False) -> Strided:
        """An argument as it lies."""
        if self.gpu and gpu_of(value) is not None:
            return self.gpu.view(value, name, writing)
        return as_array(value, name)

    def output(self, out: DLPackTensor | None, dtype: DType) -> Strided | None:
        """The caller's `out`, if there is one. On the host it may have either byte order."""
        if out is None:
            return None
        if not hasattr(out, "__dlpack__"):
            raise TypeError(f"out must be an array, not {type(out).__name__}")
        target = self.read(out, "out", writing=True)
        if target.dtype is not dtype and target.dtype.newbyteorder("=") != dtype:
            raise TypeError(f"out is {target.dtype}, but the result is {dtype}")
        if not isinstance(target, View):
            if not target.flags.writeable:
                raise ValueError("out is read-only")
            if not target.flags.forc:
                check_no_self_overlap(target.shape, target.strides, target.itemsize, "out")
        return target

    def result_for(
        self,
        target: Strided | None,
        shape: Shape,
        dtype: DType,
        dense: bool = True,
        apart: Iterable[Strided] = (),
    ) -> Strided:
        """Where the library writes: an array that is clear of those `apart`, and with `dense` in C
        order. That is `target`, from `output`, if it can be."""
        if target is None:
            return self.gpu.empty(shape, dtype) if self.gpu else np.empty(shape, dtype)
        if target.shape != shape:
            raise ValueError(f"out has the shape {target.shape}, but the result has {shape}")
        if dense and not is_dense(target):
            return substitute(target, "out is not contiguous, as it must be on a GPU")
        for operand in apart:
            if may_overlap(target, operand):
                return substitute(target, "out overlaps an operand, which it may not on a GPU")
        if isinstance(target, View) or is_usable(target, dtype):
            return target
        return np.empty(shape, dtype)

    def address(self, array: ArrayLike | None, name: str, writing: bool = False) -> int | None:
        return None if array is None else address_of(self.read(array, name, writing))

    def result(self, shape: Shape, dtype: DTypeLike) -> tuple[Placed, int]:
        """A new array, and its address."""
        array = self.result_for(None, shape, np.dtype(dtype))
        return array.value if isinstance(array, View) else array, address_of(array)

    def deliver(self, array: HostArray) -> Placed:
        """A result with the values of a contiguous host array, which may be that array."""
        if self.gpu is None:
            return array
        result, address = self.result(array.shape, array.dtype)
        with wrapped_buffer(self.gpu.device, address, array.nbytes) as buffer:
            get_function("isobit_buffer_write")(buffer, 0, address_of(array), array.nbytes)
        return result


HOST = Place()


def place_of(arrays: Mapping[str, object]) -> Place:
    """For all of a call's array arguments, by name. `None` and host values are passed over."""
    for value in arrays.values():
        if value is not None and type(value) is not np.ndarray and gpu_of(value) is not None:
            return Place(GpuCall(arrays))
    return HOST


def required(array: Strided, dtype: DType, dense: bool = True) -> Strided:
    """An input in this dtype, and with `dense` in C order."""
    if not isinstance(array, View):
        return contiguous(array, dtype) if dense else readable(array, dtype)
    if array.dtype != dtype:
        raise TypeError(
            f"{array.name} is {array.dtype}, but the call needs {dtype}, and a tensor on a GPU is "
            "not converted"
        )
    if dense and not array.is_dense:
        raise ValueError(
            f"{array.name} is not contiguous, and a tensor on a GPU is not copied: "
            "pass it in C order"
        )
    return array


def substitute(target: Strided, refusal: str) -> HostArray:
    """A new array to write in place of `target`, for `delivered` to copy from."""
    if isinstance(target, View):
        raise ValueError(refusal)
    return np.empty(target.shape, target.dtype.newbyteorder("="))


def delivered(result: Strided, target: Strided | None, out: DLPackTensor | None) -> Placed:
    """What the call returns. As in NumPy, a new host result with no axes is a scalar."""
    if target is None:
        return result.value if isinstance(result, View) else result[()]
    if result is not target and not isinstance(target, View):
        target[...] = result
    return out


def address_of(array: Strided) -> int:
    """Of the first element."""
    return calls().address(array)


def is_dense(array: Strided) -> bool:
    """Whether it is in C order with no gaps."""
    return array.is_dense if isinstance(array, View) else array.flags.c_contiguous


def may_overlap(a: Strided, b: Strided) -> bool:
    return calls().may_overlap(a, b)


def layout_of(value: ArrayLike, name: str, dtype: DTypeLike | None = None) -> Strided:
    """For its shape and dtype. A tensor on a GPU must be contiguous, and of `dtype` if given."""
    with place_of({name: value}) as place:
        array = place.read(value, name)
    if isinstance(array, View):
        required(array, array.dtype if dtype is None else np.dtype(dtype))
    return array


def on_host(value: ArrayLike, name: str) -> HostArray:
    """As `as_array`, but a tensor on a GPU is copied."""
    with place_of({name: value}) as place:
        source = place.read(value, name)
        if not isinstance(source, View):
            return source
        array = np.empty(required(source, source.dtype).shape, source.dtype)
        with wrapped_buffer(source.device, source.address, array.nbytes) as buffer:
            get_function("isobit_buffer_read")(buffer, 0, address_of(array), array.nbytes)
    return array


def own_copy(array: Placed, name: str) -> Placed:
    """In the same place. A tensor that cannot copy itself goes by way of the host."""
    if (device := gpu_of(array)) is None or hasattr(array, "__deepcopy__"):
        return copy.deepcopy(array)
    return Array(on_host(array, name), device)
