"""Paired timing. Machines drift, so a speed is a ratio of neighbouring samples."""

import ctypes
import functools
import os
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import isobit

Repeat = Callable[[int], object]
"""Makes the given number of calls."""

SAMPLE_SECONDS = 0.02


@dataclass(frozen=True)
class Comparison:
    """`ratio` is the median over pairs of the peer's time by ours; `low` and `high` are its
    quartiles. The times are medians, in seconds a call."""

    ratio: float
    low: float
    high: float
    ours: float
    peer: float

    def __str__(self) -> str:
        return f"{self.ratio:5.2f} ({self.low:.2f}-{self.high:.2f})"


def repeating(call: Callable[[], object]) -> Repeat:
    def repeat(count: int) -> None:
        for _ in range(count):
            call()

    return repeat


def wait_until_idle() -> None:
    """Waits until no thread is spinning, so that neither side takes a core from the other."""
    for _ in range(200):
        before = time.process_time()
        time.sleep(0.005)
        if time.process_time() - before < 0.001:
            return


def seconds_per_call(repeat: Repeat, count: int) -> float:
    start = time.perf_counter()
    repeat(count)
    return (time.perf_counter() - start) / count


def sampler(repeat: Repeat, threaded: bool) -> Callable[[], float]:
    """A function that takes one sample, after a warm-up that wakes threads and fills caches."""
    count, took = 1, seconds_per_call(repeat, 1)
    if took < 25 * SAMPLE_SECONDS:  # else the cold start is lost in the call
        while (took := seconds_per_call(repeat, count) * count) < SAMPLE_SECONDS / 2:
            count *= 4

    def sample() -> float:
        if threaded:
            wait_until_idle()
        if took < 10 * SAMPLE_SECONDS:
            repeat(max(1, count // 2))
        return seconds_per_call(repeat, count)

    return sample


def compare_samples(ours: Callable[[], float], peer: Callable[[], float], pairs: int) -> Comparison:
    """Interleaves the two sides, taking turns to go first."""
    times = []
    for pair in range(pairs):
        times.append((ours(), peer()) if pair % 2 else (peer(), ours())[::-1])
    low, ratio, high = np.quantile([p / o for o, p in times], [0.25, 0.5, 0.75]).tolist()
    return Comparison(
        ratio, low, high, *(statistics.median(side) for side in zip(*times, strict=True))
    )


def compare(ours: Repeat, peer: Repeat, threads: int, pairs: int) -> Comparison:
    return compare_samples(sampler(ours, threads > 1), sampler(peer, threads > 1), pairs)


def report_target(name: str, value: float, target: float, at_most: bool = False) -> None:
    met = value <= target if at_most else value >= target
    bound = "at most" if at_most else "at least"
    print(f"{'met   ' if met else 'MISSED'} {name}: {value:.2f} ({bound} {target:.2f})")


def thread_counts() -> list[int]:
    return sorted({1, isobit.hardware().cores})


@functools.cache
def loops() -> ctypes.CDLL:
    build = Path(os.environ.get("ISOBIT_BUILD", Path(__file__).parents[1] / "build" / "release"))
    return ctypes.CDLL(str(build / "lib" / "libisobit_bench_loops.so"))


def best_rate(work: Callable[[int], float], threads: int, tries: int) -> float:
    """The best of several runs of `work(thread)` on all threads at once, in its unit per second."""
    rates = []
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(tries):
            start = time.perf_counter()
            rates.append(sum(pool.map(work, range(threads))) / (time.perf_counter() - start))
    return max(rates)


def fma_peak(isa: str, precision: str, threads: int) -> float:
    """Floating-point operations a second."""
    function = loops()[f"fma_peak_{isa}_{precision}"]
    function.restype = ctypes.c_double
    return best_rate(lambda _: float(function(ctypes.c_int64(5_000_000))), threads, 200)


def read_bandwidth(isa: str, threads: int) -> float:
    """Bytes a second, from memory."""
    parts = [np.ones(2**27 // threads, np.float32) for _ in range(threads)]
    function = loops()[f"read_all_{isa}_f32"]

    def work(thread: int) -> float:
        function(ctypes.c_void_p(parts[thread].ctypes.data), ctypes.c_int64(parts[thread].size))
        return parts[thread].nbytes

    return best_rate(work, threads, 5)
