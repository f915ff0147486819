"""Quantized products beside ggml and ik_llama.cpp. Each quantizes x inside the timed call."""

import argparse
import ctypes
import functools
import itertools
import os
import statistics
from collections import defaultdict
from collections.abc import Callable, Sequence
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
    sampler,
    thread_counts,
)
from numpy.typing import NDArray

import isobit
from isobit._abi.quant import Activations, LinearArgs
from isobit.native import get_function
from isobit.quant import PackedTensor, Tensor

COMMON = ["Q4_0", "Q8_0", "Q4_K", "Q5_K", "Q6_K", "IQ4_XS"]
OTHERS = [
    *("Q1_0", "Q2_0", "Q4_1", "Q5_0", "Q5_1", "Q8_1", "Q2_K", "Q3_K", "Q8_K", "IQ4_NL", "MXFP4"),
    *(
        "NVFP4",
        "TQ1_0",
        "TQ2_0",
        "IQ1_S",
        "IQ1_M",
        "IQ2_XXS",
        "IQ2_XS",
        "IQ2_S",
        "IQ3_XXS",
        "IQ3_S",
    ),
]
HALVES = ["F16", "BF16"]
NOT_IN_GGML = ["Q8_1", "Q8_K"]
"""It has no product for these, and gets the same values as Q8_0."""
SHAPES = [(4096, 4096), (14336, 4096)]
SMALL_SHAPE = (576, 1536)
CYCLED_BYTES = 400_000_000
PEERS = ["ggml", "ik_llama.cpp"]
GROUPS = ["row", "8", "512", "f32", "small", "random", "convert"]


