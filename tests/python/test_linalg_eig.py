"""The general eigenproblem and the Schur form, held to their residuals and to OpenBLAS."""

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
    openblas,
    ours,
    padded,
    random_matrix,
    real_type,
    wide,
)

import isobit
from isobit._abi.eig import EigArgs
from isobit._abi.matrix import Matrix
from isobit._library import get_dll

pytestmark = [pytest.mark.linux, pytest.mark.parametrize("dtype", TYPES)]

MULTISHIFT = 130  # an order that needs panels, and several bulges at a time


def complex_type(dtype):
    return np.result_type(dtype, np.complex64)


def outputs_for_values(n, dtype):
    return list(np.zeros((1 if is_complex(dtype) else 2, n), dtype))


def joined(parts):
    values = parts[0].astype(complex_type(parts[0].dtype))
    if len(parts) == 2:
        values.imag = parts[1]
    return values


def real_workspace(n, dtype):
    return [np.zeros(2 * n, real_type(dtype))] * is_complex(dtype)


def unpacked(vectors, values):
    result = vectors.astype(values.dtype)
    for j in np.flatnonzero((values.imag > 0) & (not is_complex(vectors.dtype))):
        result.imag[:, j] = vectors[:, j + 1]
        result[:, j + 1] = result[:, j].conj()
    return result


def eig(a, jobs="VV", lapack=ours, extra=0, lwork=20_000, info=0):
    """The values, and the left and the right vectors."""
    n, dtype = len(a), a.dtype
    a, left, right = (padded(it, extra) for it in (a, np.zeros_like(a), np.zeros_like(a)))
    parts, work = outputs_for_values(n, dtype), np.zeros(lwork, dtype)
    given = *jobs, n, a, leading(a), *parts, left, leading(left), right, leading(right)
    assert lapack("geev", dtype, *given, work, lwork, *real_workspace(n, dtype)) == info
    values = joined(parts)
    return values, unpacked(left, values), unpacked(right, values)


def schur(a, select=None, lapack=ours, extra=0, job="V", info=0):
    """T, Z, the values, and how many of them `select` took."""
    n, dtype = len(a), a.dtype
    part = ctypes.POINTER(np.ctypeslib.as_ctypes_type(real_type(dtype)))
    if is_complex(dtype):
        callback = ctypes.CFUNCTYPE(ctypes.c_int, part)(lambda w: select(complex(w[0], w[1])))
    else:
        callback = ctypes.CFUNCTYPE(ctypes.c_int, part, part)(
            lambda re, im: select(complex(re[0], im[0]))
        )
    code = np.ctypeslib.as_array(ctypes.cast(callback, ctypes.POINTER(ctypes.c_uint8)), (1,))
    t, z, count = padded(a, extra), padded(np.zeros_like(a), extra), np.full(1, -1, np.int32)
    parts, work = outputs_for_values(n, dtype), np.zeros(3 * n + 1, dtype)
    given = job, "S" if select else "N", code, n, t, leading(t), count, *parts, z, leading(z)
    spare = work, len(work), *real_workspace(n, dtype), np.zeros(n, np.int32)
    assert lapack("gees", dtype, *given, *spare) == info
    return t, z, joined(parts), count[0]


def backward_error(a, values, left, right):
    """The root mean square of the vectors' residuals, relative to the matrix."""
    a, values, left, right = wide(a), wide(values), adjoint(wide(left)), wide(right)
    size = max(abs(a).max(), np.finfo(a.dtype).tiny)
    a, values = a / size, values / size
    residuals = norm(a @ right - right * values), norm(left @ a - values[:, None] * left)
    return max(residuals) / max(norm(a), 1) / np.sqrt(len(a))


def check_eig(a):
    values, left, right = eig(a)
    tolerance = 16 * epsilon(a.dtype)
    assert backward_error(a, values, left, right) < tolerance
    for vectors in (left, right):
        sizes = abs(wide(vectors))
        assert abs((sizes**2).sum(0) - 1).max() < tolerance
        largest = sizes >= sizes.max(0) * (1 - tolerance)
        assert (largest & (vectors.imag == 0) & (vectors.real > 0)).any(0).all()
    if not is_complex(a.dtype):
        firsts = np.flatnonzero(values.imag > 0)
        assert np.array_equal(np.flatnonzero(values.imag < 0), firsts + 1)
        assert np.array_equal(values[firsts + 1], values[firsts].conj())
    assert bits(eig(a, "NN")[0]) == bits(values)
    return values


