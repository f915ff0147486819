"""Sampling images and volumes at given points, from PyTorch's exact operators."""

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

from isobit.torch._repeatable.expression import widened
from isobit.torch._repeatable.kernels.interpolation import cubic
from isobit.torch._repeatable.override import override

_LINEAR, _NEAREST, _CUBIC = range(3)
_ZEROS, _BORDER, _REFLECTION = range(3)
_SHARPNESS = -0.75


class Tap(NamedTuple):
    """Along one axis, for each sample and point."""

    index: Tensor
    is_inside: Tensor
    weight: Tensor
    slope: Tensor  # of the weight, by the point's coordinate


def _bounded(place: Tensor, size: int, padding: int, aligns: bool) -> tuple[Tensor, Tensor]:
    """Where padding takes a place, and its derivative."""
    slope = torch.ones_like(place)
    if padding == _REFLECTION:
        low, span = (0, size - 1) if aligns else (-0.5, size)
        distance = (place - low).abs()
        is_back = (distance / max(span, 1)).floor() % 2 == 1
        slope = slope.where(is_back == (place < low), -1)
        rest = distance.fmod(max(span, 1))
        place = (span - rest).where(is_back, rest) + low
    if padding != _ZEROS:
        slope = slope * ((place > 0) & (place < size - 1))
        place = place.clamp(0, size - 1)
    return place, slope


def _cubic_slope(offset: Tensor) -> Tensor:
    a, distance = _SHARPNESS, offset.abs()
    near = (3 * (a + 2) * distance - 2 * (a + 3)) * distance
    return near.where(distance < 1, ((3 * distance - 10) * distance + 8) * a) * offset.sign()


def _taps(coordinate: Tensor, size: int, mode: int, padding: int, aligns: bool) -> Iterator[Tap]:
    reach = (size - 1) / 2 if aligns else size / 2
    place, slope = (coordinate + 1) * reach - (0 if aligns else 0.5), torch.ones_like(coordinate)
    if mode != _CUBIC:
        place, slope = _bounded(place, size, padding, aligns)
    first = place.round() if mode == _NEAREST else place.floor()
    share = place - first
    if mode == _NEAREST:
        found = [(first, torch.ones_like(place), 0)]
    elif mode == _LINEAR:
        found = [(first, 1 - share, -1), (first + 1, share, 1)]
    else:
        found = [
            (
                _bounded(first + i, size, padding, aligns)[0],
                cubic((share - i).abs(), _SHARPNESS, torch.where),
                _cubic_slope(share - i),
            )
            for i in range(-1, 3)
        ]
    for index, weight, change in found:
        is_inside = (index >= 0) & (index < size)
        yield Tap(
            index.where(is_inside, 0).long(),
            is_inside,
            weight.where(is_inside, 0),
            (slope * reach * change).where(is_inside, 0),
        )


def _corners(x: Tensor, grid: Tensor, options: Any) -> Iterator[tuple[Tensor, tuple[Tap, ...]]]:
    """Each with its pixels' numbers, as samples x channels x points. Its taps go x first."""
    coordinates = widened(grid).flatten(1, -2).unsqueeze(1).unbind(-1)
    sizes = x.shape[:1:-1]
    axes = [list(_taps(it, size, *options)) for it, size in zip(coordinates, sizes, strict=True)]
    for taps in itertools.product(*axes):
        pixels: Any = sum(tap.index * math.prod(sizes[:i]) for i, tap in enumerate(taps))
        for tap in taps:
            pixels = pixels.where(tap.is_inside, math.prod(sizes))
        yield pixels.expand(-1, x.shape[1], -1), taps


def _planes(x: Tensor) -> Tensor:
    """Each ends in a 0 that stands for the outside, since a weight of 0 would still pass a NaN."""
    return torch.constant_pad_nd(widened(x).flatten(2), (0, 1))


@override("grid_sampler_2d", "grid_sampler_3d")
def _forward(out: Tensor, x: Tensor, grid: Tensor, *options: Any) -> None:
    planes = _planes(x)
    total: Any = sum(
        planes.gather(2, pixels) * math.prod(tap.weight for tap in taps)
        for pixels, taps in _corners(x, grid, options)
    )
    out.copy_(total.view(out.shape))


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
