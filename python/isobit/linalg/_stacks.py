"""Stacks of matrices, between NumPy's conventions and the library's."""

import functools
import math
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import numpy as np
from numpy.linalg import LinAlgError

from isobit._abi.core import Growable
from isobit._abi.matrix import Matrix
from isobit._arrays import F64, as_array, precision_of
from isobit._library import calls
from isobit._settings import long_call
from isobit._types import ArrayLike, DType, HostArray, Shape

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


def repeatable(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """For a function that rounds in NumPy too. It runs in the standard float mode, and as in the
    library, an overflow gives an infinity without a warning."""

    @functools.wraps(function)
    def wrapper(*arguments: _Parameters.args, **options: _Parameters.kwargs) -> _Result:
        def call() -> _Result:
            with np.errstate(all="ignore"):
                return function(*arguments, **options)

        return calls().in_standard_mode(call)

    return wrapper


def as_stack(value: ArrayLike, name: str = "a", square: bool = False) -> HostArray:
    array = as_array(value, name)
    if array.ndim < 2:
        raise LinAlgError(f"{name} has {array.ndim} dimensions, but needs at least two")
    if square and array.shape[-1] != array.shape[-2]:
        raise LinAlgError(
            f"the last two dimensions of {name} must be square, not {array.shape[-2:]}"
        )
    return array


def result_dtype(*arrays: HostArray) -> DType:
    """As in NumPy, integers count as float64."""
    for array in arrays:
        if array.dtype.kind not in "biu" and array.dtype.char not in "fdFD":
            raise TypeError(f"array type {array.dtype.name} is unsupported in linalg")
    return np.result_type(*(F64 if it.dtype.kind in "biu" else it.dtype.char for it in arrays))


def widened(dtype: DType) -> DType:
    """NumPy factors a float32 matrix in float64, and its users count on that accuracy."""
    return np.promote_types(dtype, F64)


def real_of(dtype: DType) -> DType:
    return np.dtype(dtype.char.lower())


def complex_of(dtype: DType) -> DType:
    return np.dtype(dtype.char.upper())


def empty_stack(batch: Shape, rows: int, columns: int, dtype: DType) -> HostArray:
    """Each member is stored by columns, as the library wants it."""
    return np.empty((*batch, columns, rows), dtype).swapaxes(-1, -2)


def by_columns(stack: HostArray, dtype: DType, batch: Shape | None = None) -> HostArray:
    """A copy for the library to work in, which is broadcast to `batch`."""
    rows, columns = stack.shape[-2:]
    copy = empty_stack(stack.shape[:-2] if batch is None else batch, rows, columns, dtype)
    copy[...] = stack
    return copy


def matrices(stack: HostArray) -> Matrix:
    """Of an `empty_stack`, or a leading block of each of its members."""
    rows, columns = stack.shape[-2:]
    steps = [abs(step) // stack.itemsize for step in stack.strides]
    members = [step for step, size in zip(steps[:-2], stack.shape, strict=False) if size > 1]
    return Matrix(
        calls().address(stack), rows, columns, max(rows, steps[-1]), min(members, default=0)
    )


def vectors(stack: HostArray) -> Matrix:
    """Of an array in C order, whose last axis is that of the vectors."""
    length = stack.shape[-1]
    return Matrix(calls().address(stack), length, 1, length, length)


def solve_stack(function: str, arguments: type[Growable], a: HostArray, **fields: Any) -> HostArray:
    """Calls the library on a stack `a` and other fields. Returns each member's `info`."""
    batch = a.shape[:-2]
    info = np.zeros(batch, np.int64)
    if hasattr(arguments, "info"):
        fields["info"] = calls().address(info)
    common = {"precision": precision_of(a.dtype), "count": math.prod(batch), "a": matrices(a)}
    long_call(function, arguments(**common, **fields))
    return info


def raise_for(info: HostArray, message: str) -> None:
    """NumPy's message, and for a stack the first member that failed."""
    if np.count_nonzero(info):
        place = f" (member {np.argwhere(info)[0].tolist()} of the stack)" if info.ndim else ""
        raise LinAlgError(message + place)


def delivered(result: HostArray, dtype: DType) -> HostArray:
    """In C order, as NumPy's results are."""
    return np.asarray(result, dtype, order="C")


def triangle_of(stack: HostArray, upper: bool, dtype: DType) -> HostArray:
    """As `delivered`, with zeros in the other triangle."""
    result = np.zeros(stack.shape, dtype)
    below = np.tri(stack.shape[-2], stack.shape[-1], -1 if upper else 0, bool)
    np.copyto(result, stack, where=~below if upper else below)
    return result
