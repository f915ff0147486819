"""isobit.linalg, held to numpy.linalg."""

import inspect
import itertools
import pickle
import signal
import sys

import numpy as np
import pytest
from linalg_support import TYPES, adjoint, bits, check_same_bits_everywhere, epsilon, random_matrix
from support import COMMAND, run

import isobit
from isobit import linalg
from isobit._abi.solve import LuArgs
from isobit.linalg import _stacks

BATCHES = [(), (1,), (2, 3), (0,)]
pytestmark = pytest.mark.skipif(np.__version__ < "2", reason="the functions are NumPy 2's")


def parts(result):
    return list(result) if isinstance(result, tuple) else [result]


def check_like_numpy(name, *arguments, compare=True, **options):
    """The same types and shapes, inputs untouched, and values within a few hundred epsilons."""
    arrays = [it for it in arguments if isinstance(it, np.ndarray)]
    before = bits(*arrays)
    got, expected = (getattr(module, name)(*arguments, **options) for module in (linalg, np.linalg))
    assert bits(*arrays) == before
    assert getattr(got, "_fields", None) == getattr(expected, "_fields", None)
    for own, peer in zip(parts(got), parts(expected), strict=True):
        assert (type(own), np.shape(own)) == (type(peer), np.shape(peer)), (name, options)
        own, peer = np.asarray(own), np.asarray(peer)
        assert own.dtype == peer.dtype, (name, options)
        if compare:
            tolerance = 500 * epsilon(own.dtype) if own.dtype.kind in "fc" else 0
            scale = abs(peer[np.isfinite(peer)]).max(initial=0)
            np.testing.assert_allclose(own, peer, tolerance, tolerance * scale, err_msg=name)
    return got


def well_conditioned(shape, dtype, seed=0):
    a = random_matrix(shape, np.result_type(dtype, np.float32), seed) + 8 * np.eye(*shape[-2:])
    return np.ascontiguousarray(a).astype(dtype)


def assert_close(a, b):
    np.testing.assert_allclose(a, b, 0, 2000 * epsilon(np.result_type(a, np.float32)))


def test_it_has_every_function_with_its_signature():
    def described(function):
        found = inspect.signature(function).parameters.values()
        plain = (type(None), bool, int, str, type)
        return [(it.name, it.kind, isinstance(it.default, plain) and it.default) for it in found]

    assert linalg.LinAlgError is np.linalg.LinAlgError
    for name in set(np.linalg.__all__) - {"LinAlgError"}:
        assert described(getattr(linalg, name)) == described(getattr(np.linalg, name)), name


@pytest.mark.parametrize("dtype", [*TYPES, np.int32])
def test_square_matrices(dtype):
    for batch, n in itertools.product(BATCHES, (0, 1, 5, 27)):
        a = well_conditioned((*batch, n, n), dtype)
        for name in "inv", "det", "slogdet", "trace", "diagonal", "matrix_transpose":
            check_like_numpy(name, a)
        for exponent in -2, 0, 1, 5:
            check_like_numpy("matrix_power", a, exponent)
        for shape in (n,), (n, 0), (*batch, n, 3), (4, 1, 1, n, 2):
            check_like_numpy("solve", a, well_conditioned((*shape, 1), dtype, 1)[..., 0])
        definite = a @ adjoint(a)
        check_like_numpy("cholesky", np.tril(definite))
        check_like_numpy("cholesky", np.triu(definite), upper=True)
        for order in (None, 1, -1, 2, -2, np.inf, -np.inf, "fro", "nuc") * (a.size > 0):
            check_like_numpy("cond", a, order)


@pytest.mark.parametrize("dtype", [*TYPES, np.int32])
def test_rectangles(dtype):
    for batch, shape in itertools.product(BATCHES, [(0, 3), (3, 0), (1, 1), (4, 7), (30, 9)]):
        a = well_conditioned(batch + shape, dtype)
        for mode in "reduced", "complete", "r", "raw":
            check_like_numpy("qr", a, mode)
        check_like_numpy("svdvals", a)
        if dtype in TYPES or a.size:  # NumPy's inverse of no integers has integers
            check_like_numpy("pinv", a)
        if 0 not in shape:
            check_like_numpy("matrix_rank", a)
            check_like_numpy("matrix_rank", a, 7.5)
            check_like_numpy("pinv", a, rtol=0.8)
        for full in False, True:
            u, s, vh = check_like_numpy("svd", a, full, compare=False)
            count = min(shape)
            assert_close(u[..., :count] * s[..., None, :] @ vh[..., :count, :], a)
        for columns in [(), (2,)] * (not batch):
            b = well_conditioned((shape[0], *columns, 1), dtype, 1)[..., 0]
            check_like_numpy("lstsq", a, b)
            check_like_numpy("lstsq", a, b, 0.8)


