"""libisobit_libm: its results, flags and errno, against MPFR, C's Annex F and glibc."""

import errno
import sys

import numpy as np
import pytest
from rounded_support import (
    BINARY,
    COMPLEX,
    DIVIDE_BY_ZERO,
    INVALID,
    LIBM,
    ORDINARY,
    OVERFLOW,
    SYSTEM_LIBM,
    UNDERFLOW,
    answered,
    assert_correct,
    assert_none,
    call_libm,
    differ,
    exact,
)
from support import DTYPES, python, run

pytestmark = pytest.mark.linux

SERVED = [it for it in ORDINARY if it != "sqrt"]
PRELOAD = {"LD_PRELOAD": str(LIBM)}


def is_signalling(x):
    return np.isnan(x) & (x.view(f"u{x.itemsize}") >> (np.finfo(x.dtype).nmant - 1) & 1 == 0)


def quiet_cases(name, dtype):
    """C does not define signalling NaNs."""
    arrays, expected = answered(name, dtype)
    kept = ~np.any([is_signalling(it) for it in arrays], axis=0)
    return [it[kept] for it in arrays], expected[kept]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", SERVED)
def test_results_are_to_nearest_in_every_rounding_mode(name, dtype):
    arrays, expected = quiet_cases(name, dtype)
    nearest = call_libm(LIBM, name, *arrays)
    for mode in range(4):
        got = call_libm(LIBM, name, *arrays, mode=mode)
        assert_correct(name, arrays, got.results, expected)
        assert_none(got.exceptions != nearest.exceptions, f"flags differ in mode {mode}", *arrays)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", SERVED)
def test_flags_are_those_of_annex_f(name, dtype):
    arrays, expected = quiet_cases(name, dtype)
    raised = call_libm(LIBM, name, *arrays).exceptions
    x, are_finite = arrays[0], np.isfinite(arrays).all(axis=0)
    is_pole = (x <= 0) & (x == np.rint(x)) if "gamma" in name else x == 0
    if name in ("log1p", "atanh"):
        is_pole = abs(x) == 1
    is_infinite = np.isinf(expected) & are_finite
    due = (
        INVALID * (np.isnan(expected) & ~np.isnan(arrays).any(axis=0))
        | DIVIDE_BY_ZERO * (is_infinite & is_pole)
        | OVERFLOW * (is_infinite & ~is_pole)
    )
    assert_none(raised & ~UNDERFLOW != due, "wrong flags", *arrays, raised, due)

    # The annex allows an underflow for an exact tiny result. None may come for any other.
    is_tiny = abs(expected) < np.finfo(dtype).smallest_normal
    underflows = raised & UNDERFLOW != 0
    assert_none(underflows & ~(is_tiny & are_finite & (x != 0)), "an undue underflow", *arrays)
    by_glibc = call_libm(SYSTEM_LIBM, name, *arrays).exceptions & UNDERFLOW != 0
    is_exact = (np.array(arrays) == 0).any(axis=0) | (arrays[-1] == 1)
    assert_none(is_tiny & by_glibc & ~underflows & ~is_exact, "no underflow", *arrays)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", SERVED)
def test_errno_is_glibcs(name, dtype):
    arrays, expected = quiet_cases(name, dtype)
    got, theirs = (call_libm(it, name, *arrays) for it in (LIBM, SYSTEM_LIBM))
    due = np.select(
        [got.exceptions & INVALID != 0, got.exceptions & (DIVIDE_BY_ZERO | OVERFLOW) != 0],
        [errno.EDOM, errno.ERANGE],
        errno.ERANGE * ((got.exceptions & UNDERFLOW != 0) & (expected == 0)),
    )
    assert_none(got.errors != due, "errno belies the flags", *arrays, got.errors)
    # For a subnormal result C leaves it open, and glibc's own functions differ.
    is_open = (expected != 0) & (abs(expected) < np.finfo(dtype).smallest_normal)
    wrong = (got.errors != theirs.errors) & ~is_open & ~differ(got.results, theirs.results)
    assert_none(wrong, "errno is not glibc's", *arrays, got.errors, theirs.errors)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", SERVED)