def check_schur(a, t, z, values):
    tolerance = (16 + len(a)) * epsilon(a.dtype)
    size = abs(wide(a)).max()
    assert norm(wide(a) / size @ z - wide(z) @ (t / size)) <= tolerance * norm(a / size)
    assert departure_from_orthogonality(z) < tolerance * np.sqrt(len(a))
    assert not np.tril(t, -1 if is_complex(a.dtype) else -2).any()
    expected = wide(np.diag(t).astype(values.dtype))
    for i in np.flatnonzero(np.diag(t, -1)):
        assert t[i, i] == t[i + 1, i + 1]
        assert np.sign(t[i, i + 1]) == -np.sign(t[i + 1, i])
        expected.imag[i : i + 2] = (
            np.sqrt(abs(wide(t[[i, i + 1], [i + 1, i]]))).prod() * np.r_[1, -1]
        )
    np.testing.assert_allclose(values, expected, rtol=4 * epsilon(a.dtype))


def awkward_matrices(n, dtype):
    random, steps = random_matrix((n, n), dtype, n), np.arange(n)
    steep = np.geomspace(1, float(np.finfo(dtype).tiny) ** 0.5, n)
    order = np.random.default_rng(n).permutation(n)
    reducible = np.triu(random)
    reducible[2:-2, 2:-2] = random[2:-2, 2:-2]
    rotations = np.kron(np.eye(n // 2), [[0, 1], [-1, 0]])
    matrices = {
        "zero": np.zeros((n, n)),
        "ones": np.ones((n, n)),
        "cyclic": np.roll(np.eye(n), 1, 0),
        "nilpotent": np.eye(n, k=1),
        "defective": np.eye(n) + np.triu(random, 1),
        "defective pairs": rotations + np.eye(len(rotations), k=2),
        "weakly coupled swaps": abs(rotations) + 1e-3 * np.roll(np.diag(steps % 2), 1, 0),
        "skew": random - adjoint(random),
        "reducible": reducible[order][:, order],
        "falling": steep[:, None] * random * steep,
        "rising": steep[::-1, None] * random * steep[::-1],
        "sparse": random * (abs(random.real) > 1.7),
    }
    return {name: np.asfortranarray(a, dtype) for name, a in matrices.items()}


@pytest.mark.parametrize("n", [1, 2, 3, 4, 7, 16, 33, 70, MULTISHIFT])
def test_random_matrices(dtype, n):
    a = random_matrix((n, n), dtype, n)
    values, expected = check_eig(a), eig(a, "NN", openblas)[0]
    distances = abs(values[:, None] - expected)
    assert max(distances.min(0).max(), distances.min(1).max()) < 1000 * n * epsilon(dtype)


@pytest.mark.parametrize("n", [6, 40, pytest.param(MULTISHIFT, marks=pytest.mark.long)])
def test_awkward_matrices(dtype, n):
    for a in awkward_matrices(n, dtype).values():
        check_eig(a)
        if a.any():
            check_schur(a, *schur(a)[:3])


def test_a_large_cycle_converges(dtype):
    values = eig(awkward_matrices(MULTISHIFT, dtype)["cyclic"], "NN")[0]
    turns = np.angle(values) * MULTISHIFT / (2 * np.pi)
    assert sorted(np.round(turns) % MULTISHIFT) == list(range(MULTISHIFT))
    assert abs(abs(values) - 1).max() < 100 * epsilon(dtype)


def test_weakly_coupled_rotations_converge(dtype):
    """Day's examples, on which the usual shifts stall."""
    for bits_apart, sign in itertools.product(range(2, 50), (1, -1)):
        upper = np.diag([1, 2.0**-bits_apart, 1], 1)
        check_eig((upper + sign * upper.T).astype(dtype))


def test_a_tiny_triangular_end_does_not_overflow_the_shift(dtype):
    large, small = (float(np.finfo(dtype).max) ** power for power in (0.3, -0.75))
    a = np.array([[0, large, large], [large, small, 0], [0, large, 0]], dtype)
    check_schur(a, *schur(a)[:3])


@pytest.mark.parametrize("kind", HARD_KINDS)
@pytest.mark.parametrize("n", [30, pytest.param(200, marks=pytest.mark.long)])
def test_errors_are_no_worse_than_openblas(dtype, kind, n):
    def error_of(lapack, seed):
        a = hard_matrix(kind, (n, n), dtype, seed, hermitian=seed == 0)
        return backward_error(a, *eig(a, lapack=lapack))

    def of_schur_form(lapack, seed):
        a = hard_matrix(kind, (n, n), dtype, seed)
        t, z = schur(a, lapack=lapack)[:2]
        return norm(wide(a) @ z - wide(z) @ t) / norm(a)

    for error in error_of, of_schur_form:
        check_no_worse_than_openblas(error, dtype)


def test_small_matrices_keep_lapacks_order(dtype):
    def agrees(a):
        return np.allclose(eig(a, "NN")[0], eig(a, "NN", openblas)[0], atol=1e-3)

    for elements in itertools.product([-2, 0, 1, 3], repeat=4):
        a = np.array(elements, dtype).reshape(2, 2)
        is_defective = (a[0, 0] - a[1, 1]) ** 2 == -4 * a[0, 1] * a[1, 0]
        is_tie = is_complex(dtype) and (a[0, 0] == a[1, 1] or (a[0, 1] * a[1, 0]).real < 0)
        assert is_defective or is_tie or agrees(a), a
    # Rounding now and then changes the sweep in which a block splits off.
    randoms = [random_matrix((n, n), dtype, seed) for n in (3, 4, 6, 10) for seed in range(25)]
    assert sum(map(agrees, randoms)) >= 85


def test_triangular_matrices_give_their_diagonal(dtype):
    a = random_matrix((9, 9), dtype)
    values, left, right = eig(np.diag(np.diag(a)))
    assert np.array_equal(values, np.diag(a))
    assert np.array_equal(left, np.eye(9)) and np.array_equal(right, np.eye(9))
    assert np.array_equal(check_eig(np.triu(a)), np.diag(a))
    assert np.array_equal(check_eig(np.tril(a)), eig(np.tril(a), "NN", openblas)[0])


def test_balancing_recovers_the_eigenvalues(dtype):
    a, scales = random_matrix((12, 12), dtype), 2.0 ** (5 * np.arange(12))
    values = check_eig((scales[:, None] * a / scales).astype(dtype))
    assert abs(values[:, None] - eig(a, "NN")[0]).min(0).max() < 4000 * epsilon(dtype)


def test_balancing_does_not_harm_the_vectors(dtype):
    """The example of James, Langou and Lowery."""
    a = np.diag([1, 2, 3, 4]) + np.eye(4, k=1) + 1e-32 * np.eye(4, k=-3)
    check_eig(a.astype(dtype))


def test_extreme_scales(dtype):
    a, limits = random_matrix((10, 10), dtype), np.finfo(dtype)
    for scale in (limits.max / 32, limits.max**0.5, limits.tiny**0.5, limits.tiny * 64):
        check_eig(a * scale)
        check_schur(a * scale, *schur(a * scale, lambda value: value.real > 0)[:3])
    values, _, right = eig(np.array([[0, 1], [-1, 0]], dtype) * limits.smallest_subnormal)
    assert sorted(values.imag) == [-limits.smallest_subnormal, limits.smallest_subnormal]
    np.testing.assert_allclose(abs(right), 0.5**0.5, rtol=1e-6)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_what_is_not_finite_is_told_in_info(dtype, bad):
    a = random_matrix((5, 5), dtype)
    a[1, 3] = bad
    assert all(np.isnan(it).all() for it in (*eig(a, info=5), *schur(a, info=5)[1:3]))


@pytest.mark.parametrize("n", [1, 2, 5, 30, MULTISHIFT])
def test_schur_forms(dtype, n):
    a = random_matrix((n, n), dtype, n)
    t, z, values, count = schur(a)
    check_schur(a, t, z, values)
    assert count == 0
    assert bits(schur(a, job="N")[0]) == bits(t)

    t, z, ordered, count = schur(a, lambda value: value.real < 0, extra=3)
    check_schur(a, t, z, ordered)
    assert count == (values.real < 0).sum()
    expected = values[np.argsort(values.real >= 0, kind="stable")]
    np.testing.assert_allclose(ordered, expected, atol=100 * n * epsilon(dtype))


def test_half_a_pair_selects_both(dtype):
    a = np.array([[1, 2, 3], [0, 4, 5], [0, -5, 4]], dtype)
    *_, values, count = schur(a, lambda value: value.imag < -1)
    assert count == (1 if is_complex(dtype) else 2)
    np.testing.assert_allclose(values[count - 1 : count + 1], [4 - 5j, 1], rtol=1e-5)


@pytest.mark.parametrize("n", [3, 21, MULTISHIFT])
def test_bits_depend_on_the_matrix_alone(dtype, n):
    a = random_matrix((n, n), dtype, 1)
    values, left, right = eig(a)
    assert bits(*eig(a, extra=5, lwork=4 * n)) == bits(values, left, right)
    assert bits(*eig(a, "VN")[:2]) == bits(values, left)
    assert bits(*eig(a, "NV")[::2]) == bits(values, right)
    check_same_bits_everywhere(lambda: eig(a), reference=n < MULTISHIFT)


def test_threads_keep_the_bits(dtype):
    a = random_matrix((290, 290), dtype)
    results = []
    for threads in (1, 3):
        with isobit.using(threads=threads):
            results.append(bits(*eig(a, "NV")))
            assert min(isobit.last_run().threads, 2) == min(threads, 2)
    assert results[0] == results[1]


def test_empty_matrices_queries_and_refusals(dtype):
    assert not eig(np.zeros((0, 0), dtype))[0].size
    assert schur(np.zeros((0, 0), dtype), bool)[3] == 0
    a, work = random_matrix((4, 4), dtype), np.zeros(16, dtype)
    before, is_real = a.copy(), not is_complex(dtype)

    def call(jobs="NV", lda=4, ldvr=4, lwork=16):
        given = *jobs, 4, a, lda, *outputs_for_values(4, dtype), work, 1, np.zeros_like(a), ldvr
        return ours("geev", dtype, *given, work, lwork, *real_workspace(4, dtype))

    assert call(lwork=QUERY) == 0 and work[0] == (16 if is_real else 8)
    refusals = call(jobs="XV"), call(lda=3), call(ldvr=3), call(lwork=7)
    assert refusals == (-1, -5, -10 - is_real, -12 - is_real)
    assert np.array_equal(a, before)


def test_a_stack_with_complex_vectors(dtype):
    members = [random_matrix((5, 5), dtype, seed) for seed in range(6)]
    members[2][0, 0] = np.nan
    a, info = np.array([it.T for it in members], order="C"), np.zeros(6, np.int64)
    values, (left, right) = (np.zeros(it, complex_type(dtype)) for it in [(6, 5), (2, 6, 5, 5)])

    def call(columns=5):
        args = EigArgs(
            precision=[1, 2, 5, 6][TYPES.index(dtype)],
            complex_vectors=1,
            count=6,
            a=Matrix(a.ctypes.data, 5, columns, 5, 25),
            values=Matrix(values.ctypes.data, 5, 1, 5, 5),
            left=Matrix(left.ctypes.data, 5, 5, 5, 25),
            right=Matrix(right.ctypes.data, 5, 5, 5, 25),
            info=info.ctypes.data,
        )
        return get_dll().isobit_eig(ctypes.byref(args))

    assert call(columns=4) != 0
    assert call() == 0
    assert list(info) == [0, 0, 5, 0, 0, 0]
    assert np.isnan(right[2].view(real_type(dtype))).all()
    for i in np.flatnonzero(info == 0):
        assert bits(values[i], left[i].T, right[i].T) == bits(*eig(members[i]))
