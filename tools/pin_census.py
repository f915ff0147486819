"""Pins the census anew, from a run under `isobit exec`. tests/python/test_census.py checks it."""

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


def pinned() -> dict[str, Result]:
    return parse(PINS.read_text().splitlines()[1:])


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
    old = pinned() if PINS.exists() else {}
    lines = [f"{name:24} {it.digest} {it.versions}\n" for name, it in results.items()]
    PINS.write_text("# Written by tools/pin_census.py, on x86-64.\n" + "".join(lines))
    print("changed:", *[name for name, it in results.items() if old.get(name) != it] or ["nothing"])


if __name__ == "__main__":
    main()
