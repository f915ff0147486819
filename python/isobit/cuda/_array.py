"""An array in a GPU's memory."""

import ctypes
import functools
import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NoReturn, Self

import numpy as np
from numpy.typing import DTypeLike

from isobit._arrays import DLPACK_CUDA, as_array, contiguous, integer, whole_numbers
from isobit._imports import load
from isobit._library import function_address, get_function
from isobit._types import ArrayLike, DType, HostArray, Shape
from isobit.cuda._streams import LEGACY, UNORDERED, StreamOrder, chosen, device_number

if TYPE_CHECKING:
    from isobit.cuda._dlpack import Capsules

_CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}
_NAMES = "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16"
# DLPack's type code, and the width in bits.
TYPES = {it: (_CODES[it.kind], 8 * it.itemsize) for it in map(np.dtype, _NAMES.split())}
_ON_CPU = (1, 0)


@functools.cache
def capsules() -> "Capsules":
    """The extension that reads and makes DLPack capsules."""
    extension: Capsules = load("isobit.cuda._dlpack")
    return extension


class Array:
    """A copy of host `values` on the GPU `device`, in C order. Any DLPack consumer can share it.

    Making and dropping one waits for the GPU, so a loop should reuse its results through `out=`.
    """

    def __init__(self, values: ArrayLike, device: int = 0) -> None:
        array = as_array(values, "values")
        self._allocate(array.shape, array.dtype, device)
        self.write(array)

    @classmethod
    def empty(
        cls, shape: int | Iterable[int], dtype: DTypeLike = np.float32, device: int = 0
    ) -> Self:
        """An array whose values are not set."""
        array = cls.__new__(cls)
        array._allocate(whole_numbers(shape, "shape"), np.dtype(dtype), device)
        return array

    def _allocate(self, shape: Shape, dtype: DType, device: int) -> None:
        self._shape, self._dtype = shape, dtype.newbyteorder("=")
        self._device = device_number(device)
        if self._dtype not in TYPES:
            raise TypeError(f"an array on a GPU holds numbers or booleans, not {dtype}")
        if min(shape, default=0) < 0:
            raise ValueError(f"the shape {shape} has a negative length")
        integer(math.prod(filter(None, shape)) * dtype.itemsize, "the size in bytes", 0)
        self._buffer = ctypes.c_void_p()
        get_function("isobit_buffer_create")(self._device, self.nbytes, self._buffer)
        self._memory = capsules().own(self._buffer.value, function_address("isobit_buffer_free"))
        self._address: int = get_function("isobit_buffer_address")(self._buffer)
        self._order = StreamOrder(self._device)

    @property
    def shape(self) -> Shape:
        """The size of each axis."""
        return self._shape

    @property
    def dtype(self) -> DType:
        """The elements' NumPy type."""
        return self._dtype

    @property
    def device(self) -> int:
        """The GPU's number."""
        return self._device

    @property
    def address(self) -> int:
        """The first element's address, for the C API. The host cannot read there."""
        return self._address

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self._shape)

    @property
    def nbytes(self) -> int:
        """The bytes that the elements take."""
        return self.size * self._dtype.itemsize

    def numpy(self) -> HostArray:
        """A copy on the host, once the work queued on the array has run."""
        array = np.empty(self._shape, self._dtype)
        self._order.admit(chosen.stream or LEGACY, writing=False)
        get_function("isobit_buffer_read")(self._buffer, 0, array.ctypes.data, self.nbytes)
        return array

    def write(self, values: ArrayLike) -> None:
        """Replaces the values with those of a host array of the same shape and dtype."""
        array = as_array(values, "values")
        if array.dtype.newbyteorder("=") != self._dtype:
            raise TypeError(f"values is {array.dtype}, but the array is {self._dtype}")
        if array.shape != self._shape:
            raise ValueError(f"values has the shape {array.shape}, not {self._shape}")
        array = contiguous(array, self._dtype)
        self._order.admit(chosen.stream or LEGACY, writing=True)
        get_function("isobit_buffer_write")(self._buffer, 0, array.ctypes.data, self.nbytes)

    def __dlpack_device__(self) -> tuple[int, int]:
        return DLPACK_CUDA, self._device

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """The array API's export. The only copy that it makes is one to the CPU."""
        wanted = tuple(dl_device or self.__dlpack_device__())
        if wanted == _ON_CPU and copy is not False:
            options: Any = {"max_version": max_version} if max_version else {}
            return self.numpy().__dlpack__(**options)
        if wanted != self.__dlpack_device__() or copy:
            raise BufferError(f"the array is on GPU {self._device}, and is copied only to the CPU")
        number = LEGACY if stream is None else integer(stream, "stream", UNORDERED, 2**64 - 1)
        if number == 0:
            raise ValueError("stream is 0, which DLPack forbids: the default stream is 1")
        if number != UNORDERED:
            self._order.admit(number, writing=True)
        versioned = max_version is not None and max_version[0] >= 1
        return capsules().export(
            self._memory, self._address, self._device, TYPES[self._dtype], self._shape, versioned
        )

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("the array is on a GPU: copy it to the host with .numpy()")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.numpy(), self._device)

    def __repr__(self) -> str:
        return f"<isobit.cuda.Array {self._shape} {self._dtype} on GPU {self._device}>"
