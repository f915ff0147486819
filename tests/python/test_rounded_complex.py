"""The complex functions against MPC, and their special cases against glibc's."""

import gmpy2
import numpy as np
import pytest
from rounded_support import (
    COMPLEX,
    DIVIDE_BY_ZERO,
    INVALID,
    LIBM,
    OVERFLOW,
    SYSTEM_LIBM,
    assert_correct,
    assert_none,
    call_libm,
    differ,
    exact,
    mpfr_function,
    ours,
    paths,
    run_function,
    specials,
)
from support import assert_same_bits

import isobit
from isobit import rounded

DTYPES = [np.complex64, np.complex128]
# In units of each part's own last place, for c128. c64 is rounded from that.
BOUNDS = dict.fromkeys(COMPLEX, 4) | {"exp": 2, "log": 2, "sqrt": 2, "tan": 6, "tanh": 6}


def joined(real, imag, dtype):
    z = np.empty(real.size, dtype)
    z.real, z.imag = real.ravel(), imag.ravel()
    return z


def points(dtype, count=200, seed=0):
    """Ordinary ones, those on the unit circle and next to the branch points, and of many sizes."""
    random = np.random.default_rng(seed)
    wide = random.choice([-1, 1], (4, count)) * 2 ** random.uniform(-40, 9.5, (4, count))
    near = random.choice([1, -1, 1j, -1j], count) + wide[2] + 1j * wide[3]
    ordinary = random.uniform(-4, 4, count) + 1j * random.uniform(-4, 4, count)
    parts = ordinary, ordinary / abs(ordinary), near, wide[0] + 1j * wide[1]
    return np.concatenate(parts).astype(dtype)


def special_points(dtype):
    parts = np.array([np.nan, np.inf, -np.inf, 0.0, -0.0, 0.5, -0.5, 1, -1, 2, -2])
    return joined(*np.meshgrid(parts, parts), dtype)


def by_mpc(name, *arrays):
    with gmpy2.context(precision=53), np.errstate(over="ignore"):
        results = map(mpfr_function(name), *(map(gmpy2.mpc, it.tolist()) for it in arrays))
        return np.array([complex(it) for it in results]).astype(arrays[0].dtype)


def ulps_apart(got, expected):
    """The more of the two parts'."""
    got, expected = (it.view(it.real.dtype) for it in (got, expected))
    with np.errstate(all="ignore"):
        ulps = np.abs((got - expected) / np.spacing(expected))
    return np.where(differ(got, expected), np.nan_to_num(ulps, nan=np.inf), 0).reshape(-1, 2).max(1)


def check_accuracy(name, z):
    got, expected = ours(name)(z), by_mpc(name, z)
    ulps = ulps_apart(got, expected)
    print(f"{name} {z.dtype}: {ulps.max()} ulp")
    assert_none(ulps > (BOUNDS[name] if z.dtype == complex else 1), name, z, got, expected)


@pytest.mark.parametrize("count", [100, pytest.param(3000, marks=pytest.mark.long)])
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", COMPLEX)
def test_each_part_is_within_a_few_ulp(name, dtype, count):
    check_accuracy(name, points(dtype, count))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ["log", "log10", "sqrt"])
def test_the_ends_of_the_range_do_no_harm(name, dtype):
    parts = specials(np.finfo(dtype).dtype)
    parts = parts[np.isfinite(parts) & (parts != 0)]
    check_accuracy(name, joined(*np.meshgrid(parts, parts), dtype))


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_power_errs_with_the_size_of_its_logarithm(dtype):
    z, w = points(dtype), np.resize(points(dtype, seed=1)[:200], 800) / 4
    expected = by_mpc("pow", z, w)
    bound = (2 + 3 * abs(w * np.log(z)) * (dtype is np.complex128)) * np.finfo(dtype).eps
    assert_none(~(abs(rounded.power(z, w) - expected) <= bound * abs(expected)), "pow", z, w)


@pytest.mark.parametrize("dtype", DTYPES)
def test_abs_is_correctly_rounded(dtype):
    z = np.concatenate([points(dtype), special_points(dtype)])
    assert_correct("abs", [z], rounded.abs(z), exact("hypot", z.real, z.imag))


@pytest.mark.linux
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", [*COMPLEX, "pow"])
def test_every_path_and_libm_give_the_same_bits(name, dtype):
    z = np.concatenate([points(dtype), special_points(dtype)])
    arrays = [z, np.roll(z, 7)][: 1 + (name == "pow")]
    for mode, settings in enumerate(paths()):
        with isobit.using(**settings):
            assert_same_bits(ours(name)(*arrays), call_libm(LIBM, name, *arrays, mode=mode).results)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ["exp", "log", "sqrt", "pow"])
def test_vectors_leave_every_unusual_number_to_the_definition(name, dtype):
    part = np.finfo(dtype).dtype
    parts = np.append(specials(part), [88.8, -87.4, -103, 709.5, 710.1, -708.5, -745])
    z = joined(*np.meshgrid(parts, parts), dtype)
    for i, one in enumerate(z):
        arrays = [np.full(12, it) for it in (one, z[i * 31 % z.size])][: 1 + (name == "pow")]
        outcomes = set()
        for settings in paths():
            with isobit.using(**settings):
                results, raised = run_function(name, *arrays)
            outcomes.add((results.tobytes(), raised))
        assert len(outcomes) == 1, arrays


@pytest.mark.linux
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", COMPLEX)
def test_special_cases_are_those_of_annex_g(name, dtype):
    z = special_points(dtype)
    got, expected = call_libm(LIBM, name, z), call_libm(SYSTEM_LIBM, name, z)
    # Where an argument or a result has a NaN, the annex leaves many signs open.
    is_open = np.isnan(z) | np.isnan(expected.results)
    a, b = (
        np.where(is_open, joined(abs(it.real), abs(it.imag), dtype), it)
        for it in (got.results, expected.results)
    )
    assert_none(ulps_apart(a, b) > 6, name, z, got.results, expected.results)
    signs_differ = (np.signbit(a.real) != np.signbit(b.real)) | (
        np.signbit(a.imag) != np.signbit(b.imag)
    )
    assert_none(signs_differ, f"{name} has a wrong sign", z, got.results, expected.results)
    flags_differ = (got.exceptions ^ expected.exceptions) & (INVALID | DIVIDE_BY_ZERO | OVERFLOW)
    assert_none((flags_differ != 0) & ~np.isnan(z), name, z, got.exceptions, expected.exceptions)


@pytest.mark.linux
@pytest.mark.parametrize("dtype", DTYPES)
def test_special_powers_are_glibcs(dtype):
    bases = np.array([0, 1, -1, 2, -2, 1j, 2 + 3j], dtype)
    z, w = (it.ravel() for it in np.meshgrid(bases, np.array([1, 2, 0.5, 1 + 1j], dtype)))
    got, expected = (call_libm(it, "pow", z, w).results for it in (LIBM, SYSTEM_LIBM))
    np.testing.assert_allclose(got, expected, rtol=8 * np.finfo(dtype).eps)
    assert (rounded.power(special_points(dtype), 0) == 1).all()
