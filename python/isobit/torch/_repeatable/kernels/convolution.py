"""Convolution in one to three dimensions and transposed, from that in two; and max pooling."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from isobit.torch._repeatable.expression import (
    accumulator,
    assign,
    finish,
    packed,
    read,
    staged,
)
from isobit.torch._repeatable.kernels.reductions import reduce
from isobit.torch._repeatable.native import PRECISIONS, Layout, call, dense, empty, sized
from isobit.torch._repeatable.override import override

_CHANNELS_LAST = {4: (0, 2, 3, 1), 5: (0, 2, 3, 4, 1)}


class Window(NamedTuple):
    """Each field has an entry for each dimension."""

    size: Sequence[int]
    stride: Sequence[int]
    padding: Sequence[int]
    dilation: Sequence[int]

    def places(self, extents: Sequence[int]) -> list[int]:
        return [
            (extent + 2 * padding - dilation * (size - 1) - 1) // stride + 1
            for extent, size, stride, padding, dilation in zip(extents, *self, strict=True)
        ]

    def words(self) -> list[int]:
        """As an `isobit_window`, of the last two dimensions."""
        fields = zip(self, (1, 1, 0, 1), strict=True)
        return [number for field, unit in fields for number in [unit, *field][-2:]]


def window_of(size: Sequence[int], *fields: Sequence[int]) -> Window:
    return Window(size, *(list(it) * len(size) if len(it) == 1 else it for it in fields))


class Form(NamedTuple):
    """What a convolution and its gradients have in common."""

    window: Window
    groups: int
    channels_last: bool

    def arguments(
        self, x: Tensor, weight: Tensor, y: Tensor, bias: Tensor | None = None
    ) -> list[Any]:
        sizes = PRECISIONS[x.dtype], *x.shape[:2], *[1, *x.shape[2:]][-2:], *self.window.words()
        return sized(*sizes, x, y, len(weight), self.groups, weight, bias, self.channels_last)

    def packed(self, x: Tensor) -> Tensor:
        return packed(x.movedim(1, -1)).movedim(-1, 1) if self.channels_last else packed(x)

    def staged(self, out: Tensor) -> Tensor:
        view = out.movedim(1, -1) if self.channels_last else out
        stage = staged(view, contiguous=True)
        return out if stage is view else stage.movedim(-1, 1) if self.channels_last else stage

    def images(self, y: Tensor) -> Tensor:
        return packed(y.transpose(1, 2)).flatten(0, 1) if y.dim() == 5 else self.packed(y)

    def weight(self, weight: Tensor) -> Tensor:
        return packed(weight).flatten(1, 2) if weight.dim() == 5 else self.packed(weight)


def _form_of(x: Tensor, weight: Tensor, groups: int, *fields: Sequence[int]) -> Form:
    is_last = x.dim() == 4 and (_is_channels_last(x) or _is_channels_last(weight))
    return Form(window_of(weight.shape[2:], *fields), groups, is_last)


def _depth_taps(x: Tensor, window: Window) -> list[tuple[int, slice, slice]]:
    """For each offset along the depth: the places whose tap is inside x, and those taps."""
    size, stride, padding, dilation = (field[0] for field in window)
    places, taps = window.places(x.shape[2:])[0], []
    for offset in range(size):
        shift = offset * dilation - padding
        first, end = max(-(shift // stride), 0), min((x.shape[2] - 1 - shift) // stride + 1, places)
        if first < end:
            inside = slice(first * stride + shift, (end - 1) * stride + shift + 1, stride)
            taps.append((offset, slice(first, end), inside))
    return taps


def _unfolded(x: Tensor, window: Window) -> Tensor:
    """A volume as an image for each place along its depth, whose channels are each tap's."""
    places = window.places(x.shape[2:])[0]
    images = empty((len(x), places, x.shape[1], window.size[0], *x.shape[3:]), accumulator(x.dtype))
    assign(images, 0)
    for offset, wanted, inside in _depth_taps(x, window):
        assign(images[:, wanted, :, offset], x[:, :, inside].transpose(1, 2))
    return images.flatten(2, 3).flatten(0, 1)


