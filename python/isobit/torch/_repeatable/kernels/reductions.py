"""Sums, means, extremes, variances and norms over any axes."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from isobit._abi.core import Names
from isobit._library import member
from isobit.torch._repeatable.expression import (
    INFINITY,
    Value,
    accumulator,
    assign,
    assign_all,
    equal,
    evaluate,
    maximum,
    packed,
    power,
    read,
    sqrt,
    square,
    staged,
    where,
)
from isobit.torch._repeatable.kernels.complex_numbers import memory_of
from isobit.torch._repeatable.kernels.products import gemm
from isobit.torch._repeatable.native import as_array, call, empty
from isobit.torch._repeatable.override import override

Axes = Sequence[int] | int | None


def _axes(x: Tensor, dims: Axes) -> list[int]:
    """None or an empty list stands for all."""
    given = [dims] if isinstance(dims, int) else dims or range(x.dim())
    return sorted(dim % x.dim() for dim in given) if x.dim() else []


def _count(x: Tensor, dims: Axes) -> int:
    return math.prod(x.shape[axis] for axis in _axes(x, dims))


def _with_kept_axes(out: Tensor, x: Tensor, dims: Axes) -> Tensor:
    for axis in _axes(x, dims) if out.dim() < x.dim() else ():
        out = out.unsqueeze(axis)
    return out


def reduce(formula: str, x: Tensor, dims: Axes, out: Tensor | None = None) -> Tensor:
    """With the bits of `isobit.sum` and its like. The result keeps the axes, with a length of 1."""
    axes = _axes(x, dims)
    if out is not None:
        out = _with_kept_axes(out, x, dims)
        if accumulator(x.dtype) != accumulator(out.dtype):
            x = evaluate(x, x.shape, accumulator(out.dtype))
    while True:
        end = first = axes[-1] + 1 if axes else 0
        while axes and axes[-1] == first - 1:
            first = axes.pop()
        shape = [1 if first <= axis < end else size for axis, size in enumerate(x.shape)]
        y = empty(shape, accumulator(x.dtype)) if axes or out is None else out
        number = member(Names.FORMULA, formula)
        call("isobit_array_reduce", number, as_array(x), first, end - first, as_array(y))
        if not axes:
            return y
        x = y


def sum_of(value: Any, like: Tensor, dims: Axes, dtype: Any) -> Tensor:
    return reduce("sum", evaluate(value, like.shape, accumulator(dtype)), dims)


def _as_asked(x: Tensor, out: Tensor) -> Tensor:
    """A `dtype` converts the terms before they are added."""
    widens = x.is_floating_point() and out.element_size() > x.element_size()
    return x if widens and not out.is_complex() else x.to(out.dtype)


def _is_integer_sum(x: Tensor, *args: Any) -> bool:
    dtype = args[-1] or x.dtype
    return not dtype.is_floating_point and not dtype.is_complex


@override("sum", replays=True, takes_complex=True, exact_if=_is_integer_sum)
def _sum(out: Tensor, x: Tensor, dims: Axes, keepdim: bool, dtype: Any) -> None:
    x = _as_asked(x, out)
    if not out.is_complex():
        reduce("sum", x, dims, out)
        return
    for part, terms in zip(memory_of(out).unbind(-1), memory_of(x).unbind(-1), strict=True):
        reduce("sum", terms, dims, part)


@override("nansum", exact_if=_is_integer_sum)
def _nansum(out: Tensor, x: Tensor, dims: Axes, keepdim: bool, dtype: Any) -> None:
    value = read(_as_asked(x, out))
    reduce("sum", evaluate(where(equal(value, value), value, 0), x.shape, out.dtype), dims, out)


@override("mean", replays=True, takes_complex=True)
def _mean(out: Tensor, x: Tensor, dims: Axes, keepdim: bool, dtype: Any) -> None:
    total = staged(out)
    _sum(total, _as_asked(x, out), dims, keepdim, dtype)
    if out.is_complex():
        out = total = memory_of(out)
    assign(out, read(total) / _count(x, dims))


@override("prod", exact_if=_is_integer_sum)
def _prod(out: Tensor, x: Tensor, *args: Any) -> None:
    """PyTorch's running product goes in order, in f64."""
    x = _as_asked(x, out).to(torch.float64)
    terms, axis = (x, args[0]) if len(args) == 3 and x.dim() else (x.reshape(-1), 0)
    if not terms.shape[axis]:
        out.fill_(1)
    else:
        out.copy_(terms.cumprod(axis).select(axis, -1).reshape(out.shape))


