"""The reference, and the pinned digests, against exact arithmetic."""

import json
import math
from fractions import Fraction

import exact
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import DTYPES, assert_same_bits, command, reference, uniform

import isobit

PRECISIONS = {np.float32: "f32", np.float64: "f64"}


def reference_gemm(a, b, alpha, beta, c):
    (m, k), n, c = a.shape, b.shape[1], c.copy()
    function = isobit.native.get_function(f"isobit_gemm_{PRECISIONS[a.dtype.type]}")
    with isobit.using(backend="reference"):
        function(
            m, n, k, alpha, a.ctypes.data, k, 1, b.ctypes.data, n, 1, beta, c.ctypes.data, n, 1
        )
    return c


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("m", "n", "k"), [(6, 7, 1), (3, 3, 256), (3, 3, 257), (2, 3, 1000), (1, 1, 2 * 65536 + 300)]
)
def test_the_reference_has_the_documented_order(dtype, m, n, k):
    a, b, c = uniform((m, k), dtype, 1), uniform((k, n), dtype, 2), uniform((m, n), dtype, 3)
    assert_same_bits(reference_gemm(a, b, 0.3, -0.7, c), exact.gemm(a, b, 0.3, -0.7, c))


def seeded(seed, shape, dtype):
    """The inputs of `isobit verify`: SplitMix64, scaled to [-1, 1)."""
    z = np.uint64(seed) + np.arange(1, math.prod(shape) + 1, dtype="u8") * 0x9E3779B97F4A7C15
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9
    z = (z ^ z >> 27) * 0x94D049BB133111EB
    bits = np.finfo(dtype).nmant
    return (((z ^ z >> 31) >> 63 - bits) / 2.0**bits - 1).astype(dtype).reshape(shape)


def fnv1a(data):
    digest = 0xCBF29CE484222325
    for byte in data:
        digest = (digest ^ byte) * 0x100000001B3 % 2**64
    return f"{digest:016x}"


@pytest.fixture(scope="module")
def pinned(tmp_path_factory):
    report = tmp_path_factory.mktemp("verify") / "report.json"
    command("verify", "--report", report)
    paths = [p for p in json.loads(report.read_text())["paths"] if p["formula"] == "gemm"]
    return {(p["precision"], c["name"]): c["pinned"] for p in paths for c in p["cases"]}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("name", "m", "n", "k", "alpha", "beta"),
    [
        ("tiny", 3, 5, 7, 1, 0),
        ("subnormal", 7, 19, 300, 1, 0),
        ("dot", 1, 1, 140001, 1, 0),
        pytest.param("column", 150, 1, 777, 2, -1, marks=pytest.mark.long),
        pytest.param("ragged", 37, 83, 301, 1, 0, marks=pytest.mark.long),
        pytest.param("groups", 3, 5, 66000, 1.5, 0.5, marks=pytest.mark.long),
    ],
)
def test_pinned_digests_follow_from_exact_arithmetic(pinned, dtype, name, m, n, k, alpha, beta):
    scale = dtype(2.0 ** (-67 if dtype is np.float32 else -515) if name == "subnormal" else 1)
    a, b, c = (seeded(i + 1, s, dtype) * scale for i, s in enumerate([(m, k), (k, n), (m, n)]))
    assert fnv1a(exact.gemm(a, b, alpha, beta, c).tobytes()) == pinned[PRECISIONS[dtype], name]


def assert_within_bound(x, y, alpha, beta, c):
    """The worst-case bound of docs/contract.md."""
    k, info = len(x), np.finfo(x.dtype)
    got = reference_gemm(x[None], y[:, None], alpha, beta, np.full((1, 1), c, x.dtype))[0, 0]
    alpha, beta, c, got, eps, least = exact.fractions(
        [alpha, beta, c, got, info.eps, info.smallest_subnormal]
    )
    terms = [alpha * p * q for p, q in zip(exact.fractions(x), exact.fractions(y), strict=True)]
    terms.append(beta * c)
    depth = min(k, 256) + min(-(-k // 256), 256) + -(-k // 65536)
    gamma = depth * eps / 2 / (1 - depth * eps / 2)
    bound = gamma * sum(map(abs, terms)) + (k * abs(alpha) + 2) * least
    assert abs(got - sum(terms)) <= bound


@settings(max_examples=150)
@given(st.sampled_from(DTYPES), st.integers(1, 700), st.data())
def test_any_input_is_within_the_worst_case_bound(dtype, k, data):
    number = st.floats(-(2.0**35), 2.0**35, width=np.finfo(dtype).bits)
    x, y = (np.resize(np.array(data.draw(st.lists(number, min_size=1)), dtype), k) for _ in "xy")
    assert_within_bound(x, y, data.draw(number), data.draw(number), data.draw(number))


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_bound_holds_when_every_step_rounds_the_same_way(dtype):
    half_ulp = np.finfo(dtype).eps / 2
    x = np.zeros(65536, dtype)
    x[:256], x[256::256], x[0] = half_ulp, half_ulp, 1  # each is a tie, and is lost
    assert reference(x, np.ones_like(x)) == 1
    assert_within_bound(x, np.ones_like(x), 1, 0, 0)


@pytest.mark.parametrize("k", [2**8, 2**12, 2**16, 2**19, 2**22])
def test_rms_error_on_uniform_f32_terms(k):
    random = np.random.default_rng(k)
    a, b = random.random((4, k), np.float32), random.random((4, k), np.float32)
    # f32 products are exact in f64, and NumPy's pairwise sum of them is good to 1e-15.
    truth = np.array([[np.sum(x.astype("f8") * y) for y in b] for x in a])
    assert np.sqrt(np.mean((reference(a, b.T) / truth - 1) ** 2)) < 1e-6


def test_the_model_rounds_as_the_hardware_does():
    for value in [*uniform(200) * 1e-39, *uniform(200), 1 + 2.0**-24, 1 + 3 * 2.0**-24]:
        assert exact.rounded(Fraction(value), np.float32) == float(np.float32(value))
