"""Diagrams and their distances as operators of PyTorch."""

import numpy as np
import pytest
from topology_support import METRICS
from torch_support import PYTORCHS_WARNINGS, same, tensor

import isobit
from isobit import topology

pytestmark = PYTORCHS_WARNINGS


def check_gradients(torch, function, *inputs):
    def finite(*given):
        found = function(*given)
        return torch.cat(found).nan_to_num(0, 0, 0) if isinstance(found, list) else found

    leaves = [it.requires_grad_() for it in inputs]
    assert torch.autograd.grad(finite(*leaves).sum(), leaves)[0].any()
    assert torch.autograd.gradcheck(finite, leaves, check_forward_ad=True, fast_mode=True)


@pytest.mark.parametrize("metric", METRICS)
def test_rips(torch, metric):
    x = tensor(30, 5)
    same(isobit.torch.rips(x, 2, metric=metric), topology.rips(x, 2, metric=metric).diagrams)
    check_gradients(torch, lambda x: isobit.torch.rips(x, 2, metric=metric), x)


def test_rips_of_a_matrix_with_births(torch):
    def diagrams(x, births):
        lengths = isobit.torch.distances(x)
        times = torch.maximum(births[:, None], births) + lengths
        return isobit.torch.rips(times, metric="precomputed", threshold=0.9)

    check_gradients(torch, diagrams, tensor(25, 2), tensor(25, seed=1) / 4)


@pytest.mark.parametrize("shape", [(20,), (6, 7), (4, 5, 4)])
@pytest.mark.parametrize("options", [{}, {"construction": "vertices", "superlevel": True}], ids=str)
def test_cubical(torch, shape, options):
    image = tensor(*shape)
    same(isobit.torch.cubical(image, **options), topology.cubical(image, **options).diagrams)
    check_gradients(torch, lambda x: isobit.torch.cubical(x, **options), image)
    assert torch.autograd.gradgradcheck(
        lambda x: isobit.torch.cubical(x, **options)[0][1:] ** 2, image, fast_mode=True
    )


@pytest.mark.parametrize("metric", ["chebyshev", "euclidean", "manhattan"])
@pytest.mark.parametrize("order", [1, 2, 2.5, np.inf])
def test_wasserstein(torch, order, metric):
    def distance(a, b):
        a, b = (torch.cat([it[:1] + torch.tensor([0, np.inf]), it[1:]]) for it in (a / 9, b / 9))
        found = isobit.torch.wasserstein(a, b, order, metric)
        assert found.item() == topology.wasserstein(a.detach(), b.detach(), order, metric)
        return found

    check_gradients(torch, distance, tensor(9, 2).sort()[0], tensor(6, 2, seed=1).sort()[0])


def test_where_there_is_no_slope_the_gradient_is_zero(torch):
    x = torch.zeros(3, 2, requires_grad=True)
    h0, h1 = isobit.torch.rips(x)
    (isobit.torch.wasserstein(h1, h1) + isobit.torch.wasserstein(h0, h0, 2)).backward()
    assert x.grad.tolist() == [[0, 0]] * 3


def test_a_second_derivative_is_refused_by_name(torch):
    x = tensor(9, 2).requires_grad_()
    (slope,) = torch.autograd.grad(isobit.torch.rips(x)[0][:-1].sum(), x, create_graph=True)
    with pytest.raises(NotImplementedError, match="second derivative"):
        slope.square().sum().backward()


def loss(x, image):
    loops, holes = isobit.torch.rips(x)[1], isobit.torch.cubical(image)[1]
    return isobit.torch.wasserstein(loops, holes, 2)


@pytest.mark.parametrize("backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.long)])
def test_one_compiled_graph_serves_any_number_of_bars(torch, backend):
    compiled = torch.compile(loss, fullgraph=True, backend=backend)
    for seed, scale in enumerate((1, 1, 0)):
        inputs = [
            (scale * tensor(*shape, dtype=np.float32, seed=seed)).requires_grad_()
            for shape in ((40, 2), (9, 9))
        ]
        with torch._dynamo.config.patch(error_on_recompile=seed > 0):
            got, expected = compiled(*inputs), loss(*inputs)
        same(got, expected)
        same(torch.autograd.grad(got, inputs), torch.autograd.grad(expected, inputs))


def test_torch_func(torch):
    x, image = tensor(30, 2).requires_grad_(), tensor(7, 7)
    same(torch.func.grad(loss)(x.detach(), image), torch.autograd.grad(loss(x, image), x)[0])
