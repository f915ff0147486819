"""Data-parallel gradients whose bits do not depend on the number of processes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import torch
import torch.distributed as distributed
from torch import Tensor

Batch = TypeVar("Batch")
Span = tuple[int, int]  # micro-batches, from the first up to the end
Sums = list[Tensor | None]


def _middle(first: int, end: int) -> int:
    """Where the tree of additions divides a span."""
    return first + (1 << (end - first - 1).bit_length() - 1)


def _subtrees(span: Span, share: Span) -> Iterator[Span]:
    """The largest ones that lie within a process's share."""
    if share[0] <= span[0] and span[1] <= share[1]:
        yield span
    elif span[0] < share[1] and share[0] < span[1]:
        yield from _subtrees((span[0], _middle(*span)), share)
        yield from _subtrees((_middle(*span), span[1]), share)


def _add_up(span: Span, find: Callable[[Span], Sums | None]) -> Sums:
    if (found := find(span)) is not None:
        return found
    left = _add_up((span[0], _middle(*span)), find)
    right = _add_up((_middle(*span), span[1]), find)
    return [b if a is None else a if b is None else a + b for a, b in zip(left, right, strict=True)]


def _broadcast(sums: Sums | None, like: list[Tensor], rank: int, group: Any) -> Sums:
    """From the process that has them. One message says which are there, and one carries them."""
    has = torch.tensor([it is not None for it in sums or like], dtype=torch.uint8)
    distributed.broadcast(has, group=group, group_src=rank)
    present = [x for x, is_there in zip(like, has.tolist(), strict=True) if is_there]
    sizes = [-(-x.nbytes // 16) * 16 for x in present]
    message = torch.zeros(sum(sizes), dtype=torch.uint8)
    parts = [
        part[: x.nbytes].view(x.dtype).view(x.shape)
        for part, x in zip(message.split(sizes), present, strict=True)
    ]
    for part, own in zip(parts, [it for it in sums or () if it is not None], strict=False):
        part.copy_(own)
    distributed.broadcast(message, group=group, group_src=rank)
    received = iter(parts)
    return [next(received) if is_there else None for is_there in has.tolist()]


def accumulate_gradients(
    parameters: Iterable[Tensor],
    loss: Callable[[Batch], Tensor],
    micro_batches: Sequence[Batch],
    group: Any = None,
) -> Tensor:
    """Adds the gradient of the sum of `loss(batch)` to each `grad`, and returns that sum.

    Every process of the group calls it with the same parameters and micro-batches, and with the
    same state of the default generator. Each computes a share, and all get the same bits, which are
    also those of one process alone. Only a process's own items of `micro_batches` are read.
    """
    trained = [x for x in parameters if x.requires_grad]
    if not len(micro_batches):
        raise ValueError("there are no micro-batches")
    is_shared = distributed.is_available() and distributed.is_initialized()
    ranks = distributed.get_world_size(group) if is_shared else 1
    rank = distributed.get_rank(group) if is_shared else 0
    count = len(micro_batches)
    seeds = torch.randint(2**32, (count,))  # so that dropout does not depend on who computes
    if ranks > 1:
        all_seeds = [torch.empty_like(seeds[:1].repeat(2)) for _ in range(ranks)]
        distributed.all_gather(all_seeds, torch.tensor([count, int(seeds[0])]), group=group)
        if any(not torch.equal(it, all_seeds[0]) for it in all_seeds):
            raise RuntimeError(
                "the processes differ in their generators or in their numbers of micro-batches"
            )

    def differentiate(span: Span) -> Sums | None:
        if span[1] - span[0] > 1:
            return None
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(seeds[span[0]]))
            value = loss(micro_batches[span[0]])
            gradients = torch.autograd.grad(value, trained, allow_unused=True)
        dense = [None if it is None else it.to_dense() for it in gradients]
        return [*dense, value.detach().double().reshape(())]

    shares = [(count * i // ranks, count * (i + 1) // ranks) for i in range(ranks)]
    owners = {
        span: owner
        for owner, share in enumerate(shares)
        if share[0] < share[1]
        for span in _subtrees((0, count), share)
    }
    own = {span: _add_up(span, differentiate) for span, owner in owners.items() if owner == rank}
    like = [*trained, torch.zeros((), dtype=torch.float64)]

    def exchange(span: Span) -> Sums | None:
        if span not in owners or ranks == 1:
            return own.pop(span, None)
        return _broadcast(own.pop(span, None), like, owners[span], group)

    *totals, total_loss = _add_up((0, count), exchange)
    with torch.no_grad():
        for x, total in zip(trained, totals, strict=True):
            if total is not None:
                x.grad = torch.empty_like(x).copy_(total) if x.grad is None else x.grad.add_(total)
    return total_loss
