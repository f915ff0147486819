"""`cdist` and `pdist` in any norm, from the differences of a few rows at a time."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from isobit.torch._repeatable.override import override

_MOST_DIFFERENCES = 1 << 20


def _differences(x: Tensor, y: Tensor) -> Iterator[tuple[slice, Tensor]]:
    count = max(_MOST_DIFFERENCES // max(y.numel(), x[..., :1, :].numel() * y.shape[-2], 1), 1)
    for first in range(0, x.shape[-2], count):
        rows = slice(first, first + count)
        yield rows, x[..., rows, None, :] - y.unsqueeze(-3)


@override("_cdist_forward")
def _cdist(out: Tensor, x: Tensor, y: Tensor, order: float, mode: Any = None) -> None:
    if not x.shape[-1]:
        out.zero_()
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
