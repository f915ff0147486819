"""Arithmetic, functions and activations, element by element, and their gradients."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from isobit.torch._repeatable.expression import (
    INFINITY,
    NAN,
    Value,
    assign,
    assign_all,
    clamp,
    cos,
    equal,
    erf,
    evaluate,
    exp,
    expm1,
    fma,
    fmod,
    log,
    log1p,
    maximum,
    minimum,
    power,
    read,
    sigmoid,
    sin,
    sqrt,
    tanh,
    where,
)
from isobit.torch._repeatable.kernels import complex_numbers
from isobit.torch._repeatable.native import Variable
from isobit.torch._repeatable.override import INTEGERS, REALS, NotCovered, override, restrict

_ROOT_HALF, _ROOT_TWO_OVER_PI = math.sqrt(0.5), math.sqrt(2 / math.pi)
_GELU_CUBIC = 0.044715
LN2 = 0.6931471805599453


def pointwise(name: str, formula: Callable[..., Any], **traits: Any) -> None:
    """The formula takes the operator's arguments, with its tensors and variables as values."""
    in_complex = complex_numbers.FORMULAS.get(name)

    def kernel(out: Tensor, *args: Any) -> None:
        if in_complex and (out.is_complex() or (torch.is_tensor(args[0]) and args[0].is_complex())):
            return complex_numbers.compute(out, in_complex, *args)
        return assign(
            out, formula(*(read(x) if isinstance(x, Tensor | Variable) else x for x in args))
        )

    override(name, replays=True, elementwise=True, takes_complex=bool(in_complex), **traits)(kernel)


def _add(x: Any, y: Any, alpha: Any) -> Value:
    return fma(y, alpha, x)


def _lerp(start: Value, end: Value, weight: Any) -> Value:
    weight = read(weight)
    near = abs(weight) < 0.5
    return fma(where(near, weight, weight - 1), end - start, where(near, start, end))


def _pow(x: Any, y: Any) -> Any:
    if isinstance(y, Value):
        return power(x, y)
    if abs(y) > 2**24 and y % 2 == 1:  # would round to an even number
        return where(minimum(x, 1 / x) < 0, -1, 1) * power(abs(x), y)
    special: dict[float, Callable[[], Any]] = {
        0: lambda: 1,
        1: lambda: x,
        2: lambda: x * x,
        3: lambda: x * x * x,
        0.5: lambda: sqrt(x),
        -0.5: lambda: 1 / sqrt(x),
        -1: lambda: 1 / x,
        -2: lambda: 1 / (x * x),
    }
    return special.get(y, lambda: power(x, y))()


def _log_add_exp(a: Value, b: Value, unit: float = 1) -> Value:
    gap = where(equal(a, b), 0, abs(a - b))
    return maximum(a, b) + log1p(exp(gap * -unit)) / unit


def _times_log(x: Any, y: Any, logarithm: Value) -> Value:
    return where(equal(x, 0) * equal(y, y), 0, logarithm * x)


def _logit(x: Value, eps: float | None) -> Value:
    if eps is not None and eps >= 0:
        x = where(x < eps, eps, minimum(x, 1 - eps))
    return log(x / (1 - x))


def _logit_backward(grad: Value, x: Value, eps: float | None) -> Value:
    low, outside = (0.0, NAN) if eps is None or eps < 0 else (eps, 0.0)
    return where((x < low) + (x > 1 - low), outside, grad / (x * (1 - x)))


def _sinc(x: Value) -> Value:
    angle = x * math.pi
    return where(equal(x, 0), 1, sin(angle) / angle)


def _gelu_share(x: Value, approximate: str) -> Value:
    if approximate == "none":
        return fma(erf(x * _ROOT_HALF), 0.5, 0.5)
    scale = -2 * _ROOT_TWO_OVER_PI
    return 1 / (1 + exp(x * fma(x * x, scale * _GELU_CUBIC, scale)))


def _gelu_backward(grad: Value, x: Value, approximate: str) -> Value:
    share = _gelu_share(x, approximate)
    if approximate == "none":
        return grad * fma(exp(x * x * -0.5), x * (_ROOT_TWO_OVER_PI / 2), share)
    scale = 2 * _ROOT_TWO_OVER_PI
    slope = fma(x * x, 3 * scale * _GELU_CUBIC, scale)
    return grad * fma(x * share * (1 - share), slope, share)


def _silu_backward(grad: Value, x: Value) -> Value:
    share = 1 / (1 + exp(-x))
    return grad * share * fma(x, 1 - share, 1)


def _mish_backward(grad: Value, x: Value) -> Value:
    share = tanh(log1p(exp(x)))
    return grad * fma(x * sigmoid(x), 1 - share * share, share)


def _elu_backward(
    grad: Value, alpha: float, scale: float, input_scale: float, is_result: bool, x: Value
) -> Value:
    below = x + alpha * scale if is_result else exp(x * input_scale) * (alpha * scale)
    return grad * where(x > 0, scale, below * input_scale)


