"""Elementwise functions and reductions, by NumPy's and SciPy's names.

A new one of the library's needs only its line here, and its name in `__all__`.
"""

from typing import overload

from isobit._arrays import integer
from isobit._map_calls import apply_map, normalize, reduction, unary_map
from isobit._types import ArrayLike, DLPackTensor, HostLike, Out, Placed, Reals

__all__ = [
    "cos",
    "erf",
    "exp",
    "expm1",
    "log",
    "log1p",
    "logsumexp",
    "max",
    "min",
    "pow",
    "power",
    "sigmoid",
    "sin",
    "softmax",
    "sqrt",
    "square",
    "sum",
    "tanh",
]

exp = unary_map("exp", "e to the power x, within 1 ulp.")
log = unary_map("log", "The natural logarithm, within 1 ulp.")
log1p = unary_map("log1p", "`log(1 + x)`, within 2 ulp.")
expm1 = unary_map("expm1", "`exp(x) - 1`, within 2 ulp.")
sqrt = unary_map("sqrt", "The square root, correctly rounded.")
square = unary_map("square", "`x * x`, correctly rounded, and far faster than `pow(x, 2)`.")
tanh = unary_map("tanh", "The hyperbolic tangent, within 2 ulp.")
sin = unary_map("sin", "The sine, within 2 ulp.")
cos = unary_map("cos", "The cosine, within 2 ulp.")
erf = unary_map("erf", "The error function, within 2 ulp.")
sigmoid = unary_map("sigmoid", "The logistic function 1 / (1 + exp(-x)), within 2 ulp.")

sum = reduction("sum", "The sum, in the order in which `matmul` adds.")
max = reduction("max", "The maximum. A NaN wins, and +0 is above -0.", extreme="maximum")
min = reduction("min", "The minimum. A NaN wins, and -0 is below +0.", extreme="minimum")
logsumexp = reduction("logsumexp", "`log(sum(exp(x)))`, without overflow.")


@overload
def pow(base: HostLike, exponent: HostLike, out: None = None) -> Reals: ...
@overload
def pow(base: ArrayLike, exponent: ArrayLike, out: Out) -> Out: ...
@overload
def pow(base: ArrayLike, exponent: ArrayLike, out: None = None) -> Placed: ...
def pow(base: ArrayLike, exponent: ArrayLike, out: DLPackTensor | None = None) -> Placed:
    """C's `pow`, within 2 ulp, with broadcasting. A Python number takes the other's dtype."""
    return apply_map("pow", ("base", "exponent"), out, base, exponent)


power = pow


def softmax(x: ArrayLike, axis: int | None = -1) -> Reals:
    """exp(x) over its sum, without overflow: along one axis, or with `None` over all."""
    return normalize("softmax", x, axis if axis is None else integer(axis, "axis"))
