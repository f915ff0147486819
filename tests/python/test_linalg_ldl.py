"""The symmetric and Hermitian indefinite factorization, through the drop-in."""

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
    in_triangle,
    leading,
    norm,
    openblas,
    ours,
    padded,
    random_matrix,
    real_type,
    wide,
)

pytestmark = pytest.mark.linux
KINDS = [(dtype, "sy") for dtype in TYPES] + [(dtype, "he") for dtype in TYPES[2:]]
each_kind = pytest.mark.parametrize(("dtype", "kind"), KINDS)
each_triangle = pytest.mark.parametrize("uplo", "LU")


def mirrored(a, kind):
    return adjoint(a) if kind == "he" else a.T


def indefinite(n, dtype, kind, seed=0):
    a = random_matrix((n, n), dtype, seed)
    return a + mirrored(a, kind)


class Factors:
    """What it must not read holds NaN."""

    def __init__(self, a, kind, uplo, lapack=ours, extra=0, lwork=None):
        self.kind, self.uplo, self.n = kind, uplo, len(a)
        self.a = padded(np.where(in_triangle(self.n, uplo), a, a.dtype.type(np.nan)), extra)
        if kind == "he" and lapack is ours:
            self.a.imag[np.diag_indices(self.n)] = np.nan
        self.pivots, self.work = np.zeros(self.n, np.int32), np.zeros(64 * self.n + 1, a.dtype)
        self.info = self.call(lapack, "trf", self.a, self.work, lwork or len(self.work))

    def call(self, lapack, step, a, *rest, sides=()):
        head = self.uplo, self.n, *sides, a, leading(a), self.pivots
        return lapack(self.kind + step, a.dtype, *head, *rest)

    def solve(self, b, lapack=ours):
        x = padded(b, leading(self.a) - self.n)
        assert self.call(lapack, "trs", self.a, x, leading(x), sides=[x.shape[1]]) == 0
        return x

    def invert(self, lapack=ours):
        x = padded(self.a, leading(self.a) - self.n)
        info = self.call(lapack, "tri", x, self.work)
        assert np.isnan(x[~in_triangle(self.n, self.uplo)]).all()
        return np.where(in_triangle(self.n, self.uplo), x, mirrored(x, self.kind)), info

    def estimate(self, size):
        result, iwork = np.zeros(1, real_type(self.a.dtype)), np.zeros(self.n, np.int32)
        more = [iwork] * (self.a.dtype.kind == "f")
        assert self.call(ours, "con", self.a, float(size), result, self.work, *more) == 0
        return result[0]

    def product(self):
        """Undoes the steps, from the last. The upper triangle is the lower one reversed."""
        f, pivots, n = wide(self.a), self.pivots.astype(int), self.n
        if self.uplo == "U":
            f, pivots = f[::-1, ::-1], np.sign(pivots[::-1]) * (n + 1 - abs(pivots[::-1]))
        a, end = np.zeros_like(f), n
        while end:
            start = end - 1 - (pivots[end - 1] < 0)
            own, rest = slice(start, end), slice(end, n)
            d = np.tril(f[own, own]) + mirrored(np.tril(f[own, own], -1), self.kind)
            a[own, own], a[rest, own] = d, f[rest, own] @ d
            a[own, rest] = mirrored(a[rest, own], self.kind)
            a[rest, rest] += a[rest, own] @ mirrored(f[rest, own], self.kind)
            pair = [end - 1, abs(pivots[start]) - 1]
            a[pair], end = a[pair[::-1]], start
            a[:, pair] = a[:, pair[::-1]]
        return a[::-1, ::-1] if self.uplo == "U" else a


def solution_error(a, x, b):
    return norm(wide(a) @ wide(x) - b) / (norm(a) * norm(x))


@each_kind
@each_triangle
@pytest.mark.parametrize("n", [1, 2, 3, 10, 49, 66, 135])
def test_factors_solutions_inverses_and_conditions(dtype, kind, uplo, n):
    a, unit = indefinite(n, dtype, kind, n), epsilon(dtype)
    f = Factors(a, kind, uplo)
    assert f.info == 0 and np.isnan(f.a[~in_triangle(n, uplo)]).all()
    assert norm(f.product() - a) <= (2 + n / 4) * unit * norm(a)
    for sides in 1, 4, 7:
        b = random_matrix((n, sides), dtype, 1)
        assert solution_error(a, f.solve(b), b) <= 4 * unit
    inverse, info = f.invert()
    assert info == 0 and solution_error(a, inverse, np.eye(n)) <= (4 + n / 8) * unit
    assert np.array_equal(inverse, mirrored(inverse, kind))
    size, inverse_size = (abs(it).sum(axis=0).max() for it in (a, inverse))
    assert 0.99 <= f.estimate(size) * size * inverse_size <= 4


@each_kind
@each_triangle
def test_openblas_chooses_the_same_pivots_and_can_use_the_factors(dtype, kind, uplo):
    ties = np.ones((6, 6), dtype) - np.eye(6, dtype=dtype)
    for a in indefinite(60, dtype, kind), ties:
        f, b = Factors(a, kind, uplo), random_matrix((len(a), 2), dtype)
        assert f.pivots.tolist() == Factors(a, kind, uplo, openblas).pivots.tolist()
        assert (f.pivots < 0).any()
        assert solution_error(a, f.solve(b, openblas), b) <= 4 * epsilon(dtype)


