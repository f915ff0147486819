"""The CPU benchmarks still fit the library. No time is judged."""

import sys

import pytest
from support import BUILD, ROOT, run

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
