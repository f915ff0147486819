"""The cuda backend's speed targets, on data that is resident and larger than any L2.

A sample queues many calls and then waits for the GPU, so it holds the cost of their launches. Each
case first has to give the CPU's bits, at the size that is timed.
"""

import contextlib
import ctypes
import functools
import importlib.util
import warnings
from collections.abc import Callable, Iterator
from ctypes import c_int64, c_size_t, c_void_p
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from maxwell_peers import Case
from measure import Comparison, Repeat, compare, compare_samples, loops, repeating, sampler
from numpy.typing import NDArray

import isobit
from isobit import quant, wave
from isobit._abi.quant import Activations, LinearArgs
from isobit._abi.topology import DistancesArgs, Metric, Pairs, Points
from isobit._arrays import F32, precision_of
from isobit.cuda import Array
from isobit.native import get_function

Cases = Iterator[tuple[str, Comparison]]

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


class NoPeer(Exception):
    pass


@functools.cache
def driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def drive(function: str, *arguments: Any) -> None:
    if status := getattr(driver(), function)(*arguments):
        raise RuntimeError(f"{function} gave the CUDA error {status}")


def finished(repeat: Repeat) -> Repeat:
    """Queues the calls on the cuda backend, and waits for them."""

    def run(count: int) -> None:
        with isobit.using(backend="cuda"):
            repeat(count)
        get_function("isobit_cuda_wait")(0)

    run(1)  # compiles its kernels
    return run


