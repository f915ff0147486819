"""The fused optimizers. The plain and foreach forms are made of covered parts."""

import math
from typing import Any

from torch import Tensor

from isobit.torch._repeatable.expression import Value, assign_all, fma, maximum, read, sqrt
from isobit.torch._repeatable.override import override

Updates = list[tuple[Tensor, Value]]


def _whole_power(base: float, exponent: int) -> float:
    """By squaring, since libm's `pow` is not the same everywhere."""
    if exponent <= 0:
        return 1.0
    half = _whole_power(base, exponent // 2)
    return half * half * (base if exponent % 2 else 1)


def _gradient(grad: Tensor, scale: Tensor | None, maximize: bool) -> tuple[Value, Updates]:
    """A scaled gradient is also stored unscaled."""
    g = read(grad) if scale is None else read(grad) / scale.item()
    return -g if maximize else g, [] if scale is None else [(grad, g)]


def _check(*lists: list[Tensor]) -> None:
    for tensors in filter(None, lists[1:]):
        if [(x.shape, x.dtype) for x in tensors] != [(x.shape, x.dtype) for x in lists[0]]:
            raise RuntimeError("the lists of a fused optimizer must have the same shapes and types")


def _register_adam(name: str, decouples_decay: bool) -> None:
    @override(name)
    def kernel(_: Any, *args: Any) -> None:
        parameters, grads, means, squares, peaks, steps = args[:6]
        rate, beta1, beta2, decay, eps, amsgrad, maximize, scale, found_inf = args[6:]
        _check(*args[:5])
        if found_inf is not None and found_inf.item() == 1:
            return
        rate = float(rate)
        for i, parameter in enumerate(parameters):
            x, step = read(parameter), int(steps[i].item())
            g, updates = _gradient(grads[i], scale, maximize)
            if decay and decouples_decay:
                x = x * (1 - rate * decay)
            elif decay:
                g = fma(x, decay, g)
            old = read(means[i])
            mean = fma(g - old, 1 - beta1, old)
            square = fma(g * (1 - beta2), g, read(squares[i]) * beta2)
            updates += [(means[i], mean), (squares[i], square)]
            if amsgrad:
                square = maximum(peaks[i], square)
                updates.append((peaks[i], square))
            root = fma(sqrt(square), 1 / math.sqrt(1 - _whole_power(beta2, step)), eps)
            size = rate / (1 - _whole_power(beta1, step))
            assign_all([(parameter, fma(mean / root, -size, x)), *updates])


_register_adam("_fused_adam", decouples_decay=False)
_register_adam("_fused_adamw", decouples_decay=True)


@override("_fused_sgd")
def _sgd(_: Any, parameters: Any, grads: Any, velocities: Any, *args: Any) -> None:
    decay, momentum, rate, dampening, nesterov, maximize, is_first, scale, found_inf = args
    _check(parameters, grads, velocities)
    if found_inf is not None and found_inf.item() == 1:
        return
    for i, parameter in enumerate(parameters):
        x = read(parameter)
        g, updates = _gradient(grads[i], scale, maximize)
        if decay:
            g = fma(x, decay, g)
        if momentum:
            velocity = g if is_first else fma(g, 1 - dampening, read(velocities[i]) * momentum)
            updates.append((velocities[i], velocity))
            g = fma(velocity, momentum, g) if nesterov else velocity
        assign_all([(parameter, fma(g, -float(rate), x)), *updates])


@override("_fused_adagrad")
def _adagrad(_: Any, parameters: Any, grads: Any, sums: Any, steps: Any, *args: Any) -> None:
    rate, rate_decay, decay, eps, maximize, scale, found_inf = args
    _check(parameters, grads, sums)
    if found_inf is not None and found_inf.item() == 1:
        return
    for i, parameter in enumerate(parameters):
        x = read(parameter)
        g, updates = _gradient(grads[i], scale, maximize)
        if decay:
            g = fma(x, decay, g)
        total = fma(g, g, sums[i])
        size = float(rate) / (1 + (steps[i].item() - 1) * rate_decay)
        stepped = fma(g / (sqrt(total) + eps), -size, x)
        assign_all([(parameter, stepped), (sums[i], total), *updates])
