"""Each stage of the correctly rounded functions alone, and every f32 input."""

import gmpy2
import numpy as np
import pytest
from rounded_support import (
    BINARY,
    LIBM,
    ORDINARY,
    SYSTEM_LIBM,
    answered,
    arguments,
    assert_correct,
    assert_none,
    call_libm,
    exact,
    libm_function,
    mpfr_function,
    paths,
    probe,
    run_function,
)
from support import DTYPES

import isobit
from isobit._abi.rounded import Rounded
from isobit._arrays import precision_of

pytestmark = pytest.mark.linux

CLAIM = np.dtype([(it, float) for it in ("high", "low", "error", "power", "valid")])
WIDEST_VECTOR = 8
UNARY = [it for it in ORDINARY if it not in BINARY]
SWEPT = 1 << 17  # inputs at a time


def as_doubles(arrays):
    with np.errstate(invalid="ignore"):
        return [it.astype(float) for it in (arrays[0], arrays[-1])]


def claims_of(name, isa, arrays):
    count = -(-arrays[0].size // WIDEST_VECTOR) * WIDEST_VECTOR
    x, y = (np.resize(it, count) for it in as_doubles(arrays))
    claims, is_single = np.empty(count, CLAIM), arrays[0].dtype == np.float32
    probe(f"estimates_{isa}_f64", Rounded[name.upper()], int(is_single), count, x, y, claims)
    return claims[: arrays[0].size]


def worst_share_of_bound(name, arrays):
    """Of any fast path on this machine, and the arguments that give it."""
    claims = [claims_of(name, it.get("isa", "scalar"), arrays) for it in paths()]
    places = np.flatnonzero(np.any([it["valid"] for it in claims], axis=0))
    assert places.size > arrays[0].size / 10
    function, worst = mpfr_function(name), (0, [])
    columns = [it[places].tolist() for it in (*claims, *arrays)]
    with gmpy2.context(precision=128):
        for row in zip(*columns, strict=True):
            given = row[len(claims) :]
            value = function(*map(gmpy2.mpfr, given))
            for high, low, error, power, valid in row[: len(claims)]:
                if valid and (miss := abs(value * gmpy2.exp2(-power) - high - low)):
                    assert gmpy2.is_finite(miss), given
                    worst = max(worst, (float(miss / error), given))
    return worst


@pytest.mark.parametrize("count", [200, pytest.param(2000, marks=pytest.mark.long)])
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", [it for it in ORDINARY if it != "sqrt"])
def test_fast_paths_keep_their_bounds(name, dtype, count):
    """A bound that is too small misrounds too seldom for a test of results to see."""
    share, given = worst_share_of_bound(name, arguments(name, dtype, count, seed=2))
    print(f"{name} {dtype.__name__}: {share:.3f} of the bound at {given}")
    assert 0 < share < 0.9


@pytest.mark.parametrize("bits", [128, 384])
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ORDINARY)
def test_slow_paths_are_right_when_certain(name, dtype, bits):
    arrays, expected = answered(name, dtype)
    results, is_certain = np.empty(expected.size), np.empty(expected.size, bool)
    head = Rounded[name.upper()], precision_of(expected.dtype), bits, expected.size
    probe("slow_path", *head, *as_doubles(arrays), results, is_certain)
    if name not in BINARY and bits == 384:
        is_tie = (name == "exp2") & (expected == 0)  # half the least subnormal
        assert_none(~is_certain & ~is_tie, "in doubt", *arrays)
    assert is_certain.mean() > 0.9
    judged = is_certain | (bits == 384)
    with np.errstate(over="ignore"):
        got = results.astype(dtype)[judged]
    assert_correct(name, [it[judged] for it in arrays], got, expected[judged])


@pytest.mark.parametrize("count", [1 << 17, pytest.param(1 << 21, marks=pytest.mark.long)])
@pytest.mark.parametrize("name", [it for it in ORDINARY if it != "sqrt"])
def test_the_closest_calls_among_many_are_right(name, count):
    random, (low, high, _) = np.random.default_rng(3), ORDINARY[name]
    arrays = list(random.uniform(low, high, (1 + (name in BINARY), count)))
    claims = claims_of(name, paths()[-1].get("isa", "scalar"), arrays)
    with np.errstate(all="ignore"):
        sums = claims["high"] + claims["low"]
        ulps = np.abs((claims["high"] - sums + claims["low"]) / np.spacing(sums))
    ulps = np.where(claims["valid"], ulps, 0)
    closest = np.argpartition(ulps, -256)[-256:]
    assert ulps[closest].min() > 0.49
    arrays = [it[closest] for it in arrays]
    expected = exact(name, *arrays)
    assert_correct(name, arrays, call_libm(LIBM, name, *arrays).results, expected)
    for settings in paths():
        with isobit.using(**settings):
            assert_correct(name, arrays, run_function(name, *arrays)[0], expected)


def sweep(name, compute, starts, count):
    """Checks `count` consecutive f32 inputs from each start, which is given as its bits."""
    x, y = np.empty((2, count), np.float32)
    doubts, doubt_count = np.empty(count, np.int64), np.zeros(1, np.int64)
    screen = Rounded[name.upper()], libm_function(SYSTEM_LIBM, name, float)
    kept = [np.empty((2, 0), np.float32)]
    for start in starts:
        probe("inputs", start, count, x)
        compute(x, y)
        probe("screen", *screen, count, x, y, doubts, doubt_count)
        if doubt_count[0]:
            places = doubts[: doubt_count[0]]
            kept.append(np.array([x[places], y[places]]))
    given, got = np.concatenate(kept, axis=1)
    assert given.size < len(starts) * count / 100, f"{name} and the screen disagree"
    assert_correct(name, [given], got, exact(name, given))
    return given.size


def by_array_and_libm(name):
    """libm's scalar code must agree. Where the results are out of range at both ends, and its calls
    are slow, only the first 256 are compared."""
    again = np.empty(SWEPT, np.float32)

    def compute(x, y):
        run_function(name, x, out=y)
        if name == "sqrt":  # which libisobit_libm leaves to the CPU
            return
        count = x.size if 0 < abs(y[0]) < np.inf or 0 < abs(y[-1]) < np.inf else 256
        probe("results", libm_function(LIBM, name, np.float32), count, x, again)
        if (again[:count].view(np.int32) != y[:count].view(np.int32)).any():
            assert_correct(f"libm's {name}", [x], again[:count], y[:count])

    return compute


@pytest.mark.parametrize("name", UNARY)
def test_a_stretch_of_each_f32_binade(name):
    offsets = np.random.default_rng(4).integers(0, 1 << 12, 512) << 11
    sweep(name, by_array_and_libm(name), (offsets + (np.arange(512) << 23)).tolist(), 1 << 11)


@pytest.mark.parametrize("name", ["exp", "log", "tan"])
@pytest.mark.parametrize("start", [0x3E000000, 0x5A123000, 0xDA123000])
def test_the_sweep_sees_one_wrong_bit(name, start):
    def planted(x, y):
        run_function(name, x, out=y)
        y[777] = np.nextafter(y[777], -1) if np.isfinite(y[777]) else 1

    with pytest.raises(AssertionError, match="is wrong, in 1 cases"):
        sweep(name, planted, [start], 1 << 11)


@pytest.mark.long
@pytest.mark.parametrize("name", UNARY)
def test_every_f32_input(name):
    with isobit.using(threads=1):
        judged = sweep(name, by_array_and_libm(name), range(0, 1 << 32, SWEPT), SWEPT)
    print(f"{name}: MPFR judged {judged} inputs")
