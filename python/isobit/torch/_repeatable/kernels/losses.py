"""The losses that have kernels of their own."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from isobit.torch._repeatable.expression import (
    HALVES,
    Value,
    accumulator,
    assign,
    clamp,
    log,
    log1p,
    maximum,
    read,
    sign,
    square,
    where,
)
from isobit.torch._repeatable.kernels.reductions import sum_of
from isobit.torch._repeatable.override import override

NONE, MEAN, SUM = range(3)


def _reduced(out: Tensor, loss: Any, like: Tensor, reduction: int) -> None:
    if reduction == NONE:
        return assign(out, loss)
    total = read(sum_of(loss, like, None, out.dtype).view(()))
    return assign(out, total / like.numel() if reduction == MEAN else total)


def _by_difference(name: str, loss: Callable[..., Value], slope: Callable[..., Value]) -> None:
    @override(name, replays=True)
    def forward(out: Tensor, x: Tensor, target: Tensor, reduction: int, *width: float) -> None:
        like = torch.broadcast_tensors(x, target)[0]
        _reduced(out, loss(read(x) - target, *width), like, reduction)

    @override(f"{name}_backward", replays=True)
    def backward(
        out: Tensor, grad: Tensor, x: Tensor, target: Tensor, reduction: int, *width: float
    ) -> None:
        share = read(grad) / (x.numel() if reduction == MEAN else 1)
        assign(out, slope(read(x) - target, *width) * share)


_by_difference("mse_loss", square, lambda d: d * 2)
_by_difference(
    "smooth_l1_loss",
    lambda d, beta: where(abs(d) < beta, square(d) * 0.5 / beta, abs(d) - 0.5 * beta),
    lambda d, beta: clamp(d / beta, -1, 1) if beta else sign(d),
)
_by_difference(
    "huber_loss",
    lambda d, delta: where(abs(d) < delta, square(d) * 0.5, (abs(d) - 0.5 * delta) * delta),
    lambda d, delta: clamp(d, -delta, delta),
)


@override("binary_cross_entropy", checks_data=True)
def _binary_cross_entropy(
    out: Tensor, x: Tensor, target: Tensor, weight: Tensor | None, reduction: int
) -> None:
    p, t = read(x), read(target.reshape(x.shape))
    loss = (t - 1) * maximum(log1p(-p), -100) - t * maximum(log(p), -100)
    _reduced(out, loss if weight is None else loss * weight, x, reduction)


@override("binary_cross_entropy_backward", replays=True)
def _binary_cross_entropy_backward(
    out: Tensor, grad: Tensor, x: Tensor, target: Tensor, weight: Tensor | None, reduction: int
) -> None:
    p, share = read(x), read(grad) / (x.numel() if reduction == MEAN else 1)
    slope = (p - target.reshape(x.shape)) / maximum((1 - p) * p, 1e-12) * share
    assign(out, slope if weight is None else slope * weight)


@override(
    "nll_loss_forward",
    "nll_loss2d_forward",
    checks_data=True,
    exact_if=lambda x, target, weight, reduction, ignored: reduction == NONE
    or (weight is None and x.dtype not in HALVES),  # it then adds in an order that is fixed
)
def _negative_log_likelihood(
    outs: list[Tensor], x: Tensor, target: Tensor, weight: Any, reduction: int, ignored: int
) -> None:
    computed, counts = accumulator(x.dtype), target != ignored
    classes = target.long().where(counts, 0)
    shares = (counts if weight is None else weight[classes] * counts).to(computed)
    axis = min(1, x.dim() - 1)
    chosen = x.gather(axis, classes.view(-1) if x.dim() == 1 else classes.unsqueeze(1))
    total = -(chosen.view(shares.shape).where(counts, 0) * shares).sum()
    outs[0].copy_(total / shares.sum() if reduction == MEAN else total)
    outs[1].copy_(shares.sum())


def _by_rows(out: Tensor, terms: Tensor, reduction: int) -> None:
    losses = terms.mean(-1)
    if reduction != NONE:
        losses = losses.mean() if reduction == MEAN else losses.sum()
    out.copy_(losses.view(out.shape))


def _row_shares(grad: Tensor, rows: Tensor, reduction: int) -> Tensor:
    return grad.reshape(-1, 1) / (rows.shape[1] * (len(rows) if reduction == MEAN else 1))


def _rows(x: Tensor) -> Tensor:
    return torch.atleast_2d(x).to(accumulator(x.dtype))


def _margins(x: Tensor, target: Tensor, margin: float, weight: Any) -> tuple[Tensor, Any, Tensor]:
    rows, classes = _rows(x), target.reshape(-1, 1)
    excess = (margin - rows.gather(1, classes) + rows).clamp_min(0).scatter(1, classes, 0)
    return excess, 1 if weight is None else weight[classes], classes


@override("multi_margin_loss", checks_data=True)
def _multi_margin(
    out: Tensor, x: Tensor, target: Tensor, p: int, margin: float, weight: Any, reduction: int
) -> None:
    excess, shares, _ = _margins(x, target, margin, weight)
    _by_rows(out, excess**p * shares, reduction)


@override("multi_margin_loss_backward")
def _multi_margin_backward(
    out: Tensor, grad: Tensor, x: Tensor, target: Tensor, *args: Any
) -> None:
    p, margin, weight, reduction = args
    excess, shares, classes = _margins(x, target, margin, weight)
    slopes = (excess.sign() if p == 1 else 2 * excess) * shares
    slopes.scatter_(1, classes, -slopes.sum(1, keepdim=True))
    out.copy_((slopes * _row_shares(grad, slopes, reduction)).view(out.shape))


def _label_margins(x: Tensor, target: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Samples x labels x classes; the labels, with 0 past their end; and the named classes."""
    rows, labels = _rows(x), torch.atleast_2d(target)
    counts = (labels < 0).cumsum(1) == 0
    labels = labels.where(counts, 0)
    named = torch.zeros_like(labels).scatter_add_(1, labels, counts.long()) > 0
    excess = (1 - rows.gather(1, labels).unsqueeze(2) + rows.unsqueeze(1)).clamp_min(0)
    return excess.where(counts.unsqueeze(2) & ~named.unsqueeze(1), 0), labels, named


@override("multilabel_margin_loss_forward", checks_data=True)
def _multilabel_margin(outs: list[Tensor], x: Tensor, target: Tensor, reduction: int) -> None:
    excess, _, named = _label_margins(x, target)
    _by_rows(outs[0], excess.sum(1), reduction)
    outs[1].copy_(named.view(outs[1].shape))


@override("multilabel_margin_loss_backward")
def _multilabel_margin_backward(
    out: Tensor, grad: Tensor, x: Tensor, target: Tensor, reduction: int, named: Tensor
) -> None:
    excess, labels, _ = _label_margins(x, target)
    slopes = excess.sign().sum(1).scatter_add_(1, labels, -excess.sign().sum(2))
    out.copy_((slopes * _row_shares(grad, slopes, reduction)).view(out.shape))
