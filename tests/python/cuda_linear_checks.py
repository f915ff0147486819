"""`isobit.quant` on the stand-in GPU. test_cuda.py runs these in a process of their own."""

import gc
import sys

import numpy as np
import pytest
from cuda_support import Tensor, framework, new_stream, state
from support import assert_same_bits, uniform

import isobit
from isobit import quant
from isobit.cuda import Array

EXPERTS = quant.quantize(uniform((2, 19, 96), np.float32))
W, X = EXPERTS[1], uniform((2, 5, 96), np.float32, seed=1)


def on_cpu(x, activations="int8"):
    with isobit.using(backend="reference"):
        return quant.linear(x, W, activations)


def weights_in_each_place():
    resident = quant.Tensor("Q8_0", Tensor(W.blocks))
    return W, W.pack(), resident, resident.pack(), EXPERTS.pack(device=0)[1]


@pytest.mark.parametrize("activations", ["int8", "f32"])
@pytest.mark.parametrize("x", [X, X[0, 0], X[:0]], ids=["batch", "row", "empty"])
def test_the_result_is_where_x_is(x, activations):
    expected = on_cpu(x, activations)
    for w in weights_in_each_place():
        assert_same_bits(quant.linear(Tensor(x), w, activations).numpy(), expected)
        assert_same_bits(quant.linear(x.astype(np.float64), w, activations), expected)
        if x.size:
            assert (isobit.last_run().backend == "cuda") == (w.device is not None)


def test_out_may_be_on_either_side():
    expected = on_cpu(X)
    for w in weights_in_each_place():
        there, here = Array.empty(expected.shape), np.empty_like(expected)
        assert quant.linear(X, w, out=there) is there
        assert quant.linear(Array(X), w, out=here) is here
        assert_same_bits(there.numpy(), expected)
        assert_same_bits(here, expected)


def test_a_frameworks_call_is_queued_on_its_stream_and_copies_nothing(monkeypatch):
    torch, packed = framework("torch"), W.pack(device=0)
    torch.current = new_stream()
    monkeypatch.setitem(sys.modules, "torch", torch)
    x = torch.Own(X, lambda whole: whole[:, -1], stream=torch.current)
    x.numpy()
    copied = state.uploaded_bytes + state.downloaded_bytes
    y = quant.linear(x, packed)
    assert isinstance(y, torch.Own) and state.queued and state.last_stream == torch.current
    result = y.numpy()
    own_copies = 2 * result.nbytes  # of the test's tensor
    assert state.uploaded_bytes + state.downloaded_bytes == copied + own_copies
    assert_same_bits(result, on_cpu(X[:, -1]))


def test_packed_weights_hold_one_allocation_until_they_are_dropped():
    gc.collect()
    before = state.allocations
    expert = EXPERTS.pack(device=1)[1]
    assert state.allocations == before + 1
    assert repr(expert) == "<isobit.quant.PackedTensor Q8_0 (19, 96) on GPU 1>"
    assert_same_bits(quant.linear(Array(X, device=1), expert).numpy(), on_cpu(X))
    del expert
    assert state.allocations == before


def test_what_cannot_be_done_on_a_gpu_is_refused():
    resident, x = quant.Tensor("Q8_0", Array(W.blocks)), Array(X[0])
    assert (resident.shape, resident.device, W.device) == (W.shape, 0, None)
    for error, words, call in [
        (TypeError, "serves only", resident.dequantize),
        (TypeError, "serves only", lambda: resident[0]),
        (TypeError, "uint8", lambda: quant.Tensor("F32", x)),
        (TypeError, "on a GPU", lambda: quant.quantize(x)),
        (TypeError, "not converted", lambda: quant.linear(Array(X.astype("f2")), W)),
        (ValueError, "whole number", lambda: quant.Tensor("Q4_0", Array(W.blocks))),
        (ValueError, "packed only there", lambda: resident.pack(device=1)),
        (ValueError, "GPU 1", lambda: quant.linear(x, W.pack(device=1))),
        (ValueError, "rows of 95", lambda: quant.linear(Array(X[..., 1:]), W)),
        (ValueError, "scalar", lambda: quant.linear(Array(X[0, 0, 0]), W)),
        (ValueError, "not contiguous", lambda: quant.linear(Tensor(X[0].T, np.transpose), W)),
    ]:
        with pytest.raises(error, match=words):
            call()
    packed = resident.pack()
    with isobit.using(backend="reference"), pytest.raises(isobit.BackendError):
        quant.linear(X, packed)
