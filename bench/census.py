"""The census at its large sizes under `isobit exec`, beside itself without. See docs/exec.md."""

import argparse
import functools
import statistics
import subprocess
import sys
import timeit
from pathlib import Path

from children import Child, under_exec
from measure import compare_samples, report_target

import isobit

CENSUS = Path(__file__).parents[1] / "tests" / "census"
STARTS = {
    False: [sys.executable, str(CENSUS / "run.py")],
    True: ["Rscript", "--vanilla", str(CENSUS / "with_r.R")],
}


def time_the_start() -> None:
    """That of an empty Python program under the installed command, which is Python's too."""
    empty = [sys.executable, "-c", ""]
    installed = [sys.executable, "-c", "from _isobit_command import main; main()", "exec", *empty]
    ours, peer = (
        functools.partial(timeit.timeit, functools.partial(subprocess.check_call, it), number=1)
        for it in (installed, empty)
    )
    result = compare_samples(ours, peer, 9)
    report_target("ms added to the start", 1e3 * (result.ours - result.peer), 50, at_most=True)


def main() -> None:
    names = [it.split()[0] for it in (CENSUS / "digests.txt").read_text().splitlines()[1:]]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names, metavar="NAME")
    parser.add_argument("--threads", type=int, default=isobit.hardware().cores)
    parser.add_argument("--pairs", type=int, default=2)
    options = parser.parse_args()

    ratios = []
    for is_r, start in STARTS.items():
        if not (chosen := [it for it in options.only if it.startswith("r_") == is_r]):
            continue
        children = [Child(it, options.threads, [*start, "large", "-"]) for it in (under_exec(), [])]
        for name in chosen:
            ours, peer = (functools.partial(it.ask, name) for it in children)
            result = compare_samples(ours, peer, options.pairs)
            ratios.append(result.ratio)
            print(
                f"{name:24}{result.ours:6.2f} s against {result.peer:6.2f} s {result}", flush=True
            )
        for child in children:
            child.close()
    report_target("geometric mean", statistics.geometric_mean(ratios), 1.1)
    report_target("lowest", min(ratios), 0.7)
    time_the_start()


if __name__ == "__main__":
    main()
