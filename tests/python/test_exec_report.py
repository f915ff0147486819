"""`isobit exec --report` and `--pin`."""

import json
import re
import signal
import subprocess
import sys

import pytest
from exec_support import python_under_exec, report_of
from support import COMMAND, command, has_simd, run

import isobit

pytestmark = pytest.mark.linux

# A routine with arguments in every kind of register and on the stack, under each naming scheme.
SYMBOLS = [f"{a}dzzzz{b}" for a in ("", "scipy_") for b in ("_", "_64_")]
SYMBOLS += [f"cblas_dzzzz{it}" for it in ("", "64_", "_64")]
SYMBOLS += [f"scipy_cblas_dzzzz{it}" for it in ("", "64_")]
PARAMETERS = ", ".join(f"long i{n}, double x{n}" for n in range(10))
SUM = " + ".join(f"i{n} * x{n}" for n in range(10))
ARGUMENTS = ", ".join(f"{n}, {n}.5" for n in range(10))
EXPECTED = sum(n * (n + 0.5) for n in range(10))


@pytest.fixture
def compile_c(tmp_path, need_program):
    def build(name, text, *flags):
        run(need_program("cc"), "-xc", "-", "-o", tmp_path / name, *flags, input=text)
        return tmp_path / name

    return build


@pytest.fixture
def library(compile_c):
    """A BLAS with one routine that isobit serves, and others that it does not."""
    text = "".join(f"double {it}({PARAMETERS}) {{ return {SUM}; }}" for it in SYMBOLS)
    text += "void dgemm_(void) {} void dinner_(void) {} void dunused_(void) {}"
    text += "void douter_(void) { dinner_(); dinner_(); }"
    return compile_c("libotherblas.so", text, "-shared", "-fPIC")


def test_it_counts_over_all_processes_and_threads(tmp_path):
    code = """
import concurrent.futures, math, os, subprocess, sys, numpy as np
def work(count):
    for _ in range(count):
        np.ones((3, 4)) @ np.ones((4, 5)), np.arccosh(np.ones(3)), math.erfc(0.3)
work(7)
if len(sys.argv) == 1:
    subprocess.run([*sys.orig_argv, "child"], check=True)
    if not os.fork():
        work(100)
        os.kill(os.getpid(), 9)
    os.wait()
    list(concurrent.futures.ThreadPoolExecutor(3).map(work, [1000] * 3))
"""
    report = report_of(tmp_path, sys.executable, "-c", code)
    served = report["served"]
    assert served["blas"]["dgemm"] == served["numpy"]["arccosh"] == served["libm"]["erfc"] == 3114
    assert (report["format"], report["format_version"]) == ("isobit-exec", 1)
    assert (report["programs"], report["status"], report["pinned"]) == (2, 0, False)
    assert report["layers"][:3] == ["blas", "libm", "numpy"] and report["command"][-1] == code
    assert report["escaped"]["blas"] == report["escaped"]["hooks"] == {} and not report["stderr"]


@pytest.mark.parametrize("binding", ["-Wl,-z,lazy", "-Wl,-z,now", "-fno-plt"])
def test_it_names_only_what_was_called_under_every_scheme(tmp_path, compile_c, library, binding):
    text = "".join(f"double {it}({PARAMETERS});" for it in SYMBOLS)
    text += "void douter_(void), dunused_(void); int main(int count, char **words) {"
    text += "".join(f"if ({it}({ARGUMENTS}) != {EXPECTED}) return 1;" for it in SYMBOLS)
    text += "if (count > 1) dunused_(); douter_(); return 0; }"
    report = report_of(tmp_path, compile_c("app", text, binding, "-xnone", library))
    assert report["escaped"]["blas"] == {"douter": 1, "dzzzz": len(SYMBOLS)}


def test_a_served_routine_escapes_through_a_handle(tmp_path, library):
    code = f"import ctypes; ctypes.CDLL('{library}').dgemm_()"
    assert report_of(tmp_path, sys.executable, "-c", code)["escaped"]["blas"] == {"dgemm": 1}


def test_scipys_unserved_routines_are_named(tmp_path):
    code = "import scipy.linalg as s; s.solve_banded((1, 2), [[1., 2], [3, 5]] * 2, [1, 2])"
    assert "dgbsv" in report_of(tmp_path, sys.executable, "-c", code)["escaped"]["blas"]