def _hardswish_backward(grad: Value, x: Value) -> Value:
    return where(x < 3, where(x > -3, grad * (x / 3 + 0.5), 0), grad)


def _between(x: Value, low: float, high: float) -> Value:
    return (x > low) * (x < high)


def _only_complex(*_: Any) -> Value:
    raise NotCovered("of these types")


pointwise("add", _add, variables=(2,), exact_types=REALS)
pointwise("sub", lambda x, y, alpha: _add(x, y, -alpha), variables=(2,), exact_types=REALS)
pointwise("rsub", lambda x, y, alpha: _add(y, x, -alpha), variables=(2,), exact_types=REALS)
pointwise("addcmul", lambda x, a, b, value: fma(a * value, b, x), variables=(3,))
pointwise("addcdiv", lambda x, a, b, value: x + a * value / b, variables=(3,))
pointwise("lerp", _lerp, variables=(2,))
pointwise("_add_relu", lambda x, y, alpha: maximum(_add(x, y, alpha), 0))
for _name in ("mul", "div", "neg", "abs", "sgn"):
    pointwise(
        _name,
        _only_complex,
        exact_types=REALS,
        exact_if=lambda *args: not any(map(complex_numbers.is_complex, args)),
    )
restrict("cumprod", exact_types=REALS, exact_if=lambda x, *_: not x.is_complex())


def _as_type(x: Any, dtype: Any) -> Value:
    is_so = torch.is_tensor(x) and x.dtype == dtype
    return read(x if is_so else evaluate(x, getattr(x, "shape", ()), dtype))


def _register_remainder(name: str, formula: Callable[[Value, Value], Value]) -> None:
    """A remainder magnifies the rounding of its operands, so they get the type that stock gives
    them, whatever that of the result."""

    @override(name, replays=True, elementwise=True, composite=True)
    def kernel(out: Tensor, x: Any, y: Any) -> None:
        dtype = torch.result_type(x, y)
        if not dtype.is_floating_point:
            out.copy_(getattr(torch, name)(x, y))
            return
        rest = formula(_as_type(x, dtype), _as_type(y, dtype))
        assign(out, rest if dtype == out.dtype else evaluate(rest, out.shape, dtype))


def _remainder(x: Value, divisor: Value) -> Value:
    rest = fmod(x, divisor)
    return where(where(divisor < 0, rest > 0, rest < 0), rest + divisor, rest)


# Stock's vector loops give NaN where the quotient overflows, and its scalar ones do not.
_register_remainder("fmod", fmod)
_register_remainder("remainder", _remainder)


_FORMULAS: dict[str, Callable[..., Any]] = {
    **{"exp": exp, "expm1": expm1, "log": log, "log1p": log1p, "sqrt": sqrt, "sin": sin},
    **{"cos": cos, "tanh": tanh, "sigmoid": sigmoid, "erf": erf, "pow": _pow, "sinc": _sinc},
    # Stock's vector and scalar loops give these different zeros or NaNs.
    **{"maximum": maximum, "minimum": minimum, "clamp": clamp, "clamp_min": maximum},
    "clamp_max": minimum,
    "relu": lambda x: maximum(x, 0),
    "fmax": lambda a, b: maximum(where(equal(a, a), a, b), where(equal(b, b), b, a)),
    "fmin": lambda a, b: minimum(where(equal(a, a), a, b), where(equal(b, b), b, a)),
    "hardtanh": clamp,
    "hardtanh_backward": lambda grad, x, low, high: where(_between(x, low, high), grad, 0),
    "hardshrink": lambda x, limit: where((abs(x) > limit) + (1 - equal(x, x)), x, 0),
    "hardshrink_backward": lambda grad, x, limit: where(abs(x) > limit, grad, 0),
    "softshrink": lambda x, limit: x - clamp(x, -limit, limit),
    "softshrink_backward": lambda grad, x, limit: where(abs(x) > limit, grad, 0),
    "reciprocal": lambda x: 1 / x,
    "rsqrt": lambda x: 1 / sqrt(x),
    "exp2": lambda x: power(2, x),
    "logaddexp": _log_add_exp,
    "logaddexp2": functools.partial(_log_add_exp, unit=LN2),
    "xlogy": lambda x, y: _times_log(x, y, log(y)),
    "special_xlog1py": lambda x, y: _times_log(x, y, log1p(y)),
    "special_entr": lambda x: where(x < 0, -INFINITY, _times_log(x, x, -log(x))),
    "logit": _logit,
    "logit_backward": _logit_backward,
    "sigmoid_backward": lambda grad, y: grad * (1 - y) * y,
    "tanh_backward": lambda grad, y: grad * fma(-y, y, 1),
    "gelu": lambda x, approximate: x * _gelu_share(x, approximate),
    "gelu_backward": _gelu_backward,
    "silu": lambda x: x / (1 + exp(-x)),
    "silu_backward": _silu_backward,
    "mish": lambda x: x * tanh(log1p(exp(x))),
    "mish_backward": _mish_backward,
    "elu": lambda x, alpha, scale, input_scale: where(
        x > 0, x * scale, expm1(x * input_scale) * (alpha * scale)
    ),
    "elu_backward": _elu_backward,
    "leaky_relu": lambda x, slope: where(x > 0, x, x * slope),
    "leaky_relu_backward": lambda grad, x, slope, _: where(x > 0, grad, grad * slope),
    "_prelu_kernel": lambda x, slope: where(x > 0, x, x * slope),
    "softplus": lambda x, beta, limit: where(x * beta > limit, x, log1p(exp(x * beta)) / beta),
    "softplus_backward": lambda grad, x, beta, limit: where(
        x * beta > limit, grad, grad * sigmoid(x * beta)
    ),
    "hardsigmoid": lambda x: clamp(x + 3, 0, 6) / 6,
    "hardsigmoid_backward": lambda grad, x: where(_between(x, -3, 3), grad / 6, 0),
    "hardswish": lambda x: x * clamp(x + 3, 0, 6) / 6,
    "hardswish_backward": _hardswish_backward,
    "log_sigmoid_backward": lambda grad, x, _: grad * sigmoid(-x),
    "polar": _only_complex,
}
for _name, _formula in _FORMULAS.items():
    pointwise(_name, _formula)


