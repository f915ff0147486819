"""The singular value decomposition, and what is built on it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.linalg import LinAlgError

from isobit import _dense, _maps
from isobit._abi.svd import LeastSquaresArgs, SvdArgs
from isobit._arrays import INDEX, as_array, number
from isobit._types import ArrayLike, HostArray
from isobit.linalg._eigen import eigh, eigvalsh
from isobit.linalg._elementwise import adjoint, times
from isobit.linalg._stacks import (
    as_stack,
    by_columns,
    delivered,
    empty_stack,
    matrices,
    raise_for,
    real_of,
    repeatable,
    result_dtype,
    solve_stack,
    vectors,
    widened,
)

_NOT_GIVEN: Any = object()


class SVDResult(NamedTuple):
    """The result of `svd`: A = U diag(S) Vh."""

    U: HostArray
    S: HostArray
    Vh: HostArray


def _of_hermitian(stack: HostArray, compute_uv: bool) -> Any:
    if not compute_uv:
        return -np.sort(-abs(eigvalsh(stack)), kind="stable")
    values, v = eigh(stack)
    order = np.argsort(-abs(values), kind="stable")
    values, v = (
        np.take_along_axis(values, order, -1),
        np.take_along_axis(v, order[..., None, :], -1),
    )
    return SVDResult(np.where(values[..., None, :] < 0, -v, v), abs(values), adjoint(v))


@repeatable
def svd(
    a: ArrayLike, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    """A = U diag(S) Vh, or S alone. In each row of Vh, the first element of the largest modulus is
    real and positive."""
    stack = as_stack(a)
    if hermitian:
        return _of_hermitian(stack, compute_uv)
    dtype = result_dtype(stack)
    work = by_columns(stack, widened(dtype))
    batch, (rows, columns) = stack.shape[:-2], stack.shape[-2:]
    count = min(rows, columns)
    values = np.empty((*batch, count), real_of(work.dtype))
    sides = {}
    if compute_uv:
        sides["u"] = empty_stack(batch, rows, rows if full_matrices else count, work.dtype)
        sides["vh"] = empty_stack(batch, columns if full_matrices else count, columns, work.dtype)
    given = {name: matrices(side) for name, side in sides.items()}
    info = solve_stack("isobit_svd", SvdArgs, work, s=vectors(values), **given)
    raise_for(info, "SVD did not converge, or the matrix is not finite")
    values = delivered(values, real_of(dtype))
    if not compute_uv:
        return values
    return SVDResult(delivered(sides["u"], dtype), values, delivered(sides["vh"], dtype))


def svdvals(x: ArrayLike, /) -> Any:
    """The singular values, descending."""
    return svd(x, compute_uv=False)


def _relative_cutoff(values: HostArray, stack: HostArray, share: Any) -> Any:
    """`None` stands for the longer side times the epsilon."""
    if share is None:
        share = max(stack.shape[-2:]) * np.finfo(values.dtype).eps
    return values[..., :1] * as_array(share, "the tolerance")[..., None]


@repeatable
def matrix_rank(
    A: ArrayLike,
    tol: ArrayLike | None = None,
    hermitian: bool = False,
    *,
    rtol: ArrayLike | None = None,
) -> Any:
    """The number of singular values above `tol`, or above `rtol` times the largest."""
    if tol is not None and rtol is not None:
        raise ValueError("`tol` and `rtol` can't be both set.")
    stack = as_array(A, "A")
    if stack.ndim < 2:
        return int(stack.any())
    values = svd(stack, compute_uv=False, hermitian=hermitian)
    least = (
        _relative_cutoff(values, stack, rtol) if tol is None else as_array(tol, "tol")[..., None]
    )
    return np.count_nonzero(values > least, -1)


@repeatable
def pinv(
    a: ArrayLike,
    rcond: ArrayLike | None = None,
    hermitian: bool = False,
    *,
    rtol: ArrayLike | None = _NOT_GIVEN,
) -> Any:
    """The pseudo-inverse. Singular values up to `rcond` or `rtol` times the largest count as zero.
    That is 1e-15 by default, and for `rtol=None` the longer side times the epsilon."""
    if rcond is not None and rtol is not _NOT_GIVEN:
        raise ValueError("`rtol` and `rcond` can't be both set.")
    stack = as_stack(a)
    u, values, vh = svd(stack, full_matrices=False, hermitian=hermitian)
    share = rtol if rtol is not _NOT_GIVEN else 1e-15 if rcond is None else rcond
    inverses = np.where(values > _relative_cutoff(values, stack, share), 1 / values, 0)
    return _dense.matmul(adjoint(vh), times(inverses.astype(values.dtype)[..., None], adjoint(u)))


@repeatable
def lstsq(a: ArrayLike, b: ArrayLike, rcond: float | None = None) -> tuple[Any, Any, Any, Any]:
    """The shortest X that minimizes A X - B; the squared residuals, if A is tall and of full rank;
    the rank; and the singular values. Those up to `rcond` times the largest count as zero."""
    matrix, given = as_array(a, "a"), as_array(b, "b")
    sides = given[:, None] if given.ndim == 1 else given
    if matrix.ndim != 2 or sides.ndim != 2:
        raise LinAlgError(
            f"a and b have {matrix.ndim} and {given.ndim} dimensions: lstsq takes no stack"
        )
    rows, columns = matrix.shape
    if rows != len(sides):
        raise LinAlgError(f"Incompatible dimensions: a has {rows} rows, and b has {len(sides)}")
    dtype = result_dtype(matrix, sides)
    work = by_columns(matrix, widened(dtype))
    epsilon = float(np.finfo(work.dtype).eps)
    cutoff = epsilon * max(rows, columns) if rcond is None else number(rcond, "rcond")
    x = np.zeros((max(rows, columns), sides.shape[1]), work.dtype, order="F")
    x[:rows] = sides
    values, rank = np.empty(min(rows, columns), real_of(work.dtype)), np.zeros(1, INDEX)
    info = solve_stack(
        "isobit_least_squares",
        LeastSquaresArgs,
        work,
        cutoff=cutoff if 0 < cutoff < 1 else epsilon / 2,  # as gelsd reads it
        b=matrices(x),
        s=vectors(values),
        rank=vectors(rank),
    )
    raise_for(info, "SVD did not converge in Linear Least Squares, or a is not finite")
    residuals: HostArray = np.empty(0)
    if rank[0] == columns < rows:
        rest = np.ascontiguousarray(x[columns:].T).view(values.dtype)
        residuals = _maps.sum(rest * rest, -1)
    solution = x[:columns, 0] if given.ndim == 1 else x[:columns]
    real = real_of(dtype)
    return (
        delivered(solution, dtype),
        delivered(residuals, real),
        np.int32(rank[0]),
        delivered(values, real),
    )
