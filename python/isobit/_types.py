"""The types of the arrays that calls take and give."""

from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np
import numpy.typing
from numpy.typing import NDArray


class DLPackTensor(Protocol):
    """An array of any library, on the host or on a GPU."""

    @property
    def __dlpack__(self) -> Any: ...  # its keywords vary with the library's version

    def __dlpack_device__(self) -> tuple[int, int]: ...


Shape: TypeAlias = tuple[int, ...]
DType: TypeAlias = np.dtype[Any]


class Typed(Protocol):
    """A NumPy array, or the description of a tensor on a GPU."""

    @property
    def dtype(self) -> DType: ...

    @property
    def size(self) -> int: ...


HostArray: TypeAlias = NDArray[Any]
Reals: TypeAlias = NDArray[np.floating[Any]]
Inexact: TypeAlias = NDArray[np.inexact[Any]]
Integers: TypeAlias = NDArray[np.int64]

ArrayLike: TypeAlias = numpy.typing.ArrayLike | DLPackTensor
"""Any argument that stands for an array."""

HostLike: TypeAlias = HostArray | np.generic | float | Sequence[Any]
"""An argument whose type alone shows that it is on the host, so that the result is NumPy's."""

Out = TypeVar("Out", bound=DLPackTensor)
"""The `out` of a call, which is also what it returns."""

Placed: TypeAlias = Any
"""A result that is where the arguments were: a NumPy array, or a CUDA tensor of their library.
A tensor's type does not tell its device, so no type checker can say which."""
