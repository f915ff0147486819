"""Reading and writing tensors' memory in place."""

import ctypes

import numpy as np
import pytest
from torch_support import (
    PYTORCHS_WARNINGS,
    same,
    tensor,
    weights,
)

import isobit
from isobit import native, quant, topology

pytestmark = PYTORCHS_WARNINGS


@pytest.fixture(scope="module", autouse=True)
def _framework(need_module):
    global torch, it
    torch, it = need_module("torch"), isobit.torch


def test_inputs_and_results_are_not_copied(monkeypatch):
    def spy(owner, name):
        function = getattr(owner, name)

        def call(*arguments, **options):
            result = function(*arguments, **options)
            seen.extend(getattr(x, "blocks", x) for x in (*arguments, result))
            return result

        monkeypatch.setattr(owner, name, call)

    seen = []
    for place in [(isobit._dense, "matmul"), (quant, "linear"), (topology, "distances")]:
        spy(*place)
    x, held = tensor(64, 64, dtype=np.float32).requires_grad_(), weights()[1]
    view = x.mT[::2]
    expected = [view, x, it.matmul(view, x), x, held.blocks, it.linear(x, held)]
    expected += [view, x, it.distances(view, x)]
    addresses = [native.tensor_to_ptr(x) for x in seen if not isinstance(x, str)]
    assert addresses == [x.data_ptr() for x in expected]


def test_tensor_to_ptr_sees_through_the_transforms():
    x, func, seen = tensor(3, 4), torch.func, []

    def look(x):
        seen.append(native.tensor_to_ptr(native.ensure_contiguous(x[..., 1:2].view(-1)[0])))
        return x.sum()

    func.grad(look)(x), func.vmap(look)(x), func.jvp(look, (x,), (x,))
    func.vmap(func.grad(look))(x), func.hessian(look)(x), func.functionalize(look)(x)
    assert seen == [x.data_ptr() + 8] * 6
    with pytest.raises(TypeError, match="no address"):
        native.tensor_to_ptr(x.to("meta"))


def test_tensor_to_ptr_finds_a_write_that_functionalize_has_put_off():
    def write(x):
        x[1].fill_(5)
        return ctypes.c_double.from_address(native.tensor_to_ptr(x) + 8).value

    assert torch.func.functionalize(write)(tensor(3)) == 5


def test_the_library_writes_into_cpu_tensors():
    x, w = tensor(3, 64, dtype=np.float32), weights()[0]
    for function, *inputs in [(isobit.exp, x), (quant.linear, x, w), (isobit.matmul, x, x.T)]:
        expected = function(*inputs)
        for out in (torch.empty(expected.shape), torch.empty(expected.shape[::-1]).T):
            assert function(*inputs, out=out) is out
            same(out, expected)
    expected = isobit.exp(x)
    same(isobit.exp(x, out=x), expected)


def test_a_negated_view_is_never_read_with_the_wrong_sign():
    x = tensor(3, 3)
    negated = torch.complex(x, x).conj().imag
    same(it.matmul(negated, x), it.matmul(-x, x))
    with pytest.raises(TypeError, match="a is a negated view"):
        isobit.matmul(negated, x)
