"""isobit.torch on CUDA tensors must give the bits that it gives on the CPU. test_cuda.py runs these
on the stand-in; on a machine with a GPU, `pytest --noconftest` of this file uses the real one."""

import contextlib
import copy

import numpy as np
import pytest
import torch
from support import assert_same_bits, uniform
from wave_support import rich

import isobit
import isobit.torch as it
from isobit import quant

pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning:torch",
    "ignore::FutureWarning:torch",
    "ignore:CUDA initialization",
    "ignore::isobit.wave.SamplingWarning",
)
METRICS = ["euclidean", "sqeuclidean", "manhattan", "cosine"]
REAL = not isobit.hardware().devices[0].name.startswith("Host twin")


@contextlib.contextmanager
def gpu():
    """Gives the device, with a current stream that is not the default one."""
    if REAL:
        with torch.cuda.stream(torch.cuda.Stream()):
            yield "cuda"
    else:
        from torch_on_stand_in import DEVICE, stand_in_cuda

        with stand_in_cuda():
            yield DEVICE


def tensor(*shape, dtype=np.float32, seed=0):
    return torch.from_numpy(np.asarray(uniform(shape, dtype, seed)))


def with_derivatives(function, *inputs):
    """The value, the gradients, and the tangent along the inputs themselves."""
    tracked = [x.detach().requires_grad_() for x in inputs]
    value = function(*tracked)
    assert isobit.last_run().backend == "cuda" or not value.is_cuda
    weights = tensor(*value.shape, seed=7).to(value.device, value.dtype)
    gradients = torch.autograd.grad(value, tracked, weights)
    return value, *gradients, torch.func.jvp(function, inputs, inputs)[1]


def check(function, *inputs):
    expected = [it.to_numpy(x) for x in function(*inputs)]
    with gpu() as device:
        found = function(*(x.to(device) for x in inputs))
        for got, wanted in zip(found, expected, strict=True):
            assert got.is_cuda
            assert_same_bits(it.to_numpy(got), wanted)


@pytest.mark.parametrize(
    "shapes", [((4,), (4,)), ((2, 3, 4), (4,)), ((2, 1, 3, 4), (3, 4, 2)), ((3, 0), (0, 2))]
)
def test_matmul(shapes):
    a, b = (tensor(*shape, seed=seed) for seed, shape in enumerate(shapes))
    check(lambda *inputs: with_derivatives(it.matmul, *inputs), a, b)


def test_views_narrow_types_and_vmap():
    def products(a, b):
        return it.matmul(a.mT[1:, ::2], b.bfloat16()), torch.vmap(it.matmul, (1, None))(a[::2], b)

    check(products, tensor(6, 5), tensor(3, 2))


@pytest.mark.parametrize("metric", METRICS)
def test_distances(metric):
    def distances(x, y):
        return it.distances(x.mT, y, metric)

    check(
        lambda *inputs: with_derivatives(distances, *inputs), tensor(2, 3, 4), tensor(5, 3, seed=1)
    )


@pytest.mark.parametrize("pack", [False, True])
@pytest.mark.parametrize("activations", ["int8", "f32"])
def test_linear(activations, pack):
    def results(x, blocks):
        def linear(x):
            return it.linear(x[:, ::2], it.Weights("Q8_0", blocks), activations, pack=pack)

        blocks = blocks.clone()
        before = with_derivatives(linear, x)
        blocks.copy_(blocks.flip(0))  # which a packed copy has to follow
        return *before, linear(x), it.linear(x[:, :64], it.Weights("Q8_0", blocks[::2]))

    check(results, tensor(3, 128), torch.from_numpy(quant.quantize(uniform((5, 64))).blocks))


def test_a_quantized_tensor_on_the_gpu_serves_as_weights():
    def results(x, blocks):
        w = quant.Tensor("Q8_0", blocks)
        return it.linear(x, w), it.QuantizedLinear(w)(x)

    check(results, tensor(3, 64), torch.from_numpy(quant.quantize(uniform((5, 64))).blocks))


def test_a_model_moves_to_the_gpu_before_or_after_its_layers_are_swapped():
    model = torch.nn.Sequential(torch.nn.Linear(32, 64), torch.nn.ReLU(), torch.nn.Linear(64, 3))

    def results(x):
        first, second = copy.deepcopy(model).to(x.device), copy.deepcopy(model)
        assert it.swap_linears(first) == it.swap_linears(second) == ["0", "2"]
        return first(x), second.to(x.device)(x)

    check(results, tensor(4, 32))


def test_a_layer_packs_its_codes_once_and_on_the_gpu_only(monkeypatch):
    packs, pack = [], quant.Tensor.pack
    monkeypatch.setattr(quant.Tensor, "pack", lambda w: packs.append((w.kind, w.device)) or pack(w))
    coded, plain = uniform((5, 64)), uniform((5, 64), np.float16).view(np.uint8)

    def results(x):
        layers = [
            it.QuantizedLinear(quant.quantize(coded)),
            it.QuantizedLinear(quant.quantize(coded), pack=False),
            it.QuantizedLinear(quant.Tensor("F16", plain)),
        ]
        return [layer(x) for layer in [layer.to(x.device) for layer in layers] * 2]

    check(results, tensor(3, 64))
    assert packs == [("Q8_0", 0)]


@pytest.mark.parametrize("axes", [2, 3])
def test_simulate(axes):
    rest = rich(axes, shots=2, nt=12, dtype=np.float32)
    varied = [torch.from_numpy(rest.pop(name)) for name in ("eps_r", "sigma", "currents")]

    def simulate(eps_r, sigma, currents):
        return it.simulate(eps_r.mT, sigma, currents=currents, **rest)

    eps_r = varied[0].mT.contiguous()  # so that the operator gets one that is not
    sigma = varied[1] if axes == 2 else torch.tensor(0.02)
    check(lambda *inputs: with_derivatives(simulate, *inputs), eps_r, sigma, varied[2])


def test_simulate_gives_a_cpu_tensor_its_gradient_on_the_cpu():
    rest = rich(2, nt=12)
    eps_r, sigma = (torch.from_numpy(rest.pop(name)) for name in ("eps_r", "sigma"))

    def gradient(eps_r):
        traces = it.simulate(eps_r, sigma.requires_grad_(), **rest)
        (found,) = torch.autograd.grad(traces, sigma, traces)
        assert found.is_cpu
        return [found.to(eps_r.device)]

    check(gradient, eps_r)


def test_two_devices_are_refused():
    with gpu() as device:
        x = tensor(2, 32).to(device)
        with pytest.raises(ValueError, match="one device"):
            it.matmul(x, tensor(32, 2))
        with pytest.raises(ValueError, match="one device"):
            it.linear(x, quant.quantize(uniform((2, 32))))
        rest = rich(2)
        eps_r, sigma = (torch.from_numpy(rest.pop(name)) for name in ("eps_r", "sigma"))
        with pytest.raises(ValueError, match="one device"):
            it.simulate(eps_r, sigma.to(device), **rest)
