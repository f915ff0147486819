"""Where the elements of a tensor on a GPU lie."""

import math
from dataclasses import dataclass
from typing import Any

from isobit._arrays import DLPACK_CUDA, check_not_negated
from isobit._types import DType, Placed, Shape
from isobit.cuda._array import TYPES, Array, capsules

_DTYPES = {(*code, 1): dtype for dtype, code in TYPES.items()}


def dense_strides(shape: Shape, itemsize: int) -> Shape:
    return tuple(itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


@dataclass(slots=True)
class View:
    """The tensor `value`, as NumPy would describe it if it could see that memory."""

    name: str
    value: Placed
    address: int
    shape: Shape
    strides: Shape
    dtype: DType
    device: int
    writable: bool

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_dense(self) -> bool:
        """Whether it is in C order with no gaps."""
        axes = zip(self.shape, self.strides, dense_strides(self.shape, self.itemsize), strict=True)
        return not self.size or all(length == 1 or have == want for length, have, want in axes)

    def extent(self) -> tuple[int, int]:
        """The address of its lowest byte, and the one past its highest."""
        low = high = 0
        for length, stride in zip(self.shape, self.strides, strict=True):
            low, high = low + min(stride * (length - 1), 0), high + max(stride * (length - 1), 0)
        begin, end = (low, high + self.itemsize) if self.size else (0, 0)
        return self.address + begin, self.address + end


def array_view(array: Array, name: str) -> View:
    strides = dense_strides(array.shape, array.dtype.itemsize)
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
    if strides is None:
        strides = dense_strides(shape, dtype.itemsize)
    else:  # CuPy has given negative strides modulo the address space
        strides = tuple((it * dtype.itemsize + 2**63) % 2**64 - 2**63 for it in strides)
    return View(name, tensor, address, shape, strides, dtype, device, writable), capsule
