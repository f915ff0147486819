"""The examples' networks in PyTorch, as peers and as independent answers."""

from collections.abc import Callable
from typing import Any

import torch
from numpy.typing import NDArray
from torch import nn


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1, self.bn1 = (
            nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False),
            nn.BatchNorm2d(outputs),
        )
        self.conv2, self.bn2 = (
            nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False),
            nn.BatchNorm2d(outputs),
        )
        shortcut = [nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)]
        self.downsample = nn.Sequential(*shortcut * (stride > 1))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = self.bn2(self.conv2(torch.relu_(self.bn1(self.conv1(x)))))
        return torch.relu_(y.add_(self.downsample(x)))


def resnet18(weights: dict[str, NDArray[Any]]) -> nn.Module:
    model = nn.Sequential()
    model.add_module("conv1", nn.Conv2d(3, 64, 7, 2, 3, bias=False))
    model.add_module("bn1", nn.BatchNorm2d(64))
    model.add_module("stem", nn.Sequential(nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)))
    for i, width in enumerate((64, 128, 256, 512)):
        model.add_module(
            f"layer{i + 1}", nn.Sequential(Block(max(width // 2, 64), width), Block(width, width))
        )
    model.add_module("pool", nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten()))
    model.add_module("fc", nn.Linear(512, 1000))
    model.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    return model.eval()


def digits_step(
    filters: list[tuple[int, int, int, int]], rate: float, momentum: float
) -> Callable[[torch.Tensor, torch.Tensor], None]:
    model = nn.Sequential()
    for outputs, inputs, size, _ in filters:
        model.extend(
            [
                nn.Conv2d(inputs, outputs, size, padding=1, bias=False),
                nn.BatchNorm2d(outputs),
                nn.ReLU(inplace=True),
                nn.MaxPool2d(2),
            ]
        )
    model.extend([nn.Flatten(), nn.Linear(128, 10)])
    optimizer = torch.optim.SGD(model.parameters(), rate, momentum, fused=True)

    def step(images: torch.Tensor, labels: torch.Tensor) -> None:
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()

    return step
