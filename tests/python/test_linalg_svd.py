"""The SVD and least squares through LAPACK's names, held to their residuals and to OpenBLAS."""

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
    stack_of,
    wide,
)

import isobit
from isobit._abi.svd import SVD_HAS_INFINITY, SVD_HAS_NAN, LeastSquaresArgs, SvdArgs
from isobit._library import get_function, precisions

pytestmark = [pytest.mark.linux, pytest.mark.parametrize("dtype", TYPES)]

SHAPES = [(1, 1), (5, 1), (1, 5), (2, 2), (7, 7), (16, 16), (17, 17), (24, 9), (40, 67), (130, 33)]
SHAPES += [(67, 40), (33, 130), (70, 75)]
LWORK = 100_000


def workspace(dtype, integers):
    rwork = [np.empty(LWORK, real_type(dtype))] * is_complex(dtype)
    return np.empty(LWORK, dtype), LWORK, *rwork, *[np.empty(LWORK, np.int32)] * integers


def svd(a, jobs="S", lapack=ours, extra=0, info=0):
    """By gesdd for one letter, and by gesvd for two. A side that was not asked for is None."""
    (m, n), k, a = a.shape, min(a.shape), padded(a, extra)
    left, right = jobs if len(jobs) == 2 else jobs * 2 if jobs != "O" else "OS" if m >= n else "SO"
    u = padded(np.full((m, m if left == "A" else k), np.nan, a.dtype), extra)
    vh = padded(np.full((n if right == "A" else k, n), np.nan, a.dtype), extra)
    s = np.zeros(k, real_type(a.dtype))
    given = *jobs, m, n, a, leading(a), s, u, leading(u), vh, leading(vh)
    name = "gesdd" if len(jobs) == 1 else "gesvd"
    assert lapack(name, a.dtype, *given, *workspace(a.dtype, name == "gesdd")) == info
    return {"N": None, "O": a[:, :k]}.get(left, u), s, {"N": None, "O": a[:k]}.get(right, vh)


def solve(a, b, rcond=-1.0, lapack=ours, name="gelsd", extra=0, info=0):
    """Gives X with the rows below it, the rank, the values, and what became of A."""
    (m, n), a = a.shape, padded(a, extra)
    x = padded(np.full((max(m, n), b.shape[1]), np.nan, a.dtype), extra)
    x[:m] = b
    s, rank = np.zeros(min(m, n), real_type(a.dtype)), np.full(1, -1, np.int32)
    given = m, n, b.shape[1], a, leading(a), x, leading(x), s, rcond, rank
    assert lapack(name, a.dtype, *given, *workspace(a.dtype, name == "gelsd")) == info
    return x, rank[0], s, a


def residual(a, u, s, vh):
    k = len(s)
    return norm(wide(u[:, :k]) * s @ wide(vh[:k]) - a) / (norm(a) or 1)


def check_decomposition(a, jobs="A"):
    u, s, vh = svd(a, jobs)
    bound = 20 * epsilon(a.dtype)
    assert residual(a, u, s, vh) <= bound
    assert departure_from_orthogonality(u) <= bound * u.shape[1] ** 0.5
    assert departure_from_orthogonality(adjoint(vh)) <= bound * len(vh) ** 0.5
    alone = svd(a, "N")[1]
    assert abs(alone - s).max() <= bound * s[0]
    for values in s, alone:
        assert (np.diff(values) <= 0).all() and not np.signbit(values).any()


def bidiagonal(d, e, dtype):
    return (np.diag(d) + np.diag(np.broadcast_to(e, len(d) - 1), 1)).astype(dtype)


@pytest.mark.parametrize("shape", SHAPES)
def test_decomposes(dtype, shape):
    for jobs in "AS":
        check_decomposition(random_matrix(shape, dtype), jobs)


