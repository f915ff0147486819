"""Embeddings and scattered sums. Most stock kernels add in the order of the indices, and so are
exact once they have wide types, no factor, and in some cases one thread."""

from typing import Any

import torch
from torch import Tensor

from isobit.torch._repeatable.expression import HALVES, finish, packed, staged, widened
from isobit.torch._repeatable.native import PRECISIONS, call, spoil_plan
from isobit.torch._repeatable.override import REALS, WIDE_REALS, override, restrict

aten = torch.ops.aten
_WIDE = (*WIDE_REALS, torch.complex64, torch.complex128)
_SUM, _MEAN, _MAX = range(3)


def _is_wide(x: Tensor, *_: Any) -> bool:
    return x.dtype not in HALVES


@override("scatter_add", exact_types=_WIDE, exact_if=_is_wide)
def _scatter_add(out: Tensor, x: Tensor, dim: int, index: Tensor, source: Tensor) -> None:
    out.copy_(widened(x).scatter_add(dim, index, widened(source)))


@override("scatter_reduce", exact_types=WIDE_REALS)
def _scatter_reduce(
    out: Tensor, x: Tensor, dim: int, index: Tensor, source: Tensor, how: str, includes: bool
) -> None:
    out.copy_(widened(x).scatter_reduce(dim, index, widened(source), how, include_self=includes))


@override("index_add", variables=(4,), exact_types=_WIDE, takes_complex=True)
def _index_add(out: Tensor, x: Tensor, dim: int, index: Tensor, source: Tensor, alpha: Any) -> None:
    factor = getattr(alpha, "number", alpha)
    out.copy_(widened(x).index_add(dim, index, widened(source) * factor))


@override(
    "_index_put_impl",
    alone=True,
    exact_types=_WIDE,
    exact_if=lambda x, indices, values, accumulate, unsafe: _is_wide(x) or not accumulate,
)
def _index_put(out: Tensor, x: Tensor, indices: Any, values: Tensor, *_: bool) -> None:
    out.copy_(aten.index_put(widened(x), indices, widened(values), True))


# Where an index is repeated, threads would race.
restrict("put", "index_copy", "max_unpool2d", "max_unpool3d", alone=True, exact_if=lambda *_: True)
restrict("index_reduce", exact_types=REALS)
restrict(
    "scatter",
    exact_types=WIDE_REALS,
    exact_if=lambda x, dim, index, source, how=None: how is None,
)


@override(
    "embedding_dense_backward",
    exact_if=lambda grad, indices, rows, padding, by_frequency: _is_wide(grad) and not by_frequency,
)
def _embedding_backward(
    out: Tensor, grad: Tensor, indices: Tensor, rows: int, padding: int, by_frequency: bool
) -> None:
    total = aten.embedding_dense_backward(widened(grad), indices, rows, padding, False)
    if by_frequency:
        total /= indices.reshape(-1).bincount(minlength=rows).clamp_min(1).unsqueeze(1)
    out.copy_(total)


@override("embedding_renorm", elementwise=True, checks_data=True)
def _embedding_renorm(out: Tensor, _: Tensor, indices: Tensor, limit: float, order: float) -> None:
    used = (indices.long() % len(out)).unique()
    out[used] = out[used].renorm(order, 0, limit)


def _bags_of(indices: Tensor, offsets: Tensor) -> Tensor:
    positions = torch.arange(len(indices), dtype=offsets.dtype, device="cpu")
    return torch.searchsorted(offsets.contiguous(), positions, right=True) - 1


def _integers(x: Tensor) -> list[Any]:
    """A vector, or a contiguous result."""
    return [x, x.numel(), x.stride(0) if x.dim() == 1 else 1, x.element_size()]


def _add_bags(outs: list[Tensor], weight: Tensor, indices: Tensor, *args: Any) -> None:
    """The other side is src/torch/embedding_bag.c."""
    offsets, _, mode, _, shares, _, padding = args
    total, row_bytes = staged(outs[0], contiguous=True), weight.stride(0) * weight.element_size()
    bags = [
        *(weight, PRECISIONS[weight.dtype], *weight.shape, row_bytes, weight.stride(1)),
        *_integers(indices.reshape(-1)),
        *_integers(offsets),
        *(None if shares is None else packed(shares), padding, mode == _MEAN, len(total), total),
        *(word for it in outs[1:] for word in _integers(it)),
    ]
    try:
        call(f"isobit_torch_add_bags_f{8 * total.element_size()}", bags)
    except ValueError:
        raise RuntimeError(
            "an embedding bag needs offsets that rise from 0, and indices within its table"
        ) from None
    finish(outs[0], total)


@override("_embedding_bag", "_embedding_bag_forward_only", checks_data=True, replays=True)
def _embedding_bag(outs: list[Tensor], weight: Tensor, indices: Tensor, *args: Any) -> None:
    """The other results count and index. They are sized as for the backward pass."""
    offsets, _, mode, _, _, _, padding = args
    if mode != _MAX:
        return _add_bags(outs, weight, indices, *args)
    spoil_plan()
    out, bag_of, sizes, peaks = outs
    bags = _bags_of(indices, offsets)
    used = ((indices != padding) & (bags < len(out))).nonzero().view(-1)
    rows, places = widened(weight.index_select(0, indices[used])), bags[used]
    counts = places.bincount(minlength=len(out))
    total, spread = torch.zeros_like(out, dtype=rows.dtype), places.unsqueeze(1).expand(rows.shape)
    total.scatter_reduce_(0, spread, rows, "amax", include_self=False)
    order = torch.arange(len(used), device="cpu").unsqueeze(1)
    order = order.where((rows == total[places]) | rows.isnan(), len(used))
    first = torch.full_like(total, len(used), dtype=torch.int64)
    first.scatter_reduce_(0, spread, order, "amin")
    peaks.copy_(torch.cat([indices[used], indices.new_zeros(1)])[first])
    out.copy_(total)
    bag_of.copy_(bags[: len(bag_of)])
    sizes.zero_()[: len(counts)] = counts[: len(sizes)]
    return None


@override("_embedding_bag_dense_backward")
def _embedding_bag_backward(out: Tensor, grad: Tensor, indices: Tensor, *args: Any) -> None:
    bag_of, sizes, peaks, rows, by_frequency, mode, shares, padding = args
    grad = widened(grad)
    if mode == _MAX:
        filled = grad.where((sizes[: len(grad)] > 0).unsqueeze(1), 0)
        total = torch.zeros_like(out, dtype=grad.dtype).scatter_add_(0, peaks.long(), filled)
    else:
        if mode == _MEAN:
            grad = grad / sizes[: len(grad)].clamp_min(1).unsqueeze(1)
        terms = torch.cat([grad, grad.new_zeros(1, grad.shape[1])])[bag_of.long()]
        if shares is not None:
            terms *= shares.unsqueeze(1)
        total = aten.embedding_dense_backward(terms, indices, rows, padding, by_frequency)
    out.copy_(total)


@override("_embedding_bag_per_sample_weights_backward")
def _shares_backward(
    out: Tensor, grad: Tensor, weight: Tensor, indices: Tensor, offsets: Tensor, *args: Any
) -> None:
    rows = torch.cat([grad, grad.new_zeros(1, grad.shape[1])])[_bags_of(indices, offsets)]
    dots = (widened(rows) * widened(weight[indices.long()])).sum(1)
    out.copy_(dots.where(indices != args[-1], 0))
