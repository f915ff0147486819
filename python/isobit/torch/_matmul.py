"""`torch.ops.isobit.matmul`."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.utils.dlpack import to_dlpack

from isobit import _dense
from isobit._arrays import F32, F64
from isobit._library import calls
from isobit._settings import watcher
from isobit._types import DType
from isobit.torch._operator import Axes, Gradients, Needs, define, is_unobserved, total
from isobit.torch._tensors import check_precision, promoted, result_tensor

_DTYPES: dict[torch.dtype, DType] = {torch.float32: F32, torch.float64: F64}


def matmul(a: Tensor, b: Tensor) -> Tensor:
    """`a @ b`, with the bits of `isobit.matmul`. So are its derivatives' products."""
    # The operator takes far longer than a small product, so it is passed by where nothing watches.
    if is_unobserved(a, b) and a.dtype is b.dtype and (dtype := _DTYPES.get(a.dtype)) is not None:
        c = calls().plain_product(dtype, watcher.callback, to_dlpack(a), to_dlpack(b), 0)
        if c is not None:
            return torch.from_numpy(c[...])
    return product(*promoted(a=a, b=b))


def _describe(a: Tensor, b: Tensor) -> Tensor:
    check_precision(a=a, b=b)
    if not (a.ndim and b.ndim):
        raise ValueError("matmul needs at least one dimension in each operand")
    if a.shape[-1] != b.shape[-min(b.ndim, 2)]:
        raise ValueError(f"the shapes {_shapes(a, b)} differ in their inner size")
    columns = b.shape[-1:] if b.ndim > 1 else ()
    return a.new_empty((*batch_shape(a, b), *a.shape[-2:-1], *columns))


def _shapes(a: Tensor, b: Tensor) -> str:
    return f"{tuple(a.shape)} and {tuple(b.shape)}"


def batch_shape(a: Tensor, b: Tensor) -> tuple[int, ...]:
    """What the axes before the last two broadcast to."""
    if b.ndim <= 2:
        return tuple(a.shape[:-2])
    try:
        return tuple(torch.broadcast_shapes(a.shape[:-2], b.shape[:-2]))
    except RuntimeError:
        raise ValueError(f"the shapes {_shapes(a, b)} do not broadcast") from None


def _summed_product(left: Tensor, right: Tensor, like: Tensor) -> Tensor:
    """`left @ right`, summed over the batch axes that `like` was broadcast along. They join the
    inner axis, so that the sum has GEMM's order and no stack of products is held."""
    batch = batch_shape(left, right)
    own = (1,) * (len(batch) + 2 - like.ndim) + tuple(like.shape[:-2])
    summed = [axis for axis, size in enumerate(batch) if own[axis] != size]
    if summed:
        kept = [axis for axis in range(len(batch)) if axis not in summed]
        inner = math.prod(batch[axis] for axis in summed) * right.shape[-2]

        def folded(x: Tensor) -> Tensor:
            ordered = x.expand(*batch, -1, -1).permute(*kept, *summed, -2, -1)
            return ordered.reshape(*(batch[axis] for axis in kept), inner, x.shape[-1])

        left, right = folded(left.mT).mT, folded(right)
    return product(left, right).reshape(like.shape)


def _backward(gradient: Tensor, needs: Needs, a: Tensor, b: Tensor) -> Gradients:
    left, right = a, b
    if b.ndim == 1:
        right, gradient = b.unsqueeze(-1), gradient.unsqueeze(-1)
    if a.ndim == 1:
        left, gradient = a.unsqueeze(0), gradient.unsqueeze(-2)
    return (
        _summed_product(gradient, right.mT, left).reshape(a.shape) if needs[0] else None,
        _summed_product(left.mT, gradient, right).reshape(b.shape) if needs[1] else None,
    )


def _tangent(tangents: Gradients, a: Tensor, b: Tensor) -> Tensor:
    da, db = tangents[:2]
    return total(None if da is None else product(da, b), None if db is None else product(a, db))


def _batch(_size: int, axes: Axes, *operands: Tensor) -> Tensor:
    a, b = (
        x.unsqueeze(0) if axis is None else x.movedim(axis, 0)
        for x, axis in zip(operands, axes, strict=True)
    )
    if min(a.ndim, b.ndim) == 1:  # scalars, which the operator refuses
        return product(a[0], b[0])
    vectors = [axis for axis, x in ((-2, a), (-1, b)) if x.ndim == 2]
    b = b.unsqueeze(-1) if b.ndim == 2 else b
    a, b = (x[(slice(None), *[None] * (max(a.ndim, b.ndim) - x.ndim))] for x in (a, b))
    return product(a, b).squeeze(vectors)


product: Any = define(
    "matmul(Tensor a, Tensor b) -> Tensor",
    kernel=lambda a, b: result_tensor(_dense.matmul(a, b)),
    describe=_describe,
    backward=_backward,
    tangent=_tangent,
    batch=_batch,
)
