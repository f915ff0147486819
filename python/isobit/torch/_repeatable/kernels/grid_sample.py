"""Sampling images and volumes at given points. The other side is src/torch/grid_sample.c."""

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

from isobit.torch._repeatable.expression import accumulator, finish, packed, staged, widened
from isobit.torch._repeatable.native import call, empty
from isobit.torch._repeatable.override import override

_TAP_COUNTS = {0: 2, 1: 1, 2: 4}  # by PyTorch's modes: linear, nearest and cubic


class Tap(NamedTuple):
    """Along one axis, for each sample and point."""

    index: Tensor  # -1 is outside
    weight: Tensor
    slope: Tensor  # of the weight, by the point's coordinate


def _run(step: str, x: Tensor, grid: Tensor, options: Any, *arguments: Any) -> None:
    grid, sizes = packed(grid), list(x.shape[:1:-1])
    sampling = [*options, len(x), math.prod(grid.shape[1:-1]), len(sizes), sizes, grid]
    call(f"isobit_torch_grid_{step}_f{8 * grid.element_size()}", sampling, *arguments)


def _corners(x: Tensor, grid: Tensor, options: Any) -> Iterator[tuple[Tensor, tuple[Tap, ...]]]:
    """Each with its pixels' numbers, as samples x channels x points. Its taps go x first."""
    sizes, computed = x.shape[:1:-1], accumulator(grid.dtype)
    shape = len(sizes), _TAP_COUNTS[options[0]], len(x), 1, math.prod(grid.shape[1:-1])
    tables = [empty(shape, dtype) for dtype in (torch.int64, computed, computed)]
    _run("taps", x, grid, options, *tables)
    axes = [list(map(Tap, *axis)) for axis in zip(*tables, strict=True)]
    for taps in itertools.product(*axes):
        pixels: Any = sum(tap.index * math.prod(sizes[:i]) for i, tap in enumerate(taps))
        for tap in taps:
            pixels = pixels.where(tap.index >= 0, math.prod(sizes))
        yield pixels.expand(-1, x.shape[1], -1), taps


def _planes(x: Tensor) -> Tensor:
    """Each ends in a 0 that stands for the outside, since a weight of 0 would still pass a NaN."""
    return torch.constant_pad_nd(widened(x).flatten(2), (0, 1))


@override("grid_sampler_2d", "grid_sampler_3d", replays=True)
def _forward(out: Tensor, x: Tensor, grid: Tensor, *options: Any) -> None:
    total = staged(out, contiguous=True)
    _run("sample", x, grid, options, x.shape[1], packed(x), total)
    finish(out, total)


@override("grid_sampler_2d_backward", "grid_sampler_3d_backward")
def _backward(outs: list[Any], grad: Tensor, x: Tensor, grid: Tensor, *options: Any) -> None:
    planes, grad = _planes(x), widened(grad).flatten(2)
    by_x, by_grid = (
        torch.zeros_like(planes),
        grad.new_zeros(grid.shape[-1], len(x), 1, grad.shape[2]),
    )
    for pixels, taps in _corners(x, grid, options[:3]):
        by_x.scatter_add_(2, pixels, grad * math.prod(tap.weight for tap in taps))
        moment = (planes.gather(2, pixels) * grad).sum(1, keepdim=True)
        for total, moved in zip(by_grid, taps, strict=True):
            total += moment * math.prod(tap.slope if tap is moved else tap.weight for tap in taps)
    if outs[0] is not None:
        outs[0].copy_(by_x[..., :-1].view(x.shape))
    outs[1].copy_(by_grid.movedim(0, -1).reshape(grid.shape))
