"""`isobit exec`, with real NumPy, SciPy and scikit-learn."""

import importlib.util
import platform
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from exec_support import python_under_exec
from support import BUILD, COMMAND, command, has_simd, run

import isobit

pytestmark = pytest.mark.linux
PROGRAM = sys.executable, Path(__file__).with_name("numpy_program.py")
INSTALLED = Path(sys.executable).with_name("isobit")
COMMANDS = pytest.mark.parametrize("start", [COMMAND, INSTALLED], ids=["built", "installed"])


def test_one_digest_on_any_kernel_and_thread_count(need):
    need("avx2" in isobit.hardware().isas, "AVX2, for OpenBLAS's Haswell kernels")
    haswell = {"OPENBLAS_CORETYPE": "Haswell", "OPENBLAS_NUM_THREADS": "2"}
    sandy = {"OPENBLAS_CORETYPE": "Sandybridge", "OPENBLAS_NUM_THREADS": "1"}
    plain = [run(*PROGRAM, env=env).stdout.splitlines() for env in (haswell, sandy)]
    assert sum(x != y for x, y in zip(*plain, strict=True)) >= 8

    isas = [isa for isa in isobit.hardware().isas if isa not in ("scalar", "avx")]
    others = [{"ISOBIT_ISA": isa, "ISOBIT_THREADS": "7"} for isa in isas]
    # The drop-in allows no envelope, so this one runs on the reference.
    others.append({"ISOBIT_ISA": "avx", "ISOBIT_FIDELITY": "envelope", "ISOBIT_BACKEND": "simd"})
    outputs = {command("exec", "--", *PROGRAM, env=env).stdout for env in [haswell, sandy, *others]}
    assert len(outputs) == 1 and len(outputs.pop().splitlines()) == 14


def test_all_four_routines_agree_with_matmul():
    code = """
import numpy as np, isobit
for dtype in (np.float32, np.float64):
    random = np.random.default_rng(0)
    a, b = random.random((70, 777), dtype), random.random((777, 31), dtype)
    whole = isobit.matmul(a, b)
    assert (a @ b == whole).all() and (a[3] @ b == whole[3]).all()
    assert (a @ b[:, 5] == whole[:, 5]).all() and a[3] @ b[:, 5] == whole[3, 5]
    assert (a @ a.T == isobit.matmul(a, a.T)).all() and (a.T @ a == isobit.matmul(a.T, a)).all()
    assert np.allclose(np.linalg.solve(b.T @ b, b.T @ b), np.eye(31), atol=1e-3)
"""
    served = set(
        re.findall(r"serving \w*cblas_([a-z]+)", python_under_exec(code, ISOBIT_TRACE="1").stderr)
    )
    assert served >= {x + routine for x in "sd" for routine in ("gemm", "gemv", "dot", "syrk")}


def test_scikit_learns_own_openmp_gets_one_thread_a_call(need):
    need(has_simd() and isobit.hardware().cores > 1, "two cores with FMA")
    code = """
import numpy as np
x = np.random.default_rng(0).random((5000, 64))
x.T @ x  # before the OpenMP runtime is loaded
from sklearn.cluster import KMeans
KMeans(64, init=x[:64], max_iter=3).fit(x)
"""
    trace = python_under_exec(
        code, ISOBIT_TRACE="1", ISOBIT_THREADS="3", OMP_NUM_THREADS="2"
    ).stderr
    assert re.search(r"64x64x5000: .* threads=3", trace)
    threads = re.findall(r"256x64x64: .* threads=(\d)", trace)
    # The main thread can run ahead of the new thread that finds the runtime, in the first region.
    assert len(threads) > 60 and set(threads[20:]) == {"1"}


def test_pytorchs_mm_and_bmm_are_served(need):
    need(importlib.util.find_spec("torch") and platform.machine() == "x86_64", "torch on x86-64")
    code = """
import sys, torch
x = torch.ones(4, 64, 64)
for product, operand in ((torch.mm, x[0]), (torch.bmm, x)):
    print("next", file=sys.stderr, flush=True)
    product(operand, operand)
"""
    _, mm, bmm = python_under_exec(code, "--only", "blas", ISOBIT_TRACE="1").stderr.split("next")
    assert "serving sgemm_" in mm and "serving cblas_sgemm_batch" in bmm