@pytest.mark.parametrize("dtype", [*TYPES, np.int32])
def test_eigenproblems(dtype):
    for batch, n in itertools.product(BATCHES, (0, 1, 5, 27)):
        a = well_conditioned((*batch, n, n), dtype)
        hermitian = a + adjoint(a) - 16 * np.eye(n, dtype=dtype)
        for matrix in a, np.triu(a):
            values, v = check_like_numpy("eig", matrix, compare=False)
            assert_close(v * values[..., None, :], matrix @ v)
            assert bits(linalg.eigvals(matrix)) == bits(values)
        for triangle, half in ("L", np.tril(hermitian)), ("u", np.triu(hermitian)):
            values, v = check_like_numpy("eigh", half, triangle, compare=False)
            assert bits(check_like_numpy("eigvalsh", half, triangle)) == bits(values)
            assert_close(v * values[..., None, :], hermitian @ v)
        u, s, vh = check_like_numpy("svd", hermitian, hermitian=True, compare=False)
        assert_close(u * s[..., None, :] @ vh, hermitian)
        check_like_numpy("svd", hermitian, compute_uv=False, hermitian=True)


@pytest.mark.parametrize("dtype", TYPES)
def test_each_vectors_largest_element_is_real_and_positive(dtype):
    a = random_matrix((3, 20, 20), dtype)
    for columns in linalg.eig(a)[1], linalg.eigh(a)[1], adjoint(linalg.svd(a).Vh):
        largest = np.take_along_axis(columns, abs(columns).argmax(-2, keepdims=True), -2)
        assert (largest.real > 0).all() and not largest.imag.any()


@pytest.mark.parametrize("dtype", [*TYPES, np.float16, np.int32])
def test_norms(dtype):
    x = well_conditioned((3, 4, 5), dtype)
    for keepdims in False, True:
        check_like_numpy("norm", x, keepdims=keepdims)
        for order in 0, 1, 2, 2.5, np.inf, -np.inf:
            check_like_numpy("norm", x, order, 1, keepdims)
            check_like_numpy("norm", x[0, 0], order, None, keepdims)
            for axis in None, -1, (2, 0):
                check_like_numpy("vector_norm", x, axis=axis, keepdims=keepdims, ord=order)
        for order in (
            None,
            "fro",
            1,
            -1,
            np.inf,
            -np.inf,
            *[2, -2, "nuc"] * (dtype is not np.float16),
        ):
            check_like_numpy("norm", x, order, (2, 0), keepdims)
            check_like_numpy("matrix_norm", x, keepdims=keepdims, ord=order)


@pytest.mark.parametrize("dtype", TYPES)
def test_a_length_neither_overflows_nor_underflows(dtype):
    limits = np.finfo(dtype)
    scales = np.ldexp(limits.dtype.type(1), [limits.maxexp - 4, 0, limits.minexp - 5])
    x = (scales[:, None] * np.array([3, 4], limits.dtype)).astype(dtype)
    assert bits(linalg.norm(x, axis=1)) == bits(5 * scales)
    assert linalg.norm(x[0]) == 5 * scales[0]


@pytest.mark.parametrize("dtype", [*TYPES, np.float16, np.int32])
def test_products(dtype):
    a, b = (well_conditioned((2, 3, 3, 2), dtype, seed) for seed in (0, 1))
    check_like_numpy("matmul", a, adjoint(b))
    check_like_numpy("matmul", a.ravel(), b.ravel())
    check_like_numpy("outer", a.ravel(), b.ravel()[:5])
    check_like_numpy("vecdot", a, b[0], axis=-2)
    check_like_numpy("vecdot", a.ravel(), b.ravel())
    check_like_numpy("cross", a, b, axis=1)
    for axes in 0, 1, ([1, 0], [2, 3]), (1, 2):
        check_like_numpy("tensordot", a, b, axes=axes)
    chain = [well_conditioned(shape, dtype) for shape in [(9, 2), (2, 8), (8, 3), (3, 7)]]
    check_like_numpy("multi_dot", chain)
    check_like_numpy("multi_dot", [chain[0][0], *chain[1:3], chain[3][:, 0]])
    if dtype is not np.float16:
        tensor = well_conditioned((6, 6), dtype).reshape(2, 3, 3, 2)
        check_like_numpy("tensorinv", tensor)
        check_like_numpy("tensorsolve", tensor, b[..., 0, 0])
        check_like_numpy("tensorsolve", tensor.transpose(2, 3, 0, 1), b[..., 0, 0], (0, 1))


def test_a_chain_is_multiplied_in_the_cheapest_order():
    a, b, c = (random_matrix(shape, np.float64) for shape in [(40, 2), (2, 40), (40, 2)])
    assert bits(linalg.multi_dot([a, b, c])) == bits(isobit.matmul(a, isobit.matmul(b, c)))
    assert bits(linalg.multi_dot([b, c, b])) == bits(isobit.matmul(isobit.matmul(b, c), b))


