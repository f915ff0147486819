"""QR through LAPACK's names, held to its residuals and to OpenBLAS."""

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
    departure_from_orthogonality,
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
    wide,
)

import isobit

pytestmark = [pytest.mark.linux, pytest.mark.parametrize("dtype", TYPES)]

SHAPES = [(1, 1), (5, 1), (1, 5), (7, 7), (24, 9), (25, 25), (40, 67), (150, 41), (133, 101)]
SHAPES += [(4, 4), (6, 6), (171, 40)]
LWORK = 40_000


def adjoint_letter(dtype):
    return "C" if is_complex(dtype) else "T"


def factor(lapack, a, pivots=None, extra=0, lwork=LWORK):
    a, tau, work = padded(a, extra), np.zeros(min(a.shape), a.dtype), np.zeros(lwork, a.dtype)
    given = a.dtype, *a.shape, a, leading(a)
    if pivots is None:
        assert lapack("geqrf", *given, tau, work, lwork) == 0
    else:
        rwork = [np.zeros(2 * a.shape[1], real_type(a.dtype))] * is_complex(a.dtype)
        assert lapack("geqp3", *given, pivots, tau, work, lwork, *rwork) == 0
    return a, tau


def form(lapack, factors, tau, columns, extra=0):
    q = padded(np.full((len(factors), columns), np.nan, tau.dtype), extra)
    q[:, : len(tau)] = factors[:, : len(tau)]
    work = np.zeros(LWORK, tau.dtype)
    assert lapack("orgqr/ungqr", q.dtype, *q.shape, len(tau), q, leading(q), tau, work, LWORK) == 0
    return q


def apply(side, trans, factors, tau, c, extra=0):
    c, work = padded(c, extra), np.zeros(LWORK, c.dtype)
    given = side, trans, *c.shape, len(tau), factors, leading(factors), tau, c, leading(c)
    assert ours("ormqr/unmqr", c.dtype, *given, work, LWORK) == 0
    return c


def solve(lapack, trans, a, b, extra=0):
    x = padded(np.full((max(a.shape), b.shape[1]), np.nan, a.dtype), extra)
    x[: len(b)] = b
    a, work = padded(a, extra), np.zeros(LWORK, a.dtype)
    given = trans, *a.shape, b.shape[1], a, leading(a), x, leading(x), work, LWORK
    return lapack("gels", a.dtype, *given), a, x


def backward_error(lapack, a, pivots=None):
    factors, tau = factor(lapack, a, pivots)
    q = form(lapack, factors, tau, len(tau))
    permuted = a if pivots is None else a[:, pivots - 1]
    return norm(wide(q) @ wide(np.triu(factors[: len(tau)])) - permuted) / norm(a)


def test_the_factors_are_lapacks(dtype):
    for shape in SHAPES:
        a = random_matrix(shape, dtype)
        for own, peer in zip(factor(ours, a), factor(openblas, a), strict=True):
            assert norm(own - peer) <= 300 * epsilon(dtype) * norm(peer), shape


