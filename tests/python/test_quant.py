"""Decoding and encoding, against the `gguf` package. These need no shared data."""

import ctypes

import gguf
import numpy as np
import pytest
from support import assert_same_bits

import isobit
from isobit.quant import Tensor, quantize

Q8_0 = gguf.GGMLQuantizationType.Q8_0
DECODED_BY_GGUF = """Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 Q2_K Q3_K Q4_K Q5_K Q6_K IQ1_S IQ1_M IQ2_XXS IQ2_XS
    IQ2_S IQ3_XXS IQ3_S IQ4_NL IQ4_XS TQ1_0 TQ2_0 MXFP4 BF16"""


def canonical(values):
    return np.where(np.isnan(values), np.float32(np.nan), values)


@pytest.mark.parametrize("kind", DECODED_BY_GGUF.split())
def test_random_bytes_decode_as_in_the_gguf_package(kind):
    """Enough blocks to visit every row of the largest grid, and infinite and NaN scales."""
    theirs = gguf.GGMLQuantizationType[kind]
    shape = 1000, 2 * gguf.GGML_QUANT_SIZES[theirs][1]
    blocks = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    with np.errstate(all="ignore"):
        expected = gguf.dequantize(blocks, theirs)
    assert_same_bits(Tensor(kind, blocks).dequantize(), canonical(expected))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "i2", "i4", "i8"])
def test_plain_kinds_round_as_numpy_does(dtype):
    every_half = np.arange(2**16, dtype="u2").view("u1")
    raw = np.concatenate([every_half, np.random.default_rng(0).integers(0, 256, 2**16, "u1")])
    with np.errstate(all="ignore"):
        expected = canonical(raw.view(dtype).astype("f4"))
    assert_same_bits(Tensor(f"{dtype[0]}{8 * int(dtype[1])}", raw).dequantize(), expected)


@pytest.mark.parametrize(
    ("kind", "block", "first"),
    [
        ("Q1_0", b"\x00\x40\x05" + bytes(15), [2, -2, 2, -2]),
        ("Q2_0", b"\x00\x40\xe4" + bytes(15), [-2, 0, 2, 4]),
        ("Q8_1", b"\x00\x40\xff\xff\x80\x7f" + bytes(30), [-256, 254, 0, 0]),
        ("Q8_K", b"\x00\x00\x00\x3f\x80\x7f" + bytes(286), [-64, 63.5, 0, 0]),
        ("NVFP4", b"\x3c\x00\x00\x00\x01\x07\x0f" + bytes(29), [0.75, 9, -9, 0]),
    ],
)
def test_the_other_kinds_on_worked_blocks(kind, block, first):
    assert Tensor(kind, np.frombuffer(block, "u1")).dequantize()[:4].tolist() == first


def test_q8_0_is_what_the_gguf_package_writes_and_reads():
    random = np.random.default_rng(0)
    values = random.standard_t(3, (4000, 64)) * 2.0 ** random.integers(-30, 14, (4000, 1))
    values[0], values[1] = 0, np.resize([127, 0.5, -0.5, 1.5, -2.5], 64)  # ties
    values[2, 0] = 127 * 65504
    tensor = quantize(values)
    assert (tensor.kind, tensor.shape) == ("Q8_0", values.shape)
    assert_same_bits(tensor.blocks, gguf.quantize(values.astype("f4"), Q8_0))
    assert_same_bits(tensor.dequantize(), gguf.dequantize(tensor.blocks, Q8_0))
    assert tensor.dequantize()[1, :5].tolist() == [127, 1, -1, 2, -3]


def test_values_too_small_for_a_scale_become_zero():
    assert not quantize(np.full(32, 1e-42, "f4")).blocks.any()


@pytest.mark.parametrize("bad", [np.nan, -np.inf, 9e6])
def test_q8_0_names_a_value_that_it_cannot_hold(bad):
    values = np.ones((3, 64), "f4")
    values[2, 40] = bad
    with pytest.raises(ValueError, match="row 2, column 40"):
        quantize(values)


def test_experts_and_rows():
    tensor = quantize(np.random.default_rng(0).random((3, 5, 64)))
    whole = tensor.dequantize()
    assert_same_bits(tensor[1].dequantize(), whole[1])
    assert_same_bits(tensor[-1][1:4].dequantize(), whole[-1, 1:4])
    assert_same_bits(tensor[0].dequantize([[4, 0], [4, 2]]), whole[0][[[4, 0], [4, 2]]])
    assert np.shares_memory(tensor[1].blocks, tensor.blocks)
    for rows in ([5], [-1]):
        with pytest.raises(IndexError):
            tensor[0].dequantize(rows)


def test_row_look_up_in_c_checks_before_it_writes():
    tensor, out = quantize(np.random.default_rng(0).random((5, 32))), np.zeros((2, 32), "f4")

    def look_up(*rows):
        indices = (ctypes.c_int64 * 2)(*rows)
        function = isobit.native.get_function("isobit_dequantize_rows")
        function(int(Q8_0), tensor.blocks.ctypes.data, 5, 32, indices, 2, out.ctypes.data)

    with pytest.raises(ValueError, match="no row 5 among 5"):
        look_up(1, 5)
    assert not out.any()
    look_up(4, 1)
    assert_same_bits(out, tensor.dequantize()[[4, 1]])


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: Tensor("Q4_K_M", np.zeros(144, "u1")), ValueError, "unknown kind 'Q4_K_M'"),
        (lambda: Tensor("Q4_K", np.zeros(145, "u1")), ValueError, "whole number"),
        (lambda: Tensor("Q4_K", np.zeros(144)), TypeError, "uint8"),
        (lambda: quantize(np.ones(33)), ValueError, "whole number of Q8_0 blocks"),
        (lambda: quantize(np.ones(32), "Q4_0"), ValueError, "only Q8_0"),
        (lambda: quantize(np.ones(32, complex)), TypeError, "complex"),
    ],
)
def test_bad_arguments(call, error, words):
    with pytest.raises(error, match=words):
        call()
