"""Single routines of the drop-in beside those of NumPy's OpenBLAS and of MKL, each called in a loop
in C. A ratio is the faster peer's time by ours, so a call that costs twice as much shows as 0.50.
See docs/dropin.md."""

import argparse
import ctypes
import itertools
import os
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import threadpoolctl
from measure import loops, report_target, seconds_per_call, wait_until_idle

from isobit import native
from isobit._types import HostArray

TYPES = {"s": np.float32, "d": np.float64, "c": np.complex64, "z": np.complex128}
# Names by type, and arguments: letters, the size n, the increment i, the factors 0, 1 and f (whose
# powers stay near 1), the matrices a and c, the identity t, and the vectors x and y.
LEVEL_1 = {
    "dot": ("sdot ddot cdotc zdotc", "n x i y i"),
    "axpy": ("?axpy", "n f x i y i"),
    "scal": ("?scal", "n f y i"),
    "copy": ("?copy", "n x i y i"),
    "swap": ("?swap", "n x i y i"),
    "rot": ("srot drot csrot zdrot", "n x i y i 0 1"),
    "nrm2": ("snrm2 dnrm2 scnrm2 dznrm2", "n x i"),
    "asum": ("sasum dasum scasum dzasum", "n x i"),
    "iamax": ("i?amax", "n x i"),
}
LEVEL_2 = {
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
}
LEVEL_3 = {
    "gemm-NN": ("?gemm", "N N n n n 1 a n t n 0 c n"),
    "gemm-TN": ("?gemm", "T N n n n 1 a n t n 0 c n"),
    "gemm-NT": ("?gemm", "N T n n n 1 a n t n 0 c n"),
    "syrk": ("?syrk", "L T n n 1 a n 0 c n"),
    "herk": ("ssyrk dsyrk cherk zherk", "U N n n 1 a n 0 c n"),
    "syr2k": ("ssyr2k dsyr2k cher2k zher2k", "L N n n 1 a n t n 0 c n"),
    "symm": ("ssymm dsymm chemm zhemm", "L L n n 1 a n t n 0 c n"),
    "trmm-L": ("?trmm", "L L N N n n 1 t n c n"),
    "trmm-R": ("?trmm", "R U N N n n 1 t n c n"),
    "trsm-L": ("?trsm", "L L N N n n 1 t n c n"),
    "trsm-R": ("?trsm", "R L T N n n 1 t n c n"),
}
# Each call gets a fresh general matrix g or positive one h, with a right side b. p holds pivots, w
# is any other output, and l a workspace's length. The real types lack what starts with a plus, and
# the complex ones what starts with a minus.
LAPACK = {
    "gesv": ("?gesv", "n i g n w b n w"),
    "getrf": ("?getrf", "n n g n w w"),
    "getrs": ("?getrs", "N n i t n p y n w"),
    "getri": ("?getri", "n h n p w l w"),
    "gecon": ("?gecon", "O n h n 1 w w w w"),
    "potrf": ("?potrf", "L n h n w"),
    "potrs": ("?potrs", "L n i t n y n w"),
    "trtrs": ("?trtrs", "L N N n i t n y n w"),
    "trtri": ("?trtri", "L N n h n w"),
    "sysv": ("?sysv", "L n i g n w b n w l w"),
    "geqrf": ("?geqrf", "n n g n w w l w"),
    "orgqr": ("sorgqr dorgqr cungqr zungqr", "n n n g n x w l w"),
    "gelsd": ("?gelsd", "n n i g n b n w f w w l +w w w"),
    "syevd": ("ssyevd dsyevd cheevd zheevd", "V L n h n w w l +w +l w l w"),
    "gesdd": ("?gesdd", "S n n g n w w n w n w l +w w w"),
    "geev": ("?geev", "N V n g n w -w w n w n w l +w w"),
}
ROUTINES = LEVEL_1 | LEVEL_2 | LEVEL_3 | LAPACK
GROUPS = {  # the starts of routines' names, and sizes
    "tiny": ((*LEVEL_1, *LEVEL_2, *LEVEL_3), [3, 8, 16, 32]),
    "tiny-lapack": (tuple(LAPACK), [2, 3, 8, 16]),
    "level1": (("axpy", "nrm2"), [1000, 30_000, 2_000_000]),
    "level2": (("gemv", "symv", "ger", "trsv"), [100, 500, 2000]),
    "level3": (tuple(LEVEL_3), [64, 200, 600]),
}
WORKSPACE = 20_000


def make_operand(word: str, n: int, dtype: type) -> HostArray:
    rng = np.random.default_rng(0)
    if word.isupper():
        return np.array([ord(word)], np.uint8)
    if word in "nil":
        return np.array([{"n": n, "i": 1, "l": WORKSPACE}[word]], np.int64)
    if word in "01f":
        return np.array([-1 if word == "f" else int(word)], dtype)
    if word == "p":
        return np.arange(1, n + 1, dtype=np.int64)
    if word in "wb":
        return np.zeros(2 * WORKSPACE, dtype)
    if word == "t":
        return np.eye(n, dtype=dtype)
    if word in "gh":
        re, im = rng.uniform(-1, 1, (2, n + 1, n))
        values = re + 1j * im if np.dtype(dtype).kind == "c" else re
        return np.asarray(values + (word == "h") * 2 * n * np.eye(n + 1, n), dtype)
    return rng.uniform(1, 2, n if word in "xy" else n * n).astype(dtype)


