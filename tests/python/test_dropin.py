"""libisobit_blas, called directly and linked."""

import importlib.util
import platform
import re
import sys

import numpy as np
import pytest
from blas_support import CBLAS, DROPIN, FORTRAN, SCHEMES, Blas, dropin
from hypothesis import given, settings
from hypothesis import strategies as st
from linalg_support import TYPES, bits
from support import COMMAND, DTYPES, ROOT, assert_same_bits, has_simd, reference, run, uniform

import isobit
from isobit import native
from isobit._abi.core import Settings

pytestmark = pytest.mark.linux
BLAS, ANY_BLAS = (
    st.builds(Blas, st.sampled_from(SCHEMES), st.sampled_from(types), st.sampled_from("CF"))
    for types in (DTYPES, TYPES)
)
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


def compare_with_reference(compute):
    with isobit.using(backend="reference"):
        expected = compute()
    assert compute() == expected


FACTORS, FEW = st.sampled_from([0j, 1 + 0j, -0.3 + 0j, 0.7 - 1.1j]), st.integers(1, 12)
SPECIALS = st.sampled_from([1, 0, -0.0, np.inf, -np.nan])


@settings(max_examples=500)
@given(
    ANY_BLAS,
    TRANS,
    TRANS,
    FEW | st.integers(1, 90),
    FEW,
    FEW | SIZES,
    FACTORS,
    FACTORS,
    INCREMENTS,
    SPECIALS,
)
def test_tiny_products_have_the_librarys_bits(
    blas, trans_a, trans_b, m, n, k, alpha, beta, increment, special
):
    def compute():
        a, lda = blas.matrix(*stored(m, k, trans_a), 1)
        (b, ldb), (c, ldc) = blas.matrix(*stored(k, n, trans_b), 2), blas.matrix(m, n, 3)
        (x, _), (y, _) = blas.vector(k, increment, 1), blas.vector(m, 1, 2)
        a[0, 0] = c[-1, 0] = x[0] = special
        blas("gemm", trans_a, trans_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
        blas("gemv", trans_a, *a.shape, alpha, a, lda, x, increment, beta, y, 1)
        square, lds = blas.matrix(m, m, 4)
        uplo, trans = "U" if n % 2 else "L", "N" if trans_a in "Nn" else "T"
        blas("syrk", uplo, trans, m, k, alpha, a, lda, beta, square, lds)
        dots = [blas.dot(conjugated, k, x, increment, b.base, 1) for conjugated in (False, True)]
        return bits(c.base, y, square.base, *dots)

    compare_with_reference(compute)


@pytest.mark.parametrize("dtype", TYPES)
def test_dots_of_a_few_runs_have_the_librarys_bits(dtype):
    blas = Blas(CBLAS, dtype)
    (x, _), (y, _) = blas.vector(4100, 1, 1), blas.vector(4100, 1, 2)
    lengths = [256 * runs + rest for runs in range(1, 16) for rest in (0, 1, 4, 103, 255)]
    tiny = np.full(600, -np.finfo(dtype).tiny, dtype)  # each run's sum is -0

    def compute():
        dots = [blas.dot(conjugated, n, x, 1, y, 1) for n in lengths for conjugated in (0, 1)]
        return bits(*dots, blas.dot(False, 600, tiny, 1, -tiny, 1))

    compare_with_reference(compute)


ORDERS, UPLO, SIDE = st.integers(1, 18), st.sampled_from("UL"), st.sampled_from("LR")
FORTRAN_BLAS = st.builds(Blas, st.just(FORTRAN), st.sampled_from(TYPES))


@settings(max_examples=300)
@given(ANY_BLAS, st.booleans(), UPLO, st.booleans(), ORDERS, ORDERS, FACTORS, FACTORS, SPECIALS)
def test_tiny_symmetric_products_have_the_librarys_bits(
    blas, hermitian, uplo, turned, n, k, alpha, beta, special
):
    kind, across = ("sy", "T") if not hermitian or blas.dtype in DTYPES else ("he", "C")

    def compute():
        shape = (k, n) if turned else (n, k)
        (a, lda), (b, ldb), (c, ldc) = (blas.matrix(*shape, seed) for seed in (1, 2, 3))
        square, lds = blas.matrix(n, n, 4)
        a[0, 0] = square[0, -1] = special
        side = "RIGHT" if turned else "LEFT"
        blas(f"{kind}mm", side, uplo, *shape, alpha, square, lds, b, ldb, beta, c, ldc)
        operands = alpha, a, lda, b, ldb, beta.real if kind == "he" else beta, square, lds
        blas(f"{kind}r2k", uplo, across if turned else "N", n, k, *operands)
        return bits(c.base, square.base)

    compare_with_reference(compute)


@settings(max_examples=400)
@given(FORTRAN_BLAS, SIDE, UPLO, TRANS, st.sampled_from("NU"), ORDERS, ORDERS, SPECIALS)
def test_tiny_sweeps_have_the_librarys_bits(blas, side, uplo, trans, diag, m, n, special):
    def compute():
        a, lda = blas.matrix(*[m if side == "L" else n] * 2, 1)
        results = []
        for routine in "trsm", "trmm":
            b, ldb = blas.matrix(m, n, 2)
            b[-1, 0] = special
            blas(routine, side, uplo, trans, diag, m, n, 1 + 0j, a, lda, b, ldb)
            results.append(b.base)
        return bits(*results)

    compare_with_reference(compute)


@settings(max_examples=200)
@given(FORTRAN_BLAS, UPLO, st.sampled_from("NU"), st.integers(2, 7), st.integers(0, 9), SPECIALS)
def test_tiny_inverses_have_the_librarys_bits(blas, uplo, diag, n, seed, special):
    def compute():
        (a, lda), (t, _) = blas.matrix(n, n, seed), blas.matrix(n, n, seed)
        a[-1, 0] = t[-1, 0] = special
        pivots = np.random.default_rng(seed).integers(1, n + 1, n, np.int32)
        info = np.ones(2, np.int32)
        blas("getri", n, a, lda, pivots, np.empty(n, blas.dtype), n, info)
        blas("trtri", uplo, diag, n, t, lda, info[1:])
        return bits(a.base, t.base), info.tolist()

    compare_with_reference(compute)


@pytest.mark.parametrize("isa", [pytest.param("avx2", marks=pytest.mark.long), "scalar"])
def test_tiny_calls_are_right_on_other_instruction_sets(isa):
    tests = [
        f"{__file__}::test_tiny_products_have_the_librarys_bits",
        f"{__file__}::test_tiny_sweeps_have_the_librarys_bits",
        f"{__file__}::test_dots_of_a_few_runs_have_the_librarys_bits",
        f"{ROOT}/tests/python/test_linalg_vector.py::test_level_1_has_the_same_bits_everywhere",
    ]
    run(sys.executable, "-m", "pytest", "-q", *tests, env={"ISOBIT_ISA": isa})


def test_tiny_calls_stay_out_of_the_library_but_are_counted_and_traced(capfd):
    blas, x, served = Blas(CBLAS, np.float64), np.ones(4), dropin().isobit_blas_served
    calls = {
        "dot": (2, x, 1, x, 1),
        "axpy": (2, 1.0, x, 1, x[2:], 1),
        "rotg": (x, x[1:], x[2:], x[3:]),
        "trsv": ("L", "N", "UNIT", 1, x, 1, x[1:], 1),
        "gemv": ("N", 1, 1, 1.0, x, 1, x, 1, 0.0, x[1:], 1),
    }
    blas("dot", *calls["dot"])  # the very first call goes the long way
    isobit.exp(x)
    before = served()
    for routine, arguments in calls.items():
        blas(routine, *arguments)
    assert isobit.last_run().formula == "exp" and served() == before + len(calls)
    override = native.get_function("isobit_set_overrides")
    override(Settings(trace=2))
    for routine, arguments in calls.items():
        blas(routine, *arguments)
    override(None)
    assert re.findall(r"serving cblas_d(\w+)", capfd.readouterr().err) == list(calls)
    assert served() == before + 2 * len(calls)


def test_a_tiny_product_may_overwrite_its_input():
    a, x = uniform((3, 3)), uniform(3, seed=1)
    expected = reference(a, x)
    Blas(CBLAS, np.float64, "C")("gemv", "N", 3, 3, 1.0, a, 3, x, 1, 0.0, x, 1)
    assert_same_bits(x, expected)


@given(ANY_BLAS)
def test_an_empty_operand_of_gemm_may_have_a_leading_dimension_of_0(blas):
    c, absent = np.ones(4, blas.dtype), np.empty(0)
    lda, ldb = (0, 2) if blas.order == "C" else (2, 0)
    blas("gemm", "N", "N", 2, 2, 0, 1 + 0j, absent, lda, absent, ldb, 3 + 0j, c, 2)
    assert c.tolist() == [3, 3, 3, 3]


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


@pytest.mark.parametrize("declaration", ["double _Complex zdotc_(", "void zdotc_(void *result, "])
@pytest.mark.parametrize("as_plugin", [False, True])
def test_a_complex_dot_keeps_the_convention_of_the_callers_blas(tmp_path, declaration, as_plugin):
    head = f"{declaration}int *n, void *x, int *incx, void *y, int *incy)"
    stores = "result" in head
    blas = head + ("{ *(double _Complex *)result = 0; }" if stores else "{ return 0; }")
    call = "zdotc_(&sum, " if stores else "sum = zdotc_("
    caller = f"""{head};
    int main(void) {{
        double _Complex x[] = {{1 + 2i, 3}}, y[] = {{1i, 2}}, sum;
        int n = 2, one = 1;
        for (int turn = 0; turn < 2; turn++) {call}&n, x, &one, y, &one);
        return sum != 8 + 1i;
    }}"""
    library, program = tmp_path / "libother.so", tmp_path / "caller"
    run("cc", "-shared", "-fPIC", "-xc", "-", "-o", library, input=blas)
    shared = ["-shared", "-fPIC"] * as_plugin
    run("cc", *shared, "-xc", "-", "-xnone", library, "-o", program, input=caller)
    load = f"import ctypes; exit(ctypes.CDLL({str(program)!r}).main())"
    run(COMMAND, "exec", *((sys.executable, "-c", load) if as_plugin else (program,)))


def test_pytorchs_complex_dots_are_served(need):
    need(importlib.util.find_spec("torch") and platform.machine() == "x86_64", "torch on x86-64")
    code = """
import torch
for dtype in torch.complex64, torch.complex128:
    x, y = torch.tensor([[1 + 2j, 3], [1j, 2]], dtype=dtype)
    assert (torch.vdot(x, y), torch.dot(x, y)) == (8 + 1j, 4 + 1j)
"""
    trace = run(COMMAND, "exec", sys.executable, "-c", code, env={"ISOBIT_TRACE": "1"}).stderr
    assert len(set(re.findall(r"serving ([cz]dot[uc])_", trace))) == 4


def test_no_thread_local_of_its_own_is_allocated_at_first_use(need, need_program):
    need(platform.libc_ver()[0] == "glibc", "glibc")
    relocations = run(need_program("readelf"), "-rW", DROPIN).stdout
    assert "isobit_gemm" in relocations and not re.search("DTPMOD|TLSDESC", relocations)


@pytest.fixture(scope="module")
def linked(tmp_path_factory):
    program = tmp_path_factory.mktemp("linked") / "program"
    source, folder = ROOT / "tests" / "c" / "linked_blas.c", DROPIN.parent
    flags = f"-I{ROOT}/include", f"-L{folder}", f"-Wl,-rpath,{folder}", "-lisobit_blas", "-lisobit"
    run("cc", "-D_GNU_SOURCE", "-fopenmp", source, *flags, "-lm", "-o", program)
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


def test_the_callers_float_mode_has_no_effect_and_is_kept(linked):
    assert set(run(linked, "modes").stdout.split()) == {"same"}
