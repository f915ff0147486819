"""Hermitian eigenproblems through LAPACK's names and isobit_eigh, held to their residuals and to
OpenBLAS."""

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
    departure_from_orthogonality,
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
from isobit._abi.eigh import EighArgs
from isobit._abi.matrix import Matrix
from isobit._library import check as check_status
from isobit._library import get_dll, precisions

pytestmark = [pytest.mark.linux, pytest.mark.parametrize("dtype", TYPES)]


def hermitian(n, dtype, seed=0):
    a = random_matrix((n, n), dtype, seed)
    return a + adjoint(a)


def definite(n, dtype):
    return hermitian(n, dtype, 1) + (8 * n**0.5 + 1) * np.eye(n, dtype=dtype)


def only_triangle(a, uplo, extra):
    """With NaN wherever nothing may be read."""
    a = padded(a, extra)
    a[np.triu_indices(len(a), 1) if uplo == "L" else np.tril_indices(len(a), -1)] = np.nan
    if is_complex(a.dtype):
        np.fill_diagonal(a.imag, np.nan)
    return a


def workspaces(driver, n, dtype, length=None):
    length = length or 2 * n * n + 30 * n + 1
    work, rwork, iwork = (np.zeros(max(1, length), it) for it in (dtype, real_type(dtype), "i4"))
    if driver in ("d", "r"):
        return [work, length, *[rwork, length] * is_complex(dtype), iwork, length]
    return [work, length, *[rwork] * is_complex(dtype), *[iwork, iwork.copy()] * (driver == "x")]


def call(a, driver="d", b=None, itype=1, jobz="V", uplo="L", subset=None, extra=0, lapack=ours):
    """Returns info, the values and the vectors. `subset` has two indices from 1, or two bounds."""
    n, dtype = len(a), a.dtype
    a, w = only_triangle(a, uplo, extra), np.zeros(n, real_type(dtype))
    z, count, matrices = a, np.array([n], np.int32), [uplo, n, a, leading(a)]
    if b is not None:
        b = only_triangle(b, uplo, extra)
        matrices += [b, leading(b)]
    given = [jobz, *matrices, w]
    if driver in ("r", "x"):
        kind = "A" if subset is None else "I" if isinstance(subset[0], int) else "V"
        bounds, indices = subset if kind == "V" else (0.0, 0.0), subset if kind == "I" else (0, 0)
        z = padded(np.zeros((n, n), dtype), extra)
        given = [jobz, kind, *matrices, *bounds, *indices, 0.0, count, w, z, leading(z)]
        given += [np.zeros(2 * n, np.int32)] * (driver == "r")
    stem = ("ev" if b is None else "gv") + driver
    given = [*[itype] * (b is not None), *given, *workspaces(driver, n, dtype)]
    return lapack(f"sy{stem}/he{stem}", dtype, *given), w[: count[0]], z[:, : count[0]]


def eigh(a, *arguments, **options):
    info, w, z = call(a, *arguments, **options)
    assert info == 0
    return w, z


def residual(a, w, z):
    return norm(wide(a) @ wide(z) - wide(z) * w) / (norm(a) or 1)


def check_phases(z):
    for x in z.T:
        largest = abs(x) >= abs(x).max() * (1 - 4 * epsilon(z.dtype))
        assert any(it.imag == 0 and it.real > 0 for it in x[largest])


def check(a, w, z):
    bound = 4 * epsilon(a.dtype)
    assert (np.diff(w) >= 0).all()
    assert residual(a, w, z) <= bound * len(a) ** 0.5
    assert departure_from_orthogonality(z) <= bound * len(a)
    check_phases(z)


@pytest.mark.parametrize("n", [1, 2, 3, 4, 7, 8, 12, 13, 16, 17, 33, 70])
def test_decomposition(dtype, n):
    a = hermitian(n, dtype)
    check(a, *eigh(a))


def test_every_name_and_triangle_gives_the_same_bits(dtype):
    for n in (5, 41):
        a = hermitian(n, dtype)
        w, z = eigh(a)
        for driver, uplo in itertools.product(["", "d", "r", "x"], "LU"):
            assert bits(*eigh(a, driver, uplo=uplo, extra=3)) == bits(w, z)
            assert bits(eigh(a, driver, uplo=uplo, jobz="N")[0]) == bits(w)


def tridiagonal(d, e, dtype):
    return (np.diag(d) + np.diag(e, 1) + np.diag(e, -1)).astype(dtype)


