"""Types, and the way between tensors and the library's arrays."""

import torch
from torch import Tensor

from isobit._types import HostArray, Placed


def check_type(wanted: type, **values: object) -> None:
    """An operator's schema would refuse these too, but with a `RuntimeError`."""
    for name, value in values.items():
        if not isinstance(value, wanted):
            raise TypeError(f"{name} must be a {wanted.__name__}, not {type(value).__name__}")


def widened(tensor: Tensor) -> Tensor:
    """bfloat16 and other narrow floats as float32, which is exact."""
    narrow = tensor.is_floating_point() and tensor.dtype.itemsize < 4
    return tensor.float() if narrow else tensor


def promoted(**tensors: Tensor) -> list[Tensor]:
    """Two operands in the wider of their types, and in float32 at least."""
    check_type(Tensor, **tensors)
    first, second = (widened(tensor) for tensor in tensors.values())
    dtype = torch.promote_types(first.dtype, second.dtype)
    return [first.to(dtype), second.to(dtype)]


def check_precision(**tensors: Tensor) -> None:
    """All are float32 or all float64, on one device."""
    if {it.dtype for it in tensors.values()} not in ({torch.float32}, {torch.float64}):
        found = " and ".join(f"{name} is {it.dtype}" for name, it in tensors.items())
        raise TypeError(f"{found}, but isobit computes in float32 or float64: convert with .to")
    check_device(**tensors)


def check_device(**tensors: Tensor) -> None:
    if len({it.device for it in tensors.values()}) > 1:
        found = " and ".join(f"{name} is on {it.device}" for name, it in tensors.items())
        raise ValueError(f"{found}: move them to one device")


def result_tensor(array: Placed) -> Tensor:
    """A tensor on the memory of a result of the library, on whichever device that is."""
    if isinstance(array, Tensor):  # as for CUDA tensors
        return array
    tensor = torch.from_dlpack(array if hasattr(array, "__dlpack__") else array[...])  # a scalar
    return tensor if tensor.numel() else tensor.new_empty(tensor.shape)  # for PyTorch's strides


def to_numpy(tensor: Tensor) -> HostArray:
    """A tensor's values, from any device and with any strides. bfloat16 and other narrow floats
    become float32, which is exact. Where no conversion is needed, the memory is shared."""
    check_type(Tensor, tensor=tensor)
    array: HostArray = widened(tensor.detach()).numpy(force=True)
    return array
