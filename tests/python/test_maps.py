"""The maps against MPFR and C's special values, and the reductions against their definitions."""

import inspect
import itertools
import pickle
import tracemalloc

import gmpy2
import numpy as np
import pytest
import scipy.special
from support import DTYPES, assert_same_bits, python, uniform

import isobit
from isobit._abi.core import Form, Names
from isobit._library import get_function, members

BOUNDS = {"exp": 1, "log": 1, "sqrt": 0.5} | dict.fromkeys(
    ["log1p", "expm1", "tanh", "sin", "cos", "erf"], 2
)
COUNTS = [1500, pytest.param(150_000, marks=pytest.mark.long)]


def any_bits(rng, count, dtype):
    x = np.frombuffer(rng.bytes(count * np.dtype(dtype).itemsize), dtype)
    return x[np.isfinite(x)]


def worst_error(got, function, *operands):
    """In units of the last place of the exact value. What overflows must be infinite."""
    info, worst = np.finfo(got.dtype), 0
    with gmpy2.context(precision=120):
        for result, *values in zip(got.tolist(), *(x.tolist() for x in operands), strict=True):
            exact = function(*map(gmpy2.mpfr, values))
            if gmpy2.is_nan(exact) or abs(exact) > float(info.max):
                assert np.isnan(result) if gmpy2.is_nan(exact) else result * exact == np.inf
                continue
            place = (
                max(gmpy2.get_exp(exact) - 1 if exact else info.minexp, info.minexp) - info.nmant
            )
            error = abs(result - exact) / gmpy2.exp2(place)
            assert error == error, values
            worst = max(worst, float(error))
    return worst


@pytest.mark.parametrize("count", COUNTS)
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", BOUNDS)
def test_errors_against_mpfr(name, dtype, count):
    rng, info = np.random.default_rng(1), np.finfo(dtype)
    ends = np.log([float(info.smallest_subnormal), float(info.max)])
    multiples = np.round(np.exp(rng.uniform(0, 30, count))) * (np.pi / 2)
    hardest_angle = 6381956970095103 * 2.0**797 if dtype is np.float64 else 16367173 * 2.0**72
    spans = [rng.uniform(-span, span, count) for span in (0.1, 1.5, 7)]
    near_one = 1 + rng.uniform(-1, 1, count) * np.exp(rng.uniform(-20, 0, count))
    parts = [*spans, rng.uniform(*ends * 1.01, count), multiples, near_one, [hardest_angle], ends]
    x = np.concatenate([any_bits(rng, count, dtype), *(np.asarray(p, dtype) for p in parts)])
    error = worst_error(getattr(isobit, name)(x), getattr(gmpy2, name), x)
    print(f"{name} {dtype.__name__}: {error:.3f} ulp")
    assert 0.4 < error <= BOUNDS[name]


@pytest.mark.parametrize("count", COUNTS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_pow_against_mpfr(dtype, count):
    rng, info = np.random.default_rng(2), np.finfo(dtype)
    near_one = 1 + rng.uniform(-0.5, 0.5, 3 * count) ** rng.choice([1, 1, 3, 9], 3 * count)
    x = np.concatenate([np.abs(any_bits(rng, count, dtype)), near_one.astype(dtype)])
    x = x[(x != 1) & (x > 0)]
    logs = rng.uniform(
        np.log(float(info.smallest_subnormal)) - 2, np.log(float(info.max)) + 2, len(x)
    )
    y = (logs / np.log(x.astype(float))).astype(dtype)  # results over the whole range
    x, y = np.r_[x, -x[:count]], np.r_[y, np.round(y[:count])]
    error = worst_error(isobit.pow(x, y), pow, x, y)
    print(f"pow {dtype.__name__}: {error:.3f} ulp")
    assert 0.4 < error <= 2


@pytest.mark.parametrize("dtype", DTYPES)
def test_special_values_are_cs(dtype):
    tiny = np.finfo(dtype).smallest_subnormal
    x = np.array([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, tiny, -tiny], dtype)
    with np.errstate(all="ignore"):
        for name in BOUNDS:
            values = x[:6] if name in ("log", "sqrt", "erf") else x
            expected = getattr(scipy.special if name == "erf" else np, name)(values)
            assert_same_bits(
                getattr(isobit, name)(values),
                np.where(expected == expected, expected, dtype("nan")),
            )
    assert isobit.log1p(dtype(-1)) == -np.inf and isobit.log(dtype(1)) == 0
    assert np.isnan([isobit.log(dtype(-1)), isobit.log1p(dtype(-2)), isobit.sqrt(-tiny)]).all()

    values = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1, -1, 4, -4, 0.25, -0.25]
    powers = [
        np.nan,
        np.inf,
        -np.inf,
        0.0,
        -0.0,
        1,
        -1,
        2,
        -2,
        3,
        -3,
        0.5,
        -0.5,
        2.0**100,
        2.0**23 + 1,
    ]
    for a, b in itertools.product(values, powers):
        expected = dtype(float(gmpy2.mpfr(a) ** gmpy2.mpfr(b)))
        assert_same_bits(
            isobit.pow(dtype(a), dtype(b)), expected if expected == expected else dtype("nan")
        )


