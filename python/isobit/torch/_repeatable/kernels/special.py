"""The functions that are no maps: the correctly rounded ones, and those that are built on them."""

import math
from typing import Any

import torch
from torch import Tensor

from isobit._abi.rounded import Rounded
from isobit.torch._repeatable.expression import (
    INFINITY,
    NAN,
    Value,
    equal,
    erf,
    evaluate,
    exp,
    finish,
    fma,
    log,
    log1p,
    read,
    sign,
    sqrt,
    square,
    staged,
    where,
)
from isobit.torch._repeatable.kernels.complex_numbers import memory_of
from isobit.torch._repeatable.native import as_array, call
from isobit.torch._repeatable.override import REALS, NotCovered, override

_ROOT_PI, _ROOT_TWO = math.sqrt(math.pi), math.sqrt(2)


def rounded(function: Rounded, out: Tensor, *operands: Tensor) -> Tensor:
    stage = staged(out)
    wide = [x if x.dtype == stage.dtype else evaluate(x, x.shape, stage.dtype) for x in operands]
    a, b, *_ = *map(as_array, wide), None
    call("isobit_array_rounded", function, a, b, as_array(stage))
    finish(out, stage)
    return out


def _register(name: str, takes_complex: bool) -> None:
    @override(name, replays=True, elementwise=True, takes_complex=takes_complex)
    def kernel(out: Tensor, *operands: Tensor) -> None:
        same = [x.to(out.dtype) if out.is_complex() else x for x in operands]
        rounded(Rounded[name.upper()], out, *same)


for _name in ("tan", "asin", "acos", "atan", "sinh", "cosh", "asinh", "acosh", "atanh", "log10"):
    _register(_name, takes_complex=True)
for _name in ("log2", "erfc", "lgamma", "hypot", "atan2"):
    _register(_name, takes_complex=False)


@override("angle", exact_types=REALS, takes_complex=True)
def _angle(out: Tensor, z: Tensor) -> None:
    real, imag = memory_of(z).unbind(-1) if z.is_complex() else (z, torch.zeros_like(z))
    out.copy_(torch.atan2(imag, real))


def _of(function: Rounded, value: Any, like: Tensor) -> Value:
    """In f64, as all that follows."""
    x = evaluate(value, like.shape, torch.float64)
    return read(rounded(function, x, x))


def _store(out: Tensor, value: Value) -> None:
    out.copy_(evaluate(value, out.shape, torch.float64))


def _inverse_erf(out: Tensor, size: Value, rest: Value, has_deep_tail: bool) -> Value:
    """The y with erf(y) = size = 1 - rest, by Halley's steps from Winitzki's estimate."""
    logarithm = where(size < 0.5, log1p(-square(size)), log(rest * (1 + size)))
    middle = logarithm / 2 + 2 / (math.pi * 0.147)
    estimate = sqrt(sqrt(square(middle) - logarithm / 0.147) - middle)
    y = where(size < 0.01, size * (_ROOT_PI / 2), estimate)
    for _ in range(4 if has_deep_tail else 2):
        if has_deep_tail:
            y = read(evaluate(y, out.shape, torch.float64))
            error = where(size < 0.5, erf(y) - size, rest - _of(Rounded.ERFC, y, out))
        else:
            error = erf(y) - size
        y = y - error / (exp(-square(y)) * (2 / _ROOT_PI) + y * error)
    return where(equal(rest, 0), INFINITY, y)


@override("erfinv", elementwise=True)
def _erfinv(out: Tensor, x: Tensor) -> None:
    value = read(x)
    y = _inverse_erf(out, abs(value), 1 - abs(value), out.dtype == torch.float64)
    _store(out, where(value, y * sign(value) + (value - value), value))


@override("special_ndtri", elementwise=True)
def _ndtri(out: Tensor, p: Tensor) -> None:
    value = read(p)
    rest = where(value < 0.5, value, 1 - value) * 2
    y = _inverse_erf(out, abs(fma(value, 2, -1)), rest, has_deep_tail=True)
    _store(out, y * sign(value - 0.5) * _ROOT_TWO)


def _scaled_erfc(x: Value, like: Tensor) -> Value:
    """exp(x^2) erfc(x). Past 25, erfc underflows and the asymptotic series is exact."""
    series, inverse = read(1), 0.5 / square(x)
    for odd in range(15, 0, -2):
        series = 1 - series * inverse * odd
    near = exp(square(x)) * _of(Rounded.ERFC, x, like)
    return where(x > 25, series / (x * _ROOT_PI), near)


@override("special_erfcx", elementwise=True)
def _erfcx(out: Tensor, x: Tensor) -> None:
    _store(out, _scaled_erfc(read(x), out))


@override("special_log_ndtr", elementwise=True)
def _log_ndtr(out: Tensor, x: Tensor) -> None:
    t = read(x) / _ROOT_TWO
    left = log(_scaled_erfc(-t, out) / 2) - square(t)
    _store(out, where(t < -0.5, left, log1p(_of(Rounded.ERFC, t, out) / -2)))


_BERNOULLI = 1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6
_SHIFT = 10  # from here on, the asymptotic series in those numbers are exact


def _series(z: Value, coefficients: list[float]) -> Value:
    total, inverse = read(0), 1 / square(z)
    for coefficient in reversed(coefficients):
        total = (total + coefficient) * inverse
    return total


def _reflection(x: Tensor) -> tuple[Value, Value, Value]:
    """x, the positive argument that stands in for it, and tan(pi x)."""
    value = read(x.to(torch.float64))
    turn = read(torch.frac(x.to(torch.float64))) * math.pi
    return value, where(value < 0, 1 - value, value), _of(Rounded.TAN, turn, x)


@override("digamma", elementwise=True)
def _digamma(out: Tensor, x: Tensor) -> None:
    value, z, tangent = _reflection(x)
    far = z + _SHIFT
    total = log(far) - 0.5 / far - _series(far, [b / (2 * k + 2) for k, b in enumerate(_BERNOULLI)])
    for step in reversed(range(_SHIFT)):
        total = total - 1 / (z + step if step else z)
    _store(out, where(value < 0, where(tangent, total - math.pi / tangent, NAN), total))


@override("polygamma", elementwise=True)
def _polygamma(out: Tensor, order: int, x: Tensor) -> None:
    if order == 0:
        return _digamma(out, x)
    if order > 1:
        raise NotCovered("of an order above 1")
    value, z, tangent = _reflection(x)
    far = z + _SHIFT
    total = (1 + 0.5 / far + _series(far, list(_BERNOULLI))) / far
    for step in reversed(range(_SHIFT)):
        total = total + 1 / square(z + step)
    return _store(
        out, where(value < 0, (1 + 1 / square(tangent)) * math.pi * math.pi - total, total)
    )