def test_what_a_layer_would_have_served_escapes_without_it(tmp_path):
    code = "import math, numpy as np; np.ones((3, 4)) @ np.ones((4, 5)); assert math.tan(1) > 1.5"
    words = sys.executable, "-c", code
    escaped = report_of(tmp_path, *words, options=["--only", "libm"])["escaped"]
    assert escaped["blas"]["dgemm"] == 1 and escaped["hooks"] == {"numpy": 1}
    assert "tan" not in escaped["libm"]
    escaped = report_of(tmp_path, *words, options=["--only", "numpy,blas"])["escaped"]
    assert escaped["libm"]["tan"] == 1 and escaped["blas"] == escaped["hooks"] == {}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["-I", "-c", "import numpy"], "-I and -S keep the hook out"),
        (
            ["-c", "import sys; sys.modules['ctypes'] = None; import numpy"],
            "for numpy could not load",
        ),
    ],
)
def test_a_hook_that_did_not_load_is_named(tmp_path, words, message):
    report = report_of(tmp_path, sys.executable, *words)
    assert report["escaped"]["hooks"] == {"numpy": 1} and message in report["stderr"]


def test_a_static_program_is_named(tmp_path, compile_c):
    program = compile_c("static", "int main(void) { return 0; }", "-static")
    assert report_of(tmp_path, program)["escaped"]["hooks"] == {"preload": 1}


@pytest.mark.parametrize(
    ("script", "status"), [("exit 42", 42), ("kill -USR1 $$", -signal.SIGUSR1)]
)
def test_the_ending_passes_through(tmp_path, script, status):
    assert report_of(tmp_path, "sh", "-c", script, status=status)["status"] == status


def test_signals_reach_the_program_and_the_report_is_written(tmp_path):
    words = [COMMAND, "exec", "--report", tmp_path / "r", "sh", "-c", "echo ready; exec sleep 60"]
    with subprocess.Popen(words, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
    assert process.returncode == json.loads((tmp_path / "r").read_text())["status"] == -15


@pytest.mark.parametrize("path", ["missing/report.json", ".", ""])
def test_a_report_that_cannot_be_written_is_refused_first(tmp_path, path):
    result = command("exec", "--report", path, "echo", "ran", status=1, cwd=tmp_path)
    assert "cannot write" in result.stderr and not result.stdout


def test_pin_gives_an_unserved_routine_one_result(need):
    need("avx2" in isobit.hardware().isas, "AVX2, for OpenBLAS's Haswell kernels")
    code = """
import numpy as np, scipy.linalg
random = np.random.default_rng(0)
print(scipy.linalg.solve_banded((40, 40), random.random((81, 200)), np.ones(200)).tolist())
"""
    for options, count in ([], 2), (["--pin"], 1):
        cores = "Haswell", "Nehalem"
        runs = [python_under_exec(code, *options, OPENBLAS_CORETYPE=it) for it in cores]
        assert len({it.stdout for it in runs}) == count


@pytest.mark.parametrize("variable", ["ISOBIT_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"])
def test_pin_leaves_isobit_its_threads(need, monkeypatch, variable):
    need(has_simd() and isobit.hardware().cores > 1, "two cores with FMA")
    for name in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    code = """
import numpy as np, threadpoolctl
np.ones((400, 400)) @ np.ones((400, 400))
assert [it["num_threads"] for it in threadpoolctl.threadpool_info()] == [1]
"""
    trace = python_under_exec(code, "--pin", ISOBIT_TRACE="1", **{variable: "2"}).stderr
    assert re.search(r"400x400x400: .* threads=2", trace)


def test_pin_gives_what_is_left_to_glibc_one_result(need):
    need("avx2" in isobit.hardware().isas, "AVX2, for glibc's fused functions")
    code = """
import ctypes
j0 = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(("j0", ctypes.CDLL(None)))
print([j0(2 + it / 77) for it in range(20_000)])
"""
    for options, count in ([], 2), (["--pin"], 1):
        machines = "", "glibc.cpu.hwcaps=-FMA,-FMA4"
        runs = [python_under_exec(code, *options, GLIBC_TUNABLES=it) for it in machines]
        assert len({it.stdout for it in runs}) == count
