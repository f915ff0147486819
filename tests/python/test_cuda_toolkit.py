"""The real NVRTC and NVIDIA's headers, none of which needs a GPU."""

import re
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import BUILD, ROOT, run

from isobit import native

MODULES = sorted(path.stem for path in (ROOT / "src/backends/cuda/kernels").glob("*.cu"))
TOOLKITS = [Path(sysconfig.get_path("purelib")) / "nvidia" / "cu13", Path("/usr/local/cuda")]

# These keep a rare path's array in local memory: the reduction of a huge angle.
MAY_HAVE_A_STACK = r"(sin|cos)_f(32|64)"

# Without a rounding mode, the assembler may fuse an addition or a product with its neighbour.
INEXACT = re.compile(
    r"^\s*(?:@!?%\w+\s+)?("
    r"\S*\.(?:approx|ftz|full)\b\S*"
    r"|(?:add|sub|mul)(?:\.sat)?\.b?f\d+\S*|mad\.\S*f\d+"
    r"|(?:atom|red)\.\S*\.b?f\d+\S*|w?mma\.\S*\.(?:[bt]?f\d+)\S*"
    r")\s",
    flags=re.M,
)


def toolkit_with(need, file):
    return need(next((root for root in TOOLKITS if (root / file).exists()), None), f"CUDA's {file}")


@pytest.mark.parametrize(
    "line",
    ["add.f32 %f1", "@%p1 mul.f64 %d", "div.approx.f32 %f", "fma.rn.ftz.f32 %f", "mad.rn.f32 %f",
     "div.full.f32 %f", "atom.global.add.f32 %f", "mma.sync.aligned.row.col.f32.tf32.tf32.f32 {"],
)  # fmt: skip
def test_inexact_instructions_are_recognized(line):
    assert INEXACT.search(f"\tfma.rn.f32 %f1;\n\t{line}")
    assert not INEXACT.search("\tadd.rn.f32 %f1;\n\tmul.wide.s32 %r;\n\tatom.global.add.u32 %r;")


def check_module(module, target, libraries):
    output = run(
        BUILD / "bin" / "compile_module",
        module,
        target.removeprefix("sm_"),
        env={"ISOBIT_CUDA_PATH": str(libraries)},
    ).stdout
    report, ptx = output.split("\f")
    assert "warning" not in report, report
    assert f".target {target}\n" in ptx
    assert not set(INEXACT.findall(ptx))
    usage = re.findall(
        r"properties for (\w+)\n\D*(\d+) bytes stack frame, (\d+) bytes spill stores", report
    )
    kernels = re.findall(r"\.entry (\w+)", ptx)
    assert kernels and set(kernels) <= {name for name, *_ in usage}
    for name, stack, spills in usage:
        assert spills == "0", f"{name} spills on {target}"
        assert stack == "0" or re.fullmatch(MAY_HAVE_A_STACK, name), f"{name} has a stack"


@pytest.fixture(scope="module")
def compile_for_all(need):
    need((BUILD / "bin" / "compile_module").exists(), "a build with the host twin")

    def check(module, libraries):
        targets = native.cuda_build_arches()
        assert targets == ("sm_75", "sm_80", "sm_90", "sm_120")
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda target: check_module(module, target, libraries), targets))

    return check


@pytest.mark.parametrize("module", MODULES)
def test_kernels_compile_exactly_and_without_spills(module, compile_for_all, need):
    compile_for_all(module, toolkit_with(need, "lib/libnvrtc.so.13") / "lib")
