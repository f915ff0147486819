"""What a program can see of the drop-in, besides results: floating-point flags, and threads."""

import ctypes
import glob
import importlib.util
import platform
import re
import sys

import numpy as np
import pytest
from blas_support import FORTRAN, Blas
from linalg_support import TYPES, is_complex
from support import command, has_simd

import isobit

pytestmark = pytest.mark.linux
BITS = (1, 4, 8, 16) if platform.machine() == "x86_64" else (1, 2, 4, 8)
FLAGS = dict(zip(("invalid", "divide", "overflow", "underflow"), BITS, strict=True))
EACH_TYPE = pytest.mark.parametrize("dtype", TYPES)


def flags_of(call):
    libm = ctypes.CDLL("libm.so.6")
    libm.feclearexcept(sum(BITS))
    call()
    raised = libm.fetestexcept(sum(BITS))
    return {name for name, bit in FLAGS.items() if raised & bit}


def products(blas, n, first, second):
    """Calls that multiply `first` by `second` once, at the end of operands that hold other numbers
    with positive parts. For each, the real and the imaginary parts of a result are then sums of
    terms of one sign, or in a complex type differences that take in one special term."""
    usual = blas.element(2 + 1j)

    def operand(shape, last):
        whole = np.full(shape, usual, blas.dtype, order="F")
        whole.flat[-1] = last
        return whole

    def pair(shape):
        return operand(shape, first), operand(n, second), np.zeros((n, n), blas.dtype)

    for trans in "NT":
        a, x, out = pair((n, n))
        yield blas.bind("gemv", trans, n, n, 1 + 0j, a, n, x, 1, 0j, out, 1)
        for other in "NT":
            b = operand((n, n), second)
            yield blas.bind("gemm", trans, other, n, n, n, 1 + 0j, a, n, b, n, 0j, out, n)
    x, y, out = pair(n)
    yield blas.bind("dot/dotu", n, x, 1, y, 1)
    if not is_complex(blas.dtype):
        yield blas.bind("axpy", n, float(first), y, 1, out, 1)
        yield blas.bind("scal", n, float(first), y.copy(), 1)
        yield blas.bind("ger", n, n, 1.0, x, 1, y, 1, out.copy(), n)
        for uplo in "LU":
            a, x, out = pair((n, n))
            yield blas.bind("symv", uplo, n, 1.0, a, n, x, 1, 0.0, out, 1)
            yield blas.bind("trmv", uplo, "N", "N", n, a, n, x.copy(), 1)
            b = operand((n, n), second)
            yield blas.bind("trmm", "L", uplo, "N", "N", n, n, 1.0, a, n, b, n)


@EACH_TYPE
@pytest.mark.parametrize(("n", "threads"), [(3, 1), (7, 1), (13, 1), (45, 1), (301, 3)])
def test_a_routine_raises_the_flags_of_its_operation_and_no_others(dtype, n, threads):
    blas, info, usual = Blas(FORTRAN, dtype), np.finfo(dtype), Blas(FORTRAN, dtype).element(2 + 1j)
    large = float(info.max) ** 0.6
    for first, second, expected in [
        (usual, usual, set()),
        (np.inf, usual, set()),  # which a zero in a padding lane would make invalid
        (usual, np.inf, set()),
        (np.nan, usual, set()),
        (np.inf, 0, {"invalid"}),
        (large, large, {"overflow"}),
    ]:
        with isobit.using(threads=threads):
            for call in list(products(blas, n, first, second)):
                assert flags_of(call) == expected, (call.func.__name__, first, second)


@EACH_TYPE
@pytest.mark.parametrize("n", [2, 200])
def test_underflow_and_division_by_zero(dtype, n):
    blas, small = Blas(FORTRAN, dtype), np.full((n, n), np.finfo(dtype).tiny ** 0.6, dtype)
    out, ones = np.zeros((n, n), dtype), np.ones((n, n), dtype)
    square = blas.bind("gemm", "N", "N", n, n, n, 1 + 0j, small, n, small, n, 0j, out, n)
    assert flags_of(square) == {"underflow"}
    singular = np.diag(np.arange(n)[::-1]).astype(dtype)
    assert "divide" in flags_of(blas.bind("trsv", "L", "N", "N", n, singular, n, ones.copy(), 1))
    solve = blas.bind("trsm", "L", "L", "N", "N", n, n, 1 + 0j, singular, n, ones, n)
    assert "divide" in flags_of(solve)


@EACH_TYPE
def test_a_norm_raises_only_what_its_result_shows(dtype):
    blas, info = Blas(FORTRAN, dtype), np.finfo(dtype)
    for value, expected in (info.max / 8, set()), (info.tiny, set()), (info.max, {"overflow"}):
        call = blas.bind("nrm2/#?nrm2", 9, np.full(9, value, dtype), 1)
        assert flags_of(call) == expected


def test_a_helper_thread_raises_flags_too_and_keeps_none():
    blas, x = Blas(FORTRAN, np.float64), np.ones(2**18)
    with isobit.using(threads=2):
        for place in [0, -1] * 20:
            x[place] = 1e300
            assert flags_of(blas.bind("scal", x.size, 1e10, x, 1)) == {"overflow"}
            x[:] = 1
            assert flags_of(blas.bind("scal", x.size, 2.0, x, 1)) == set()


