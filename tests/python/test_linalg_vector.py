"""Levels 1 and 2 of BLAS, where Netlib's testers do not go: long operands, extremes, and bits."""

import ctypes
import itertools

import numpy as np
import pytest
import scipy.linalg
from blas_support import CBLAS, FORTRAN, Blas
from linalg_support import (
    TYPES,
    adjoint,
    bits,
    check_same_bits_everywhere,
    epsilon,
    is_complex,
    norm,
    random_matrix,
    real_type,
    wide,
)

import isobit
from isobit import native
from isobit._abi.vector import MatrixVectorArgs, Vector, VectorArgs

pytestmark = pytest.mark.linux
EACH_TYPE = pytest.mark.parametrize("dtype", TYPES)
ALPHA, BETA = 0.75 - 0.5j, -1.25 + 0.25j
NRM2, ASUM = "nrm2/#?nrm2", "asum/#?asum"


def magnitudes(x):
    return abs(x.real) + abs(x.imag)


def level_1(blas, n, incx, incy):
    """Each routine's result, and what wider arithmetic makes of it."""
    alpha, beta = blas.element(ALPHA), blas.element(BETA)
    x0, y0 = (wide(blas.vector(n, 1, seed)[1]) for seed in (1, 2))

    def changed(routine, *words):
        (xs, x), (ys, y) = blas.vector(n, incx, 1), blas.vector(n, incy, 2)
        operands = {"x": (xs, incx), "y": (ys, incy), "|x|": (xs, abs(incx))}
        blas(routine, n, *(it for word in words for it in operands.get(word, [word])))
        assert np.isnan(xs).sum() + np.isnan(ys).sum() == xs.size + ys.size - 2 * n  # the gaps
        return np.concatenate([x, y])

    yield changed("copy", "x", "y"), [x0, x0]
    yield changed("swap", "x", "y"), [y0, x0]
    yield changed("scal", ALPHA, "|x|"), [alpha * x0, y0]
    yield changed("scal/?#scal", 0.75, "|x|"), [0.75 * x0, y0]
    yield changed("axpy", ALPHA, "x", "y"), [x0, alpha * x0 + y0]
    yield changed("axpby", ALPHA, "x", BETA, "y"), [x0, alpha * x0 + beta * y0]
    yield changed("rot/?#rot", "x", "y", 0.5, 0.75), [x0 / 2 + 0.75 * y0, y0 / 2 - 0.75 * x0]
    forwards = blas.vector(n, abs(incx), 1)[0], abs(incx)
    yield blas(NRM2, n, blas.vector(n, incx, 1)[0], incx), [norm(x0)]
    yield blas(ASUM, n, *forwards), [magnitudes(x0).sum()]
    index = blas("i?amax", n, *forwards, returns=ctypes.c_int32) - (not blas.cblas)
    yield float(index), [float(magnitudes(x0).argmax())]


@EACH_TYPE
@pytest.mark.parametrize("n", [1, 3, 8, 15, 16, 17, 50, 131, 9001])
def test_level_1_is_right_and_the_same_for_any_increment(dtype, n):
    plain = list(level_1(Blas(CBLAS, dtype), n, 1, 1))
    for got, expected in plain:
        assert norm(got - np.hstack(expected)) <= 2 * epsilon(dtype) * norm(np.hstack(expected))
    for incx, incy in (2, 1), (1, -1), (-3, 2):
        strided = level_1(Blas(FORTRAN, dtype), n, incx, incy)
        assert bits(*(got for got, _ in strided)) == bits(*(got for got, _ in plain))


@EACH_TYPE
def test_level_1_has_the_same_bits_everywhere(dtype):
    blas = Blas(CBLAS, dtype)
    check_same_bits_everywhere(lambda: [got for n in (5, 45) for got, _ in level_1(blas, n, 1, 1)])

    def long_axpy():
        x, y = (blas.vector(100_003, 1, seed)[1] for seed in (1, 2))
        blas("axpy", x.size, ALPHA, x, 1, y, 1)
        return [y]

    check_same_bits_everywhere(long_axpy)
    with isobit.using(threads=3):
        long_axpy()
        assert isobit.last_run().threads == 3


