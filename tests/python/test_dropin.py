"""libisobit_blas, called directly, linked, and under Netlib's testers."""

import ctypes
import glob
import platform
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import (
    BUILD,
    COMMAND,
    DTYPES,
    ROOT,
    assert_same_bits,
    has_simd,
    reference,
    run,
    uniform,
)

import isobit

pytestmark = pytest.mark.linux
DROPIN = BUILD / "lib" / "libisobit_blas.so.0"
SCHEMES = [
    ("cblas_{}", ctypes.c_int32),
    ("{}_", ctypes.c_int32),
    ("cblas_{}64_", ctypes.c_int64),
    ("cblas_{}_64", ctypes.c_int64),
    ("{}_64_", ctypes.c_int64),
    ("scipy_cblas_{}", ctypes.c_int32),
    ("scipy_{}_", ctypes.c_int32),
    ("scipy_cblas_{}64_", ctypes.c_int64),
    ("scipy_{}_64_", ctypes.c_int64),
]
CBLAS_ENUMS = {"N": 111, "T": 112, "C": 113, "R": 114, "U": 121, "L": 122}


class Blas:
    """One naming scheme, precision and storage order."""

    def __init__(self, scheme, dtype, order):
        self.pattern, self.integer = scheme
        self.cblas = "cblas" in self.pattern
        self.dtype, self.order = dtype, order if self.cblas else "F"

    def __call__(self, routine, *arguments):
        real = np.ctypeslib.as_ctypes_type(self.dtype)
        name = self.pattern.format("sd"[self.dtype is np.float64] + routine)
        function = ctypes.CDLL(str(DROPIN))[name]
        function.restype = real
        order = [101 + (self.order == "F")] * (self.cblas and routine != "dot")
        return function(*order, *(self.convert(value, real) for value in arguments))

    def convert(self, value, real):
        if isinstance(value, np.ndarray):
            return ctypes.c_void_p(value.ctypes.data)
        if isinstance(value, str):
            return CBLAS_ENUMS[value.upper()] if self.cblas else value.encode()
        number = real(value) if isinstance(value, float) else self.integer(value)
        return number if self.cblas else ctypes.byref(number)

    def matrix(self, rows, columns, seed):
        """A matrix inside a larger one, and its leading dimension."""
        whole = uniform((rows + 3, columns + 2), self.dtype, seed).copy(self.order)
        return whole[:rows, :columns], whole.shape[self.order == "C"]

    def vector(self, length, increment, seed):
        """The storage, and the vector that BLAS sees in it."""
        storage = uniform((length - 1) * abs(increment) + 1, self.dtype, seed)
        return storage, storage[::increment] if increment else np.repeat(storage, length)


BLAS = st.builds(Blas, st.sampled_from(SCHEMES), st.sampled_from(DTYPES), st.sampled_from("CF"))
SIZES, DEPTHS = st.integers(1, 40), st.sampled_from([1, 2, 17, 256, 600])
TRANS, INCREMENTS = st.sampled_from("NTCntc"), st.sampled_from([1, 2, -1, -3])


def op(matrix, trans):
    return matrix if trans in "Nn" else matrix.T


def stored(rows, columns, trans):
    return (rows, columns) if trans in "Nn" else (columns, rows)


# With alpha = 2 and beta = -1 both scalings are exact, so NumPy can finish the expected value.
@settings(max_examples=400)
@given(BLAS, TRANS, TRANS, SIZES, SIZES, DEPTHS)
def test_gemm_has_the_references_bits(blas, trans_a, trans_b, m, n, k):
    a, lda = blas.matrix(*stored(m, k, trans_a), 1)
    b, ldb = blas.matrix(*stored(k, n, trans_b), 2)
    c, ldc = blas.matrix(m, n, 3)
    expected = c.base.copy()
    expected[:m, :n] = 2 * reference(op(a, trans_a), op(b, trans_b)) - c
    blas("gemm", trans_a, trans_b, m, n, k, 2.0, a, lda, b, ldb, -1.0, c, ldc)
    assert_same_bits(c.base, expected)


