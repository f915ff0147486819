"""numpy.linalg under `isobit exec`, beside OpenBLAS (NumPy) and MKL (PyTorch). See
docs/linalg.md.

numpy.linalg widens f32 to f64 and PyTorch does not. So f32 and c64 go to NumPy's own loops of that
type, and for `qr`, which has none, to SciPy."""

import argparse
import functools
import itertools
import statistics
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from children import Child, serve, under_exec
from measure import report_target, thread_counts

from isobit._types import HostArray

DTYPES = {"f32": "f", "f64": "d", "c64": "F", "c128": "D"}
TARGETS = {
    **dict.fromkeys(["solve", "inv", "cholesky", "qr", "lstsq"], 1.3),
    **dict.fromkeys(["eigh", "svd"], 1.2),
    **dict.fromkeys(["eig", "matmul"], 1.0),
}
OTHERS = ["eigvalsh", "svdvals", "eigvals", "slogdet", "solve_many", "qr_tall", "lstsq_tall"]
SIZES = [50, 100, 200, 500, 1000, 2000]
STACKS = [3, 4, 6, 8, 12, 16]
STACK_LENGTH = 1000
LEAST = 0.8


def operands_of(routine: str, dtype: str, n: int, stacked: bool) -> list[HostArray]:
    rng = np.random.default_rng(n)

    def random(*shape: int) -> HostArray:
        parts = rng.standard_normal((2, *[STACK_LENGTH] * stacked, *shape))
        return np.asarray(parts[0] + 1j * parts[1] if dtype in "FD" else parts[0], dtype)

    a = random(n, max(1, n // 4) if routine.endswith("_tall") else n)
    if routine in ("cholesky", "eigh", "eigvalsh"):
        a = a + a.conj().swapaxes(-1, -2)
    if routine == "cholesky":
        a += 3 * (n + 4) * np.eye(n, dtype=dtype)
    if routine in ("matmul", "solve_many"):
        return [a, random(n, n)]
    return [a, random(n, 1)] if routine.startswith(("solve", "lstsq")) else [a]


def in_single_precision(name: str, dtype: str) -> Callable[..., object]:
    import scipy.linalg

    loops: Any = np.linalg._umath_linalg
    if name == "qr":
        return functools.partial(scipy.linalg.qr, mode="economic", check_finite=False)
    if name == "lstsq":
        return lambda a, b: loops.lstsq(a, b, np.finfo(dtype).eps * max(a.shape))
    renamed = {"svd": "svd_s", "svdvals": "svd"}
    lower = name in ("cholesky", "eigh", "eigvalsh")
    loop: Callable[..., object] = getattr(loops, f"{name}_lo" if lower else renamed.get(name, name))
    return loop


def make_call(
    side: str, routine: str, precision: str, n: int, stacked: bool
) -> Callable[[], object]:
    dtype, name = DTYPES[precision], routine.split("_")[0]
    operands: list[Any] = operands_of(routine, dtype, n, stacked)
    options: dict[str, Any] = {"full_matrices": False} if name == "svd" else {}
    module: Any = np.linalg
    if side == "mkl":
        import torch

        module, operands = torch.linalg, [torch.from_numpy(it) for it in operands]
        options |= {"driver": "gelsd"} if name == "lstsq" else {}
    elif side == "package":
        import isobit.linalg

        module = isobit.linalg
    elif dtype in "fF" and name != "matmul" and not (stacked and name == "qr"):
        return functools.partial(in_single_precision(name, dtype), *operands)
    return functools.partial(getattr(module, name), *operands, **options)


def measure(children: dict[str, Child], case: tuple[str, str, int, bool], rounds: int) -> float:
    """The first child is ours. Prints a line, and returns the ratio to the faster peer."""
    for side, child in children.items():
        child.start_case(side, *case)
    sides = list(children)
    times: dict[str, list[float]] = {side: [] for side in sides}
    for turn in range(rounds):
        for side in sides[turn % len(sides) :] + sides[: turn % len(sides)]:
            times[side].append(children[side].sample())
    own = times[sides[0]]
    ratios = {it: sorted(p / o for p, o in zip(times[it], own, strict=True)) for it in sides[1:]}
    routine, precision, n, stacked = case
    shown = "  ".join(
        f"{side} {statistics.median(it):5.2f} ({it[0]:.2f}-{it[-1]:.2f})"
        for side, it in ratios.items()
    )
    size = f"{STACK_LENGTH} of {n}" if stacked else n
    micros = 1e6 * statistics.median(own)
    print(f"{routine:10} {precision:4} {size:>10} {micros:11.1f} us  {shown}", flush=True)
    return min(map(statistics.median, ratios.values()))


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--routines", nargs="+", choices=[*TARGETS, *OTHERS], default=list(TARGETS))
    add("--types", nargs="+", choices=DTYPES, help="default: f32 f64, and for matmul c64 c128")
    add("--sizes", nargs="*", type=int, default=SIZES)
    add("--stacks", nargs="*", type=int, default=STACKS, help="the sides of stacked matrices")
    add("--seed", type=int, help="draw the sizes at random instead")
    add("--threads", nargs="+", type=int, default=thread_counts())
    add("--peers", nargs="+", choices=["openblas", "mkl"], default=["openblas", "mkl"])
    add("--package", action="store_true", help="time isobit.linalg, not NumPy under exec")
    add("--rounds", type=int, default=3)
    options = parser.parse_args()
    if options.seed is not None:
        edges = np.log(np.geomspace(SIZES[0], SIZES[-1], len(options.sizes) + 1))
        drawn = np.random.default_rng(options.seed).uniform(edges[:-1], edges[1:])
        options.sizes = [round(it) for it in np.exp(drawn)]
    return options


def main() -> None:
    options = parse_options()
    ratios: dict[tuple[str, bool], list[float]] = {}
    for threads in options.threads:
        print(f"{threads} thread(s): our time, and each peer's over ours")
        own = ("package", []) if options.package else ("exec", under_exec())
        sides = [own, *((peer, []) for peer in options.peers)]
        children = {side: Child(prefix, threads) for side, prefix in sides}
        shapes = [(n, False) for n in options.sizes] + [(n, True) for n in options.stacks]
        for routine, (n, stacked) in itertools.product(options.routines, shapes):
            if stacked and routine.startswith("lstsq"):  # NumPy's takes no stack
                continue
            for precision in options.types or list(DTYPES)[2 * (routine == "matmul") :][:2]:
                ratio = measure(children, (routine, precision, n, stacked), options.rounds)
                ratios.setdefault((routine, stacked), []).append(ratio)
        for child in children.values():
            child.close()
    for (routine, stacked), found in ratios.items():
        name, target = (
            (f"{routine} on stacks", 1) if stacked else (routine, TARGETS.get(routine, 1))
        )
        report_target(f"{name}, geometric mean", statistics.geometric_mean(found), target)
        report_target(f"{name}, least", min(found), LEAST)


if __name__ == "__main__":
    serve(make_call) if sys.argv[1:] == ["--child"] else main()
