"""NumPy's ufuncs and sorts under `isobit exec`, beside themselves without. See docs/exec.md."""

import argparse
import functools
import os
import statistics
import sys
from collections.abc import Callable

import measure
import numpy as np
from children import Child, serve, under_exec
from measure import compare_samples, report_target

import isobit

UNARY = "exp exp2 expm1 log log2 log10 log1p cbrt sin cos tan arcsin arccos arctan sinh cosh tanh"
GROUPS = {
    "functions": [
        *(f"{it} x out" for it in [*UNARY.split(), "arcsinh", "arctanh"]),
        "arccosh y out",
        *(f"{it} x y out" for it in ("power", "arctan2", "hypot")),
    ],
    "others": [
        *("multiply z w z_out", "square z z_out", "absolute z out"),
        *("exp z z_out", "log z z_out", "sqrt z z_out"),
        *("power x two out", "fmax x y out", "max x", "exp one", "exp ten"),
    ],
    "sorts": [
        *("sort x", "sort ties", "sort ten", "argsort x", "argsort ties", "argsort ten"),
        *("partition x third", "argpartition x third"),
    ],
}
NUMPY_AVX512 = "AVX512_ICL AVX512_SPR X86_V4"  # by the names of NumPy 2.4 and later


def make_call(call: str, dtype: str, length: int, seed: int) -> Callable[[], object]:
    x, y = np.random.default_rng(seed).uniform(0.01, 0.99, (2, length)).astype(dtype)
    values = {"x": x, "y": y + 1, "z": x + 1j * y, "w": y - 1j * x, "ties": np.round(x - 0.5, 2)}
    values |= {"out": x.copy(), "z_out": x + 0j, "one": x[0], "ten": x[:10]}
    values |= {"two": 2, "third": length // 3}
    function, *arguments = call.split()
    return functools.partial(getattr(np, function), *(values[it] for it in arguments))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=list(GROUPS))
    parser.add_argument("--avx2", action="store_true", help="keeps both sides from AVX-512")
    parser.add_argument("--length", type=int, default=50_000)
    parser.add_argument("--pairs", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    target = 0.6 if "avx512" in isobit.hardware().isas and not options.avx2 else 1.2
    if options.avx2:
        os.environ.update(ISOBIT_ISA="avx2", NPY_DISABLE_CPU_FEATURES=NUMPY_AVX512)
    ours, peer = Child(under_exec(), 1), Child([], 1)

    def ratio(call: str, dtype: str) -> float:
        for child in (ours, peer):
            child.start_case(call, dtype, options.length, options.seed)
        result = compare_samples(ours.sample, peer.sample, options.pairs)
        times = f"{result.ours * 1e6:9.2f} us against {result.peer * 1e6:9.2f} us"
        print(f"{dtype} {call:22}{times} {result}", flush=True)
        return result.ratio

    for group in options.groups:
        for dtype in ("float32", "float64"):
            mean = statistics.geometric_mean([ratio(it, dtype) for it in GROUPS[group]])
            if group == "functions":
                report_target(f"functions in {dtype}, geometric mean", mean, target)
    for child in (ours, peer):
        child.close()


if __name__ == "__main__":
    measure.SAMPLE_SECONDS = 0.003
    serve(make_call) if sys.argv[1:] == ["--child"] else main()
