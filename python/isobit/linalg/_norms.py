"""Norms, and the condition number."""

import math
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.linalg import LinAlgError

from isobit import _dense, _maps, rounded
from isobit._arrays import F32, as_array, number, whole_numbers
from isobit._types import ArrayLike, HostArray
from isobit.linalg._elementwise import canonical, modulus
from isobit.linalg._singular import svdvals
from isobit.linalg._stacks import as_stack, real_of, repeatable, result_dtype
from isobit.linalg._systems import inverse_or_nan

Order: TypeAlias = float | Literal["fro", "nuc"] | None


def _largest(sizes: HostArray) -> Any:
    return _maps.max(sizes, -1) if sizes.shape[-1] else np.zeros(sizes.shape[:-1], sizes.dtype)


def _length(x: HostArray) -> Any:
    """Vectors whose squares leave the range are summed again, scaled by a power of two."""
    parts = np.ascontiguousarray(x).view(real_of(x.dtype))
    squares = np.asarray(_dot_with_itself(parts))
    limits = np.finfo(parts.dtype)
    lengths = np.asarray(np.sqrt(squares))
    if (extreme := (squares < limits.smallest_normal / limits.eps) | np.isinf(squares)).any():
        exponents = np.frexp(_largest(abs(parts[extreme])))[1]
        scaled = np.ldexp(parts[extreme], -exponents[:, None])
        lengths[extreme] = np.ldexp(np.sqrt(_dot_with_itself(scaled)), exponents)
    return lengths


def _dot_with_itself(x: HostArray) -> Any:
    return _dense.matmul(x[..., None, :], x[..., None])[..., 0, 0]


def _of_vectors(x: HostArray, order: Order) -> Any:
    """Along the last axis."""
    if isinstance(order, str):
        raise ValueError(f"Invalid norm order '{order}' for vectors")
    power = 2 if order is None else number(order, "ord")
    if power == 2:
        return _length(x)
    sizes = modulus(x)
    if math.isinf(power):
        return _largest(sizes) if power > 0 else _maps.min(sizes, -1)
    if power == 0:
        return np.count_nonzero(sizes, -1)
    if power == 1:
        return _maps.sum(sizes, -1)
    exponent = sizes.dtype.type(power)
    return rounded.power(_maps.sum(rounded.power(sizes, exponent), -1), np.reciprocal(exponent))


def _of_matrices(x: HostArray, order: Order) -> Any:
    """Along the last two axes."""
    if order in (None, "fro", "f"):
        return _length(x.reshape(*x.shape[:-2], x.shape[-2] * x.shape[-1]))
    if order == "nuc":
        return _maps.sum(svdvals(x), -1)
    if isinstance(order, str) or order is None or abs(order) not in (1, 2, math.inf):
        raise ValueError(f"Invalid norm order {order!r} for matrices")
    sizes = svdvals(x) if abs(order) == 2 else _maps.sum(modulus(x), -2 if abs(order) == 1 else -1)
    return _largest(sizes) if order > 0 else _maps.min(sizes, -1)


@repeatable
def _along(x: HostArray, order: Order, axes: tuple[int, ...], keepdims: bool, matrix: bool) -> Any:
    is_half = x.dtype == np.float16
    dtype = F32 if is_half else result_dtype(x)
    moved = np.moveaxis(x, axes, range(-len(axes), 0)).astype(dtype, copy=False)
    batch = moved.shape[: x.ndim - len(axes)]
    if matrix:
        result = _of_matrices(moved, order)
    else:
        result = _of_vectors(moved.reshape(*batch, math.prod(moved.shape[len(batch) :])), order)
    result = np.array(result, x.dtype if is_half else real_of(dtype))
    return canonical(np.expand_dims(result, axes) if keepdims else result)


def vector_norm(
    x: ArrayLike,
    /,
    *,
    axis: int | tuple[int, ...] | None = None,
    keepdims: bool = False,
    ord: float = 2,
) -> Any:
    """A norm of the vectors along some axes, or all. The Euclidean one overflows only if it
    must."""
    array = as_array(x, "x")
    axes = tuple(range(array.ndim)) if axis is None else whole_numbers(axis, "axis")
    return _along(array, ord, axes, keepdims, matrix=False)


def matrix_norm(x: ArrayLike, /, *, keepdims: bool = False, ord: Order = "fro") -> Any:
    """A norm of each matrix of a stack."""
    return norm(x, ord, (-2, -1), keepdims)


def norm(
    x: ArrayLike,
    ord: Order = None,
    axis: int | tuple[int, ...] | None = None,
    keepdims: bool = False,
) -> Any:
    """A norm of the vectors along one axis, or of the matrices along two."""
    array = as_array(x, "x")
    axes = tuple(range(array.ndim)) if axis is None else whole_numbers(axis, "axis")
    if len(axes) not in (1, 2) and not (axis is None and ord is None):
        raise ValueError("Improper number of dimensions to norm.")
    return _along(array, ord, axes, keepdims, matrix=len(axes) == 2)


@repeatable
def cond(x: ArrayLike, p: Order = None) -> Any:
    """The condition number in a norm. That of a singular matrix is infinite, or very large."""
    stack = as_stack(x, "x", square=p not in (None, 2, -2))
    if 0 in stack.shape[-2:]:
        raise LinAlgError("cond is not defined on empty arrays")
    if p in (None, 2, -2):
        values = svdvals(stack)
        ratio = values[..., -1] / values[..., 0] if p == -2 else values[..., 0] / values[..., -1]
    else:
        ratio = matrix_norm(stack, ord=p) * matrix_norm(inverse_or_nan(stack), ord=p)
    singular = np.isnan(ratio) & ~np.isnan(stack).any((-2, -1))
    return canonical(np.where(singular, np.inf, ratio).astype(real_of(result_dtype(stack))))
