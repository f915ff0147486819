"""Offers a call to the kernel, and then to the library."""

import sys
import threading
from typing import Any

from isobit import _settings, topology
from isobit._abi.core import Names, Switch
from isobit._errors import BackendError
from isobit._imports import is_instance, load
from isobit._inspect import Offer
from isobit._library import members
from isobit._settings import Run
from isobit._triton_gates import is_interpreted, self_checks, settings
from isobit._types import ArrayLike, Placed
from isobit.triton._gates import gates

# Up to here the error bound is under 1/3 in f32.
_MOST_COORDINATES = 2**22 - 2


class _Latest(threading.local):
    run: Run | None = None


_latest = _Latest()


def _are_tensors(*values: Any) -> bool:
    return all(is_instance(value, "torch", "Tensor") for value in values)


def _misfit(x: Any, y: Any) -> str:
    """Why the kernel is not for these arguments. If they are wrong, the library will say how."""
    torch = sys.modules.get("torch")
    if torch is None or not _are_tensors(x, y) or {x.layout, y.layout} != {torch.strided}:
        return "arguments: it takes dense PyTorch tensors"
    if x.device != y.device or not (x.is_cuda or (x.is_cpu and is_interpreted())):
        return "arguments: it takes tensors on one GPU"
    if {x.dtype, y.dtype} not in ({torch.float32}, {torch.float64}):
        return "precision: it takes two float32 or two float64 tensors"
    if (x.ndim, y.ndim) != (2, 2) or x.shape[1] != y.shape[1]:
        return "arguments: it takes two matrices of equal width"
    if x.shape[1] > _MOST_COORDINATES:
        return f"size: it takes at most {_MOST_COORDINATES} coordinates"
    tangents = (torch.autograd.forward_ad.unpack_dual(it).tangent for it in (x, y))
    needs_gradient = torch.is_grad_enabled() and (x.requires_grad or y.requires_grad)
    if needs_gradient or any(tangent is not None for tangent in tangents):
        return "arguments: it has no derivative"
    return ""


def _kernel() -> Any:
    return load("isobit.triton._kernel")


def _refusals(x: Any, y: Any) -> list[str]:
    reasons = [f"{gate}: {reason}" for gate, reason in gates().items()]
    current = settings()
    if (named := members(Names.BACKEND)[current.backend]) != "auto":
        reasons.append(f"the {named} backend was named")
    if members(Names.FIDELITY)[current.fidelity] != "envelope":
        reasons.append("fidelity: envelope is not allowed")
    if misfit := _misfit(x, y):
        reasons.append(misfit)
    if reasons or (key := (str(x.device), str(x.dtype))) in self_checks:
        return reasons
    try:
        self_checks[key] = _kernel().self_check(x)
    except ImportError as error:
        self_checks[key] = f"Triton does not load: {error}"
    return _refusals(x, y)


def explain(x: ArrayLike, y: ArrayLike | None = None) -> Offer:
    """Whether the kernel would take this call from this thread, with every reason why not."""
    if reasons := _refusals(x, x if y is None else y):
        return Offer("triton", "declines", None, None, "; ".join(reasons))
    return Offer("triton", "takes", "auto", "envelope", "")


def _by_library(x: Any, y: Any) -> Any:
    if not _are_tensors(x, y):
        return topology.distances(x, y)
    with_derivatives = load("isobit.torch").distances
    try:
        return with_derivatives(x, y)
    except BackendError:
        if not x.is_cuda:
            raise
    return with_derivatives(x.cpu(), y.cpu()).to(x.device)


def _trace(precision: str, x: Any, y: Any) -> None:
    if settings().trace == Switch.ON:
        call = f"distances {precision} {len(x)}x{len(y)}x{x.shape[1]}"
        print(
            f"isobit: {call}: backend=triton isa=auto threads=0 fidelity=envelope", file=sys.stderr
        )


def distances(x: ArrayLike, y: ArrayLike | None = None, *, fallback: bool = True) -> Placed:
    """The Euclidean distance from each row of `x` to each row of `y`, or of `x` itself.

    The kernel takes CUDA tensors, if its gates pass and envelope fidelity is allowed. Any other
    call gets the library's own distances, and tensors give a tensor on their device. Without
    `fallback` it raises `BackendError` instead, with every reason.
    """
    y = x if y is None else y
    offer = explain(x, y)
    if offer.verdict == "takes":
        result = _kernel().launch(x, y)
        precision = f"f{8 * result.element_size()}"
        _trace(precision, x, y)
        _latest.run = Run("distances", precision, "triton", "auto", 0, "envelope")
    elif fallback:
        result = _by_library(x, y)
        _latest.run = _settings.last_run()
    else:
        raise BackendError(f"the triton backend cannot run these distances: {offer.reason}")
    return result


def last_run() -> Run | None:
    """What took this thread's latest `distances` of this module. `isobit.last_run` knows only the
    library's own calls."""
    return _latest.run
