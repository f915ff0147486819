"""Expressions, masked attention, pooling with indices and resampling, against NumPy, through C."""

import ctypes
from ctypes import c_double, c_int64, c_uint64

import numpy as np
import pytest
from support import DTYPES, assert_same_bits, uniform

import isobit
from isobit import native
from isobit._abi.array import Array
from isobit._abi.graph import Window, WindowArgs
from isobit._abi.tensor import ExpressionArgs, MaskedAttentionArgs, ResampleArgs, Step, Term

PRECISIONS = {np.float32: 1, np.float64: 2, np.float16: 3}
X, Y = (Term.INPUT, 0), (Term.INPUT, 1)


@pytest.fixture(params=["reference", "auto"], autouse=True)
def _backend(request):
    with isobit.using(backend=request.param):
        yield


def listed(kind, values):
    return (kind * len(values))(*values)


def described(x):
    return Array(
        data=x.ctypes.data,
        precision=PRECISIONS[x.dtype.type],
        rank=x.ndim,
        shape=listed(c_int64, x.shape),
        strides=listed(c_int64, [step // x.itemsize for step in x.strides]),
    )


def run(steps, inputs, out, shape=None, line_rank=0, keys=(), **changes):
    """Stores the last step."""
    shape = out.shape if shape is None else shape
    constants = listed(c_double, [0.1])
    fields = {
        "rank": len(shape),
        "shape": listed(c_int64, shape),
        "line_rank": line_rank,
        "step_count": len(steps),
        "steps": listed(Step, steps),
        "input_count": len(inputs),
        "inputs": listed(Array, [described(x) for x in inputs]),
        "constant_count": 1,
        "constants": ctypes.addressof(constants),
        "key_count": len(keys),
        "keys": listed(c_uint64, keys),
        "output_count": 1,
        "outputs": listed(Array, [described(out)]),
        "results": listed(c_int64, [len(steps) - 1]),
    }
    native.get_function("isobit_expression")(ExpressionArgs(**fields | changes))
    return out


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(), (3, 5), (2, 3, 700), (0, 4)])
def test_each_term_has_the_bits_of_its_name(dtype, shape):
    x, y = (np.asarray(uniform(shape, dtype) + dtype(0.5)), uniform(shape[-1:], dtype, 1))
    y = np.asarray(y)
    expected = {
        Term[name.upper()]: getattr(isobit, name)(x)
        for name in ["sqrt", "exp", "expm1", "log", "log1p", "tanh", "sigmoid", "erf", "sin", "cos"]
    }
    expected |= {Term.NEGATE: -x, Term.ABS: x, Term.ADD: x + y, Term.SUBTRACT: x - y}
    expected |= {Term.MULTIPLY: x * y, Term.DIVIDE: x / y, Term.POW: isobit.pow(x, y)}
    expected |= {Term.MAX: np.maximum(x, y), Term.MIN: np.minimum(x, y), Term.LESS: x < y}
    expected |= {Term.EQUAL: x == y, Term.SELECT: np.where(x, y, dtype(0.1))}
    expected[Term.FMOD] = np.fmod(x, y)
    if dtype == np.float32:
        expected[Term.FMA] = x.astype(float) * y + np.float32(0.1)
    for term, values in expected.items():
        for order in "CF":
            out = np.empty(shape, dtype, order)
            run([X, Y, (Term.CONSTANT, 0), (term, 0, 1, 2)], [x, y], out)
            assert_same_bits(out, np.asarray(values, dtype))


def test_narrow_types_are_rounded_once():
    x = uniform((3, 41), np.float16)
    out = run([X, (Term.EXP, 0), (Term.MULTIPLY, 0, 1)], [x], np.empty_like(x))
    assert_same_bits(out, (isobit.exp(x.astype(np.float32)) * x).astype(np.float16))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("length", [0, 1, 5, 32, 1077])
