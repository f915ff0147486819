"""Distances between diagrams, cubical persistence and nearest points, beside their peers.

Each side has one call, which gives its answer, its time and the rise in the peak of memory. The
fastest peer is then timed in pairs, unless that call took over LONG_SECONDS.
"""

import argparse
import gc
import importlib.metadata
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import cripser
import faiss
import gudhi
import gudhi.hera
import gudhi.wasserstein
import numpy as np
from gudhi.sklearn.cubical_persistence import CubicalPersistence
from measure import Comparison, compare, repeating, report_target, seconds_per_call, thread_counts
from peak_memory import peak_mib, reset_peak
from scipy.ndimage import gaussian_filter
from scipy.spatial import cKDTree
from threadpoolctl import threadpool_limits

import isobit
from isobit import topology

Calls = dict[str, Callable[[], Any]]

LONG_SECONDS = 0.5


@dataclass(frozen=True)
class Case:
    """`make(random, threads)` gives isobit's call and the peers'. `summary` makes a number of any
    one's result."""

    make: Callable[[np.random.Generator, int], Calls]
    summary: Callable[[Any], float]
    target: float
    tolerance: float = 1e-5


def diagram_pair(kind: str, count: int, random: np.random.Generator) -> Any:
    if kind == "noise":  # the loops of two images
        images = random.random((2, *[int((5.5 * count) ** 0.5) + 4] * 2))
        loops = (topology.cubical(image).diagrams[1] for image in images)
        return [random.permutation(bars)[:count] for bars in loops]
    if kind == "components":  # of two clouds, so that every birth is 0
        clouds = random.random((2, count + 1, 3))
        return [topology.rips(cloud, 0).diagrams[0][:-1] for cloud in clouds]
    a, b = np.sort(random.random((2, count, 2)))
    if kind == "near":
        return a, np.sort(a + random.normal(0, 0.003, a.shape))
    return a, b * (1.2 if kind == "stretched" else 1)


def matching(
    kind: str, count: int, order: float, random: np.random.Generator, _threads: int
) -> Calls:
    a, b = diagram_pair(kind, count, random)
    calls: Calls = {"isobit": partial(topology.wasserstein, a, b, order)}
    if order == np.inf:
        calls["GUDHI"] = partial(gudhi.bottleneck_distance, a, b, 0.01 * calls["isobit"]())
        if count <= 1000:  # past that it takes several times as long
            calls["GUDHI's Hera"] = partial(gudhi.hera.bottleneck_distance, a, b, 0.01)
        return calls
    calls["GUDHI's Hera"] = partial(gudhi.hera.wasserstein_distance, a, b, order, delta=0.01)
    if count <= 1000:  # it holds all pairs
        calls["GUDHI's POT"] = partial(gudhi.wasserstein.wasserstein_distance, a, b, order=order)
    return calls


def cubical(
    kind: str, shape: tuple[int, ...], construction: str, random: np.random.Generator, threads: int
) -> Calls:
    """Small images come a thousand at a time."""
    images = random.random((1000 if max(shape) < 100 else 1, *shape))
    if kind == "smooth":
        images = gaussian_filter(images, (0, *[2] * len(shape)))
    by_cells, dims = construction == "cells", list(range(len(shape)))
    ripser = partial(cripser.computePH_T if by_cells else cripser.computePH, n_threads=threads)
    cells = "top_dimensional_cells" if by_cells else "vertices"
    peer = CubicalPersistence(dims, cells, 2, n_jobs=min(threads, len(images)))
    ours = partial(topology.cubical_batch, images, construction=construction)
    calls: Calls = {
        "isobit": lambda: [barcode.diagrams for barcode in ours()],
        "CubicalRipser": lambda: [[ripser(it, maxdim=dims[-1])[:, 1:3]] for it in images],
    }
    if len(shape) < 3 and (by_cells or len(images) > 1):  # else it builds the whole complex
        calls["GUDHI"] = partial(peer.fit_transform, images)
    return calls


def total_persistence(samples: Any) -> float:
    lives = np.concatenate([np.diff(bars).ravel() for sample in samples for bars in sample])
    return float(lives[lives < 1e300].sum())


