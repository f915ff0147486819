"""Maps beside NumPy and SciPy, and an example's training step beside PyTorch."""

import argparse
import functools
import statistics
import sys
from pathlib import Path

import numpy as np
import scipy.special
from measure import compare, repeating, report_target, thread_counts

import isobit

sys.path.append(str(Path(__file__).parents[1] / "examples"))

RANGES = {
    "exp": (-10, 10),
    "log": (1e-3, 1e3),
    "log1p": (-0.9, 10),
    "expm1": (-5, 5),
    "sqrt": (0, 1e3),
    "tanh": (-5, 5),
    "sin": (-100, 100),
    "cos": (-100, 100),
    "erf": (-4, 4),
    "sigmoid": (-10, 10),
    "power": (0.01, 10),
}
FROM_SCIPY = {"erf": scipy.special.erf, "sigmoid": scipy.special.expit}
COUNTS = [100_000, 4_000_000]


def maps(options: argparse.Namespace) -> None:
    rng, ratios = np.random.default_rng(0), []
    print(f"NumPy {np.__version__}, SciPy {scipy.__version__}; {COUNTS} elements, into `out`")
    for name, (low, high) in RANGES.items():
        for dtype in (np.float32, np.float64):
            line = f"{name:7} {dtype.__name__}"
            for count in COUNTS:
                operands = [rng.uniform(low, high, count).astype(dtype)]
                operands += [rng.uniform(-4, 4, count).astype(dtype)] * (name == "power")
                out = np.empty(count, dtype)
                ours, peer = (
                    repeating(functools.partial(function, *operands, out=out))
                    for function in (
                        getattr(isobit, name),
                        FROM_SCIPY.get(name) or getattr(np, name),
                    )
                )
                for threads in options.threads:
                    with isobit.using(threads=threads):
                        result = compare(ours, peer, threads, options.pairs)
                    ratios.append(result.ratio)
                    line += f"  threads {threads} {result}"
            print(line, flush=True)
    report_target("maps, mean", statistics.geometric_mean(ratios), 1.2)
    report_target("maps, lowest", min(ratios), 0.7)


def training(options: argparse.Namespace) -> None:
    import digits
    import torch
    import torch_models

    rng, ratios = np.random.default_rng(0), []
    images, labels = (
        rng.random((digits.BATCH, 1, 8, 8), np.float32),
        rng.integers(0, 10, digits.BATCH),
    )
    for threads in options.threads:
        torch.set_num_threads(threads)
        # A rate of 0 keeps both from fitting the one batch until their gradients are subnormal.
        ours = functools.partial(
            digits.Network().training_step(), images=images, labels=labels, rate=0
        )
        peer = functools.partial(
            torch_models.digits_step(digits.FILTERS, 0, digits.MOMENTUM),
            torch.from_numpy(images),
            torch.from_numpy(labels),
        )
        with isobit.using(threads=threads):
            result = compare(repeating(ours), repeating(peer), threads, 3 * options.pairs)
        ratios.append(result.ratio)
        print(f"training step threads {threads} {result.ours * 1e3:6.2f} ms  PyTorch {result}")
    report_target("training step, lowest", min(ratios), 1.5)


def main() -> None:
    groups = {group.__name__: group for group in (maps, training)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--groups", nargs="+", choices=groups, default=list(groups))
    parser.add_argument("--threads", nargs="+", type=int, default=thread_counts())
    parser.add_argument("--pairs", type=int, default=5)
    options = parser.parse_args()
    for name in options.groups:
        groups[name](options)


if __name__ == "__main__":
    main()