def gaussian(*shape: int) -> NDArray[np.float32]:
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def random_weights(kind: str, n: int, k: int) -> Tensor:
    """Random blocks of a moderate size, since quantizing to some kinds takes minutes."""
    rng, info = np.random.default_rng(0), isobit.quant._kind(kind)[1]
    drawn = rng.integers(0, 256, (2**14, info.block_bytes), np.uint8)
    drawn[drawn == 0x80] = 0  # no quantizer writes a code of -128, and ik_llama.cpp mistakes it
    peaks = np.abs(Tensor(kind, drawn).dequantize()).max(axis=1)
    moderate = drawn[(peaks > 2**-4) & (peaks < 4)]
    rows = rng.choice(moderate, (64, k // info.block_values)).reshape(64, -1)
    return Tensor(kind, np.resize(rows, (n, rows.shape[1])))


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


def on_threads(call: Callable[[], object], threads: int) -> Repeat:
    def repeat(count: int) -> None:
        with isobit.using(threads=threads):
            repeating(call)(count)

    return repeat


def checked_products(
    peer: ggml.Peer, w: Tensor, x: NDArray[np.float32], copies: int, count: int
) -> list[tuple[str, ggml.Products]]:
    """A peer's products in each of its layouts."""
    expected = isobit.quant.linear(x, w)
    if w.kind in NOT_IN_GGML:
        w = isobit.quant.quantize(w.dequantize(), "Q8_0")
    layouts = []
    for weights in peer.layouts(ggml.Matrix(w._type_id, w.blocks, w.shape[1]), copies):
        if isinstance(peer, ggml.Ggml) and w.kind in ("Q4_0", "Q4_K") and weights.layout == "CPU":
            print(f"WARNING: ggml does not repack {w.kind} here")
        products = ggml.Products(peer, weights, x, count)
        products.run(1)
        assert np.linalg.norm(products.result() - expected) < 0.05 * np.linalg.norm(expected)
        layouts.append((weights.layout, products))
    return layouts


def fastest(runs: dict[str, Repeat], threads: int) -> str:
    if len(runs) == 1:
        return next(iter(runs))
    samplers = {name: sampler(run, threads > 1) for name, run in runs.items()}
    return min((sample(), name) for _ in range(2) for name, sample in samplers.items())[1]


@dataclass
class Bench:
    peers: list[ggml.Peer]
    threads: list[int]
    pairs: int
    stored: bool
    results: defaultdict[str, list[float]]

    def against_peers(
        self, group: str, w: Tensor, m: int, copies: int = 1, count: int = 1
    ) -> dict[int, Comparison]:
        """Returns, for each thread count, packed weights against the first peer."""
        x = gaussian(m, w.shape[1])
        sides = {"packed": ours([w.pack() for _ in range(copies)], x, count, Activations.INT8)}
        if self.stored:
            weights = [Tensor(w.kind, w.blocks.copy()) for _ in range(copies)]
            sides["stored"] = ours(weights, x, count, Activations.INT8)
        work = count * (w.blocks.nbytes if copies > 1 else 2 * m * w.shape[0] * w.shape[1]) / 1e9
        family = "common" if w.kind in COMMON else "halves" if w.kind in HALVES else "others"
        first: dict[int, Comparison] = {}
        for peer in self.peers:
            if isinstance(peer, ggml.IkLlama) and family != "common":
                continue
            layouts = checked_products(peer, w, x, copies, count)
            for threads in self.threads:
                runs = {name: repeating(functools.partial(it.run, threads)) for name, it in layouts}
                layout = fastest(runs, threads)
                with isobit.using(threads=threads):
                    results = {
                        side: compare(repeat, runs[layout], threads, self.pairs)
                        for side, repeat in sides.items()
                    }
                packed = results["packed"]
                first.setdefault(threads, packed)
                print(
                    label(w, m, threads),
                    *(f"{side} {result}" for side, result in results.items()),
                    f"{work / packed.ours:6.1f} against {work / packed.peer:6.1f}"
                    f" {'GB/s' if copies > 1 else 'GFLOP/s'}",
                    f"{peer.name}, {layout}",
                    sep="  ",
                    flush=True,
                )
                for side, result in results.items():
                    self.results[f"{peer.name}, {family}, {group}, {side}"].append(result.ratio)
        return first

    def one_row(self, w: Tensor, bandwidths: dict[int, float]) -> None:
        copies = -(-CYCLED_BYTES // w.blocks.nbytes)
        for threads, packed in self.against_peers("1 row", w, 1, copies, copies).items():
            if w.kind in COMMON:
                share = copies * w.blocks.nbytes / packed.ours / bandwidths[threads]
                self.results["1 row, share of bandwidth"].append(share)

    def converting(self, w: Tensor) -> None:
        """All threads against one."""
        for name, call in [("dequantize", w.dequantize), ("pack", w.pack)]:
            most = max(self.threads)
            shared, alone = (on_threads(call, threads) for threads in (most, 1))
            result = compare(shared, alone, most, self.pairs)
            rate = w.shape[0] * w.shape[1] / result.ours / 1e9
            print(f"{label(w, 0, most)}  {name} against one thread {result}  {rate:.1f} G values/s")
            self.results[f"{name} against one thread"].append(result.ratio)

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
        *(
            (f"{peer}, {family}, {group}, packed", statistic, target)
            for group in ("1 row", "8 rows", "512 rows")
            for peer, family, statistic, target in [
                *(("ggml", family, min, 1.0) for family in ("common", "others", "halves")),
                ("ik_llama.cpp", "common", mean, 1.2),
            ]
        ),
        ("ggml, common, 8 rows, packed", mean, 1.6),
        ("ggml, common, 512 rows, packed", mean, 3.3),
        ("ggml, common, small, packed", min, 1.0),
        ("int8 against GEMM", mean, 2.0),
        ("f32 against GEMM", min, 0.85),
    ]:
        if results.get(name):
            lowest = statistic is min
            value = min(results[name]) if lowest else mean(results[name])
            report_target(f"{name}, {'lowest' if lowest else 'mean'}", value, target)


def fair_peers(names: list[str]) -> list[ggml.Peer]:
    peers: list[ggml.Peer] = [ggml.Ggml()] if "ggml" in names else []
    if "ik_llama.cpp" in names:
        if folder := os.environ.get("IK_LLAMA_LIBRARY_DIR"):
            peers.append(ggml.IkLlama(folder))
        else:
            print("WARNING: set IK_LLAMA_LIBRARY_DIR to compare with ik_llama.cpp")
    machine = isobit.hardware()
    print(machine.cpu)
    for peer in peers:
        needed = {"AVX2"} if "avx2" in machine.isas else set()
        if machine.byte_dot and "avx512" in machine.isas:
            needed.add("AVX512_VNNI")
        version = ""
        if isinstance(peer, ggml.Ggml):
            version = f" {peer.version().decode()}"
            needed |= {"LLAMAFILE", "REPACK"}
            if machine.byte_dot and "neon" in machine.isas:
                needed.add("DOTPROD")
        print(f"{peer.name}{version}: {' '.join(peer.features())}")
        if missing := needed - set(peer.features()):
            raise SystemExit(f"this {peer.name} is not a fair peer: it lacks {', '.join(missing)}")
    return peers


def random_shape(rng: np.random.Generator) -> tuple[int, int, int]:
    """Each size is uniform in its logarithm. Multiples of 16 let the peers repack."""
    m, panels, runs = np.exp(rng.uniform(np.log([1, 8, 1]), np.log([256, 512, 32]))).astype(int)
    return int(m), 16 * int(panels), 256 * int(runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=GROUPS)
    parser.add_argument("--kinds", nargs="+", default=COMMON + HALVES + OTHERS)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS)
    parser.add_argument("--rows", nargs="+", type=int, help="only the shapes with so many rows")
    parser.add_argument("--threads", nargs="+", type=int, default=thread_counts())
    parser.add_argument("--pairs", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0, help="of the random shapes")
    parser.add_argument("--packed-only", action="store_true")
    options = parser.parse_args()
    peers, groups, stored = fair_peers(options.peers), options.groups, not options.packed_only
    bench = Bench(peers, options.threads, options.pairs, stored, defaultdict(list))
    bandwidths = {}
    for threads in options.threads * ("row" in groups):
        bandwidths[threads] = read_bandwidth(isobit.hardware().isas[-1], threads)
        print(f"read bandwidth, threads {threads}: {bandwidths[threads] / 1e9:.1f} GB/s")

    rng = np.random.default_rng(options.seed)
    shapes = [shape for shape in SHAPES if not options.rows or shape[0] in options.rows]
    for kind in options.kinds:
        for shape in shapes[:1] if kind in OTHERS else shapes:
            w = random_weights(kind, *shape)
            if "row" in groups:
                bench.one_row(w, bandwidths)
            for m in (8, 512):
                if str(m) in groups:
                    bench.against_peers(f"{m} rows", w, m)
            if shape != SHAPES[0] or kind in OTHERS:
                continue
            if "512" in groups and kind in COMMON:
                bench.against_gemm(w, Activations.INT8)
            if "f32" in groups:
                bench.against_gemm(w, Activations.F32)
            if "convert" in groups:
                bench.converting(w)
        for m in (1, 8) * ("small" in groups):
            bench.against_peers("small", random_weights(kind, *SMALL_SHAPE), m, count=64)
        for _ in range((2 if kind in OTHERS else 4) * ("random" in groups)):
            m, n, k = random_shape(rng)
            count = 1 + min(63, 10**8 // (m * n * k))
            bench.against_peers("random", random_weights(kind, n, k), m, count=count)
    summarize(bench.results)


if __name__ == "__main__":
    main()