@pytest.mark.parametrize("increment", [1, 2])
def test_long_sums_stay_accurate(increment):
    blas, x = Blas(CBLAS, np.float32), np.full(2**22, 0.1, np.float32)
    n, tenth = x.size // increment - 7, float(x[0])
    assert blas(ASUM, n, x, increment) == pytest.approx(n * tenth, rel=1e-6)
    assert blas(NRM2, n, x, increment) == pytest.approx(n**0.5 * tenth, rel=1e-6)


@EACH_TYPE
@pytest.mark.parametrize("n", [2, 40, 9000])
def test_a_norm_takes_any_scale(dtype, n):
    blas, info = Blas(FORTRAN, dtype), np.finfo(dtype)
    for scale in info.max / 1024, info.max**0.5, info.tiny**0.5, info.tiny:
        x = random_matrix((n,), dtype) * scale
        expected = norm(wide(x) / scale) * float(scale)
        assert blas(NRM2, n, x, 1) == pytest.approx(expected, rel=3 * epsilon(dtype), abs=0)
    x = np.zeros(n, dtype)
    assert blas(NRM2, n, x, 1) == 0
    x[1] = -np.inf
    assert blas(NRM2, n, x, 1) == np.inf
    x[0] = np.nan
    assert np.isnan(blas(NRM2, n, x, 1))


@EACH_TYPE
@pytest.mark.parametrize("n", [5, 37, 5000])
def test_the_largest_is_the_first_and_a_nan_only_if_it_leads(dtype, n):
    blas, x = Blas(CBLAS, dtype), np.ones(n, dtype)
    x[1], x[n - 3], x[n - 1] = np.nan, -2, 2
    assert blas("i?amax", n, x, 1, returns=ctypes.c_size_t) == n - 3
    assert blas("i?amax", n - 1, x[1:], 1, returns=ctypes.c_size_t) == 0
    assert blas("i?amax", 0, x, 1, returns=ctypes.c_size_t) == 0


@EACH_TYPE
@pytest.mark.parametrize("n", [2, 21])
def test_a_zero_factor_reads_nothing_and_nans_are_canonical(dtype, n):
    blas, nan, ones = Blas(CBLAS, dtype), np.full(n, -np.nan, dtype), np.ones(n, dtype)
    blas("axpy", n, 0j, nan, 1, y := ones.copy(), 1)
    blas("axpby", n, 0j, nan, 1, 2 + 0j, y, 1)
    blas("axpby", n, 1 + 0j, y, 1, 0j, z := nan.copy(), 1)
    blas("ger/geru", n, 1, 0j, nan, 1, nan, 1, z, n)
    blas("symv/hemv", "L", n, 0j, np.full(n * n, np.nan, dtype), n, nan, 1, 2 + 0j, z, 1)
    assert (z == 4).all()
    blas("scal", n, 0j, nan, 1)
    assert bits(nan) == bits(np.full(nan.view(real_type(dtype)).size, np.nan, real_type(dtype)))


def test_an_increment_of_zero_adds_in_order():
    x, total = random_matrix((200_000,), np.float64), np.zeros(1)
    with isobit.using(threads=3):
        Blas(FORTRAN, np.float64)("axpy", x.size, 1.0, x, 1, total, 0)
    assert total[0] == np.cumsum(x)[-1]


@pytest.mark.parametrize("n", [3, 1000])
def test_wide_dots_sum_in_double(n):
    blas, results = Blas(CBLAS, np.float32), set()
    for increment in 1, -2:
        (xs, x), (ys, y) = blas.vector(n, increment, 1), blas.vector(n, 1, 2)
        results.add(blas("d?dot", n, xs, increment, ys, 1, returns=ctypes.c_double))
    (result,) = results
    assert result == pytest.approx(wide(x) @ wide(y), rel=1e-13)
    assert blas("?dsdot", n, 0.5, xs, increment, ys, 1) == np.float32(0.5 + result)