def on_cpu(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    with isobit.using(
        backend="simd" if isobit.native.is_backend_available("simd") else "reference"
    ):
        return function(*arguments, **options)


def check_bits(name: str, found: NDArray[Any], expected: NDArray[Any]) -> None:
    if not np.array_equal(found.view(np.uint32), expected.view(np.uint32)):
        raise RuntimeError(f"{name} does not have the CPU's bits")


def check_peer(name: str, found: NDArray[Any], expected: NDArray[Any], error: float) -> None:
    if not np.linalg.norm(found - expected) <= error * np.linalg.norm(expected):
        raise RuntimeError(f"the peer's result for {name} is not within {error:g} of ours")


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
    function = ctypes.cast(isobit.native.get_dll().isobit_gemm_f32, c_void_p).value or 0
    fields = function, *c.shape, a.shape[1], False, False, a.address, b.address, c.address
    call = (c_int64 * 9)(*fields)
    return lambda count: loops().repeat_isobit_f32(call, c_int64(count))


@contextlib.contextmanager
def primary_context() -> Iterator[None]:
    context = c_void_p()
    drive("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    drive("cuCtxPushCurrent_v2", context)
    try:
        yield
    finally:
        drive("cuCtxPopCurrent_v2", ctypes.byref(context))


@functools.cache
def cublas() -> tuple[ctypes.CDLL, c_void_p]:
    """The library that the cublas backend has loaded and checked, with a handle of our own: the
    backend makes one more pass over the result, which would slow the peer."""
    row = isobit.backends()["cublas"]
    if row.gates:
        raise NoPeer(f"the cublas backend is not ready: {', '.join(row.gates)}: {row.detail}")
    major = row.detail.split("cuBLAS ")[-1].split(".")[0]
    library, handle = ctypes.CDLL(f"libcublas.so.{major}"), c_void_p()
    with primary_context():
        if status := library.cublasCreate_v2(ctypes.byref(handle)):
            raise RuntimeError(f"cublasCreate gave the status {status}")
    return library, handle


def cublas_product(a: Array, b: Array, c: Array, b_transposed: bool = False) -> Repeat:
    """cuBLAS stores by columns, so it is asked for the transposed product."""
    library, handle = cublas()
    (m, n), k = c.shape, a.shape[1]
    one, zero = (ctypes.byref(ctypes.c_float(value)) for value in (1, 0))
    operands = c_void_p(b.address), b.shape[1], c_void_p(a.address), k
    words = handle, int(b_transposed), 0, n, m, k, one, *operands, zero, c_void_p(c.address), n

    def repeat(count: int) -> None:
        with primary_context():
            if any(library.cublasSgemm_v2(*words) for _ in range(count)):
                raise RuntimeError("cublasSgemm failed")

    return repeat


class Layers:
    """Products of `x` with packed copies of `w`, which are too many to stay in a cache."""

    def __init__(self, w: quant.Tensor, rows: int, streamed_bytes: int) -> None:
        (n, k), x = w.shape, gaussian(rows, w.shape[1])
        self.name = f"{w.kind} {rows} x {n} x {k}"
        self.x, self.y = Array(x), Array.empty((rows, n))
        self.copies = [w.pack(device=0) for _ in range(-(-streamed_bytes // w.blocks.nbytes))]
        self.calls = (LinearArgs * len(self.copies))()
        for i, packed in enumerate(self.copies):
            call = LinearArgs(kind=w._type_id, activations=Activations.INT8, m=rows, n=n, k=k)
            call.x, call.packed, call.y = self.x.address, packed._handle.address, self.y.address
            self.calls[i] = call
        finished(self.repeat)
        self.expected = on_cpu(quant.linear, x, w)
        check_bits(self.name, self.y.numpy(), self.expected)

    def repeat(self, count: int) -> None:
        counts = c_int64(len(self.calls)), c_int64(count)
        if loops().repeat_linear(get_function("isobit_linear"), self.calls, *counts):
            raise RuntimeError(get_function("isobit_last_error")().decode())

    def sampler(self) -> Callable[[], float]:
        """Seconds a product."""
        sample = sampler(finished(self.repeat), threaded=False)
        return lambda: sample() / len(self.calls)


@dataclass
class Bench:
    sizes: Sizes
    pairs: int
    peers: dict[str, Any]  # gains what the record should say of them

    def roofline(self) -> Callable[[float], Callable[[], float]]:
        """Samples the seconds in which the driver's copy moves so many bytes, counting both its
        reads and its writes."""
        size = self.sizes.streamed_bytes
        source = Array(gaussian(size // 4))
        to = Array.empty(source.shape)

        def copy(count: int) -> None:
            ends = c_void_p(to.address), c_void_p(source.address)
            with primary_context():
                for _ in range(count):
                    drive("cuMemcpyAsync", *ends, c_size_t(size), None)

        sample = sampler(finished(copy), threaded=False)
        self.peers["copy_bytes_per_second"] = 2 * size / sample()
        return lambda moved: lambda: sample() * moved / (2 * size)

    def gemm(self) -> Cases:
        for m, n, k in self.sizes.products:
            name, left, right = f"{m} x {n} x {k}", gaussian(m, k), gaussian(k, n, seed=1)
            expected = on_cpu(isobit.matmul, left, right)
            a, b, c = Array(left), Array(right), Array(np.zeros_like(expected))
            ours = finished(product(a, b, c))
            check_bits(name, c.numpy(), expected)
            c.write(np.zeros_like(expected))
            peer = finished(cublas_product(a, b, c))
            check_peer(name, c.numpy(), expected, 2e-5)  # which TF32 would miss
            yield name, compare(ours, peer, 1, self.pairs)

    def matvec(self) -> Cases:
        roofline = self.roofline()
        for kind in KINDS:
            for shape in self.sizes.weights:
                w = random_weights(kind, *shape)
                layers = Layers(w, 1, self.sizes.streamed_bytes)
                peer = roofline(w.blocks.nbytes)
                yield layers.name, compare_samples(layers.sampler(), peer, self.pairs)

    def mul_mm(self) -> Cases:
        for kind in KINDS:
            w = random_weights(kind, *self.sizes.weights[0])
            layers = Layers(w, self.sizes.rows, self.sizes.streamed_bytes)
            decoded, y = Array(w.dequantize()), Array(np.zeros_like(layers.expected))
            peer = finished(cublas_product(layers.x, decoded, y, b_transposed=True))
            check_peer(layers.name, y.numpy(), layers.expected, 0.02)
            yield layers.name, compare_samples(layers.sampler(), sampler(peer, False), self.pairs)

    def fdtd(self) -> Cases:
        """Times whole calls, with their set-up."""
        roofline = self.roofline()
        for case in self.sizes.models:
            name = f"{case.axes}-D, {case.size} cells a side"
            short = survey(replace(case, nt=min(case.nt, CHECKED_STEPS)))
            with isobit.using(backend="cuda"):
                traces: Any = wave.simulate(**resident(short))
            check_bits(name, traces.numpy(), on_cpu(wave.simulate, **short))
            ours = finished(repeating(wave.Problem(**resident(survey(case))).run))
            peer = roofline(case.updates * CELL_BYTES[case.axes])
            yield name, compare_samples(sampler(ours, False), peer, self.pairs)

    def distances(self) -> Cases:
        torch = self.torch()
        count = self.sizes.points
        out = Array.empty((count, count))
        for coordinates in self.sizes.coordinates:
            name = f"{count} x {count} points of {coordinates}"
            clouds = [gaussian(count, coordinates, seed=seed) for seed in (0, 1)]
            expected = on_cpu(isobit.topology.distances, *clouds)
            x, y = map(Array, clouds)
            args = DistancesArgs(precision=precision_of(F32), metric=Metric.EUCLIDEAN)
            args.x, args.y = (Points(it.address, count, coordinates, 1) for it in (x, y))
            args.coordinates, args.pairs = coordinates, Pairs.ACROSS
            args.out, args.out_row = out.address, count
            ours = finished(repeating(functools.partial(get_function("isobit_distances"), args)))
            check_bits(name, out.numpy(), expected)
            tensors = torch.from_dlpack(x), torch.from_dlpack(y)
            cdist = functools.partial(
                torch.cdist, *tensors, compute_mode="donot_use_mm_for_euclid_dist"
            )
            check_peer(name, cdist().numpy(force=True), expected, 1e-5)
            # PyTorch starts on the default stream, which is the one that is waited for.
            yield name, compare(ours, finished(repeating(cdist)), 1, self.pairs)

    def torch(self) -> Any:
        if not importlib.util.find_spec("torch"):
            raise NoPeer("PyTorch is not installed")
        import torch

        if not torch.cuda.is_available():
            raise NoPeer(f"PyTorch {torch.__version__} cannot use this GPU")
        self.peers["torch"] = str(torch.__version__)
        return torch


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
    "gemm": Target(Bench.gemm, "cuBLAS without TF32", 0.8),
    "matvec": Target(Bench.matvec, "the bandwidth roofline", 0.7),
    "mul_mm": Target(Bench.mul_mm, "cuBLAS on decoded f32 weights", 2),
    "fdtd": Target(Bench.fdtd, "the bandwidth roofline", 0.7),
    "distances": Target(Bench.distances, "torch.cdist in its direct mode", 3),
}
