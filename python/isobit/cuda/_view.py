"""Where the elements of an argument lie, on the host or on a GPU."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isobit._arrays import DLPACK_CUDA, check_not_negated, readable
from isobit.cuda._array import TYPES, Array, capsules

_DTYPES = {(*code, 1): dtype for dtype, code in TYPES.items()}


def dense_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


@dataclass(slots=True)
class View:
    """`value` is the array or tensor. `strides` count elements. `device` is None on the host."""

    name: str
    value: Any
    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype[Any]
    device: int | None
    writable: bool

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_dense(self) -> bool:
        """Whether it is in C order with no gaps."""
        axes = zip(self.shape, self.strides, dense_strides(self.shape), strict=True)
        return not self.size or all(length == 1 or have == want for length, have, want in axes)

    def extent(self) -> tuple[int, int]:
        """The address of its lowest byte, and the one past its highest."""
        low = high = 0
        for length, stride in zip(self.shape, self.strides, strict=True):
            low, high = low + min(stride * (length - 1), 0), high + max(stride * (length - 1), 0)
        size = self.dtype.itemsize if self.size else 0
        return self.address + low * size, self.address + (high + 1) * size

    def may_overlap(self, other: "View") -> bool:
        (begin, end), (other_begin, other_end) = self.extent(), other.extent()
        return max(begin, other_begin) < min(end, other_end)


def host_view(array: NDArray[Any], name: str) -> View:
    """Of a copy, if the array is not aligned."""
    array = readable(array, array.dtype)
    strides = tuple(stride // (array.itemsize or 1) for stride in array.strides)
    address, writable = array.ctypes.data, array.flags.writeable
    return View(name, array, address, array.shape, strides, array.dtype, None, writable)


def array_view(array: Array, name: str) -> View:
    strides = dense_strides(array.shape)
    return View(name, array, array.address, array.shape, strides, array.dtype, array.device, True)


def borrow(tensor: Any, name: str, stream: int) -> tuple[View, object]:
    """A CUDA tensor, ready for work on `stream`; and the capsule that keeps its memory."""
    check_not_negated(tensor, name)
    try:
        try:
            capsule = tensor.__dlpack__(stream=stream, max_version=(1, 0))
        except TypeError:  # from before DLPack 1.0
            capsule = tensor.__dlpack__(stream=stream)
        address, (kind, device), code, shape, strides, writable = capsules().describe(capsule)
    except (BufferError, RuntimeError) as error:
        raise TypeError(f"{name} cannot be read through DLPack: {error}") from error
    if kind != DLPACK_CUDA:
        raise TypeError(f"{name} gave a DLPack capsule of memory that is not CUDA's")
    if code not in _DTYPES:
        found = getattr(tensor, "dtype", f"of the DLPack type {code}")
        raise TypeError(f"{name} is {found}, which isobit cannot read: convert it on the GPU")
    dtype = _DTYPES[code]
    half = 2**63 // dtype.itemsize  # CuPy has given negative strides modulo the address space
    strides = tuple((it + half) % (2 * half) - half for it in strides or dense_strides(shape))
    return View(name, tensor, address, shape, strides, dtype, device, writable), capsule