@EACH_TYPE
def test_a_rotation_zeroes_its_second_element_at_any_scale(dtype):
    blas, info = Blas(CBLAS, dtype), np.finfo(dtype)
    scales = 0, info.tiny * 4, 1, info.max / 16
    for seed, (first, second) in enumerate(itertools.product(scales, scales)):
        f, g = given = random_matrix((2,), dtype, seed) * np.array([first, second], dtype)
        pair, c, s = given.copy(), np.zeros(1, real_type(dtype)), np.zeros(1, dtype)
        blas("rotg", pair, pair[1:], c, s)
        c, s, size = wide(c)[0], wide(s)[0], abs(wide(given)).max()
        assert abs(c * c + abs(s) ** 2 - 1) <= 4 * epsilon(dtype)
        assert abs(c * f + s * g - pair[0]) <= 4 * epsilon(dtype) * size
        assert abs(c * g - s.conj() * f) <= 4 * epsilon(dtype) * size
        if first == second == 1:
            peer = scipy.linalg.get_blas_funcs("rotg", dtype=dtype)(f, g)
            assert np.allclose([c, s], [peer[0].real, peer[1]], rtol=1e-5)


@pytest.mark.parametrize("weights", [(1, 2), (2e-12, 1), (1, 3e12), (1e20, 1e-20), (np.inf, 1)])
@pytest.mark.parametrize("given", [(3.0, 0.5), (0.25, -4.0)])
def test_a_modified_rotation_keeps_the_weighted_length(weights, given):
    blas = Blas(CBLAS, np.float64)
    d, x, h, pair = np.array(weights, float), np.array(given), np.full(5, np.nan), np.array(given)
    blas("rotmg", d, d[1:], x, given[1], h)
    if np.isfinite(weights[0]):  # or else it only has to end
        blas("rotm", 1, pair, 1, pair[1:], 1, h)
        assert d[0] * x[0] ** 2 == pytest.approx(np.dot(weights, np.square(given)), rel=1e-14)
        assert pair[0] == pytest.approx(x[0], rel=1e-14)
        assert d[1] * pair[1] ** 2 <= 1e-28 * d[0] * x[0] ** 2


def level_2(blas, n, uplo, increment):
    """Each result with a full matrix, and a function that gives it in wider arithmetic."""
    alpha, beta, dtype = blas.element(ALPHA), blas.element(BETA), blas.dtype
    cut = np.triu if uplo == "U" else np.tril
    kept = cut(np.ones((n, n), bool))

    def operands(triangle=True):
        a, lda = blas.matrix(n, n, 3)
        a += np.eye(n) * 3 * n**0.5
        if triangle:
            a[~kept] = np.nan
        return a, lda, *blas.vector(n, increment, 1), *blas.vector(n, -increment, 2)

    a, lda, xs, x, ys, y = operands(triangle=False)
    a0, x0, y0 = wide(a).copy(), wide(x).copy(), wide(y).copy()
    triangle = cut(a0)
    hermitian = triangle + adjoint(triangle) - np.diag(np.diag(a0).real)
    blas("ger/gerc", n, n, ALPHA, xs, increment, ys, -increment, a, lda)
    yield a, lambda: a0 + alpha * np.outer(x0, y0.conj())

    a, lda, xs, x, ys, y = operands()
    blas("symv/hemv", uplo, n, ALPHA, a, lda, xs, increment, BETA, ys, -increment)
    yield y, lambda: alpha * (hermitian @ x0) + beta * y0
    for trans, read in ("N", triangle), ("T", triangle.T), ("C", adjoint(triangle)):
        for routine in "trmv", "trsv":
            xs, x = blas.vector(n, increment, 1)
            blas(routine, uplo, trans, "NON-UNIT", n, a, lda, xs, increment)
            if routine == "trmv":
                yield x, lambda read=read: read @ x0
            else:
                yield x, lambda read=read, x=x: x + (x0 - read @ x) / np.diag(read)

    outer = alpha * np.outer(x0, y0.conj())
    a, lda, xs, x, ys, y = operands()
    blas("syr2/her2", uplo, n, ALPHA, xs, increment, ys, -increment, a, lda)
    blas("syr/her", uplo, n, 0.5, xs, increment, a, lda)
    assert np.isnan(a[~kept]).all()
    yield a[kept], lambda: (hermitian + outer + adjoint(outer) + np.outer(x0, x0.conj()) / 2)[kept]
    assert not (is_complex(dtype) and np.diag(a).imag.any())


