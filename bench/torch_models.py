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


class Residual(nn.Sequential):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + super().forward(x)


def mobilenet_v2() -> nn.Module:
    """The layers of Sandler et al. (2018), with random weights and no batch norms to fold."""

    def conv(inputs: int, outputs: int, size: int = 1, stride: int = 1, groups: int = 1) -> Any:
        layer = nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups)
        nn.init.kaiming_normal_(layer.weight)
        return layer

    model, channels = nn.Sequential(conv(3, 32, 3, 2), nn.ReLU6(inplace=True)), 32
    stages = [(16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)]
    for outputs, repeats, first_stride in stages:
        for stride in [first_stride] + [1] * (repeats - 1):
            wide = channels if outputs == 16 else 6 * channels
            layers = [conv(channels, wide), nn.ReLU6(inplace=True)] if wide > channels else []
            layers += [
                conv(wide, wide, 3, stride, wide),
                nn.ReLU6(inplace=True),
                conv(wide, outputs),
            ]
            model.append((Residual if channels == outputs else nn.Sequential)(*layers))
            channels = outputs
    head = conv(channels, 1280), nn.ReLU6(inplace=True), nn.AdaptiveAvgPool2d(1), conv(1280, 1000)
    return model.extend(nn.Sequential(*head))


class TransformerBlock(nn.Module):
    """Attention with no mask, and a GELU network, each after a layer norm."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.width, self.heads = width, heads
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.inputs = nn.ModuleList(nn.Linear(width, width) for _ in "qkv")
        self.output = nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        h = self.first_norm(x)
        q, k, v = (it(h).view(1, len(x), self.heads, -1).transpose(1, 2) for it in self.inputs)
        mixed = nn.functional.scaled_dot_product_attention(q, k, v)
        x = x + self.output(mixed.transpose(1, 2).reshape(x.shape))
        return x + self.down(nn.functional.gelu(self.up(self.second_norm(x))))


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