def awkward_matrices(dtype):
    eps, steps = epsilon(dtype), np.arange(63)
    falling = np.geomspace(1, np.finfo(dtype).smallest_subnormal, 63)
    for glue in (eps**0.5, 8 * eps):  # Wilkinson's matrices
        yield tridiagonal(abs(steps % 21 - 10), np.where(steps[1:] % 21, 1, glue), dtype)
    yield tridiagonal(0 * steps + 2, 0 * steps[1:] - 1, dtype)
    yield tridiagonal(0 * steps + 1, 0 * steps[1:] + 3 * eps, dtype)
    yield tridiagonal(0 * steps, (steps[1:] * (63 - steps[1:])) ** 0.5, dtype)
    yield tridiagonal(falling, falling[1:], dtype)
    yield tridiagonal(0 * steps, falling[:0:-1], dtype)
    yield tridiagonal(steps % 2, steps[1:] % 5 > 0, dtype)
    yield np.ones((40, 40), dtype)
    yield np.zeros((20, 20), dtype)
    yield np.kron(np.eye(4, dtype=dtype), hermitian(9, dtype))


def test_awkward_matrices(dtype):
    for a in awkward_matrices(dtype):
        w, z = eigh(a)
        check(a, w, z)
        assert bits(eigh(a, jobz="N")[0]) == bits(w)


def test_wildly_swinging_sizes_converge(dtype):
    rng, span = np.random.default_rng(0), np.finfo(dtype).maxexp // 4
    for _ in range(100):
        d, e = 2.0 ** rng.uniform(-span, span, (2, 12))
        a = tridiagonal(d * (rng.random(12) < 0.3), e[1:], dtype)
        check(a, *eigh(a))


def test_a_small_block_is_not_rounded_by_a_large_one(dtype):
    for n in (4, 23):
        small = hermitian(n, dtype) * epsilon(dtype) ** 3
        a = np.zeros((n + 7, n + 7), dtype)
        a[:n, :n], a[n:, n:] = small, definite(7, dtype)
        w, z = eigh(a)
        check(small, w[:n], z[:n, :n])


def test_ties_keep_the_order_of_the_diagonal(dtype):
    for n in (9, 50):
        diagonal = np.arange(n) * 7 % 3
        w, z = eigh(np.diag(diagonal).astype(dtype))
        assert (w == np.sort(diagonal)).all()
        assert (z == np.eye(n)[:, np.argsort(diagonal, kind="stable")]).all()


@pytest.mark.parametrize("kind", HARD_KINDS)
def test_backward_errors(dtype, kind):
    def error_of(lapack, seed, measure):
        a = hard_matrix(kind, (60, 60), dtype, seed, hermitian=True)
        return measure(a, *eigh(a, lapack=lapack))

    for measure in (residual, lambda a, w, z: departure_from_orthogonality(z)):
        check_no_worse_than_openblas(lambda *it, by=measure: error_of(*it, by), dtype)


@pytest.mark.parametrize("kind", HARD_KINDS)
def test_backward_errors_of_subsets_and_generalized_problems(dtype, kind):
    def of_subset(lapack, seed):
        a = hard_matrix(kind, (40, 40), dtype, seed, hermitian=True)
        return residual(a, *eigh(a, "r", subset=(15, 35), lapack=lapack))

    def of_generalized(lapack, seed):
        a, b = hard_matrix(kind, (40, 40), dtype, seed, hermitian=True), definite(40, dtype)
        w, z = eigh(a, "d", b, lapack=lapack)
        return norm(wide(a) @ z - wide(b) @ z * w) / (norm(a) * norm(z))

    for error_of in of_subset, of_generalized:
        check_no_worse_than_openblas(error_of, dtype)


