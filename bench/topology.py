"""Distances, threshold edges and Rips persistence, beside their peers."""

import argparse
import importlib.metadata
import multiprocessing
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from gph import ripser_parallel
from gudhi.sklearn.rips_persistence import RipsPersistence
from measure import compare, repeating, report_target, seconds_per_call, thread_counts
from peak_memory import peak_mib, reset_peak
from rips_cases import CASES, DATA, OTHERS, SHARED, Call, Case, seeded
from ripser import ripser
from scipy.sparse import coo_array
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise_distances
from threadpoolctl import threadpool_limits

import isobit
from isobit import topology

PEERS = ("GUDHI", "GUDHI, other collapse", "giotto-ph, collapse", "giotto-ph", "ripser.py")


def rips_call(who: str, case: Case, x: Any, threads: int) -> Call:
    """A call that gives the diagrams. Only isobit and giotto-ph use threads on one cloud."""
    options = {"maxdim": case.dim, "thresh": case.threshold}
    given = case.metric == "precomputed"
    if who == "ripser.py":
        return lambda: ripser(x, distance_matrix=given, **options)["dgms"]
    if who.startswith("giotto-ph"):
        options |= {"n_threads": threads, "collapse_edges": "collapse" in who}
        return lambda: ripser_parallel(x, metric=case.metric, **options)["dgms"]
    if who.startswith("GUDHI"):  # its default is to collapse above dimension 1
        kind = "full distance matrix" if given else "point cloud"
        collapses = "auto" if who == "GUDHI" else int(case.dim == 1)
        peer = RipsPersistence(range(case.dim + 1), case.threshold, kind, collapses, 2)
        return lambda: peer.fit_transform([x])[0]

    def ours() -> Any:
        with isobit.using(threads=threads):
            return topology.rips(x, case.dim, case.threshold, metric=case.metric).diagrams

    return ours


def run_alone(who: str, case: Case, x: Any, threads: int, pipe: Any) -> None:
    """Sends the seconds, the MiB by which the call raised the peak, and the total persistence."""
    few = seeded("cube", 12)  # to load the code, whose pages do not count
    rips_call(who, case, topology.distances(few) if case.metric == "precomputed" else few, 1)()
    pipe.send("ready")
    before, start = reset_peak(), time.perf_counter()
    diagrams = rips_call(who, case, x, threads)()
    seconds, peak = time.perf_counter() - start, peak_mib() - before
    lengths = np.concatenate([np.diff(bars).ravel() for bars in diagrams])
    pipe.send((seconds, peak, float(lengths[np.isfinite(lengths)].sum(dtype=np.float64))))


def heat(who: str, case: Case, x: Any, threads: int, limit: float) -> tuple[float, float, float]:
    """One call in a fresh process, which is stopped after `limit` seconds."""
    context = multiprocessing.get_context("forkserver")
    ours, theirs = context.Pipe()
    bare = Case(int, case.dim, case.threshold, case.metric)  # which can be pickled
    process = context.Process(target=run_alone, args=(who, bare, x, threads, theirs))
    process.start()
    theirs.close()
    try:
        ours.recv()
        result: tuple[float, float, float] = ours.recv() if ours.poll(limit) else (np.inf,) * 3
    except EOFError:
        print(f"{who} failed")
        result = (np.inf,) * 3
    finally:
        process.kill()
        process.join()
    return result


