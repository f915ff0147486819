"""The frameworks that have a current stream, and an allocator that follows its order."""

import sys
from contextlib import AbstractContextManager
from typing import Any, Protocol

from isobit._imports import is_instance
from isobit._types import DLPackTensor, DType, Shape


class Framework(Protocol):
    def device(self, index: int) -> AbstractContextManager[Any]:
        """Makes a GPU the current one, on which the other methods work."""

    def stream(self) -> int: ...

    def empty(self, shape: Shape, dtype: DType) -> DLPackTensor: ...


class _Torch:
    def __init__(self, module: Any) -> None:
        self._torch = module

    def device(self, index: int) -> Any:
        return self._torch.cuda.device(index)

    def stream(self) -> int:
        return int(self._torch.cuda.current_stream().cuda_stream)

    def empty(self, shape: Shape, dtype: DType) -> Any:
        return self._torch.empty(shape, dtype=getattr(self._torch, dtype.name), device="cuda")


class _CuPy:
    def __init__(self, module: Any) -> None:
        self._cupy = module

    def device(self, index: int) -> Any:
        return self._cupy.cuda.Device(index)

    def stream(self) -> int:
        return int(self._cupy.cuda.get_current_stream().ptr)

    def empty(self, shape: Shape, dtype: DType) -> Any:
        return self._cupy.empty(shape, dtype)


def framework_of(value: object) -> Framework | None:
    """Imports none: a tensor's framework is loaded already."""
    for name, tensor, adapter in (("torch", "Tensor", _Torch), ("cupy", "ndarray", _CuPy)):
        if is_instance(value, name, tensor):
            return adapter(sys.modules[name])
    return None