def test_a_line_is_summed_in_chains_that_padding_does_not_change(dtype, length):
    x = uniform((3, length), dtype)
    chains = np.zeros((3, 32), dtype)
    for i in range(length):
        chains[:, i % 32] += x[:, i]
    while chains.shape[1] > 1:
        chains = np.add(*np.split(chains, 2, axis=1))
    for padding in (0, 0), (7, 0), (45, 3):
        padded = np.pad(x, [(0, 0), padding])
        out = run([X, (Term.LINE_SUM, 0)], [padded], np.empty((3, 1), dtype), padded.shape, 1)
        assert_same_bits(out, chains)
    peaks = run([X, (Term.LINE_MAX, 0)], [x], np.empty((3, 1), dtype), x.shape, 1)
    assert_same_bits(peaks, x.max(1, keepdims=True, initial=-np.inf))


def test_uniform_numbers_are_splitmix64s():
    outputs = np.array([6457827717110365317, 3203168211198807973], np.uint64)  # of seed 1234567
    draw = [(Term.UNIFORM, 0)]
    assert_same_bits(run(draw, [], np.empty(2), keys=[1234567]), (outputs >> 11) * 2.0**-53)
    halves = np.stack([outputs >> 32, outputs & 0xFFFFFFFF], 1)
    narrow = run(draw, [], np.empty((2, 2), np.float32), keys=[1234567])
    assert_same_bits(narrow, ((halves >> 8) * 2.0**-24).astype(np.float32))
    layouts = np.empty((41, 33), np.float32, "F"), np.empty((41, 35), np.float32)[:, :33]
    flat = run(draw, [], np.empty(41 * 33, np.float32), keys=[5])
    for out in layouts:
        assert_same_bits(run(draw, [], out, keys=[5]).ravel(), flat)


@pytest.mark.parametrize(
    ("steps", "changes", "message"),
    [
        ([X, (Term.ADD, 0, 1)], {}, "step 1"),
        ([Y], {}, "step 0"),
        ([(Term.UNIFORM, 0)], {}, "step 0"),
        ([X, (99, 0)], {}, "step 1"),
        ([X], {"results": listed(c_int64, [1])}, "result 0"),
        ([X], {"line_rank": 3}, "line_rank"),
        ([X], {"step_count": 257}, "step_count"),
        ([X], {"outputs": None}, "null list"),
        ([X], {"shape": (2, 5)}, "broadcast"),
        ([X], {"shape": (2, 3)}, "another shape"),
        ([X], {"shape": (2, 3), "line_rank": 1}, "values differ"),
    ],
)
def test_a_bad_expression_is_refused(steps, changes, message):
    out = np.full((2, 1), 7.0)
    with pytest.raises(ValueError, match=message):
        run(steps, [np.ones((2, 3))], out, **{"shape": (2, 3), "line_rank": 0} | changes)
    assert (out == 7).all()


