"""Single routines of the drop-in beside those of NumPy's OpenBLAS, each called in a loop in C.
A ratio is OpenBLAS's time by ours, so a tiny call that costs twice as much shows as 0.50."""

import argparse
import ctypes
import itertools
import statistics
from collections.abc import Callable
from pathlib import Path

import numpy as np
import threadpoolctl
from measure import compare_samples, loops, seconds_per_call, wait_until_idle

from isobit import native

TYPES = {"s": np.float32, "d": np.float64, "c": np.complex64, "z": np.complex128}
# Names by type, and arguments: letters, the size n, the increment i, the factors 0, 1 and f (whose
# powers stay near 1), matrices, and vectors. The triangles are so near the identity that x lasts.
ROUTINES = {
    "dot": ("sdot ddot cdotc zdotc", "n x i y i"),
    "axpy": ("?axpy", "n f x i y i"),
    "scal": ("?scal", "n f y i"),
    "copy": ("?copy", "n x i y i"),
    "swap": ("?swap", "n x i y i"),
    "rot": ("srot drot csrot zdrot", "n x i y i 0 1"),
    "nrm2": ("snrm2 dnrm2 scnrm2 dznrm2", "n x i"),
    "asum": ("sasum dasum scasum dzasum", "n x i"),
    "iamax": ("i?amax", "n x i"),
    "gemv-N": ("?gemv", "N n n 1 a n x i 0 y i"),
    "gemv-T": ("?gemv", "T n n 1 a n x i 0 y i"),
    "symv-L": ("ssymv dsymv chemv zhemv", "L n 1 a n x i 0 y i"),
    "symv-U": ("ssymv dsymv chemv zhemv", "U n 1 a n x i 0 y i"),
    "ger": ("sger dger cgerc zgerc", "n n f x i y i a n"),
    "syr": ("ssyr dsyr cher zher", "L n f x i a n"),
    "trmv": ("?trmv", "L N N n t n y i"),
    "trsv-LN": ("?trsv", "L N N n t n y i"),
    "trsv-UN": ("?trsv", "U N N n t n y i"),
    "trsv-LT": ("?trsv", "L T N n t n y i"),
    "trsv-UT": ("?trsv", "U T N n t n y i"),
    "gemm-NN": ("?gemm", "N N n n n 1 a n t n 0 c n"),
    "gemm-TN": ("?gemm", "T N n n n 1 a n t n 0 c n"),
    "gemm-NT": ("?gemm", "N T n n n 1 a n t n 0 c n"),
    "syrk": ("?syrk", "L T n n 1 a n 0 c n"),
    "trsm": ("?trsm", "L L N N n n 1 t n c n"),
}
LEVEL_1 = list(ROUTINES)[: list(ROUTINES).index("gemv-N")]
TUNED = ("axpy", "nrm2", "gemv", "symv", "ger", "trsv")
TINY, LENGTHS, ORDERS = [3, 8, 16, 32], [1000, 30_000, 2_000_000], [100, 500, 2000]


def make_operand(word: str, n: int, dtype: type) -> np.ndarray:
    if word.isupper():
        return np.array([ord(word)], np.uint8)
    if word in "ni":
        return np.array([n if word == "n" else 1], np.int64)
    if word in "01f":
        return np.array([-1 if word == "f" else int(word)], dtype)
    if word == "t":
        return np.eye(n, dtype=dtype)
    return np.random.default_rng(0).uniform(1, 2, n if word in "xy" else n * n).astype(dtype)


def make_sampler(
    function: object, operands: list[np.ndarray], threads: int, seconds: float
) -> Callable[[], float]:
    addresses = (ctypes.c_void_p * 13)(*(it.ctypes.data for it in operands))

    def repeat(count: int) -> None:
        loops().repeat_fortran(function, addresses, *map(ctypes.c_int64, (len(operands), count)))

    repeat(count := 1)
    while seconds_per_call(repeat, count) * count < seconds / 2:
        count *= 3

    def sample() -> float:
        if threads > 1:
            wait_until_idle()
            repeat(count)
        return seconds_per_call(repeat, count)

    return sample


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("group", choices=["tiny", "tuned"])
    parser.add_argument("--routines", nargs="+", help="or the starts of their names")
    parser.add_argument("--types", default="sdcz")
    parser.add_argument("--sizes", nargs="+", type=int)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--pairs", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.002, help="of a sample")
    options = parser.parse_args()
    starts = tuple(options.routines or (ROUTINES if options.group == "tiny" else TUNED))
    (peer,) = (Path(np.__file__).parents[1] / "numpy.libs").glob("libscipy_openblas*")
    paths = native.get_library_path().with_name("libisobit_blas.so.0"), peer
    libraries = [ctypes.CDLL(str(path)) for path in paths]
    threadpoolctl.threadpool_limits(options.threads)

    ratios = []
    for routine, letter in itertools.product(ROUTINES, options.types):
        if not routine.startswith(starts):
            continue
        names, words = (it.replace("?", letter).split() for it in ROUTINES[routine])
        name = names["sdcz".index(letter) % len(names)]
        usual = TINY if options.group == "tiny" else LENGTHS if routine in LEVEL_1 else ORDERS
        print(f"{routine:8}{letter}", end="")
        for n in options.sizes or usual:
            operands = [make_operand(word, n, TYPES[letter]) for word in words]
            ours, theirs = (
                make_sampler(it[f"scipy_{name}_64_"], operands, options.threads, options.seconds)
                for it in libraries
            )
            result = compare_samples(ours, theirs, options.pairs)
            ratios.append(result.ratio)
            print(f" |{n:>5}: {result.ours * 1e9:7.0f} ns {result.ratio:5.2f}", end="")
        print(flush=True)
    print(f"geometric mean {statistics.geometric_mean(ratios):.2f}, lowest {min(ratios):.2f}")


if __name__ == "__main__":
    main()