def test_the_librarys_own_calls_raise_none_and_leave_none_for_later():
    large, ones = np.full((40, 40), 1e200), np.ones((40, 40))
    assert flags_of(lambda: isobit.matmul(large, large)) == set()
    arguments = "N", "N", 40, 40, 40, 1.0, ones, 40, ones, 40, 0.0, large, 40
    assert flags_of(Blas(FORTRAN, np.float64).bind("gemm", *arguments)) == set()


def under_exec(code, *options, **variables):
    unset = dict.fromkeys(["ISOBIT_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"], "")
    return command("exec", *options, "--", sys.executable, "-c", code, env=unset | variables)


def test_numpys_errstate_works():
    under_exec("""
import numpy as np, pytest
for n in 3, 100:
    large = np.full((n, n), 1e200)
    with np.errstate(all="raise"):
        np.full((n, n), np.inf) @ large
        for other in large.copy(), large.T, large[0]:
            with pytest.raises(FloatingPointError, match="overflow"):
                large @ other
""")


def threads_used(code, *options, call="gemm f64 300x300x300", **variables):
    trace = under_exec(code, *options, ISOBIT_TRACE="1", **variables).stderr
    return [int(count) for count in re.findall(rf"{call}: .* threads=(\d+)", trace)]


@pytest.fixture
def _two_cores(need):
    need(has_simd() and isobit.hardware().cores > 1, "two cores with FMA")


@pytest.mark.usefixtures("_two_cores")
@pytest.mark.parametrize(
    ("variables", "usual"),
    [
        ({"OMP_NUM_THREADS": "2"}, 2),
        ({"OPENBLAS_NUM_THREADS": "1"}, 1),
        ({"ISOBIT_THREADS": "3"}, 3),
    ],
)
def test_threadpoolctls_limits_are_obeyed_in_the_wheels(variables, usual):
    code = """
import numpy as np
from threadpoolctl import threadpool_limits
a = np.ones((300, 300))
with threadpool_limits(1):
    a @ a
a @ a
from scipy.linalg.blas import dgemm
with threadpool_limits(1, user_api="blas"):
    a @ a, dgemm(1, a, a)
dgemm(1, a, a)
with threadpool_limits(2):
    a @ a
"""
    *counts, raised = threads_used(code, **variables)
    assert counts == [1, usual, 1, 1, usual]
    assert raised == 2 or (usual, isobit.hardware().cores) == (3, 2)  # which is then no limit


@pytest.mark.usefixtures("_two_cores")
def test_threadpoolctls_limits_are_obeyed_for_a_stack():
    code = """
import numpy as np
from threadpoolctl import threadpool_limits
a = np.tile(np.eye(16), (100, 1, 1))
with threadpool_limits(1):
    np.linalg.inv(a)
np.linalg.inv(a)
"""
    assert threads_used(code, call="lu f64 16x16", OMP_NUM_THREADS="2") == [1, 2]


@pytest.mark.usefixtures("_two_cores")
def test_threadpoolctls_limits_are_obeyed_in_a_system_openblas(need):
    library = need(glob.glob("/usr/lib/*/openblas-pthread/libopenblas.so.0"), "OpenBLAS")[0]
    code = f"""
from ctypes import CDLL, c_double
from threadpoolctl import threadpool_limits
CDLL({library!r})
a, c = (c_double * 90000)(), (c_double * 90000)()
def square():
    CDLL(None).cblas_dgemm(101, 111, 111, 300, 300, 300, c_double(1), a, 300, a, 300,
                           c_double(0), c, 300)
square()
with threadpool_limits(1):
    square()
square()
"""
    assert threads_used(code, OPENBLAS_NUM_THREADS="2") == [2, 1, 2]


@pytest.mark.usefixtures("_two_cores")
def test_joblibs_workers_keep_to_their_share():
    code = """
import joblib, numpy as np
a = np.ones((300, 300))
with joblib.parallel_config("loky", inner_max_num_threads=1):
    joblib.Parallel(2)([joblib.delayed(np.matmul)(a, a)])
"""
    assert threads_used(code) == [1]


@pytest.mark.usefixtures("_two_cores")
def test_the_limit_that_scikit_learn_sets_is_obeyed():
    """With one thread of OpenMP there is no parallel region, so only the limit holds it back."""
    code = """
import numpy as np
from scipy.linalg.blas import dgemm
from sklearn.cluster import KMeans
x = np.random.default_rng(0).random((1024, 64))
KMeans(64, init=x[:64], max_iter=1).fit(x)
dgemm(1, x[:64], x[:256].T)
"""
    variables = {"ISOBIT_TRACE": "1", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "2"}
    trace = under_exec(code, **variables).stderr
    *within, after = re.findall(r"256x64x64: .* threads=(\d)", trace)
    assert set(within) == {"1"} and after == "2"


@pytest.mark.usefixtures("_two_cores")
@pytest.mark.parametrize("layers", ["blas", "blas,torch"])
def test_pytorchs_own_limit_is_obeyed(need, layers):
    need(importlib.util.find_spec("torch") and platform.machine() == "x86_64", "torch on x86-64")
    code = """
import torch
a = torch.ones(300, 300, dtype=torch.float64)
for threads in 2, 1, 2:
    torch.set_num_threads(threads)
    a @ a
"""
    assert threads_used(code, "--only", layers) == [2, 1, 2]
