"""Eigenvalues and eigenvectors. A vector has unit length, and its first element of the largest
modulus is real and positive."""

from typing import NamedTuple

import numpy as np
from numpy.linalg import LinAlgError

from isobit._abi.dense import Part
from isobit._abi.eig import EigArgs
from isobit._abi.eigh import EighArgs
from isobit._arrays import choice
from isobit._types import ArrayLike, HostArray
from isobit.linalg._stacks import (
    as_stack,
    by_columns,
    complex_of,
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


class EigResult(NamedTuple):
    """The result of `eig`. Each column of `eigenvectors` belongs to one eigenvalue."""

    eigenvalues: HostArray
    eigenvectors: HostArray


class EighResult(NamedTuple):
    """The result of `eigh`. Each column of `eigenvectors` belongs to one eigenvalue."""

    eigenvalues: HostArray
    eigenvectors: HostArray


@repeatable
def _of_general(a: ArrayLike, with_vectors: bool) -> list[HostArray]:
    stack = as_stack(a, square=True)
    dtype = result_dtype(stack)
    if not np.isfinite(stack).all():
        raise LinAlgError("Array must not contain infs or NaNs")
    work = by_columns(stack, widened(dtype))
    results = [np.empty(stack.shape[:-1], complex_of(work.dtype))]
    fields = {"values": vectors(results[0])}
    if with_vectors:
        order = stack.shape[-1]
        results.append(empty_stack(stack.shape[:-2], order, order, results[0].dtype))
        fields["right"] = matrices(results[1])
    info = solve_stack("isobit_eig", EigArgs, work, complex_vectors=True, **fields)
    raise_for(info, "Eigenvalues did not converge")
    if dtype.kind == "f" and not results[0].imag.any():
        return [delivered(it.real, dtype) for it in results]
    return [delivered(it, complex_of(dtype)) for it in results]


def eig(a: ArrayLike) -> EigResult:
    """The eigenvalues and right eigenvectors of a general matrix. Those of a real stack are real if
    all its eigenvalues are."""
    return EigResult(*_of_general(a, with_vectors=True))


def eigvals(a: ArrayLike) -> HostArray:
    """The eigenvalues of `eig`, bit for bit."""
    return _of_general(a, with_vectors=False)[0]


@repeatable
def _of_hermitian(a: ArrayLike, triangle: str, with_vectors: bool) -> list[HostArray]:
    part = choice({"l": Part.LOWER, "u": Part.UPPER}, triangle, "UPLO")
    stack = as_stack(a, square=True)
    dtype = result_dtype(stack)
    work = by_columns(stack, widened(dtype))
    values = np.empty(stack.shape[:-1], real_of(work.dtype))
    fields = {"vectors": matrices(work)} if with_vectors else {}
    info = solve_stack(
        "isobit_eigh", EighArgs, work, triangle=part, values=vectors(values), **fields
    )
    raise_for(info, "Eigenvalues did not converge, or the matrix is not finite")
    return [delivered(values, real_of(dtype)), *([delivered(work, dtype)] if with_vectors else [])]


def eigh(a: ArrayLike, UPLO: str = "L") -> EighResult:
    """The eigenvalues, ascending, and the eigenvectors of a symmetric or Hermitian matrix. One
    triangle is read."""
    return EighResult(*_of_hermitian(a, UPLO, with_vectors=True))


def eigvalsh(a: ArrayLike, UPLO: str = "L") -> HostArray:
    """The eigenvalues of `eigh`, bit for bit."""
    return _of_hermitian(a, UPLO, with_vectors=False)[0]
