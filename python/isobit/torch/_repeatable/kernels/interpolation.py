"""Linear and cubic interpolation, an axis at a time. The weights are worked out in f64."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from isobit.torch._repeatable.expression import finish, packed, staged
from isobit.torch._repeatable.native import PRECISIONS, call, empty, sized, table
from isobit.torch._repeatable.override import override

Array = NDArray[Any]
_LEFT_OUT = -1  # an index, since a weight of 0 would still pass a NaN


class Axis(NamedTuple):
    inputs: int
    outputs: int
    aligns_corners: bool
    scale: float | None

    def step(self) -> float:
        """From an output to the next, in inputs."""
        if self.aligns_corners:
            return (self.inputs - 1) / (self.outputs - 1) if self.outputs > 1 else 0
        return 1 / self.scale if self.scale and self.scale > 0 else self.inputs / self.outputs

    def sources(self) -> Array:
        places = np.arange(self.outputs, dtype=np.float64)
        return places * self.step() if self.aligns_corners else (places + 0.5) * self.step() - 0.5


def _cubic(distance: Array, a: float) -> Array:
    """Keys's kernel, within its support."""
    near = ((a + 2) * distance - (a + 3)) * distance * distance + 1
    return np.where(distance < 1, near, (((distance - 5) * distance + 8) * distance - 4) * a)


Taps = tuple[Array, Array]  # indices and weights, with a row for each output


def _linear_taps(axis: Axis) -> Taps:
    if axis.inputs == axis.outputs:
        return np.arange(axis.outputs)[:, None], np.ones((axis.outputs, 1))
    sources = np.maximum(axis.sources(), 0)
    first = np.minimum(sources.astype(np.int64), axis.inputs - 1)
    share = np.minimum(sources - first, 1)
    return np.minimum(first[:, None] + [0, 1], axis.inputs - 1), np.stack([1 - share, share], 1)


def _cubic_taps(axis: Axis) -> Taps:
    sources = axis.sources()[:, None]
    first = np.minimum(np.floor(sources), axis.inputs - 1)
    offsets = np.arange(-1, 3)
    weights = _cubic(abs(offsets - np.minimum(sources - first, 1)), -0.75)
    return np.clip(first + offsets, 0, axis.inputs - 1).astype(np.int64), weights


def _antialiased_taps(radius: int, axis: Axis) -> Taps:
    """The kernel is stretched over the inputs that an output stands for, as in Pillow."""
    if axis.inputs == axis.outputs:
        return _linear_taps(axis)
    stretch = max(axis.step(), 1)
    centres = (np.arange(axis.outputs)[:, None] + 0.5) * axis.step()
    first = np.maximum((centres - radius * stretch + 0.5).astype(np.int64), 0)
    indices = first + np.arange(2 * int(np.ceil(radius * stretch)) + 1)
    distance = abs(indices + 0.5 - centres) / stretch
    weights = 1 - distance if radius == 1 else _cubic(distance, -0.5)
    weights = np.where((distance < radius) & (indices < axis.inputs), weights, 0)
    totals = weights.cumsum(1)[:, -1:]
    ends = np.minimum((centres + radius * stretch + 0.5).astype(np.int64), axis.inputs)
    return np.where(indices < ends, indices, _LEFT_OUT), weights / np.where(totals, totals, 1)


def _transposed(taps: Taps, inputs: int) -> Taps:
    """Each input's outputs, in order."""
    outputs, columns = np.nonzero(taps[1] * (taps[0] != _LEFT_OUT))
    order = np.argsort(taps[0][outputs, columns], kind="stable")
    outputs, columns = outputs[order], columns[order]
    rows = taps[0][outputs, columns]
    places = np.arange(len(rows)) - np.searchsorted(rows, rows)
    indices = np.full((inputs, places.max(initial=0) + 1), _LEFT_OUT, np.int64)
    weights = np.zeros(indices.shape)
    indices[rows, places], weights[rows, places] = outputs, taps[1][outputs, columns]
    return indices, weights


@functools.lru_cache(256)
def _taps(find: Callable[[Axis], Taps], axis: Axis, backward: bool) -> list[Any]:
    """Their number, indices and weights, for `isobit_resample`."""
    taps = _transposed(find(axis), axis.inputs) if backward else find(axis)
    return [taps[0].shape[1], *(table(torch.from_numpy(it.T.copy())) for it in taps)]


def _interpolate(
    out: Tensor, x: Tensor, find: Callable[[Axis], Taps], axes: Sequence[Axis], backward: bool
) -> None:
    """The last axis is the slowest to gather along, so it is taken where the image is smallest."""
    if not out.numel():
        return
    order = list(range(x.dim()))
    if not x.is_contiguous() and x.movedim(1, -1).is_contiguous():
        order.append(order.pop(1))
    dims = list(range(2, x.dim()))[:: -1 if out.numel() >= x.numel() else 1]
    x, out = packed((x if x.is_floating_point() else x.float()).permute(order)), out.permute(order)
    for dim in dims:
        at = order.index(dim)
        before, length, after = x.shape[:at], out.shape[at], x.shape[at + 1 :]
        is_result = dim == dims[-1] and out.is_floating_point()
        y = staged(out, contiguous=True) if is_result else empty((*before, length, *after), x.dtype)
        sizes = before.numel(), x.shape[at], length, after.numel()
        taps = _taps(find, axes[dim - 2], backward)
        call("isobit_resample", sized(PRECISIONS[x.dtype], *sizes, *taps, x, y))
        x = y
    if out.is_floating_point():
        finish(out, x)
    else:
        out.copy_(x.round_().clamp_(0, 255))


def _register(names: list[str], find: Callable[[Axis], Taps]) -> None:
    def axes_of(small: Tensor, large: Tensor, aligns: bool, scales: Any) -> list[Axis]:
        sizes = zip(small.shape[2:], large.shape[2:], scales, strict=True)
        return [Axis(inputs, outputs, aligns, scale) for inputs, outputs, scale in sizes]

    @override(*names, replays=True, takes_integers=True)
    def forward(out: Tensor, x: Tensor, size: Any, aligns: bool, *scales: float | None) -> None:
        _interpolate(out, x, find, axes_of(x, out, aligns, scales), backward=False)

    @override(*(f"{name}_backward" for name in names), replays=True)
    def backward(
        out: Tensor, grad: Tensor, size: Any, shape: Any, aligns: bool, *scales: Any
    ) -> None:
        _interpolate(out, grad, find, axes_of(out, grad, aligns, scales), backward=True)


_register(["upsample_linear1d", "upsample_bilinear2d", "upsample_trilinear3d"], _linear_taps)
_register(["upsample_bicubic2d"], _cubic_taps)
_register(["_upsample_bilinear2d_aa"], functools.partial(_antialiased_taps, 1))
_register(["_upsample_bicubic2d_aa"], functools.partial(_antialiased_taps, 2))
