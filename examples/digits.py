"""Trains a small CNN on scikit-learn's digits. Its weights have one digest on every machine."""

import hashlib
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_digits

import isobit
from isobit import graph as G

BATCH, EPOCHS, RATE, MOMENTUM = 32, 12, 0.05, 0.9
FILTERS = [(16, 1, 3, 3), (32, 16, 3, 3)]


def seeded(count: int, seed: int) -> NDArray[np.float64]:
    """In [0, 1), from SplitMix64: NumPy does not promise that its generators stay the same."""
    z = (np.arange(count, dtype=np.uint64) + np.uint64(seed << 32)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        z = (z ^ z >> np.uint64(shift)) * np.uint64(factor)
    return np.ldexp((z >> np.uint64(11)).astype(np.float64), -53)


def initial(shape: tuple[int, ...], seed: int) -> NDArray[np.float64]:
    count = math.prod(shape)
    return (seeded(count, seed).reshape(shape) - 0.5) * 2 / math.sqrt(count / shape[0])


@dataclass
class Stage:
    """A convolution, batch norm, ReLU and 2 x 2 max pooling."""

    filters: G.Parameter
    scale: G.Parameter
    bias: G.Parameter
    mean: G.Parameter
    variance: G.Parameter


class Network:
    def __init__(self) -> None:
        self.graph = g = G.Graph(np.float32)
        self.stages = [
            Stage(
                g.parameter(f"filters {i}", initial(shape, i)),
                *(
                    g.parameter(f"{name} {i}", np.full(shape[0], start))
                    for name, start in (("scale", 1), ("bias", 0), ("mean", 0), ("variance", 1))
                ),
            )
            for i, shape in enumerate(FILTERS)
        ]
        self.weights = g.parameter("weights", initial((10, 128), 9))
        self.bias = g.parameter("bias", np.zeros(10))
        self.trained = [p for it in self.stages for p in (it.filters, it.scale, it.bias)] + [
            self.weights,
            self.bias,
        ]

    def logits(self, x: G.Value, updates: dict[G.Parameter, G.Value] | None = None) -> G.Value:
        """With `updates` it trains, and adds those of the running statistics."""
        for it in self.stages:
            x = G.conv2d(x, it.filters, padding=1)
            if updates is None:
                x = G.batch_norm(x, it.scale, it.bias, it.mean, it.variance)
            else:
                x, mean, variance = G.batch_norm_training(x, it.scale, it.bias)
                updates |= {
                    it.mean: 0.9 * it.mean + 0.1 * mean,
                    it.variance: 0.9 * it.variance + 0.1 * variance,
                }
            x = G.max_pool2d(G.relu(x), 2)
        return x.reshape(x.shape[0], -1) @ self.weights.T + self.bias

    def training_step(self) -> G.Plan:
        """One plan for the loss, its gradients, and a step of SGD with momentum."""
        g = self.graph
        updates: dict[G.Parameter, G.Value] = {}
        logits = self.logits(g.input("images", (BATCH, 1, 8, 8)), updates)
        targets = G.gather(np.eye(10), g.input("labels", BATCH, indices=True))
        loss = -(G.log_softmax(logits) * targets).sum() / BATCH
        rate = g.input("rate", ())
        for parameter, gradient in zip(self.trained, g.gradients(loss, self.trained), strict=True):
            velocity = g.parameter("velocity", np.zeros(parameter.shape))
            updates[velocity] = MOMENTUM * velocity + gradient
            updates[parameter] = parameter - rate * updates[velocity]
        return g.compile(loss, updates)


def train() -> tuple[float, str]:
    """The accuracy on a held-out quarter of the digits, and the digest of the weights."""
    digits: Any = load_digits()
    images, labels = digits.images[:, None].astype(np.float32) / 16, digits.target
    test, rest = np.split(np.argsort(seeded(len(labels), 10), kind="stable"), [len(labels) // 4])
    network = Network()
    step = network.training_step()
    for epoch in range(EPOCHS):
        order = rest[np.argsort(seeded(len(rest), 11 + epoch), kind="stable")]
        for batch in order[: len(order) // BATCH * BATCH].reshape(-1, BATCH):
            step(images=images[batch], labels=labels[batch], rate=RATE * (1 - epoch / EPOCHS))

    logits = network.logits(network.graph.input("test", images[test].shape))
    guesses = network.graph.compile(logits)(test=images[test]).argmax(axis=1)
    digest = hashlib.sha256(b"".join(p.array.tobytes() for p in network.trained)).hexdigest()
    return float(np.mean(guesses == labels[test])), digest[:16]


if __name__ == "__main__":
    accuracy, digest = train()
    print(f"held-out accuracy {accuracy:.1%}, weights {digest}, {isobit.last_run()}")
