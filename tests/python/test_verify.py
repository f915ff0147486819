"""`verify` and `bench`, and the pinned digests that they read."""

import json
import re

import pytest
from support import BUILD, ROOT, command, has_simd, native_backends, run

import isobit

DIGESTS = (ROOT / "src" / "verify" / "digests.txt").read_text().splitlines()
PINNED = [line for line in DIGESTS if not line.startswith("#")]


@pytest.fixture
def faulty(need):
    program = BUILD / "bin" / "isobit_with_fault"
    need(program.exists() and has_simd(), "the GNU linker, and a CPU with FMA")
    return program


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
        ("fused", "1", {"identical"}),
        ("simd", "1", {"identical"}),
        ("simd", "0x400000", {"identical", "envelope"}),
    ],
)
def test_a_planted_fault_fails_verify_for_every_formula(
    tmp_path, faulty, backend, mask, fidelities
):
    fault = {"PLANTED_BACKEND": backend, "PLANTED_MASK": mask}
    result = run(faulty, "verify", "--report", tmp_path / "report.json", status=1, env=fault)
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["result"] == "failed"
    caught = set()
    for path in report["paths"]:
        if path["result"] == "skipped":
            continue
        hit = path["backend"] == backend and path["fidelity"] in fidelities
        failed = [case["name"] for case in path["cases"] if case["result"] == "failed"]
        assert failed == [path["cases"][-1]["name"]] * hit, path
        assert (path["result"] == "failed") == hit
        if hit:
            assert f"failed: case '{failed[0]}'" in result.stdout
            caught.add((path["formula"], path["precision"]))
    served = [p for p in isobit.backends()[backend].paths if p.isa != "auto"]
    assert caught == {(p.formula, precision) for p in served for precision in p.precisions}


@pytest.mark.parametrize("lost", ["tanh ", "sum f64 ", "exp f32 65536:"])
def test_a_missing_digest_fails_and_its_line_is_printed(faulty, lost):
    fault = {"PLANTED_UNPINNED": lost}
    result = run(faulty, "verify", "--backend", "reference", status=1, env=fault)
    assert sorted(result.stderr.splitlines()) == sorted(n for n in PINNED if n.startswith(lost))
    assert set(re.findall(r"^(\w+) .* failed: digests are missing", result.stdout, re.M)) == {
        lost.split()[0]
    }
    assert "WRONG" in run(faulty, "bench", lost.split()[0], status=1, env=fault).stdout


def test_each_pinned_digest_has_one_line_and_a_case(tmp_path):
    assert all(re.fullmatch(r"\w+ \w+ [^:]+: [0-9a-f]{16}", line) for line in PINNED)
    keys = {line.partition(":")[0] for line in PINNED}
    assert len(keys) == len(PINNED)
    command("verify", "--backend", "reference", "--report", tmp_path / "report.json")
    paths = json.loads((tmp_path / "report.json").read_text())["paths"]
    checked = {f"{p['formula']} {p['precision']} {c['name']}" for p in paths for c in p["cases"]}
    timed = sorted(key.split()[:2] for key in keys - checked)
    assert checked <= keys and timed == sorted([p["formula"], p["precision"]] for p in paths)


@pytest.mark.parametrize(
    "formulas", [("gemm", "linear", "graph"), pytest.param((), marks=pytest.mark.long)]
)
def test_bench_shows_one_digest_for_each_formula_and_precision(formulas):
    output = command("bench", *formulas).stdout
    row = re.compile(r"(\w+) +\w+ +\d+ +[\d.]+ +(\w{16})  the pinned")
    tables = [rows for text in output.split("\n\n") if (rows := row.findall(text))]
    paths = isobit.backends()["reference"].paths
    served = sum(len(it.precisions) for it in paths if it.formula in formulas or not formulas)
    assert [len({digest for _, digest in rows}) for rows in tables] == [1] * served
    assert {backend for rows in tables for backend, _ in rows} == {"reference", "simd", "fused"}


def test_verify_checks_a_named_backend_alone_and_fails_if_it_cannot_run():
    *paths, total = command("verify", "--backend", "Reference").stdout.splitlines()
    assert {line.split()[2] for line in paths} == {"reference"} and "0 failed, 0 skipped" in total
    off = {"ISOBIT_CUDA": "off"}
    assert "0 paths passed" in command("verify", "--backend", "cuda", env=off, status=1).stdout
    assert "choose from" in command("verify", "--backend", "gpu", status=2).stderr
