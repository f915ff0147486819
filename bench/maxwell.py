"""isobit.wave beside gprMax, tide-GPR and Devito, in f32. See docs/wave.md."""

import argparse
import functools
import importlib.metadata
import math
import multiprocessing
import random
import resource
import statistics
import sys
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

from maxwell_peers import SERVERS, Case, peer
from measure import (
    compare_samples,
    read_bandwidth,
    repeating,
    report_target,
    seconds_per_call,
    thread_counts,
)

import isobit
from isobit import wave

TARGETS = {
    "2d": (Case(1000, 2, 500), 8),
    "3d": (Case(200, 3, 60), 4),
    "gradient-2d": (Case(500, 2, 500, gradient=True), 5),
    "gradient-3d": (Case(64, 3, 100, gradient=True), 5),
}
STENCIL_CASES = [
    Case(size, axes, nt, order=order)
    for size, axes, nt in ((200, 2, 2000), (48, 3, 300), (1000, 2, 200), (100, 3, 100))
    for order in (2, 4)
]
ROOFLINE_BYTES = 32  # three fields read and written, and two coefficients read

warnings.simplefilter("ignore", wave.SamplingWarning)  # the shorter runs end within the pulse


def ours(case: Case, threads: int, storage: str = "auto", **changes: object) -> Callable[[], float]:
    """Samples the whole call, with its checks and its set-up."""
    arguments = case.arguments() | changes

    def solve() -> None:
        with isobit.using(threads=threads):
            if case.gradient:
                op = wave.linearize(**arguments, storage=storage)
                op.vjp(op.traces)
            else:
                wave.simulate(**arguments)

    solve()
    return functools.partial(seconds_per_call, repeating(solve), 1)


def rate(case: Case, seconds: float) -> str:
    return f"{case.updates / seconds / 1e6:5.0f} Mcell/s"


def median_seconds(sample: Callable[[], float]) -> float:
    return statistics.median(sample() for _ in range(3))


@functools.cache
def installed_peers() -> list[str]:
    found = []
    for name in SERVERS:
        try:
            print(name, importlib.metadata.version(name))
            found.append(name)
        except importlib.metadata.PackageNotFoundError:
            print(f"{name} is not installed, and is left out (tide-GPR needs Python 3.12)")
    return found


def second_of_two(sample: Callable[[], float]) -> Callable[[], float]:
    return lambda: (sample(), sample())[1]


def against_peers(section: str, threads: int, pairs: int, warm: bool) -> None:
    case, target = TARGETS[section]
    sample, ratios = ours(case, threads), []
    for name in installed_peers():
        if name == "devito" or (case.gradient and name == "gprMax"):  # which has no adjoint
            continue
        with peer(name, case, threads) as theirs:
            sides = [second_of_two(side) if warm else side for side in (sample, theirs)]
            it = compare_samples(sides[0], sides[1], pairs)
        print(f"  {name:9} {rate(case, it.peer)}   isobit {rate(case, it.ours)}   ratio {it}")
        ratios.append(it.ratio)
    if ratios:
        report_target(f"{section} on {threads} threads, to the faster peer", min(ratios), target)


