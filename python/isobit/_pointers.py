"""Addresses of arrays and tensors, for code that calls the C API on its own buffers."""

import sys
from typing import Any

import numpy as np

from isobit._arrays import as_array, check_has_memory
from isobit._places import place_of
from isobit._types import ArrayLike, DLPackTensor, Placed


def tensor_to_ptr(tensor: DLPackTensor | None) -> int:
    """The address of the first element of a NumPy array, or of a PyTorch or DLPack tensor. `None`
    gives 0, the null pointer. The caller keeps the tensor alive.

    A tensor that `torch.func` has wrapped gives the address of the values inside; under `vmap`,
    that of the first sample."""
    if tensor is None:
        return 0
    if hasattr(tensor, "data_ptr"):
        inner = _unwrapped(tensor)
        check_has_memory(inner, "the tensor")
        return int(inner.data_ptr())
    if not hasattr(tensor, "__dlpack__"):
        raise TypeError(f"a {type(tensor).__name__} has no address: pass an array or a tensor")
    with place_of({"the tensor": tensor}) as place:
        return place.address(tensor, "the tensor") or 0


def _unwrapped(tensor: Any) -> Any:
    """The wrappers of `torch.func`, one for each transform, have no memory of their own."""
    torch = sys.modules.get("torch")  # which is loaded if this is one of its tensors
    if torch is None or not isinstance(tensor, torch.Tensor):
        return tensor
    while (inner := torch.func.debug_unwrap(tensor, recurse=False)) is not tensor:
        if torch._is_functional_tensor(tensor):  # writes through its views may be pending
            torch._sync(tensor)
            inner = torch.func.debug_unwrap(tensor, recurse=False)
        tensor = inner
    if tensor.untyped_storage().device.type == "meta":
        raise TypeError("a meta or fake tensor has no memory, and so no address")
    return tensor


def ensure_contiguous(tensor: ArrayLike | None) -> Placed:
    """The array or tensor itself if it is in C order with no gaps, else a copy that is. `None`
    stays `None`."""
    if tensor is None:
        return None
    if hasattr(tensor, "contiguous"):
        return tensor.contiguous()
    array = as_array(tensor, "the tensor")
    if array.flags.c_contiguous and array.flags.aligned:
        return tensor if hasattr(tensor, "__dlpack__") else array
    return np.array(array, order="C")
