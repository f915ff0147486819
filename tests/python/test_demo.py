"""What `make demo` shows, and what it says when a tool is missing."""

import json
import re

import pytest
from support import ROOT, command, run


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
