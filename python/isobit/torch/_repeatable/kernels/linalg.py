"""`torch.linalg`, on the library's factorizations."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from isobit.torch._repeatable.expression import Value, assign, fma, log, power, read, sign, where
from isobit.torch._repeatable.kernels.complex_numbers import memory_of
from isobit.torch._repeatable.kernels.stacks import (
    as_columns,
    by_columns,
    copy,
    diagonal,
    fill,
    has_failed,
    keep_triangle,
    room,
    run,
    stack_of,
)
from isobit.torch._repeatable.native import empty, probing
from isobit.torch._repeatable.override import Function, override

_LOWER, _UPPER = 1, 2
_AS_IS, _TRANSPOSED, _ADJOINT = 0, 1, 3
_LOG_2 = 0.6931471805599453


def serves(*names: str, replays: bool = True, **traits: Any) -> Callable[[Function], Function]:
    return override(*names, takes_complex=True, replays=replays, **traits)


def _check(info: Tensor, name: str, is_wanted: bool = True) -> None:
    if is_wanted and has_failed(info):
        torch._linalg_check_errors(info.int(), name, is_matrix=info.dim() == 0)


def _triangle(upper: bool) -> int:
    return _UPPER if upper else _LOWER


def _lu(a: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    a = by_columns(a)
    pivots = empty((*a.shape[:-2], min(a.shape[-2:]), 1), torch.int64)
    return a, pivots.squeeze(-1), run("lu", a, [_AS_IS], a, pivots, None)


def _solve_lu(lu: Tensor, pivots: Tensor, b: Tensor, left: bool, adjoint: bool) -> Tensor:
    if not left:
        return _solve_lu(lu, pivots, b.mH, True, not adjoint).mH
    stack = stack_of(lu, b)
    lu, x = by_columns(lu, stack), by_columns(b, stack)
    info = run("lu_solve", lu, [_ADJOINT if adjoint else _AS_IS], lu, as_columns(pivots, stack), x)
    if has_failed(info):
        raise RuntimeError("Pivots given to lu_solve must all be between 1 and the number of rows")
    return x


@serves("linalg_lu_factor_ex")
def _lu_factor(outs: list[Tensor], a: Tensor, pivots: bool, checks: bool) -> None:
    fill(outs, *_lu(a))
    _check(outs[2], "torch.linalg.lu_factor_ex", checks)


@serves("linalg_lu", replays=False)
def _lu_parts(outs: list[Tensor], a: Tensor, pivot: bool) -> None:
    lu, pivots, _ = _lu(a)
    fill(outs, *torch.lu_unpack(lu, pivots.int()))


@serves("linalg_lu_solve")
def _lu_solve(
    out: Tensor, lu: Tensor, pivots: Tensor, b: Tensor, left: bool, adjoint: bool
) -> None:
    copy(out, _solve_lu(lu, pivots, b, left, adjoint))


@functools.cache
def _turns_rows(operator: str) -> bool:
    """Whether this release's operator factors the transpose of a real matrix that is stored by
    rows. Its derivatives then expect that."""
    a = torch.tensor([[4.0, 2.0], [1.0, 4.0]], dtype=torch.float64, device="cpu")
    with probing():
        results = getattr(torch.ops.aten, operator)(*[a] * (1 + ("solve" in operator)))
    return bool(next(it for it in results[1:] if it.dim() == 2)[0, 1] == 1)


def _factored(operator: str, a: Tensor) -> tuple[Tensor, Tensor, Tensor, bool]:
    is_turned = a.is_contiguous() and not a.is_complex() and _turns_rows(operator)
    return *_lu(a.mT if is_turned else a), is_turned


@serves("_linalg_solve_ex")
def _solve(outs: list[Tensor], a: Tensor, b: Tensor, left: bool, checks: bool) -> None:
    lu, pivots, info, is_turned = _factored("_linalg_solve_ex", a)
    is_vector = b.dim() == 1 or b.shape == a.shape[:-1]
    x = _solve_lu(lu, pivots, b.unsqueeze(-1) if is_vector else b, left, is_turned)
    fill(outs, x, lu, pivots, info)
    _check(info, "torch.linalg.solve_ex", checks)


@serves("linalg_inv_ex")
def _inverse(outs: list[Tensor], a: Tensor, checks: bool) -> None:
    lu, pivots, info = _lu(a)
    identity = diagonal(a.shape[-2:], a.dtype, 1)
    fill(outs, _solve_lu(lu, pivots, identity, True, False), info)
    _check(info, "linalg.inv_ex", checks)


def _scaled_determinant(operator: str, outs: list[Tensor], a: Tensor) -> tuple[Tensor, Value]:
    """As a significand and a power of two. The factors and pivots go to `outs`."""
    lu, pivots, _, _ = _factored(operator, a)
    fill(outs, lu, pivots)
    significand, exponent = (empty((*a.shape[:-2], 1, 1), it) for it in (a.dtype, torch.int64))
    run("lu_determinant", lu, [], lu, pivots.unsqueeze(-1), significand, exponent, has_info=False)
    stack = a.shape[:-2]
    return significand.view(stack), read(
        copy(empty(stack, a.dtype.to_real()), exponent.view(stack))
    )


@serves("_linalg_det")
def _determinant(outs: list[Tensor], a: Tensor) -> None:
    significand, exponent = _scaled_determinant("_linalg_det", outs[1:], a)
    parts = (memory_of(it).unbind(-1) if a.is_complex() else [it] for it in (outs[0], significand))
    for out, part in zip(*parts, strict=True):
        assign(out, where(part, power(2, exponent) * part, part))


@serves("_linalg_slogdet")
def _log_determinant(outs: list[Tensor], a: Tensor) -> None:
    significand, exponent = _scaled_determinant("_linalg_slogdet", outs[2:], a)
    if a.is_complex():
        outs[0].copy_(significand.sgn())
        significand = significand.abs()
    else:
        assign(outs[0], sign(read(significand)))
    assign(outs[1], fma(exponent, _LOG_2, log(abs(read(significand)))))


def _solve_triangle(
    a: Tensor, b: Tensor, left: bool, upper: bool, reading: int, unit: bool
) -> Tensor:
    stack = stack_of(a, b)
    a, x = by_columns(a, stack), by_columns(b, stack)
    modes = [not left, _triangle(upper), reading, unit]
    run("triangular_solve", a, modes, 1.0, 0.0, a, x, 0, has_info=False)
    return x


@serves("linalg_solve_triangular")
def _triangular(out: Tensor, a: Tensor, b: Tensor, upper: bool, left: bool, unit: bool) -> None:
    copy(out, _solve_triangle(a, b, left, upper, _AS_IS, unit))


@serves("triangular_solve")
def _old_triangular(
    outs: list[Tensor], b: Tensor, a: Tensor, upper: bool, transposed: bool, unit: bool
) -> None:
    copy(outs[0], _solve_triangle(a, b, True, upper, _TRANSPOSED if transposed else _AS_IS, unit))
    copy(outs[1], a)


@serves("linalg_cholesky_ex")
def _cholesky(outs: list[Tensor], a: Tensor, upper: bool, checks: bool) -> None:
    a = by_columns(a)
    info = run("cholesky", a, [_triangle(upper)], a, None)
    fill(outs, keep_triangle(a, upper), info)
    _check(info, "linalg.cholesky_ex", checks)


@serves("cholesky", replays=False)
def _old_cholesky(out: Tensor, a: Tensor, upper: bool) -> None:
    out.copy_(torch.linalg.cholesky(a, upper=upper))


@serves("_cholesky_solve_helper")
def _cholesky_solve(out: Tensor, b: Tensor, factor: Tensor, upper: bool) -> None:
    stack = stack_of(factor, b)
    factor, x = by_columns(factor, stack), by_columns(b, stack)
    run("cholesky_solve", factor, [_triangle(upper)], factor, x)
    copy(out, x)


@serves("cholesky_inverse", replays=False, checks_data=True)
def _cholesky_inverse(out: Tensor, factor: Tensor, upper: bool) -> None:
    identity = torch.eye(factor.shape[-1], dtype=factor.dtype, device="cpu")
    _cholesky_solve(out, identity, factor, upper)
    out.copy_((out + out.mH) / 2)


@serves("linalg_ldl_factor_ex")
def _ldl(outs: list[Tensor], a: Tensor, hermitian: bool, checks: bool) -> None:
    a, pivots = keep_triangle(by_columns(a), upper=False), room((*outs[1].shape, 1), torch.int64)
    info = run("ldl", a, [_LOWER, hermitian], a, pivots, None)
    fill(outs, a, pivots, info)
    _check(info, "torch.linalg.ldl_factor_ex", checks)


@serves("linalg_ldl_solve")
def _ldl_solve(out: Tensor, factors: Tensor, pivots: Tensor, b: Tensor, hermitian: bool) -> None:
    stack = stack_of(factors, b)
    factors, x = by_columns(factors, stack), by_columns(b, stack)
    if has_failed(
        run("ldl_solve", factors, [_LOWER, hermitian], factors, as_columns(pivots, stack), x)
    ):
        raise RuntimeError("Pivots given to ldl_solve must come from ldl_factor")
    copy(out, x)


def _reflectors(a: Tensor) -> tuple[Tensor, Tensor]:
    a = by_columns(a)
    tau = empty((*a.shape[:-2], min(a.shape[-2:]), 1), a.dtype)
    run("qr", a, [], a, tau, None, has_info=False)
    return a, tau.squeeze(-1)


@serves("geqrf")
def _geqrf(outs: list[Tensor], a: Tensor) -> None:
    fill(outs, *_reflectors(a))


@serves("linalg_householder_product")
def _form_q(out: Tensor, reflectors: Tensor, tau: Tensor) -> None:
    q, count = diagonal(out.shape, out.dtype, 0), tau.shape[-1]
    copy(q[..., :count], reflectors[..., :count])
    run("form_q", q, [], q, as_columns(tau.to(q.dtype)), has_info=False)
    copy(out, q)


@serves("linalg_qr")
def _qr(outs: list[Tensor], a: Tensor, mode: str) -> None:
    reflectors, tau = _reflectors(a)
    copy(outs[1], keep_triangle(by_columns(reflectors[..., : outs[1].shape[-2], :]), upper=True))
    if outs[0].numel():
        _form_q(outs[0], reflectors, tau)


@serves("ormqr")
def _apply_q(out: Tensor, a: Tensor, tau: Tensor, c: Tensor, left: bool, adjoint: bool) -> None:
    a, c = by_columns(a[..., : tau.shape[-1]]), by_columns(c)
    modes = [not left, _ADJOINT if adjoint else _AS_IS]
    run("apply_q", a, modes, a, as_columns(tau), c, has_info=False)
    copy(out, c)


@serves("_linalg_eigh")
def _eigh(outs: list[Tensor], a: Tensor, triangle: str, wants_vectors: bool) -> None:
    a, values = by_columns(a), room((*outs[0].shape, 1), outs[0].dtype)
    vectors, modes = a if wants_vectors else None, [0, _triangle(triangle.upper() == "U")]
    _check(run("eigh", a, modes, a, None, values, vectors, 0, None, 0.0, 0.0), "linalg.eigh")
    fill(outs, values, vectors)


@serves("linalg_eig", "linalg_eigvals", "_linalg_eigvals", replays=False)
def _eig(outs: Any, a: Tensor) -> None:
    if not a.isfinite().all():
        raise RuntimeError("torch.linalg.eig: input tensor should not contain infs or NaNs.")
    outs = outs if isinstance(outs, list) else [outs]
    a, values = by_columns(a), a.new_empty((*a.shape[:-1], 1), dtype=a.dtype.to_complex())
    vectors = by_columns(a, dtype=values.dtype) if len(outs) > 1 else None
    _check(run("eig", a, [1], a, values, None, vectors), "linalg.eig")
    fill(outs, *(values, vectors)[: len(outs)])


@serves("_linalg_svd")
def _svd(outs: list[Tensor], a: Tensor, full: bool, wants_vectors: bool, driver: Any) -> None:
    a, values = by_columns(a), room((*outs[1].shape, 1), outs[1].dtype)
    u, vh = (room(it.shape, it.dtype) if wants_vectors else None for it in outs[::2])
    info = run("svd", a, [], a, values, u, vh)
    if has_failed(info):
        _check(
            info.where(info < 2, -4), "linalg.svd"
        )  # LAPACK's sign of an input that is not finite
    fill(outs, u, values, vh)


@serves("linalg_polar", replays=False)
def _polar(outs: list[Tensor], a: Tensor) -> None:
    u, values, vh = torch.linalg.svd(a, full_matrices=False)
    stretch = vh.mH * values.unsqueeze(-2) @ vh
    fill(outs, u @ vh, (stretch + stretch.mH) / 2)


@serves("linalg_matrix_sqrth", replays=False, checks_data=True)
def _square_root(out: Tensor, a: Tensor) -> None:
    values, vectors = torch.linalg.eigh(a)
    root = vectors * values.clamp_min(0).sqrt().unsqueeze(-2) @ vectors.mH
    out.copy_((root + root.mH) / 2)


def _has_fixed_results(a: Tensor, b: Tensor, cutoff: Any, driver: Any) -> bool:
    """With the other drivers, the rank decides their shapes or an error."""
    return driver in (None, "gelsy") and bool(a.isfinite().all())


@serves("linalg_lstsq", replays=False, checks_data=True, is_valid=_has_fixed_results)
def _least_squares(outs: list[Tensor], a: Tensor, b: Tensor, cutoff: Any, driver: Any) -> None:
    """Every driver gets the shortest solution, by the SVD."""
    rows, columns = a.shape[-2:]
    b = b.unsqueeze(-1) if b.dim() == 1 or b.shape == a.shape[:-1] else b
    stack, epsilon = stack_of(a, b), torch.finfo(a.dtype).eps
    if driver == "gels" or cutoff is None or cutoff < 0:
        cutoff = 0 if driver == "gels" else epsilon * (max(rows, columns) if cutoff is None else 1)
    x = by_columns(torch.constant_pad_nd(b, (0, 0, 0, max(columns - rows, 0))), stack)
    values = a.new_zeros((*stack, min(rows, columns), 1), dtype=a.dtype.to_real())
    rank, work = a.new_zeros((*stack, 1, 1), dtype=torch.int64), by_columns(a, stack)
    _check(run("least_squares", work, [], float(cutoff), work, x, values, rank), "linalg.lstsq")
    residuals = x[..., columns:, :].abs().square().sum(-2)
    own = (..., *map(slice, a.shape[:-2]), slice(None), slice(None))
    rank, values = (it[(0,) * (it.dim() - a.dim())][own] for it in (rank, values))
    fill(outs, x[..., :columns, :], residuals, rank, values)


@serves("linalg_matrix_exp", replays=False)
def _exponential(out: Tensor, a: Tensor) -> None:
    """Each matrix is halved until its norm is under 1, and its Taylor sum then squared as often."""
    if not a.numel():
        return
    a = a.to(torch.complex128 if a.is_complex() else torch.float64)
    norms = a.abs().sum(-2, keepdim=True).amax(-1, keepdim=True)
    halvings = norms.nan_to_num(0, 0).frexp().exponent.clamp_min(0)
    a = a * 0.5 ** halvings.double()
    total = identity = torch.eye(a.shape[-1], dtype=a.dtype, device="cpu")
    for order in range(18, 0, -1):
        total = identity + a @ total / order
    for done in range(int(halvings.max())):
        total = (total @ total).where(halvings > done, total)
    out.copy_(total.where(norms.isfinite(), math.nan))
