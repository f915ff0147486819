"""What `make demo` shows, and what it says when a tool is missing."""

import json
import re
import sys

import pytest
from support import BUILD, ROOT, command, run

DEMO = sys.executable, ROOT / "tools" / "demo.py"


@pytest.fixture
def checkout(tmp_path):
    """One with a finished build, and a `make` that prints and gives the status in MAKE_STATUS."""
    for folder in "build", "examples":
        (tmp_path / folder).mkdir()
    (tmp_path / "build" / "release").symlink_to(BUILD)
    (tmp_path / "examples" / "analysis.py").write_text((ROOT / "examples/analysis.py").read_text())
    (tmp_path / "make").write_text('#!/bin/sh\necho "noise of $1"; exit ${MAKE_STATUS:-0}\n')
    (tmp_path / "make").chmod(0o755)
    return tmp_path


def demo(checkout, *formulas, status=0, **variables):
    variables["MAKE"] = str(checkout / "make")
    return run(*DEMO, *formulas, status=status, env=variables, cwd=checkout)


@pytest.mark.linux
def test_the_demo_shows_many_answers_and_then_one_on_one_screen(checkout):
    result = demo(checkout, TMPDIR=str(checkout))
    _, before, after = result.stdout.split("\n$ isobit audit")
    answers = set(re.findall(r"forecast: (\S+)$", before, flags=re.M))
    assert len(answers) > 1 and f"\nDIFFERS: {len(answers)} answers" in before
    (answer,) = re.findall(r"forecast: (\S+)\nSAME ", after)
    assert [float(it) for it in answers] == pytest.approx([float(answer)] * len(answers))
    lines = (result.stdout + result.stderr).splitlines()
    assert len(lines) <= 26 and max(map(len, lines)) <= 80
    log = (checkout / "build" / "demo.log").read_text()
    assert "noise of library" in log and "noise" not in result.stdout
    assert log.count("Not simulated") == 2 and not list(checkout.glob("isobit-audit-*"))


@pytest.mark.linux
@pytest.mark.parametrize(
    "script, verdict",
    [("import os; print(os.getpid())", "DIFFERS from run to run"), ("1 / 0", "ZeroDivisionError")],
)
def test_the_demo_fails_unless_the_audit_passes(checkout, script, verdict):
    (checkout / "examples" / "analysis.py").write_text(script)
    after = demo(checkout, status=1).stdout.split("\n$ isobit audit")[2]
    assert verdict in after and "SAME" not in after


@pytest.mark.linux
def test_a_first_demo_builds_quickly_and_shows_why_that_failed(checkout):
    (checkout / "build" / "release").unlink()
    result = demo(checkout, status=1, MAKE_STATUS="2")
    assert "failed after" in result.stdout and result.stderr == "noise of quick-library\n"


def test_the_demo_times_the_formulas_that_it_is_given(checkout):
    assert "\nlinear f32 " in demo(checkout, "linear", ISOBIT_ISA="scalar").stdout
    assert "fft" in demo(checkout, "fft", status=2).stderr


def test_without_linux_the_demo_shows_one_digest_instead(checkout):
    code = "import sys, demo; sys.platform = 'darwin'; sys.exit(demo.main([]))"
    variables = {"MAKE": str(checkout / "make"), "PYTHONPATH": str(ROOT / "tools")}
    output = run(sys.executable, "-c", code, env=variables, cwd=checkout).stdout
    assert "need Linux" in output and "gave the pinned digest" in output
    assert len(output.splitlines()) <= 26


def test_the_folded_paths_of_info_are_those_of_its_json():
    text = re.sub(r"\n {12}", " ", command("info").stdout)
    shown, formulas = [], ""
    for section in text.split("\n\n")[2:]:
        backend = section.partition(":")[0]
        for isa, fidelity, evidence, listed in re.findall(
            r"^  (\w+) +(\w+), evidence (\w+): (.*)", section, flags=re.M
        ):
            formulas = formulas if listed == "the same formulas" else listed
            for formula, only in re.findall(r"(\w+)(?: \(([\w, ]+)\))?", formulas):
                path = backend, formula, isa.replace("paths", "auto"), fidelity, evidence
                shown.append((*path, only.split(", ") if only else ["f32", "f64"]))
    members = "formula", "isa", "fidelity", "evidence", "precisions"
    assert sorted(shown) == sorted(
        (name, *(path[member] for member in members))
        for name, backend in json.loads(command("info", "--json").stdout)["backends"].items()
        for path in backend["paths"]
    )


def test_bench_takes_several_formulas():
    output = command("bench", "exp", "linear", "exp", env={"ISOBIT_ISA": "scalar"}).stdout
    assert re.findall(r"^(\w+ f\d\d) ", output, flags=re.M) == ["linear f32", "exp f32", "exp f64"]
    assert output.splitlines()[-1].startswith("Every identical path gave the pinned digest")
    assert not command("bench", "exp", "fft", status=2).stdout


@pytest.mark.parametrize("compiler", ["absent", "cc -nostdinc"])
def test_make_says_how_to_get_a_compiler(need_program, compiler):
    result = run(need_program("make"), "-C", ROOT, "compiler", f"CC={compiler}", status=2)
    assert f"'{compiler}' is not one" in result.stderr and "build-essential" in result.stderr


def test_a_missing_python_is_named(tmp_path):
    result = run(ROOT / "tools" / "make-venv.sh", "absent", tmp_path / "venv", status=1)
    assert result.stderr.startswith("isobit needs Python 3.11 or later, and 'absent' is not one")
