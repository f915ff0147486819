"""isobit.quant.linear: accuracy, sameness and bad arguments."""

import copy
import pickle

import gguf
import numpy as np
import pytest
from support import assert_same_bits, command, has_simd, python

import isobit
from isobit.quant import Tensor, linear, quantize

PLAIN = {"F32", "F16", "BF16", "F64", "I8", "I16", "I32", "I64"}


def gaussian(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def relative_rms(y, exact):
    return np.linalg.norm(y - exact) / np.linalg.norm(exact)


@pytest.fixture(scope="module")
def tensors(shared):
    found = isobit.gguf.open(shared / "gguf" / "kinds.gguf").tensors
    assert len(found) == 35
    return list(found.values())


@pytest.fixture(params=isobit.hardware().isas)
def each_isa(request):
    with isobit.using(isa=request.param):
        yield


def test_f32_mode_is_gemm_on_the_decoded_weights(tensors, shared):
    others = isobit.gguf.open(shared / "gguf" / "random-codes.gguf").tensors.values()
    for w in [*tensors, *others]:
        for m in (1, 7, 40):
            x = gaussian(m, w.shape[1])
            expected = isobit.matmul(x, w.dequantize().T)
            assert_same_bits(linear(x, w, activations="f32"), expected)
            if w.kind in PLAIN:
                assert_same_bits(linear(x, w), expected)


def test_int8_error_on_gaussian_activations(tensors):
    x = gaussian(256, 512)
    for w in tensors:
        exact = x.astype(float) @ w.dequantize().astype(float).T
        error = relative_rms(linear(x, w), exact)
        assert error < 1e-6 if w.kind in PLAIN else 3e-3 < error <= 7.5e-3, w.kind


def as_ggml_quantizes(x, w):
    """Q8_0 for the kinds with small blocks; else Q8_K, with one f32 scale to 256 values."""
    if isobit.quant._kind(w.kind)[1].block_values < 256:
        kind = gguf.GGMLQuantizationType.Q8_0
        return gguf.dequantize(gguf.quantize(x, kind), kind)
    blocks = x.reshape(-1, 256)
    scales = np.abs(blocks).max(axis=1, keepdims=True) / 127
    return (np.rint(blocks / scales) * scales).reshape(x.shape)


def test_int8_error_with_outliers_is_no_worse_than_ggmls(tensors):
    """With small blocks, both have the same codes, and differ by chance in the scales' rounding."""
    x = gaussian(512, 512)
    x[:, ::97] *= 60
    for w in tensors:
        decoded = w.dequantize().astype(float).T
        exact = x @ decoded
        theirs = relative_rms(as_ggml_quantizes(x, w) @ decoded, exact)
        assert relative_rms(linear(x, w), exact) <= 1.005 * theirs, w.kind


@pytest.mark.parametrize("activations", ["int8", "f32"])
def test_a_row_has_its_bits_in_any_batch_packed_or_not(tensors, activations):
    x = gaussian(70, 512)
    for w in tensors:
        odd = Tensor(w.kind, np.concatenate([w.blocks, w.blocks, w.blocks[:5]]))
        with isobit.using(backend="reference"):
            expected = linear(x[:1], odd, activations)[0]
        for weights in (odd, odd.pack()):
            for m in (1, 2, 4, 9, 70):
                assert_same_bits(linear(x[:m][::-1], weights, activations)[-1], expected)


@pytest.mark.usefixtures("each_isa")
def test_sums_that_overflow_ggmls_halves():
    ones = np.frombuffer(np.float16([1, 0]).tobytes() + b"\x11" * 16, np.uint8)
    w = Tensor("Q4_1", ones[None])
    assert linear(np.full(32, 2100), w) == pytest.approx(67_200, rel=1e-6)
    assert linear(np.r_[9e6, np.zeros(31)], w) == pytest.approx(9e6, rel=1e-6)


@pytest.mark.usefixtures("each_isa")
def test_codes_of_minus_128_and_ties():
    w = Tensor("Q8_0", np.frombuffer(np.float16(1).tobytes() + b"\x80" * 32, np.uint8)[None])
    assert linear(np.full((2, 32), -127), w).tolist() == [[128 * 127 * 32]] * 2
    assert linear(np.r_[127, 0.5, 1.5, 2.5, -0.5, np.zeros(27)], w) == -128 * (127 + 2 + 2)


@pytest.mark.usefixtures("each_isa")
@pytest.mark.parametrize("activations", ["int8", "f32"])
def test_a_nan_stays_in_its_row_and_a_bad_scale_in_its_column(activations):
    x, blocks = gaussian(5, 64), quantize(gaussian(19, 64)).blocks
    clean = linear(x, Tensor("Q8_0", blocks), activations)
    x[2, 40], blocks[7, 34:36] = -np.nan, [0x01, 0xFE]
    clean[2], clean[:, 7] = np.nan, np.nan
    assert_same_bits(linear(x, Tensor("Q8_0", blocks), activations), clean)


def test_shapes_types_experts_and_out():
    experts, x = quantize(gaussian(3, 21, 64)), gaussian(2, 5, 64)
    y = linear(x, experts[2])
    assert y.shape == (2, 5, 21)
    assert isobit.last_run().formula == "linear"
    assert_same_bits(linear(x[1, 3].astype(float).tolist(), experts[2], "INT8"), y[1, 3])
    assert_same_bits(linear(x, experts.pack()[-1]), y)
    assert_same_bits(linear(np.asfortranarray(x), experts[2][4:9]), y[..., 4:9])
    for out in (
        np.empty_like(y),
        np.empty_like(y, order="F"),
        x.reshape(-1)[:210].reshape(y.shape),
    ):
        assert linear(x, experts[2], out=out) is out
        assert_same_bits(out, y)
    assert linear(x[:0], experts[0]).shape == (0, 5, 21)
    assert_same_bits(linear(x[0, :, :0], quantize(np.ones((3, 0))).pack()), np.zeros((5, 3), "f4"))


W = quantize(np.ones((4, 32)))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: linear(np.ones(33), W), ValueError, "rows of 33 values, but w has rows of 32"),
        (lambda: linear(1.0, W), ValueError, "x is a scalar"),
        (lambda: linear(np.ones(32, complex), W), TypeError, "x is complex128"),
        (lambda: linear(np.ones(32), np.ones((4, 32))), TypeError, "w must be a quant.Tensor"),
        (lambda: linear(np.ones(32), W, "int4"), ValueError, "choose from int8, f32"),
        (lambda: linear(np.ones(32), quantize(np.ones((2, 4, 32)))), ValueError, "an expert"),
        (lambda: linear(np.ones(32), W, out=np.ones(4)), TypeError, "float32"),
        (lambda: linear(np.ones(32), W, out=np.ones(5, "f4")), ValueError, r"has \(4,\)"),
        (lambda: W[0].pack(), ValueError, "2 or 3 dimensions"),
        (lambda: W.pack()[0], IndexError, "cannot be divided"),
        (lambda: quantize(np.ones((2, 4, 32))).pack()[2], IndexError, "out of range"),
        (lambda: pickle.dumps(W.pack()), TypeError, "keep its Tensor"),
        (lambda: copy.deepcopy(W.pack()), TypeError, "keep its Tensor"),
    ],
)
def test_bad_arguments(call, error, words):
    with pytest.raises(error, match=words):
        call()