def test_decomposes_matrices_that_deflate_or_stall(dtype):
    eps, steps, rng = epsilon(dtype), np.arange(40), np.random.default_rng(1)
    holes = random_matrix((40, 40), dtype) * (steps % 3 > 0)
    matrices = [
        np.zeros((20, 20), dtype),
        np.ones((40, 37), dtype),
        holes,
        holes.T,
        random_matrix((40, 40), dtype) * (2.0 ** (-3 * steps)).astype(dtype),
        np.linalg.qr(random_matrix((40, 40), dtype))[0],
        *(bidiagonal(np.ones(n), e, dtype) for n in (2, 3, 7, 40) for e in (3 * eps, eps**0.5, 1)),
        bidiagonal(np.zeros(40), 1, dtype),
        bidiagonal(steps % 2, 1, dtype),
        bidiagonal(abs(steps % 13 - 6), np.where(steps[1:] % 13, 1, 100 * eps), dtype),
        *(
            bidiagonal(eps ** rng.uniform(0, 2, n), eps ** rng.uniform(0, 2, n - 1), dtype)
            for n in (9, 40)
        ),
    ]
    for a in matrices:
        check_decomposition(a)


def test_panels_are_right_and_the_same_everywhere(dtype):
    shape = (290, 270) if is_complex(dtype) else (420, 400)
    a = random_matrix(shape, dtype)
    u, s, vh = svd(a)
    probe = wide(random_matrix((shape[1], 3), dtype, 1))
    product = wide(a) @ probe
    assert norm(wide(u) * s @ (wide(vh) @ probe) - product) <= 30 * epsilon(dtype) * norm(product)
    assert norm(adjoint(wide(u)) @ (wide(u) @ probe) - probe) <= 30 * epsilon(dtype) * norm(probe)
    assert bits(*svd(a, extra=3)) == bits(*svd(a, "SS")) == bits(u, s, vh)
    check_same_bits_everywhere(lambda: (*svd(a), svd(a, "N")[1]), reference=False)
    with isobit.using(threads=2):
        assert bits(*svd(a)) == bits(u, s, vh) and isobit.last_run().threads == 2