def test_a_nan_keeps_its_payload(name, dtype):
    """R tells its missing value from other NaNs by that."""
    bits = f"u{np.dtype(dtype).itemsize}"
    quiet = np.array([np.nan], dtype).view(bits) | 1954
    signalling = np.array([np.inf], dtype).view(bits) | 1954
    x, two = np.concatenate([quiet, signalling]).view(dtype), np.full(2, 2, dtype)
    for arrays in ([x, two], [two, x]) if name in BINARY else ([x],):
        got = call_libm(LIBM, name, *arrays)
        assert (got.results.view(bits) == quiet).all()
        assert (got.exceptions.tolist(), got.errors.tolist()) == ([0, INVALID], [0, 0])


def test_it_needs_only_the_c_library_and_has_every_name(need_program):
    needed = run(need_program("readelf"), "-d", LIBM).stdout
    assert "NEEDED" in needed and "[libisobit.so" not in needed
    listed = run(need_program("nm"), "-D", "--defined-only", "-j", LIBM).stdout.split()
    stems = [*SERVED, "sincos", "cabs", "carg", "cpow", *(f"c{it}" for it in COMPLEX)]
    assert {stem + end for stem in stems for end in ("", "f", "f32", "f64")} <= set(listed)
    assert not [it for it in listed if "isobit" in it]


PROGRAM = r"""
#define _GNU_SOURCE
#include <complex.h>
#include <math.h>
#include <stdio.h>

int main(void) {
    for (double x, s, c; scanf("%la", &x) == 1;) {
        float sf, cf;
        int sign;
        sincos(x, &s, &c), sincosf(x, &sf, &cf);
        double g = lgamma(x), r = lgamma_r(x, &sign);
        printf("%a %a %a %a %a %a %d %d %a %a\n", s, c, sf, cf, g, r, signgam, sign,
               cabs(CMPLX(x, 3)), carg(CMPLX(x, 3)));
    }
}
"""


@pytest.mark.parametrize(
    ("linked", "variables"),
    [
        ([], PRELOAD),
        ([], {**PRELOAD, "ISOBIT_ISA": "scalar"}),
        ([LIBM], {"LD_LIBRARY_PATH": str(LIBM.parent)}),
    ],
)
def test_a_program_that_knows_nothing_of_it_is_served(linked, variables, need_program, tmp_path):
    (tmp_path / "program.c").write_text(PROGRAM)
    run(need_program("cc"), "-fno-builtin", "program.c", *linked, "-lm", cwd=tmp_path)
    x = np.append(np.random.default_rng(0).uniform(-30, 30, 2000), [1e-30, 1e30])
    text = "\n".join(map(float.hex, x.tolist()))
    printed = run(tmp_path / "a.out", input=text, env=variables).stdout
    got = np.array([float.fromhex(it) for it in printed.split()]).reshape(x.size, -1).T
    three = np.full_like(x, 3)
    expected = [
        *(exact(name, x.astype(dtype)) for dtype in DTYPES[::-1] for name in ("sin", "cos")),
        *[exact("lgamma", x)] * 2,
        *[np.sign(exact("tgamma", x))] * 2,
        exact("hypot", x, three),
        exact("atan2", three, x),
    ]
    np.testing.assert_array_equal(got, expected)


def test_cpythons_own_tests_pass(need_module, tmp_path):
    need_module("test.test_math")
    x = np.linspace(1, 9, 300)
    printed = python(f"import math; print([math.sinh(x) for x in {x.tolist()}])", env=PRELOAD)
    assert printed.stdout.strip() == str(exact("sinh", x).tolist())
    suites = "test.test_math", "test.test_cmath"
    assert "OK" in run(sys.executable, "-m", "unittest", *suites, env=PRELOAD, cwd=tmp_path).stderr
