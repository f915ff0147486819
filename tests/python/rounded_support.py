"""MPFR's answers for the correctly rounded functions, seeded arguments to try them on, and the
ways to call them."""

import ctypes
import functools
import math
from typing import NamedTuple

import gmpy2
import numpy as np
from support import BUILD

import isobit
from isobit import rounded
from isobit._abi.rounded import Rounded
from isobit._arrays import precision_of
from isobit._library import check, get_function

LIBM, SYSTEM_LIBM = BUILD / "lib" / "libisobit_libm.so.0", "libm.so.6"
DIVIDE_BY_ZERO, OVERFLOW, UNDERFLOW, INVALID = 1, 2, 4, 8

BINARY = ("pow", "hypot", "atan2")
# By C's names: where each is most used, and a function that nearly inverts it.
ORDINARY = {
    "exp": (-20, 20, "log"),
    "exp2": (-20, 20, "log2"),
    "exp10": (-9, 9, "log10"),
    "expm1": (-3, 3, "log1p"),
    "log": (0, 4, "exp"),
    "log2": (0, 4, "exp2"),
    "log10": (0, 4, "exp10"),
    "log1p": (-1, 3, "expm1"),
    "sqrt": (0, 9, "square"),
    "cbrt": (-9, 9, None),
    "sin": (-9, 9, "asin"),
    "cos": (-9, 9, "acos"),
    "tan": (-9, 9, "atan"),
    "asin": (-1, 1, "sin"),
    "acos": (-1, 1, "cos"),
    "atan": (-4, 4, "tan"),
    "sinh": (-6, 6, "asinh"),
    "cosh": (-6, 6, "acosh"),
    "tanh": (-4, 4, "atanh"),
    "asinh": (-6, 6, "sinh"),
    "acosh": (1, 6, "cosh"),
    "atanh": (-1, 1, "tanh"),
    "erf": (-6, 6, None),
    "erfc": (-6, 28, None),
    "lgamma": (-20, 40, None),
    "tgamma": (-40, 40, None),
    "pow": (0, 9, None),
    "hypot": (-9, 9, None),
    "atan2": (-9, 9, None),
}
COMPLEX = (
    *("exp", "log", "log10", "sqrt", "sin", "cos", "tan", "asin", "acos", "atan"),
    *("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
)
_MPFR = {"lgamma": lambda x: gmpy2.lgamma(x)[0], "tgamma": gmpy2.gamma, "pow": lambda x, y: x**y}


def ours(name):
    return getattr(rounded, {"lgamma": "gammaln", "tgamma": "gamma"}.get(name, name))


def paths():
    """The settings that reach each set of kernels on this machine."""
    fused = [it for it in isobit.hardware().isas if it in ("avx2", "avx512", "neon")]
    return [{"backend": "reference"}, *({"isa": it} for it in fused)]


def run_function(name, *arrays, out=None):
    """By `isobit_rounded_run`: the results, and the exceptions."""
    out, raised = np.empty_like(arrays[0]) if out is None else out, ctypes.c_uint32()
    a, b, y = [
        (None, 0) if it is None else (it.ctypes.data, it.strides[0])
        for it in (*[*arrays, None][:2], out)
    ]
    head = Rounded[name.upper()], precision_of(out.dtype), out.size
    check(get_function("isobit_rounded_run")(*head, *a, *b, *y, raised))
    return out, raised.value


@functools.cache
def _library(path):
    return ctypes.CDLL(str(path))


def probe(name, *arguments):
    """Calls a function of tests/rounded."""

    def converted(it):
        if isinstance(it, np.ndarray):
            return ctypes.c_void_p(it.ctypes.data)
        return ctypes.c_int64(it) if isinstance(it, int) else it

    _library(BUILD / "lib" / "librounded_probes.so")[f"probe_{name}"](*map(converted, arguments))


def libm_function(library, name, dtype):
    dtype = np.dtype(dtype)
    return _library(library)["c" * (dtype.kind == "c") + name + "f" * (dtype.char in "fF")]


class Calls(NamedTuple):
    results: np.ndarray
    exceptions: np.ndarray
    errors: np.ndarray


def call_libm(library, name, *arrays, mode=0):
    """`mode` rounds to nearest, up, down or towards zero."""
    x, y = np.ascontiguousarray(arrays[0]), np.ascontiguousarray(arrays[-1])
    calls = Calls(np.empty_like(x), np.empty(x.size, np.int32), np.empty(x.size, np.int32))
    probe(f"calls_{x.dtype}", libm_function(library, name, x.dtype), mode, x.size, x, y, *calls)
    return calls


def mpfr_function(name):
    return _MPFR.get(name) or getattr(gmpy2, name)


def exact(name, *arrays):
    """MPFR's results, rounded once to the arrays' type, subnormals included."""
    dtype, function = arrays[0].dtype, mpfr_function(name)
    with gmpy2.context(gmpy2.ieee(8 * dtype.itemsize)):
        columns = [map(gmpy2.mpfr, it.tolist()) for it in arrays]
        return np.array([float(it) for it in map(function, *columns)], dtype)


def neighbours(values, dtype, reach=2):
    with np.errstate(over="ignore"):
        bits = np.array(values, dtype).view(f"i{np.dtype(dtype).itemsize}")
    return np.add.outer(bits, np.arange(-reach, reach + 1, dtype=bits.dtype)).view(dtype).ravel()


def specials(dtype):
    info = np.finfo(dtype)
    sizes = [0, info.smallest_subnormal, info.smallest_normal, 0.5, 1, 2, 3, 2.0**30, info.max]
    return np.array([math.nan, math.inf, -math.inf, *sizes, *(-float(it) for it in sizes)], dtype)


def edges(dtype):
    """Where a method, a table's row or the result's class changes."""
    info = np.finfo(dtype)
    logs = [
        math.log(info.max),
        info.minexp * math.log(2),
        (info.minexp - info.nmant - 1) * math.log(2),
    ]
    sizes = [it / math.log(base) for it in logs for base in (2, math.e, 10)]
    sizes += [logs[0] + math.log(2), 171.6243769563027, 35.0401, 26.54325845425098, 27.2260171]
    sizes += [9.1945, 10.0542, 2.4570247382208006, 2.7476826467274127, 87, 88, 500, 600, 708]
    sizes += [2.0**it for it in (-200, -126, -70, -60, -54, -53, -27, -26, -12, 36, 42, 52, 200)]
    sizes += [it / 32 for it in range(1, 70)] + list(range(3, 42)) + [10.0**it for it in range(23)]
    sizes += [it * math.pi / 2 for it in (1, 2, 3, 29, 2**20)] + [6381956970095103 * 2.0**797]
    return neighbours([*sizes, *(-it for it in sizes)], dtype, 1)


def scattered(name, dtype, count, random):
    """Ordinary arguments, those near 0 and 1, of every moderate size, and of any bits."""
    low, high, _ = ORDINARY[name]
    signs = random.choice([-1.0, 1.0], count)
    small = signs * 2.0 ** random.uniform(-np.finfo(dtype).nmant - 9, 0, count)
    parts = random.uniform(low, high, 2 * count), small, 1 + small[::-1]
    wide = signs * 2.0 ** random.uniform(0, 11, count), signs * 2.0 ** random.uniform(11, 60, count)
    anything = np.frombuffer(random.bytes(count * np.dtype(dtype).itemsize), dtype)
    return np.concatenate([np.concatenate([*parts, *wide]).astype(dtype), anything])


def near_halfway(name, dtype, count, random):
    """Arguments whose results lie very near the middle of two numbers. Where a function is flat,
    many arguments share a result, and the inverse of such a middle is one of them."""
    inverse, digits = ORDINARY[name][2], np.finfo(dtype).nmant + 1
    if not inverse:
        return np.empty(0, dtype)
    small = random.choice([-1.0, 1.0], count) * 2.0 ** random.uniform(-digits, -8, count)
    starts = np.concatenate([small, 1 / small, np.abs(small) ** 0.5, -np.log(np.abs(small)) / 2])
    results = exact(name, starts.astype(dtype))
    results = results[np.isfinite(results)]
    with gmpy2.context(precision=200):
        above = np.nextafter(results, dtype(np.inf)).tolist()
        middles = [(gmpy2.mpfr(a) + b) / 2 for a, b in zip(results.tolist(), above, strict=True)]
        found = neighbours([float(mpfr_function(inverse)(it)) for it in middles], dtype, 1)
    # With few digits, the leading terms of a series end exactly at such a middle.
    short = np.ldexp(
        random.integers(1, 64, 4 * count), random.integers(-digits - 6, -12, 4 * count)
    )
    return np.concatenate([found, np.concatenate([short, -short, 1 + short]).astype(dtype)])


def ties(name, dtype, count, random):
    """Pairs of arguments whose results are, or nearly are, exactly between two numbers."""
    info = np.finfo(dtype)
    digits, lowest = info.nmant + 1, info.minexp - info.nmant
    if name == "pow":
        n = random.integers(2, 9, count)
        base = np.floor(2 ** ((digits + random.random(count)) / n) / 2) * 2 + 1
        odd = 2.0 * random.integers(1, 9, count) + 1
        x = [base, -base, base**2, np.ldexp(odd, (lowest - 1) // n), [2, 0.5, 4]]
        y = [n, n, n / 2, n, [lowest - 1, 1 - lowest, (lowest - 1) / 2]]
    elif name == "hypot":  # Pythagorean triples whose longest side has one digit too many
        m = random.integers(int(2 ** (digits / 2) * 0.85), int(2 ** (digits / 2)), count)
        n = (m * random.uniform(0.4, 0.5, count)).astype(int) // 2 * 2 + (m + 1) % 2
        x, y = [m * m - n * n, m * m], [2 * m * n, m]
    else:
        x = [np.ldexp(2.0 * random.integers(0, 99, count) + 1, lowest + 9)]
        y = [np.full(count, 1024)]
    return [np.concatenate(it).astype(dtype) for it in (x, y)]


def arguments(name, dtype, count, seed=0):
    """A list of one array or two."""
    random = np.random.default_rng([seed, list(ORDINARY).index(name)])
    x = scattered(name, dtype, count, random)
    with np.errstate(all="ignore"):
        if name not in BINARY:
            hard = near_halfway(name, dtype, count // 4, random)
            return [np.concatenate([specials(dtype), edges(dtype), x, hard])]
        y = scattered(name, dtype, count, random)
        pairs = [it.ravel() for it in np.meshgrid(specials(dtype), specials(dtype))]
        groups = [pairs, (x, y), (x, random.permutation(y)), ties(name, dtype, count // 4, random)]
        if name == "pow":  # results of every size, and negative bases
            logs = random.uniform(-1.06, 1.01, x.size) * math.log(np.finfo(dtype).max)
            groups += [(abs(x), (logs / np.log(abs(x))).astype(dtype)), (-x, np.rint(y))]
    return [np.concatenate(it) for it in zip(*groups, strict=True)]


@functools.cache
def answered(name, dtype, count=200, seed=0):
    """Arguments, and MPFR's results."""
    arrays = arguments(name, dtype, count, seed)
    return arrays, exact(name, *arrays)


def assert_none(wrong, what, *arrays):
    shown = [[it[i].item() for it in arrays] for i in np.flatnonzero(wrong)[:6]]
    assert not shown, f"{what}, in {wrong.sum()} cases such as {shown}"


def differ(got, expected):
    """In their bits, but for those of a NaN."""
    bits = f"u{got.itemsize}"
    return (got.view(bits) != expected.view(bits)) & ~(np.isnan(got) & np.isnan(expected))


def assert_correct(name, arrays, got, expected):
    assert_none(differ(got, expected), f"{name} is wrong", *arrays, got, expected)