def attend(q, k, v, mask=None, causal=False, by_y=None):
    arrays = {"q": q, "k": k, "v": v, "mask": mask}
    arrays["y"] = np.empty((*q.shape[:3], v.shape[3]), q.dtype)
    arrays["logsumexp"] = np.empty((*q.shape[:3], 1), q.dtype)
    gradients = {f"by_{name}": np.empty_like(arrays[name]) for name in "qkv"}
    for given in [arrays] + [arrays | gradients | {"by_y": by_y}] * (by_y is not None):
        pointers = {
            name: ctypes.pointer(described(x)) for name, x in given.items() if x is not None
        }
        args = MaskedAttentionArgs(causal=causal, scale=0.3, **pointers)
        native.get_function("isobit_masked_attention")(args)
    return arrays["y"], *gradients.values()


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("queries", "keys", "causal"), [(1, 130, False), (9, 5, False), (70, 70, True)]
)
def test_attention_and_its_gradients_are_right(dtype, queries, keys, causal):
    q, by_y = (
        uniform((2, queries, 4, 11), dtype).swapaxes(1, 2),
        uniform((2, 4, queries, 16), dtype, 4),
    )
    k, v = uniform((2, 2, keys, 11), dtype, 1), uniform((2, 2, keys, 16), dtype, 2)
    mask = uniform((2, 1, queries, keys), dtype, 3)
    all_k, all_v = (x.repeat(2, 1).astype(float) for x in (k, v))
    weights = np.exp(0.3 * q @ all_k.swapaxes(2, 3) + mask)
    weights = np.tril(weights) if causal else weights
    weights /= weights.sum(-1, keepdims=True)
    by_weights = by_y @ all_v.swapaxes(2, 3)
    by_scores = 0.3 * weights * (by_weights - (weights * by_weights).sum(-1, keepdims=True))
    by_k, by_v = by_scores.swapaxes(2, 3) @ q, weights.swapaxes(2, 3) @ by_y
    expected = weights @ all_v, by_scores @ all_k, *(x[:, ::2] + x[:, 1::2] for x in (by_k, by_v))
    for got, right in zip(attend(q, k, v, mask, causal, by_y), expected, strict=True):
        np.testing.assert_allclose(got, right, atol=20 * np.finfo(dtype).eps)


def test_a_query_depends_only_on_the_keys_that_it_sees():
    q, k, v = (uniform((1, 1, 320, 16), np.float32, seed) for seed in range(3))
    whole = attend(q, k, v, causal=True)[0]
    assert_same_bits(
        attend(q[:, :, 300:301], k[:, :, :301], v[:, :, :301])[0], whole[:, :, 300:301]
    )
    holes = [0] * 7 + [100, 100, 320]
    mask = np.insert(np.where(np.tri(320), 0, -np.inf), holes, -np.inf, 1).astype(np.float32)
    assert_same_bits(attend(q, *(np.insert(x, holes, 9, 2) for x in (k, v)), mask)[0], whole)
    assert not attend(q, k, v, np.array(-np.inf, np.float32))[0].any()


@pytest.mark.parametrize(
    ("k", "message"),
    [
        (np.ones((1, 2, 5, 3)), "shape of k"),
        (np.ones((2, 5, 4)), "four axes"),
        (np.ones((1, 2, 5, 4), np.float32), "mixed"),
    ],
)
def test_attention_refuses_arrays_that_do_not_fit(k, message):
    with pytest.raises(ValueError, match=message):
        attend(np.ones((1, 2, 3, 4)), k, np.ones((1, 2, 5, 4)))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("size", "stride", "padding", "dilation"), [(3, 2, 1, 1), (2, 1, 1, 2), (2, 3, 0, 1)]
)
def test_pooling_finds_the_first_maximum_or_the_last_nan(dtype, size, stride, padding, dilation):
    x = (
        np.random.default_rng(0)
        .choice([-np.inf] * 9 + [0, 1, 1, 2, np.nan], (3, 7, 37))
        .astype(dtype)
    )
    reach = dilation * (size - 1) + 1
    numbers = np.pad(np.arange(7 * 37).reshape(7, 37), padding, constant_values=-1)
    windows = np.lib.stride_tricks.sliding_window_view(numbers, (reach, reach))
    windows = windows[::stride, ::stride, ::dilation, ::dilation]
    y, indices = (np.empty((3, *windows.shape[:2]), it) for it in (dtype, np.int64))
    window = Window(*((it, it) for it in (size, stride, padding, dilation)))
    sizes = {"images": 1, "channels": 3, "height": 7, "width": 37, "precision": PRECISIONS[dtype]}
    args = WindowArgs(window=window, x=x.ctypes.data, y=y.ctypes.data, **sizes)
    native.get_function("isobit_window_argmax")(
        args, indices.ctypes.data_as(ctypes.POINTER(c_int64))
    )
    for plane, row, column in np.ndindex(y.shape):
        taps = windows[row, column][windows[row, column] >= 0]
        values = x[plane].ravel()[taps]
        chosen = taps[np.isnan(values)][-1] if np.isnan(values).any() else taps[values.argmax()]
        assert indices[plane, row, column] == chosen
    assert_same_bits(
        y.reshape(3, -1), np.take_along_axis(x.reshape(3, -1), indices.reshape(3, -1), 1)
    )


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(37, 9, 1), (2, 9, 3), (3, 1, 41), (0, 2, 2)])
def test_resampling_blends_the_taps_of_each_result(dtype, shape):
    rng = np.random.default_rng(0)
    x, y = rng.integers(-99, 99, shape).astype(dtype), np.empty((shape[0], 21, shape[2]), dtype)
    indices, weights = rng.integers(shape[1], size=(3, 21)), rng.integers(1, 9, (3, 21)) / 8
    args = ResampleArgs(
        **dict(zip(["outer", "inputs", "inner"], shape, strict=True)),
        **{"x": x.ctypes.data, "y": y.ctypes.data, "weights": weights.ctypes.data},
        precision=PRECISIONS[dtype],
        outputs=21,
        taps=3,
        indices=indices.ctypes.data_as(ctypes.POINTER(c_int64)),
    )
    native.get_function("isobit_resample")(args)
    assert_same_bits(y, (x[:, indices] * weights[..., None]).sum(1).astype(dtype))
    x[:, 0], indices[indices == 0] = np.nan, -1
    native.get_function("isobit_resample")(args)
    terms = np.where(indices[..., None] < 0, 0, x[:, indices] * weights[..., None])
    assert np.array_equal(y, terms.sum(1))
    indices[2, 20] = shape[1]
    with pytest.raises(ValueError, match="outside"):
        native.get_function("isobit_resample")(args)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(2, 16, 4), (3, 37, 1101), (1, 50, 33)])
