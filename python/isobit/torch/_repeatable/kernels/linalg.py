"""`torch.linalg`, on the library's factorizations. They work on copies, stored by columns."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from isobit.torch._repeatable.native import PRECISIONS, call, pair, probing, sized
from isobit.torch._repeatable.override import Function, override

_LOWER, _UPPER = 1, 2
_AS_IS, _TRANSPOSED, _ADJOINT = 0, 1, 3
_LEFT_OUT = [0] * 5


def serves(*names: str, **traits: Any) -> Callable[[Function], Function]:
    return override(*names, takes_complex=True, **traits)


def _by_columns(x: Tensor, stack: Sequence[int] | None = None, dtype: Any = None) -> Tensor:
    shape = (*(x.shape[:-2] if stack is None else stack), x.shape[-1], x.shape[-2])
    return x.new_empty(shape, dtype=dtype).mT.copy_(x)


def _room(like: Tensor) -> Tensor:
    return like.new_empty(like.mT.shape).mT


def _vectors(x: Tensor, stack: Sequence[int] | None = None) -> Tensor:
    """As matrices of one column. Pivots become the library's type."""
    is_number = x.is_floating_point() or x.is_complex()
    return _by_columns(x.unsqueeze(-1), stack, None if is_number else torch.int64)


def _stack_of(*matrices: Tensor) -> Sequence[int]:
    shapes: Sequence[int] = torch.broadcast_tensors(*(x[..., :0, :0] for x in matrices))[0].shape
    return shapes[:-2]


def _run(name: str, a: Tensor, modes: Sequence[int], *fields: Any, has_info: bool = True) -> Tensor:
    """Calls a function whose struct has the type and modes, the count, and then `fields`, in which
    tensors and None are matrices. Gives `info`."""
    info = torch.zeros(a.shape[:-2], dtype=torch.int64, device="cpu")
    kinds = [PRECISIONS[a.dtype], *modes, 0]
    words: list[Any] = [*map(pair, kinds[::2], kinds[1::2]), info.numel()]
    for field in fields:
        if isinstance(field, Tensor):
            rows, columns = field.shape[-2:]
            words += field, rows, columns, max(rows, 1), rows * columns
        else:
            words += _LEFT_OUT if field is None else [field]
    if info.numel():
        call(f"isobit_{name}", sized(*words, *[info] * has_info))
    return info


def _fill(outs: Sequence[Tensor], *results: Tensor | None) -> None:
    """An output with no elements was not asked for."""
    for out, result in zip(outs, results, strict=True):
        if out.numel() and result is not None:
            out.copy_(result.reshape(out.shape))


def _check(info: Tensor, name: str, is_wanted: bool = True) -> None:
    if is_wanted:
        torch._linalg_check_errors(info.int(), name, is_matrix=info.dim() == 0)


def _triangle(upper: bool) -> int:
    return _UPPER if upper else _LOWER


