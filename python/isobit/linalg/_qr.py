"""The QR factorization."""

from typing import Any, NamedTuple

import numpy as np

from isobit._abi.qr import FormQArgs, QrArgs
from isobit._types import ArrayLike, HostArray
from isobit.linalg._stacks import (
    as_stack,
    by_columns,
    delivered,
    empty_stack,
    repeatable,
    result_dtype,
    solve_stack,
    triangle_of,
    vectors,
    widened,
)


class QRResult(NamedTuple):
    """The result of `qr`: A = Q R."""

    Q: HostArray
    R: HostArray


@repeatable
def qr(a: ArrayLike, mode: str = "reduced") -> Any:
    """A = Q R. `mode` is "reduced" or "complete" for both, "r" for R alone, or "raw" for the
    transpose of LAPACK's storage, with its tau."""
    if mode not in ("reduced", "complete", "r", "raw"):
        raise ValueError(f"Unrecognized mode '{mode}'")
    stack = as_stack(a)
    dtype = result_dtype(stack)
    batch, (rows, columns) = stack.shape[:-2], stack.shape[-2:]
    count = min(rows, columns)
    factors = by_columns(stack, widened(dtype))
    tau = np.empty((*batch, count), factors.dtype)
    solve_stack("isobit_qr", QrArgs, factors, tau=vectors(tau))
    if mode == "raw":
        return delivered(factors.swapaxes(-1, -2), dtype), delivered(tau, dtype)
    width = rows if mode == "complete" else count
    r = triangle_of(factors[..., :width, :], True, dtype)
    if mode == "r":
        return r
    q = factors[..., :width]
    if width > columns:
        q = empty_stack(batch, rows, width, factors.dtype)
        q[..., :columns] = factors
    solve_stack("isobit_form_q", FormQArgs, q, tau=vectors(tau))
    return QRResult(delivered(q, dtype), r)