def test_panels_keep_a_block_whose_squares_underflow(dtype):
    block, scale = random_matrix((340, 340), dtype), 2.0 ** (np.finfo(dtype).minexp * 2 // 3)
    a = np.zeros((341, 341), dtype)
    a[0, 0], a[1:, 1:] = 1, block * scale
    expected = svd(block, "N")[1]
    assert abs(svd(a, "N")[1][1:] / scale - expected).max() <= 20 * epsilon(dtype) * expected[0]


@pytest.mark.parametrize("n", [2, 5, 12, 60])
def test_small_values_of_a_bidiagonal_have_all_their_digits(dtype, n):
    """Their product is the determinant."""
    rng = np.random.default_rng(n)
    for span in 4, 20:
        d, e = 2.0 ** rng.uniform(-span, 0, n), 2.0 ** rng.uniform(-span - 2, -2, n - 1)
        a = bidiagonal(d, e * (d[1:] if n > 5 else 1), dtype)
        for jobs in "NS" if n <= 16 else "N":
            logs = np.log(wide(svd(a, jobs)[1])) - np.log(wide(np.sort(a.diagonal().real)[::-1]))
            assert abs(logs.sum()) <= 4 * n * epsilon(dtype)


@pytest.mark.parametrize("shape", [(6, 6), (30, 21), (21, 30), (130, 33), (33, 130)])
def test_every_job_gives_the_same_vectors(dtype, shape):
    a, k = random_matrix(shape, dtype), min(shape)
    u, s, vh = svd(a, "A")
    lefts = {"A": u, "S": u[:, :k], "O": u[:, :k], "N": None}
    rights = {"A": vh, "S": vh[:k], "O": vh[:k], "N": None}
    for extra in 0, 3:
        for job in "SO":
            assert bits(*svd(a, job, extra=extra)) == bits(lefts[job], s, rights[job])
        for left, right in itertools.product("ASON", repeat=2):
            if left + right not in ("OO", "NN"):
                assert bits(*svd(a, left + right, extra=extra)) == bits(
                    lefts[left], s, rights[right]
                )


@pytest.mark.parametrize("shape", [(30, 21), (21, 30)])
def test_phases_follow_the_rule(dtype, shape):
    u, s, vh = svd(random_matrix(shape, dtype), "A")
    for vector in [*vh, *u.T[len(s) :]]:
        largest = vector[abs(vector).argmax()]
        assert largest.real > 0 and largest.imag == 0


@pytest.mark.parametrize("n", [4, 40])
def test_equal_values_keep_the_order_of_a_diagonal(dtype, n):
    d = np.resize([1, -3, 0, 3], n)
    u, s, vh = svd(np.diag(d).astype(dtype))
    order = np.argsort(-abs(d), kind="stable")
    assert (s == abs(d)[order]).all() and (vh == np.eye(n)[order]).all()
    assert (u * s @ vh == np.diag(d)).all()


@pytest.mark.parametrize("kind", HARD_KINDS)
@pytest.mark.parametrize("shape", [(12, 12), (60, 50)])
def test_errors_are_no_worse_than_openblas(dtype, kind, shape):
    def of_svd(lapack, seed):
        a = hard_matrix(kind, shape, dtype, seed)
        return residual(a, *svd(a, lapack=lapack))

    def of_vectors(lapack, seed):
        u, _, vh = svd(hard_matrix(kind, shape, dtype, seed), lapack=lapack)
        return departure_from_orthogonality(u) + departure_from_orthogonality(vh)

    def of_solution(lapack, seed):
        a = hard_matrix(kind, shape, dtype, seed)
        b = a @ random_matrix((shape[1], 4), dtype, seed)
        x = solve(a, b, 30 * epsilon(dtype), lapack)[0][: shape[1]]
        return norm(wide(a) @ x - b) / (norm(a) * norm(x))

    for error_of in of_svd, of_vectors, of_solution:
        check_no_worse_than_openblas(error_of, dtype)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("deficient", [False, True])
def test_solutions_are_the_shortest(dtype, shape, deficient):
    (m, n), bound = shape, 200 * epsilon(dtype)
    rank = min(shape) // (1 + deficient)
    left, right = (np.linalg.qr(random_matrix((size, size), dtype, size))[0] for size in shape)
    left, right, values = left[:, :rank], right[:, :rank], np.linspace(3, 1, rank)
    a = (left * values @ adjoint(right)).astype(dtype)
    b = random_matrix((m, 11), dtype, 1)
    expected = wide(right) / values @ (adjoint(wide(left)) @ b)
    for name in "gelsd", "gelss":
        x, found, s, vh = solve(a, b, 1e-3, name=name)
        assert found == rank and abs(s - np.pad(values, (0, len(s) - rank))).max() <= bound
        assert norm(x[:n] - expected) <= bound * norm(b)
        if rank == n:
            assert abs(norm(x[n:]) - norm(wide(a) @ expected - b)) <= bound * norm(b)
    assert bits(vh[: len(s)]) == bits(svd(a)[2])
    assert bits(*solve(a, b, 1e-3, extra=3)[:3]) == bits(x, found, s)


def test_a_deficient_system_is_solved_through_deflations_and_blocks(dtype):
    steps = np.arange(90)
    for a in (
        bidiagonal(np.minimum(steps, 1), 3 * epsilon(dtype), dtype),
        bidiagonal(abs(steps % 13 - 6), np.where(steps[1:] % 39, 1, 0), dtype),
        hard_matrix("clustered", (90, 90), dtype),
    ):
        b = random_matrix((90, 3), dtype)
        u, s, vh = svd(a, lapack=openblas)
        x, rank = solve(a, b, 0.02)[:2]
        expected = adjoint(wide(vh[:rank])) / s[:rank] @ (adjoint(wide(u[:, :rank])) @ b)
        assert rank == (s > 0.02 * s[0]).sum() < 90
        assert norm(x - expected) <= 300 * epsilon(dtype) * norm(expected)


def test_rcond_decides_the_rank(dtype):
    a, b = np.diag([1, 0.5, 0.25, epsilon(dtype) * 0.75, 0]).astype(dtype), np.ones((5, 1), dtype)
    for name, rcond in itertools.product(["gelsd", "gelss"], [-1.0, 0.0, 0.25, 0.3, 1.0]):
        (x, rank), (expected, peers) = (solve(a, b, rcond, it, name)[:2] for it in (ours, openblas))
        assert rank == peers and np.allclose(x, expected, rtol=1e-6)


@pytest.mark.parametrize("shape", [(20, 18), (18, 20)])
def test_powers_of_two_change_no_digit(dtype, shape):
    a, b = random_matrix(shape, dtype), random_matrix((shape[0], 2), dtype, 1)
    (u, s, vh), x = svd(a), solve(a, b)[0]
    huge, tiny = 2.0 ** (np.finfo(dtype).maxexp - 5), 2.0 ** (np.finfo(dtype).minexp + 16)
    for scale in huge, tiny:
        assert bits(*svd(a * scale)) == bits(u, s * scale, vh)
        scaled = solve(a * scale, b * scale)[0]
        assert bits(scaled[: shape[1]], scaled[shape[1] :]) == bits(
            x[: shape[1]], x[shape[1] :] * scale
        )
    assert bits(solve(a, b * tiny * 16)[0]) == bits(x * tiny * 16)


def test_what_is_not_finite_gives_nan(dtype):
    for value, info in (np.nan, -4), (np.inf, 0):
        a = random_matrix((20, 18), dtype)
        a[7, 5] = value
        assert all(np.isnan(it).all() for it in svd(a, info=info))
        assert np.isnan(svd(a, "NN", info=int(info != 0))[1]).all()
        x, rank, s, _ = solve(a, a[:, :1], info=1)
        assert rank == 0 and np.isnan(x).all() and np.isnan(s).all()
        x = solve(a[:, :5], a[:, 4:6])[0]
        assert np.allclose(x[:5, 0], np.eye(5)[4], atol=1e-5) and not np.isfinite(x[:5, 1]).any()


def test_small_cases_have_the_reference_bits(dtype):
    a, b = hard_matrix("rank-deficient", (50, 37), dtype), random_matrix((50, 3), dtype)
    check_same_bits_everywhere(lambda: (*svd(a.T), *solve(a, b, 1e-4)[:3]))


def test_queries_and_bad_arguments(dtype, capfd):
    a, s, rank = random_matrix((4, 3), dtype), np.zeros(3, real_type(dtype)), np.zeros(1, np.int32)
    work, _, *rest = workspace(dtype, 1)
    calls = {
        "gesdd": (["S", 4, 3, a, 4, s, a.copy(), 4, a.copy(), 3], {0: "X", 4: 3, 7: 3, 9: 2}),
        "gelsd": ([4, 3, 1, a, 4, a.copy(), 4, s, 0.5, rank], {0: -1, 2: -1, 4: 3, 6: 3}),
    }
    for name, (given, changes) in calls.items():
        before = bits(a)
        assert ours(name, dtype, *given, work, QUERY, *rest) == 0 and bits(a) == before
        least = int(work[0].real)
        assert ours(name, dtype, *given, work, least - 1, *rest) == -12
        for at, bad in changes.items():
            assert (
                ours(name, dtype, *given[:at], bad, *given[at + 1 :], work, least, *rest) == -at - 1
            )
        assert ours(name, dtype, *given, work, least, *rest) == 0
    capfd.readouterr()


def call(function, struct, dtype, count, **operands):
    info = np.full(count, 77, np.int64)
    given = {
        key: stack_of(it) if isinstance(it, np.ndarray) else it for key, it in operands.items()
    }
    args = struct(
        precision=precisions()[np.dtype(dtype)], count=count, info=info.ctypes.data, **given
    )
    get_function(function)(args)
    return list(info)


def test_a_stack_tells_of_each_member(dtype):
    a = np.ascontiguousarray(random_matrix((4, 3, 5), dtype))
    a[1, 0, 0], a[2, 2, 4] = np.nan, -np.inf
    s, u = np.zeros((4, 1, 3), real_type(dtype)), np.zeros((4, 5, 5), dtype)
    info = call("isobit_svd", SvdArgs, dtype, 4, a=a.copy(), s=s, u=u)
    assert info == [0, SVD_HAS_NAN, SVD_HAS_INFINITY, 0]
    assert bits(u[3].T, s[3]) == bits(*svd(a[3].T, "A")[:2])


def test_empty_matrices_and_refusals(dtype):
    a, s = np.zeros((1, 3, 0), dtype), np.zeros((1, 1, 0), real_type(dtype))
    vh, b, rank = np.ones((1, 3, 3), dtype), np.ones((1, 2, 3), dtype), np.ones((1, 1, 1), np.int64)
    assert call("isobit_svd", SvdArgs, dtype, 1, a=a, s=s, vh=vh) == [0]
    system = "isobit_least_squares", LeastSquaresArgs, dtype, 1
    assert call(*system, a=a, b=b, s=s, rank=rank) == [0]
    assert (vh == np.eye(3)).all() and not b.any() and not rank.any()
    with pytest.raises(ValueError, match="cutoff"):
        call(*system, a=a, b=b, s=s, rank=rank, cutoff=np.nan)
    with pytest.raises(ValueError, match="Vh is 3 x 2"):
        call("isobit_svd", SvdArgs, dtype, 1, a=a, s=s, vh=b)
