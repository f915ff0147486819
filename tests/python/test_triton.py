"""isobit.triton: its gates, and its kernel under Triton's interpreter."""

import importlib.util

import pytest
from support import assert_same_bits, python, run_checks, uniform

import isobit


@pytest.fixture
def check(need, tmp_path):
    for module in ("torch", "triton"):
        need(importlib.util.find_spec(module), module)
    variables = {"ISOBIT_CUDA": "on", "TRITON_CACHE_DIR": str(tmp_path)}
    return lambda which, **more: run_checks("triton_checks.py", "-k", which, env=variables | more)


def test_the_kernel_under_the_interpreter(check):
    check("not compiles", TRITON_INTERPRET="1")


@pytest.mark.long
def test_the_kernel_compiles_for_each_gpu(check):
    check("compiles")


def test_the_row():
    row = isobit.backends()["triton"]
    assert (row.coverage("distances"), row.coverage("edges")) == ("envelope", None)
    assert [path.evidence for path in row.paths] == ["emulated"]
    assert "unmeasured" in row.gates and row.gates == tuple(isobit.triton.gates())


def test_arrays_get_the_library_s_distances():
    x, y = uniform((4, 3)), uniform((5, 3), seed=1)
    with isobit.using(fidelity="envelope"):
        assert_same_bits(isobit.triton.distances(x, y), isobit.topology.distances(x, y))
    assert isobit.triton.last_run() == isobit.last_run()


@pytest.mark.parametrize(
    ("variables", "gates"),
    [
        ({"ISOBIT_CUDA": "auto", "STAND_IN_DEVICES": "0"}, "library device unmeasured"),
        ({"ISOBIT_CUDA": "auto"}, "library unmeasured"),
        ({"ISOBIT_CUDA": "off"}, "library override"),
        ({}, "library"),
    ],
)
def test_every_missing_gate_is_reported(variables, gates, gpu_variables):
    code = """
import sys, isobit
sys.modules["torch"] = sys.modules["triton"] = None
print(*isobit.triton.gates())
assert isobit.triton.distances([[0, 0], [3, 4]])[0, 1] == 5
isobit.triton.distances([[0, 0]], fallback=False)
"""
    result = python(code, env=gpu_variables | variables, status=1)
    error = result.stderr.splitlines()[-1]
    assert result.stdout.strip() == gates
    assert "BackendError" in error and "torch and triton: pip install 'isobit[triton]'" in error
    assert all(f"{gate}: " in error for gate in [*gates.split(), "fidelity"])
