"""An unchanged NumPy program under `isobit exec`, beside itself without. See docs/benchmarks.md."""

import argparse
import functools
import itertools
import statistics
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import threadpoolctl
from children import Child, serve, under_exec
from measure import compare_samples, report_target, thread_counts
from shapes import CLASSES, DTYPES, LAYOUTS, Shape, operands, pairs_for

SYRK = [Shape(n, n, k) for n, k in [(128, 128), (512, 512), (2048, 2048), (64, 10**5), (2000, 64)]]
DOT = [Shape(1, 1, 2**26)]
GEMV = [Shape(1, 10_000, 10_000), Shape(1, 8192, 8192)]
KMEANS = [Shape(200_000, 32, 16), Shape(50_000, 256, 128)]  # samples, clusters, features
# NumPy makes one tiny call for each of m results, or members of a stack.
TINY = {
    "convolve": [Shape(5000, 1, k) for k in (16, 32)],
    "vecdot": [Shape(5000, 1, k) for k in (3, 32)],
    "matvec": [Shape(1000, n, n) for n in (3, 16)],
    "stack": [Shape(1000, n, n) for n in (3, 8)],
}
TARGETS = {"syrk": 0.9, "dot": 0.9, "gemv": 0.9, "kmeans": 1.0} | dict.fromkeys(TINY, 0.5)


def make_tiny_calls(routine: str, dtype: np.dtype, shape: Shape) -> Callable[[], object]:
    def values(*sizes: int) -> np.ndarray:
        return np.random.default_rng(0).random(sizes).astype(dtype)

    m, n, k = shape.m, shape.n, shape.k
    if routine == "convolve":
        return functools.partial(np.convolve, values(m), values(k))
    if routine == "vecdot":
        return functools.partial(np.vecdot, values(m, k), values(m, k))
    return functools.partial(
        np.matmul, values(m, n, k), values(m, k, n if routine == "stack" else 1)
    )


def make_call(routine: str, precision: str, layout: str, sizes: list[Any]) -> Callable[[], object]:
    shape = Shape(*sizes)
    if routine in TINY:
        least = np.complex64 if layout == "complex" else np.float32
        return make_tiny_calls(routine, np.result_type(DTYPES[precision], least), shape)
    a, b, _ = operands(shape, precision, layout)
    if routine == "kmeans":
        from sklearn.cluster import KMeans

        return functools.partial(KMeans(shape.n, n_init=1, max_iter=10, random_state=0).fit, a)
    if routine == "syrk":
        b = a.T
    elif routine != "gemm":
        a, b = a[0], b[:, 0] if routine == "dot" else b
    return lambda: a @ b


def cases(groups: list[str]) -> Iterator[tuple[str, str, str, Shape]]:
    """Group, routine, layout and shape."""
    table = {name: ("gemm", LAYOUTS, shapes) for name, shapes in CLASSES.items()} | {
        "syrk": ("syrk", ("NN", "TN"), SYRK),
        "dot": ("dot", ("NN",), DOT),
        "gemv": ("gemv", ("NN", "NT"), GEMV),
        "kmeans": ("kmeans", ("NN",), KMEANS),
        **{name: (name, ("real", "complex"), shapes) for name, shapes in TINY.items()},
    }
    for group in groups:
        routine, layouts, shapes = table[group]
        for shape, layout in itertools.product(shapes, layouts):
            yield group, routine, layout, shape


def main() -> None:
    groups = [*CLASSES, *TARGETS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--groups", nargs="+", choices=groups, default=groups)
    parser.add_argument("--threads", nargs="+", type=int, default=thread_counts())
    parser.add_argument("--pairs", type=int, default=5)
    options = parser.parse_args()
    for library in threadpoolctl.threadpool_info():
        print(f"NumPy {np.__version__}, {library['internal_api']} {library['version']}", end=" ")
        print(f"({library.get('architecture')})")

    ratios: dict[str, list[float]] = {group: [] for group in options.groups}
    for threads in options.threads:
        ours, peer = Child(under_exec(), threads), Child([], threads)
        for precision, case in itertools.product(DTYPES, cases(options.groups)):
            group, routine, layout, shape = case
            for child in (ours, peer):
                child.start_case(routine, precision, layout, list(vars(shape).values()))
            result = compare_samples(ours.sample, peer.sample, pairs_for(shape, options.pairs))
            ratios[group].append(result.ratio)
            times = f"{result.ours * 1e3:10.4f} ms against {result.peer * 1e3:10.4f} ms"
            label = f"{group:7}{shape!s:>18} {precision} {layout} threads={threads}"
            print(f"{label} {times}  {result}", flush=True)
        for child in (ours, peer):
            child.close()

    print()
    means = {group: statistics.geometric_mean(values) for group, values in ratios.items()}
    for group, values in ratios.items():
        print(f"{group:7} geometric mean {means[group]:.2f}, lowest {min(values):.2f}")
    if products := [mean for group, mean in means.items() if group in CLASSES]:
        report_target("NumPy's @, geometric mean", statistics.geometric_mean(products), 1.05)
    for group in options.groups:
        if group in TARGETS:
            report_target(f"{group}, lowest", min(ratios[group]), TARGETS[group])


if __name__ == "__main__":
    serve(make_call) if sys.argv[1:] == ["--child"] else main()
