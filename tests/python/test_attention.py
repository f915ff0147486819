"""A transformer's formulas: against float64, against their references, and what they ignore."""

import ctypes
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import assert_same_bits

import isobit
from isobit import _abi, native
from isobit.attention import attend, glu, layer_norm, rms_norm, rotary, rotary_frequencies


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def on_every_path(function, *arguments, **options):
    with isobit.using(backend="reference"):
        expected = function(*arguments, **options)
    for isa, threads in [("auto", 1), ("auto", 3), ("avx2", 8)]:
        with isobit.using(isa=isa, threads=threads):
            assert_same_bits(function(*arguments, **options), expected)
    return expected


@pytest.mark.parametrize("columns", [1, 7, 16, 41, 576, 9000])
def test_norms_are_close_to_float64(columns):
    x, weight, bias = normal(5, columns) + 3, normal(columns, seed=1), normal(columns, seed=2)
    wide = x.astype(float)
    rms = wide / np.sqrt((wide**2).mean(1, keepdims=True) + 0.01)
    layer = (wide - wide.mean(1, keepdims=True)) / np.sqrt(wide.var(1, keepdims=True) + 0.01)
    for got, expected in [
        (on_every_path(rms_norm, x, weight, eps=0.01), rms * weight),
        (on_every_path(rms_norm, x, eps=0.01), rms),
        (on_every_path(layer_norm, x, weight, bias, eps=0.01), layer * weight + bias),
        (on_every_path(layer_norm, x, None, bias, eps=0.01), layer + bias),
    ]:
        np.testing.assert_allclose(got, expected, rtol=1e-6, atol=4e-6)


NONLINEARITIES = {
    "silu": lambda x: x / (1 + np.exp(-x)),
    "gelu": lambda x: x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2,
    "gelu_tanh": lambda x: x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2,
}


@pytest.mark.parametrize("name", NONLINEARITIES)
def test_gates_are_close_to_float64(name):
    x, up = np.linspace(-120, 120, 3 * 6007, dtype=np.float32).reshape(3, -1), normal(3, 6007)
    alone = on_every_path(glu, x, nonlinearity=name)
    assert (abs(alone - NONLINEARITIES[name](x.astype(float))) <= 2.5e-7 * abs(x)).all()
    assert_same_bits(on_every_path(glu, x, up, nonlinearity=name), alone * up)


@pytest.mark.parametrize("pairs", [1, 5, 16, 19])
def test_rotary_turns_each_pair_by_its_angle(pairs):
    x, positions = normal(2, 4, 3, 39), np.array([0, -3, 4097, 2**24])
    rates = rotary_frequencies(pairs)
    turn = np.exp(1j * (positions.astype(np.float32)[:, None, None] * rates).astype(float))
    for pairing, first, second in [
        ("halves", np.s_[..., :pairs], np.s_[..., pairs : 2 * pairs]),
        ("adjacent", np.s_[..., : 2 * pairs : 2], np.s_[..., 1 : 2 * pairs : 2]),
    ]:
        y = on_every_path(rotary, x, positions, rates, pairing=pairing)
        assert abs(y[first] + 1j * y[second] - (x[first] + 1j * x[second]) * turn).max() < 1e-6
        assert_same_bits(y[..., 2 * pairs :], x[..., 2 * pairs :])


def test_frequencies_follow_llama_3s_wavelengths():
    plain = 500000.0 ** -(np.arange(32) / 32)
    assert_same_bits(rotary_frequencies(32, 500000), plain.astype(np.float32))
    assert_same_bits(rotary_frequencies(32, 500000, factor=4), (plain / 4).astype(np.float32))
    share = np.clip((8192 / (2 * np.pi / plain) - 1) / (4 - 1), 0, 1)
    assert {0, 1} < set(share)
    scaled = rotary_frequencies(32, 500000, factor=32, original_context=8192)
    np.testing.assert_allclose(scaled, plain * (share + (1 - share) / 32), rtol=1e-7)


