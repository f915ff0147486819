"""The adapters' rows and gates. Nothing here needs a framework."""

import tomllib
from pathlib import Path

import pytest
from support import ROOT, python

import isobit
from isobit._adapters import ADAPTERS, Adapter
from isobit._imports import require

MODULES = sorted({module for adapter in ADAPTERS.values() for module in adapter.modules})


def test_each_row_has_its_extra():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert set(ADAPTERS) <= set(project["optional-dependencies"])


def test_the_table_imports_no_framework(tmp_path):
    for module in MODULES:
        (tmp_path / f"{module}.py").write_text("raise SystemExit(f'{__name__} was imported')")
    code = """
import isobit
rows = [row for row in isobit.backends().values() if row.dispatch == "adapter"]
assert {"torch", "tensorflow"} <= {row.name for row in rows}
assert not any("library" in row.gates for row in rows)
"""
    python(code, cwd=tmp_path)


def test_a_row_gives_its_coverage_and_every_failed_gate(monkeypatch, tmp_path):
    (tmp_path / "only_a_folder").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    adapter = Adapter(
        "made_up",
        "a summary",
        "a claim",
        "a library",
        ("numpy", "not_installed", "only_a_folder"),
        kernels=(("distances", ("f32",), "envelope", "emulated"),),
        probe=lambda: {"device": "there is none"},
    )
    monkeypatch.setitem(ADAPTERS, "made_up", adapter)
    row = isobit.backends()["made_up"]
    assert row.status == "library, device"
    assert row.detail == (
        "this needs not_installed and only_a_folder: pip install 'isobit[made_up]'; there is none"
    )
    assert (row.coverage("Distances"), row.coverage("gemm")) == ("envelope", None)
    assert row.serves("distances", "F32") and not row.serves("distances", "f64")
    with pytest.raises(ValueError, match="nonsense"):
        row.coverage("nonsense")


def test_a_missing_module_is_named_with_its_gate_and_extra():
    assert require("tomllib", "wave") is tomllib
    with pytest.raises(ImportError, match=r"library gate.*needs not_installed: .*'isobit\[wave\]'"):
        require("not_installed.part", "wave")


@pytest.mark.parametrize("name", ["torch", "tensorflow"])
def test_an_adapter_without_its_framework_names_the_gate_and_the_extra(name):
    code = f"""
import sys, isobit
sys.modules["{name}"] = None
row = isobit.backends()["{name}"]
print(row.status, row.detail, sep=": ")
isobit.{name}
"""
    result, advice = python(code, status=1), f"this needs {name}: pip install 'isobit[{name}]'\n"
    assert result.stdout == f"library: {advice}"
    assert result.stderr.endswith(f"ImportError: the library gate failed, as {advice}")


def test_import_loads_no_package_but_numpy_and_no_native_library(need):
    need(Path("/proc/self/maps").exists(), "/proc")
    python("""
import sys, numpy.ma, numpy.random, numpy.typing

def libraries():
    files = {line.split()[-1] for line in open("/proc/self/maps") if " r-xp " in line}
    return {file for file in files if "site-packages" in file or "isobit" in file or "cuda" in file}

def packages():
    return {name.split(".")[0] for name in sys.modules if name[0] != "_"} - sys.stdlib_module_names

before = packages(), libraries()
import isobit
assert packages() - before[0] == {"isobit"}, packages() - before[0]
assert "multiprocessing" not in sys.modules
assert libraries() == before[1], libraries() - before[1]
isobit.hardware()
assert libraries() != before[1]
""")


def test_a_row_is_available_exactly_when_it_is_ready(monkeypatch):
    for name, module in (("present", "numpy"), ("absent", "not_installed")):
        monkeypatch.setitem(ADAPTERS, name, Adapter(name, "", "", "", (module,)))
    rows = isobit.backends()
    assert (rows["present"].status, rows["absent"].status) == ("ready", "library")
    for name, row in rows.items():
        assert isobit.native.is_backend_available(name.upper()) == (row.status == "ready"), name