@pytest.mark.parametrize("n", [9, 60])
def test_subsets(dtype, n):
    for a in (hermitian(n, dtype), hard_matrix("clustered", (n, n), dtype, hermitian=True)):
        whole, vectors = eigh(a)
        check(a, whole, vectors)
        for first, last in [(1, 1), (n, n), (2, n // 2), (1, n)]:
            bounds = float(whole[first - 1]), float(whole[last - 1] + (first == last))
            inside = (whole > bounds[0]) & (whole <= bounds[1])
            for subset, chosen in [((first, last), slice(first - 1, last)), (bounds, inside)]:
                w, z = eigh(a, "r", subset=subset)
                assert bits(w, z) == bits(whole[chosen], vectors[:, chosen])
                assert bits(eigh(a, "x", jobz="N", subset=subset)[0]) == bits(w)
        assert len(eigh(a, "x", subset=(1e3, np.inf))[0]) == 0


@pytest.mark.parametrize("itype", [1, 2, 3])
def test_generalized(dtype, itype):
    for n, uplo, driver in [(1, "L", "d"), (7, "U", ""), (30, "L", "d"), (101, "U", "x")]:
        a, b = hermitian(n, dtype), definite(n, dtype)
        w, z = eigh(a, driver, b, itype, uplo=uplo, subset=(5, 20))
        a, b, x = wide(a), wide(b), wide(z)
        left, right = [(a @ x, b @ x), (a @ (b @ x), x), (b @ (a @ x), x)][itype - 1]
        assert norm(left - right * w) <= 20 * n**0.5 * epsilon(dtype) * norm(left)
        weighted = np.linalg.solve(b.astype(complex), z) if itype == 3 else b @ x
        assert norm(adjoint(x) @ weighted - np.eye(len(w))) <= 8 * n * epsilon(dtype)
        check_phases(z)


def test_an_indefinite_b_is_told(dtype):
    b = definite(6, dtype)
    b[3, 3] = -1
    assert call(hermitian(6, dtype), b=b)[0] == 6 + 4


def test_extreme_scales_round_nothing(dtype):
    a = np.round(hermitian(30, dtype) * 8)
    w, z = eigh(a)
    for scale in (2.0 ** (np.finfo(dtype).maxexp - 9), 2.0 ** (np.finfo(dtype).minexp - 6)):
        assert bits(*eigh(a * scale)) == bits(w * scale, z)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_what_is_not_finite_gives_nan(dtype, bad):
    for n, driver in itertools.product((2, 3, 40), "dr"):
        a = hermitian(n, dtype)
        a[-1, 0] = bad
        info, w, z = call(a, driver)
        assert info == (n > 2) and np.isnan(w).all() and np.isnan(z).all()
        assert len(call(a, "x", subset=(-1.0, 1.0))[1]) == 0
        assert call(hermitian(n, dtype), b=a)[0] > n


def test_same_bits_everywhere(dtype):
    a, b = hard_matrix("clustered", (75, 75), dtype, hermitian=True), definite(75, dtype)
    check_same_bits_everywhere(lambda: [*eigh(a), *eigh(a, "x", b, subset=(3, 30))])


def check_large(n, dtype, subset):
    a = hermitian(n, dtype)
    check_same_bits_everywhere(lambda: eigh(a, "x", subset=subset), reference=False)
    with isobit.using(threads=2):
        w, z = eigh(a, "x", subset=subset)
        assert isobit.last_run().threads == 2
        assert bits(eigh(a, "x", subset=subset, jobz="N")[0]) == bits(w)
    check(a, w[:: n // 8], z[:, :: n // 8])


def test_large_enough_for_threads(dtype):
    check_large(300, dtype, None)


@pytest.mark.long
def test_large_enough_for_panels(dtype):
    check_large(int((8 * 2**20 / np.dtype(dtype).itemsize) ** 0.5) + 41, dtype, (1, 700))


def test_empty_matrices_and_queries(dtype):
    for driver in ("", "d", "r", "x"):
        assert len(eigh(np.zeros((0, 0), dtype), driver)[0]) == 0
    a, w = hermitian(5, dtype), np.zeros(5, real_type(dtype))
    spaces = workspaces("d", 5, dtype, QUERY)
    assert ours("syevd/heevd", dtype, "V", "L", 5, a, 5, w, *spaces) == 0
    assert [it[0] for it in spaces[::2]] == ([35, 76, 28] if is_complex(dtype) else [81, 28])
    assert not w.any()


def operand(a):
    """Of a stack whose members are stored transposed."""
    return Matrix(a.ctypes.data, a.shape[2], a.shape[1], a.shape[2], a[0].size)


def call_library(a, values, **options):
    info = np.zeros(len(a), np.int64)
    precision = precisions()[a.dtype]
    fields = {"precision": precision, "triangle": 1, "count": len(a), "info": info.ctypes.data}
    args = EighArgs(a=operand(a), values=operand(values), **fields | options)
    check_status(get_dll().isobit_eigh(ctypes.byref(args)))
    return info


def test_an_interval_in_a_stack_with_little_room(dtype):
    a = np.array([np.diag(np.arange(20) * step) for step in (1, 3, np.nan)], dtype)
    values, found = np.zeros((3, 1, 3), real_type(dtype)), np.zeros((3, 1, 1), np.int64)
    vectors = np.zeros((3, 3, 20), dtype)
    info = call_library(a, values, vectors=operand(vectors), found=operand(found), above=3, up_to=9)
    assert [found.ravel().tolist(), info.tolist()] == [[6, 2, 0], [0, 0, 1]]
    assert values[:, 0].tolist() == [[4, 5, 6], [6, 9, 0], [0, 0, 0]]
    assert np.argwhere(vectors).tolist() == [[0, 0, 4], [0, 1, 5], [0, 2, 6], [1, 0, 2], [1, 1, 3]]


def test_refusals(dtype):
    a, values = np.ones((1, 4, 4), dtype), np.zeros((1, 1, 3), real_type(dtype))
    found = np.zeros((1, 1, 1), np.int64)
    for options, message in [
        ({"first": 2}, "but there are 4"),
        ({"problem": 4}, "problem 4"),
        ({"problem": 1}, "B is 0 x 0"),
        ({"b": operand(a)}, "B is given"),
        ({"triangle": 0}, "triangle 0"),
        ({"vectors": operand(a)}, "vectors is 4 x 4"),
        ({"found": operand(found), "first": 1}, "both"),
        ({"found": operand(found), "above": np.nan}, "NaN"),
    ]:
        with pytest.raises(ValueError, match=message):
            call_library(a, values, **options)
    assert not values.any()
