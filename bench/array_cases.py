"""Single calls from Python, each of which makes its result."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.special
import torch
from cases import Call, Case, Group, Random, label, normal, onnx_call, size
from scipy.spatial.distance import cdist

import isobit
import isobit.torch
from isobit import quant, topology


def calls(random: Random, _threads: int) -> Iterator[Case]:
    x, a, stack = normal(random, 64), normal(random, 8, 64), normal(random, 4, 8, 8)
    b, points, w = normal(random, 64, 16), normal(random, 10, 3), normal(random, 32, 64)
    packed, weights, wt = isobit.pack(b), quant.quantize(w).pack(), w.T
    pairs: dict[str, tuple[Call, Call]] = {
        "sum": (lambda: isobit.sum(x), lambda: x.sum()),
        "max along an axis": (lambda: isobit.max(a, axis=1), lambda: a.max(axis=1)),
        "exp": (lambda: isobit.exp(x), lambda: np.exp(x)),
        "x @ x": (lambda: isobit.matmul(x, x), lambda: x @ x),
        "a @ x": (lambda: isobit.matmul(a, x), lambda: a @ x),
        "batched": (lambda: isobit.matmul(stack, stack), lambda: stack @ stack),
        "packed": (lambda: isobit.matmul(a, packed), lambda: a @ b),
        "quant.linear": (lambda: quant.linear(x, weights), lambda: x @ wt),
        "distances": (lambda: topology.distances(points), lambda: cdist(points, points)),
    }
    for name, (ours, peer) in pairs.items():
        yield Case(f"small {name}", 0.5, name, ours, {"NumPy or SciPy": peer})
    t = torch.from_numpy(stack[0])
    peers: dict[str, Call] = {"PyTorch": lambda: t @ t}
    yield Case("small torch.matmul", 0.2, "torch.matmul", lambda: isobit.torch.matmul(t, t), peers)


def reductions(random: Random, threads: int) -> Iterator[Case]:
    shapes = [(100_000,), (4_000_000,), (1000, 1000), (100_000, 10), (32, 50_000), (64, 128, 128)]
    shapes += [(size(random, 8, 4000), size(random, 30, 2000)) for _ in range(3)]
    for shape in shapes:
        x = normal(random, *shape)
        t = torch.from_numpy(x)
        for axis in range(len(shape)):
            for name, target, by_numpy, by_torch in (
                ("max", 1.0, np.max, torch.amax),
                ("sum", 0.7, np.sum, torch.sum),
                ("softmax", 1.0, scipy.special.softmax, torch.softmax),
            ):
                peers: dict[str, Call] = {
                    "NumPy": partial(by_numpy, x, axis),
                    "PyTorch": partial(by_torch, t, axis),
                    "ONNX Runtime": onnx_call(partial(by_torch, dim=axis), t, threads),
                }
                ours = partial(getattr(isobit, name), x, axis)
                yield Case(name, target, f"{name} {label(*shape)} axis {axis}", ours, peers)


def product(row: str, target: float, a: Any, b: Any, **others: Call) -> Case:
    tensors = torch.from_numpy(a), torch.from_numpy(b)
    peers = {"OpenBLAS": partial(np.matmul, a, b), "MKL": partial(torch.matmul, *tensors)}
    names = (label(*it.shape) + "T" * (not it.flags.c_contiguous) for it in (a, b))
    name = f"{' @ '.join(names)} {a.dtype}"
    return Case(row, target, name, partial(isobit.matmul, a, b), peers | others)


def thin(random: Random, _threads: int) -> Iterator[Case]:
    for n, few in [
        (100_000, 3),
        *((size(random, 5000, 500_000), size(random, 2, 12)) for _ in "ab"),
    ]:
        for dtype in (np.float32, np.float64):
            wide, tall, x, y, square = (
                normal(random, *shape).astype(dtype)
                for shape in ((few, n), (n, few), (n,), (few,), (few, few))
            )
            for a, b in ((wide, x), (tall, y), (tall, square), (x, tall), (tall.T, tall)):
                yield product("thin products", 0.9, a, b)


def batched(random: Random, _threads: int) -> Iterator[Case]:
    for count, k in [(10_000, 128), (size(random, 1000, 50_000), size(random, 8, 500))]:
        a, b = normal(random, count, k), normal(random, count, k)
        others: dict[str, Call] = {
            "einsum": partial(np.einsum, "ij,ij->i", a, b),
            "vecdot": partial(np.vecdot, a, b),
        }
        yield product("many dots", 0.9, a[:, None], b[:, :, None], **others)
    for heads, keys, width in [(32, 2048, 64), (32, 2048, 128), (12, size(random, 100, 4000), 64)]:
        cache = normal(random, heads, keys, width)
        yield product("one query", 0.8, normal(random, heads, 1, width), cache.mT)
        yield product("one query", 0.8, normal(random, heads, 1, keys), cache)
    for n, k in [
        (1000, 1000),
        (200, 5000),
        *((size(random, 70, 2000), size(random, 32, 2000)) for _ in "ab"),
    ]:
        a = normal(random, n, k)
        yield product("a @ a.T", 1.0, a, a.T)
    for k in (256, 4096, 100_000, 10_000_000):
        yield product("one dot, which has no target", 0, normal(random, k), normal(random, k))


def shapes(random: Random, _threads: int) -> Iterator[Case]:
    for _ in range(40):
        m, n, k = (size(random, 2, 2000) for _ in "mnk")
        dtype = (np.float32, np.float64)[random.integers(2)]
        a, b = (
            np.asarray(normal(random, *it), dtype, "F" if random.integers(3) == 2 else "C")
            for it in ((m, k), (k, n))
        )
        yield product("matmul on random shapes", 1.2, a, b)


def large(random: Random, _threads: int) -> Iterator[Case]:
    for side in (512, 1001, 2048, 4096):
        for dtype in (np.float32, np.float64):
            a, b = normal(random, 2, side, side).astype(dtype)
            yield product("large squares, which have no target", 0, a, b)


def cosine_by_numpy(x: Any, y: Any) -> Any:
    x, y = (it / np.sqrt(np.einsum("ij,ij->i", it, it))[:, None] for it in (x, y))
    table = x @ y.T
    return np.subtract(1, table, out=table)


def cosine_by_torch(x: Any, y: Any) -> Any:
    normalize = torch.nn.functional.normalize
    return (normalize(x) @ normalize(y).T).neg_().add_(1)


def cosine(random: Random, _threads: int) -> Iterator[Case]:
    sizes = [(10, 20_000, 384), (20_000, 10, 384), (1000, 1000, 768), (2000, 2000, 32)]
    sizes += [
        (size(random, 1, 2000), size(random, 500, 10_000), size(random, 16, 1000)) for _ in "abc"
    ]
    for n, m, width in sizes:
        x, y = normal(random, n, width), normal(random, m, width)
        peers: dict[str, Call] = {
            "NumPy": partial(cosine_by_numpy, x, y),
            "PyTorch": partial(cosine_by_torch, torch.from_numpy(x), torch.from_numpy(y)),
        }
        ours = partial(topology.distances, x, y, "cosine")
        yield Case("cosine distances", 1.0, f"cosine {label(n, m, width)}", ours, peers)


def powers(random: Random, _threads: int) -> Iterator[Case]:
    for count in (100_000, 4_000_000):
        x = normal(random, count)
        peers: dict[str, Call] = {
            "NumPy": partial(np.power, x, 2),
            "PyTorch": partial(torch.pow, torch.from_numpy(x), 2),
        }
        yield Case("power(x, 2)", 0.9, f"power {count}", partial(isobit.power, x, 2), peers)
        yield Case("square", 0.9, f"square {count}", partial(isobit.square, x), peers)


GROUPS: dict[str, Group] = {
    it.__name__: it for it in (calls, reductions, thin, batched, shapes, large, cosine, powers)
}
