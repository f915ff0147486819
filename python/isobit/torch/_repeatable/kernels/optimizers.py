"""The fused optimizers. The plain and foreach forms are made of covered parts."""

import functools
import math
from typing import Any

from torch import Tensor

from isobit.torch._repeatable.expression import Value, assign_all, fma, maximum, read, sqrt
from isobit.torch._repeatable.override import override, planned

Updates = list[tuple[Tensor, Value]]


@functools.lru_cache(16)
def _whole_power(base: float, exponent: int) -> float:
    """By squaring, since libm's `pow` is not the same everywhere."""
    if exponent <= 0:
        return 1.0
    half = _whole_power.__wrapped__(base, exponent // 2)
    return half * half * (base if exponent % 2 else 1)


def _gradient(
    x: Tensor, grad: Tensor, scale: Any, maximize: bool, decay: Any
) -> tuple[Value, Updates]:
    """A scaled gradient is also stored unscaled."""
    g = read(grad) if scale is None else read(grad) / scale
    updates = [] if scale is None else [(grad, g)]
    g = -g if maximize else g
    return g if decay is None else fma(x, decay, g), updates


def _is_skipped(found_inf: Tensor | None, *lists: list[Tensor]) -> bool:
    kinds = [[(x.shape, x.dtype) for x in tensors] for tensors in lists]
    if any(it and it != kinds[0] for it in kinds):
        raise RuntimeError("the lists of a fused optimizer must have the same shapes and types")
    return found_inf is not None and found_inf.item() == 1


def _options(scale: Tensor | None, maximize: bool, decay: float) -> tuple[Any, ...]:
    return None if scale is None else scale.item(), maximize, decay or None


@planned
def _step_adam(
    x: Tensor, grad: Tensor, mean: Tensor, square: Tensor, peak: Any, *args: Any
) -> None:
    rest1, beta2, rest2, eps, correction, size, shrink, *options = args
    g, updates = _gradient(x, grad, *options)
    new_mean = fma(g - mean, rest1, mean)
    spread = fma(g * rest2, g, read(square) * beta2)
    updates += [(mean, new_mean), (square, spread)]
    if peak is not None:
        spread = maximum(peak, spread)
        updates.append((peak, spread))
    root = fma(sqrt(spread), correction, eps)
    assign_all([(x, fma(new_mean / root, size, read(x) * shrink)), *updates])


def _register_adam(name: str, decouples_decay: bool) -> None:
    @override(name)
    def kernel(_: Any, *args: Any) -> None:
        *lists, peaks, steps = args[:6]
        rate, beta1, beta2, decay, eps, amsgrad, maximize, scale, found_inf = args[6:]
        if _is_skipped(found_inf, *lists, peaks):
            return
        rate, options = float(rate), _options(scale, maximize, 0 if decouples_decay else decay)
        shrink = 1 - rate * decay if decay and decouples_decay else 1
        for i, tensors in enumerate(zip(*lists, strict=True)):
            step = int(steps[i].item())
            correction = 1 / math.sqrt(1 - _whole_power(beta2, step))
            size = -rate / (1 - _whole_power(beta1, step))
            numbers = 1 - beta1, beta2, 1 - beta2, eps, correction, size, shrink
            _step_adam(*tensors, peaks[i] if amsgrad else None, *numbers, *options)


_register_adam("_fused_adam", decouples_decay=False)
_register_adam("_fused_adamw", decouples_decay=True)


@planned
def _step_sgd(x: Tensor, grad: Tensor, velocity: Any, *args: Any) -> None:
    size, momentum, undamped, nesterov, is_first, *options = args
    g, updates = _gradient(x, grad, *options)
    if velocity is not None:
        new = g if is_first else fma(g, undamped, read(velocity) * momentum)
        updates.append((velocity, new))
        g = fma(new, momentum, g) if nesterov else new
    assign_all([(x, fma(g, size, x)), *updates])


@override("_fused_sgd")
def _sgd(_: Any, parameters: Any, grads: Any, velocities: Any, *args: Any) -> None:
    decay, momentum, rate, dampening, nesterov, maximize, is_first, scale, found_inf = args
    if _is_skipped(found_inf, parameters, grads, velocities):
        return
    rest = (
        -float(rate),
        momentum,
        1 - dampening,
        nesterov,
        is_first,
        *_options(scale, maximize, decay),
    )
    for i, parameter in enumerate(parameters):
        _step_sgd(parameter, grads[i], velocities[i] if momentum else None, *rest)


@planned
def _step_adagrad(
    x: Tensor, grad: Tensor, total: Tensor, size: Any, eps: Any, *options: Any
) -> None:
    g, updates = _gradient(x, grad, *options)
    new = fma(g, g, total)
    assign_all([(x, fma(g / (sqrt(new) + eps), size, x)), (total, new), *updates])


@override("_fused_adagrad")
def _adagrad(_: Any, parameters: Any, grads: Any, sums: Any, steps: Any, *args: Any) -> None:
    rate, rate_decay, decay, eps, maximize, scale, found_inf = args
    if _is_skipped(found_inf, parameters, grads, sums):
        return
    rate, options = float(rate), _options(scale, maximize, decay)
    for i, parameter in enumerate(parameters):
        size = -rate / (1 + (steps[i].item() - 1) * rate_decay)
        _step_adagrad(parameter, grads[i], sums[i], size, eps, *options)