@EACH_TYPE
@pytest.mark.parametrize(("n", "order", "uplo"), [(70, "C", "U"), (263, "F", "U"), (261, "F", "L")])
def test_level_2_is_right_and_the_same_for_any_increment(dtype, n, order, uplo):
    blas = Blas(CBLAS, dtype, order)
    plain = list(level_2(blas, n, uplo, 1))
    for got, find_expected in plain:
        expected = find_expected()
        assert norm(got - expected) <= 4 * epsilon(dtype) * norm(expected)
    assert bits(*(got for got, _ in level_2(blas, n, uplo, -2))) == bits(*(got for got, _ in plain))


@EACH_TYPE
def test_level_2_has_the_same_bits_everywhere(dtype):
    blas = Blas(FORTRAN, dtype)
    check_same_bits_everywhere(lambda: [got for got, _ in level_2(blas, 37, "L", 1)])

    def shared():
        (a, lda), x, y = blas.matrix(420, 420, 1), blas.vector(420, 1, 2)[1], np.zeros(420, dtype)
        blas("symv/hemv", "U", 420, ALPHA, a, lda, x, 1, 0j, y, 1)
        threads = [isobit.last_run().threads]
        blas("syr/her", "L", 420, 0.5, y, 1, a, lda)
        threads.append(isobit.last_run().threads)
        blas("ger/geru", 420, 420, ALPHA, x, 1, y, 1, a, lda)
        return a, y, {*threads, isobit.last_run().threads}

    check_same_bits_everywhere(lambda: shared()[:2])
    with isobit.using(threads=3):
        assert shared()[2] == {3}


MEMORY = np.ones(64)
SOME = MEMORY.ctypes.data
ADD = {"precision": 2, "operation": 5, "n": 4, "alpha": SOME}
ADD |= {"x": Vector(SOME, 1), "y": Vector(SOME + 64, 1)}
PRODUCT = {"precision": 2, "operation": 2, "triangle": 1, "rows": 4, "columns": 4, "leading": 4}
PRODUCT |= {
    "alpha": SOME,
    "beta": SOME,
    "a": SOME,
    "x": Vector(SOME, 1),
    "y": Vector(SOME + 256, 1),
}


@pytest.mark.parametrize(
    ("valid", "change", "message"),
    [
        (ADD, {"operation": 0}, "operation 0 is unknown"),
        (ADD, {"operation": 12}, "operation 12 is unknown"),
        (ADD, {"precision": 3}, "f16"),
        (ADD, {"operation": 11, "result": SOME}, "f64"),
        (ADD, {"n": -1}, "n is negative"),
        (ADD, {"alpha": None}, "alpha is a null"),
        (ADD, {"operation": 8}, "result is a null"),
        (ADD, {"y": Vector(None, 1)}, "y is a null"),
        (ADD, {"x": Vector(SOME, 2**62)}, "x"),
        (PRODUCT, {"operation": 8}, "operation 8 is unknown"),
        (PRODUCT, {"operation": 1}, "does not take storage 0"),
        (PRODUCT, {"operation": 5}, "takes no triangle"),
        (PRODUCT, {"triangle": 0}, "neither the lower nor the upper"),
        (PRODUCT, {"reading": 4}, "reading 4"),
        (PRODUCT, {"columns": 3}, "not square"),
        (PRODUCT, {"leading": 3}, "leading dimension of 3"),
        (PRODUCT, {"storage": 1, "below": 4}, "stores 5 rows"),
        (PRODUCT, {"storage": 1, "above": 1}, "outside its triangle"),
        (PRODUCT, {"a": None}, "a is a null"),
        (PRODUCT, {"beta": None}, "beta is a null"),
    ],
)
def test_a_bad_call_is_refused_by_name(valid, change, message):
    name, struct = ("vector", VectorArgs) if valid is ADD else ("matrix_vector", MatrixVectorArgs)
    apply = native.get_function(f"isobit_apply_{name}")
    with pytest.raises((ValueError, OverflowError), match=message):
        apply(struct(**(valid | change)))
    assert (MEMORY == 1).all()
    assert not apply(struct(**valid))
    MEMORY[:] = 1
