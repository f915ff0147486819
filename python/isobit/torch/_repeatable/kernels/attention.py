"""The fused form of scaled dot-product attention. Its other forms are made of covered parts."""

import math
from typing import Any

from torch import Tensor

from isobit.torch._repeatable.expression import finish, staged, widened
from isobit.torch._repeatable.native import as_array, call, sized
from isobit.torch._repeatable.override import override


def _attend(
    inputs: tuple[Tensor, ...], mask: Tensor | None, causal: bool, scale: float | None, *rest: Any
) -> None:
    """`rest` has the arrays of `isobit_masked_attention_args`, from y on."""
    scale = 1 / math.sqrt(inputs[0].shape[-1] or 1) if scale is None else float(scale)
    mask = None if mask is None else as_array(widened(mask))
    arrays = [None if x is None else as_array(x) for x in rest]
    wide = [as_array(widened(x)) for x in inputs]
    call("isobit_masked_attention", sized(*wide, mask, causal, scale, *arrays))


@override("_scaled_dot_product_flash_attention_for_cpu", replays=True)
def _forward(
    outs: list[Tensor],
    q: Tensor,
    k: Tensor,
    v: Tensor,
    dropout: float,
    causal: bool,
    mask: Tensor | None,
    scale: float | None,
) -> None:
    y = staged(outs[0])
    _attend((q, k, v), mask, causal, scale, y, outs[1].unsqueeze(-1), *[None] * 4)
    finish(outs[0], y)


@override("_scaled_dot_product_flash_attention_for_cpu_backward", replays=True)
def _backward(
    outs: list[Tensor],
    grad: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    y: Tensor,
    logsumexp: Tensor,
    dropout: float,
    causal: bool,
    mask: Tensor | None,
    scale: float | None,
) -> None:
    stages = [staged(out) for out in outs]
    given = widened(y), logsumexp.unsqueeze(-1), widened(grad)
    _attend((q, k, v), mask, causal, scale, *given, *stages)
    for out, stage in zip(outs, stages, strict=True):
        finish(out, stage)
