"""isobit's GEMM beside the OpenBLAS inside NumPy, both called from C. See docs/benchmarks.md."""

import argparse
import ctypes
import itertools
import statistics
from dataclasses import dataclass
from typing import Any

import numpy as np
import threadpoolctl
from measure import (
    Comparison,
    Repeat,
    compare,
    fma_peak,
    loops,
    read_bandwidth,
    repeating,
    report_target,
    thread_counts,
)
from numpy.typing import NDArray
from shapes import CLASSES, DTYPES, LAYOUTS, Shape, operands, pairs_for

import isobit

(OPENBLAS,) = (x for x in threadpoolctl.threadpool_info() if x["internal_api"] == "openblas")


def c_loop(loop: str, function: Any, layout: str, *arrays: NDArray[Any]) -> Repeat:
    a, b, c = arrays
    address = ctypes.cast(function, ctypes.c_void_p).value
    fields = [address, *c.shape, a.shape[1], *(t == "T" for t in layout)]
    product = (ctypes.c_int64 * 9)(*fields, a.ctypes.data, b.ctypes.data, c.ctypes.data)
    return lambda count: loops()[f"repeat_{loop}"](product, ctypes.c_int64(count))


def openblas_loop(precision: str, layout: str, *arrays: NDArray[Any]) -> Repeat:
    """One row goes to gemv, which is faster there than gemm."""
    routine = "gemv" if len(arrays[0]) == 1 else "gemm"
    name = f"scipy_cblas_{'s' if precision == 'f32' else 'd'}{routine}64_"
    function = ctypes.CDLL(OPENBLAS["filepath"])[name]
    return c_loop(f"{routine}_{precision}", function, layout, *arrays)


def compare_gemm(
    shape: Shape, precision: str, layout: str, threads: int, pairs: int, packed: bool = False
) -> Comparison:
    a, b, c = operands(shape, precision, layout)
    peer = openblas_loop(precision, layout, a, b, c)
    if packed:
        weights = isobit.pack(b)
        ours = repeating(lambda: isobit.matmul(a, weights, out=c))
    else:
        function = isobit.native.get_dll()[f"isobit_gemm_{precision}"]
        ours = c_loop(f"isobit_{precision}", function, layout, a, b, c)
    with threadpoolctl.threadpool_limits(threads), isobit.using(threads=threads):
        peer(1)
        expected = c.copy()
        c.fill(np.nan)
        ours(1)
        np.testing.assert_allclose(c, expected, rtol=1e-3, atol=1e-3)
        return compare(ours, peer, threads, pairs_for(shape, pairs))


@dataclass(frozen=True)
class Row:
    kind: str
    layout: str
    ratio: float
    share_of_peak: float


def run_classes(options: argparse.Namespace, isa: str) -> list[Row]:
    rows = []
    for precision, threads in itertools.product(options.precisions, options.threads):
        peak = fma_peak(isa, precision, threads)
        print(f"\n{precision}, threads={threads}: FMA peak {peak / 1e9:.0f} GFLOP/s,", end=" ")
        print(f"memory {read_bandwidth(isa, threads) / 1e9:.1f} GB/s")
        print(f"{'class':7}{'m x n x k':>16}  layout  isobit OpenBLAS  of peak  ratio (quartiles)")
        for kind in options.classes:
            for shape, layout in itertools.product(CLASSES[kind], options.layouts):
                result = compare_gemm(shape, precision, layout, threads, options.pairs)
                ours, peer = shape.flops / result.ours, shape.flops / result.peer
                rows.append(Row(kind, layout, result.ratio, ours / peak))
                rates = f"{ours / 1e9:8.1f} {peer / 1e9:8.1f} {ours / peak:8.0%}"
                print(f"{kind:7}{shape!s:>16}  {layout:6}{rates}  {result}", flush=True)
    return rows