@pytest.mark.parametrize("dtype", DTYPES)
def test_exact_powers_are_exact(dtype):
    pairs = [
        (a, b) for a in range(2, 300) for b in range(1, 53) if a**b < 2 ** np.finfo(dtype).nmant
    ]
    assert isobit.power(*np.array(pairs, dtype).T).tolist() == [a**b for a, b in pairs]


def test_arguments_as_in_numpy():
    x = uniform((4, 6), np.float32)
    y = isobit.exp(x)
    assert isobit.last_run().formula == "exp"
    assert_same_bits(isobit.exp(x.T[::2]), y.T[::2].copy())
    assert isobit.exp(1) == isobit.exp([[True]]) == np.e and isobit.exp(x[:0]).shape == (0, 6)
    assert isobit.pow(x, 2).dtype == np.float32 and isobit.pow(2, [1, 3]).tolist() == [2, 8]
    assert_same_bits(
        isobit.pow(y[:, :1], x[0]), isobit.pow(np.tile(y[:, :1], 6), np.tile(x[0], (4, 1)))
    )
    for make_out in (lambda a: a, lambda a: a[::-1], np.empty_like):
        copy = x.copy()
        out = make_out(copy)
        assert isobit.exp(copy, out=out) is out and (out == y).all()
    flat = x.flatten()
    assert_same_bits(isobit.exp(flat[:-1], out=flat[1:]), y.ravel()[:-1])
    with pytest.raises(TypeError, match="complex"):
        isobit.sin([1j])
    with pytest.raises(TypeError, match="float32"):
        isobit.sin(x, out=np.empty(x.shape))


def test_arrays_of_one_shape_may_still_lie_differently():
    x = uniform((80, 80), np.float32)
    y = isobit.exp(x)
    assert_same_bits(isobit.exp(x.T), y.T.copy())
    assert_same_bits(isobit.exp(x, out=np.empty_like(x).T).copy(), y)
    assert_same_bits(isobit.pow(y, x.T), isobit.pow(y, x.T.copy()))
    assert_same_bits(isobit.exp(x.astype(">f4")), y)
    with pytest.raises(ValueError, match="read-only"):
        isobit.exp(x, out=np.broadcast_to(y, y.shape))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("odd", [(-2, 3), (0, -1), (np.nan, 0), (2, np.inf), (9, 400), (9, -43)])
def test_an_odd_power_among_plain_ones_has_the_bits_of_the_reference(dtype, odd):
    base, exponent = np.abs(uniform(1003, dtype)) + dtype(0.1), uniform(1003, dtype)
    for place in (0, 300, 301, 700, 1002):
        base[place], exponent[place] = odd
    with isobit.using(backend="reference"):
        expected = isobit.pow(base, exponent)
    for isa in isobit.hardware().isas:
        copy = base.copy()
        with isobit.using(isa=isa):
            assert_same_bits(isobit.pow(copy, exponent, out=copy), expected)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("length", [0, 1, 256, 777, 70_000])
def test_a_sum_is_the_product_with_ones(dtype, length):
    x, ones = uniform((3, length), dtype), np.ones(length, dtype)
    assert_same_bits(isobit.sum(x, axis=1), isobit.matmul(x, ones))
    assert_same_bits(isobit.sum(x.T, axis=0), isobit.matmul(x, ones))
    assert_same_bits(isobit.sum(x), isobit.matmul(x.ravel(), np.tile(ones, 3)))


