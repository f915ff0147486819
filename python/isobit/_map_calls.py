"""Calls the library's maps and reductions, by the names of their formulas."""

import functools
import math
from collections.abc import Callable
from typing import Any, Protocol, TypeAlias, TypeVar, overload

import numpy as np
from numpy import empty, ndarray  # a small call would feel each look-up in `np`

from isobit._abi.core import Names, Status
from isobit._arrays import F64, as_array, common_dtype, dtypes_of, readable, whole_numbers
from isobit._library import calls, check, member
from isobit._places import Strided, address_of, delivered, is_dense, place_of, required
from isobit._settings import watcher
from isobit._types import ArrayLike, DLPackTensor, DType, HostLike, Out, Placed, Reals, Shape
from isobit.cuda._view import View

Axes: TypeAlias = int | tuple[int, ...] | None

_Function = TypeVar("_Function")


class Map(Protocol):
    @overload
    def __call__(self, x: HostLike, out: None = None) -> Reals: ...
    @overload
    def __call__(self, x: ArrayLike, out: Out) -> Out: ...
    @overload
    def __call__(self, x: ArrayLike, out: None = None) -> Placed: ...


class Reduction(Protocol):
    def __call__(self, x: ArrayLike, axis: Axes = None, *, keepdims: bool = False) -> Reals: ...


def unary_map(name: str, doc: str) -> Map:
    """The public function of a formula of the form MAP."""
    plain_calls: dict[DType, Callable[..., Reals | None]] = {}  # bound at the first call

    def function(x: ArrayLike, out: DLPackTensor | None = None) -> Placed:
        if type(x) is ndarray and out is None and (plain := plain_calls.get(x.dtype)):
            y = plain(watcher.callback, x)
            if y is not None:
                return y
        if not plain_calls:
            formula, dtypes = _row(name)
            plain_calls.update(
                {it: functools.partial(calls().plain_map, formula, it) for it in dtypes}
            )
        return apply_map(name, ("x",), out, x)

    return _published(function, name, doc)


def reduction(name: str, doc: str, extreme: str | None = None) -> Reduction:
    """The public function of a formula of the form REDUCTION. One that picks an `extreme`, such as
    the "maximum", refuses an empty axis, as NumPy does."""

    def function(x: ArrayLike, axis: Axes = None, *, keepdims: bool = False) -> Reals:
        if (result := _plainly(name, x, axis, 1 if keepdims else 0)) is not None:
            return result
        array = _numbers(name, x)
        axes = _axes(axis, array.shape)
        if extreme and any(array.shape[it] == 0 for it in axes):
            raise ValueError(f"an empty axis of the shape {array.shape} has no {extreme}")
        for first, count in _adjacent_runs(axes):
            shape = array.shape[:first] + (1,) * count + array.shape[first + count :]
            array = _along(name, array, first, count, shape)
        return (array if keepdims else array.squeeze(tuple(axes)))[()]

    return _published(function, name, doc)


def _published(function: _Function, name: str, doc: str) -> _Function:
    """As if it were written out in `_maps`, where a pickle looks for it."""
    facts = {"module": "isobit._maps", "name": name, "qualname": name, "doc": doc}
    for attribute, value in facts.items():
        setattr(function, f"__{attribute}__", value)
    return function


@functools.cache
def _row(name: str) -> tuple[int, frozenset[DType]]:
    """A formula's number, and its types."""
    return member(Names.FORMULA, name), frozenset(dtypes_of(name))


def _dtype(name: str, arrays: dict[str, Strided]) -> DType:
    """Integers and booleans become float64."""
    for array in arrays.values():
        if array.dtype.kind not in "biu":
            return common_dtype(name, **arrays)
    return F64


def apply_map(name: str, labels: tuple[str, ...], out: DLPackTensor | None, *values: Any) -> Placed:
    """A map of one or two arrays, which broadcast. Errors call them by their `labels`."""
    formula, dtypes = _row(name)
    x = values[0]
    if type(x) is ndarray and (dtype := x.dtype) in dtypes and (shape := x.shape):
        # NumPy arrays of one shape and type are spared the general checks, if the library agrees.
        y = empty(shape, dtype) if out is None else out
        for other in (y, values[-1]):
            if type(other) is not ndarray or other.dtype is not dtype or other.shape != shape:
                break
        else:
            if not calls().map(formula, dtype, watcher.callback, y, *values):  # type: ignore[arg-type]
                return y
    return _general_map(name, dict(zip(labels, values, strict=True)), out)


