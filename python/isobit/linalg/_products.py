"""Products of vectors, matrices and tensors. Those of integers are exact, and left to NumPy."""

import math
from collections.abc import Sequence
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike

from isobit import _dense, _maps
from isobit._arrays import F32, as_array, integer, whole_numbers
from isobit._types import ArrayLike, HostArray
from isobit.linalg._elementwise import canonical, from_parts, times
from isobit.linalg._stacks import as_stack, repeatable
from isobit.linalg._systems import inv


@repeatable
def matmul(x1: ArrayLike, x2: ArrayLike, /) -> Any:
    """`isobit.matmul`, which also takes integers, and float16, which is computed in float32."""
    a, b = as_array(x1, "x1"), as_array(x2, "x2")
    dtype = np.result_type(a, b)
    if dtype.kind in "biu":
        return a @ b
    if dtype == np.float16:
        return _dense.matmul(a.astype(F32), b.astype(F32)).astype(dtype)[()]
    return _dense.matmul(a, b)[()]


def vecdot(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> Any:
    """The sum of `conj(x1) * x2` along an axis."""
    a, b = (np.moveaxis(as_array(it, name), axis, -1) for it, name in ((x1, "x1"), (x2, "x2")))
    a = a.conj() if a.dtype.kind == "c" else a
    return matmul(a[..., None, :], b[..., None])[..., 0, 0][()]


@repeatable
def outer(x1: ArrayLike, x2: ArrayLike, /) -> Any:
    """The products of each element of one vector with each of another."""
    a, b = as_array(x1, "x1"), as_array(x2, "x2")
    if a.ndim != 1 or b.ndim != 1:
        raise ValueError(
            f"Input arrays must be one-dimensional, but have {a.ndim} and {b.ndim} axes"
        )
    return canonical(times(a[:, None], b))


@repeatable
def cross(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> Any:
    """The cross product of vectors of length 3."""
    a, b = (np.moveaxis(as_array(it, name), axis, -1) for it, name in ((x1, "x1"), (x2, "x2")))
    if a.shape[-1] != 3 or b.shape[-1] != 3:
        raise ValueError(f"the vectors have {a.shape[-1]} and {b.shape[-1]} elements, not 3")
    after, before = [1, 2, 0], [2, 0, 1]
    product = times(a[..., after], b[..., before]) - times(a[..., before], b[..., after])
    return np.moveaxis(canonical(product), -1, axis)


def tensordot(x1: ArrayLike, x2: ArrayLike, /, *, axes: int | Sequence[Any] = 2) -> HostArray:
    """Sums over the last `axes` axes of `x1` and the first of `x2`, or over two lists of axes."""
    a, b = as_array(x1, "x1"), as_array(x2, "x2")
    if isinstance(axes, SupportsIndex) and np.ndim(axes) == 0:
        axes = range(-integer(axes, "axes", 0), 0), range(integer(axes, "axes"))
    of_a, of_b = (whole_numbers(it, "axes") for it in axes)  # type: ignore[union-attr]
    a, b = np.moveaxis(a, of_a, range(-len(of_a), 0)), np.moveaxis(b, of_b, range(len(of_b)))
    rows, summed = a.shape[: a.ndim - len(of_a)], a.shape[a.ndim - len(of_a) :]
    if summed != b.shape[: len(of_b)]:
        raise ValueError(f"shape-mismatch for sum: {summed} and {b.shape[: len(of_b)]}")
    columns, terms = b.shape[len(of_b) :], math.prod(summed)
    product = matmul(a.reshape(math.prod(rows), terms), b.reshape(terms, math.prod(columns)))
    return np.reshape(product, rows + columns)


def _cheapest_splits(sizes: list[int]) -> dict[tuple[int, int], int]:
    """For each run of factors `first` to `end`, where to split it: the first of the best places."""
    cost, splits = {(it, it + 1): 0 for it in range(len(sizes) - 1)}, {}
    for length in range(2, len(sizes)):
        for first in range(len(sizes) - length):
            end = first + length
            cost[first, end], splits[first, end] = min(
                (cost[first, at] + cost[at, end] + sizes[first] * sizes[at] * sizes[end], at)
                for at in range(first + 1, end)
            )
    return splits


def multi_dot(arrays: Sequence[ArrayLike], *, out: HostArray | None = None) -> Any:
    """The product of several matrices, in the cheapest order. The two ends may be vectors."""
    factors = [as_array(it, f"arrays[{place}]") for place, it in enumerate(arrays)]
    if len(factors) < 2:
        raise ValueError("Expecting at least two arrays.")
    for place, factor in enumerate(factors):
        if factor.ndim != 2 and (factor.ndim != 1 or 0 < place < len(factors) - 1):
            raise np.linalg.LinAlgError(f"arrays[{place}] has {factor.ndim} dimensions, not two")
    rows, columns = math.prod(factors[0].shape[:-1]), math.prod(factors[-1].shape[1:])
    splits = _cheapest_splits([rows, *(len(it) for it in factors[1:]), columns])

    def product(first: int, end: int) -> Any:
        if end == first + 1:
            return factors[first]
        return matmul(product(first, splits[first, end]), product(splits[first, end], end))

    result = product(0, len(factors))
    if out is None:
        return result
    if (out.shape, out.dtype) != (result.shape, result.dtype):
        raise ValueError(f"out must have the shape {result.shape} and the dtype {result.dtype}")
    out[...] = result
    return out


def matrix_power(a: ArrayLike, n: SupportsIndex) -> Any:
    """A matrix to an integer power, by repeated squaring; for a negative `n`, of the inverse."""
    square = as_stack(a, square=True)
    if not isinstance(n, SupportsIndex):
        raise TypeError("exponent must be an integer")
    if (left := n.__index__()) == 0:
        return np.broadcast_to(np.eye(square.shape[-1], dtype=square.dtype), square.shape).copy()
    if left < 0:
        square, left = inv(square), -left
    result = None
    while True:
        if left & 1:
            result = square.copy() if result is None else matmul(result, square)
        if not (left := left >> 1):
            return result
        square = matmul(square, square)


def matrix_transpose(x: ArrayLike, /) -> HostArray:
    """A view with the last two axes exchanged."""
    return as_stack(x, "x").swapaxes(-1, -2)


def diagonal(x: ArrayLike, /, *, offset: int = 0) -> HostArray:
    """A view of a diagonal of each matrix."""
    return np.diagonal(as_array(x, "x"), offset, -2, -1)


@repeatable
def trace(x: ArrayLike, /, *, offset: int = 0, dtype: DTypeLike | None = None) -> Any:
    """The sum of a diagonal of each matrix, in `isobit.sum`'s order."""
    terms = diagonal(x, offset=offset)
    chosen = terms.dtype if dtype is None else np.dtype(dtype)
    if chosen.kind in "biu":
        return terms.sum(-1, dtype)
    terms = terms.astype(np.promote_types(chosen, F32))
    total = _maps.sum(terms.real, -1)
    total = from_parts(total, _maps.sum(terms.imag, -1)) if chosen.kind == "c" else total
    return np.asarray(total, chosen)[()]
