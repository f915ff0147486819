"""`isobit gpr` beside gprMax: the whole command, on the same input file and as many threads.

python bench/gpr.py [--only CASE...] [--threads N] [--pairs N] [--seed N]
"""

import argparse
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np


def scan(rng: random.Random) -> str:
    """The size of gprMax's own B-scan example."""
    x, y = rng.uniform(0.1, 0.14), rng.uniform(0.06, 0.1)
    return f"""
#domain: 0.24 0.21 inf
#dx_dy_dz: 0.002 0.002 0.002
#time_window: 3e-9
#material: {rng.uniform(4, 7)} 0.002 1 0 soil
#waveform: ricker 1 1.5e9 pulse
#hertzian_dipole: z 0.04 0.17 inf pulse
#rx: 0.08 0.17 inf
#src_steps: 0.002 0 0
#rx_steps: 0.002 0 0
#box: 0 0 0 0.24 0.17 inf soil
#cylinder: {x} {y} 0 {x} {y} inf 0.01 pec
"""


def half_space(rng: random.Random) -> str:
    x, y, z = (0.002 * rng.randrange(110, 130) for _ in range(3))
    return f"""
#domain: {x} {y} {z}
#dx_dy_dz: 0.002 0.002 0.002
#time_window: 3e-9
#material: {rng.uniform(4, 7)} 0.002 1 0 soil
#waveform: ricker 1 1.5e9 pulse
#hertzian_dipole: y 0.09 0.12 0.17 pulse
#rx: 0.13 0.12 0.17
#box: 0 0 0 {x} {y} 0.17 soil
#sphere: 0.11 0.12 0.1 0.02 pec
"""


CASES = {"scan": (scan, 60), "half-space": (half_space, 1)}


def measure(words: list[str], threads: int) -> tuple[float, float]:
    """The seconds, and the peak memory in MB."""
    variables = {
        "ISOBIT_THREADS": str(threads),
        "OMP_NUM_THREADS": str(threads),
        "ISOBIT_PYTHON": sys.executable,
    }
    start = time.perf_counter()
    with subprocess.Popen(words, env=os.environ | variables, stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{words} failed")
    return time.perf_counter() - start, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def last_traces(path: Path, count: int) -> "np.typing.NDArray[np.float64]":
    with h5py.File(path.with_name(f"{path.stem}{count if count > 1 else ''}.h5")) as file:
        return np.array([file["rxs/rx1"][f"E{axis}"] for axis in "xyz"], float)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--pairs", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    built = Path(__file__).parents[1] / "build" / "release" / "bin" / "isobit"
    commands = (
        [sys.executable, "-m", "gprMax", "--hide-progress-bars"],
        [shutil.which(built) or "isobit", "gpr"],
    )
    print(
        "| Case | gprMax: s, MB | isobit: s, MB | Ratio (range) | Error of E "
        "|\n|---|---|---|---|---|"
    )
    for name in options.only:
        describe, count = CASES[name]
        with tempfile.TemporaryDirectory() as folder:
            paths = Path(folder, "peer.in"), Path(folder, "own.in")
            for path in paths:
                path.write_text(
                    f"#omp_threads: {options.threads}" + describe(random.Random(options.seed))
                )
            runs = [
                [*words, str(path), "-n", str(count)]
                for words, path in zip(commands, paths, strict=True)
            ]
            pairs = [
                [measure(words, options.threads) for words in runs] for _ in range(options.pairs)
            ]
            theirs, ours = (last_traces(path, count) for path in paths)
        ratios = [peer[0] / own[0] for peer, own in pairs]
        medians = " | ".join(
            f"{seconds:.2f}, {memory:.0f}" for seconds, memory in np.median(pairs, axis=0)
        )
        spread = f"{statistics.median(ratios):.1f} ({min(ratios):.1f} to {max(ratios):.1f})"
        print(
            f"| {name} | {medians} | {spread} | "
            f"{np.linalg.norm(ours - theirs) / np.linalg.norm(theirs):.1e} |"
        )


if __name__ == "__main__":
    main()
