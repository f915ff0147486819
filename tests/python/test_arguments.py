"""What every function that takes arrays, or an `out`, must refuse."""

import collections

import numpy as np
import pytest
from array_calls import CALLS, WITH_OUT, X
from numpy.lib.stride_tricks import as_strided
from support import assert_same_bits

import isobit

pytestmark = pytest.mark.filterwarnings("ignore::isobit.wave.SamplingWarning")

MASKED = np.ma.masked_greater(X, 1.4)


class Variable:
    """As netCDF4's, which converts to a masked array even where nothing is missing."""

    def __init__(self, values):
        self.values = values

    def __array__(self, dtype=None, copy=None):
        return self.values


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_mask_is_refused_wherever_it_is(call):
    call(list(X))
    rows = [X[0], *MASKED[1:]]
    for x in (MASKED, rows, tuple(rows), collections.deque(rows), [list(row) for row in MASKED]):
        with pytest.raises(TypeError, match="masked"):
            call(x)


def test_masks_in_other_guises():
    assert_same_bits(isobit.exp(Variable(np.ma.array(X))), isobit.exp(X))
    for call in (
        lambda: isobit.exp(Variable(MASKED)),
        lambda: isobit.exp(X, out=np.ma.array(X)),
        lambda: isobit.sum(X, axis=(np.ma.array(1, mask=True),)),
        lambda: isobit.topology.h0(X, threshold=np.ma.masked),
    ):
        with pytest.raises(TypeError, match="masked"):
            call()


def test_a_list_that_holds_itself_is_refused():
    endless = []
    endless.append(endless)
    with pytest.raises(ValueError, match="dimension"):
        isobit.exp(endless)


@pytest.mark.parametrize("call", WITH_OUT.values(), ids=WITH_OUT)
@pytest.mark.parametrize("dtype", ["=f4", ">f4"])
def test_an_out_that_overlaps_itself_is_refused_untouched(call, dtype):
    memory = np.zeros(1024, dtype)
    for strides in [(0, 4), (128, 0), (4, 4), (124, 4), (-124, 4), (128, 2), (12, 8)]:
        with pytest.raises(ValueError, match="strides of out make it overlap itself"):
            call(X, out=as_strided(memory[512:], X.shape, strides))
    assert not memory.any()
    for strides in [(128, 4), (-132, 4), (4, -16), (130, 4)]:
        out = as_strided(memory[512:], X.shape, strides)
        assert call(X, out=out) is out
        assert_same_bits(out.astype("=f4"), call(X))


@pytest.mark.parametrize("strides", [(0, 96, 32, 16, 8), (96, 0, 32, 16, 8), (0, 0, 0, 16, 8)])
def test_an_out_may_not_repeat_along_any_batch_axis(strides):
    a = np.ones((2, 2, 3, 2, 2))
    with pytest.raises(ValueError, match="overlap itself"):
        isobit.matmul(a, a, out=as_strided(np.zeros(a.size), a.shape, strides))


def test_an_expanded_tensor_is_no_out(need_module):
    torch = need_module("torch")
    with pytest.raises(ValueError, match="overlap itself"):
        isobit.exp(X, out=torch.zeros(32).expand(4, 32))


@pytest.mark.filterwarnings("ignore:The PyTorch API of MaskedTensors")
def test_a_tensor_that_only_wraps_its_values_is_refused(need_module):
    torch = need_module("torch")
    values = torch.from_numpy(X)
    masked = torch.masked.masked_tensor(values, values < 1.4)
    for call in (isobit.exp, isobit.sum, isobit.topology.h0, isobit.native.tensor_to_ptr):
        with pytest.raises(TypeError, match="MaskedTensor with no memory of its own"):
            call(masked)
    with pytest.raises(TypeError, match="no memory of its own"):
        torch.func.functionalize(lambda x: isobit.exp(x[1:]))(values)
    assert isobit.exp(values[:0]).shape == (0, 32)
