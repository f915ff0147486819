"""Elementwise functions and reductions, by NumPy's and SciPy's names."""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isobit._abi.core import Names
from isobit._arrays import (
    F64,
    as_array,
    common_dtype,
    contiguous,
    delivered,
    integer,
    precision_of,
    result_for,
    whole_numbers,
)
from isobit._settings import long_call
from isobit.native import member

Axes = int | tuple[int, ...] | None


@functools.cache
def _formula(name: str) -> int:
    return member(Names.FORMULA, name)


def _numbers(x: Any) -> NDArray[Any]:
    """Integers and booleans become float64."""
    array = as_array(x, "x")
    return contiguous(array, F64 if array.dtype.kind in "biu" else common_dtype(x=array))


def _unless_itself(out: Any, *operands: NDArray[Any]) -> list[NDArray[Any]]:
    """The library works in place only on the very same elements."""
    if not isinstance(out, np.ndarray):
        return []
    return [x for x in operands if x.size != out.size or x.ctypes.data != out.ctypes.data]


def _map(name: str, x: Any, out: Any) -> Any:
    array = _numbers(x)
    y = result_for(out, array.shape, array.dtype, *_unless_itself(out, array))
    long_call(
        "isobit_map",
        _formula(name),
        precision_of(y.dtype),
        y.size,
        array.ctypes.data,
        y.ctypes.data,
    )
    return delivered(y, out)


def exp(x: Any, out: Any = None) -> Any:
    """e to the power x, within 1 ulp."""
    return _map("exp", x, out)


def log(x: Any, out: Any = None) -> Any:
    """The natural logarithm, within 1 ulp."""
    return _map("log", x, out)


def log1p(x: Any, out: Any = None) -> Any:
    """log(1 + x), within 2 ulp."""
    return _map("log1p", x, out)


def expm1(x: Any, out: Any = None) -> Any:
    """exp(x) - 1, within 2 ulp."""
    return _map("expm1", x, out)


def sqrt(x: Any, out: Any = None) -> Any:
    """The square root, correctly rounded."""
    return _map("sqrt", x, out)


def tanh(x: Any, out: Any = None) -> Any:
    """The hyperbolic tangent, within 2 ulp."""
    return _map("tanh", x, out)


def sin(x: Any, out: Any = None) -> Any:
    """The sine, within 2 ulp."""
    return _map("sin", x, out)


def cos(x: Any, out: Any = None) -> Any:
    """The cosine, within 2 ulp."""
    return _map("cos", x, out)


def erf(x: Any, out: Any = None) -> Any:
    """The error function, within 2 ulp."""
    return _map("erf", x, out)


def pow(base: Any, exponent: Any, out: Any = None) -> Any:
    """C's `pow`, within 2 ulp, with broadcasting. A Python number takes the other's dtype."""
    given = {"base": base, "exponent": exponent}
    arrays = {name: as_array(value, name) for name, value in given.items()}
    typed = {name: arrays[name] for name, value in given.items() if type(value) not in (int, float)}
    dtype = F64 if all(a.dtype.kind in "biu" for a in typed.values()) else common_dtype(**typed)
    shape = np.broadcast_shapes(*(array.shape for array in arrays.values()))
    a, b = (
        contiguous(x if x.size == 1 else np.broadcast_to(x, shape), dtype) for x in arrays.values()
    )
    y = result_for(out, shape, dtype, *_unless_itself(out, a, b))
    steps = [int(x.size == y.size) for x in (a, b)]
    long_call(
        "isobit_pow",
        precision_of(dtype),
        y.size,
        a.ctypes.data,
        steps[0],
        b.ctypes.data,
        steps[1],
        y.ctypes.data,
    )
    return delivered(y, out)


def _axes(axis: Axes, shape: tuple[int, ...]) -> list[int]:
    axes = range(len(shape)) if axis is None else whole_numbers(axis, "axis")
    if any(not -len(shape) <= it < len(shape) for it in axes):
        raise np.exceptions.AxisError(f"the shape {shape} has no axis {axis}")
    if len({it % len(shape) for it in axes}) < len(axes):
        raise ValueError(f"an axis is given twice in {axis}")
    return sorted(it % len(shape) for it in axes)


def _along(name: str, x: NDArray[Any], first: int, end: int) -> NDArray[Any]:
    outer, length, inner = x.shape[:first], x.shape[first:end], x.shape[end:]
    y = np.empty(x.shape if name == "softmax" else outer + (1,) * len(length) + inner, x.dtype)
    sizes = map(math.prod, (outer, length, inner))
    long_call(
        "isobit_reduce", _formula(name), precision_of(x.dtype), *sizes, x.ctypes.data, y.ctypes.data
    )
    return y


def _reduce(name: str, x: Any, axis: Axes, keepdims: bool) -> Any:
    """Each stretch of adjacent axes is one reduction, the last first."""
    array = _numbers(x)
    axes = _axes(axis, array.shape)
    if name == "max" and any(array.shape[it] == 0 for it in axes):
        raise ValueError(f"an empty axis of the shape {array.shape} has no maximum")
    firsts = [it for it in axes if it - 1 not in axes]
    ends = [it + 1 for it in axes if it + 1 not in axes]
    for first, end in zip(firsts[::-1] or [0], ends[::-1] or [0], strict=True):
        array = _along(name, array, first, end)
    return (array if keepdims else array.squeeze(tuple(axes)))[()]


def sum(x: Any, axis: Axes = None, *, keepdims: bool = False) -> Any:
    """The sum, in the order of `matmul`'s."""
    return _reduce("sum", x, axis, keepdims)


def max(x: Any, axis: Axes = None, *, keepdims: bool = False) -> Any:
    """The maximum. A NaN wins, and +0 is above -0."""
    return _reduce("max", x, axis, keepdims)


def logsumexp(x: Any, axis: Axes = None, *, keepdims: bool = False) -> Any:
    """log(sum(exp(x))), without overflow."""
    return _reduce("logsumexp", x, axis, keepdims)


def softmax(x: Any, axis: int | None = -1) -> Any:
    """exp(x) over its sum, without overflow: along one axis, or with `None` over all."""
    array = _numbers(x)
    axes = _axes(axis if axis is None else integer(axis, "axis"), array.shape) or [0]
    return _along("softmax", array, axes[0], axes[-1] + 1)[()]