def test_transposed_arrays_give_the_bits_of_plain_ones(dtype, shape):
    def turned(x):
        return x.swapaxes(1, 2).copy().swapaxes(1, 2)

    x, y = uniform(shape, dtype, 1), uniform(shape, dtype, 2)
    centred = [X, Y, (Term.LINE_SUM, 1), (Term.SUBTRACT, 0, 2)]
    for steps, line_rank in (centred, 1), ([X, Y, (Term.MULTIPLY, 0, 1)], 0), ([X], 0):
        expected = run(steps, [x, y], np.empty_like(x), line_rank=line_rank)
        for a, b, out in [(x, turned(y), x * 0), (turned(x), y, turned(x)), (x, y, turned(x))]:
            assert_same_bits(run(steps, [a, b], out, line_rank=line_rank), expected)
        both = turned(x)
        assert_same_bits(run(steps, [both, y], both, line_rank=line_rank), expected)


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_nan_is_stored_as_the_canonical_one(dtype):
    x = np.ones(1064, dtype)
    x[[3, 1060]] = np.inf
    with np.errstate(invalid="ignore"):
        expected = np.where(x - x == 0, dtype(0), dtype(np.nan))
    assert_same_bits(run([X, (Term.SUBTRACT, 0, 0)], [x], x), expected)


@pytest.mark.parametrize("dtype", DTYPES)
def test_fmod_is_exact_whatever_the_quotient(dtype):
    limits, rng = np.finfo(dtype), np.random.default_rng(0)
    special = [0, 1, 3, 0.1, limits.max, limits.tiny, limits.smallest_subnormal, np.inf, np.nan]
    any_bits = np.frombuffer(rng.bytes(60 * limits.bits // 8), dtype)
    near = rng.integers(1, 2**26, 60) / 8
    x = np.concatenate([special, np.negative(special), any_bits, near], dtype=dtype)[:, None]
    with np.errstate(invalid="ignore"):
        expected = np.fmod(x, x.T)
    out = run([X, Y, (Term.FMOD, 0, 1)], [x, x.T], np.empty_like(expected))
    assert_same_bits(out, np.where(np.isnan(expected), dtype(np.nan), expected))
