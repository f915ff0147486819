"""Trains a cloud of points to have one large loop and no others. It writes topological_loss.png.

The loss draws the longest bar of H1 to a wanted one, and the other bars to the empty diagram.
"""

import matplotlib.pyplot as plt
import numpy as np
import torch

import isobit.torch
from isobit import topology


def report(x: torch.Tensor) -> None:
    lives = np.sort([0, 0, *np.diff(topology.rips(x.detach()).diagrams[1]).ravel()])
    print(f"The two longest loops live for {lives[-1]:.3f} and {lives[-2]:.3f}")


start = torch.from_numpy(np.random.default_rng(0).uniform(-1, 1, (100, 2)))
x, wanted = start.clone().requires_grad_(), torch.tensor([0.3, 1.3])
optimizer = torch.optim.SGD([x], lr=0.1)
report(x)
for _ in range(400):
    loops = isobit.torch.rips(x)[1]
    loops = loops[(loops[:, 0] - loops[:, 1]).argsort(stable=True)]
    others = isobit.torch.wasserstein(loops[1:], loops[:0], order=2, metric="euclidean")
    loss = (loops[0] - wanted).square().sum() + 4 * others**2
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
report(x)

figure, (left, middle, right) = plt.subplots(1, 3, figsize=(11, 3.7), layout="constrained")
for axes, points, title in ((left, start, "Before"), (middle, x.detach(), "After")):
    axes.scatter(*points.T, s=12, color="0.3")
    axes.set(title=title, aspect="equal")
before, after = (topology.rips(points).diagrams[1] for points in (start, x.detach()))
topology.plot_matching(before, after, ax=right, labels=("before", "after"))
figure.savefig("topological_loss.png", dpi=90)
