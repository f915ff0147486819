"""Random numbers. PyTorch's integers, and its uniform numbers in [0, 1), are the same everywhere.

Any other call draws two keys from the generator. An element then depends on them and on its
position alone.
"""

import math
from typing import Any

import torch
from torch import Tensor

from isobit.torch._repeatable.expression import (
    Value,
    assign,
    cos,
    evaluate,
    exp,
    fma,
    log,
    log1p,
    read,
    sin,
    sqrt,
    uniform,
    where,
)
from isobit.torch._repeatable.native import draw_keys
from isobit.torch._repeatable.override import override

_TRAITS: dict[str, Any] = {"elementwise": True, "takes_integers": True, "replays": True}


def _uniform(generator: Any) -> Value:
    return uniform(draw_keys(generator))


def _exponential(out: Tensor, u: Value) -> Value:
    """Never 0 or infinite: a small uniform number is moved to the middle of its step."""
    half_step = 2**-54 if out.dtype == torch.float64 else 2**-25
    return -log(u + where(u < 0.5, half_step, 0))


def _normal(out: Tensor, generator: Any) -> Value:
    """Box and Muller's."""
    keys = draw_keys(generator)
    return sqrt(_exponential(out, uniform(keys)) * 2) * cos(uniform(keys) * (2 * math.pi))


def _fill(out: Tensor, value: Value) -> None:
    if out.is_floating_point():
        assign(out, value)
    else:
        out.copy_(evaluate(value, out.shape, torch.float64))


@override(
    "uniform",
    elementwise=True,
    takes_complex=True,
    exact_if=lambda x, low, high, _: (low, high) == (0, 1),
)
def _uniform_between(out: Tensor, _: Tensor, low: float, high: float, generator: Any) -> None:
    out.uniform_(generator=generator)
    parts = torch.view_as_real(out) if out.is_complex() else out
    assign(parts, fma(parts, high - low, low))
    parts.masked_fill_(parts == high, low)  # rounding may reach the end that is left out


@override("normal", takes_complex=True, **_TRAITS)
def _normal_in_place(out: Tensor, _: Tensor, mean: float, deviation: float, generator: Any) -> None:
    if out.is_complex():
        out, deviation = torch.view_as_real(out), deviation / math.sqrt(2)
    assign(out, fma(_normal(out, generator), deviation, mean))


@override("normal", elementwise=True, checks_data=True)
def _normal_around(out: Tensor, mean: Any, deviation: Any, generator: Any) -> None:
    assign(out, fma(_normal(out, generator), deviation, mean))


@override("log_normal", **_TRAITS)
def _log_normal(out: Tensor, _: Tensor, mean: float, deviation: float, generator: Any) -> None:
    assign(out, exp(fma(_normal(out, generator), deviation, mean)))


@override("exponential", **_TRAITS)
def _exponential_in_place(out: Tensor, _: Tensor, rate: float, generator: Any) -> None:
    assign(out, _exponential(out, _uniform(generator)) / rate)


@override("cauchy", **_TRAITS)
def _cauchy(out: Tensor, _: Tensor, median: float, scale: float, generator: Any) -> None:
    angle = (_uniform(generator) - 0.5) * math.pi
    assign(out, fma(sin(angle) / cos(angle), scale, median))


@override("geometric", elementwise=True, takes_integers=True)
def _geometric(out: Tensor, _: Tensor, p: float, generator: Any) -> None:
    wide = torch.empty_like(out, dtype=torch.float64)
    assign(wide, _exponential(wide, _uniform(generator)) / -log1p(-p))
    out.copy_(wide.ceil_())


def _is_tensor(x: Tensor, p: Any = None, generator: Any = None) -> bool:
    """With a tensor of chances, stock compares each with one of its uniform numbers."""
    return not isinstance(p, float)


@override("bernoulli", exact_if=_is_tensor, **_TRAITS)
def _bernoulli(out: Tensor, _: Tensor, p: Any = None, generator: Any = None) -> None:
    _fill(out, _uniform(generator) < p)


@override("rrelu_with_noise", elementwise=True, updates=(1,))
def _rrelu(
    out: Tensor, x: Tensor, noise: Tensor, low: float, high: float, training: bool, generator: Any
) -> None:
    value, slope = read(x), (low + high) / 2
    if training:
        assign(noise, where(value > 0, 1, fma(_uniform(generator), high - low, low)))
    assign(out, value * noise if training else where(value > 0, value, value * slope))


def _are_weights(weights: Tensor, *_: Any) -> bool:
    if not weights.numel():
        return False
    least, greatest = weights.aminmax()
    is_bounded = least.item() >= 0 and greatest.item() < math.inf
    return is_bounded and (least.item() > 0 or bool(weights.amax(-1).all()))


@override("multinomial", checks_data=True, is_valid=_are_weights)
def _multinomial(out: Tensor, weights: Tensor, count: int, replaces: bool, generator: Any) -> None:
    if count == 1 or not replaces:
        # The first to ring of exponential clocks that run at the weights' rates.
        wide = torch.empty(weights.shape, dtype=torch.float64, device="cpu")
        assign(wide, read(weights) / _exponential(wide, _uniform(generator)))
        if count == 1:
            out.copy_(wide.argmax(-1, keepdim=True))
        else:
            out.copy_(wide.argsort(dim=-1, descending=True, stable=True)[..., :count])
        return
    ends = weights.to(torch.float64).cumsum(-1)
    points = evaluate((1 - _uniform(generator)) * ends[..., -1:], out.shape, torch.float64)
    out.copy_(torch.searchsorted(ends, points))
