"""The cuda backend's speed targets, on data that is resident and larger than any L2.

A sample queues many calls and then waits for the GPU, so it holds the cost of their launches. Each
case first has to give the CPU's bits, at the size that is timed. gpu.py runs this once a target:

    gpu_speeds.py TARGET REPORT full|tiny PAIRS
"""

import ctypes
import functools
import json
import statistics
import sys
import warnings
from collections.abc import Callable, Iterator
from ctypes import c_int64, c_void_p
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import gpu_peers
import numpy as np
from gpu_steps import Step, outcome, write_json
from maxwell_peers import Case
from measure import Repeat, compare_samples, loops, repeating, report_target, sampler
from numpy.typing import NDArray

import isobit
from isobit import quant, wave
from isobit._abi.quant import Activations, LinearArgs
from isobit._abi.topology import DistancesArgs, Metric, Pairs, Points
from isobit._arrays import F32, precision_of
from isobit.cuda import Array
from isobit.native import get_function

Sampler = Callable[[], float]
Sides = tuple[Sampler, Callable[[], Sampler]]
"""Ours, and what sets the peer up. That comes later, so that its failure leaves us our time."""
Cases = Iterator[tuple[str, Callable[[], Sides]]]

# Every field is read and written, and two coefficients are read.
CELL_BYTES = {2: 4 * (2 * 3 + 2), 3: 4 * (2 * 6 + 2)}
CHECKED_STEPS = 40
KINDS = ["Q4_0", "Q8_0", "Q4_K", "Q5_K", "Q6_K", "IQ4_XS"]

warnings.simplefilter("ignore", wave.SamplingWarning)  # the shorter runs end within the pulse


@dataclass(frozen=True)
class Sizes:
    streamed_bytes: int  # of the copy, and of the weights that a sample goes through
    products: list[tuple[int, int, int]]
    weights: list[tuple[int, int]]  # the first serves for many rows too
    rows: int
    models: list[Case]
    points: int
    coordinates: list[int]


FULL = Sizes(
    streamed_bytes=2**30,
    products=[(4096, 4096, 4096), (8192, 8192, 8192), (6001, 5003, 4099)],
    weights=[(14336, 4096), (128256, 4096)],  # an MLP's and the output layer's, in Llama 3 8B
    rows=512,
    models=[Case(4096, 2, 4000), Case(320, 3, 1000)],
    points=8192,
    coordinates=[3, 64, 512],
)
TINY = Sizes(
    streamed_bytes=2**13,
    products=[(20, 18, 33)],
    weights=[(24, 256)],
    rows=20,
    models=[Case(8, 2, 3), Case(2, 3, 2)],
    points=40,
    coordinates=[3],
)


def finished(repeat: Repeat) -> Repeat:
    """Queues the calls on the cuda backend, and waits for them."""

    def run(count: int) -> None:
        with isobit.using(backend="cuda"):
            repeat(count)
        get_function("isobit_cuda_wait")(0)

    run(1)  # compiles its kernels
    return run


def sampling(repeat: Repeat) -> Sampler:
    return sampler(repeat, threaded=False)