@COMMANDS
def test_arguments_and_exit_status_pass_through(start):
    words = ["-h", "--help", "two words", "$HOME", "", "--"]
    script = 'printf "<%s>" "$@"; exit 42'
    for separator in ([], ["--"]):
        result = run(start, "exec", *separator, "sh", "-c", script, "sh", *words, status=42)
        assert result.stdout == "".join(f"<{word}>" for word in words)


@COMMANDS
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGPIPE])
def test_signals_reach_the_program(start, number):
    words = [start, "exec", "--", "sh", "-c", "echo ready; exec sleep 60"]
    with subprocess.Popen(words, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(number)
    assert process.returncode == -number


@pytest.mark.parametrize(
    ("options", "layers"),
    [("", "blas libm hook"), ("--only blas", "blas"), ("--only numpy,libm,numpy", "libm hook")],
)
def test_the_layers_go_ahead_of_an_existing_preload(options, layers):
    words = "exec", *options.split(), "printenv", "LD_PRELOAD"
    ours = "".join(f"{BUILD.resolve()}/lib/libisobit_{it}.so.0:" for it in layers.split())
    assert command(*words, env={"LD_PRELOAD": "libm.so.6"}).stdout == f"{ours}libm.so.6\n"


@pytest.mark.parametrize("layers", ["", "lapack", "bla", "blas,", "blass,libm"])
def test_an_unknown_layer_is_refused(layers):
    assert "--only takes" in command("exec", "--only", layers, "true", status=2).stderr


def test_the_installed_command_imports_no_numpy():
    result = run(sys.executable, "-X", "importtime", INSTALLED, "exec", "true")
    assert "_isobit_command" in result.stderr and "numpy" not in result.stderr


def test_it_says_once_that_the_cpu_has_no_fma(need, need_program):
    need(platform.machine() == "x86_64", "x86-64")
    for cpu, count in ("SandyBridge", 1), ("Haswell", 0):
        emulator = need_program("qemu-x86_64"), "-cpu", f"{cpu},check=off"
        errors = run(*emulator, COMMAND, "exec", "sh", "-c", "/bin/true; /bin/true").stderr
        assert errors.count("has no FMA") == count


def test_asan_stays_first():
    shown = command("exec", "printenv", "LD_PRELOAD", env={"LD_PRELOAD": "libasan.so.0"}).stdout
    assert shown.startswith("libasan.so.0:/")


@COMMANDS
def test_nothing_else_in_the_environment_changes(start):
    shown = subprocess.check_output([start, "exec", shutil.which("env")], env={"A": "b=c"})
    assert [line for line in shown.split() if not line.startswith(b"LD_")] == [b"A=b=c"]


def test_a_missing_program_is_named():
    assert "cannot run nonesuch: No such" in command("exec", "nonesuch", status=1).stderr


@pytest.mark.parametrize(
    ("folder", "status", "message"),
    [("with space", 0, "serving"), ("with:colon", 1, "cannot preload"), (None, 1, "cannot find")],
)
def test_it_interposes_or_refuses(tmp_path, folder, status, message):
    prefix = tmp_path / (folder or "alone")
    (prefix / "bin").mkdir(parents=True)
    if folder:
        shutil.copytree(BUILD / "lib", prefix / "lib", ignore=shutil.ignore_patterns("*.a"))
    code = "import numpy as np; np.ones(9) @ np.ones(9)"
    words = shutil.copy(COMMAND, prefix / "bin"), "exec", sys.executable, "-c", code
    assert message in run(*words, status=status, env={"ISOBIT_TRACE": "1"}).stderr


@pytest.mark.parametrize("name", ["exec", "audit"])
def test_a_script_without_its_interpreter_is_named(name, tmp_path):
    (tmp_path / "job.py").touch()
    result = subprocess.run([COMMAND, name, "job.py"], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode and "name its interpreter" in result.stdout + result.stderr
