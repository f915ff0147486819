"""A model of many cores: the real tasks are timed one by one, and dealt to ideal cores as the pool
would deal them. It gives upper bounds, not measurements. See docs/threads.md."""

import argparse
import ctypes
import heapq
import os
import statistics
import subprocess
import sys
import time
import warnings
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import maxwell_peers
import numpy as np
import rips_cases
from measure import report_target

import isobit
from isobit import graph, topology, wave

BUILD = Path(os.environ.get("ISOBIT_BUILD", Path(__file__).parents[1] / "build" / "release"))
LIBRARY = BUILD / "lib" / "libisobit_bench_tasks.so"
TASK = np.dtype(
    [("function", "u8"), ("task", "i8"), ("threads", "i8"), ("start", "f8"), ("end", "f8")]
)
MOST_OWN_TASKS = 32  # as in pool.c
ROUND_SECONDS = 2e-6  # a guess at what opening and closing a round costs on many cores

warnings.simplefilter("ignore", wave.SamplingWarning)  # the shorter runs end within the pulse

Call = Callable[[], Any]


def uniform(*shape: int) -> Any:
    return np.random.default_rng(0).random(shape, np.float32)


def product(m: int, n: int, k: int) -> Call:
    return partial(isobit.matmul, uniform(m, k), uniform(k, n), out=uniform(m, n))


def cosine(count: int, width: int) -> Call:
    x, y = uniform(2, count, width)
    return partial(topology.distances, x, y, metric="cosine")


def fdtd(size: int, axes: int, steps: int) -> Call:
    arguments = maxwell_peers.Case(size, axes, steps).arguments()
    return lambda: wave.simulate(**arguments)


def gradient(size: int, axes: int, steps: int) -> Call:
    arguments = maxwell_peers.Case(size, axes, steps).arguments()

    def solve() -> Any:
        op = wave.linearize(**arguments)
        return op.vjp(op.traces)

    return solve


def rips(case: rips_cases.Case) -> Call:
    return partial(topology.rips, case.load(), case.dim, case.threshold, metric=case.metric)


def adam_step(widths: tuple[int, ...], batch: int) -> Call:
    g = graph.Graph(np.float32)
    y, target = g.input("x", (batch, widths[0])), g.input("target", (batch, widths[-1]))
    weights = []
    for layer, shape in enumerate(pairwise(widths)):
        w = g.parameter(f"w{layer}", (uniform(*shape) - 0.5) / 16)
        b = g.parameter(f"b{layer}", np.zeros(shape[1]))
        y = (graph.relu(y) if layer else y) @ w + b
        weights += [w, b]
    loss = ((y - target) * (y - target)).mean()
    updates = {}
    for index, (w, slope) in enumerate(zip(weights, g.gradients(loss, weights), strict=True)):
        m, v = (g.parameter(f"{name}{index}", np.zeros(w.shape)) for name in "mv")
        updates[m], updates[v] = 0.9 * m + 0.1 * slope, 0.999 * v + 0.001 * (slope * slope)
        updates[w] = w - 1e-4 * updates[m] / (graph.sqrt(updates[v]) + 1e-8)
    step = g.compile(loss, updates=updates)
    return partial(step, x=uniform(batch, widths[0]), target=uniform(batch, widths[-1]))


@dataclass(frozen=True)
class Work:
    prepare: Callable[[], Call]
    targets: dict[int, float]
    """By the number of cores."""


def list_work(seed: int) -> dict[str, Work]:
    """Those with a seeded size have no target."""
    usual, large = {16: 12.0}, {16: 12.0, 64: 45.0}
    work = {
        "gemm 512": Work(partial(product, 512, 512, 512), usual),
        "gemm 1024": Work(partial(product, 1024, 1024, 1024), usual),
        "gemm 4096": Work(partial(product, 4096, 4096, 4096), large),
        "gemm 64x64x200000": Work(partial(product, 64, 64, 200_000), usual),
        "gemv 4096": Work(partial(product, 4096, 1, 4096), usual),
        "gemv 4096, transposed": Work(partial(product, 1, 4096, 4096), usual),
        "cosine 4000x768": Work(partial(cosine, 4000, 768), usual),
        "fdtd 1000^2": Work(partial(fdtd, 1000, 2, 500), usual),
        "fdtd 4000^2": Work(partial(fdtd, 4000, 2, 200), large),
        "fdtd 100^3": Work(partial(fdtd, 100, 3, 200), usual),
        "fdtd 200^3": Work(partial(fdtd, 200, 3, 60), large),
        "gradient 500^2": Work(partial(gradient, 500, 2, 500), usual),
        "gradient 64^3": Work(partial(gradient, 64, 3, 100), usual),
        "adam 1024, batch 16": Work(partial(adam_step, (1024, 1024, 1024, 10), 16), usual),
    }
    cases = rips_cases.CASES if (rips_cases.DATA / "rips").is_dir() else rips_cases.OTHERS
    work |= {f"rips {name}": Work(partial(rips, case), {16: 6}) for name, case in cases.items()}
    random = np.random.default_rng(seed)
    for m, n, k in (2 ** random.uniform(6, 12.5, (4, 3))).astype(int):
        work[f"seeded gemm {m}x{n}x{k}"] = Work(partial(product, m, n, k), {})
    for m, k in random.integers(1000, 8000, (2, 2)):
        work[f"seeded gemv {m}x{k}"] = Work(partial(product, m, 1, k), {})
        work[f"seeded gemv {k}x{m}, transposed"] = Work(partial(product, 1, m, k), {})
    for axes, size in ((2, random.integers(300, 1500)), (3, random.integers(50, 150))):
        work[f"seeded fdtd {size}^{axes}"] = Work(partial(fdtd, int(size), axes, 300), {})
    return work


