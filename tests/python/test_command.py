"""The command's usage, `verify` and `bench`."""

import json
import re

import pytest
from support import BUILD, COMMAND, command, has_simd, native_backends, run

import isobit


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "isobit info"),
        ("frobnicate", "unknown command 'frobnicate'"),
        ("info --yaml", "unknown option --yaml"),
        ("info -x", "unknown option -x"),
        ("info now", "unexpected argument 'now'"),
        ("verify --report", "--report needs a value"),
        ("explain gemm", "missing"),
        ("explain gemm f16 1 1 1", "choose from f32, f64"),
        ("explain gemm f32 1 1", "takes 3 sizes (M N K), not 2"),
        ("explain gemm f32 1 1 1e3", "'1e3' is not a size"),
        ("explain gemm f32 1 1 99999999999999999999", "past the limit"),
        ("exec --", "missing"),
        ("bench fft", "unknown formula 'fft'"),
        ("matmul a.npy b.npy", "output file is missing"),
    ],
)
def test_bad_usage_exits_with_2(words, message):
    result = command(*words.split(), status=2)
    assert message in result.stderr and not result.stdout


def test_help_version_and_info():
    assert "isobit matmul A.npy" in command("--help").stdout
    assert "usage: isobit verify" in command("verify", "-h").stdout
    assert command("--version").stdout == f"isobit {isobit.__version__}\n"
    info = command("info").stdout
    assert all(backend.claim in info for backend in native_backends().values())


@pytest.mark.linux
def test_output_that_cannot_be_written_is_a_failure():
    assert "No space" in run("sh", "-c", '"$0" info >/dev/full', COMMAND, status=1).stderr


def test_the_verify_report(tmp_path):
    command("verify", "--report", tmp_path / "report.json")
    report = json.loads((tmp_path / "report.json").read_text())
    assert (report["format"], report["format_version"]) == ("isobit-verify", 1)
    assert report["result"] == "passed" and report["build"]["numerics_version"] == 1
    assert report["profile"]["isas"] == list(isobit.hardware().isas)
    listed = [
        (b.name, p.isa) for b in native_backends().values() for p in b.paths for _ in p.precisions
    ]
    assert sorted((p["backend"], p["isa"]) for p in report["paths"]) == sorted(listed)
    for path in report["paths"]:
        if path["isa"] != "auto":
            usable = path["isa"] in isobit.hardware().isas
            assert path["result"] == ("passed" if usable else "skipped")
        if path["fidelity"] == "identical":
            assert all(case["digest"] == case["pinned"] for case in path["cases"])


@pytest.mark.parametrize(
    ("backend", "mask", "fidelities"),
    [
        ("reference", "1", {"identical"}),
        ("simd", "1", {"identical"}),
        ("simd", "0x400000", {"identical", "envelope"}),
    ],
)
def test_a_planted_fault_fails_verify(tmp_path, need, backend, mask, fidelities):
    program = BUILD / "bin" / "isobit_with_fault"
    need(program.exists() and has_simd(), "the GNU linker, and a CPU with FMA")
    fault = {"PLANTED_BACKEND": backend, "PLANTED_MASK": mask}
    result = run(program, "verify", "--report", tmp_path / "report.json", status=1, env=fault)
    assert "failed: case 'ragged'" in result.stdout
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["result"] == "failed"
    for path in report["paths"]:
        hit = (path["formula"], path["backend"], path["precision"]) == ("gemm", backend, "f32")
        if path["result"] != "skipped":
            assert (path["result"] == "failed") == (hit and path["fidelity"] in fidelities)


def test_bench_shows_one_digest_for_each_formula_and_precision():
    output = command("bench").stdout
    rows = re.findall(r"(\w+) +\w+ +\d+ +[\d.]+ +(\w{16})  the pinned", output)
    served = sum(len(path.precisions) for path in isobit.backends()["reference"].paths)
    assert len({digest for _, digest in rows}) == served
    assert {backend for backend, _ in rows} == {"reference", "simd", "fused"}


def test_verify_checks_a_named_backend_alone_and_fails_if_it_cannot_run():
    *paths, total = command("verify", "--backend", "Reference").stdout.splitlines()
    assert {line.split()[2] for line in paths} == {"reference"} and "0 failed, 0 skipped" in total
    off = {"ISOBIT_CUDA": "off"}
    assert "0 paths passed" in command("verify", "--backend", "cuda", env=off, status=1).stdout
    assert "choose from" in command("verify", "--backend", "gpu", status=2).stderr