@each_kind
@pytest.mark.parametrize("hardness", HARD_KINDS)
def test_backward_errors_are_no_worse_than_openblas(dtype, kind, hardness):
    def matrix(seed):
        a = hard_matrix(hardness, (70, 70), dtype, seed)
        return (a + mirrored(a, kind)) if hardness != "rank-deficient" else a @ mirrored(a, kind)

    def factoring_error(lapack, seed):
        a = matrix(seed)
        a = np.tril(a) + mirrored(np.tril(a, -1), kind)
        np.fill_diagonal(a, a.diagonal().real if kind == "he" else a.diagonal())
        return norm(Factors(a, kind, "LU"[seed % 2], lapack).product() - a) / norm(a)

    def solving_error(lapack, seed):
        a, b = matrix(seed), random_matrix((70, 1 + 3 * seed), dtype)
        return solution_error(a, Factors(a, kind, "LU"[seed % 2], lapack).solve(b, lapack), b)

    def inverting_error(lapack, seed):
        a = matrix(seed)
        return solution_error(a, Factors(a, kind, "U", lapack).invert(lapack)[0], np.eye(70))

    check_no_worse_than_openblas(factoring_error, dtype)
    if hardness != "rank-deficient":
        check_no_worse_than_openblas(solving_error, dtype)
        check_no_worse_than_openblas(inverting_error, dtype)


def all_results(a, kind, uplo, **options):
    f = Factors(a, kind, uplo, **options)
    solutions = [f.solve(random_matrix((len(a), sides), a.dtype)) for sides in (2, 9)]
    return f.a, f.pivots, *solutions, f.invert()[0], f.estimate(1)


@each_kind
@each_triangle
def test_bits_do_not_depend_on_leading_dimensions_or_lwork(dtype, kind, uplo):
    a = indefinite(100, dtype, kind)
    assert bits(*all_results(a, kind, uplo)) == bits(*all_results(a, kind, uplo, extra=5, lwork=1))


@pytest.mark.parametrize(
    ("dtype", "kind", "uplo"), [(np.float64, "sy", "L"), (np.complex64, "he", "U")]
)
def test_the_same_bits_everywhere(dtype, kind, uplo):
    a = indefinite(330, dtype, kind)
    check_same_bits_everywhere(lambda: all_results(a, kind, uplo), reference=False)


@each_kind
@each_triangle
def test_the_driver_factors_and_solves_unless_the_matrix_is_singular(dtype, kind, uplo):
    a, b = indefinite(20, dtype, kind), random_matrix((20, 2), dtype)
    for is_singular in False, True:
        if is_singular:
            a[[4, 11]] = a[:, [4, 11]] = 0
        f, (factors, x) = Factors(a, kind, uplo), (it.copy("F") for it in (a, b))
        assert f.call(ours, "sv", factors, x, 20, f.work, 1, sides=[2]) == f.info
        assert np.array_equal(x, b if is_singular else f.solve(b))
    assert f.info == f.invert()[1] == Factors(a, kind, uplo, openblas).info > 0
    assert f.estimate(1) == 0 and norm(f.product() - a) <= 10 * epsilon(dtype) * norm(a)


@each_kind
@each_triangle
def test_extreme_scales(dtype, kind, uplo):
    a, b, limits = indefinite(30, dtype, kind), random_matrix((30, 1), dtype), np.finfo(dtype)
    for exponent in limits.maxexp - 10, limits.minexp + 4:
        scale = np.ldexp(real_type(dtype).type(1), exponent)
        x = Factors(a * scale, kind, uplo).solve(b * scale)
        assert solution_error(a, x, b) <= 4 * epsilon(dtype)


@each_kind
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_what_is_not_finite_shows_in_the_results(dtype, kind, value):
    for uplo, place in [("L", (0, 0)), ("U", (3, 60)), ("L", (69, 68))]:
        a = indefinite(70, dtype, kind)
        a[place] = a[place[::-1]] = value
        factors, pivots, *_, estimate = all_results(a, kind, uplo)
        assert not np.isfinite(factors[in_triangle(70, uplo)]).all()
        assert abs(pivots).min() >= 1 and abs(pivots).max() <= 70
        assert np.isnan(estimate) or value == np.inf


def test_empty_sizes_and_queries():
    f = Factors(np.zeros((0, 0)), "sy", "L")
    assert f.info == 0 and f.estimate(1) == 1
    f = Factors(np.eye(5), "sy", "U", lwork=QUERY)
    assert f.work[0] == 5 and not f.pivots.any()
    assert Factors(np.eye(5), "sy", "U").solve(np.zeros((5, 0))).shape == (5, 0)


@pytest.mark.parametrize("pivots", [[1, 0, 3], [4, 2, 3], [1, 2, -3], [-2, -3, 3], [1, 1, 3]])
def test_pivots_of_no_factorization_are_refused(pivots):
    f, b = Factors(np.eye(3), "sy", "L"), np.ones((3, 1))
    f.pivots[:] = pivots
    assert f.call(ours, "trs", f.a, b, 3, sides=[1]) == -6 and (b == 1).all()
    assert f.invert()[1] == -5