def test_q_is_unitary_at_any_width(dtype):
    for m, n in SHAPES:
        factors, tau = factor(ours, random_matrix((m, n), dtype))
        for columns in {len(tau), (len(tau) + m) // 2, m}:
            q = form(ours, factors, tau, columns)
            assert norm(q - form(openblas, factors, tau, columns)) <= 4 * m * epsilon(dtype)
        assert departure_from_orthogonality(q) <= 4 * m * epsilon(dtype)


def test_q_is_applied_on_either_side_and_its_reflectors_are_only_read(dtype):
    for (m, n), vectors in itertools.product(SHAPES, (1, 6, 7, 45)):
        factors, tau = factor(ours, random_matrix((m, n), dtype))
        q = form(openblas, factors, tau, m)
        factors[np.triu_indices(m, 0, n)] = np.nan
        before, c = bits(factors), random_matrix((m, vectors), dtype, 1)
        for trans, read in ("N", q), (adjoint_letter(dtype), adjoint(q)):
            tolerance = 30 * epsilon(dtype) * norm(c)
            assert norm(apply("L", trans, factors, tau, c) - read @ c) <= tolerance
            assert norm(apply("R", trans, factors, tau, c.T) - c.T @ read) <= tolerance
        assert bits(factors) == before


@pytest.mark.parametrize("kind", HARD_KINDS)
@pytest.mark.parametrize("pivoted", [False, True])
def test_backward_errors(dtype, kind, pivoted):
    def error(lapack, seed):
        pivots = np.zeros(50, np.int32) if pivoted else None
        return backward_error(lapack, hard_matrix(kind, (70, 50), dtype, seed), pivots)

    check_no_worse_than_openblas(error, dtype)


@pytest.mark.parametrize("kind", HARD_KINDS)
@pytest.mark.parametrize("shape", [(40, 30), (170, 40)])
def test_errors_of_q_and_of_solutions(dtype, kind, shape):
    def of_q(lapack, seed):
        factors, tau = factor(lapack, hard_matrix(kind, shape, dtype, seed))
        return departure_from_orthogonality(form(lapack, factors, tau, len(tau)))

    def of_solution(lapack, seed):
        a = hard_matrix(kind, shape, dtype, seed)
        b = a @ random_matrix((shape[1], 8), dtype, seed)
        x = solve(lapack, "N", a, b)[2][: shape[1]]
        return norm(wide(a) @ x - b) / (norm(a) * norm(x))

    for error_of in of_q, of_solution:
        check_no_worse_than_openblas(error_of, dtype)


@pytest.mark.parametrize("n", [40, 70])
def test_the_backward_error_of_equal_elements(dtype, n):
    def error(lapack, seed):
        return backward_error(lapack, np.full((n, n), [1, 3, 0.7][seed], dtype))

    check_no_worse_than_openblas(error, dtype)


@pytest.mark.parametrize("n", [3, 4, 5, 6])
def test_small_squares_have_the_reference_bits(dtype, n):
    def both_steps(a):
        factors, tau = factor(ours, a, extra=1)
        return factors, tau, form(ours, factors, tau, n, extra=1)

    a = random_matrix((n, n), dtype)
    awkward = [np.triu(a), a * np.finfo(dtype).smallest_normal, a * (np.finfo(dtype).max / 16)]
    awkward += [np.where(a == a[0, j], np.nan, a).astype(dtype) for j in (0, -1)]
    for it in a, *awkward:
        check_same_bits_everywhere(lambda it=it: both_steps(it))


def test_threads_share_strips_with_the_same_bits(dtype):
    def both_steps(shape):
        factors, tau = factor(ours, random_matrix(shape, dtype))
        return factors, tau, form(ours, factors, tau, shape[0])

    for shape in (150, 101), (101, 150):
        check_same_bits_everywhere(lambda it=shape: both_steps(it), reference=False)


@pytest.mark.parametrize("n", [40, 120])
def test_the_backward_error_of_nearly_parallel_columns(dtype, n):
    def error(lapack, seed):
        a = random_matrix((n, 3), dtype, seed) @ random_matrix((3, n), dtype, 9 + seed)
        return backward_error(lapack, a)

    check_no_worse_than_openblas(error, dtype)


def test_pivoting_takes_the_longest_column_after_the_fixed_ones(dtype):
    for m, n in SHAPES:
        a, marks = hard_matrix("graded", (m, n), dtype), np.zeros(n, np.int32)
        marks[3::11] = 7
        fixed, pivots = np.flatnonzero(marks), marks.copy()
        r = wide(np.triu(factor(ours, a, pivots)[0]))
        assert sorted(pivots) == list(range(1, n + 1))
        assert list(pivots[: len(fixed)] - 1) == list(fixed)
        for k in range(len(fixed), min(m, n)):
            assert (abs(r[k:, k:]) ** 2).sum(0).max() <= 1.05 * abs(r[k, k]) ** 2
        assert backward_error(ours, a, marks) <= 10 * epsilon(dtype)


def test_of_columns_that_tie_the_first_is_the_pivot(dtype):
    pivots = np.zeros(5, np.int32)
    factor(ours, np.diag([1, 2, 2, 1, 2]).astype(dtype), pivots)
    assert list(pivots[:3]) == [2, 3, 5]


def test_systems_of_full_rank_have_lapacks_solutions_and_factors(dtype):
    for shape, trans in itertools.product([*SHAPES, (270, 400)], ("N", adjoint_letter(dtype))):
        a = random_matrix(shape, dtype) + 9 * np.eye(*shape, dtype=dtype)
        b = random_matrix((shape[trans != "N"], 9), dtype, 1)
        (info, *own), (_, *peer) = solve(ours, trans, a, b), solve(openblas, trans, a, b)
        assert info == 0
        for got, expected in zip(own, peer, strict=True):
            assert norm(got - expected) <= 1000 * epsilon(dtype) * norm(expected)


def test_a_zero_on_the_diagonal_is_told_and_a_zero_matrix_gives_zeros(dtype):
    a, b = random_matrix((9, 4), dtype), random_matrix((9, 2), dtype)
    a[:, 2] = 0
    assert solve(ours, "N", a, b)[0] == 3
    info, _, x = solve(ours, "N", 0 * a, b)
    assert info == 0 and not x.any()


def test_scaling_by_a_power_of_two_changes_no_digit(dtype):
    limits = np.finfo(dtype)
    a, b = random_matrix((40, 30), dtype), random_matrix((40, 2), dtype, 1)
    (factors, tau), x = factor(ours, a), solve(ours, "N", a, b)[2]
    for exponent in limits.maxexp - 8, limits.minexp + 3 * limits.nmant // 2:
        scale = np.ldexp(limits.dtype.type(1), exponent)
        scaled, same_tau = factor(ours, a * scale)
        assert np.array_equal(np.triu(scaled), np.triu(factors) * scale)
        assert np.array_equal(same_tau, tau)
        assert np.array_equal(solve(ours, "N", a * scale, b * scale)[2][:30], x[:30])


def test_a_subnormal_column_still_gives_a_unitary_q(dtype):
    a = np.round(20 * random_matrix((6, 1), dtype)) * np.finfo(dtype).smallest_subnormal
    assert departure_from_orthogonality(form(ours, *factor(ours, a), 6)) <= 10 * epsilon(dtype)


@pytest.mark.parametrize("value", [np.nan, -np.nan, np.inf])
def test_what_is_not_finite_spreads_as_the_one_nan(dtype, value):
    a = random_matrix((45, 40), dtype)
    a[7, 5] = value
    for pivots in None, np.zeros(40, np.int32):
        parts = factor(ours, a, pivots)[0].ravel().view(real_type(dtype))
        assert set(bits(*parts[np.isnan(parts)])) == set(bits(parts.dtype.type(np.nan)))


def everything(a, extra=0, lwork=LWORK):
    factors, tau = factor(ours, a, None, extra, lwork)
    pivots = np.zeros(a.shape[1], np.int32)
    return (
        *factor(ours, a, pivots, extra, lwork),
        pivots,
        form(ours, factors, tau, len(a), extra),
        apply("L", "N", factors, tau, a, extra),
        apply("R", "N", factors, tau, a.T, extra),
        solve(ours, "N", a, a[:, :9], extra)[2],
    )


def test_the_bits_depend_on_the_values_alone(dtype):
    a = random_matrix((290, 230), dtype)
    assert bits(*everything(a)) == bits(*everything(a, 5, 3 * 230 + 1))
    check_same_bits_everywhere(lambda: everything(a), reference=False)
    with isobit.using(threads=3):
        factor(ours, a)
        assert isobit.last_run().threads == 3 or isobit.last_run().backend == "reference"


def test_a_query_computes_nothing_and_gives_enough(dtype):
    a, work = random_matrix((9, 6), dtype), np.zeros(1, dtype)
    before = bits(a)
    assert ours("geqrf", dtype, 9, 6, a, 9, np.zeros(6, dtype), work, QUERY) == 0
    assert bits(a) == before and work[0] == 6
    assert ours("geqrf", dtype, 9, 6, a, 9, np.zeros(6, dtype), work, 5) == -7
    assert ours("geqrf", dtype, 0, 6, a, 1, work, work, 1) == 0
