"""Adds pins to the census, for new programs and versions, from a run under `isobit exec`. Old
ones stay, since releases promise them. tests/python/test_census.py checks them."""

import os
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
CENSUS = ROOT / "tests" / "census"
PINS = CENSUS / "digests.txt"
STARTS = {
    "python": [sys.executable, str(CENSUS / "run.py")],
    "R": ["Rscript", "--vanilla", str(CENSUS / "with_r.R")],
}
NEED_PIN = ["k_means"]  # scikit-learn adds its OpenMP threads' sums in any order


class Result(NamedTuple):
    digest: str
    versions: str


def parse(lines: Iterable[str]) -> dict[str, Result]:
    return {words[-3]: Result(*words[-2:]) for words in map(str.split, lines)}


def pinned() -> dict[tuple[str, str], str]:
    """The digests, by program and versions."""
    rows = map(str.split, PINS.read_text().splitlines()[1:])
    return {(name, versions): digest for name, digest, versions in rows}


def run(words: Sequence[str | Path], variables: dict[str, str]) -> dict[str, Result]:
    patient = {"OMP_WAIT_POLICY": "passive"}  # there may be more threads than cores
    output = subprocess.check_output(words, env={**os.environ, **patient, **variables}, text=True)
    return parse(output.splitlines())


def under_exec(
    isobit: Path, language: str, variables: dict[str, str], *options: str | Path
) -> dict[str, Result]:
    program = ["--", *STARTS[language], "small"]
    results = run([isobit, "exec", *options, *program], variables)
    if language == "python":
        results |= run([isobit, "exec", "--pin", *program, *NEED_PIN], variables)
    return results


def main() -> None:
    isobit = Path(os.environ.get("ISOBIT_BUILD", ROOT / "build" / "release"), "bin", "isobit")
    results = under_exec(isobit, "python", {}) | under_exec(isobit, "R", {})
    old = pinned()
    with PINS.open("a") as file:
        for name, (digest, versions) in results.items():
            if (name, versions) not in old:
                file.write(f"{name:24} {digest} {versions}\n")
                print("pinned", name)
            elif old[name, versions] != digest:
                print(f"{name} gives {digest}, and not its pin {old[name, versions]}")


if __name__ == "__main__":
    main()