@pytest.mark.parametrize("axis", [None, 0, -1, 1, (0, 2), (1, 2), (2, 0, 1), ()])
@pytest.mark.parametrize("keepdims", [False, True])
def test_reductions_agree_with_numpy_and_scipy(axis, keepdims):
    x = uniform((3, 40, 5)) * 2000
    for ours, theirs in [
        (isobit.sum, np.sum),
        (isobit.max, np.max),
        (isobit.min, np.min),
        (isobit.logsumexp, scipy.special.logsumexp),
    ]:
        expected = theirs(x, axis=axis, keepdims=keepdims)
        np.testing.assert_allclose(ours(x, axis, keepdims=keepdims), expected, 1e-12, strict=True)
    if not isinstance(axis, tuple):
        np.testing.assert_allclose(
            isobit.softmax(x, axis), scipy.special.softmax(x, axis), 1e-12, 1e-300
        )


def test_reductions_of_special_values():
    inf, nan = np.inf, np.nan
    x = np.array([[-0.0, 0.0], [0.0, -0.0], [-0.0, -0.0], [1, -nan], [-inf, -inf], [inf, 1]])
    assert_same_bits(isobit.max(x, 1), np.array([0.0, 0.0, -0.0, nan, -inf, inf]))
    assert_same_bits(isobit.logsumexp(x[3:], 1), np.array([nan, -inf, inf]))
    assert isobit.softmax([-inf, 5.0]).tolist() == [0, 1] and isobit.logsumexp([]) == -inf
    for axis, error in ((2, np.exceptions.AxisError), ((0, -2), ValueError), (0.5, TypeError)):
        with pytest.raises(error):
            isobit.sum(x, axis)
    with pytest.raises(ValueError, match="no maximum"):
        isobit.max(x[:0], 0)
    assert_same_bits(isobit.min(x, 1), np.array([-0.0, -0.0, -0.0, nan, -inf, 1]))
    with pytest.raises(ValueError, match="no minimum"):
        isobit.min(x[:0], 0)


