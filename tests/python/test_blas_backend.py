"""The `blas` backend, on real OpenBLAS and on libraries that it must refuse."""

import ctypes.util
import glob
import json
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import BUILD, COMMAND, DTYPES, command, gemm_reason, has_simd, python, run, uniform

import isobit

pytestmark = pytest.mark.linux
needs_openblas = pytest.mark.usefixtures("openblas")


@pytest.fixture(scope="module")
def openblas(need):
    need(ctypes.util.find_library("openblas"), "the system's OpenBLAS")


def named():
    return isobit.using(backend="blas", fidelity="envelope")


def status_with(library, *prefix, **variables):
    env = {"ISOBIT_BLAS_LIBRARY": str(library), **variables}
    return json.loads(run(*prefix, COMMAND, "info", "--json", env=env).stdout)["backends"]["blas"]


@needs_openblas
@settings(max_examples=200)
@given(
    st.sampled_from(DTYPES),
    st.tuples(st.integers(1, 50), st.integers(1, 50), st.integers(0, 3000)),
    st.lists(st.sampled_from("CF"), min_size=3, max_size=3),
)
def test_openblas_is_within_the_documented_bound(dtype, shape, orders):
    m, n, k = shape
    a = uniform((m + 1, k + 2), dtype, 1).copy(orders[0])[:m, :k]
    b = uniform((2, k, n), dtype, 2).transpose(0, 2, 1).copy().transpose(0, 2, 1)
    b = b.copy() if orders[1] == "C" else b
    out = np.full((2, n, m), np.nan, dtype).transpose(0, 2, 1)
    out = out.copy() if orders[2] == "C" else out
    with named():
        isobit.matmul(a, b, out=out)
    assert isobit.last_run().backend == "blas" and isobit.last_run().fidelity == "envelope"
    wide_a, wide_b = a.astype(np.longdouble), b.astype(np.longdouble)
    steps = (k + 3) * np.longdouble(np.finfo(dtype).eps) / 2
    assert (abs(out - wide_a @ wide_b) <= steps / (1 - steps) * (abs(wide_a) @ abs(wide_b))).all()


@needs_openblas
def test_its_nans_are_canonical():
    with named():
        result = isobit.matmul(np.full((3, 3), np.inf), np.zeros((3, 3)))
    assert set(result.view("u8").flat) == {0x7FF8000000000000}


@needs_openblas
def test_it_runs_only_when_allowed_and_after_simd():
    a = uniform((30, 30))
    with isobit.using(backend="blas"), pytest.raises(isobit.BackendError, match="fidelity"):
        isobit.matmul(a, a)
    for isa, fidelity, expected in [
        ("scalar", "identical", "reference"),
        ("scalar", "envelope", "blas"),
        ("auto", "envelope", "simd" if has_simd() else "blas"),
    ]:
        with isobit.using(isa=isa, fidelity=fidelity):
            isobit.matmul(a, a)
        assert isobit.last_run().backend == expected


def test_a_default_call_does_not_open_it():
    python("""
import isobit
with isobit.using(isa="scalar"):
    isobit.matmul([1.0], [1.0])
assert "/libopenblas" not in open("/proc/self/maps").read()
""")


@needs_openblas
@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda b: b[::-1], "strides"),
        (lambda b: np.repeat(b, 2, axis=1)[:, ::2], "strides"),
        (lambda b: np.broadcast_to(b[0], b.shape), "strides"),
        (isobit.pack, "packed"),
    ],
)
def test_it_declines_what_cblas_cannot_express(change, words):
    a, b = uniform((4, 4)), change(uniform((4, 4)))
    with named(), pytest.raises(isobit.BackendError, match=words):
        isobit.matmul(a, b)
    with isobit.using(isa="scalar", fidelity="envelope"):
        isobit.matmul(a, b)
    assert isobit.last_run().backend == "reference"


@needs_openblas
def test_sizes_must_fit_the_librarys_integers():
    with named():
        assert isobit.explain("gemm", "f32", (1, 2**31 - 1, 1)).backend == "blas"
        assert "32-bit" in gemm_reason("blas", (1, 2**31, 1))


def test_numpys_64_bit_openblas_serves(need):
    found = glob.glob(f"{Path(np.__file__).parents[1]}/numpy.libs/libscipy_openblas64_*")
    env = {"ISOBIT_BLAS_LIBRARY": need(found, "a NumPy wheel")[0], "ISOBIT_FIDELITY": "envelope"}
    assert "blas       auto    envelope   passed" in command("verify", env=env).stdout
    assert (
        "blas       not reached" in command("explain", "gemm", "f32", 1, 2**31, 1, env=env).stdout
    )


@pytest.mark.parametrize(
    ("library", "words"),
    [
        ("/nonesuch/libblas.so", "/nonesuch/libblas.so: cannot open"),
        (__file__, "invalid ELF"),
        ("libm.so.6", "has no cblas_sgemm"),
        (BUILD / "lib" / "libisobit_blas.so.0", "own drop-in"),
    ],
)
def test_an_unusable_library_is_a_gate(library, words):
    status = status_with(library)
    assert status["gates"] == ["library"] and words in status["detail"]
    env = {"ISOBIT_BLAS_LIBRARY": str(library), "ISOBIT_FIDELITY": "envelope"}
    code = "import isobit; isobit.matmul([1.0], [1.0]); print(isobit.last_run().backend)"
    assert python(code, env={**env, "ISOBIT_ISA": "scalar"}).stdout == "reference\n"
    assert words in python(code, status=1, env={**env, "ISOBIT_BACKEND": "blas"}).stderr


def test_a_wrong_library_fails_the_self_check(tmp_path):
    source = "void cblas_sgemm(void) {} void cblas_dgemm(void) {}"
    run("cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "idle.so", input=source)
    assert status_with(tmp_path / "idle.so")["gates"] == ["self-check"]


def test_it_never_serves_through_the_drop_in(need):
    """Netlib's CBLAS calls sgemm_ by name."""
    netlib = need(glob.glob("/usr/lib/*/blas/libblas.so.3"), "Netlib's BLAS")[0]
    code = """
import isobit
with isobit.using(backend="blas", fidelity="envelope"):
    assert isobit.matmul([[1.0, 2]], [[3.0], [4]]) == 11
"""
    env = {"ISOBIT_BLAS_LIBRARY": netlib, "ISOBIT_TRACE": "1"}
    trace = command("exec", sys.executable, "-c", code, env=env).stderr
    assert "backend=blas" in trace and "gemm_" not in trace

    already_loaded = status_with(netlib, COMMAND, "exec", LD_PRELOAD=netlib)
    assert already_loaded["gates"] == ["library"] and "drop-in" in already_loaded["detail"]
