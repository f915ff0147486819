"""Complex arithmetic, from real and imaginary parts."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from isobit.torch._repeatable.expression import (
    INFINITY,
    Value,
    assign,
    assign_all,
    cos,
    equal,
    exp,
    maximum,
    minimum,
    read,
    sin,
    sqrt,
    square,
    where,
)
from isobit.torch._repeatable.native import Variable
from isobit.torch._repeatable.override import NotCovered


class Parts(NamedTuple):
    real: Value
    imag: Value


def is_complex(value: Any) -> bool:
    return isinstance(value, complex) or (isinstance(value, Tensor) and value.is_complex())


def memory_of(z: Tensor) -> Tensor:
    """As real numbers, with the parts on a last axis. A lazy conjugation is left out."""
    return torch.view_as_real(z.conj() if z.is_conj() else z)


def _parts(value: Any) -> Any:
    if isinstance(value, Tensor) and value.is_complex():
        return Parts(*map(read, memory_of(value).unbind(-1)))
    if isinstance(value, complex):
        return Parts(read(value.real), read(value.imag))
    if isinstance(value, Tensor | Variable | int | float):
        return Parts(read(value), _ZERO)
    return value


_ZERO = read(0)


def _sum(a: Parts, b: Parts) -> Parts:
    return Parts(a.real + b.real, a.imag + b.imag)


def _product(a: Parts, b: Parts) -> Parts:
    if b.imag is _ZERO:
        return Parts(a.real * b.real, a.imag * b.real)
    return Parts(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real)


def _difference(a: Parts, b: Parts) -> Parts:
    return Parts(a.real - b.real, a.imag - b.imag)


def _quotient(a: Parts, b: Parts, _rounding: None = None) -> Parts:
    """The divisor is scaled by its larger part, so that its square cannot overflow."""
    if b.imag is _ZERO:
        return Parts(a.real / b.real, a.imag / b.real)
    size = maximum(abs(b.real), abs(b.imag))
    real, imag = where(size, b.real / size, 1), where(size, b.imag / size, 0)
    top, bottom = _product(a, Parts(real, -imag)), (square(real) + square(imag)) * size
    return Parts(top.real / bottom, top.imag / bottom)


def _modulus(z: Parts) -> Value:
    real, imag = abs(z.real), abs(z.imag)
    large, small = maximum(real, imag), minimum(real, imag)
    ordinary = large * sqrt(1 + square(where(large, small / large, 0)))
    return where(equal(real, INFINITY) + equal(imag, INFINITY), INFINITY, ordinary)


def _direction(z: Parts) -> Parts:
    length = _modulus(z)
    return Parts(where(length, z.real / length, 0), where(length, z.imag / length, 0))


def _polar(length: Value, angle: Value) -> Parts:
    return Parts(length * cos(angle), where(angle, length * sin(angle), angle))


def _whole_power(z: Parts, exponent: Parts) -> Parts:
    number = exponent.real.operands[0]
    if exponent.imag is not _ZERO or not isinstance(number, float) or number not in (1, 2, 3):
        raise NotCovered("of complex numbers")
    result = z
    for _ in range(int(number) - 1):
        result = _product(result, z)
    return result


FORMULAS: dict[str, Callable[..., Parts | Value]] = {
    "add": lambda a, b, alpha: _sum(a, _product(b, alpha)),
    "sub": lambda a, b, alpha: _difference(a, _product(b, alpha)),
    "rsub": lambda a, b, alpha: _difference(b, _product(a, alpha)),
    "neg": lambda z: Parts(-z.real, -z.imag),
    "mul": _product,
    "div": _quotient,
    "addcmul": lambda x, a, b, value: _sum(x, _product(_product(a, value), b)),
    "addcdiv": lambda x, a, b, value: _sum(x, _quotient(_product(a, value), b)),
    "reciprocal": lambda z: _quotient(_parts(1), z),
    "pow": _whole_power,
    "abs": _modulus,
    "sgn": _direction,
    "exp": lambda z: _polar(exp(z.real), z.imag),
    "polar": lambda length, angle: _polar(length.real, angle.real),
}


def compute(out: Tensor, formula: Callable[..., Parts | Value], *args: Any) -> None:
    result = formula(*map(_parts, args))
    if not out.is_complex():
        return assign(out, result)
    parts = result if isinstance(result, Parts) else (result, 0)
    return assign_all(list(zip(memory_of(out).unbind(-1), parts, strict=True)))