def on_cpu(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    with isobit.using(
        backend="simd" if isobit.native.is_backend_available("simd") else "reference"
    ):
        return function(*arguments, **options)


def check_bits(found: NDArray[Any], expected: NDArray[Any]) -> None:
    if not np.array_equal(found.view(np.uint32), expected.view(np.uint32)):
        raise RuntimeError("it does not have the CPU's bits")


def check_peer(found: NDArray[Any], expected: NDArray[Any], error: float) -> None:
    if not np.linalg.norm(found - expected) <= error * np.linalg.norm(expected):
        raise RuntimeError(f"the peer's result is not within {error:g} of ours")


def gaussian(*shape: int, seed: int = 0) -> NDArray[np.float32]:
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def random_weights(kind: str, n: int, k: int) -> quant.Tensor:
    """Drawn from random blocks whose values are of an ordinary size."""
    rng, block = np.random.default_rng(0), quant._kind(kind)[1]
    pool = rng.integers(256, size=(8192, block.block_bytes), dtype=np.uint8)
    largest = abs(quant.Tensor(kind, pool).dequantize()).max(axis=1)
    pool = pool[(largest > 0.01) & (largest < 10)]
    return quant.Tensor(kind, rng.choice(pool, (n, k // block.block_values)).reshape(n, -1))


def product(a: Array, b: Array, c: Array) -> Repeat:
    """The loop in C ignores failures, so the caller has to check `c`."""
    precision = f"f{8 * c.dtype.itemsize}"
    gemm = getattr(isobit.native.get_dll(), f"isobit_gemm_{precision}")
    function = ctypes.cast(gemm, c_void_p).value or 0
    fields = function, *c.shape, a.shape[1], False, False, a.address, b.address, c.address
    call, loop = (c_int64 * 9)(*fields), loops()[f"repeat_isobit_{precision}"]
    return lambda count: loop(call, c_int64(count))


class Layers:
    """Products of `x` with packed copies of `w`, which are too many to stay in a cache."""

    def __init__(self, w: quant.Tensor, rows: int, streamed_bytes: int) -> None:
        (n, k), x = w.shape, gaussian(rows, w.shape[1])
        self.host_x = x
        self.x, self.y = Array(x), Array.empty((rows, n))
        self.copies = [w.pack(device=0) for _ in range(-(-streamed_bytes // w.blocks.nbytes))]
        self.calls = (LinearArgs * len(self.copies))()
        for i, packed in enumerate(self.copies):
            call = LinearArgs(kind=w._type_id, activations=Activations.INT8, m=rows, n=n, k=k)
            call.x, call.packed, call.y = self.x.address, packed._handle.address, self.y.address
            self.calls[i] = call
        finished(self.repeat)
        self.expected = on_cpu(quant.linear, x, w)
        check_bits(self.y.numpy(), self.expected)

    def repeat(self, count: int) -> None:
        counts = c_int64(len(self.calls)), c_int64(count)
        if loops().repeat_linear(get_function("isobit_linear"), self.calls, *counts):
            raise RuntimeError(get_function("isobit_last_error")().decode())

    def sampler(self) -> Sampler:
        """Seconds a product."""
        sample = sampling(finished(self.repeat))
        return lambda: sample() / len(self.calls)


@dataclass
class Bench:
    sizes: Sizes
    peers: dict[str, Any] = field(default_factory=dict)  # what the record should say of them

    @functools.cached_property
    def copy(self) -> Sampler:
        source = Array(gaussian(self.sizes.streamed_bytes // 4))
        sample = sampling(finished(gpu_peers.copying(source, Array.empty(source.shape))))
        self.peers["copy_bytes_per_second"] = 2 * source.nbytes / sample()
        return sample

    def roofline(self, moved: float) -> Sampler:
        """The seconds in which the driver's copy moves so many bytes, counting both its reads and
        its writes."""
        sample = self.copy
        return lambda: sample() * moved / (2 * self.sizes.streamed_bytes)

    def gemm(self, dtype: type[np.floating[Any]], peer_error: float) -> Cases:
        def sides(m: int, n: int, k: int) -> Sides:
            left, right = gaussian(m, k).astype(dtype) / 3, gaussian(k, n, seed=1).astype(dtype) / 3
            expected = on_cpu(isobit.matmul, left, right)
            a, b, c = Array(left), Array(right), Array(np.zeros_like(expected))
            ours = finished(product(a, b, c))
            check_bits(c.numpy(), expected)

            def peer() -> Sampler:
                c.write(np.zeros_like(expected))
                theirs = finished(gpu_peers.cublas_product(a, b, c))
                check_peer(c.numpy(), expected, peer_error)
                return sampling(theirs)

            return sampling(ours), peer  # which keeps the arrays alive

        for m, n, k in self.sizes.products:
            yield f"{m} x {n} x {k}", partial(sides, m, n, k)

    def matvec(self) -> Cases:
        def sides(kind: str, n: int, k: int) -> Sides:
            w = random_weights(kind, n, k)
            layers = Layers(w, 1, self.sizes.streamed_bytes)
            return layers.sampler(), partial(self.roofline, w.blocks.nbytes)

        for kind in KINDS:
            for n, k in self.sizes.weights:
                yield f"{kind} 1 x {n} x {k}", partial(sides, kind, n, k)

    def mul_mm(self, bf16: bool) -> Cases:
        (n, k), rows = self.sizes.weights[0], self.sizes.rows

        def sides(kind: str) -> Sides:
            w = random_weights(kind, n, k)
            layers = Layers(w, rows, self.sizes.streamed_bytes)

            def peer() -> Sampler:
                decoded, y = w.dequantize(), Array(np.zeros_like(layers.expected))
                theirs = finished(
                    gpu_peers.cublas_bf16_product(layers.host_x, decoded, y)
                    if bf16
                    else gpu_peers.cublas_product(layers.x, Array(decoded), y, b_transposed=True)
                )
                check_peer(y.numpy(), layers.expected, 0.02)
                return sampling(theirs)

            return layers.sampler(), peer

        for kind in KINDS:
            yield f"{kind} {rows} x {n} x {k}", partial(sides, kind)

    def fdtd(self) -> Cases:
        """Times whole calls, with their set-up."""

        def sides(case: Case) -> Sides:
            short = survey(replace(case, nt=min(case.nt, CHECKED_STEPS)))
            with isobit.using(backend="cuda"):
                traces: Any = wave.simulate(**resident(short))
            check_bits(traces.numpy(), on_cpu(wave.simulate, **short))
            ours = finished(repeating(wave.Problem(**resident(survey(case))).run))
            return sampling(ours), partial(self.roofline, case.updates * CELL_BYTES[case.axes])

        for case in self.sizes.models:
            yield f"{case.axes}-D, {case.size} cells a side", partial(sides, case)

    def distances(self) -> Cases:
        count = self.sizes.points
        out = Array.empty((count, count))

        def sides(coordinates: int) -> Sides:
            clouds = [gaussian(count, coordinates, seed=seed) for seed in (0, 1)]
            expected = on_cpu(isobit.topology.distances, *clouds)
            x, y = map(Array, clouds)
            args = DistancesArgs(precision=precision_of(F32), metric=Metric.EUCLIDEAN)
            args.x, args.y = (Points(it.address, count, coordinates, 1) for it in (x, y))
            args.coordinates, args.pairs = coordinates, Pairs.ACROSS
            args.out, args.out_row = out.address, count
            ours = finished(repeating(partial(get_function("isobit_distances"), args)))
            check_bits(out.numpy(), expected)

            def peer() -> Sampler:
                torch = gpu_peers.pytorch()
                self.peers["torch"] = str(torch.__version__)
                tensors = torch.from_dlpack(x), torch.from_dlpack(y)
                cdist = partial(torch.cdist, *tensors, compute_mode="donot_use_mm_for_euclid_dist")
                check_peer(cdist().numpy(force=True), expected, 1e-5)
                # PyTorch starts on the default stream, which is the one that is waited for.
                return sampling(finished(repeating(cdist)))

            return sampling(ours), peer

        for coordinates in self.sizes.coordinates:
            yield f"{count} x {count} points of {coordinates}", partial(sides, coordinates)


def survey(case: Case) -> dict[str, Any]:
    """The receivers are kept within a small model."""
    arguments = case.arguments()
    return arguments | {"receivers": arguments["receivers"] % case.size}


def resident(arguments: dict[str, Any]) -> dict[str, Any]:
    return arguments | {name: Array(arguments[name]) for name in ("eps_r", "sigma", "currents")}


@dataclass(frozen=True)
class Target:
    cases: Callable[[Bench], Cases]
    peer: str
    least: float


TARGETS = {
    # TF32 would miss this error.
    "gemm": Target(lambda it: it.gemm(np.float32, 2e-5), "cuBLAS without TF32", 0.8),
    "gemm_f64": Target(lambda it: it.gemm(np.float64, 1e-13), "cuBLAS in f64", 0.8),
    "matvec": Target(Bench.matvec, "the bandwidth roofline", 0.7),
    "mul_mm": Target(lambda it: it.mul_mm(bf16=False), "cuBLAS on decoded f32 weights", 2),
    "mul_mm_bf16": Target(lambda it: it.mul_mm(bf16=True), "cuBLAS on decoded bf16 weights", 1),
    "fdtd": Target(Bench.fdtd, "the bandwidth roofline", 0.7),
    "distances": Target(Bench.distances, "torch.cdist in its direct mode", 3),
}


def time_case(prepare: Callable[[], Sides], pairs: int, note: Callable[[Step], None]) -> None:
    """Notes our own time before it touches the peer."""
    try:
        ours, set_up_peer = prepare()
        note({"ours": statistics.median(ours() for _ in range(pairs))})
        note(outcome("passed", **asdict(compare_samples(ours, set_up_peer(), pairs))))
    except gpu_peers.NoPeer as error:
        note(outcome("skipped", str(error)))
    except (RuntimeError, MemoryError, OSError) as error:
        note(outcome("failed", str(error)))


def summary(case: Step) -> str:
    ours = f"{case['ours'] * 1e6:.1f} us" if "ours" in case else "no time"
    if case["result"] != "passed":
        return f"{ours}; {case['result']}"
    ratio = "{ratio:5.2f} ({low:.2f}-{high:.2f})".format(**case)
    return f"{ratio}  {ours} against {case['peer'] * 1e6:.1f} us"


def time_target(target: Target, bench: Bench, pairs: int, report: Path, judged: bool) -> Step:
    """Goes on from the cases that passed in `report`, and keeps that up to date. A target is met by
    its lowest case. Missing it is a finding, and no failure."""
    earlier = json.loads(report.read_text()) if report.exists() else {}
    cases = [case for case in earlier.get("cases", []) if case["result"] == "passed"]
    bench.peers |= earlier.get("peers", {})
    step = outcome("unfinished", peer=target.peer, target=target.least, met=None)
    step |= {"cases": cases, "peers": bench.peers}

    def note(facts: Step) -> None:
        cases[-1] |= facts
        write_json(report, step)

    for name, prepare in target.cases(bench):
        if all(case["name"] != name for case in cases):
            cases.append({"name": name, **outcome("unfinished")})
            time_case(prepare, pairs, note)
            print(f"  {name:32} {summary(cases[-1])}", flush=True)
    worst = min(cases, key=lambda case: ["failed", "skipped", "passed"].index(case["result"]))
    step |= outcome(worst["result"], worst["detail"] and "{name}: {detail}".format(**worst))
    if judged and worst["result"] == "passed":
        lowest = min(case["ratio"] for case in cases)
        report_target(f"lowest ratio to {target.peer}", lowest, target.least)
        step["met"] = lowest >= target.least
    write_json(report, step)
    return step


if __name__ == "__main__":
    target_name, report_name, sizes_name, pair_count = sys.argv[1:]
    time_target(
        TARGETS[target_name],
        Bench({"full": FULL, "tiny": TINY}[sizes_name]),
        int(pair_count),
        Path(report_name),
        judged=sizes_name == "full" and not hasattr(gpu_peers.driver(), "stand_in"),
    )
