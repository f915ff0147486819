"""The correctly rounded functions against MPFR, and their calls."""

import functools
import operator

import numpy as np
import pytest
from rounded_support import (
    BINARY,
    DIVIDE_BY_ZERO,
    INVALID,
    ORDINARY,
    OVERFLOW,
    UNDERFLOW,
    answered,
    arguments,
    assert_correct,
    exact,
    ours,
    paths,
    run_function,
    specials,
)
from support import DTYPES, assert_same_bits, uniform

import isobit
from isobit import rounded
from isobit._abi.rounded import Rounded
from isobit._library import get_function


def check_every_path(name, arrays, expected):
    for settings in paths():
        with isobit.using(**settings):
            got = ours(name)(*arrays)
        assert_correct(name, arrays, got, expected)
        assert_same_bits(got[np.isnan(got)], np.full(np.isnan(got).sum(), np.nan, got.dtype))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ORDINARY)
def test_results_are_mpfrs(name, dtype):
    check_every_path(name, *answered(name, dtype))


@pytest.mark.long
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ORDINARY)
def test_many_results_are_mpfrs(name, dtype):
    arrays = arguments(name, dtype, 3000, seed=1)
    check_every_path(name, arrays, exact(name, *arrays))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ORDINARY)
def test_the_calls_for_one_number_agree(name, dtype):
    arrays, expected = answered(name, dtype)
    arrays, expected = [it[::7] for it in arrays], expected[::7]
    function = get_function(f"isobit_rounded_f{8 * expected.itemsize}")
    bound = functools.partial(function, Rounded[name.upper()])
    got = np.array(list(map(bound, arrays[0].tolist(), arrays[-1].tolist())), dtype)
    assert_correct(name, arrays, got, expected)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ORDINARY)
def test_a_settled_result_serves_only_its_own_class(name, dtype):
    """Vectors reuse the result of a special argument. Sorting puts the likely ones side by side."""
    arrays, expected = answered(name, dtype)
    order = np.lexsort(arrays)
    for places in order, order[::-1], np.repeat(order, 2):
        check_every_path(name, [it[places] for it in arrays], expected[places])


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ORDINARY)
def test_every_path_raises_the_same(name, dtype):
    arrays, _ = answered(name, dtype)
    order = np.lexsort(arrays)
    for places in np.array_split(order, order.size // 64):
        raised = set()
        for settings in paths():
            with isobit.using(**settings):
                raised.add(run_function(name, *(it[places] for it in arrays))[1])
        assert len(raised) == 1, [it[places] for it in arrays]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("exp", [np.nan, np.inf, -np.inf, 0, 1e-30], 0),
        ("exp", [1e3], OVERFLOW),
        ("exp", [-np.inf, -1e3], UNDERFLOW),
        ("log", [0], DIVIDE_BY_ZERO),
        ("log", [np.nan, -1], INVALID),
        ("log", [0, -1], DIVIDE_BY_ZERO | INVALID),
        ("sin", [np.inf], INVALID),
        ("tgamma", [-1, -0.0, 200, -200.5], INVALID | DIVIDE_BY_ZERO | OVERFLOW | UNDERFLOW),
    ],
)
def test_exceptions_are_reported(name, values, expected, dtype):
    for count, place in (9, 2), (100, 40), (40_000, 39_000):
        x = np.full(count, 0.5, dtype)
        x[place : place + len(values)] = values
        assert run_function(name, x)[1] == expected


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ["log", *BINARY])
def test_layout_changes_nothing(name, dtype):
    arrays = [4 * uniform((30, 70), dtype, seed) for seed in range(1 + (name in BINARY))]
    function = ours(name)
    expected = function(*arrays)
    for view in np.transpose, *map(operator.itemgetter, [np.s_[::-1, ::3], np.s_[3], np.s_[:, :0]]):
        assert_same_bits(np.array(function(*map(view, arrays))), np.array(view(expected)))
    for which in range(len(arrays)):
        copies = [it.copy() for it in arrays]
        assert function(*copies, out=copies[which]) is copies[which]
        assert_same_bits(copies[which], expected)


@pytest.mark.parametrize(
    "shapes", [[(), (1100,)], [(1100,), ()], [(7, 1), (300,)], [(40, 40), (40, 1)]]
)
def test_arguments_broadcast(shapes):
    x, y = (uniform(it, seed=seed) + 1 for seed, it in enumerate(shapes))
    full = [it.copy() for it in np.broadcast_arrays(x, y)]
    assert_same_bits(rounded.power(x, y), rounded.power(*full))
    assert_same_bits(rounded.power(*full).ravel(), exact("pow", *(it.ravel() for it in full)))


def test_threads_change_nothing():
    x = 1500 * uniform(100_001)
    with isobit.using(threads=1):
        expected = rounded.exp(x)
    with isobit.using(threads=3):
        assert_same_bits(rounded.exp(x), expected)


def test_an_output_may_overlap_its_input():
    x = uniform(200)
    expected = rounded.sin(x[:-1])
    assert_same_bits(rounded.sin(x[:-1], out=x[1:]), expected)


def test_a_run_takes_overlapping_elements_in_order():
    """As `accumulate` and `reduce` ask of a ufunc's loop."""
    x = uniform(100)
    expected = x.copy()
    for i in range(1, x.size):
        expected[i] = rounded.hypot(expected[i - 1], x[i])
    total = x[:1].copy()
    repeated = np.lib.stride_tricks.as_strided(total, (x.size - 1,), (0,))
    run_function("hypot", repeated, x[1:], out=repeated)
    assert_same_bits(total, expected[-1:])
    run_function("hypot", x[:-1], x[1:], out=x[1:])
    assert_same_bits(x, expected)


def test_types_follow_numpy():
    assert type(rounded.exp(1)) is np.float64
    assert rounded.exp([True, False]).tolist() == [np.e, 1]
    assert rounded.power(np.float32(2), 0.5).dtype == np.float32
    assert rounded.power(np.ones(2, np.float32), 1j).dtype == np.complex64
    assert rounded.abs(np.complex64(3 + 4j)).dtype == np.float32
    assert_same_bits(rounded.log(np.array([2.0], ">f8")), rounded.log([2.0]))


@pytest.mark.parametrize("dtype", DTYPES)
def test_sincos_and_abs_of_reals(dtype):
    x = specials(dtype)
    for name, got in zip(("sin", "cos"), rounded.sincos(x), strict=True):
        assert_correct(name, [x], got, exact(name, x))
    assert_correct("abs", [x], rounded.abs(x), np.abs(x))


def test_bad_calls_are_refused():
    x = np.ones(3)
    with pytest.raises(TypeError, match="must be real"):
        rounded.erf(1j)
    with pytest.raises(TypeError, match="out must be a NumPy array of float64"):
        rounded.exp(x, out=np.ones(3, np.float32))
    with pytest.raises(ValueError, match="read-only"):
        rounded.exp(x, out=np.broadcast_to(1.0, 3))
    with pytest.raises(ValueError, match="broadcast"):
        rounded.hypot(x, np.ones(2))
    with pytest.raises(ValueError, match="shape"):
        rounded.exp(x, out=np.ones(2))
    with pytest.raises(ValueError, match="two arguments"):
        run_function("pow", x)
    with pytest.raises(ValueError, match="one argument"):
        run_function("exp", x, x)
    with pytest.raises(ValueError, match="c128"):
        run_function("erf", x + 0j)
    assert np.isnan(get_function("isobit_rounded_f64")(99, 1, 1))
