"""Square systems, inverses and determinants by LU; and Cholesky's factor."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.linalg import LinAlgError

from isobit import rounded
from isobit._abi.dense import Part
from isobit._abi.solve import CholeskyArgs, DeterminantArgs, LuArgs
from isobit._arrays import INDEX, as_array, integer, whole_numbers
from isobit._types import ArrayLike, HostArray
from isobit.linalg._elementwise import canonical, from_parts, modulus
from isobit.linalg._stacks import (
    as_stack,
    by_columns,
    delivered,
    matrices,
    raise_for,
    real_of,
    repeatable,
    result_dtype,
    solve_stack,
    triangle_of,
    vectors,
    widened,
)

_LOG_2 = float.fromhex("0x1.62e42fefa39efp-1")


class SlogdetResult(NamedTuple):
    """The result of `slogdet`: the determinant is `sign * exp(logabsdet)`."""

    sign: Any
    logabsdet: Any


def _factor(stack: HostArray, **fields: Any) -> tuple[HostArray, HostArray]:
    """In place. Returns the pivots and `info`."""
    pivots = np.empty(stack.shape[:-1], INDEX)
    return pivots, solve_stack("isobit_lu", LuArgs, stack, pivots=vectors(pivots), **fields)


@repeatable
def solve(a: ArrayLike, b: ArrayLike) -> HostArray:
    """The X of A X = B. As in NumPy 2, `b` is a vector only if it has one dimension."""
    stack, given = as_stack(a, square=True), as_array(b, "b")
    sides = given[:, None] if given.ndim == 1 else given
    if sides.ndim < 2 or sides.shape[-2] != stack.shape[-1]:
        raise ValueError(f"the shapes {stack.shape} and {given.shape} of a and b do not match")
    dtype, batch = result_dtype(stack, sides), stack.shape[:-2]
    if batch != sides.shape[:-2]:
        batch = np.broadcast_shapes(batch, sides.shape[:-2])
    x = by_columns(sides, widened(dtype), batch)
    if math.prod(stack.shape[:-2]) == 1 < math.prod(batch):  # one factorization serves all
        factors = by_columns(stack, x.dtype)
        pivots, info = _factor(factors)
        raise_for(info, "Singular matrix")
        repeated = np.broadcast_to(pivots, (*batch, pivots.size))[..., None]
        factors = np.broadcast_to(factors, batch + factors.shape[-2:])
        solve_stack("isobit_lu_solve", LuArgs, factors, pivots=matrices(repeated), b=matrices(x))
    else:
        raise_for(_factor(by_columns(stack, x.dtype, batch), b=matrices(x))[1], "Singular matrix")
    return delivered(x[..., 0] if given.ndim == 1 else x, dtype)


def _inverse(stack: HostArray) -> tuple[HostArray, HostArray]:
    dtype, order = widened(result_dtype(stack)), stack.shape[-1]
    x = np.zeros(stack.shape, dtype)
    x.reshape(*stack.shape[:-2], order * order)[..., :: order + 1] = 1
    x = x.swapaxes(-1, -2)
    return x, _factor(by_columns(stack, dtype), b=matrices(x))[1]


def inverse_or_nan(stack: HostArray) -> HostArray:
    x, info = _inverse(stack)
    x[info != 0] = np.nan
    return x


@repeatable
def inv(a: ArrayLike) -> HostArray:
    """The inverse: `solve` on the identity."""
    stack = as_stack(a, square=True)
    x, info = _inverse(stack)
    raise_for(info, "Singular matrix")
    return delivered(x, result_dtype(stack))


def tensorsolve(a: ArrayLike, b: ArrayLike, axes: Sequence[int] | None = None) -> HostArray:
    """The x for which `tensordot(a, x, axes=x.ndim)` is b, once `axes` of a are moved last."""
    tensor, sides = as_array(a, "a"), as_array(b, "b")
    if axes is not None:
        tensor = np.moveaxis(tensor, whole_numbers(axes, "axes"), range(-len(axes), 0))
    shape = tensor.shape[sides.ndim :]
    if tensor.size != math.prod(shape) ** 2:
        raise LinAlgError(
            f"a has the shape {tensor.shape}, which is not square after {sides.ndim} axes"
        )
    return solve(tensor.reshape((math.prod(shape),) * 2), sides.ravel()).reshape(shape)


def tensorinv(a: ArrayLike, ind: int = 2) -> HostArray:
    """The inverse under `tensordot` over the first `ind` axes."""
    tensor, split = as_array(a, "a"), integer(ind, "ind", 1)
    rows, columns = tensor.shape[:split], tensor.shape[split:]
    return inv(tensor.reshape(math.prod(rows), math.prod(columns))).reshape(columns + rows)


def _scaled_determinant(stack: HostArray) -> tuple[HostArray, HostArray]:
    """A significand, and an exponent of two."""
    factors = by_columns(stack, widened(result_dtype(stack)))
    pivots = _factor(factors)[0]
    significand, exponent = (np.empty((*stack.shape[:-2], 1), it) for it in (factors.dtype, INDEX))
    solve_stack(
        "isobit_lu_determinant",
        DeterminantArgs,
        factors,
        pivots=vectors(pivots),
        significand=vectors(significand),
        exponent=vectors(exponent),
    )
    return significand[..., 0], exponent[..., 0]


@repeatable
def det(a: ArrayLike) -> Any:
    """The determinant. It is the product of the pivots, where NumPy goes through logarithms."""
    stack = as_stack(a, square=True)
    significand, exponent = _scaled_determinant(stack)
    value = np.ldexp(significand.real, exponent)
    if significand.dtype.kind == "c":
        value = from_parts(value, np.ldexp(significand.imag, exponent))
    return canonical(np.asarray(value, result_dtype(stack)))


@repeatable
def slogdet(a: ArrayLike) -> SlogdetResult:
    """The determinant's sign or phase, and the logarithm of its modulus."""
    stack = as_stack(a, square=True)
    significand, exponent = _scaled_determinant(stack)
    size, dtype = modulus(significand), result_dtype(stack)
    sign = np.sign(significand.real)
    if dtype.kind == "c":
        sign = np.where(size == 0, 0, from_parts(significand.real / size, significand.imag / size))
    near = np.clip(exponent, -512, 512)  # so that nothing cancels for a determinant near 1
    logarithm = rounded.log(np.ldexp(size, near)) + (exponent - near) * _LOG_2
    return SlogdetResult(
        canonical(np.asarray(sign, dtype)), canonical(np.asarray(logarithm, real_of(dtype)))
    )


@repeatable
def cholesky(a: ArrayLike, /, *, upper: bool = False) -> HostArray:
    """The L of A = L L^H, or with `upper` the U of U^H U. Only that triangle of A is read."""
    stack = as_stack(a, square=True)
    dtype = result_dtype(stack)
    factor = by_columns(stack, widened(dtype))
    info = solve_stack(
        "isobit_cholesky", CholeskyArgs, factor, triangle=Part.UPPER if upper else Part.LOWER
    )
    raise_for(info, "Matrix is not positive definite")
    return triangle_of(factor, upper, dtype)
