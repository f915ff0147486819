"""Convolutions, whole networks and a training step, as plans that are checked against PyTorch."""

import copy
import itertools
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch_models
from cases import Call, Case, Group, Random, label, normal, onnx_call, size
from torch import nn

from isobit import graph as G

sys.path.append(str(Path(__file__).parents[1] / "examples"))

# Images, channels, outputs, side, window, stride, groups
CONVOLUTIONS = [
    (8, 32, 32, 112, 3, 1, 32),
    (8, 144, 144, 56, 3, 2, 144),
    (8, 384, 384, 14, 3, 1, 384),
    (8, 128, 128, 28, 3, 1, 32),
    (8, 256, 256, 14, 3, 1, 8),
    (8, 24, 144, 56, 1, 1, 1),
    (8, 256, 64, 28, 1, 1, 1),
    (8, 512, 512, 7, 1, 1, 1),
    (8, 3, 32, 64, 3, 1, 1),
    (8, 64, 64, 56, 3, 1, 1),
    (8, 64, 128, 28, 3, 2, 1),
    (8, 256, 256, 7, 3, 1, 1),
]


def check(ours: Any, theirs: Any) -> None:
    expected = theirs.detach().numpy()
    assert np.linalg.norm(ours - expected) <= 1e-3 * np.linalg.norm(expected)


def last(x: Any) -> Any:
    return x.contiguous(memory_format=torch.channels_last)


def inference_peers(model: Any, x: Any, threads: int) -> dict[str, Call]:
    model = model.eval().requires_grad_(False)
    peers: dict[str, Call] = {
        "PyTorch": partial(model, x),
        "ONNX Runtime": onnx_call(model, x, threads),
    }
    if x.ndim == 4:
        turned = copy.deepcopy(model).to(memory_format=torch.channels_last)
        peers["PyTorch, channels last"] = partial(turned, last(x))
    return peers


