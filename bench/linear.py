"""Quantized products beside ggml. Both sides quantize their activations inside the timed call."""

import argparse
import ctypes
import functools
import itertools
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import ggml
import numpy as np
from measure import (
    Comparison,
    Repeat,
    compare,
    loops,
    read_bandwidth,
    repeating,
    report_target,
    thread_counts,
)
from numpy.typing import NDArray

import isobit
from isobit._abi.quant import Activations, LinearArgs
from isobit.native import get_function
from isobit.quant import PackedTensor, Tensor

KINDS = ["Q4_0", "Q8_0", "Q4_K", "Q5_K", "Q6_K", "IQ4_XS"]
HALVES = ["F16", "BF16"]
SHAPES = [(4096, 4096), (14336, 4096)]
SMALL_SHAPE = (576, 1536)
CYCLED_BYTES = 400_000_000
GROUPS = ["row", "8", "512", "f32", "small"]


def gaussian(*shape: int) -> NDArray[np.float32]:
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def label(w: Tensor, m: int, threads: int) -> str:
    return f"{w.kind:7}{m:4} x{w.shape[0]:6} x{w.shape[1]:5} threads {threads}"


def ours(
    weights: Sequence[Tensor | PackedTensor],
    x: NDArray[np.float32],
    count: int,
    mode: Activations,
) -> Repeat:
    n, k = weights[0].shape
    y = np.empty((len(x), n), np.float32)
    layers = (LinearArgs * count)()
    for i, w in zip(range(count), itertools.cycle(weights)):
        layers[i] = LinearArgs(kind=w._type_id, activations=mode, m=len(x), n=n, k=k)
        layers[i].x, layers[i].y = x.ctypes.data, y.ctypes.data
        if isinstance(w, Tensor):
            layers[i].blocks = w.blocks.ctypes.data
        else:
            layers[i].packed = w._handle.address

    def repeat(times: int, _alive: object = (weights, x, y)) -> None:
        function = get_function("isobit_linear")
        if loops().repeat_linear(function, layers, ctypes.c_int64(count), ctypes.c_int64(times)):
            raise RuntimeError(get_function("isobit_last_error")().decode())

    return repeat