def deal(seconds: list[float], threads: int) -> float:
    """When a round ends. A free core takes its own next task, or else that of the next seat."""
    seats = threads if len(seconds) <= MOST_OWN_TASKS * threads else 1
    waiting = [seconds[seat::seats][::-1] for seat in range(seats)]
    cores = [(0.0, core % seats) for core in range(threads)]
    for _ in seconds:
        clock, seat = heapq.heappop(cores)
        while not waiting[seat]:
            seat = (seat + 1) % seats
        heapq.heappush(cores, (clock + waiting[seat].pop(), seat))
    return max(cores)[0]


def log_call(call: Call, threads: int, log: Any) -> tuple[Any, Any]:
    """The shared tasks, and the times of the call's stretches: serial, task, serial and so on."""
    log_tasks = ctypes.CDLL(str(LIBRARY)).isobit_log_tasks
    log_tasks.argtypes, log_tasks.restype = [ctypes.c_void_p, ctypes.c_int64], ctypes.c_int64
    with isobit.using(threads=threads):
        log_tasks(log.ctypes.data, len(log))
        start = time.monotonic()
        call()
        end = time.monotonic()
    if (count := log_tasks(None, 0)) > len(log):
        raise SystemExit(f"{count} tasks are more than the log holds")
    tasks = log[:count].copy()
    return tasks, np.diff([start, *np.c_[tasks["start"], tasks["end"]].ravel(), end])


@dataclass
class Part:
    """The rounds of one task function, in seconds."""

    rounds: int = 0
    serial: float = 0
    """Before them, on the calling thread."""
    work: float = 0
    dealt: float = 0


def model(logs: list[tuple[Any, Any]]) -> dict[int, Part]:
    """By the function's address; 0 has the time after the last round. Each stretch takes its
    median over the runs, since one interruption would otherwise hold up a whole round."""
    tasks = logs[0][0]
    stretches = np.median([times for same, times in logs if len(same) == len(tasks)], axis=0)
    parts: dict[int, Part] = defaultdict(Part)
    starts = [*np.flatnonzero(tasks["task"] == 0), len(tasks)]
    for first, end in pairwise(starts):
        part, seconds = parts[int(tasks["function"][first])], stretches[1::2][first:end].tolist()
        part.rounds += 1
        part.serial += stretches[2 * first]
        part.work += sum(seconds)
        part.dealt += deal(seconds, int(tasks["threads"][first]))
    parts[0].serial = stretches[-1]
    return parts


def print_parts(parts: dict[int, Part]) -> None:
    listing = subprocess.check_output(["nm", "--defined-only", LIBRARY], text=True).splitlines()
    offsets = [(name, int(offset, 16)) for offset, _, name in map(str.split, listing)]
    known = ctypes.cast(ctypes.CDLL(str(LIBRARY)).isobit_log_tasks, ctypes.c_void_p).value or 0
    base = known - dict(offsets)["isobit_log_tasks"]
    names = {base + offset: name for name, offset in offsets} | {0: "the end"}
    for address, part in parts.items():
        print(
            f"    {names[address]:20} {part.rounds:5} rounds, {part.serial * 1e3:8.3f} ms before, "
            f"{part.work * 1e3:9.3f} ms of tasks dealt in {part.dealt * 1e3:8.3f}"
        )


def run(name: str, work: Work, options: argparse.Namespace) -> dict[int, float]:
    call, log = work.prepare(), np.ones(1 << 19, TASK)
    logs: dict[int, list[tuple[Any, Any]]] = {threads: [] for threads in (1, *options.cores)}
    is_short = log_call(call, 1, log)[1].sum() < 0.02
    for _ in range(options.runs * (3 if is_short else 1)):
        for threads, runs in logs.items():
            if is_short:  # to fill the caches
                log_call(call, threads, log)
            runs.append(log_call(call, threads, log))
    alone = statistics.median(times.sum() for _, times in logs[1])
    models = {cores: model(logs[cores]) for cores in options.cores}
    gains, line = {}, f"{name:36} {alone * 1e3:8.2f} ms"
    for cores, parts in models.items():
        seconds = sum(part.serial + part.dealt for part in parts.values())
        rounds = sum(part.rounds for part in parts.values())
        gains[cores] = alone / seconds
        line += (
            f"  {cores}: {gains[cores]:4.1f} ({alone / (seconds + rounds * ROUND_SECONDS):4.1f})"
        )
    print(line, flush=True)
    for parts in models.values() if options.parts else ():
        print_parts(parts)
    return gains


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=[""], help="the starts of names")
    parser.add_argument("--cores", nargs="+", type=int, default=[16, 64])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--parts", action="store_true", help="show where the time goes")
    options = parser.parse_args()
    if sys.platform != "linux":
        print("The model of many cores needs Linux's linker, and is left out")
        return
    os.environ["ISOBIT_LIBRARY"] = str(LIBRARY)
    print(f"A MODEL, from tasks timed on one core of {isobit.hardware().cpu}")
    print(f"One thread's time, and the gain on ideal cores (with {ROUND_SECONDS:.0e} s a round)")
    chosen = {k: v for k, v in list_work(options.seed).items() if k.startswith(tuple(options.only))}
    gains = {name: run(name, work, options) for name, work in chosen.items()}
    for name, work in chosen.items():
        for cores in sorted(work.targets.keys() & gains[name]):
            report_target(f"{name}, modelled on {cores}", gains[name][cores], work.targets[cores])


if __name__ == "__main__":
    main()