def test_determinants_of_small_integers_and_of_any_size():
    assert linalg.det([[1, 2], [4, 4]]) == -4
    assert linalg.slogdet(np.zeros((3, 3))) == (0, -np.inf)
    assert linalg.slogdet(np.eye(4) * 1e300).logabsdet == pytest.approx(1200 * np.log(10))
    assert linalg.slogdet([[1 - 2**-53]]).logabsdet == pytest.approx(-(2**-53), abs=0)
    assert linalg.det(np.diag([1e300, 1e300, 1e-300, 1e-300])) == pytest.approx(1)
    assert linalg.cond(np.zeros((2, 2))) == linalg.cond(np.ones((2, 2)), 1) == np.inf


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: linalg.inv([np.eye(2), np.ones((2, 2))]), linalg.LinAlgError, r"Singular.*\[1\]"),
        (lambda: linalg.solve(np.ones((2, 2)), np.ones((3, 2, 1))), linalg.LinAlgError, "Singular"),
        (lambda: linalg.cholesky(-np.eye(2)), linalg.LinAlgError, "not positive definite"),
        (lambda: linalg.eig([[np.inf]]), linalg.LinAlgError, "infs or NaNs"),
        (lambda: linalg.svd(np.full((3, 3), np.nan)), linalg.LinAlgError, "not finite"),
        (lambda: linalg.det(np.ones((2, 3))), linalg.LinAlgError, "square"),
        (lambda: linalg.qr([1.0]), linalg.LinAlgError, "at least two"),
        (lambda: linalg.lstsq(np.eye(2), np.ones(3)), linalg.LinAlgError, "Incompatible"),
        (lambda: linalg.solve(np.eye(2), np.ones(3)), ValueError, "do not match"),
        (lambda: linalg.qr(np.eye(2), "thin"), ValueError, "mode"),
        (lambda: linalg.eigh(np.eye(2), "X"), ValueError, "UPLO"),
        (lambda: linalg.norm(np.eye(2), 3), ValueError, "order"),
        (lambda: linalg.inv(np.eye(2, dtype=np.float16)), TypeError, "float16"),
        (lambda: linalg.inv(np.ma.array(np.eye(2))), TypeError, "masked"),
    ],
)
def test_failures_are_named(call, error, words):
    with pytest.raises(error, match=words):
        call()


def factorizations(module, a):
    definite = a + adjoint(a) + 99 * np.eye(a.shape[-1], dtype=a.dtype)
    results = [module.solve(a, a[..., :3] + 1), module.inv(a), module.cholesky(definite)]
    for name in "qr", "svd", "eigh", "eig":
        results += getattr(module, name)(a)
    return [*results, module.eigvalsh(a), module.svdvals(a)]


@pytest.mark.parametrize("dtype", TYPES)
def test_a_members_bits_depend_on_its_values_alone(dtype):
    a = random_matrix((40, 9, 9), dtype)
    whole = factorizations(linalg, a)
    alone = factorizations(linalg, np.ascontiguousarray(a[17]).astype(a.dtype.newbyteorder()))
    assert bits(*(it[17] for it in whole)) == bits(*alone)
    check_same_bits_everywhere(lambda: factorizations(linalg, a))


@pytest.mark.linux
def test_numpy_under_exec_has_the_same_bits():
    inputs = [random_matrix((2, n, n), dtype) for n in (3, 70) for dtype in TYPES]
    program = (
        f"import pickle, sys, numpy as np\n{inspect.getsource(adjoint)}\n"
        f"{inspect.getsource(factorizations)}\n"
        "results = [factorizations(np.linalg, a) for a in pickle.load(sys.stdin.buffer)]\n"
        "pickle.dump(results, sys.stdout.buffer)"
    )
    words = COMMAND, "exec", "--", sys.executable, "-c", program
    results = pickle.loads(run(*words, input=pickle.dumps(inputs), text=False).stdout)
    for a, expected in zip(inputs, results, strict=True):
        for got, wanted in zip(factorizations(linalg, a), expected, strict=True):
            np.testing.assert_array_equal(got, wanted, strict=True)


@pytest.mark.parametrize("name", ["inv", "cholesky", "qr", "eigh", "svd", "eig"])
def test_a_long_call_reports_progress_and_stops_on_ctrl_c(name):
    a, shares = well_conditioned((1200, 1200), np.float64) + 99 * np.eye(1200), []

    def watch(share):
        shares.append(share)
        if len(shares) == 2:
            signal.raise_signal(signal.SIGINT)

    slowly = isobit.using(backend="reference")
    with pytest.raises(KeyboardInterrupt), slowly, isobit.progress(watch):
        getattr(linalg, name)(a)
    assert 0 < shares[0] <= shares[1] < 1


def test_the_library_refuses_an_output_that_is_another_operand():
    a = _stacks.by_columns(np.eye(3), np.dtype(np.float64))
    fields = {"pivots": _stacks.vectors(np.empty(3, np.int64)), "b": _stacks.matrices(a)}
    with pytest.raises(ValueError, match="A and B overlap"):
        _stacks.solve_stack("isobit_lu", LuArgs, a, **fields)