@settings(max_examples=400)
@given(BLAS, TRANS, SIZES, DEPTHS, INCREMENTS, INCREMENTS)
def test_gemv_has_the_references_bits(blas, trans, m, k, incx, incy):
    a, lda = blas.matrix(*stored(m, k, trans), 1)
    (x_storage, x), (y_storage, y) = blas.vector(k, incx, 2), blas.vector(m, incy, 3)
    expected = y_storage.copy()
    expected[::incy] = 2 * reference(op(a, trans), x) - y
    blas("gemv", trans, *a.shape, 2.0, a, lda, x_storage, incx, -1.0, y_storage, incy)
    assert_same_bits(y_storage, expected)


@settings(max_examples=400)
@given(BLAS, st.sampled_from("ULul"), TRANS, st.integers(1, 150), DEPTHS)
def test_syrk_has_the_references_bits_in_one_triangle(blas, uplo, trans, n, k):
    a, lda = blas.matrix(*stored(n, k, trans), 1)
    c, ldc = blas.matrix(n, n, 3)
    expected = c.base.copy()
    triangle = (np.triu_indices if uplo in "Uu" else np.tril_indices)(n)
    expected[triangle] = (2 * isobit.matmul(op(a, trans), op(a, trans).T) - c)[triangle]
    blas("syrk", uplo, trans, n, k, 2.0, a, lda, -1.0, c, ldc)
    assert_same_bits(c.base, expected)


@settings(max_examples=300)
@given(BLAS, st.integers(1, 70000), INCREMENTS | st.just(0), INCREMENTS)
def test_dot_has_the_references_bits(blas, n, incx, incy):
    (x_storage, x), (y_storage, y) = blas.vector(n, incx, 1), blas.vector(n, incy, 2)
    assert blas("dot", n, x_storage, incx, y_storage, incy) == reference(x, y)


@given(BLAS)
def test_quick_returns_touch_nothing(blas):
    c = np.full(4, -np.nan, blas.dtype)  # computing with it would make it canonical
    before, absent = c.copy(), np.empty(0)
    blas("gemm", "N", "N", 2, 2, 2, 0.0, absent, 2, absent, 2, 1.0, c, 2)
    blas("gemm", "N", "N", 2, 2, 0, 1.0, absent, 2, absent, 2, 1.0, c, 2)
    blas("syrk", "U", "N", 2, 2, 0.0, absent, 2, 1.0, c, 2)
    blas("gemv", "N", 2, 0, 1.0, absent, 2, absent, 1, 0.0, c, 1)
    assert_same_bits(c, before)
    assert blas("dot", -1, absent, 1, absent, 1) == 0
    blas("gemm", "N", "N", 2, 2, 0, 1.0, absent, 2, absent, 2, 0.0, c, 2)
    assert c.tolist() == [0, 0, 0, 0]


@pytest.mark.parametrize("order", "CF")
def test_openblas_may_conjugate_a_real_matrix(order):
    blas, a = Blas(SCHEMES[0], np.float64, order), uniform((2, 2)).copy(order)
    blas("gemv", "R", 2, 2, 1.0, a, 2, np.ones(2), 1, 0.0, y := np.zeros(2), 1)
    assert_same_bits(y, a.sum(axis=1))


def test_misaligned_operands_are_served():
    storage = np.zeros(44, np.uint8)[4:].view(np.float64)
    storage[:] = 1, 2, 3, 4, 5
    assert Blas(SCHEMES[0], np.float64, "C")("dot", 5, storage, 1, storage, 1) == 55