def _lu(a: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    a = _by_columns(a)
    pivots = a.new_empty((*a.shape[:-2], min(a.shape[-2:]), 1), dtype=torch.int64)
    return a, pivots.squeeze(-1), _run("lu", a, [_AS_IS], a, pivots, None)


def _solve_lu(lu: Tensor, pivots: Tensor, b: Tensor, left: bool, adjoint: bool) -> Tensor:
    if not left:
        return _solve_lu(lu, pivots, b.mH, True, not adjoint).mH
    stack = _stack_of(lu, b)
    lu, x = _by_columns(lu, stack), _by_columns(b, stack)
    info = _run("lu_solve", lu, [_ADJOINT if adjoint else _AS_IS], lu, _vectors(pivots, stack), x)
    if info.any():
        raise RuntimeError("Pivots given to lu_solve must all be between 1 and the number of rows")
    return x


@serves("linalg_lu_factor_ex")
def _lu_factor(outs: list[Tensor], a: Tensor, pivots: bool, checks: bool) -> None:
    _fill(outs, *_lu(a))
    _check(outs[2], "torch.linalg.lu_factor_ex", checks)


@serves("linalg_lu")
def _lu_parts(outs: list[Tensor], a: Tensor, pivot: bool) -> None:
    lu, pivots, _ = _lu(a)
    _fill(outs, *torch.lu_unpack(lu, pivots.int()))


@serves("linalg_lu_solve")
def _lu_solve(
    out: Tensor, lu: Tensor, pivots: Tensor, b: Tensor, left: bool, adjoint: bool
) -> None:
    out.copy_(_solve_lu(lu, pivots, b, left, adjoint))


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
    _fill(outs, x, lu, pivots, info)
    _check(info, "torch.linalg.solve_ex", checks)


@serves("linalg_inv_ex")
def _inverse(outs: list[Tensor], a: Tensor, checks: bool) -> None:
    lu, pivots, info = _lu(a)
    identity = torch.eye(a.shape[-1], dtype=a.dtype, device="cpu")
    _fill(outs, _solve_lu(lu, pivots, identity, True, False), info)
    _check(info, "linalg.inv_ex", checks)


def _product_of(x: Tensor) -> Tensor:
    """Along the last axis, by halves, which serves complex numbers too."""
    while x.shape[-1] != 1:
        x = torch.constant_pad_nd(x, (0, x.shape[-1] % 2 if x.shape[-1] else 2), 1)
        x = x[..., ::2] * x[..., 1::2]
    return x.squeeze(-1)


def _parity(pivots: Tensor) -> Tensor:
    return 1 - 2 * ((pivots != torch.arange(1, pivots.shape[-1] + 1, device="cpu")).sum(-1) % 2)


@serves("_linalg_det")
def _determinant(outs: list[Tensor], a: Tensor) -> None:
    lu, pivots, _, _ = _factored("_linalg_det", a)
    _fill(outs, _product_of(lu.diagonal(0, -2, -1)) * _parity(pivots), lu, pivots)


@serves("_linalg_slogdet")
def _log_determinant(outs: list[Tensor], a: Tensor) -> None:
    lu, pivots, _, _ = _factored("_linalg_slogdet", a)
    diagonal = lu.diagonal(0, -2, -1)
    sign = _product_of(diagonal.sgn()) * _parity(pivots)
    _fill(outs, sign, diagonal.abs().log().sum(-1), lu, pivots)


def _solve_triangle(
    a: Tensor, b: Tensor, left: bool, upper: bool, reading: int, unit: bool
) -> Tensor:
    stack = _stack_of(a, b)
    a, x = _by_columns(a, stack), _by_columns(b, stack)
    modes = [not left, _triangle(upper), reading, unit]
    _run("triangular_solve", a, modes, 1.0, 0.0, a, x, 0, has_info=False)
    return x


@serves("linalg_solve_triangular")
def _triangular(out: Tensor, a: Tensor, b: Tensor, upper: bool, left: bool, unit: bool) -> None:
    out.copy_(_solve_triangle(a, b, left, upper, _AS_IS, unit))


@serves("triangular_solve")
def _old_triangular(
    outs: list[Tensor], b: Tensor, a: Tensor, upper: bool, transposed: bool, unit: bool
) -> None:
    outs[0].copy_(_solve_triangle(a, b, True, upper, _TRANSPOSED if transposed else _AS_IS, unit))
    outs[1].copy_(a)


@serves("linalg_cholesky_ex")
def _cholesky(outs: list[Tensor], a: Tensor, upper: bool, checks: bool) -> None:
    a = _by_columns(a)
    info = _run("cholesky", a, [_triangle(upper)], a, None)
    _fill(outs, a.triu() if upper else a.tril(), info)
    _check(info, "linalg.cholesky_ex", checks)


@serves("cholesky")
def _old_cholesky(out: Tensor, a: Tensor, upper: bool) -> None:
    out.copy_(torch.linalg.cholesky(a, upper=upper))


@serves("_cholesky_solve_helper")
def _cholesky_solve(out: Tensor, b: Tensor, factor: Tensor, upper: bool) -> None:
    stack = _stack_of(factor, b)
    factor, x = _by_columns(factor, stack), _by_columns(b, stack)
    _run("cholesky_solve", factor, [_triangle(upper)], factor, x)
    out.copy_(x)


@serves("cholesky_inverse", checks_data=True)
def _cholesky_inverse(out: Tensor, factor: Tensor, upper: bool) -> None:
    identity = torch.eye(factor.shape[-1], dtype=factor.dtype, device="cpu")
    _cholesky_solve(out, identity, factor, upper)
    out.copy_((out + out.mH) / 2)


@serves("linalg_ldl_factor_ex")
def _ldl(outs: list[Tensor], a: Tensor, hermitian: bool, checks: bool) -> None:
    a, pivots = _by_columns(a.tril()), _vectors(outs[1])
    info = _run("ldl", a, [_LOWER, hermitian], a, pivots, None)
    _fill(outs, a, pivots, info)
    _check(info, "torch.linalg.ldl_factor_ex", checks)


@serves("linalg_ldl_solve")
def _ldl_solve(out: Tensor, factors: Tensor, pivots: Tensor, b: Tensor, hermitian: bool) -> None:
    stack = _stack_of(factors, b)
    factors, x = _by_columns(factors, stack), _by_columns(b, stack)
    if _run("ldl_solve", factors, [_LOWER, hermitian], factors, _vectors(pivots, stack), x).any():
        raise RuntimeError("Pivots given to ldl_solve must come from ldl_factor")
    out.copy_(x)


def _reflectors(a: Tensor) -> tuple[Tensor, Tensor]:
    a = _by_columns(a)
    tau = a.new_empty((*a.shape[:-2], min(a.shape[-2:]), 1))
    _run("qr", a, [], a, tau, None, has_info=False)
    return a, tau.squeeze(-1)


@serves("geqrf")
def _geqrf(outs: list[Tensor], a: Tensor) -> None:
    _fill(outs, *_reflectors(a))


@serves("linalg_householder_product")
def _form_q(out: Tensor, reflectors: Tensor, tau: Tensor) -> None:
    q, count = _room(out).zero_(), tau.shape[-1]
    q[..., :count] = reflectors[..., :count]
    _run("form_q", q, [], q, _vectors(tau.to(q.dtype)), has_info=False)
    out.copy_(q)


@serves("linalg_qr")
def _qr(outs: list[Tensor], a: Tensor, mode: str) -> None:
    reflectors, tau = _reflectors(a)
    outs[1].copy_(reflectors[..., : outs[1].shape[-2], :].triu())
    if outs[0].numel():
        _form_q(outs[0], reflectors, tau)


@serves("ormqr")
def _apply_q(out: Tensor, a: Tensor, tau: Tensor, c: Tensor, left: bool, adjoint: bool) -> None:
    a, c = _by_columns(a[..., : tau.shape[-1]]), _by_columns(c)
    modes = [not left, _ADJOINT if adjoint else _AS_IS]
    _run("apply_q", a, modes, a, _vectors(tau), c, has_info=False)
    out.copy_(c)


@serves("_linalg_eigh")
def _eigh(outs: list[Tensor], a: Tensor, triangle: str, wants_vectors: bool) -> None:
    a, values = _by_columns(a), _vectors(outs[0])
    vectors, modes = a if wants_vectors else None, [0, _triangle(triangle.upper() == "U")]
    _check(_run("eigh", a, modes, a, None, values, vectors, 0, None, 0.0, 0.0), "linalg.eigh")
    _fill(outs, values, vectors)


@serves("linalg_eig", "linalg_eigvals", "_linalg_eigvals")
def _eig(outs: Any, a: Tensor) -> None:
    if not a.isfinite().all():
        raise RuntimeError("torch.linalg.eig: input tensor should not contain infs or NaNs.")
    outs = outs if isinstance(outs, list) else [outs]
    a, values = _by_columns(a), a.new_empty((*a.shape[:-1], 1), dtype=a.dtype.to_complex())
    vectors = _by_columns(a, dtype=values.dtype) if len(outs) > 1 else None
    _check(_run("eig", a, [1], a, values, None, vectors), "linalg.eig")
    _fill(outs, *(values, vectors)[: len(outs)])


@serves("_linalg_svd")
def _svd(outs: list[Tensor], a: Tensor, full: bool, wants_vectors: bool, driver: Any) -> None:
    a, values = _by_columns(a), _vectors(outs[1])
    u, vh = (_room(it) if wants_vectors else None for it in outs[::2])
    info = _run("svd", a, [], a, values, u, vh)
    _check(info.where(info < 2, -4), "linalg.svd")  # LAPACK's sign of an input that is not finite
    _fill(outs, u, values, vh)


@serves("linalg_polar")
def _polar(outs: list[Tensor], a: Tensor) -> None:
    u, values, vh = torch.linalg.svd(a, full_matrices=False)
    stretch = vh.mH * values.unsqueeze(-2) @ vh
    _fill(outs, u @ vh, (stretch + stretch.mH) / 2)


@serves("linalg_matrix_sqrth", checks_data=True)
def _square_root(out: Tensor, a: Tensor) -> None:
    values, vectors = torch.linalg.eigh(a)
    root = vectors * values.clamp_min(0).sqrt().unsqueeze(-2) @ vectors.mH
    out.copy_((root + root.mH) / 2)


@serves("linalg_lstsq", checks_data=True)
def _least_squares(outs: list[Tensor], a: Tensor, b: Tensor, cutoff: Any, driver: Any) -> None:
    """Every driver gets the shortest solution, by the SVD."""
    rows, columns = a.shape[-2:]
    b = b.unsqueeze(-1) if b.dim() == 1 or b.shape == a.shape[:-1] else b
    stack, epsilon = _stack_of(a, b), torch.finfo(a.dtype).eps
    if driver == "gels" or cutoff is None or cutoff < 0:
        cutoff = 0 if driver == "gels" else epsilon * (max(rows, columns) if cutoff is None else 1)
    x = _by_columns(torch.constant_pad_nd(b, (0, 0, 0, max(columns - rows, 0))), stack)
    values = a.new_zeros((*stack, min(rows, columns), 1), dtype=a.dtype.to_real())
    rank, work = a.new_zeros((*stack, 1, 1), dtype=torch.int64), _by_columns(a, stack)
    _check(_run("least_squares", work, [], float(cutoff), work, x, values, rank), "linalg.lstsq")
    residuals = x[..., columns:, :].abs().square().sum(-2)
    own = (..., *map(slice, a.shape[:-2]), slice(None), slice(None))
    rank, values = (it[(0,) * (it.dim() - a.dim())][own] for it in (rank, values))
    _fill(outs, x[..., :columns, :], residuals, rank, values)


@serves("linalg_matrix_exp")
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