def _convolve(y: Tensor, x: Tensor, weight: Tensor, bias: Tensor | None, form: Form) -> None:
    is_volume = x.dim() == 5
    y = y.transpose(1, 2) if is_volume else y
    images, stage = _unfolded(x, form.window) if is_volume else form.packed(x), form.staged(y)
    weight, bias = form.weight(weight), None if bias is None else packed(bias)
    call("isobit_window_product", form.arguments(images, weight, stage, bias))
    finish(y, stage)


def _spread(x: Tensor, y: Tensor, weight: Tensor, form: Form) -> None:
    """x = the gradient of a convolution by its input, where y is that of its result."""
    window = form.window
    places = window.places(x.shape[2:])
    if list(y.shape[2:]) != places:  # with more output padding than stride
        whole = empty((*y.shape[:2], *places), y.dtype)
        assign(whole, 0)
        assign(whole[(..., *map(slice, y.shape[2:]))], y)
        y = whole
    stage = images = form.staged(x)
    if x.dim() == 5:
        taps = empty((len(x), places[0], x.shape[1], window.size[0], *x.shape[3:]), stage.dtype)
        images = taps.flatten(2, 3).flatten(0, 1)
    arguments = form.arguments(images, form.weight(weight), form.images(y))
    call("isobit_window_gradient", [None if it is images else it for it in arguments], images, None)
    if x.dim() == 5:
        assign(stage, 0)
        for offset, wanted, inside in _depth_taps(x, window):
            part = stage[:, :, inside]
            assign(part, read(part) + taps[:, wanted, :, offset].transpose(1, 2))
    finish(x, stage)


def _correlate(weight: Tensor, x: Tensor, y: Tensor, form: Form) -> None:
    """weight = the gradient of a convolution by its weights."""
    stage = form.staged(weight)
    images = _unfolded(x, form.window) if x.dim() == 5 else form.packed(x)
    arguments = form.arguments(images, stage, form.images(y))
    call("isobit_window_gradient", [None if it is stage else it for it in arguments], None, stage)
    finish(weight, stage)


def _is_channels_last(x: Tensor) -> bool:
    return x.dim() in _CHANNELS_LAST and torch._prims_common.suggest_memory_format(x) in (
        torch.channels_last,
        torch.channels_last_3d,
    )


def _layout(shape: Sequence[int], x: Tensor, weight: Tensor) -> Layout:
    """Stock's choice depends on its backend, and so on the machine. This is oneDNN's."""
    is_last = _is_channels_last(x) or _is_channels_last(weight)
    return dense(x.dtype, shape, _CHANNELS_LAST[len(shape)] if is_last else None)


def _result_shape(
    x: Tensor, weight: Tensor, window: Window, transposed: bool, extra: Sequence[int], groups: int
) -> list[int] | None:
    """None unless the call is valid."""
    count = x.dim() - 2
    extra = list(extra) * count if len(extra) == 1 else extra
    if not (
        1 <= count <= 3
        and x.dtype == weight.dtype
        and x.dtype.is_floating_point
        and all(len(field) == count for field in (*window, extra))
        and min(groups, *window.stride, *window.dilation, x.numel(), weight.numel()) > 0
        and min(*window.padding, *extra) >= 0
        and len(weight) % groups == 0
        and x.shape[1] == (len(weight) if transposed else weight.shape[1] * groups)
    ):
        return None
    if not transposed:
        shape = [len(x), len(weight), *window.places(x.shape[2:])]
    elif all(more < stride for more, stride in zip(extra, window.stride, strict=True)):
        shape = [len(x), weight.shape[1] * groups]
        for extent, more, size, stride, padding, dilation in zip(
            x.shape[2:], extra, *window, strict=True
        ):
            shape.append((extent - 1) * stride - 2 * padding + dilation * (size - 1) + 1 + more)
    else:
        return None
    return shape if min(shape) > 0 else None


