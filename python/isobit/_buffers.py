"""What `isobit.native` offers to code that calls the propagators on its own buffers.

The rest of the package is built on `isobit.native`, so this imports it only when called.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray


def tensor_to_ptr(tensor: Any) -> int:
    """The address of the first element of a NumPy array, or of a PyTorch or DLPack tensor. `None`
    gives 0, the null pointer. The caller keeps the tensor alive.

    A tensor that `torch.func` has wrapped gives the address of the values inside; under `vmap`,
    that of the first sample."""
    if tensor is None:
        return 0
    if hasattr(tensor, "data_ptr"):
        return int(_unwrapped(tensor).data_ptr())
    if not hasattr(tensor, "__dlpack__"):
        raise TypeError(f"a {type(tensor).__name__} has no address: pass an array or a tensor")
    from isobit._places import place_of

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


def ensure_contiguous(tensor: Any) -> Any:
    """The array or tensor itself if it is in C order with no gaps, else a copy that is. `None`
    stays `None`."""
    if tensor is None:
        return None
    if hasattr(tensor, "contiguous"):
        return tensor.contiguous()
    array = _view(tensor)
    if array.flags.c_contiguous and array.flags.aligned:
        return tensor if hasattr(tensor, "__dlpack__") else array
    return np.array(array, order="C")


def _view(tensor: Any) -> NDArray[Any]:
    from isobit._arrays import as_array

    return as_array(tensor, "the tensor")


def backend_signature(propagator: str, pass_name: str) -> tuple[str, ...]:
    """The names of the arguments that `get_backend_function`'s result takes, in order."""
    from isobit.wave._bound import signature

    return signature(propagator, pass_name)


def get_backend_function(
    propagator: str,
    pass_name: str,
    accuracy: int,
    dtype: Any,
    device: Any,
    variant: str | None = None,
) -> Callable[..., Any]:
    """One pass of one propagator, as a function of the arguments in `backend_signature`.

    propagator: "maxwell_tm" or "maxwell_3d". accuracy: the stencil's order.
    device: "cpu", or "cuda" or "cuda:N", whose buffers may be on that GPU or on the host.
    pass_name: "forward", "forward_with_storage" (returns a linearization), "backward", "born".
    variant: a backend or an instruction set that must take each call; `None` leaves it open.

    Raises `ValueError` for a part that is unsupported, and `BackendError` for a variant that
    cannot run here. A buffer is an array, a tensor, an address or `None`; sizes are not checked.
    """
    from isobit.wave._bound import bind

    return bind(propagator, pass_name, accuracy, dtype, device, variant)