def _general_map(
    name: str, given: dict[str, ArrayLike], out: DLPackTensor | None, dense: bool = False
) -> Placed:
    """`dense` is for the backends that read no strides: a GPU's, or one that was named."""
    with place_of(given | {"out": out}) as place:
        arrays = typed = {label: place.read(value, label) for label, value in given.items()}
        if len(arrays) > 1:  # a Python number takes the other's type
            typed = {it: x for it, x in arrays.items() if type(given[it]) not in (int, float)}
        dtype, shapes = _dtype(name, typed), [x.shape for x in arrays.values()]
        shape = shapes[0] if shapes[-1] in ((), shapes[0]) else np.broadcast_shapes(*shapes)
        dense = dense or place.gpu is not None
        operands = [
            required(_expanded(x, shape) if dense else x, dtype, dense) for x in arrays.values()
        ]
        target = place.output(out, dtype)
        apart = () if target is None else [x for x in operands if not _coincide(x, target)]
        y = place.result_for(target, shape, dtype, dense, apart)
        status = calls().map(_row(name)[0], dtype, watcher.callback, y, *operands)
        if status == Status.ERROR_BACKEND and not dense:
            return _general_map(name, given, out, dense=True)
        check(status)
        return delivered(y, target, out)


def _expanded(array: Strided, shape: Shape) -> Strided:
    """With one element, or with one for each of the result's."""
    if array.size in (1, math.prod(shape)) or 0 in shape:
        return array
    if isinstance(array, View):
        raise ValueError(
            f"{array.name} has the shape {array.shape}, and a tensor on a GPU is not copied to "
            f"broadcast it: pass one element, or the shape {shape}"
        )
    return np.broadcast_to(array, shape)


def _coincide(x: Strided, y: Strided) -> bool:
    """Whether they are the very same elements, on which the library may work in place."""
    if x.size != y.size or address_of(x) != address_of(y):
        return False
    return (x.shape, x.strides) == (y.shape, y.strides) or (is_dense(x) and is_dense(y))


def _plainly(name: str, x: ArrayLike, axis: Axes, kept: int) -> Reals | None:
    """Spares a NumPy array with one axis to reduce, or all, the general checks."""
    formula, dtypes = _row(name)
    if type(x) is ndarray and x.dtype in dtypes and (axis is None or type(axis) is int):
        return calls().plain_reduction(formula, x.dtype, watcher.callback, x, axis, kept)
    return None


def _numbers(name: str, x: ArrayLike) -> Reals:
    array = as_array(x, "x")
    return readable(array, _dtype(name, {"x": array}))


def _axes(axis: Axes, shape: Shape) -> list[int]:
    if axis is None:
        return list(range(len(shape)))
    axes = whole_numbers(axis, "axis")
    if any(not -len(shape) <= it < len(shape) for it in axes):
        raise np.exceptions.AxisError(f"the shape {shape} has no axis {axis}")
    if len({it % len(shape) for it in axes}) < len(axes):
        raise ValueError(f"an axis is given twice in {axis}")
    return sorted(it % len(shape) for it in axes)


def _adjacent_runs(axes: list[int]) -> list[tuple[int, int]]:
    """Each run's first axis and length, the last run first. With no axes there is one, empty."""
    runs: list[tuple[int, int]] = []
    for axis in reversed(axes):
        count = runs.pop()[1] if runs and runs[-1][0] == axis + 1 else 0
        runs.append((axis, count + 1))
    return runs or [(0, 0)]


def _along(name: str, x: Reals, first: int, count: int, shape: Shape) -> Reals:
    y = empty(shape, x.dtype)
    check(calls().reduce(_row(name)[0], x.dtype, watcher.callback, y, x, first, count))
    return y


def normalize(name: str, x: ArrayLike, axis: int | None) -> Reals:
    """A formula of the form NORMALIZATION, along one axis or all."""
    if (result := _plainly(name, x, axis, 2)) is not None:
        return result
    array = _numbers(name, x)
    ((first, count),) = _adjacent_runs(_axes(axis, array.shape))
    return _along(name, array, first, count, array.shape)[()]
