"""The correctly rounded functions on one thread: libisobit_libm beside the system's libm, and the
array forms beside NumPy's ufuncs. See docs/rounded.md."""

import argparse
import ctypes
import ctypes.util
import functools
import statistics
from collections.abc import Callable
from typing import Any

import numpy as np
from measure import Repeat, compare_samples, loops, repeating, report_target, seconds_per_call
from numpy.typing import NDArray

import isobit
from isobit._abi.rounded import Rounded
from isobit._arrays import precision_of
from isobit._library import get_function, get_library_path

COUNT = 32768
SAMPLE_SECONDS = 0.001
Ranges = dict[str, tuple[float, float]]
# fmt: off
RANGES: Ranges = {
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
COMPLEX_RANGES: Ranges = dict.fromkeys(
    ["exp", "log", "sqrt", "pow", "sin", "tanh", "asin"], (-4, 4)
)
UFUNCS = {"pow": "power", "atan2": "arctan2"} | {
    f"a{it}": f"arc{it}" for it in ("sin", "cos", "tan", "sinh", "cosh", "tanh")
}

Arrays = list[NDArray[np.inexact[Any]]]
Sides = tuple[Repeat, Repeat] | None


def scalar_sides(name: str, arrays: Arrays) -> Sides:
    bits = 8 * arrays[0].itemsize
    loop = loops()[f"repeat_libm_f{bits}"]
    loop.argtypes = [ctypes.c_void_p] * 4 + [ctypes.c_int64] * 2

    def side(path: object) -> Repeat:
        function = ctypes.CDLL(str(path))[name + "f" * (bits == 32)]
        return functools.partial(loop, function, *(it.ctypes.data for it in arrays), COUNT)

    ours = get_library_path().with_name("libisobit_libm.so.0")
    return side(ours), side(ctypes.util.find_library("m"))


def array_sides(name: str, arrays: Arrays) -> Sides:
    """Ours is the call that NumPy's loops make under `isobit exec`."""
    if not (ufunc := getattr(np, UFUNCS.get(name, name), None)):
        return None
    a, b, y = (it.ctypes.data for it in arrays)
    size, run = arrays[0].itemsize, get_function("isobit_rounded_run")
    runs = a, size, b if ufunc.nin == 2 else None, size, y, size
    ours = functools.partial(
        run, Rounded[name.upper()], precision_of(arrays[0].dtype), COUNT, *runs, None
    )
    return repeating(ours), repeating(functools.partial(ufunc, *arrays[: ufunc.nin], arrays[2]))


def short_sampler(repeat: Repeat) -> Callable[[], float]:
    count = 1 + int(SAMPLE_SECONDS / min(seconds_per_call(repeat, 1) for _ in range(2)))
    return functools.partial(seconds_per_call, repeat, count)


FORMS = {
    "scalar": (scalar_sides, RANGES, ("float32", "float64")),
    "array": (array_sides, RANGES, ("float32", "float64")),
    "complex": (array_sides, COMPLEX_RANGES, ("complex64", "complex128")),
}


def operands(span: tuple[float, float], dtype: str, seed: int) -> Arrays:
    """Two arguments, and an output."""
    real, imag = np.random.default_rng(seed).uniform(*span, (2, 3, COUNT))
    return list((real + 1j * imag if "complex" in dtype else real).astype(dtype))


def compare_form(form: str, options: argparse.Namespace) -> None:
    sides_of, ranges, dtypes = FORMS[form]
    print(f"{form}: ratio (quartiles), then ns an element for isobit and the peer;", *dtypes)
    ratios: dict[str, list[float]] = {it: [] for it in dtypes}
    for name in (it for it in ranges if it in (options.only or ranges)):
        cells = []
        for dtype, found in ratios.items():
            arrays = operands(ranges[name], dtype, options.seed)
            if sides := sides_of(name, arrays):
                ours, peer = map(short_sampler, sides)
                it = compare_samples(ours, peer, options.pairs)
                found.append(it.ratio)
                cells.append(f"{it} {it.ours * 1e9 / COUNT:6.2f} {it.peer * 1e9 / COUNT:6.2f}")
        if cells:
            print(f"{name:7}", *cells, sep="   ")
    last = isobit.last_run()
    target = 0.8 if form == "scalar" else 0.6 if last and last.isa == "avx512" else 1.2
    for dtype, found in ratios.items():
        if found:
            mean = statistics.geometric_mean(found)
            report_target(f"{form} {dtype}, geometric mean", mean, target)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--forms", nargs="+", default=list(FORMS), choices=list(FORMS))
    parser.add_argument("--only", nargs="+", choices=list(RANGES | COMPLEX_RANGES))
    parser.add_argument("--pairs", type=int, default=7)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for form in options.forms:
        compare_form(form, options)


if __name__ == "__main__":
    with isobit.using(threads=1):
        main()
