"""Inputs and comparisons for the tests of isobit.torch. It loads without PyTorch."""

import numpy as np
import pytest
from support import assert_same_bits, uniform
from wave_support import rich

import isobit
from isobit import quant, wave

METRICS = ["euclidean", "sqeuclidean", "manhattan", "cosine", "chebyshev", "correlation"]

# PyTorch's own modules use parts of it that it warns about.
PYTORCHS_WARNINGS = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning:torch", "ignore::FutureWarning:torch", "ignore:The .grad attribute"
)


def tensor(*shape, dtype=np.float64, seed=0):
    import torch

    return torch.from_numpy(np.asarray(uniform(shape, dtype, seed)))


def floats(*shape, seed=0):
    return tensor(*shape, dtype=np.float32, seed=seed)


def same(got, expected):
    import torch

    if isinstance(got, tuple | list):
        for pair in zip(got, expected, strict=True):
            same(*pair)
    else:
        arrays = (isobit.torch.to_numpy(x) if torch.is_tensor(x) else x for x in (got, expected))
        assert_same_bits(*arrays)


def weights(rows=5, columns=64, seed=0):
    import torch

    w = quant.quantize(uniform((rows, columns), seed=seed))
    return w, isobit.torch.Weights(w.kind, torch.from_numpy(w.blocks))


def survey(axes=2, **changes):
    """The three inputs that have derivatives, and the rest, with the CPML held fixed."""
    arguments = rich(axes, **changes)
    arguments["pml"] = wave.Problem(**arguments).pml
    return [arguments.pop(name) for name in ("eps_r", "sigma", "currents")], arguments


def case(name, numpy=False):
    """A function of tensors, and its inputs."""
    import torch

    if name == "matmul":
        return isobit.torch.matmul, (tensor(2, 3, 4), tensor(4, 2, seed=1))
    if name == "linear":
        w = weights()[1]
        return lambda x: isobit.torch.linear(x, w, "f32"), (tensor(2, 64, dtype=np.float32),)
    if name in METRICS:
        return lambda x, y: isobit.torch.distances(x, y, name), (tensor(4, 3), tensor(2, 3, seed=1))
    varied, rest = survey(shots=2, nt=50)
    if not numpy:  # the compiler fails on a NumPy array that it first meets inside a transform
        rest = torch.utils._pytree.tree_map_only(np.ndarray, torch.from_numpy, rest)
    else:
        rest["receivers"] = rest["receivers"].tolist()

    def simulate(eps_r, sigma, currents):
        return isobit.torch.simulate(eps_r, sigma, currents=currents, **rest)

    return simulate, tuple(map(torch.from_numpy, varied))


def tracked(inputs):
    return tuple(x.clone().requires_grad_() for x in inputs)


def like(x, seed=7):
    return tensor(*x.shape, seed=seed).to(x.dtype)


def gradients(function, inputs):
    import torch

    inputs = tracked(inputs)
    output = function(*inputs)
    return output, *torch.autograd.grad(output, inputs, like(output))


def weighted(function):
    return lambda *inputs: (function(*inputs) * 3).sum()
