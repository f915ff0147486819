"""The correctly rounded functions on one thread: libisobit_libm beside the system's libm, and the
array forms beside NumPy's ufuncs. See docs/rounded.md."""

import argparse
import ctypes
import ctypes.util
import functools
import statistics
from collections.abc import Callable

import numpy as np
from measure import Repeat, compare_samples, loops, repeating, report_target, seconds_per_call
from numpy.typing import NDArray

import isobit
from isobit._abi.rounded import Rounded
from isobit._arrays import precision_of

COUNT = 32768
SAMPLE_SECONDS = 0.001
# fmt: off
RANGES = {
    "exp": (-20, 20), "exp2": (-20, 20), "exp10": (-9, 9), "expm1": (-3, 3),
    "log": (0, 100), "log2": (0, 100), "log10": (0, 100), "log1p": (-0.9, 9),
    "sin": (-9, 9), "cos": (-9, 9), "tan": (-9, 9),
    "asin": (-1, 1), "acos": (-1, 1), "atan": (-4, 4),
    "sinh": (-6, 6), "cosh": (-6, 6), "tanh": (-4, 4),
    "asinh": (-6, 6), "acosh": (1, 9), "atanh": (-1, 1),
    "cbrt": (-99, 99), "erf": (-4, 4), "erfc": (-2, 8), "lgamma": (0, 40), "tgamma": (0, 30),
    "pow": (0, 9), "hypot": (-9, 9), "atan2": (-9, 9),
}
# fmt: on
UFUNCS = {"pow": "power", "atan2": "arctan2"} | {
    f"a{it}": f"arc{it}" for it in ("sin", "cos", "tan", "sinh", "cosh", "tanh")
}

Arrays = list[NDArray[np.floating]]


def scalar_sides(name: str, arrays: Arrays) -> tuple[Repeat, Repeat]:
    bits = 8 * arrays[0].itemsize
    loop = loops()[f"repeat_libm_f{bits}"]
    loop.argtypes = [ctypes.c_void_p] * 4 + [ctypes.c_int64] * 2

    def side(path: object) -> Repeat:
        function = ctypes.CDLL(str(path))[name + "f" * (bits == 32)]
        return functools.partial(loop, function, *(it.ctypes.data for it in arrays), COUNT)

    ours = isobit.native.get_library_path().with_name("libisobit_libm.so.0")
    return side(ours), side(ctypes.util.find_library("m"))


def array_sides(name: str, arrays: Arrays) -> tuple[Repeat, Repeat] | None:
    """Ours is the call that NumPy's loops make under `isobit exec`."""
    if not (ufunc := getattr(np, UFUNCS.get(name, name), None)):
        return None
    a, b, y = (it.ctypes.data for it in arrays)
    size, run = arrays[0].itemsize, isobit.native.get_function("isobit_rounded_run")
    runs = a, size, b if ufunc.nin == 2 else None, size, y, size
    ours = functools.partial(
        run, Rounded[name.upper()], precision_of(arrays[0].dtype), COUNT, *runs, None
    )
    return repeating(ours), repeating(functools.partial(ufunc, *arrays[: ufunc.nin], arrays[2]))


def short_sampler(repeat: Repeat) -> Callable[[], float]:
    count = 1 + int(SAMPLE_SECONDS / min(seconds_per_call(repeat, 1) for _ in range(2)))
    return functools.partial(seconds_per_call, repeat, count)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--forms", nargs="+", default=["scalar", "array"], choices=["scalar", "array"])
    parser.add_argument("--only", nargs="+", default=list(RANGES), choices=list(RANGES))
    parser.add_argument("--pairs", type=int, default=7)
    options = parser.parse_args()
    for form in options.forms:
        print(f"{form}: ratio (quartiles), then ns an element for isobit and the peer; f32, f64")
        ratios: dict[str, list[float]] = {"float32": [], "float64": []}
        for name in options.only:
            cells = []
            for dtype, found in ratios.items():
                arrays = list(np.random.default_rng(0).uniform(*RANGES[name], (3, COUNT)).astype(dtype))
                if sides := (scalar_sides if form == "scalar" else array_sides)(name, arrays):
                    it = compare_samples(short_sampler(sides[0]), short_sampler(sides[1]), options.pairs)
                    found.append(it.ratio)
                    cells.append(f"{it} {it.ours * 1e9 / COUNT:6.2f} {it.peer * 1e9 / COUNT:6.2f}")
            if cells:
                print(f"{name:7}", *cells, sep="   ")
        if not all(ratios.values()):
            continue
        last = isobit.last_run()
        target = 0.8 if form == "scalar" else 0.6 if last and last.isa == "avx512" else 1.2
        for dtype, found in ratios.items():
            report_target(f"{form} {dtype}, geometric mean", statistics.geometric_mean(found), target)


if __name__ == "__main__":
    with isobit.using(threads=1):
        main()
