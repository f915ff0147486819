"""The loss of connectionist temporal classification, by Graves's forward and backward sums."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from isobit.torch._repeatable.override import override

_NEVER = -float("inf")


class Lattice(NamedTuple):
    """A sample's states are its labels, with blanks before, between and after them."""

    classes: Tensor  # samples x states
    emissions: Tensor  # samples x times x states, as logarithms
    times: Tensor  # how many each sample has
    states: Tensor


def _lattice(scores: Tensor, targets: Tensor, times: Any, lengths: Any, blank: int) -> Lattice:
    times, lengths = (
        torch.as_tensor(it, dtype=torch.int64, device="cpu") for it in (times, lengths)
    )
    longest = int(lengths.max())
    is_label = torch.arange(longest, device="cpu") < lengths.unsqueeze(1)
    classes = times.new_full((len(times), 2 * longest + 1), blank)
    labels = targets[:, :longest][is_label] if targets.dim() == 2 else targets
    classes[:, 1::2][is_label] = labels.long()
    emissions = scores.transpose(0, 1).gather(2, classes.unsqueeze(1).expand(-1, len(scores), -1))
    is_past = torch.arange(classes.shape[1], device="cpu") > 2 * lengths.unsqueeze(1)
    return Lattice(
        classes, emissions.masked_fill(is_past.unsqueeze(1), _NEVER), times, 2 * lengths + 1
    )


def _shifted(x: Tensor, by: int, filler: float) -> Tensor:
    return torch.constant_pad_nd(x, (by, 0), filler)[:, : x.shape[1]]


def _path_sums(classes: Tensor, emissions: Tensor) -> Tensor:
    """Of all the paths from the start to each state, before each time and after the last."""
    cannot_skip = classes == _shifted(classes, 2, -1)
    sums = emissions.new_full((len(classes), emissions.shape[1] + 1, classes.shape[1]), _NEVER)
    sums[:, 0, 0] = 0
    for time, emitted in enumerate(emissions.unbind(1)):
        old = sums[:, time]
        skipping = _shifted(old, 2, _NEVER).masked_fill(cannot_skip, _NEVER)
        sums[:, time + 1] = old.logaddexp(_shifted(old, 1, _NEVER)).logaddexp(skipping) + emitted
    return sums


def _reversed(x: Tensor, dim: int, counts: Tensor) -> Tensor:
    """Each sample's first `counts` entries along an axis are reversed, and the others stay."""
    places = torch.arange(x.shape[dim], device="cpu").view(-1, *[1] * (x.dim() - 1 - dim))
    counts = counts.view(-1, *[1] * (x.dim() - 1))
    return x.gather(dim, (counts - 1 - places).where(places < counts, places).expand(x.shape))


@override("_ctc_loss", checks_data=True)
def _forward(outs: list[Tensor], *args: Any) -> None:
    lattice = _lattice(*args[:5])
    sums = _path_sums(lattice.classes, lattice.emissions)
    last = sums[torch.arange(len(sums), device="cpu"), lattice.times]
    ends = lattice.states.unsqueeze(1) - 1
    total = last.gather(1, ends).logaddexp(_shifted(last, 1, _NEVER).gather(1, ends))
    outs[0].copy_(-total.view(-1))
    outs[1].copy_(sums[:, 1:])


@override("_ctc_loss_backward")
def _backward(out: Tensor, grad: Tensor, scores: Tensor, *args: Any) -> None:
    targets, times, lengths, losses, forward, blank, zeroes_infinity = args
    classes, emissions, times, states = _lattice(scores, targets, times, lengths, blank)

    def turned(x: Tensor) -> Tensor:
        return _reversed(_reversed(x, 1, times), 2, states)

    backward = turned(_path_sums(_reversed(classes, 1, states), turned(emissions))[:, 1:])
    through = (forward + backward - emissions).where(emissions != _NEVER, _NEVER)
    shares = (through + losses.view(-1, 1, 1)).exp()
    scores = scores.transpose(0, 1)
    used = torch.zeros_like(scores).scatter_add_(
        2, classes.unsqueeze(1).expand(shares.shape), shares
    )
    counts = torch.arange(scores.shape[1], device="cpu") < times.unsqueeze(1)
    if zeroes_infinity:
        counts &= ~losses.isinf().unsqueeze(1)
    slopes = (scores.exp() - used) * grad.view(-1, 1, 1)
    out.copy_(slopes.where(counts.unsqueeze(2), 0).transpose(0, 1))
