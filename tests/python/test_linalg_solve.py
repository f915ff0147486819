"""LU and Cholesky through LAPACK's names, held to their residuals and to OpenBLAS."""

import ctypes
import itertools

import numpy as np
import pytest
from linalg_support import (
    HARD_KINDS,
    QUERY,
    TYPES,
    adjoint,
    bits,
    check_no_worse_than_openblas,
    check_same_bits_everywhere,
    epsilon,
    hard_matrix,
    is_complex,
    leading,
    norm,
    openblas,
    ours,
    padded,
    random_matrix,
    real_type,
    stack_of,
    wide,
)

import isobit
from isobit._abi.solve import DeterminantArgs, InvertArgs, LuArgs
from isobit._library import check, get_function, precisions

pytestmark = [pytest.mark.linux, pytest.mark.parametrize("dtype", TYPES)]

SHAPES = [
    (1, 1),
    (6, 1),
    (1, 6),
    (3, 3),
    (4, 4),
    (7, 7),
    (17, 17),
    (90, 27),
    (27, 90),
    (77, 77),
    (259, 281),
]


def lu(a, lapack=ours, extra=0):
    a, pivots = padded(a, extra), np.zeros(min(a.shape), np.int32)
    return a, pivots, lapack("getrf", a.dtype, *a.shape, a, leading(a), pivots)


def lu_error(a, factors, pivots):
    steps, a = len(pivots), a.copy()
    for i, other in enumerate(pivots - 1):
        a[[i, other]] = a[[other, i]]
    lower = np.tril(factors[:, :steps], -1) + np.eye(len(a), steps, dtype=a.dtype)
    return norm(wide(lower) @ np.triu(factors[:steps]) - a) / norm(a)


def solve(a, b, lapack=ours, extra=0):
    a, b, pivots = padded(a, extra), padded(b, extra), np.zeros(len(a), np.int32)
    return b, lapack("gesv", a.dtype, *b.shape, a, leading(a), pivots, b, leading(b))


def solution_error(a, x, b):
    return norm(wide(a) @ x - b) / (norm(a) * norm(x))


def invert(a, lapack=ours, extra=0):
    x, pivots, _ = lu(a, lapack, extra)
    work = np.zeros(64 * len(a) + extra, a.dtype)
    assert lapack("getri", a.dtype, len(a), x, leading(x), pivots, work, len(work)) == 0
    return x


def condition(name, letter, factors, size):
    rcond, work = np.zeros(1, real_type(factors.dtype)), np.zeros(4 * len(factors), factors.dtype)
    given = len(factors), factors, leading(factors), float(size), rcond, work, work
    return ours(name, factors.dtype, letter, *given), rcond[0]


def definite(n, dtype):
    a = random_matrix((n, n + 3), dtype, n)
    return (a @ adjoint(a) + adjoint(a @ adjoint(a))) / 2 + np.eye(n, dtype=dtype)


def inside(uplo, n):
    return np.tri(n, dtype=bool) if uplo == "L" else np.tri(n, dtype=bool).T


def cholesky(uplo, a, lapack=ours, extra=0):
    """NaN stands wherever nothing may read."""
    a = padded(np.where(inside(uplo, len(a)), a, np.nan).astype(a.dtype), extra)
    if is_complex(a.dtype) and lapack is ours:
        np.fill_diagonal(a.imag, np.nan)
    return a, lapack("potrf", a.dtype, uplo, len(a), a, leading(a))


def cholesky_error(uplo, a, factor):
    lower = wide(np.tril(factor if uplo == "L" else adjoint(factor)))
    return norm(lower @ adjoint(lower) - a) / norm(a)


@pytest.mark.parametrize("shape", SHAPES)
def test_lu_has_a_small_residual_and_lapacks_pivots(dtype, shape):
    a = random_matrix(shape, dtype)
    factors, pivots, info = lu(a, extra=3)
    assert info == 0 and np.isnan(factors.base[len(a) :]).all()
    assert lu_error(a, factors, pivots) <= (2 + min(shape) / 10) * epsilon(dtype)
    assert np.array_equal(
        pivots[:90], lu(a, openblas)[1][:90]
    )  # later, near ties may go either way


def test_the_first_of_equal_pivots_wins(dtype):
    for first in range(0, 70, 3):
        a = np.ones((70, 1), dtype)
        a[first::5], a[first + 1 :: 7] = -2, 1 + 1j if is_complex(dtype) else 2
        assert lu(a)[1][0] == first + 1
    for n in 3, 4, 8, 40:  # the second choice is between rows that the first has reordered
        a = np.eye(n, dtype=dtype)
        a[0, 1], a[-1, 0] = 1, 2
        assert lu(a)[1][:2].tolist() == [n, 2]