def random_cases(seed: int, count: int) -> list[Case]:
    """2-D and 3-D in turn, with sides that are uniform in their logarithm."""
    rng, cases = random.Random(seed), []
    for index in range(count):
        axes, least, most = (3, 36, 160) if index % 2 else (2, 100, 1500)
        shape = tuple(round(least * (most / least) ** rng.random()) for _ in range(axes))
        nt = max(10**8 // Case(shape, axes, 1).updates, 100)
        cases.append(Case(shape, axes, nt, order=rng.choice((2, 4))))
    return cases


def against_devito(cases: list[Case], threads: int, pairs: int) -> None:
    """Devito has no CPML, so isobit also runs without one, on as many cells."""
    if "devito" not in installed_peers():
        return
    ratios = []
    for case in cases:
        bare = replace(case, size=case.with_layers).arguments() | {"pml": 0}
        with peer("devito", case, threads) as theirs:
            it = compare_samples(ours(case, threads), theirs, pairs)
            alike = compare_samples(ours(case, threads, **bare), theirs, pairs)
        print(
            f"  {case!s:33} Devito {rate(case, it.peer)}   isobit {rate(case, it.ours)}"
            f"   ratio {it}   with no CPML {alike}",
            flush=True,
        )
        ratios.append(it.ratio)
    report_target(f"the lowest ratio to Devito on {threads} threads", min(ratios), 1.3)


def cost_of_a_pole(cases: list[Case], threads: int, pairs: int) -> None:
    ratios = []
    for case in cases:
        it = compare_samples(ours(case, threads), ours(case, threads, debye=[(2, 1e-10)]), pairs)
        print(f"  {case!s:33} {rate(case, it.peer)}, {it} times as long as with none")
        ratios.append(it.ratio)
    report_target(f"the most that a pole costs on {threads} threads", max(ratios), 2, at_most=True)


def against_roofline(threads: int, pairs: int) -> None:
    case = Case(4000, 2, 200)
    sample = ours(case, threads)
    run = isobit.last_run()
    assert run
    it = compare_samples(
        sample, lambda: case.updates * ROOFLINE_BYTES / read_bandwidth(run.isa, threads), pairs
    )
    print(f"  roofline  {rate(case, it.peer)}   isobit {rate(case, it.ours)}   ratio {it}")
    report_target(f"4000x4000 on {threads} threads, to one pass over memory", it.ratio, 1)


def variants(threads: int) -> None:
    for case in (Case(1000, 2, 200), Case(100, 3, 100)):
        for changes in ({}, {"order": 4}, {"order": 8}, {"dtype": "f8"}, {"debye": [(2, 1e-10)]}):
            seconds = median_seconds(ours(case, threads, dt=6e-12, **changes))
            print(f"  {case.axes}-D {changes!s:26} {rate(case, seconds)}")
    case = TARGETS["gradient-2d"][0]
    for storage in ("memory", "checkpoints", "disk"):
        seconds = median_seconds(ours(case, threads, storage))
        print(f"  2-D gradient, {storage:16} {rate(case, seconds)}")


def added_memory(case: Case) -> int:
    """How far a gradient with checkpoints raises the peak of a fresh process, in bytes."""
    ours(replace(case, size=40, nt=4), 1)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    ours(case, 1, "checkpoints")
    after = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return (after - before) * (1 if sys.platform == "darwin" else 1024)


def checkpoint_memory() -> None:
    cases = [Case(400, 2, nt, gradient=True) for nt in (1000, 16000)]
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("forkserver"), max_tasks_per_child=1
    ) as pool:
        peaks = list(pool.map(added_memory, cases))
    for case, peak in zip(cases, peaks, strict=True):
        needs = wave.estimate_memory((400, 400), case.nt, receivers=8, storage="checkpoints")
        print(f"  {case.nt} steps: {peak / 1e6:.0f} MB, estimated {needs.gradient_bytes / 1e6:.0f}")
    power = math.log(peaks[1] / peaks[0], cases[1].nt / cases[0].nt)
    report_target("the power of the steps that memory grows with", power, 0.5, at_most=True)


def main() -> None:
    sections = [*TARGETS, "devito", "pole", "roofline", "variants", "memory"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=sections, default=sections)
    parser.add_argument("--threads", nargs="+", type=int, default=thread_counts())
    parser.add_argument("--pairs", type=int, default=3)
    parser.add_argument("--warm", action="store_true", help="time the second of two calls in a row")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--random", type=int, default=4, help="shapes, for devito and pole")
    options = parser.parse_args()
    cases = STENCIL_CASES + random_cases(options.seed, options.random)
    print(f"isobit {isobit.__version__} on {isobit.hardware().cpu}")
    for section in options.only:
        for threads in options.threads[: 1 if section == "memory" else None]:
            print(f"{section}, {threads} threads", flush=True)
            if section in TARGETS:
                against_peers(section, threads, options.pairs, options.warm)
            elif section == "devito":
                against_devito(cases, threads, options.pairs)
            elif section == "pole":
                cost_of_a_pole(cases, threads, options.pairs)
            elif section == "roofline":
                against_roofline(threads, options.pairs)
            elif section == "variants":
                variants(threads)
            else:
                checkpoint_memory()


if __name__ == "__main__":
    main()
