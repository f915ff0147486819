"""Stacks of matrices as the library's factorizations take them: copies, stored by columns.

On real numbers, each of these is a step of a plan, or else spoils it.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from isobit.torch._repeatable.expression import assign
from isobit.torch._repeatable.native import (
    PRECISIONS,
    call,
    empty,
    pair,
    sized,
    spoil_plan,
    this_thread,
)

_KINDS = {torch.int32: 1, torch.int64: 2, torch.float32: 3, torch.float64: 4}  # of bookkeeping.c
_LEFT_OUT = [0] * 5


def copy(out: Tensor, x: Tensor) -> Tensor:
    if not this_thread.recording:
        return out.copy_(x)
    if x.dtype == out.dtype and x.is_floating_point():
        assign(out, x)
    elif (
        x.dtype in (torch.int32, torch.int64)
        and out.dtype in _KINDS
        and x.shape == out.shape
        and x.is_contiguous()
        and out.is_contiguous()
    ):
        call("isobit_torch_convert", out, _KINDS[out.dtype], x, _KINDS[x.dtype], x.numel())
    else:
        spoil_plan()
        out.copy_(x)
    return out


def room(shape: Sequence[int], dtype: Any) -> Tensor:
    return empty((*shape[:-2], shape[-1], shape[-2]), dtype).mT


def diagonal(shape: Sequence[int], dtype: Any, value: float) -> Tensor:
    out = room(shape, dtype)
    if dtype.is_complex:
        out.zero_().diagonal(0, -2, -1).fill_(value)
    else:
        assign(out, 0)
        assign(out.diagonal(0, -2, -1), value)
    return out


def by_columns(x: Tensor, stack: Sequence[int] | None = None, dtype: Any = None) -> Tensor:
    return copy(room(x.shape if stack is None else (*stack, *x.shape[-2:]), dtype or x.dtype), x)


def as_columns(x: Tensor, stack: Sequence[int] | None = None) -> Tensor:
    """As matrices of one column. Pivots become the library's type."""
    is_number = x.is_floating_point() or x.is_complex()
    return by_columns(x.unsqueeze(-1), stack, None if is_number else torch.int64)


def keep_triangle(a: Tensor, upper: bool) -> Tensor:
    """In place, in a copy."""
    shape = [math.prod(a.shape[:-2]), *a.shape[-2:]]
    call("isobit_torch_keep_triangle", a, a.element_size(), shape, upper)
    return a


def stack_of(*matrices: Tensor) -> Sequence[int]:
    shapes: Sequence[int] = torch.broadcast_tensors(*(x[..., :0, :0] for x in matrices))[0].shape
    return shapes[:-2]


def run(name: str, a: Tensor, modes: Sequence[int], *fields: Any, has_info: bool = True) -> Tensor:
    """Calls a function whose struct has the type and modes, the count, and then `fields`, in which
    tensors and None are matrices. Gives `info`."""
    info = empty(a.shape[:-2], torch.int64)
    call("isobit_torch_convert", info, _KINDS[info.dtype], None, 0, info.numel())
    kinds = [PRECISIONS[a.dtype], *modes, 0]
    words: list[Any] = [*map(pair, kinds[::2], kinds[1::2]), info.numel()]
    for field in fields:
        if isinstance(field, Tensor):
            rows, columns = field.shape[-2:]
            words += field, rows, columns, max(rows, 1), rows * columns
        else:
            words += _LEFT_OUT if field is None else [field]
    if info.numel():
        call(f"isobit_{name}", sized(*words, *[info] * has_info))
    return info


def has_failed(info: Tensor) -> bool:
    """If not, a plan is kept for the calls that do not fail either."""
    if info.any():
        spoil_plan()
        return True
    call("isobit_torch_require_zeros", info, info.numel())
    return False


def fill(outs: Sequence[Tensor], *results: Tensor | None) -> None:
    """An output with no elements was not asked for."""
    for out, result in zip(outs, results, strict=True):
        if out.numel() and result is not None:
            copy(out, result.reshape(out.shape))