def summarize(rows: list[Row], options: argparse.Namespace) -> None:
    print(f"\n{'class':7}", *(f"{x:>6}" for x in [*options.layouts, "all", "lowest"]), " of peak")
    means = []
    for kind in options.classes:
        own = [row for row in rows if row.kind == kind]
        groups = [[row.ratio for row in own if row.layout == x] for x in options.layouts]
        means.append(statistics.geometric_mean(row.ratio for row in own))
        cells = [*map(statistics.geometric_mean, groups), means[-1], min(map(min, groups))]
        share = statistics.median(row.share_of_peak for row in own)
        print(f"{kind:7}", *(f"{cell:6.2f}" for cell in cells), f"{share:8.0%}")
    print()
    report_target("geometric mean", statistics.geometric_mean(means), 1.0 if options.isa else 1.1)
    report_target("lowest ratio", min(row.ratio for row in rows), 0.8)
    if large := [row.ratio for row in rows if row.kind == "large"]:
        report_target("lowest large square", min(large), 0.97)


def run_extras(options: argparse.Namespace) -> None:
    def lowest(name: str, shapes: list[Shape], threads: list[int], packed: bool = False) -> float:
        ratios = []
        for shape, precision, count in itertools.product(shapes, options.precisions, threads):
            for layout in ("NN", "NT"):
                result = compare_gemm(shape, precision, layout, count, options.pairs, packed)
                times = f"{result.ours * 1e6:.3f} us against {result.peer * 1e6:.3f} us"
                print(f"{name} {shape} {precision} {layout} threads={count}: {result}, {times}")
                ratios.append(result.ratio)
        return min(ratios)

    print()
    packed = lowest("packed", [Shape(16, 4096, 4096)], options.threads, packed=True)
    vector = lowest("in cache", [Shape(1, n, n) for n in (64, 256, 1024)], options.threads)
    tiny = lowest("call", [Shape(4, 4, 4)], options.threads[-1:])
    a, b, _ = operands(Shape(8, 8, 8), "f64", "NN")
    python = compare(repeating(lambda: isobit.matmul(a, b)), repeating(lambda: a @ b), 1, 21)
    print(f"8x8 from Python: {python.ours * 1e6:.2f} us against {python.peer * 1e6:.2f} us\n")
    report_target("packed operand at m = 16, lowest", packed, 1.5)
    report_target("matrix-vector product in cache, lowest", vector, 0.6)
    report_target("4x4x4 from C, lowest", tiny, 1.0)
    report_target("8x8 from Python, time over NumPy's", 1 / python.ratio, 3.0, at_most=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--classes", nargs="*", choices=CLASSES, default=list(CLASSES))
    parser.add_argument("--precisions", nargs="+", choices=DTYPES, default=list(DTYPES))
    parser.add_argument("--layouts", nargs="+", choices=[*LAYOUTS, "TT"], default=LAYOUTS)
    parser.add_argument("--threads", nargs="+", type=int, default=thread_counts())
    parser.add_argument("--pairs", type=int, default=9)
    parser.add_argument("--isa", help="a cap for isobit; set OPENBLAS_CORETYPE to match it")
    parser.add_argument("--no-extras", action="store_true", help="only the classes")
    options = parser.parse_args()

    with isobit.using(isa=options.isa, backend="simd"):
        offers = isobit.explain("gemm", "f32", (64, 64, 64)).offers
        (isa,) = (offer.isa for offer in offers if offer.backend == "simd")
        if not isa:
            parser.error("the simd backend cannot run here")
        print(f"isobit {isobit.__version__} ({isa}) on {isobit.hardware().cpu}, beside", end=" ")
        print(
            f"OpenBLAS {OPENBLAS['version']} ({OPENBLAS['architecture']}, NumPy {np.__version__})"
        )
        if options.classes:
            summarize(run_classes(options, isa), options)
        if not options.no_extras:
            run_extras(options)


if __name__ == "__main__":
    main()