@dataclass
class Bench:
    peer: ggml.Ggml
    threads: list[int]
    pairs: int
    results: defaultdict[str, list[float]]

    def weights(self, kind: str, n: int, k: int) -> Tensor:
        """ggml's quantizer is slow, so 64 of its rows repeat."""
        blocks = self.peer.quantize(isobit.quant._kind(kind)[0], gaussian(64, k) * 0.02)
        return Tensor(kind, np.tile(blocks, (n // 64, 1)))

    def against_ggml(
        self, w: Tensor, m: int, copies: int, count: int
    ) -> list[tuple[int, Comparison, Comparison]]:
        """For each thread count: packed weights, and stored ones."""
        x = gaussian(m, w.shape[1])
        weights = ggml.Weights(self.peer, w._type_id, w.blocks, w.shape[1], copies)
        if w.kind in ("Q4_0", "Q4_K") and weights.buffer_name == "CPU":
            print(f"WARNING: ggml does not repack {w.kind} here")
        products = ggml.Products(self.peer, weights, x, count)
        products.run(1)
        expected = isobit.quant.linear(x, w)
        assert np.linalg.norm(products.result() - expected) < 0.02 * np.linalg.norm(expected)
        packed = ours([w.pack() for _ in range(copies)], x, count, Activations.INT8)
        stored = ours(
            [Tensor(w.kind, w.blocks.copy()) for _ in range(copies)], x, count, Activations.INT8
        )
        rows = []
        for threads in self.threads:
            peer = repeating(functools.partial(products.run, threads))
            with isobit.using(threads=threads):
                first, second = (compare(it, peer, threads, self.pairs) for it in (packed, stored))
            work = (
                count * (w.blocks.nbytes if copies > 1 else 2 * m * w.shape[0] * w.shape[1]) / 1e9
            )
            print(
                f"{label(w, m, threads)}  packed {first}"
                f"  stored {second}  {work / first.ours:6.1f} against {work / first.peer:6.1f} "
                f"{'GB/s' if copies > 1 else 'GFLOP/s'}  {weights.buffer_name}",
                flush=True,
            )
            rows.append((threads, first, second))
        return rows

    def record(self, group: str, rows: list[tuple[int, Comparison, Comparison]]) -> None:
        self.results[group] += [packed.ratio for _, packed, _ in rows]
        self.results[f"{group}, stored"] += [stored.ratio for _, _, stored in rows]

    def one_row(self, w: Tensor, bandwidths: dict[int, float]) -> None:
        copies = -(-CYCLED_BYTES // w.blocks.nbytes)
        rows = self.against_ggml(w, 1, copies, copies)
        self.record("halves" if w.kind in HALVES else "1 row", rows)
        for threads, packed, _ in rows * (w.kind not in HALVES):
            share = copies * w.blocks.nbytes / packed.ours / bandwidths[threads]
            self.results["1 row, share of bandwidth"].append(share)
            self.results["1 row, best of its two targets"].append(
                max(packed.ratio / 1.1, share / 0.9)
            )

    def against_gemm(self, w: Tensor, mode: Activations) -> None:
        x, decoded = gaussian(512, w.shape[1]), w.dequantize()
        y = np.empty((512, w.shape[0]), np.float32)
        gemm = repeating(lambda: isobit.matmul(x, decoded.T, out=y))
        product = ours([w.pack()], x, 1, mode)
        for threads in self.threads:
            with isobit.using(threads=threads):
                result = compare(product, gemm, threads, self.pairs)
            name = f"{mode.name.lower()} against GEMM"
            print(f"{label(w, 512, threads)}  {name} {result}", flush=True)
            self.results[name].append(result.ratio)


def summarize(results: dict[str, list[float]]) -> None:
    mean = statistics.geometric_mean
    for name, ratios in results.items():
        print(f"{name}: mean {mean(ratios):.2f}, {min(ratios):.2f} to {max(ratios):.2f}")
    for name, statistic, target in [
        ("1 row, best of its two targets", min, 1.0),
        ("8 rows", mean, 1.6),
        ("512 rows", mean, 3.3),
        ("512 rows", min, 1.4),
        ("int8 against GEMM", mean, 2.0),
        ("halves", min, 1.0),
        ("f32 against GEMM", min, 0.85),
        ("small", min, 1.0),
    ]:
        if results.get(name):
            lowest = statistic is min
            value = min(results[name]) if lowest else mean(results[name])
            report_target(f"{name}, {'lowest' if lowest else 'mean'}", value, target)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=GROUPS)
    parser.add_argument("--kinds", nargs="+", default=KINDS + HALVES)
    parser.add_argument("--rows", nargs="+", type=int, help="only the shapes with so many rows")
    parser.add_argument("--threads", nargs="+", type=int, default=thread_counts())
    parser.add_argument("--pairs", type=int, default=5)
    options = parser.parse_args()
    bench = Bench(ggml.Ggml(), options.threads, options.pairs, defaultdict(list))
    features, machine = bench.peer.features(), isobit.hardware()
    print(f"{machine.cpu}; ggml {bench.peer.version().decode()}: {' '.join(features)}")
    needed = {"LLAMAFILE", "REPACK", *({"AVX2"} if "avx2" in machine.isas else ())}
    if machine.byte_dot:
        needed.add("AVX512_VNNI" if "avx512" in machine.isas else "DOTPROD")
    if missing := needed - set(features):
        raise SystemExit(f"this ggml is not a fair peer: it lacks {', '.join(missing)}")
    bandwidths = {}
    for threads in options.threads * ("row" in options.groups):
        bandwidths[threads] = read_bandwidth(machine.isas[-1], threads)
        print(f"read bandwidth, threads {threads}: {bandwidths[threads] / 1e9:.1f} GB/s")

    shapes = [shape for shape in SHAPES if not options.rows or shape[0] in options.rows]
    for kind in options.kinds:
        for shape in shapes:
            w = bench.weights(kind, *shape)
            if "row" in options.groups:
                bench.one_row(w, bandwidths)
            for m in (8, 512):
                if str(m) in options.groups:
                    group = "halves" if kind in HALVES else f"{m} rows"
                    bench.record(group, bench.against_ggml(w, m, 1, 1))
            if "512" in options.groups and kind not in HALVES and shape == SHAPES[0]:
                bench.against_gemm(w, Activations.INT8)
            if "f32" in options.groups and shape == SHAPES[0]:
                bench.against_gemm(w, Activations.F32)
        for m in (1, 8) * ("small" in options.groups):
            bench.record("small", bench.against_ggml(bench.weights(kind, *SMALL_SHAPE), m, 1, 64))
    summarize(bench.results)


if __name__ == "__main__":
    main()