class Call(ctypes.Structure):
    """`fortran_call` of loops.c."""

    _fields_ = (
        ("function", ctypes.c_void_p),
        ("arguments", ctypes.c_void_p * 16),
        ("argument_count", ctypes.c_size_t),
        ("overwritten", ctypes.c_void_p),
        ("original", ctypes.c_void_p),
        ("bytes", ctypes.c_size_t),
    )


def make_call(routine: str, letter: str, n: int) -> tuple[Call, list[HostArray]]:
    """A call without its function, and the arrays that it points at."""
    absent = "+" if letter in "sd" else "-"
    words = [word[-1] for word in ROUTINES[routine][1].split() if word[0] != absent]
    arrays = [make_operand(word, n, TYPES[letter]) for word in words]
    call = Call(argument_count=len(words))
    for position, word in enumerate(words):
        if word in "gh":
            fresh = arrays[position]
            arrays.append(fresh.copy())
            call.overwritten, call.original = fresh.ctypes.data, arrays[-1].ctypes.data
            call.bytes = fresh.nbytes
        call.arguments[position] = (fresh[n] if word == "b" else arrays[position]).ctypes.data
    return call, arrays


def make_sampler(function: Any, given: Call, options: argparse.Namespace) -> Callable[[], float]:
    call = Call.from_buffer_copy(given)
    call.function = ctypes.cast(function, ctypes.c_void_p)

    def repeat(count: int) -> None:
        loops().repeat_fortran(ctypes.byref(call), ctypes.c_int64(count))

    repeat(count := 1)
    while seconds_per_call(repeat, count) * count < options.seconds / 2:
        count *= 3

    def sample() -> float:
        if options.threads > 1:
            wait_until_idle()
            repeat(count)
        return seconds_per_call(repeat, count)

    return sample


def measure(samplers: list[Callable[[], float]], rounds: int) -> tuple[float, list[float]]:
    """The time of the first, which is ours, and the ratio to each other."""
    times = np.empty((rounds, len(samplers)))
    for turn in range(rounds):
        for side in np.roll(range(len(samplers)), turn):
            times[turn, side] = samplers[side]()
    return float(np.median(times[:, 0])), np.median(times[:, 1:] / times[:, :1], axis=0).tolist()


def open_libraries(options: argparse.Namespace) -> list[tuple[ctypes.CDLL, str]]:
    """Ours and the peers, each with the pattern of its names with 64-bit integers."""
    (openblas,) = (Path(np.__file__).parents[1] / "numpy.libs").glob("libscipy_openblas*")
    paths = native.get_library_path().with_name("libisobit_blas.so.0"), openblas
    libraries = [(ctypes.CDLL(str(path)), "scipy_{}_64_") for path in paths]
    if options.mkl:
        os.environ["MKL_THREADING_LAYER"] = "GNU" if options.threads > 1 else "SEQUENTIAL"
        ctypes.CDLL("libgomp.so.1", ctypes.RTLD_GLOBAL)
        libraries.append((ctypes.CDLL(options.mkl), "{}_64"))
    threadpoolctl.threadpool_limits(options.threads)
    return libraries


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("group", choices=GROUPS)
    parser.add_argument("--routines", nargs="+", help="or the starts of their names")
    parser.add_argument("--types", default="sdcz")
    parser.add_argument("--sizes", nargs="+", type=int)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--mkl", help="the path of libmkl_rt, from `pip install mkl`")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.001, help="of a sample")
    options = parser.parse_args()
    starts, sizes = GROUPS[options.group]
    libraries = open_libraries(options)

    ratios = []
    for routine, letter in itertools.product(ROUTINES, options.types):
        if not routine.startswith(tuple(options.routines or starts)):
            continue
        names = ROUTINES[routine][0].replace("?", letter).split()
        name = names["sdcz".index(letter) % len(names)]
        sides = libraries[:2] if name.endswith("dotc") else libraries  # MKL's takes its result
        print(f"{routine:8}{letter}", end="")
        for n in options.sizes or sizes:
            call, _arrays = make_call(routine, letter, n)
            samplers = [make_sampler(it[form.format(name)], call, options) for it, form in sides]
            seconds, found = measure(samplers, options.rounds)
            ratios.append(min(found))
            print(f" |{n:>4}: {seconds * 1e9:7.0f} ns", *(f"{it:5.2f}" for it in found), end="")
        print(flush=True)
    print(f"geometric mean {statistics.geometric_mean(ratios):.2f}")
    report_target("lowest", min(ratios), 0.5 if options.group.startswith("tiny") else 0.8)


if __name__ == "__main__":
    main()
