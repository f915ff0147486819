"""The numpy layer of `isobit exec`."""

import ctypes
import itertools
import os
import platform
import sys
from pathlib import Path

import numpy as np
import pytest
from exec_support import python_under_exec, report_of, whole_machines
from support import BUILD, COMMAND, command, run

import isobit

pytestmark = pytest.mark.linux
HERE = Path(__file__).parent
SWEEP, CHECKS = HERE / "numpy_sweep.py", HERE / "numpy_layer_checks.py"
STACKS = HERE / "numpy_stacks.py"
# These round once or not at all.
EXACT = {"add", "subtract", "conjugate", "negative"}
EXACT_IF_REAL = {
    *("multiply", "divide", "square", "reciprocal", "sqrt", "absolute", "frexp", "ldexp"),
    *("ceil", "floor", "rint", "trunc", "argmax", "argmin", "minimummaximum"),
    *("isfinite", "isinf", "isnan", "signbit"),
    *("equal", "not_equal", "greater", "greater_equal", "less", "less_equal"),
}
IS_HOOKED = "import numpy; assert hasattr(numpy.ndarray.argsort, '__wrapped__')"


@pytest.fixture(
    scope="module", params=["installed", pytest.param("1.26", marks=pytest.mark.packaging)]
)
def interpreter(request, tmp_path_factory):
    """This Python, or one in an environment that has an old NumPy and no isobit."""
    if request.param == "installed":
        return sys.executable
    if sys.version_info >= (3, 13):
        pytest.skip("NumPy 1.26 needs Python 3.12 or older")
    folder = tmp_path_factory.mktemp("other")
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    python = folder / "bin" / "python"
    run(sys.executable, "-m", "pip", "--python", python, "install", "-q", "numpy==1.26.*")
    return python


def varying(*words):
    """The calls whose bits or flags depend on the machine."""
    machines = [{}, *whole_machines().values()]
    outputs = [run(*words, SWEEP, env=it).stdout.splitlines() for it in machines]
    assert len(outputs[0]) > 5000
    return {lines[0].split()[0] for lines in zip(*outputs, strict=True) if len(set(lines)) > 1}


def test_no_loop_or_sort_depends_on_the_machine(interpreter):
    """For large floats, the SSE2 loops of NumPy 1.26 that round to integers raise a false flag."""
    known = set() if interpreter == sys.executable else {"ceil", "floor", "rint", "trunc"}
    assert varying(COMMAND, "exec", "--", interpreter) <= known


def test_complex_quotients_are_those_of_numpy_on_x86(need):
    need(platform.machine() == "x86_64", "x86-64")
    outputs = (run(*it, sys.executable, SWEEP, "divide").stdout for it in ([], [COMMAND, "exec"]))
    plain, hooked = outputs
    assert "divide DD->D special" in plain and hooked == plain


def test_each_loop_that_numpy_dispatches_is_replaced_or_exact():
    """This reaches the instruction sets that this CPU lacks, and so cannot simulate."""
    introspect = pytest.importorskip("numpy.lib.introspect")
    describe = ctypes.CDLL(BUILD / "lib" / "libisobit_numpy.so.0").isobit_numpy_describe
    describe.restype = ctypes.c_char_p
    loops = itertools.takewhile(bool, map(describe, itertools.count()))
    replaced = {it.decode().replace("->", "") for it in loops}
    left = [
        (name, codes)
        for name, signatures in introspect.opt_func_info().items()
        for codes in signatures
        if set(codes) & set("efdFD") and f"{name} {codes}" not in replaced
    ]
    assert ("sqrt", "dd") in left
    assert {name for name, _ in left} <= EXACT | EXACT_IF_REAL
    assert {name for name, codes in left if not codes.islower()} <= EXACT


def test_without_isobit_they_do(need):
    need("avx2" in isobit.hardware().isas, "AVX2, for NumPy to choose between loops")
    assert varying(sys.executable) >= {"exp", "tanh", "multiply", "argsort", "argpartition"}


@pytest.mark.parametrize("isa", ["auto", "avx2", "scalar"])
def test_what_the_layer_promises(interpreter, isa):
    result = command("exec", interpreter, "-W", "error", CHECKS, env={"ISOBIT_ISA": isa})
    assert "passed" in result.stdout and not result.stderr


def test_stacks_have_the_bits_and_errors_of_one_matrix_at_a_time(interpreter, tmp_path):
    alone = command("exec", "--only", "blas", "--", interpreter, STACKS).stdout.splitlines()
    assert len(alone) > 500 and {"raises", "quiet"} == {it.split()[-1] for it in alone}
    assert command("exec", "--", interpreter, STACKS).stdout.splitlines() == alone
    served = report_of(tmp_path, interpreter, STACKS)["served"]["numpy"]
    assert {"cholesky_lo", "solve", "solve1", "inv", "matmul"} <= served.keys()


def test_a_named_backend_cannot_refuse_a_loop():
    code = "import numpy as np; print(np.exp(np.arange(3.0))[1])"
    assert python_under_exec(code, ISOBIT_BACKEND="blas").stdout == f"{np.e}\n"


def test_nothing_loads_until_numpy_does_and_the_paths_are_as_they_were():
    code = """
import os, sys
print(sys.path, os.environ.get("PYTHONPATH"))
print({"numpy", "ctypes", "sitecustomize"} & set(sys.modules))
"""
    for variables in ({}, {"PYTHONPATH": "/one:/two"}):
        plain = run(sys.executable, "-c", code, env=variables)
        hooked = python_under_exec(code, **variables)
        assert (hooked.stdout, hooked.stderr) == (plain.stdout, "")


def test_a_child_with_a_path_of_its_own_is_hooked():
    child = ["sh", "-c", 'PYTHONPATH=/none exec "$@"', "sh", sys.executable, "-c", IS_HOOKED]
    python_under_exec(f"import subprocess; subprocess.run({child}, check=True)")


@pytest.mark.parametrize("text", ["", "import numpy"])
def test_an_existing_sitecustomize_is_kept(tmp_path, text):
    (tmp_path / "sitecustomize.py").write_text(f"{text}\nprint('theirs')\nmark = 1")
    code = f"import sitecustomize; assert sitecustomize.mark; {IS_HOOKED}"
    result = python_under_exec(code, PYTHONPATH=str(tmp_path))
    assert (result.stdout, result.stderr) == ("theirs\n", "")


def test_another_environment_whose_pth_file_imports_numpy(tmp_path):
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path)
    (packages,) = tmp_path.glob("lib/*/site-packages")
    for it in Path(np.__file__).parents[1].glob("numpy*"):
        (packages / it.name).symlink_to(it)
    (packages / "early.pth").write_text("import numpy")
    code = f"import importlib.util as u; assert not u.find_spec('isobit'); {IS_HOOKED}"
    command("exec", tmp_path / "bin" / "python", "-c", code, env={"PYTHONPATH": ""}, cwd=tmp_path)


@pytest.mark.long
def test_numpys_own_tests(tmp_path):
    core = Path(np.__file__).parent / "_core" / "tests"
    files = [*core.glob("test_umath*.py"), core / "test_ufunc.py", core / "test_half.py"]
    words = "exec", sys.executable, "-m", "pytest", "-q", "-c", os.devnull, "-p", "no:cacheprovider"
    command(*words, *files, cwd=tmp_path)
    command(*words, core / "test_multiarray.py", "-k", "sort or partition", cwd=tmp_path)