def nearest(
    kind: str, count: int, width: int, k: int, random: np.random.Generator, threads: int
) -> Calls:
    """Each side builds its index in the time. In many coordinates, the queries are other points."""
    x = (random.random if kind == "uniform" else random.standard_cauchy)((count, width))
    if width <= 3:
        return {
            "isobit": lambda: topology.nearest(x, k).lengths,
            "SciPy": lambda: cKDTree(x).query(x, k + 1, workers=threads)[0],
            "SciPy, unbalanced": lambda: cKDTree(x, 16, False, balanced_tree=False).query(
                x, k + 1, workers=threads
            )[0],
        }
    points, queries = x.astype(np.float32), random.random((2000, width), np.float32)
    faiss.omp_set_num_threads(threads)
    return {
        "isobit": lambda: topology.nearest(queries, k, points).lengths,
        "faiss": lambda: np.sqrt(faiss.knn(queries, points, k)[0]),
    }


CASES = {
    **{
        f"{name} {kind} {count}": Case(partial(matching, kind, count, order), float, 2, 0.011)
        for name, order in (("bottleneck", np.inf), ("wasserstein-1", 1), ("wasserstein-2", 2))
        for kind in ("uniform", "noise", "near", "stretched", "components")
        for count in (100, 1000, 10_000)
    },
    **{
        f"cubical {kind} {side}^{rank} {construction}": Case(
            partial(cubical, kind, (side,) * rank, construction), total_persistence, 2
        )
        for side, rank in ((28, 2), (1024, 2), (128, 3))
        for kind in ("noise", "smooth")
        for construction in ("cells", "vertices")
    },
    **{
        f"nearest {kind} {count}x{width} k={k}": Case(
            partial(nearest, kind, count, width, k), np.sum, 1.2 if width <= 3 else 0.9
        )
        for kind, count, width in (
            ("uniform", 200_000, 3),
            ("heavy-tailed", 200_000, 3),
            ("uniform", 50_000, 128),
        )
        for k in (1, 10, 100)
    },
}


class Heat(NamedTuple):
    seconds: float
    mib: float
    answer: float


def heat(case: Case, call: Callable[[], Any]) -> Heat:
    before, start = reset_peak(), time.perf_counter()
    result = call()
    seconds, mib = time.perf_counter() - start, peak_mib() - before
    if seconds <= LONG_SECONDS:  # a first call may load modules
        seconds = min(seconds, seconds_per_call(repeating(call), 1))
    return Heat(seconds, mib, case.summary(result))


def run_case(name: str, threads: int, options: argparse.Namespace) -> None:
    case = CASES[name]
    calls = case.make(np.random.default_rng(options.seed), threads)
    heats = {who: heat(case, call) for who, call in calls.items()}
    ours = heats.pop("isobit")
    for who, peer in heats.items():
        if not np.isclose(peer.answer, ours.answer, case.tolerance, 0):
            print(f"{name}: isobit gives {ours.answer}, but {who} {peer.answer}")
    winner = min(heats, key=heats.__getitem__)
    peer, ratio = heats[winner], heats[winner].seconds / ours.seconds
    result = Comparison(ratio, ratio, ratio, ours.seconds, peer.seconds)
    if peer.seconds <= LONG_SECONDS:
        sides = (repeating(calls[who]) for who in ("isobit", winner))
        result = compare(next(sides), next(sides), threads, options.pairs)
    timing = f"{result.ours * 1e3:.4g} against {result.peer * 1e3:.4g} ms"
    memory = f"{ours.mib:.1f} against {peer.mib:.1f} MiB"
    label = f"{name}, threads={threads}, {timing}, {memory} ({winner}), {result}"
    report_target(label, result.ratio, case.target)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for the cases' names")
    parser.add_argument("--threads", nargs="+", type=int, default=thread_counts())
    parser.add_argument("--pairs", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    names = "gudhi", "pot", "cripser", "scipy", "faiss-cpu"
    print(*(f"{name} {importlib.metadata.version(name)}" for name in names), sep=", ", end=" ")
    print(f"on {isobit.hardware().cpu}")
    gc.freeze()  # or a collection among the peers' modules lands in some side's time
    for name in filter(re.compile(options.only).search, CASES):
        for threads in options.threads:
            with isobit.using(threads=threads), threadpool_limits(threads):
                run_case(name, threads, options)


if __name__ == "__main__":
    main()
