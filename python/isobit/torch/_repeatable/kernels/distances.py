"""`cdist` and `pdist` in any norm, always from the differences."""

import itertools
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from isobit.torch._repeatable.expression import INFINITY, assign, finish, staged, widened
from isobit.torch._repeatable.native import PRECISIONS, call, pair, sized
from isobit.torch._repeatable.override import override
from isobit.torch._repeatable.stock import Stock

_MOST_DIFFERENCES = 1 << 20
_MOST_PLAIN_ROWS, _BY_DIFFERENCES = 25, 2  # of stock's cdist
_METRICS, _ACROSS = {2: 1, 1: 3, INFINITY: 5}, 1  # of isobit/topology.h


def _differences(x: Tensor, y: Tensor) -> Iterator[tuple[slice, Tensor]]:
    count = max(_MOST_DIFFERENCES // max(y.numel(), x[..., :1, :].numel() * y.shape[-2], 1), 1)
    for first in range(0, x.shape[-2], count):
        rows = slice(first, first + count)
        yield rows, x[..., rows, None, :] - y.unsqueeze(-3)


def cdist(
    stock: Stock, keys: Any, x: Tensor, y: Tensor, order: float = 2, mode: int | None = None
) -> Any:
    """With many rows, stock takes a matrix product instead of differences. Here that gives only
    the derivatives, since those of differences cannot be taken twice."""
    is_plain = x.dtype in (torch.float32, torch.float64) and min(x.dim(), y.dim()) >= 2
    if mode or order != 2 or not is_plain or max(x.shape[-2], y.shape[-2]) <= _MOST_PLAIN_ROWS:
        return stock(keys, (x, y, order, mode), {})
    lengths = torch.ops.aten.cdist(x.detach(), y.detach(), order, _BY_DIFFERENCES)
    if not any(it.requires_grad or forward_ad.unpack_dual(it).tangent is not None for it in (x, y)):
        return lengths
    by_product = stock(keys, (x, y, order, mode), {})
    return lengths + (by_product - by_product.detach())


@override("_cdist_forward", replays=True)
def _cdist(out: Tensor, x: Tensor, y: Tensor, order: float, mode: Any = None) -> None:
    if not x.shape[-1] or not out.numel():
        assign(out, 0)
        return
    if order in _METRICS:
        stack, stage = out.shape[:-2], staged(out, contiguous=True)
        x, y = (widened(it).expand(*stack, -1, -1) for it in (x, y))
        kind = pair(PRECISIONS[stage.dtype], _METRICS[order])
        for index in itertools.product(*map(range, stack)):
            points = [word for it in (x[index], y[index]) for word in (it, len(it), *it.stride())]
            call(
                "isobit_distances",
                sized(kind, x.shape[-1], *points, _ACROSS, stage[index], y.shape[-2]),
            )
        finish(out, stage)
        return
    for rows, differences in _differences(x, y):
        out[..., rows, :] = torch.linalg.vector_norm(differences, order, -1)


@override("_cdist_backward")
def _cdist_backward(
    out: Tensor, grad: Tensor, x: Tensor, y: Tensor, order: float, lengths: Tensor
) -> None:
    for rows, differences in _differences(x, y):
        length = lengths[..., rows, :, None]
        if order == float("inf"):
            sizes = differences.abs() == length
        else:
            sizes = (differences.abs() / length) ** (order - 1) if order else 0
        slopes = (differences.sign() * sizes).where(differences != 0, 0)
        out[..., rows, :] = (
            (slopes * grad[..., rows, :, None]).sum(-2).view(out[..., rows, :].shape)
        )


def _upper(x: Tensor) -> Tensor:
    return torch.ones(len(x), len(x), dtype=torch.bool, device="cpu").triu_(1)


@override("_pdist_forward")
def _pdist(out: Tensor, x: Tensor, order: float) -> None:
    lengths = x.new_empty(len(x), len(x))
    _cdist(lengths, x, x, order)
    out.copy_(lengths[_upper(x)])


@override("_pdist_backward")
def _pdist_backward(out: Tensor, grad: Tensor, x: Tensor, order: float, lengths: Tensor) -> None:
    halves = [x.new_zeros(len(x), len(x)).masked_scatter_(_upper(x), it) for it in (grad, lengths)]
    grad, lengths = (half + half.T for half in halves)
    _cdist_backward(out, grad, x, x, order, lengths)