@pytest.mark.parametrize("backend", ["auto", "reference"])
def test_a_long_call_stops_at_ctrl_c(backend):
    python(f"""
import os, signal, numpy as np, isobit
w = isobit.quant.Tensor("Q4_0", np.zeros((8192, 4608), np.uint8))
interrupt = isobit.progress(lambda _: os.kill(os.getpid(), signal.SIGINT))
with isobit.using(backend="{backend}"), interrupt:
    try:
        isobit.quant.linear(np.ones((8192, 8192), np.float32), w)
    except KeyboardInterrupt:
        assert isobit.last_run() is None
    else:
        raise SystemExit("not interrupted")
""")


def test_the_command_names_each_kinds_backend(shared, need):
    need(has_simd(), "a CPU with FMA")
    path = shared / "gguf" / "kinds.gguf"
    lines = {line.split()[0]: line for line in command("gguf", path).stdout.splitlines() if line}
    isa = isobit.hardware().isas[-1]
    assert lines["Q4_K"].endswith(f"simd {isa}, tuned")
    assert lines["IQ2_S"].endswith(f"simd {isa}, tuned")
    assert lines["F64"].endswith(f"simd {isa}, generic")
    assert command("gguf", path, env={"ISOBIT_ISA": "scalar"}).stdout.count(" reference\n") == 35
