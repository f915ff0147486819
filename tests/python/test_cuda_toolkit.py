"""The real NVRTC and NVIDIA's headers, none of which needs a GPU."""

import json
import re
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest
from support import BUILD, COMMAND, ROOT, STAND_INS, run

from isobit import native

MODULES = sorted(path.stem for path in (ROOT / "src/backends/cuda/kernels").glob("*.cu"))
TOOLKITS = [Path(sysconfig.get_path("purelib")) / "nvidia" / "cu13", Path("/usr/local/cuda")]

# These keep a rare path's array in local memory: the reduction of a huge angle.
MAY_HAVE_A_STACK = r"maps_(sin|cos)_f(32|64)"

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


def without_system_toolkit(*flags):
    """The words before a program, so that its loader finds no toolkit's libraries by itself."""
    return "env", "-u", "LD_LIBRARY_PATH", "/lib64/ld-linux-x86-64.so.2", "--inhibit-cache", *flags


def check_module(module, target, libraries, *loader_flags):
    output = run(
        *without_system_toolkit(*loader_flags),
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
def compiler(need):
    need((BUILD / "bin" / "compile_module").exists(), "a build with the host twin")


@pytest.mark.parametrize("module", MODULES)
@pytest.mark.parametrize(
    "targets", [["sm_90"], pytest.param(["sm_75", "sm_80", "sm_120"], marks=pytest.mark.long)]
)
def test_kernels_compile_exactly_and_without_spills(module, targets, compiler, need):
    assert native.cuda_build_arches() == ("sm_75", "sm_80", "sm_90", "sm_120")
    for target in targets:
        check_module(module, target, toolkit_with(need, "lib/libnvrtc.so.13") / "lib")


def test_an_nvrtc_with_no_run_path_finds_its_builtins(compiler, need):
    libraries = toolkit_with(need, "lib/libnvrtc.so.13") / "lib"
    check_module("self_check", "sm_90", libraries, "--inhibit-rpath", libraries / "libnvrtc.so.13")


@pytest.fixture(
    scope="module",
    params=["-cu12==12.0.*", "-cu12==12.1.*", "-cu12==12.2.*", "-cu12==12.9.*", "==13.0.*"],
)
def older_toolkit(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("nvrtc")
    pip = [sys.executable, "-m", "pip", "install", "-q", "--target", folder]
    run(*pip, f"nvidia-cuda-nvrtc{request.param}")
    return next(folder.rglob("libnvrtc.so.1?")).parent


@pytest.mark.long
@pytest.mark.parametrize("module", MODULES)
def test_older_toolkits_compile_them_too(module, compiler, older_toolkit):
    for target in ("sm_75", "sm_90"):
        check_module(module, target, older_toolkit)


def test_our_declarations_match_the_headers(need, need_program):
    headers = toolkit_with(need, "include/crt/host_config.h") / "include"
    source = ROOT / "tests" / "cuda" / "declarations.cpp"
    run(
        need_program("g++"),
        "-std=c++17",
        "-fsyntax-only",
        "-I",
        ROOT / "src",
        "-I",
        headers,
        source,
    )


def backends_of(command, variables):
    return json.loads(run(command, "info", "--json", env=variables).stdout)["backends"]


@pytest.mark.parametrize("place", ["site-packages", "VIRTUAL_ENV"])
def test_the_libraries_of_nvidias_wheels_are_found(place, need, gpu_variables, tmp_path):
    """With the real NVRTC, whose cubin the stand-in driver loads; and a driver for CUDA 12, so that
    the system's own libraries of version 13 do not count."""
    real = toolkit_with(need, "lib/libnvrtc.so.13") / "lib" / "libnvrtc.so.13"
    packages = tmp_path / "odd [name]" / "lib" / "python3.12" / "site-packages"
    for folder, name, target in [
        (tmp_path / "driver", "libcuda.so.1", STAND_INS / "libcuda.so.1"),
        (packages / "nvidia" / "cublas" / "lib", "libcublas.so.12", STAND_INS / "libcublas.so.13"),
        (packages / "nvidia" / "cuda_nvrtc" / "lib", "libnvrtc.so.12", real),
    ]:
        folder.mkdir(parents=True)
        (folder / name).symlink_to(target)
    for builtins in real.parent.glob("libnvrtc-builtins.so.13*"):
        (packages / "nvidia" / "cuda_nvrtc" / "lib" / builtins.name).symlink_to(builtins)
    variables = gpu_variables | {
        "LD_LIBRARY_PATH": str(tmp_path / "driver"),
        "ISOBIT_CUDA_PATH": "",
        "VIRTUAL_ENV": "",
        "STAND_IN_VERSION": "12080",
    }
    assert backends_of(COMMAND, variables)["cuda"]["status"] == "library"

    command = COMMAND
    if place == "VIRTUAL_ENV":
        variables["VIRTUAL_ENV"] = str(tmp_path / "odd [name]")
    else:
        (packages / "isobit" / "bin").mkdir(parents=True)
        shutil.copy(COMMAND, packages / "isobit" / "bin")
        command, variables["PATH"] = "isobit", str(packages / "isobit" / "bin")
    found = backends_of(command, variables)
    assert (found["cuda"]["status"], found["cublas"]["status"]) == ("ready", "ready")
    (cubin,) = (tmp_path / "cache").rglob("self_check.cubin")
    assert cubin.read_bytes().startswith(b"\x7fELF")


def test_the_toolkits_stub_is_no_driver(gpu_variables, tmp_path):
    stub = next(Path("/usr/local/cuda").glob("lib*/stubs/libcuda.so"), None)
    if not stub:
        pytest.skip("needs the toolkit's stub, which no wheel has")
    (tmp_path / "libcuda.so.1").symlink_to(stub)
    cuda = backends_of(COMMAND, gpu_variables | {"LD_LIBRARY_PATH": str(tmp_path)})["cuda"]
    assert cuda["status"] == "library" and "stub" in cuda["detail"]
