"""Softmax, and the norms of layers, batches, groups and weights."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from torch import Tensor

from isobit.torch._repeatable.expression import (
    INFINITY,
    Value,
    accumulator,
    assign,
    assign_all,
    equal,
    evaluate,
    exp,
    fma,
    line_max,
    line_sum,
    log,
    read,
    sqrt,
    square,
    where,
)
from isobit.torch._repeatable.kernels.reductions import reduce, sum_of
from isobit.torch._repeatable.native import allocate, dense, empty
from isobit.torch._repeatable.override import override

Maybe: TypeAlias = Tensor | None
_SHORTEST_PLANE, _PIECE, _LONGEST_ROW = 32, 448, 1 << 16


def _along(x: Tensor, dim: int) -> Tensor:
    return x.movedim(dim, -1) if x.dim() else x.view(1)


def _shifted(x: Tensor, dim: int) -> Value:
    value = read(_along(x, dim))
    return value - line_max(value)


@override("_softmax", replays=True)
def _softmax(out: Tensor, x: Tensor, dim: int, half_to_float: bool) -> None:
    weight = exp(_shifted(x, dim))
    assign(_along(out, dim), weight * (1 / line_sum(weight)), line_rank=1)


@override("_safe_softmax", replays=True, composite=True)
def _safe_softmax(out: Tensor, x: Tensor, dim: int, dtype: Any) -> None:
    value = read(_along(x.to(out.dtype), dim))
    peak = line_max(value)
    is_empty = equal(peak, -INFINITY)
    weight = exp(value - where(is_empty, 0, peak))
    assign(_along(out, dim), weight * where(is_empty, 0, 1 / line_sum(weight)), line_rank=1)


@override("_log_softmax", replays=True)
def _log_softmax(out: Tensor, x: Tensor, dim: int, half_to_float: bool) -> None:
    shifted = _shifted(x, dim)
    assign(_along(out, dim), shifted - log(line_sum(exp(shifted))), line_rank=1)


@override("_softmax_backward_data", replays=True)
def _softmax_backward(out: Tensor, grad: Tensor, y: Tensor, dim: int, dtype: Any) -> None:
    g, weight = read(_along(grad, dim)), read(_along(y, dim))
    assign(_along(out, dim), (g - line_sum(g * weight)) * weight, line_rank=1)


@override("_log_softmax_backward_data", replays=True)
def _log_softmax_backward(out: Tensor, grad: Tensor, y: Tensor, dim: int, dtype: Any) -> None:
    g = read(_along(grad, dim))
    assign(_along(out, dim), fma(exp(_along(y, dim)), -line_sum(g), g), line_rank=1)


def _affine(x: Value, scale: Any, bias: Any) -> Value:
    if bias is None:
        return x if scale is None else x * scale
    return x + bias if scale is None else fma(x, scale, bias)


@override("native_layer_norm", replays=True)
def _layer_norm(
    outs: list[Tensor], x: Tensor, shape: list[int], weight: Maybe, bias: Maybe, eps: float
) -> None:
    value, count = read(x), math.prod(shape)
    mean = line_sum(value) / max(count, 1)
    centred = value - mean
    scale = 1 / sqrt(line_sum(square(centred)) / count + eps)
    results = _affine(centred * scale, weight, bias), mean, scale
    assign_all(list(zip(outs, results, strict=True)), line_rank=len(shape))


@override("native_layer_norm_backward", replays=True)
def _layer_norm_backward(
    outs: list[Maybe],
    grad: Tensor,
    x: Tensor,
    shape: list[int],
    mean: Tensor,
    inverse_deviation: Tensor,
    weight: Maybe,
    bias: Maybe,
    wanted: list[bool],
) -> None:
    by_x, by_weight, by_bias = outs
    count, leading = math.prod(shape), x.dim() - len(shape)
    kept = (*x.shape[:leading], *[1] * len(shape))
    g, scale = read(grad), read(inverse_deviation.view(kept))
    normal, weighted = (read(x) - mean.view(kept)) * scale, _affine(g, weight, None)
    slope, offset = line_sum(weighted * normal) / -count, line_sum(weighted) / count
    terms = None if by_weight is None else empty(x.shape, accumulator(x.dtype))
    results = [(by_x, fma(normal, slope, weighted - offset) * scale), (terms, g * normal)]
    assign_all(results, line_rank=len(shape))
    for out, summed in (by_weight, terms), (by_bias, grad):
        if out is not None and summed is not None:
            reduce("sum", summed.unsqueeze(0), range(leading + 1), out)


def _line_results(like: Tensor, line_rank: int, *values: Value) -> list[Tensor]:
    shape = (*like.shape[: like.dim() - line_rank], *[1] * line_rank)
    outs = [empty(shape, accumulator(like.dtype)) for _ in values]
    assign_all(list(zip(outs, values, strict=True)), line_rank, like.shape)
    return outs


def _in_pieces(x: Tensor, kept: int) -> tuple[Tensor, int]:
    """For sums over all but the first `kept` axes, of which those after the next are a plane's.
    They are first taken along lines of a few rows. Gives a view, and the rank of its lines."""
    plane = x.shape[kept + 1 :]
    if plane.numel() < _SHORTEST_PLANE:
        return x, x.dim() - kept
    least = min(-(-_PIECE // plane[1:].numel()), plane[0])
    rows = next((it for it in range(least, 4 * least) if plane[0] % it == 0), plane[0])
    return x.unflatten(kept + 1, (plane[0] // rows, rows)), len(plane)


def _piece_sums(
    x: Tensor, kept: int, terms: Callable[..., list[Value]], *others: Tensor
) -> list[Tensor]:
    """The sums of each piece. `terms` takes x and the others, which have its shape."""
    (x, rank), others = _in_pieces(x, kept), tuple(_in_pieces(it, kept)[0] for it in others)
    return _line_results(x, rank, *map(line_sum, terms(*map(read, (x, *others)))))


def _moments(x: Tensor, kept: int = 1) -> list[Tensor]:
    """The mean and the sum of squared deviations, over all but the first axes, in one pass."""
    x, rank = _in_pieces(x, kept)
    value, count = read(x), math.prod(x.shape[x.dim() - rank :])
    mean = line_sum(value) / count
    means, squares = _line_results(x, rank, mean, line_sum(square(value - mean)))
    mean = line_sum(means) / math.prod(means.shape[kept:])
    total = line_sum(fma(square(read(means) - mean), count, squares))
    return _line_results(means, x.dim() - kept, mean, total)


def _along_rows(factor: Tensor, x: Tensor) -> Tensor:
    """A factor of each channel, repeated along a row if the channels are last in x. An expression
    then has long runs."""
    if x.is_contiguous() or x.stride(-1) <= 1 or x.shape[-1] * x.stride(-1) > _LONGEST_ROW:
        return factor
    shape = [1] * (x.dim() - factor.dim()) + list(factor.shape)
    shape = [
        size if step < x.stride(-1) else own
        for own, size, step in zip(shape, x.shape, x.stride(), strict=True)
    ]
    order = sorted(range(x.dim()), key=lambda axis: -x.stride(axis))
    rows = allocate(dense(accumulator(factor.dtype), (*shape[:-1], x.shape[-1]), order))
    assign(rows, factor)
    return rows


def _flat(*tensors: Tensor) -> list[Value]:
    return [read(x.view(-1)) for x in tensors]


def _by_channel(x: Tensor, like: Tensor) -> Tensor:
    return (
        x.view(-1, *[1] * (like.dim() - 2)) if x.is_contiguous() else _by_channel(x.clone(), like)
    )


def _for_each_channel(x: Tensor, *factors: Maybe) -> list[Maybe]:
    return [None if it is None else _along_rows(_by_channel(it, x), x) for it in factors]


def _update_running(
    running: Sequence[Maybe], mean: Value, squares: Value, count: int, momentum: float
) -> list[tuple[Maybe, Value]]:
    news = zip(running, (mean, squares / (count - 1)), strict=True)
    return [
        (old, fma(new, momentum, read(old) * (1 - momentum)))
        for old, new in news
        if old is not None
    ]


def _normalize_batch(
    outs: list[Tensor],
    x: Tensor,
    weight: Maybe,
    bias: Maybe,
    running_mean: Maybe,
    running_variance: Maybe,
    training: bool,
    momentum: float,
    eps: float,
) -> None:
    if not x.numel():
        return
    if training:
        count = x.numel() // x.shape[1]
        means, squares = _moments(x.transpose(0, 1))
        mean, spread = _flat(means, squares)
        inverse = 1 / sqrt(spread / count + eps)
        others = [(outs[1], mean), (outs[2], inverse)]
        others += _update_running((running_mean, running_variance), mean, spread, count, momentum)
    else:
        means, inverse, others = running_mean, 1 / sqrt(read(running_variance) + eps), []
    scale = empty(x.shape[1:2], accumulator(x.dtype))
    assign_all([(scale, _affine(inverse, weight, None)), *others])
    centre, scale, shift = _for_each_channel(x, means, scale, bias)
    assign(outs[0], _affine(read(x) - centre, scale, shift))


override("native_batch_norm", "_native_batch_norm_legit", replays=True, updates=(3, 4))(
    _normalize_batch
)


@override("_native_batch_norm_legit", replays=True)
def _normalize_without_statistics(
    outs: list[Tensor],
    x: Tensor,
    weight: Maybe,
    bias: Maybe,
    training: bool,
    momentum: float,
    eps: float,
) -> None:
    _normalize_batch(outs, x, weight, bias, None, None, training, momentum, eps)


@override("_batch_norm_with_update", replays=True, updates=(3, 4))
def _normalize_with_update(outs: list[Tensor], *args: Any) -> None:
    _normalize_batch(outs, *args[:5], True, *args[5:])  # type: ignore[call-arg]


@override("batch_norm_update_stats", replays=True, updates=(1, 2))
def _update_statistics(
    outs: list[Tensor], x: Tensor, running_mean: Maybe, running_variance: Maybe, momentum: float
) -> None:
    count = x.numel() // x.shape[1]
    mean, spread = _flat(*_moments(x.transpose(0, 1)))
    running = _update_running((running_mean, running_variance), mean, spread, count, momentum)
    assign_all([(outs[0], mean), (outs[1], spread / count), *running])


@override("native_batch_norm_backward", "batch_norm_backward", replays=True)
def _batch_norm_backward(
    outs: list[Maybe],
    grad: Tensor,
    x: Tensor,
    weight: Maybe,
    running_mean: Maybe,
    running_variance: Maybe,
    saved_mean: Maybe,
    saved_inverse: Maybe,
    training: bool,
    eps: float,
    *wanted: Any,
) -> None:
    by_x, by_weight, by_bias = outs
    count, computed = x.numel() // max(x.shape[1], 1), accumulator(x.dtype)
    mean = saved_mean if training else running_mean
    inverse = read(saved_inverse) if training else 1 / sqrt(read(running_variance) + eps)
    planes = (it.transpose(0, 1) for it in (grad, _by_channel(mean, x).expand(x.shape)))
    parts = _piece_sums(x.transpose(0, 1), 1, lambda x, g, mean: [g, g * (x - mean)], *planes)
    total, moment = _flat(*_line_results(parts[0], parts[0].dim() - 1, *map(line_sum, parts)))

    scale, offset, slope = (empty(x.shape[1:2], computed) for _ in range(3))
    results = [(scale, _affine(inverse, weight, None)), (offset, total / count)]
    results += [(slope, moment * square(inverse) / -count), (by_weight, moment * inverse)]
    assign_all([*results, (by_bias, total)])
    g = read(grad)
    if training:
        mean, slope, offset = _for_each_channel(x, mean, slope, offset)
        g = fma(read(x) - mean, slope, g - offset)
    assign(by_x, g * _for_each_channel(x, scale)[0])


def _grouped(x: Tensor, groups: int) -> Tensor:
    """Samples x groups x a group's channels x pixels, of an image or of a channel's parameters."""
    return x.unflatten(1, (groups, x.shape[1] // groups))


def _group_parameter(it: Maybe, x: Tensor, groups: int) -> Maybe:
    return None if it is None else _grouped(_by_channel(it, x).unsqueeze(0), groups)


def _each_plane(value: Value, planes: Tensor) -> Tensor:
    shape = *planes.shape[:3], *[1] * (planes.dim() - 3)
    return _along_rows(evaluate(value, shape, accumulator(planes.dtype)), planes)


@override("native_group_norm", replays=True)
def _group_norm(outs: list[Tensor], x: Tensor, weight: Maybe, bias: Maybe, *args: Any) -> None:
    *_, groups, eps = args
    planes = _grouped(x, groups)
    kept, count = (len(x), groups, *[1] * (x.dim() - 1)), math.prod(planes.shape[2:])
    means, squares = (it.view(kept) for it in _moments(planes, 2))
    inverse = 1 / sqrt(read(squares) / count + eps)
    assign_all([(outs[1].view(kept), means), (outs[2].view(kept), inverse)])
    scale = _each_plane(_affine(inverse, _group_parameter(weight, x, groups), None), planes)
    shift = None if bias is None else _along_rows(_group_parameter(bias, x, groups), planes)
    assign(
        _grouped(outs[0], groups), _affine(read(planes) - _along_rows(means, planes), scale, shift)
    )


@override("native_group_norm_backward", replays=True)
def _group_norm_backward(
    outs: list[Maybe],
    grad: Tensor,
    x: Tensor,
    mean: Tensor,
    inverse: Tensor,
    weight: Maybe,
    *args: Any,
) -> None:
    by_x, by_weight, by_bias = outs
    groups, planes = args[3], _grouped(x, args[3])
    kept, count = (len(x), groups, *[1] * (x.dim() - 1)), math.prod(planes.shape[2:])
    grad, mean, inverse = _grouped(grad, groups), mean.view(kept), inverse.view(kept)
    others = grad, mean.expand(planes.shape)
    pieces = _piece_sums(
        planes.unsqueeze(3),
        3,
        lambda x, g, mean: [g, g * (x - mean)],
        *(it.unsqueeze(3) for it in others),
    )
    totals, moments = (
        it.view(*planes.shape[:3], *kept[3:])
        for it in _line_results(pieces[0], pieces[0].dim() - 3, *map(line_sum, pieces))
    )
    assign(moments, read(moments) * inverse)
    for out, part in (by_bias, totals), (by_weight, moments):
        if out is not None:
            reduce("sum", part.view(x.shape[:2]), 0, out)
    if by_x is not None:
        scale = _group_parameter(weight, x, groups)
        offset, slope = (
            line_sum(_affine(read(part), scale, None)) / -count * inverse
            for part in (totals, moments)
        )
        offset, slope = (
            _along_rows(it, planes)
            for it in _line_results(totals, x.dim() - 1, offset, slope * inverse)
        )
        scale = _each_plane(_affine(read(inverse), scale, None), planes)
        centred = read(planes) - _along_rows(mean, planes)
        assign(_grouped(by_x, groups), fma(centred, slope, fma(grad, scale, offset)))


def _but(dim: int, x: Tensor) -> list[int]:
    """The other axes, of x with one more at its end."""
    return [axis for axis in range(x.dim() + 1) if axis != dim % x.dim()]


@override("_weight_norm_interface", replays=True)
def _weight_norm(outs: list[Tensor], v: Tensor, g: Tensor, dim: int) -> None:
    longer = v.unsqueeze(-1)
    squares = sum_of(square(read(longer)), longer, _but(dim, v), v.dtype).squeeze(-1)
    assign(outs[1].view(squares.shape), sqrt(squares))
    assign(outs[0], read(g.reshape(squares.shape)) / sqrt(squares) * v)


@override("_weight_norm_interface_backward", replays=True)
def _weight_norm_backward(
    outs: list[Tensor], grad: Tensor, v: Tensor, g: Tensor, norms: Tensor, dim: int
) -> None:
    longer = v.unsqueeze(-1)
    dots = sum_of(read(longer) * grad.unsqueeze(-1), longer, _but(dim, v), v.dtype).squeeze(-1)
    norm = read(norms.reshape(dots.shape))
    along = read(dots) / norm
    assign(outs[1].view(dots.shape), along)
    assign(outs[0], fma(-along / norm, v, grad) * (read(g.reshape(dots.shape)) / norm))