@pytest.mark.parametrize(("n", "zeros"), [(1, [0]), (9, [8]), (60, [3, 40]), (4, [1, 2])])
def test_lu_goes_on_past_a_zero_pivot(dtype, n, zeros):
    a, b = random_matrix((n, n), dtype), random_matrix((n, 2), dtype)
    a[:, zeros] = 0
    factors, pivots, info = lu(a)
    assert info == zeros[0] + 1 == pivots[zeros[0]]
    assert n == 1 or lu_error(a, factors, pivots) <= n * epsilon(dtype)
    x, info = solve(a, b)
    assert info == zeros[0] + 1 and bits(x) == bits(b)
    assert ours("getri", dtype, n, factors, n, pivots, b, n) == info
    assert condition("gecon", "1", factors, 1) == (0, 0)


def test_pivots_need_no_reciprocals(dtype):
    a = np.array([[32, 64], [64, 16], [16, 32]], dtype)
    a *= 1 + 1j if is_complex(dtype) else 1
    for scale in np.finfo(dtype).smallest_subnormal, 2.0 ** (np.finfo(dtype).maxexp - 9):
        assert np.array_equal(np.tril(lu(a * scale)[0], -1), [[0, 0], [0.5, 0], [0.25, 0.5]])


@pytest.mark.parametrize("n", [1, 3, 4, 7, 16, 31, 47, 70])
def test_solutions_and_inverses_have_small_residuals(dtype, n):
    a, b, identity = (
        random_matrix((n, n), dtype),
        random_matrix((n, 3), dtype, 1),
        np.eye(n, dtype=dtype),
    )
    factors, pivots, _ = lu(a)
    for trans, read in ("N", a), ("T", a.T), ("C", adjoint(a)):
        x = padded(b)
        assert ours("getrs", dtype, trans, n, 3, factors, n, pivots, x, n) == 0
        assert solution_error(read, x, b) <= 2 * epsilon(dtype)
    almost = identity + np.eye(n, k=n - 1, dtype=dtype)
    for sides in b, identity, almost, almost.T:
        assert solution_error(a, solve(a, sides)[0], sides) <= 2 * epsilon(dtype)
    assert solution_error(a.T, invert(a).T, identity) <= 2 * epsilon(dtype)
    assert bits(solve(identity, identity)[0]) == bits(identity)


@pytest.mark.parametrize("uplo", "LU")
@pytest.mark.parametrize("n", [1, 5, 17, 33, 64, 100])
def test_cholesky_factors_solves_and_inverts_within_its_triangle(dtype, n, uplo):
    a, b = definite(n, dtype), random_matrix((n, 3), dtype)
    factor, info = cholesky(uplo, a)
    assert info == 0 and np.array_equal(np.isfinite(factor), inside(uplo, n))
    assert cholesky_error(uplo, a, factor) <= 2 * epsilon(dtype)
    x, same = padded(b), padded(b)
    assert ours("potrs", dtype, uplo, n, 3, factor, n, x, n) == 0
    assert ours("posv", dtype, uplo, n, 3, padded(a), n, same, n) == 0
    assert bits(x) == bits(same) and solution_error(a, x, b) <= 2 * epsilon(dtype)
    assert ours("potri", dtype, uplo, n, factor, n) == 0 and not factor.diagonal().imag.any()
    assert np.array_equal(np.isfinite(factor), inside(uplo, n))
    inverse = np.where(inside(uplo, n), factor, adjoint(factor))
    assert solution_error(a, inverse, np.eye(n)) <= 2 * epsilon(dtype)


@pytest.mark.parametrize("uplo", "LU")
@pytest.mark.parametrize("n", [1, 5, 17, 70])
def test_a_triangle_times_its_adjoint_stays_within_it(dtype, n, uplo):
    t = np.where(inside(uplo, n), random_matrix((n, n), dtype), 0)
    expected = adjoint(wide(t)) @ t if uplo == "L" else wide(t) @ adjoint(t)
    a = padded(np.where(inside(uplo, n), t, np.nan), 2)
    assert ours("lauum", dtype, uplo, n, a, leading(a)) == 0 and not a.diagonal().imag.any()
    assert np.array_equal(np.isfinite(a), inside(uplo, n))
    assert norm((a - expected)[inside(uplo, n)]) <= 2 * epsilon(dtype) * norm(expected)
    assert ours("lauum", dtype, uplo, 0, a, 1) == 0 and ours("lauum", dtype, uplo, n, a, 0) == -4


@pytest.mark.parametrize("value", [0, -1, np.nan])
def test_cholesky_names_the_first_minor_that_fails(dtype, value):
    for uplo, at in itertools.product("LU", [0, 9, 70, 149]):
        a = definite(150, dtype)
        a[at, at] = value
        factor, info = cholesky(uplo, a)
        assert info == at + 1
        assert not at or cholesky_error(uplo, a[:at, :at], factor[:at, :at]) <= 2 * epsilon(dtype)