def random_convolution(random: Random, kind: int) -> tuple[int, ...]:
    groups = (size(random, 16, 200), size(random, 2, 16), 1, 1)[kind]
    channels, outputs = (
        groups * (1 if kind == 0 else size(random, 4, 200 // groups)) for _ in "co"
    )
    stride = 1 + (random.random() < 0.3)
    return (
        size(random, 1, 16),
        channels,
        outputs,
        size(random, 8, 64),
        1 if kind == 2 else 3,
        stride,
        groups,
    )


def convolutions(random: Random, threads: int) -> Iterator[Case]:
    for sizes in CONVOLUTIONS + [random_convolution(random, kind) for kind in range(4)]:
        images, channels, outputs, side, window, stride, groups = sizes
        layer = nn.Conv2d(channels, outputs, window, stride, window // 2, groups=groups, bias=False)
        x, weights = normal(random, images, channels, side, side), layer.weight.detach().numpy()
        name = f"{label(*x.shape)} to {outputs}, {window}x{window} by {stride}, {groups} groups"
        options = {"stride": stride, "padding": window // 2, "groups": groups}
        g = G.Graph(np.float32)
        image, filters = g.input("x", x.shape), g.parameter("weights", weights)
        forward = partial(g.compile(G.conv2d(image, weights, **options)), x=x)
        peers = inference_peers(layer, torch.from_numpy(x), threads)
        check(forward(), peers["PyTorch"]())
        yield Case("convolution", 1.1, f"forward {name}", forward, peers)

        y = G.conv2d(image, filters, **options)
        seed = normal(random, *y.shape)
        plan = g.compile(g.gradients(y, [image, filters], g.input("seed", y.shape)))
        tensors = [torch.from_numpy(it) for it in (seed, x, weights)]
        rest = (
            None,
            [stride] * 2,
            [window // 2] * 2,
            [1, 1],
            False,
            [0, 0],
            groups,
            [True, True, False],
        )
        backward = torch.ops.aten.convolution_backward
        peers = {
            "PyTorch": partial(backward, *tensors, *rest),
            "PyTorch, channels last": partial(backward, *map(last, tensors), *rest),
        }
        for ours, theirs in zip(plan(x=x, seed=seed), backward(*tensors, *rest), strict=False):
            check(ours, theirs)
        yield Case("its gradients", 1.1, f"backward {name}", partial(plan, x=x, seed=seed), peers)


def recorded(module: Any, x: G.Value) -> G.Value:
    """The layers of `torch_models.mobilenet_v2` in a graph."""
    if isinstance(module, nn.Conv2d):
        weights, bias = module.weight.detach().numpy(), module.bias.detach().numpy()
        return G.conv2d(x, weights, bias, module.stride, module.padding, groups=module.groups)
    if isinstance(module, nn.ReLU6):
        return -G.maximum(-G.relu(x), -6)
    if isinstance(module, nn.AdaptiveAvgPool2d):
        return x.mean((2, 3), keepdims=True)
    y = x
    for layer in module.children():
        y = recorded(layer, y)
    return y + x if isinstance(module, torch_models.Residual) else y


def transformer_plan(block: Any, tokens: int) -> G.Plan[Any]:
    def linear(layer: Any, x: G.Value) -> Any:
        return x @ layer.weight.detach().numpy().T + layer.bias.detach().numpy()

    def normalized(layer: Any, x: G.Value) -> Any:
        x = x - x.mean(1, keepdims=True)
        x = x * (1 / G.sqrt((x * x).mean(1, keepdims=True) + layer.eps))
        return x * layer.weight.detach().numpy() + layer.bias.detach().numpy()

    g = G.Graph(np.float32)
    x = g.input("x", (tokens, block.width))
    h = normalized(block.first_norm, x)
    q, k, v = (
        linear(it, h).reshape(tokens, block.heads, -1).permute(1, 0, 2) for it in block.inputs
    )
    weights = G.softmax((q * q.shape[-1] ** -0.5) @ k.permute(0, 2, 1))
    x = x + linear(block.output, (weights @ v).permute(1, 0, 2).reshape(x.shape))
    h = linear(block.up, normalized(block.second_norm, x))
    return g.compile(x + linear(block.down, 0.5 * h * (1 + G.erf(h * 0.5**0.5))))


def networks(random: Random, threads: int) -> Iterator[Case]:
    from resnet18 import compile_resnet, load_weights

    def case(row: str, model: Any, ours: Call, x: Any) -> Case:
        peers = inference_peers(model, torch.from_numpy(x), threads)
        check(ours(), peers["PyTorch"]())
        return Case(row, 1.05, f"{row} {label(*x.shape)}", ours, peers)

    torch.manual_seed(0)
    weights, mobile = load_weights(), torch_models.mobilenet_v2()
    for batch in (1, 8):
        x = normal(random, batch, 3, 224, 224)
        ours = partial(compile_resnet(weights, batch), images=x)
        yield case("ResNet-18", torch_models.resnet18(weights), ours, x)
        g = G.Graph(np.float32)
        plan = g.compile(recorded(mobile, g.input("x", x.shape)))
        yield case("MobileNetV2", mobile, partial(plan, x=x), x)
    block = torch_models.TransformerBlock(768, 12)
    for tokens in (1024, size(random, 50, 500)):
        x = normal(random, tokens, block.width)
        yield case("transformer block", block, partial(transformer_plan(block, tokens), x=x), x)


def adam_plan(layers: list[Any], batch: int) -> G.Plan[Any]:
    """A step on the squared error. It takes `x`, and the rates that Adam has corrected for bias."""
    g = G.Graph(np.float32)
    x = y = g.input("x", (batch, layers[0].in_features))
    trained = []
    for layer in layers:
        weights, bias = (g.parameter("p", it.detach().numpy()) for it in layer.parameters())
        y = (y if y is x else G.relu(y)) @ weights.T + bias
        trained += [weights, bias]
    loss = ((y - x) * (y - x)).mean()
    rate, correction, updates = g.input("rate", ()), g.input("correction", ()), {}
    for parameter, gradient in zip(trained, g.gradients(loss, trained), strict=True):
        m, v = (g.parameter(name, np.zeros(parameter.shape)) for name in "mv")
        updates[m], updates[v] = 0.9 * m + 0.1 * gradient, 0.999 * v + 0.001 * gradient * gradient
        updates[parameter] = parameter - rate * updates[m] / (
            G.sqrt(updates[v]) * correction + 1e-8
        )
    return g.compile(loss, updates)


def torch_step(model: Any, optimizer: Any, x: Any) -> Any:
    optimizer.zero_grad()
    loss = nn.functional.mse_loss(model(x), x)
    loss.backward()
    optimizer.step()
    return loss


def adam(random: Random, _threads: int) -> Iterator[Case]:
    """A tiny rate keeps both from fitting the one batch until their gradients are subnormal."""
    for width, batch in ((1024, 16), (size(random, 128, 2048), size(random, 4, 128))):
        layers = [nn.Linear(width, width) for _ in range(3)]
        model = nn.Sequential(*list(itertools.chain(*((nn.ReLU(), it) for it in layers)))[1:])
        optimizer = torch.optim.Adam(model.parameters(), 1e-9, fused=True)
        x = normal(random, batch, width)

        step = partial(torch_step, model, optimizer, torch.from_numpy(x))
        ours = partial(adam_plan(layers, batch), x=x, rate=1e-9, correction=1)
        check(ours(), step())
        yield Case(
            "an Adam step", 1.1, f"Adam {width} wide, batch {batch}", ours, {"fused PyTorch": step}
        )


GROUPS: dict[str, Group] = {it.__name__: it for it in (convolutions, networks, adam)}
