"""Elementwise functions and reductions, by NumPy's and SciPy's names."""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isobit._abi.core import Names
from isobit._arrays import (
    F32,
    F64,
    as_array,
    common_dtype,
    contiguous,
    integer,
    precision_of,
    whole_numbers,
)
from isobit._library import calls, member
from isobit._places import Strided, address_of, delivered, place_of, required
from isobit._settings import long_call, watcher
from isobit.cuda._view import View

Axes = int | tuple[int, ...] | None


@functools.cache
def _formula(name: str) -> int:
    return member(Names.FORMULA, name)


def _dtype(**arrays: Any) -> np.dtype[Any]:
    """Integers and booleans become float64."""
    for array in arrays.values():
        if array.dtype.kind not in "biu":
            return common_dtype("exp", **arrays)
    return F64


def _numbers(x: Any) -> NDArray[Any]:
    array = as_array(x, "x")
    return contiguous(array, _dtype(x=array))


def _unless_itself(target: Strided | None, *operands: Strided) -> list[Strided]:
    """The library works in place only on the very same elements."""
    if target is None:
        return []
    return [x for x in operands if x.size != target.size or address_of(x) != address_of(target)]


def _map_alike(name: str, out: Any, *operands: Any) -> Any:
    """The result, if all are NumPy arrays of one shape and type that the library takes as they
    are, and else `None`. It spares a small call the general way's checks and ctypes."""
    x = operands[0]
    if type(x) is not np.ndarray or not x.ndim or not (x.dtype is F32 or x.dtype is F64):
        return None
    y = np.empty(x.shape, x.dtype) if out is None else out
    for other in (y, operands[-1]):
        if type(other) is not np.ndarray or other.dtype is not x.dtype or other.shape != x.shape:
            return None
    failed = calls().map(_formula(name), x.dtype, watcher.callback, y, *operands)
    return None if failed else y


def _map(name: str, x: Any, out: Any) -> Any:
    if (result := _map_alike(name, out, x)) is not None:
        return result
    with place_of({"x": x, "out": out}) as place:
        source = place.read(x, "x")
        dtype = _dtype(x=source)
        source, target = required(source, dtype), place.output(out, dtype)
        y = place.result_for(target, source.shape, dtype, apart=_unless_itself(target, source))
        addresses = address_of(source), address_of(y)
        long_call("isobit_map", _formula(name), precision_of(dtype), y.size, *addresses)
        return delivered(y, target, out)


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
    if (result := _map_alike("pow", out, base, exponent)) is not None:
        return result
    given = {"base": base, "exponent": exponent}
    typed = [name for name, value in given.items() if type(value) not in (int, float)]
    with place_of(given | {"out": out}) as place:
        arrays = {name: place.read(value, name) for name, value in given.items()}
        dtype = _dtype(**{name: arrays[name] for name in typed})
        shape = np.broadcast_shapes(*(array.shape for array in arrays.values()))
        a, b = (required(_spread(array, shape), dtype) for array in arrays.values())
        target = place.output(out, dtype)
        y = place.result_for(target, shape, dtype, apart=_unless_itself(target, a, b))
        operands = [it for x in (a, b) for it in (address_of(x), int(x.size == y.size))]
        long_call("isobit_pow", precision_of(dtype), y.size, *operands, address_of(y))
        return delivered(y, target, out)


def _spread(array: Strided, shape: tuple[int, ...]) -> Strided:
    if array.size in (1, math.prod(shape)) or 0 in shape:
        return array
    if isinstance(array, View):
        raise ValueError(
            f"{array.name} has the shape {array.shape}, and a tensor on a GPU is not copied to "
            f"broadcast it: pass one element, or the shape {shape}"
        )
    return np.broadcast_to(array, shape)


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