@pytest.mark.parametrize("kind", HARD_KINDS)
def test_errors_are_no_worse_than_openblass(dtype, kind):
    n, identity = 90, np.eye(90, dtype=dtype)
    general = [hard_matrix(kind, (n, n), dtype, seed) for seed in range(2)]
    shift = (kind == "rank-deficient") * 100 * epsilon(dtype) * identity
    hermitian = [
        hard_matrix(kind, (n, n), dtype, seed, hermitian=True) + shift for seed in range(2)
    ]

    def of_cholesky_inverse(a, lapack):
        x = cholesky("L", a, lapack)[0]
        assert lapack("potri", dtype, "L", n, x, n) == 0
        return solution_error(a, np.where(inside("L", n), x, adjoint(x)), identity)

    def of_cholesky_solution(a, lapack):
        x = padded(a[:, :4])
        assert lapack("posv", dtype, "L", n, 4, padded(a), n, x, n) == 0
        return solution_error(a, x, a[:, :4])

    for matrices, error in (
        (hermitian, of_cholesky_inverse),
        (hermitian, of_cholesky_solution),
        (general, lambda a, it: lu_error(a, *lu(a, it)[:2])),
        (general, lambda a, it: solution_error(a, solve(a, identity, it)[0], identity)),
        (general, lambda a, it: solution_error(a.T, invert(a, it).T, identity)),
        (hermitian, lambda a, it: cholesky_error("L", a, cholesky("L", a, it)[0])),
    ):
        check_no_worse_than_openblas(lambda it, i, f=error, a=matrices: f(a[i], it), dtype, 2)


def test_conditions_are_estimated_at_any_scale(dtype):
    a, limits = random_matrix((40, 40), dtype), np.finfo(dtype)
    a[3] *= 100
    for scale in 1, limits.max / 2**14, limits.smallest_normal * 2**10:
        for name, letter, order, given in [
            ("gecon", "1", 1, a),
            ("gecon", "I", np.inf, a),
            ("pocon", "U", 1, definite(40, dtype)),
        ]:
            factors = (lu(given * scale) if name == "gecon" else cholesky("U", given * scale))[0]
            info, rcond = condition(name, letter, factors, np.linalg.norm(given, order) * scale)
            exact = 1 / np.linalg.cond(given.astype(complex), order).real
            assert info == 0 and 0.99 * exact <= rcond <= 3 * exact


@pytest.mark.parametrize("letter", "1I")
def test_gecon_leaves_the_near_null_vector_that_latdf_reads(dtype, letter):
    n = 12
    a = hard_matrix("graded", (n, n), dtype)
    factors, norm = lu(a)[0], np.linalg.norm(a, 1 if letter == "1" else np.inf)
    rcond, work = np.zeros(1, real_type(dtype)), np.zeros(4 * n, dtype)
    assert ours("gecon", dtype, letter, n, factors, n, float(norm), rcond, work, work.copy()) == 0
    product = wide(np.tril(factors, -1) + np.eye(n, dtype=dtype)) @ wide(np.triu(factors))
    image = (product if letter == "1" else adjoint(product)) @ work[n : 2 * n]
    assert abs(work[n : 2 * n]).sum() == pytest.approx(1, 1e-5)
    assert abs(image).sum() == pytest.approx(rcond[0] * norm, 0.5, abs=0)


@pytest.mark.parametrize("value", [np.nan, -np.nan, np.inf])
def test_what_is_not_finite_spreads_as_the_one_nan(dtype, value):
    a = random_matrix((60, 60), dtype)
    a[7:9, 5] = value
    factors, pivots, info = lu(a)
    assert info == 0 and (pivots > np.arange(60)).all() and (pivots <= 60).all()
    parts = factors.ravel().view(real_type(dtype))
    assert set(bits(*parts[np.isnan(parts)])) == set(bits(parts.dtype.type(np.nan)))
    info, rcond = condition("gecon", "1", factors, 1)
    assert info == 1 and np.isnan(rcond)
    assert condition("gecon", "1", factors, abs(value))[0] == -5


