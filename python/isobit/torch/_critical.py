"""Derivatives of values that each depend on a few elements of an input, as a bar's ends do.

`places` has those elements' places in the flattened input, or -1, along a last axis that the values
lack. `slopes` has the derivative by each. Two operators apply them, and each is the other's
derivative. Both add in the order of the places, so gradients have the same bits everywhere.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from isobit._library import calls
from isobit._types import HostArray
from isobit.torch._operator import Gradients, Needs, define, one_by_one
from isobit.torch._tensors import to_numpy


def attach(x: Tensor, values: Tensor, places: Tensor, slopes: Tensor, is_linear: bool) -> Tensor:
    """`values` as a function of `x`. Unless it `is_linear`, it has no second derivative by `x`."""
    found: Tensor = _attach(x, values, places, slopes, is_linear)
    return found


def tensor_like(like: Tensor, array: HostArray) -> Tensor:
    """A copy on its device."""
    return torch.tensor(np.ascontiguousarray(array).reshape(array.shape), device=like.device)


def _add_at(
    like: Tensor, shape: torch.Size, places: HostArray, terms: Callable[[], HostArray]
) -> Tensor:
    def compute() -> HostArray:
        sums = np.bincount(places, terms(), shape.numel())
        return sums.reshape(shape).astype(f"f{like.element_size()}")

    return tensor_like(like, calls().in_standard_mode(compute))


def _spread_kernel(change: Tensor, x: Tensor, places: Tensor, slopes: Tensor) -> Tensor:
    own, used = to_numpy(places), to_numpy(places) >= 0
    factors = np.broadcast_to(to_numpy(change)[..., None], own.shape)[used]
    return _add_at(x, x.shape, own[used], lambda: factors * to_numpy(slopes)[used])


def _collect_kernel(change: Tensor, x: Tensor, places: Tensor, slopes: Tensor) -> Tensor:
    own, used = to_numpy(places), to_numpy(places) >= 0
    factors = to_numpy(change).ravel()[own[used]]
    values = np.flatnonzero(used) // max(own.shape[-1], 1)
    return _add_at(x, places.shape[:-1], values, lambda: factors * to_numpy(slopes)[used])


def _refuse_second_derivative(is_wanted: bool) -> None:
    if is_wanted:
        raise NotImplementedError("isobit.torch has no second derivative of this topological value")


def _transposed(other: Callable[[], Any]) -> Callable[..., Gradients]:
    def backward(gradient: Tensor, needs: Needs, _: Tensor, *fixed: Tensor) -> Gradients:
        _refuse_second_derivative(needs[1])
        return (other()(gradient, *fixed),)

    return backward


def _define_linear(name: str, kernel: Any, describe: Any, other: Callable[[], Any]) -> Any:
    def tangent(tangents: Gradients, _: Tensor, *fixed: Tensor) -> Any:
        _refuse_second_derivative(tangents[1] is not None)
        return operator(tangents[0], *fixed)

    operator = define(
        f"{name}(Tensor change, Tensor x, Tensor places, Tensor slopes) -> Tensor",
        kernel=kernel,
        describe=describe,
        backward=_transposed(other),
        tangent=tangent,
        batch=lambda size, axes, *inputs: one_by_one(operator, size, axes, inputs),
    )
    return operator


def _apply(
    operator: Any, change: Any, x: Tensor, places: Tensor, slopes: Tensor, is_linear: bool
) -> Any:
    return operator(change, x.detach() if is_linear else x, places, slopes)


_spread: Any = _define_linear(
    "critical_spread", _spread_kernel, lambda _c, x, _p, _s: x.new_empty(x.shape), lambda: _collect
)
_collect: Any = _define_linear(
    "critical_collect",
    _collect_kernel,
    lambda _c, x, places, _s: x.new_empty(places.shape[:-1]),
    lambda: _spread,
)
_attach: Any = define(
    "critical_values(Tensor x, Tensor values, Tensor places, Tensor slopes, bool linear) -> Tensor",
    kernel=lambda _x, values, *_: values.clone(memory_format=torch.contiguous_format),
    describe=lambda _x, values, *_: values.new_empty(values.shape),
    keep=lambda _output, x, _values, *rest: (x, *rest),
    backward=lambda gradient, _needs, *kept: (_apply(_spread, gradient, *kept),),
    tangent=lambda tangents, *kept: _apply(_collect, tangents[0], *kept),
    batch=lambda size, axes, *inputs: one_by_one(_attach, size, axes, inputs),
)
