"""Writes the tables of docs/backends.md from the manifests. With --check, fails if they differ."""

import argparse
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import isobit
from isobit._abi.core import Form, Names
from isobit._library import get_function, members

PAGE = Path(__file__).parents[1] / "docs" / "backends.md"
GENERATED = re.compile(r"(?<=<!-- From tools/backend_table.py -->\n).*?(?=<!-- End -->)", re.S)
MAPS = [
    name
    for formula, name in members(Names.FORMULA).items()
    if get_function("isobit_formula_form")(formula) in (Form.MAP, Form.BINARY_MAP)
]


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (heads, *rows)]
    return "\n".join([lines[0], "|---" * len(heads) + "|", *lines[1:], ""])


def shortened(formulas: list[str], every: list[str]) -> str:
    """All of them, or all the maps, are named as such, with the few that are left out."""
    for name, group in (("all", every), ("the maps", MAPS)):
        missing = [formula for formula in group if formula not in formulas]
        if len(missing) <= 2:
            others = [f"`{formula}`" for formula in formulas if formula not in group]
            left_out = " and ".join(f"`{formula}`" for formula in missing)
            return ", ".join([*others, f"{name} but {left_out}" if missing else name])
    return ", ".join(f"`{formula}`" for formula in formulas)


def path_rows(backend: isobit.Backend, every: list[str]) -> list[list[str]]:
    groups: defaultdict[tuple[str, str, str], list[isobit.Path]] = defaultdict(list)
    for path in backend.paths:
        groups[path.isa, path.fidelity, path.evidence].append(path)
    rows = []
    for (isa, fidelity, evidence), paths in groups.items():
        name = f"`{backend.name}`" + ("" if isa == "auto" else f", {isa}")
        formulas = shortened([path.formula for path in paths], every)
        if all(path.precisions == ("f32",) for path in paths):
            formulas += "; f32 only"
        rows.append([name, formulas, fidelity, evidence])
    return rows


def status(backend: isobit.Backend) -> str:
    """What holds on any machine that has what the backend needs."""
    evidence = {path.evidence for path in backend.paths}
    if not evidence:
        return "adapter"
    if "hardware" in evidence:
        return "verified on hardware"
    return "tested, but not timed" if "untimed" in evidence else "never run on hardware"


def tables() -> str:
    backends = isobit.backends().values()
    every = [path.formula for path in isobit.backends()["reference"].paths]
    overview = table(
        ["Backend", "Status", "Its gates need", "Fallback", "Verify it with", "Claim boundary"],
        (
            [f"`{it.name}`", status(it), it.needs, f"`{it.fallback}`" if it.fallback else "none",
             f"`{it.verification}`", it.claim]
            for it in backends
        ),
    )  # fmt: skip
    paths = table(
        ["Path", "Formulas", "Fidelity", "Evidence"],
        (row for backend in backends for row in path_rows(backend, every)),
    )
    return f"\n{overview}\n{paths}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    old = PAGE.read_text()
    new, count = GENERATED.subn(lambda _: tables(), old)
    if count != 1:
        sys.exit(f"{PAGE} has lost the comments around its tables")
    if not parser.parse_args().check:
        PAGE.write_text(new)
    elif new != old:
        sys.exit(f"{PAGE} is out of date: run tools/backend_table.py")


if __name__ == "__main__":
    main()
