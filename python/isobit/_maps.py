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
    delivered,
    integer,
    on_gpu,
    precision_of,
    result_for,
    whole_numbers,
)
from isobit._library import calls, member
from isobit._settings import long_call, watcher
from isobit.cuda._call import GpuCall
from isobit.cuda._view import View

Axes = int | tuple[int, ...] | None


@functools.cache
def _formula(name: str) -> int:
    return member(Names.FORMULA, name)


def _dtype(**arrays: Any) -> np.dtype[Any]:
    """Integers and booleans become float64."""
    for array in arrays.values():
        if array.dtype.kind not in "biu":
            return common_dtype(**arrays)
    return F64


def _numbers(x: Any) -> NDArray[Any]:
    array = as_array(x, "x")
    return contiguous(array, _dtype(x=array))


def _unless_itself(out: Any, *operands: NDArray[Any]) -> list[NDArray[Any]]:
    """The library works in place only on the very same elements."""
    if out is None:
        return []
    y = as_array(out, "out")
    return [x for x in operands if x.size != y.size or x.ctypes.data != y.ctypes.data]


def _gpu_map(name: str, x: Any, out: Any) -> Any:
    with GpuCall(x=x, out=out) as call:
        view = call.view(x, "x")
        view = call.require(view, _dtype(x=view))
        y = call.result(view.shape, view.dtype, out)
        precision = precision_of(y.dtype)
        long_call("isobit_map", _formula(name), precision, y.size, view.address, y.address)
    return y.value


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
    return None if calls().map(_formula(name), watcher.callback, y, *operands) else y


def _map(name: str, x: Any, out: Any) -> Any:
    if (result := _map_alike(name, out, x)) is not None:
        return result
    if on_gpu(x, out):
        return _gpu_map(name, x, out)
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
    if (result := _map_alike("pow", out, base, exponent)) is not None:
        return result
    given = {"base": base, "exponent": exponent}
    typed = [name for name, value in given.items() if type(value) not in (int, float)]
    if on_gpu(base, exponent, out):
        return _gpu_pow(given, typed, out)
    arrays = {name: as_array(value, name) for name, value in given.items()}
    dtype = _dtype(**{name: arrays[name] for name in typed})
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


def _gpu_pow(given: dict[str, Any], typed: list[str], out: Any) -> Any:
    with GpuCall(**given, out=out) as call:
        views = {name: call.view(value, name) for name, value in given.items()}
        dtype = _dtype(**{name: views[name] for name in typed})
        shape = np.broadcast_shapes(*(view.shape for view in views.values()))
        a, b = (call.require(_spread(call, view, shape), dtype) for view in views.values())
        y = call.result(shape, dtype, out)
        operands = [it for x in (a, b) for it in (x.address, int(x.size == y.size))]
        long_call("isobit_pow", precision_of(dtype), y.size, *operands, y.address)
    return y.value


def _spread(call: GpuCall, view: View, shape: tuple[int, ...]) -> View:
    if view.size in (1, math.prod(shape)) or 0 in shape:
        return view
    if view.device is not None:
        raise ValueError(
            f"{view.name} has the shape {view.shape}, and a tensor on a GPU is not copied to "
            f"broadcast it: pass one element, or the shape {shape}"
        )
    return call.view(np.broadcast_to(view.value, shape), view.name)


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