def test_a_constructor_may_wait_for_a_thread_that_multiplies(tmp_path):
    source = """#include <pthread.h>
    void cblas_dgemm(int, int, int, int, int, int, double, void *, int, void *, int, double,
                     void *, int);
    static double a[4096], c[4096];
    static void *work(void *x) {
        cblas_dgemm(101, 111, 111, 64, 64, 64, 1, a, 64, a, 64, 0, c, 64);
        return x;
    }
    __attribute__((constructor)) static void start(void) {
        pthread_t thread;
        pthread_create(&thread, 0, work, 0);
        pthread_join(thread, 0);
    }"""
    run("cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "plugin.so", input=source)
    code = f"import ctypes; ctypes.CDLL({str(tmp_path / 'plugin.so')!r})"
    run(COMMAND, "exec", sys.executable, "-c", code, timeout=60)


def test_it_exports_these_routines_and_no_others(need_program):
    names = {
        pattern.format(letter + routine)
        for pattern, _ in SCHEMES
        for letter in "sd"
        for routine in ("gemm", "gemv", "dot", "syrk")
    }
    exported = run(need_program("nm"), "-D", "--defined-only", "-j", DROPIN).stdout.split()
    assert set(exported) == names | {"isobit_blas_served"}


def test_no_thread_local_of_its_own_is_allocated_at_first_use(need, need_program):
    need(platform.libc_ver()[0] == "glibc", "glibc")
    relocations = run(need_program("readelf"), "-rW", DROPIN).stdout
    assert "isobit_gemm" in relocations and not re.search("DTPMOD|TLSDESC", relocations)


@pytest.mark.parametrize("letter", "sd")
@pytest.mark.parametrize(
    ("level", "routines"), [(1, ["dot"]), (2, ["gemv"]), (3, ["gemm", "syrk"])]
)
@pytest.mark.parametrize("cblas", [False, True])
def test_netlib(tmp_path, need, letter, level, routines, cblas):
    name = f"x{letter}cblat{level}" if cblas else f"xblat{level}{letter}"
    program = Path(need(glob.glob(f"/usr/lib/*/blas/{name}"), "libblas-test")[0])
    script = program.with_name(f"{letter}in{level}" if cblas else f"{letter}blat{level}.in")
    result = run(
        *(COMMAND, "exec", "--", program),
        input=script.read_text() if level > 1 else "",
        env={"ISOBIT_TRACE": "1", "LD_LIBRARY_PATH": str(program.parent)},
        cwd=tmp_path,
    )
    output = result.stdout + "".join(path.read_text() for path in tmp_path.glob("*.out"))
    assert not re.search(r"FAIL|FATAL|SUSPECT|\*\*\*\*", output), output
    for routine in routines:
        symbol = f"cblas_{letter}{routine}" if cblas else f"{letter}{routine}_"
        assert f"serving {symbol}\n" in result.stderr
        label = re.escape(f"{letter}{routine}")
        if level == 1:
            assert re.search(rf"(?i)[ _]{label}\s+-+ PASS", output)
        else:
            assert re.search(rf"(?i){label} +PASSED THE TESTS OF ERROR-EXITS", output)
            passes = re.findall(rf"(?i){label} +PASSED THE .*COMPUTATIONAL TESTS", output)
            assert len(passes) == 1 + cblas  # both orders


@pytest.fixture(scope="module")
def linked(tmp_path_factory):
    program = tmp_path_factory.mktemp("linked") / "program"
    source, folder = ROOT / "tests" / "c" / "linked_blas.c", DROPIN.parent
    flags = f"-I{ROOT}/include", f"-L{folder}", f"-Wl,-rpath,{folder}", "-lisobit_blas", "-lisobit"
    run("cc", "-D_GNU_SOURCE", "-fopenmp", source, *flags, "-o", program)
    return program


@pytest.mark.parametrize(
    ("variables", "threads"),
    [
        ({"OMP_NUM_THREADS": "5"}, 5),
        ({"OMP_NUM_THREADS": "5", "OPENBLAS_NUM_THREADS": "1", "ISOBIT_THREADS": "bad"}, 1),
        ({"OMP_NUM_THREADS": "5", "OPENBLAS_NUM_THREADS": "2"}, min(isobit.hardware().cores, 2)),
        ({"ISOBIT_THREADS": "4", "OPENBLAS_NUM_THREADS": "3"}, 4),
        ({"ISOBIT_THREADS": "2", "ISOBIT_BACKEND": "blas", "ISOBIT_FIDELITY": "envelope"}, 2),
    ],
)
def test_thread_counts_outside_and_inside_openmp(linked, need, variables, threads):
    need(has_simd(), "a CPU with FMA")
    result = run(linked, "threads", env={"OPENBLAS_NUM_THREADS": "", **variables})
    assert result.stdout.split() == [str(threads), "1", "1", str(threads)]


def test_without_memory_it_gives_the_same_bits(linked):
    result = run(linked, "memory")
    assert (result.stdout, result.stderr) == ("same\nsame\n", "")


def test_without_xerbla_a_bad_argument_is_printed(linked):
    result = run(linked, "error")
    assert result.stderr == " ** On entry to DGEMM  parameter number  8 had an illegal value\n"
    assert result.stdout == "untouched\n"