def _forward_layouts(x: Tensor, weight: Tensor, bias: Any, *args: Any) -> Any:
    shape = _result_shape(x, weight, window_of(weight.shape[2:], *args[:3]), *args[3:6])
    fits = shape and (bias is None or (bias.dtype == x.dtype and bias.shape == (shape[1],)))
    return [_layout(shape, x, weight)] if shape and fits else None


def _backward_layouts(grad: Tensor, x: Tensor, weight: Tensor, _: Any, *args: Any) -> Any:
    shape = _result_shape(x, weight, window_of(weight.shape[2:], *args[:3]), *args[3:6])
    if shape != list(grad.shape) or grad.dtype != x.dtype:
        return None
    layouts = [_layout(it.shape, x, weight) for it in (x, weight)] + [dense(x.dtype, shape[1:2])]
    return [layout if wanted else None for layout, wanted in zip(layouts, args[6], strict=True)]


# Not `convolution`, which calls this: the tracer records only the inner call.
@override("_convolution", replays=True, composite=True, layouts=_forward_layouts)
def _forward(
    y: Tensor,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    extra: list[int],
    groups: int,
    *cudnn_flags: bool,
) -> None:
    form = _form_of(x, weight, groups, stride, padding, dilation)
    if not y.numel():
        return
    if not transposed:
        _convolve(y, x, weight, bias, form)
        return
    stage = y if bias is None else form.staged(y)
    _spread(stage, x, weight, form)
    if bias is not None:
        assign(y, read(stage) + bias.view(-1, *[1] * (y.dim() - 2)))


@override("convolution_backward", replays=True, composite=True, layouts=_backward_layouts)
def _backward(
    outs: list[Any],
    grad: Tensor,
    x: Tensor,
    weight: Tensor,
    bias_shape: Any,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    extra: list[int],
    groups: int,
    wanted: list[bool],
) -> None:
    by_x, by_weight, by_bias = outs
    form = _form_of(x, weight, groups, stride, padding, dilation)
    if not grad.numel() or not x.numel():
        for out in outs:
            assign(out, 0)
        return
    if grad.dim() < 5:
        grad = form.packed(grad)
    if by_bias is not None:
        reduce("sum", grad, [0, *range(2, grad.dim())], by_bias)
    if not transposed:
        if by_x is not None:
            _spread(by_x, grad, weight, form)
        if by_weight is not None:
            _correlate(by_weight, x, grad, form)
        return
    # With more output padding than stride, the window has places that x lacks.
    places, inside = form.window.places(grad.shape[2:]), (..., *map(slice, x.shape[2:]))
    is_short = list(x.shape[2:]) != places
    whole = empty((*x.shape[:2], *places), x.dtype) if is_short else None
    if by_x is not None:
        _convolve(by_x if whole is None else whole, grad, weight, None, form)
        if whole is not None:
            assign(by_x, whole[inside])
    if by_weight is not None:
        if whole is not None:
            assign(whole, 0)
            assign(whole[inside], x)
        _correlate(by_weight, grad, x if whole is None else whole, form)


def _needs_stock(x: Tensor, *args: Any) -> bool:
    """Stock is exact too. Ours is faster on planes."""
    is_plain = x.is_contiguous() and x.dtype in (torch.float32, torch.float64) and not args[-1]
    return not is_plain or x.dim() < 3 or x.shape[-1] < 8 or x.shape[-2:].numel() >= 2**28


@override("max_pool2d_with_indices", replays=True, exact_if=_needs_stock)
def _max_pool(outs: list[Tensor], x: Tensor, size: Any, stride: Any, *args: Any) -> None:
    window = window_of((size * 2)[:2], stride or size, *args[:2])
    y, indices = (it if it.is_contiguous() else empty(it.shape, it.dtype) for it in outs)
    sizes = 1, x.shape[:-2].numel(), *x.shape[-2:]
    call(
        "isobit_window_argmax",
        sized(PRECISIONS[x.dtype], *sizes, *window.words(), x, y, *[0] * 5),
        indices,
    )
    for out, stage in zip(outs, (y, indices), strict=True):
        if stage is not out:
            out.copy_(stage)