def run_rips(options: argparse.Namespace) -> None:
    """Each peer has a heat, which ends once it has lost. The winner is then timed in pairs."""
    results: dict[tuple[str, int], tuple[float, float]] = {}
    for name in options.cases:
        case, x = CASES[name], CASES[name].load()
        heats: dict[str, tuple[float, float, float]] = {}
        for threads in options.threads:
            for who in PEERS:
                if who not in heats or who.startswith("giotto-ph"):
                    best = min((seconds for seconds, _, _ in heats.values()), default=600)
                    heats[who] = heat(who, case, x, threads, 1.1 * best + 0.05)
            winner = min(heats, key=heats.__getitem__)
            _, peak, persistence = heat("isobit", case, x, threads, 600)
            if not np.isclose(persistence, heats[winner][2], rtol=1e-4):
                raise SystemExit(f"{name}: isobit and {winner} give different bars")
            ours, peer = (repeating(rips_call(who, case, x, threads)) for who in ("isobit", winner))
            with threadpool_limits(threads):
                result = compare(ours, peer, threads, options.pairs)
            print(
                f"{name:13} threads={threads}: {result}, {result.ours * 1e3:.1f} ms and "
                f"{peak:.1f} MiB against {result.peer * 1e3:.0f} ms and {heats[winner][1]:.1f} MiB "
                f"({winner})",
                flush=True,
            )
            results[name, threads] = result.ratio, peak / max(heats[winner][1], 0.1)
    for title, names in (("shared cases", SHARED), ("other clouds", OTHERS)):
        for threads in options.threads:
            if rows := [results[name, threads] for name in names if name in options.cases]:
                ratios, memory = zip(*rows, strict=True)
                label = f"rips, {len(rows)} {title}, threads={threads}"
                report_target(f"{label}, geometric mean", statistics.geometric_mean(ratios), 2)
                report_target(f"{label}, lowest", min(ratios), 1)
                report_target(f"{label}, highest memory ratio", max(memory), 1, at_most=True)


def run_distances(options: argparse.Namespace) -> None:
    for dtype in (np.float32, np.float64):
        for width, target in ((3, 4.0), (64, 4.0), (768, 1.5)):
            x, y = np.random.default_rng(0).random((2, 4000, width)).astype(dtype)
            for threads in options.threads:
                with isobit.using(threads=threads), threadpool_limits(threads):
                    peers = {"SciPy": cdist, "scikit-learn": pairwise_distances}
                    times = {
                        who: seconds_per_call(repeating(partial(peer, x[:500], y)), 2)
                        for who, peer in peers.items()
                    }
                    winner = min(times, key=times.__getitem__)
                    calls = (
                        repeating(partial(f, x, y)) for f in (topology.distances, peers[winner])
                    )
                    result = compare(next(calls), next(calls), threads, options.pairs)
                label = f"distances {x.dtype} d={width} threads={threads}"
                timing = f"{result.ours * 1e3:.0f} ms against {result.peer * 1e3:.0f} ms"
                print(f"{label}: {result}, {timing} ({winner})", flush=True)
                if dtype is np.float32:
                    report_target(label, result.ratio, target)


def tree_pairs(x: Any, radius: float) -> Any:
    return cKDTree(x).query_pairs(radius, output_type="ndarray")


def edges_alone(x: Any, radius: float) -> float:
    """The bytes for each edge by which a call raises the peak, its result included."""
    topology.edges(x[:99], radius)
    before = reset_peak()
    count = len(topology.edges(x, radius).pairs)
    return (peak_mib() - before) * 2**20 / count


def run_edges(options: argparse.Namespace) -> None:
    """Both sides build their tree in the time. Only isobit sorts the pairs and gives lengths."""
    count = 200_000
    radius = (20 / count / (4 / 3 * np.pi)) ** (1 / 3)
    for dtype in (np.float32, np.float64):
        x = np.random.default_rng(0).random((count, 3)).astype(dtype)
        for threads in options.threads:
            ours, peer = (repeating(partial(f, x, radius)) for f in (topology.edges, tree_pairs))
            with isobit.using(threads=threads):
                result = compare(ours, peer, threads, options.pairs)
            label = f"edges {x.dtype} threads={threads}"
            print(f"{label}: {result}, {result.ours * 1e3:.0f} against {result.peer * 1e3:.0f} ms")
            report_target(label, result.ratio, 1)
        with multiprocessing.get_context("forkserver").Pool(1, maxtasksperchild=1) as pool:
            sizes = [pool.apply(edges_alone, (x, radius * scale)) for scale in (1, 1.5)]
        print(f"bytes an edge: {sizes[0]:.0f}, and {sizes[1]:.0f} with 3.4 times the edges")


