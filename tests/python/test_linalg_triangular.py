"""Triangles through BLAS's and LAPACK's names, held to their residuals and to OpenBLAS."""

import itertools

import numpy as np
import pytest
from linalg_support import (
    HARD_KINDS,
    TYPES,
    bits,
    check_no_worse_than_openblas,
    check_same_bits_everywhere,
    epsilon,
    hard_matrix,
    is_complex,
    leading,
    norm,
    ours,
    padded,
    random_matrix,
    real_type,
    wide,
)

import isobit

pytestmark = [pytest.mark.linux, pytest.mark.parametrize("dtype", TYPES)]

FORMS = list(itertools.product("LR", "LU", "NTC", "NU"))


def make_triangle(n, dtype, uplo, diag):
    """Well conditioned: as it is stored, with NaN where nothing may read, and as it is meant."""
    a = random_matrix((n, n), dtype, n) / n + 2 * np.eye(n, dtype=dtype)
    np.fill_diagonal(a, 1 if diag == "U" else a.diagonal() + random_matrix((n,), dtype) / 4)
    inside = np.tri(n, dtype=bool) if uplo == "L" else np.tri(n, dtype=bool).T
    read = inside & ~(np.eye(n, dtype=bool) & (diag == "U"))
    return np.where(read, a, np.nan).astype(dtype), np.where(inside, a, 0).astype(dtype)


def as_read(a, trans):
    return {"N": a, "T": a.T, "C": a.conj().T}[trans]


def sweep(name, form, a, b, alpha=1, extra=0, lapack=ours):
    a, b = padded(a, extra), padded(b, extra)
    lapack(name, b.dtype, *form, *b.shape, b.dtype.type(alpha), a, leading(a), b, leading(b))
    assert np.isnan(b.base[len(b) :]).all()
    return b


def invert(uplo, diag, a, extra=0):
    a = padded(a, extra)
    return a, ours("trtri", a.dtype, uplo, diag, len(a), a, leading(a))


def condition(kind, uplo, diag, a):
    a, rcond, work = padded(a), np.zeros(1, real_type(a.dtype)), np.zeros(3 * len(a) + 1, a.dtype)
    assert ours("trcon", a.dtype, kind, uplo, diag, len(a), a, leading(a), rcond, work, work) == 0
    return rcond[0]


@pytest.mark.parametrize(("n", "count"), [(1, 1), (5, 3), (13, 70), (43, 1), (43, 21), (270, 2)])
def test_every_form_has_a_small_residual_in_each_element(dtype, n, count):
    alpha = dtype(0.75 - 0.5j if is_complex(dtype) else -0.75)
    for form in FORMS:
        side, uplo, trans, diag = form
        stored, meant = make_triangle(n, dtype, uplo, diag)
        b = random_matrix((n, count) if side == "L" else (count, n), dtype)
        x, product = (sweep(name, form, stored, b, alpha, 3) for name in ("trsm", "trmm"))
        t = as_read(wide(meant), trans)
        if side == "R":
            t, b, x, product = t.T, b.T, x.T, product.T
        sizes = abs(t).astype(float) * 10 * epsilon(dtype)
        assert (abs(t @ x - alpha * wide(b)) <= sizes @ abs(x)).all(), form
        assert (abs(t @ b * alpha - product) <= sizes @ abs(b)).all(), form


@pytest.mark.parametrize("kind", HARD_KINDS)
def test_a_solution_is_no_worse_than_openblass(dtype, kind):
    def error(lapack, seed):
        a = np.linalg.qr(hard_matrix(kind, (150, 150), dtype, seed), "r")
        b = a @ random_matrix((150, 4), dtype, seed)
        x = sweep("trsm", "LUNN", a, b, lapack=lapack)
        return norm(wide(a) @ x - b) / norm(abs(a) @ abs(x))

    check_no_worse_than_openblas(error, dtype)


def test_a_right_hand_side_does_not_depend_on_the_others(dtype):
    b = random_matrix((300, 131), dtype)
    for name, form in itertools.product(["trsm", "trmm"], FORMS[::2]):
        stored = make_triangle(300, dtype, form[1], "N")[0]
        turn = (lambda it: it) if form[0] == "L" else np.transpose
        whole = turn(sweep(name, form, stored, turn(b)))
        for some in slice(0, 1), slice(7, 9), slice(100, 111):
            assert bits(turn(sweep(name, form, stored, turn(b[:, some])))) == bits(whole[:, some])