@override("log_sigmoid_forward", replays=True)
def _log_sigmoid(outs: list[Tensor], x: Tensor) -> None:
    value = read(x)
    buffer = exp(-abs(value))
    assign_all([(outs[0], minimum(value, 0) - log1p(buffer)), (outs[1], buffer)])


@override("_prelu_kernel_backward", replays=True)
def _prelu_backward(outs: list[Tensor], grad: Tensor, x: Tensor, slope: Tensor) -> None:
    g, value = read(grad), read(x)
    above = value > 0
    assign_all([(outs[0], where(above, g, g * slope)), (outs[1], where(above, 0, g * value))])


@override("glu", replays=True)
def _glu(out: Tensor, x: Tensor, dim: int) -> None:
    if out.numel():
        value, gate = x.chunk(2, dim)
        assign(out, sigmoid(gate) * value)


@override("glu_backward", replays=True)
def _glu_backward(out: Tensor, grad: Tensor, x: Tensor, dim: int) -> None:
    if out.numel():
        (value, gate), (by_value, by_gate) = x.chunk(2, dim), out.chunk(2, dim)
        share = sigmoid(gate)
        passed = share * grad
        assign_all([(by_value, passed), (by_gate, passed * (1 - share) * value)])


@override("glu_jvp", replays=True)
def _glu_jvp(out: Tensor, glu: Tensor, x: Tensor, tangent: Tensor, dim: int) -> None:
    if out.numel():
        share, (of_value, of_gate) = sigmoid(x.chunk(2, dim)[1]), tangent.chunk(2, dim)
        assign(out, fma(share, of_value, (1 - share) * glu * of_gate))


@override("linalg_cross", replays=True)
def _cross(out: Tensor, a: Tensor, b: Tensor, dim: int) -> None:
    x, y = ([read(part) for part in it.unbind(dim)] for it in (a, b))
    parts = enumerate(out.unbind(dim))
    assign_all([(part, x[i - 2] * y[i - 1] - x[i - 1] * y[i - 2]) for i, part in parts])


def _positions(out: Tensor) -> Value:
    return read(torch.arange(out.numel(), dtype=torch.int64, device="cpu").view(out.shape))


def _through_f64(out: Tensor, value: Value) -> None:
    wide = torch.empty_like(out, dtype=torch.float64)
    assign(wide, value)
    out.copy_(wide)


def _counts_exactly(start: float, end: float, step: float, out: Tensor) -> bool:
    is_whole = start % 1 == step % 1 == 0 and abs(start) + abs(end) < 2**24
    return is_whole and out.dtype in (torch.float32, torch.float64)


@override("arange", "range", exact_types=INTEGERS, exact_if=_counts_exactly)
def _arange(out: Tensor, start: float, end: float, step: float) -> None:
    _through_f64(out, _positions(out) * step + start)


def _spaced(out: Tensor, start: float, end: float, steps: int) -> Value:
    """Each half counts from its own end, so that both ends are exact."""
    position, step = _positions(out), (end - start) / max(steps - 1, 1)
    from_end = (position - (steps - 1)) * step + end
    return where(position < max(steps // 2, 1), position * step + start, from_end)


@override("linspace", takes_integers=True)
def _linspace(out: Tensor, start: float, end: float, steps: int) -> None:
    if not out.is_floating_point():
        start, end = int(start), int(end)
    _through_f64(out, _spaced(out, start, end, steps))


@override("logspace", takes_integers=True)
def _logspace(out: Tensor, start: float, end: float, steps: int, base: float) -> None:
    if not out.is_floating_point():
        start, end = int(start), int(end)
    _through_f64(out, power(base, _spaced(out, start, end, steps)))
