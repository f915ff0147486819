"""The native library, for code that calls the C API itself. It is loaded at its first use."""

import itertools
from collections.abc import Callable
from typing import Any

from isobit._abi import SIGNATURES
from isobit._abi.core import Names, Readiness
from isobit._adapters import ADAPTERS
from isobit._library import (  # noqa: F401 - those outside `__all__` have been in reach here
    check,
    get_dll,
    get_function,
    get_library_path,
    member,
    members,
    names_in,
    release_with,
)
from isobit._pointers import ensure_contiguous, tensor_to_ptr
from isobit.wave._flat_functions import bind, signature

__all__ = [
    "SIGNATURES",
    "backend_signature",
    "cuda_build_arches",
    "ensure_contiguous",
    "get_backend_function",
    "get_dll",
    "get_function",
    "get_library_path",
    "is_backend_available",
    "tensor_to_ptr",
]


def is_backend_available(backend: str = "reference") -> bool:
    """Whether the library loads, and this row of `isobit.backends()` is ready on this thread.
    Never raises."""
    try:
        get_dll()
        if adapter := ADAPTERS.get(backend.lower()):
            return not adapter.failed_gates()
        readiness = Readiness()
        get_function("isobit_backend_status")(member(Names.BACKEND, backend), readiness)
    except Exception:
        return False
    return not readiness.gates


def cuda_build_arches() -> tuple[str, ...]:
    """The targets that the CUDA kernels are checked to compile for; none if the build leaves them
    out. At run time they are compiled for the device at hand, from the first of these on."""
    names = map(get_function("isobit_cuda_build_arch"), itertools.count())
    return tuple(name.decode() for name in itertools.takewhile(bool, names))


def backend_signature(propagator: str, pass_name: str) -> tuple[str, ...]:
    """The names of the arguments that `get_backend_function`'s result takes, in order."""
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

    - `propagator`: "maxwell_tm" or "maxwell_3d".
    - `pass_name`: "forward", "forward_with_storage" (returns a linearization), "backward", "born".
    - `accuracy`: the stencil's order.
    - `device`: "cpu", or "cuda" or "cuda:N", whose buffers may be on that GPU or on the host.
    - `variant`: a backend or an instruction set that must take each call; `None` leaves it open.

    Raises `ValueError` for a part that is unsupported, and `BackendError` for a variant that cannot
    run here. A buffer is an array, a tensor, an address or `None`; sizes are not checked.
    """
    return bind(propagator, pass_name, accuracy, dtype, device, variant)