def test_the_bits_depend_on_the_values_alone(dtype):
    b, stored = random_matrix((281, 281), dtype), make_triangle(281, dtype, "U", "N")[0]

    def everything(extra=0):
        pairs = itertools.product(["trsm", "trmm"], ["LUNN", "RUCN"])
        return [sweep(*it, stored, b, 2, extra) for it in pairs] + [
            invert("U", "N", stored, extra)[0]
        ]

    assert bits(*everything()) == bits(*everything(5))
    check_same_bits_everywhere(everything, reference=False)
    with isobit.using(threads=3):
        sweep("trsm", "LUNN", stored, b)
        assert isobit.last_run().threads == 3


def test_a_diagonal_without_a_reciprocal_still_divides(dtype):
    limits = np.finfo(dtype)
    for size, count in itertools.product([limits.smallest_subnormal * 48, limits.max], [1, 9]):
        a = np.diag(np.full(7, size, dtype) * dtype(1 - 1j if is_complex(dtype) else 1))
        x = sweep("trsm", "LLNN", a, np.repeat(a.diagonal()[:, None], count, 1))
        assert (x == 1).all()


def test_what_is_not_finite_reaches_only_what_depends_on_it(dtype):
    stored, b = make_triangle(20, dtype, "L", "N")[0], random_matrix((20, 5), dtype)
    b[10, 3] = np.inf
    for name in "trsm", "trmm":
        spoilt = np.argwhere(~np.isfinite(sweep(name, "LLNN", stored, b)))
        assert spoilt.tolist() == [[i, 3] for i in range(10, 20)]


def test_with_alpha_zero_nothing_is_read(dtype):
    a = np.full((4, 4), np.nan, dtype)
    for name in "trsm", "trmm":
        assert bits(sweep(name, "RUNN", a, a, 0)) == bits(np.zeros_like(a))


@pytest.mark.parametrize("n", [0, 1, 9, 33, 90])
def test_an_inverse_stays_in_its_triangle(dtype, n):
    for uplo, diag in itertools.product("LU", "NU"):
        stored, meant = make_triangle(n, dtype, uplo, diag)
        stored[np.isnan(stored)] = -np.nan
        x, info = invert(uplo, diag, stored)
        assert info == 0 and np.array_equal(np.isnan(x), np.isnan(stored))
        assert bits(x[np.isnan(x)]) == bits(stored[np.isnan(x)])
        x = np.where(np.isnan(x), meant, x)
        assert norm(wide(x) @ meant - np.eye(n)) <= 2 * n * epsilon(dtype)


def test_a_zero_on_the_diagonal_is_named_and_changes_nothing(dtype):
    a, b = padded(make_triangle(9, dtype, "U", "N")[0]), random_matrix((9, 2), dtype)
    a[[4, 6], [4, 6]] = 0
    before = bits(a, b)
    assert ours("trtrs", dtype, "U", "N", "N", 9, 2, a, 9, b, 9) == 5
    assert ours("trtri", dtype, "U", "N", 9, a, 9) == 5
    assert bits(a, b) == before and condition("1", "U", "N", a) == 0
    assert ours("trtrs", dtype, "U", "N", "U", 9, 2, a, 9, b, 9) == 0 and bits(a, b) != before


def test_the_condition_is_estimated_in_either_norm(dtype):
    for (kind, order), uplo, diag in itertools.product([("O", 1), ("I", np.inf)], "LU", "NU"):
        stored, meant = make_triangle(30, dtype, uplo, diag)
        for it in stored, meant:  # so that the two norms differ
            it[(-1, slice(-1)) if uplo == "L" else (0, slice(1, None))] = 50
        exact = 1 / np.linalg.cond(meant.astype(complex), order).real
        assert 0.999 * exact <= condition(kind, uplo, diag, stored) <= 3 * exact


def test_the_condition_does_not_overflow(dtype):
    limits, ones = np.finfo(dtype), np.triu(np.ones((8, 8), dtype))
    for scale in limits.max / 2, limits.smallest_normal, limits.smallest_subnormal * 4:
        assert condition("1", "U", "N", ones * scale) == pytest.approx(
            condition("1", "U", "N", ones)
        )
    spread = np.diag(np.array([limits.max / 4, limits.eps**-2], dtype))
    spread[0, 1] = spread[0, 0]
    exact = float(spread[1, 1].real) / float(spread[0, 0].real) / 2
    assert 0.999 * exact <= condition("1", "U", "N", spread) <= 3 * exact
    growing = np.eye(200, dtype=dtype) - 1e3 * np.eye(200, k=1, dtype=dtype)
    assert condition("1", "U", "N", growing) == 0
    growing[3, 9] = np.nan
    assert np.isnan(condition("1", "U", "N", growing))