def repeats(count: int, width: int = 3, noise: float = 0) -> Call:
    """H0 of points at or around the nodes of a 3 x 3 x 3 grid."""
    random = np.random.default_rng(0)
    x = random.integers(3, size=(count, 3)) + noise * random.random((count, 3))
    return partial(topology.h0, np.pad(x, ((0, 0), (0, width - 3))).astype(np.float32))


def spokes(count: int, dim: int, hubs: int = 1, rim: bool = False) -> Call:
    """Rips of some hubs that are joined to all leaves, and last to each other. A rim joins the
    leaves in a path. One point stays apart, so that the graph is no cone."""
    leaves = np.arange(hubs, count - 1)
    parts = [np.c_[np.full(len(leaves), hub), leaves] for hub in range(hubs)]
    parts += [np.c_[leaves[:-1], leaves[1:]]] * rim
    pairs = np.concatenate([*parts, np.transpose(np.triu_indices(hubs, 1))])
    lengths = np.random.default_rng(0).random(len(pairs)) + (pairs[:, 1] < hubs)
    graph = coo_array((lengths, tuple(pairs.T)), (count, count))
    return partial(topology.rips, graph, dim, metric="precomputed")


GROWTH: dict[str, Callable[[int], Call]] = {
    "h0, distinct points": partial(repeats, noise=1),
    "h0, repeated points": repeats,
    "h0, repeated points in 20-D": partial(repeats, width=20),
    "h0, clusters of 1e-6": partial(repeats, noise=1e-6),
    "h0, clusters of 1e-4": partial(repeats, noise=1e-4),
    "h0, clusters of 1e-2": partial(repeats, noise=1e-2),
    **{
        f"rips, {name}, H{dim}": partial(spokes, dim=dim, hubs=hubs, rim=rim)
        for name, hubs, rim in (
            ("path", 0, True),
            ("star", 1, False),
            ("fan", 1, True),
            ("two hubs", 2, False),
            ("two hubs and a rim", 2, True),
        )
        for dim in (1, 2, 6)
    },
}


def cpu_seconds(call: Call) -> float:
    start = time.process_time()
    call()
    return time.process_time() - start


def run_growth(_: argparse.Namespace) -> None:
    """Inputs on which a search can turn quadratic, as the power of the size that time grows by."""
    for name, make in GROWTH.items():
        with isobit.using(threads=1):
            calls = [make(count) for count in (20_000, 80_000)]
            small, large = (np.median([cpu_seconds(it) for _ in range(3)]) for it in calls)
        label = f"{name}: {large * 1e3:.0f} ms at 80,000, exponent"
        report_target(label, np.log(large / small) / np.log(4), 1.5, at_most=True)


PARTS = {"distances": run_distances, "edges": run_edges, "rips": run_rips, "growth": run_growth}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--threads", nargs="+", type=int, default=thread_counts())
    parser.add_argument("--pairs", type=int, default=5)
    options = parser.parse_args()
    if not (DATA / "rips").is_dir():
        print(f"The shared cases are left out: set ISOBIT_TEST_DATA, or put them in {DATA}")
        options.cases = [name for name in options.cases if name in OTHERS]
    multiprocessing.set_forkserver_preload(["gph", "gudhi.sklearn.rips_persistence", "ripser"])
    names = ("isobit", "scipy", "scikit-learn", "ripser", "giotto-ph", "gudhi")
    print(*(f"{name} {importlib.metadata.version(name)}" for name in names), sep=", ", end=" ")
    print(f"on {isobit.hardware().cpu}")
    for part in options.parts:
        PARTS[part](options)


if __name__ == "__main__":
    main()