def attend_in_float64(q, k, v, causal=False, window=None):
    k, v = (np.repeat(it.astype(float), q.shape[-2] // k.shape[-2], -2) for it in (k, v))
    scores = np.einsum("...qhe,...khe->...hqk", q, k) / math.sqrt(q.shape[-1])
    behind = np.arange(k.shape[-3])[-q.shape[-3] :, None] - np.arange(k.shape[-3])
    if causal:
        scores[..., (behind < 0) | (behind >= (window or np.inf))] = -np.inf
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return np.einsum("...hqk,...khe->...qhe", weights / weights.sum(-1, keepdims=True), v)


@settings(max_examples=120)
@given(
    batch=st.integers(1, 2),
    queries=st.integers(1, 20),
    earlier=st.integers(0, 40) | st.integers(230, 800),
    kv_heads=st.integers(1, 2),
    group=st.integers(1, 7),
    size=st.sampled_from([1, 6, 32, 64, 81]),
    mask=st.sampled_from([None, 0]) | st.integers(1, 600),
    dtype=st.sampled_from([np.float16, np.float32]),
)
def test_attention_is_close_to_float64(batch, queries, earlier, kv_heads, group, size, mask, dtype):
    q = 2 * normal(batch, queries, kv_heads * group, size)
    k, v = normal(2, batch, earlier + queries, kv_heads, size, seed=1).astype(dtype)
    options = {"causal": mask is not None, "window": mask or None}
    y = on_every_path(attend, q, k, v, **options)
    assert abs(y - attend_in_float64(q, k, v, **options)).max() < 1e-5


def test_the_largest_head_and_a_long_prompt_match_the_reference():
    on_every_path(attend, normal(2, 7, 256), *normal(2, 300, 1, 256, seed=1))
    on_every_path(attend, normal(530, 3, 8), *normal(2, 530, 1, 8, seed=1), causal=True)


@pytest.mark.parametrize("window", [None, 7, 300])
def test_a_query_gives_what_it_would_alone_with_only_the_keys_that_it_sees(window):
    q, (k, v) = normal(600, 4, 16), normal(2, 600, 2, 16, seed=1)
    whole = attend(q, k, v, causal=True, window=window)
    for i in (0, 6, 7, 255, 256, 307, 562, 599):
        seen = np.s_[max(0, i + 1 - (window or 600)) : i + 1]
        assert_same_bits(attend(q[i : i + 1], k[seen], v[seen])[0], whole[i])
        spoiled = np.full((2, *k.shape), np.nan, np.float32)
        spoiled[:, seen] = k[seen], v[seen]
        assert_same_bits(attend(q, *spoiled, causal=True, window=window)[i], whole[i])


def test_extreme_scores_give_the_limit_or_a_nan():
    q, v = np.ones((1, 1, 1), np.float32), normal(600, 1, 1)
    k = np.full((600, 1, 1), -np.inf, np.float32)
    assert np.isnan(on_every_path(attend, q, k, v)).all()
    k[400], k[599] = 1e30, -1e30
    assert_same_bits(on_every_path(attend, q, k, v)[0], v[400])
    k[3] = np.nan
    assert on_every_path(attend, q, k, v).view(np.uint32).item() == 0x7FC00000


def test_attention_ignores_strides_and_the_type_that_holds_the_same_values():
    q, k, v = normal(3, 2, 3, 40, 8).astype(np.float16).transpose(0, 1, 3, 2, 4)
    expected = attend(*(np.array(it, np.float32, order="C") for it in (q, k, v)), causal=True)
    assert_same_bits(attend(q, k, v, causal=True), expected)
    backwards = np.flip(np.flip(k).copy())
    assert_same_bits(attend(q.astype(np.float32), backwards, v, causal=True), expected)
    same = np.broadcast_to(normal(8), k.shape)
    assert_same_bits(attend(q, same, same), attend(q, same.copy(), same.copy()))


def test_empty_arrays_give_empty_results():
    assert rms_norm(np.ones((0, 3))).shape == (0, 3) and glu(np.ones((3, 0))).shape == (3, 0)
    assert attend(np.ones((0, 2, 4)), *np.ones((2, 0, 1, 4))).shape == (0, 2, 4)
    assert attend(np.ones((0, 3, 2, 4)), *np.ones((2, 0, 3, 1, 4))).shape == (0, 3, 2, 4)


X = np.ones((4, 3, 8), np.float32)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: rms_norm(X, np.ones(7)), "weight has the shape"),
        (lambda: rms_norm(X, eps=-1), "epsilon"),
        (lambda: layer_norm(1.0), "1 or more axes"),
        (lambda: glu(X, X[0]), "up has the shape"),
        (lambda: glu(X, nonlinearity="relu"), "choose from silu"),
        (lambda: rotary(X, 0, np.ones(5)), "no 5 pairs"),
        (lambda: rotary(X, 2**24 + 1, np.ones(4)), "past the limit"),
        (lambda: rotary_frequencies(4, 0), "base"),
        (lambda: rotary_frequencies(4, original_context=9, low_turns=5), "low <= high"),
        (lambda: attend(X, X[:, :2], X[:, :2]), "3 query heads cannot share 2"),
        (lambda: attend(X, X[:2], X[:2], causal=True), "would see none"),
        (lambda: attend(X, X, X, window=2), "needs causal"),
        (lambda: attend(X, X, X[:2]), "have the shapes"),
        (lambda: attend(*np.ones((3, 1, 1, 257))), "limit of 256"),
    ],
)
def test_bad_arguments_are_refused_by_name(call, words):
    with pytest.raises(ValueError, match=words):
        call()


def test_c_callers_may_work_in_place_but_not_overlap_otherwise():
    abi, x = _abi.attention, normal(4, 10)
    expected, at = glu(x[:, :6]), x.ctypes.data
    gate = abi.GluArgs(nonlinearity=1, rows=4, columns=6, x=at, x_row=10, y=at, y_row=10)
    native.get_function("isobit_glu")(gate)
    assert_same_bits(x[:, :6], expected)
    gate.y += ctypes.sizeof(ctypes.c_float)
    with pytest.raises(ValueError, match="overlap"):
        native.get_function("isobit_glu")(gate)

    y = np.empty(40, np.float32)
    sizes = {"batch": 1, "queries": 2, "keys": 2, "heads": 2, "kv_heads": 2, "head_size": 4}
    args = abi.AttentionArgs(**sizes, kv_type=1, q=at, k=at, v=at, y=y.ctypes.data)
    args.y_steps = abi.HeadSteps(0, 6, 4)
    with pytest.raises(ValueError, match="y overlaps itself"):
        native.get_function("isobit_attention")(args)