@pytest.mark.parametrize("count", COUNTS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_sigmoid_against_mpfr(dtype, count):
    rng, lowest = np.random.default_rng(3), np.log(float(np.finfo(dtype).smallest_subnormal))
    spans = [rng.uniform(-span, span, count) for span in (0.1, 3, 40, 2 - lowest)]
    x = np.concatenate([any_bits(rng, count, dtype), *spans], dtype=dtype)
    error = worst_error(isobit.sigmoid(x), lambda it: 1 / (1 + gmpy2.exp(-it)), x)
    print(f"sigmoid {dtype.__name__}: {error:.3f} ulp")
    assert 0.4 < error <= 2
    special = np.array([-np.nan, np.inf, -np.inf, 0.0, -0.0], dtype)
    assert_same_bits(isobit.sigmoid(special), np.array([np.nan, 1, 0, 0.5, 0.5], dtype))


def rows_of(*forms):
    form_of = get_function("isobit_formula_form")
    return [name for number, name in members(Names.FORMULA).items() if form_of(number) in forms]


def test_each_row_of_the_library_has_its_function():
    second = {
        Form.MAP: "out",
        Form.BINARY_MAP: "exponent",
        Form.REDUCTION: "axis",
        Form.NORMALIZATION: "axis",
    }
    for form, parameter in second.items():
        for name in rows_of(form):
            function = getattr(isobit, name)
            assert list(inspect.signature(function).parameters)[1] == parameter
            assert (function.__name__, bool(function.__doc__)) == (name, True)
            assert pickle.loads(pickle.dumps(function)) is function
            function(*[np.ones(3)] * (1 + (form is Form.BINARY_MAP)))
            assert isobit.last_run().formula == name
    assert set(isobit._maps.__all__) == {*rows_of(*second), "power"}


def test_a_star_import_leaves_python_s_min():
    python("from isobit import *; assert min(3, 2) == 2 and sigmoid(0) == max([0.5, 0]) == 0.5")


@pytest.mark.parametrize("dtype", ["f2", "c8", "c16", "g"])
def test_other_types_are_not_taken_for_those_of_their_width(dtype):
    x = np.ones((2, 2), dtype)
    if x.dtype == np.float64:
        pytest.skip("long double is double here")
    products = [] if x.dtype.kind == "c" else [lambda x: isobit.matmul(x, x)]
    for call in (isobit.exp, isobit.sum, lambda x: isobit.pow(x, x), *products):
        with pytest.raises(TypeError, match=f"{x.dtype}.*float32 or float64"):
            call(x)


def laid_out(rng, shape, dtype):
    """Positive values with gaps, reversed and repeated axes, and the axes in any order."""
    order, steps = rng.permutation(len(shape)), rng.choice([1, 1, -1, 2, 0], len(shape))
    whole = (0.1 + rng.random([2 * shape[axis] for axis in order])).astype(dtype)
    cuts = [slice(None, None, step) if step else slice(1) for step in steps]
    spaced = whole.transpose(np.argsort(order))[(*cuts, ...)]
    return np.broadcast_to(spaced[(*map(slice, shape), ...)], shape)


@pytest.mark.parametrize("dtype", DTYPES)
def test_any_layout_has_the_bits_of_a_contiguous_copy(dtype):
    rng = np.random.default_rng(4)
    for _ in range(150):
        shape = tuple(rng.choice([0, 1, 2, 7, 70], rng.integers(4), p=[0.03, 0.2, 0.3, 0.3, 0.17]))
        x = laid_out(rng, shape, dtype)
        name = rng.choice(rows_of(Form.MAP))
        expected = getattr(isobit, name)(x.copy())
        assert_same_bits(getattr(isobit, name)(x), expected)
        out = np.empty(shape[::-1], dtype).T
        assert_same_bits(getattr(isobit, name)(x, out=out), expected)

        thinner = tuple(length if rng.random() < 0.6 else 1 for length in shape[rng.integers(2) :])
        pair = [x, laid_out(rng, thinner, dtype)][:: rng.choice([1, -1])]
        copies = [np.broadcast_to(it, shape).copy() for it in pair]
        assert_same_bits(isobit.pow(*pair), isobit.pow(*copies))

        axes = tuple(axis for axis, length in enumerate(shape) if length and rng.random() < 0.6)
        for name in rows_of(Form.REDUCTION):
            assert_same_bits(getattr(isobit, name)(x, axes), getattr(isobit, name)(x.copy(), axes))
        for axis in (None, *axes):
            assert_same_bits(isobit.softmax(x, axis), isobit.softmax(x.copy(), axis))


def test_an_out_that_shares_memory_with_an_input_gets_the_right_values():
    values = 1 + uniform((70, 70))
    for x_of, out_of in [
        (lambda a: a, np.transpose),
        (np.transpose, np.transpose),
        (lambda a: a[:, ::2], lambda a: a[:, 1::2]),
        (lambda a: a[:, ::2], lambda a: a[:, :35]),
    ]:
        a = values.copy()
        assert_same_bits(isobit.exp(x_of(a), out=out_of(a)), isobit.exp(x_of(values)))
    for row_of in (lambda a: a[0], lambda a: a[:, :1], lambda a: a[:1, :1]):
        a = values.copy()
        assert_same_bits(isobit.pow(a, row_of(a), out=a), isobit.pow(values, row_of(values)))


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_strided_arrays_are_read_and_written_in_place(library, need_module):
    wrap = need_module(library).asarray
    x, out = wrap(1 + uniform((400, 600))).T[::2], wrap(np.empty((400, 300))).T
    row = x[0]
    tracemalloc.start()
    isobit.exp(x, out=out)
    isobit.pow(x, row, out=out)
    sums = isobit.sum(x, 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 10
    plain = np.array(np.asarray(x), order="C")
    assert_same_bits(np.asarray(out), isobit.pow(plain, np.tile(plain[0], (300, 1))))
    assert_same_bits(sums, isobit.sum(plain, 0))


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_square_is_numpys_and_an_even_power_ignores_the_sign(dtype):
    x = np.random.default_rng(0).standard_normal(1000).astype(dtype)
    assert_same_bits(isobit.square(x), x * x)
    for exponent in (2, -4, 3, 0.5):
        with isobit.using(backend="reference"):
            expected = isobit.pow(x, exponent)
        assert_same_bits(isobit.pow(x, exponent), expected)