def test_small_calls_have_the_librarys_bits(dtype):
    """Under any override of the settings, the drop-in does not use its own kernels."""

    def everything():
        for n, value in itertools.product([1, 2, 3, 4, 6, 8, 13, 16, 32], [1, 0, -np.nan, np.inf]):
            a, hermitian = np.round(random_matrix((n, n), dtype)), definite(n, dtype)
            b = random_matrix((n, 1 + n % 3), dtype)
            a[n // 2, n // 3] = hermitian[n // 2, n // 3] = b[n // 2, 0] = value
            factors, pivots, _ = lu(a)
            x, y, z = padded(b), padded(b), padded(b)
            ours("getrs", dtype, "N", *b.shape, factors, n, pivots, x, n)
            ours("posv", dtype, "L", *b.shape, hermitian := padded(hermitian), n, y, n)
            ours("trtrs", dtype, "U", "C", "N", *b.shape, factors, n, z, n)
            yield from (factors, pivots, x, y, z, hermitian, *solve(a, b))

    check_same_bits_everywhere(lambda: list(everything()))


@pytest.mark.parametrize("n", [290, pytest.param(1700, marks=pytest.mark.long)])
def test_the_bits_depend_on_the_values_alone(dtype, n):
    a, hermitian = random_matrix((n, n), dtype), definite(n, dtype)

    def everything(extra=0):
        return (
            *lu(a[: n - 20], extra=extra),
            *solve(a, np.eye(n, dtype=dtype), extra=extra),
            invert(a, extra=extra),
            *(cholesky(uplo, hermitian, extra=extra)[0] for uplo in "LU"),
        )

    assert bits(*everything()) == bits(*everything(5))
    check_same_bits_everywhere(everything, reference=False)
    with isobit.using(threads=3):
        x = solve(a, hermitian)[0][:, :2]
        assert isobit.last_run().threads > 1
    assert solution_error(a, x, hermitian[:, :2]) <= 10 * epsilon(dtype)


def test_empty_sizes_queries_and_bad_pivots(dtype):
    a, pivots = random_matrix((4, 4), dtype), np.array([1, 2, 5, 4], np.int32)
    before, work = bits(a), np.zeros(4, dtype)
    assert ours("getrf", dtype, 0, 4, a, 1, pivots) == ours("getrf", dtype, 4, 0, a, 4, pivots) == 0
    assert ours("gesv", dtype, 0, 4, a, 1, pivots, a, 1) == ours("potrf", dtype, "L", 0, a, 1) == 0
    assert condition("pocon", "L", a[:0, :0], 0) == (0, 1)
    assert ours("getri", dtype, 4, a, 4, pivots, work, QUERY) == 0 and work[0] == 4
    assert ours("getri", dtype, 4, a, 4, pivots, work, 3) == -6
    assert ours("getri", dtype, 4, a, 4, pivots, work, 4) == -4
    assert ours("getrs", dtype, "N", 4, 1, a, 4, pivots, work, 4) == -6
    assert bits(a) == before


def call(name, args_type, dtype, count, **operands):
    given = {key: stack_of(it) if np.ndim(it) == 3 else it for key, it in operands.items()}
    args = args_type(precision=precisions()[np.dtype(dtype)], count=count, **given)
    check(get_function(name)(ctypes.byref(args)))


def test_a_stacks_determinants_neither_overflow_nor_underflow(dtype):
    a, powers = np.ascontiguousarray(random_matrix((4, 9, 9), dtype)), np.array([0, 100, -100, 0])
    a[3, 2] = 0
    expected = np.linalg.det(a.astype(complex))
    a *= 2.0 ** powers[:, None, None]
    pivots, info = np.zeros((4, 1, 9), np.int64), np.zeros(4, np.int64)
    significand, exponent = np.zeros((4, 1, 1), dtype), np.zeros((4, 1, 1), np.int64)
    call("isobit_lu", LuArgs, dtype, 4, a=a, pivots=pivots, info=info.ctypes.data)
    results = {"significand": significand, "exponent": exponent}
    call("isobit_lu_determinant", DeterminantArgs, dtype, 4, a=a, pivots=pivots, **results)
    assert info.tolist() == [0, 0, 0, 3]
    found = significand.ravel() * 2.0 ** (exponent.ravel() - 9 * powers)
    assert np.allclose(found, expected, rtol=100 * epsilon(dtype), atol=0)


def test_bad_operands_are_refused(dtype):
    a, pivots, info = np.ones((1, 3, 4), dtype), np.ones((1, 1, 3), np.int64), np.zeros(1, np.int64)
    given = {"a": a, "pivots": pivots, "info": info.ctypes.data}
    with pytest.raises(ValueError, match="A is 4 x 3, but the call needs 4 x 4"):
        call("isobit_lu", LuArgs, dtype, 1, b=a.copy(), **given)
    with pytest.raises(ValueError, match="info is a null pointer"):
        call("isobit_lu", LuArgs, dtype, 1, a=a, pivots=pivots)
    with pytest.raises(ValueError, match="factors 4 are unknown"):
        call("isobit_invert", InvertArgs, dtype, 1, factors=4, **given)
    assert (a == 1).all()
