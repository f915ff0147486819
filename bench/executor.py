"""Two one-thread workers beside one, on 16 Maxwell shots. See docs/executors.md."""

import argparse
import contextlib
import functools
import importlib.metadata
import multiprocessing
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
from maxwell_peers import Case
from measure import compare_samples, repeating, report_target, seconds_per_call

import isobit
from isobit import wave

SHOTS, TARGET = 16, 1.7
CASES = {"forward": Case(500, 2, 2000), "gradient": Case(300, 2, 1000, gradient=True)}


@contextlib.contextmanager
def dask_client(workers: int) -> Iterator[Any]:
    from distributed import Client, LocalCluster

    with (
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


EXECUTORS: dict[str, Callable[[int], Any]] = {
    "dask": dask_client,
    "processes": lambda count: ProcessPoolExecutor(count, multiprocessing.get_context("spawn")),
    "threads": ThreadPoolExecutor,
}


def survey(case: Case) -> dict[str, Any]:
    """The case's shot, moved along x."""
    arguments = case.arguments()
    offsets = np.outer(4 * (np.arange(SHOTS) - SHOTS // 2), [1, 0])[:, None]
    arguments["currents"] = np.repeat(arguments["currents"], SHOTS, axis=0)
    return arguments | {name: arguments[name] + offsets for name in ("sources", "receivers")}


def solve(case: Case, executor: Any) -> bytes:
    with isobit.using(threads=1):
        if not case.gradient:
            return bytes(wave.simulate(**survey(case), executor=executor))
        op = wave.linearize(**survey(case), executor=executor)
        return bytes(op.vjp(op.traces).eps_r)


def sample(case: Case, name: str, workers: int, expected: bytes) -> float:
    """Times the whole call, after a short one that starts the workers. The executor lives for this
    sample alone, since an idle Dask cluster would take a tenth of a core from the other side."""
    with EXECUTORS[name](workers) as executor:
        solve(replace(case, nt=100), executor)
        start = time.perf_counter()
        result = solve(case, executor)
        seconds = time.perf_counter() - start
    if result != expected:
        raise SystemExit("the bits differ from those of a local run")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--executors", nargs="+", choices=EXECUTORS, default=list(EXECUTORS))
    parser.add_argument("--pairs", type=int, default=5)
    options = parser.parse_args()
    print(f"isobit {isobit.__version__} on {isobit.hardware().cpu}")
    if "dask" in options.executors:
        print("distributed", importlib.metadata.version("distributed"))
    for section in options.only:
        case = CASES[section]
        expected = solve(case, None)
        local = seconds_per_call(repeating(functools.partial(solve, case, None)), 1)
        print(f"{section}: {local:.2f} s on one thread with no executor", flush=True)
        for name in options.executors:
            two, one = (functools.partial(sample, case, name, count, expected) for count in (2, 1))
            it = compare_samples(two, one, options.pairs)
            print(f"  {name:9} one worker {it.peer:.2f} s   two {it.ours:.2f} s   ratio {it}")
            report_target(f"{section} on {name}, two workers to one", it.ratio, TARGET)


if __name__ == "__main__":
    main()
