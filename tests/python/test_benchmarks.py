"""The CPU benchmarks still fit the library. No time is judged."""

import re
import sys

import pytest
from support import BUILD, ROOT, has_simd, run

import isobit


@pytest.mark.linux
def test_the_gemm_benchmark_names_the_kernels_that_it_times():
    isa = isobit.hardware().isas[-1]
    if isa not in ("avx2", "avx512", "neon"):
        pytest.skip("needs vectors with FMA")
    script = ROOT / "bench" / "gemm.py"
    result = run(
        sys.executable, script, "--classes", "--no-extras", env={"ISOBIT_BUILD": str(BUILD)}
    )
    assert f"({isa})" in result.stdout


@pytest.mark.linux
def test_the_model_of_many_cores_sees_the_tasks(need):
    need(has_simd(), "vectors with FMA")
    options = ["--only", "gemm 512", "--cores", "4", "--runs", "1", "--parts"]
    script = ROOT / "bench" / "cores.py"
    result = run(sys.executable, script, *options, env={"ISOBIT_BUILD": str(BUILD)})
    assert re.search(r"run_block +1 rounds", result.stdout)


@pytest.mark.linux
def test_the_benchmark_of_rounded_functions_times_each_form():
    options = "--only", "exp", "--pairs", "2"
    script = ROOT / "bench" / "rounded.py"
    result = run(sys.executable, script, *options, env={"ISOBIT_BUILD": str(BUILD)})
    assert result.stdout.count("geometric mean") == 6


@pytest.mark.linux
@pytest.mark.long
@pytest.mark.parametrize(
    "words", ["census.py --only league_table r_prcomp", "ufuncs.py --length 100 --pairs 2"]
)
def test_the_benchmarks_of_exec_run_to_their_end(words):
    script, *options = words.split()
    assert "geometric mean" in run(sys.executable, ROOT / "bench" / script, *options).stdout
