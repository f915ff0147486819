"""Everyday dense work that no kernel was tuned for, beside the fastest of NumPy (OpenBLAS), PyTorch
(MKL, oneDNN) and ONNX Runtime on each case. Each group has fixed cases and seeded random ones."""

import argparse
import re
import statistics
from collections import defaultdict

import array_cases
import network_cases
import numpy as np
import onnxruntime
import torch
from cases import Case
from measure import compare, repeating, report_target, sampler, thread_counts
from threadpoolctl import threadpool_limits

import isobit

GROUPS = array_cases.GROUPS | network_cases.GROUPS


def measure(case: Case, threads: int, pairs: int) -> float:
    """One sample of each peer picks the two that get a paired comparison, if they are close."""
    peers = {name: repeating(call) for name, call in case.peers.items()}
    times = {name: sampler(repeat, threads > 1)() for name, repeat in peers.items()}
    close = [
        it
        for it in sorted(times, key=times.__getitem__)[:2]
        if times[it] < 1.2 * min(times.values())
    ]
    results = {name: compare(repeating(case.ours), peers[name], threads, pairs) for name in close}
    name = min(results, key=lambda it: results[it].ratio)
    best = results[name]
    print(f"  {case.name:48} {best.ours * 1e6:10.1f} us  {best}  {name}", flush=True)
    return best.ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=list(GROUPS))
    parser.add_argument("--match", default="", help="only the cases whose names have this pattern")
    parser.add_argument("--threads", nargs="+", type=int, default=thread_counts())
    parser.add_argument("--pairs", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print(f"isobit on {isobit.hardware().cpu}; NumPy {np.__version__}, PyTorch", end=" ")
    print(f"{torch.__version__}, ONNX Runtime {onnxruntime.__version__}")
    for threads in options.threads:
        torch.set_num_threads(threads)
        ratios, targets = defaultdict(list), {}
        with isobit.using(threads=threads), threadpool_limits(threads, "blas"):
            for group in options.groups:
                print(f"{group}, threads {threads}")
                for case in GROUPS[group](np.random.default_rng(options.seed), threads):
                    if re.search(options.match, case.name):
                        ratios[case.row].append(measure(case, threads, options.pairs))
                        targets[case.row] = case.target
        for row, all_ratios in ratios.items():
            span = f"{min(all_ratios):.2f} to {max(all_ratios):.2f}"
            name = f"{row}, threads {threads}, mean of {len(all_ratios)} from {span}"
            report_target(name, statistics.geometric_mean(all_ratios), targets[row])


if __name__ == "__main__":
    main()
