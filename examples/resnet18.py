"""ResNet-18 as one plan, with the weights of timm/resnet18.a1_in1k.

    python examples/resnet18.py [IMAGES.npy]

The images are N x 3 x 224 x 224, normalized as for ImageNet.
It needs huggingface_hub and safetensors.
"""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isobit import graph as G

Weights = dict[str, NDArray[Any]]


def load_weights() -> Weights:
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    return dict(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))


def compile_resnet(weights: Weights, batch: int) -> G.Plan:
    """The plan takes `images`, and gives their logits."""

    def normalized(x: G.Value, conv: str, norm: str, stride: int = 1) -> G.Value:
        filters = weights[f"{conv}.weight"]
        x = G.conv2d(x, filters, stride=stride, padding=filters.shape[-1] // 2)
        scale, bias, mean, variance = (
            weights[f"{norm}.{name}"] for name in ("weight", "bias", "running_mean", "running_var")
        )
        return G.batch_norm(x, scale, bias, mean, variance)

    g = G.Graph(np.float32)
    x = G.relu(normalized(g.input("images", (batch, 3, 224, 224)), "conv1", "bn1", 2))
    x = G.max_pool2d(x, 3, stride=2, padding=1)
    for block in (f"layer{layer}.{i}" for layer in (1, 2, 3, 4) for i in (0, 1)):
        shrinks = f"{block}.downsample.0.weight" in weights
        y = G.relu(normalized(x, f"{block}.conv1", f"{block}.bn1", 1 + shrinks))
        if shrinks:
            x = normalized(x, f"{block}.downsample.0", f"{block}.downsample.1", 2)
        x = G.relu(normalized(y, f"{block}.conv2", f"{block}.bn2") + x)
    return g.compile(x.mean((2, 3)) @ weights["fc.weight"].T + weights["fc.bias"])


if __name__ == "__main__":
    images = np.load(sys.argv[1]) if len(sys.argv) > 1 else np.zeros((1, 3, 224, 224))
    plan = compile_resnet(load_weights(), len(images))
    print(str(plan).splitlines()[0])
    print("classes:", plan(images=images).argmax(axis=1))