def _register_extreme(formula: str) -> None:
    @override(formula, replays=True)
    def of_all(out: Tensor, x: Tensor) -> None:
        reduce(formula, x, None, out)

    @override(f"a{formula}", replays=True)
    def along(out: Tensor, x: Tensor, dims: Axes, keepdim: bool) -> None:
        reduce(formula, x, dims, out)


_register_extreme("max")
_register_extreme("min")


@override("aminmax", "_aminmax", replays=True)
def _aminmax(outs: list[Tensor], x: Tensor, dim: Axes = None, keepdim: bool = False) -> None:
    reduce("min", x, dim, outs[0])
    reduce("max", x, dim, outs[1])


def _scale_for_squares(x: Tensor, dims: Axes) -> Any:
    """A power of two that keeps squares within float32, since stock has the range of float64."""
    if x.dtype not in (torch.float32, torch.bfloat16) or not x.numel():
        return 1
    high, low = reduce("max", x, dims), reduce("min", x, dims)
    size = maximum(high, -read(low))
    scale = where(size > 2**44, 1 / 2**82, where(size < 1 / 2**38, 2**84, 1))
    return evaluate(scale, high.shape, torch.float32)


def _register_spread(name: str) -> None:
    @override(name, f"{name}_mean", replays=True)
    def kernel(outs: Any, x: Tensor, dims: Axes, correction: float | None, keepdim: bool) -> None:
        count, scale = _count(x, dims), _scale_for_squares(x, dims)
        terms = read(x) * scale
        mean = read(sum_of(terms, x, dims, x.dtype)) / count
        squares = read(sum_of(square(terms - mean), x, dims, x.dtype))
        variance = squares / max(count - (1 if correction is None else correction), 0)
        values = [(sqrt(variance) if name == "std" else variance / scale) / scale, mean / scale]
        kept = [
            _with_kept_axes(out, x, dims) for out in (outs if isinstance(outs, list) else [outs])
        ]
        assign_all(list(zip(kept, values, strict=False)))


_register_spread("var")
_register_spread("std")


def norm_of(x: Tensor, order: float, dims: Axes, dtype: Any) -> Value:
    size = abs(read(x))
    if abs(order) == INFINITY:
        sizes = evaluate(size, x.shape, accumulator(dtype))
        return read(reduce("max" if order > 0 else "min", sizes, dims))
    if order == 2 and len(_axes(x, dims)) == x.dim() > 1 and x.numel() and x.dtype == dtype:
        terms, total = packed(x).view(1, -1), empty([1] * x.dim(), accumulator(x.dtype))
        gemm(total.view(1, 1), terms, terms.T)
        return sqrt(total)
    if order == 2:
        return sqrt(sum_of(square(read(x)), x, dims, dtype))
    if order in (0, 1):
        return read(sum_of(size if order else 1 - equal(size, 0), x, dims, dtype))
    return power(sum_of(power(size, order), x, dims, dtype), 1 / order)


@override("linalg_vector_norm", "norm", replays=True, takes_complex=True)
def _norm(
    out: Tensor, x: Tensor, order: float | None, dims: Axes, keepdim: bool, dtype: Any = None
) -> None:
    sizes = x.abs() if x.is_complex() else x
    value = norm_of(sizes, 2 if order is None else order, dims, out.dtype)
    assign(_with_kept_axes(out, x, dims), value)


@override("linalg__powsum", replays=True)
def _power_sum(out: Tensor, x: Tensor, order: float, dims: Axes, keepdim: bool, dtype: Any) -> None:
    terms = square(read(x)) if order == 2 else power(abs(read(x)), order)
    assign(_with_kept_axes(out, x, dims), sum_of(terms, x, dims, out.dtype))


@override("renorm", replays=True)
def _renorm(out: Tensor, x: Tensor, order: float, dim: int, limit: float) -> None:
    norm = norm_of(x, order, [axis for axis in range(x.dim()) if axis != dim % x.dim()], x.dtype)
    assign(out, where(norm > limit, limit / (norm + 1e-7), 1) * x)


@override("_logcumsumexp")
def _logcumsumexp(out: Tensor, x: Tensor, dim: int) -> None:
    """A scan by doubling, whose order depends only on an element's position."""
    total = torch.atleast_1d(x).to(accumulator(x.dtype), copy=True).movedim(dim, 0)
    reach = 1
    while reach < len(total):
        total[reach:] = torch.logaddexp(total[reach:], total[:-reach])
        reach *= 2
    out.copy_(total.movedim(0, dim).reshape(out.shape))
