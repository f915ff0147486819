"""The LSTM, a layer at a time. Other recurrent layers are made of covered parts.

A layer runs as `mkldnn_rnn_layer`, which every build of PyTorch can differentiate. Its steps round
as those of `LSTMCell` do.
"""

from typing import Any

import torch
from torch import Tensor

from isobit.torch._repeatable.expression import (
    accumulator,
    assign,
    assign_all,
    evaluate,
    finish,
    fma,
    packed,
    read,
    sigmoid,
    staged,
    tanh,
)
from isobit.torch._repeatable.kernels.products import gemm
from isobit.torch._repeatable.kernels.reductions import reduce
from isobit.torch._repeatable.native import Layout, dense, empty
from isobit.torch._repeatable.override import override
from isobit.torch._repeatable.stock import Stock

_LSTM_MODE, _ROWS_AT_ONCE = 2, 800


def _is_fused(x: Tensor, states: list[Tensor], weights: list[Tensor]) -> bool:
    """As in stock, turning oneDNN off gives the unfused form, which `vmap` and `jvp` need."""
    return (
        x.dim() == 3
        and x.numel() > 0
        and x.dtype != torch.float64
        and len(states) == 2
        and states[0].shape == states[1].shape
        and all(it.device.type == "cpu" and it.layout == torch.strided for it in (x, *weights))
        and torch._C._get_mkldnn_enabled()
    )


def lstm(stock: Stock, keys: Any, x: Tensor, states: Any, weights: Any, *args: Any) -> Any:
    if not _is_fused(x, states, weights):
        return stock(keys, (x, states, weights, *args), {})
    has_biases, layers, dropout, train, bidirectional, batch_first = args
    size, directions = states[0].shape[2], 1 + bidirectional
    count = len(weights) // (layers * directions)
    keeps = torch.is_grad_enabled()
    options: Any = [], _LSTM_MODE, size, layers, has_biases, bidirectional, batch_first, keeps
    x, ends = x.transpose(0, 1) if batch_first else x, []
    for layer in range(layers):
        if layer and dropout and train:
            x = torch.dropout(x, dropout, True)
        outputs: list[Tensor] = []
        for index in range(layer * directions, (layer + 1) * directions):
            own = list(weights[index * count : (index + 1) * count])
            own += [] if has_biases else [own[0].new_zeros(4 * size)] * 2
            start = states[0][index], states[1][index]
            y, *end, _ = torch.mkldnn_rnn_layer(x, *own, *start, bool(outputs), *options)
            outputs.append(y)
            ends.append(end)
        x = torch.cat(outputs, -1) if bidirectional else outputs[0]
    h, c = (torch.stack(each) for each in zip(*ends, strict=True))
    return x.transpose(0, 1) if batch_first else x, h, c


def _forward_layouts(x: Tensor, *args: Any) -> list[Layout | None]:
    w_x, w_h, _, _, h, c = args[:6]
    size = c.shape[-1]
    shapes = [(4 * size, x.shape[-1]), (4 * size, size), *[(x.shape[1], size)] * 2]
    if [it.shape for it in (w_x, w_h, h, c)] != shapes or {it.dtype for it in args[:6]} != {
        x.dtype
    }:
        raise RuntimeError("the shapes or types of an LSTM's input, weights and states do not fit")
    # For gradients, the last result keeps the four gates and the cell of each step and sample.
    kept = dense(accumulator(x.dtype), (len(x) if args[-1] else 0, x.shape[1], 5 * size))
    return [dense(x.dtype, (*x.shape[:2], size)), *[dense(x.dtype, h.shape)] * 2, kept]


def _steps(x: Tensor, reverse: bool) -> list[int]:
    return list(range(len(x)))[:: -1 if reverse else 1]


@override("mkldnn_rnn_layer", replays=True, layouts=_forward_layouts)
def _forward(outs: list[Tensor], x: Tensor, *args: Any) -> None:
    w_x, w_h, b_x, b_h, h, c, reverse, _, _, size, _, has_biases = args[:12]
    y, kept, keeps = staged(outs[0]), outs[3], args[-1]
    x, w_x, w_h, h = map(packed, (x, w_x, w_h, h))
    # With the weights on the left, GEMM does not pack them anew at each step.
    from_h = empty((4 * size, len(h)), y.dtype).T
    span = len(x) if keeps else min(len(x), -(-_ROWS_AT_ONCE // len(h)))
    work = kept if keeps else empty((span, *kept.shape[1:]), y.dtype)
    spare = empty(kept.shape[1:], y.dtype)
    for first in range(0, len(x), span)[:: -1 if reverse else 1]:
        inputs = x[first : first + span]
        gemm(work[: len(inputs), :, : 4 * size].flatten(0, 1), inputs.flatten(0, 1), w_x.T)
        for step in _steps(inputs, reverse):
            gemm(from_h.T, w_h, h.T)
            own = work[step] if keeps else spare
            total = work[step, :, : 4 * size]
            assign(
                own[:, : 4 * size],
                (read(from_h) + b_h) + (read(total) + b_x) if has_biases else read(from_h) + total,
            )
            parts = own.split(size, -1)
            gates = sigmoid(parts[0]), sigmoid(parts[1]), tanh(parts[2]), sigmoid(parts[3])
            enter, keep, news, leave = gates
            cell = keep * c + enter * news
            h, c = y[first + step], parts[4]
            results = [(h, leave * tanh(cell)), (c, cell)]
            assign_all(results + list(zip(parts, gates, strict=False)) * keeps)
    assign_all([(outs[1], h), (outs[2], c)])
    finish(outs[0], y)


def _backward_layouts(*args: Any) -> list[Layout | None]:
    return [dense(x.dtype, x.shape) for x in args[:7]]


@override("mkldnn_rnn_layer_backward", replays=True, layouts=_backward_layouts)
def _backward(outs: list[Tensor], x: Tensor, *args: Any) -> None:
    w_x, w_h, _, _, first_h, first_c, y, _, _, by_y, by_last_h, by_last_c, reverse = args[:13]
    kept, size, computed = args[-1], first_h.shape[-1], accumulator(x.dtype)
    if len(kept) != len(x):
        raise RuntimeError("this LSTM layer ran with train=False, and so has no gradients")
    by_h, by_c = (
        evaluate(0 if it is None else it, first_h.shape, computed) for it in (by_last_h, by_last_c)
    )
    by_gates, w_h, y = empty((*x.shape[:2], 4 * size), computed), packed(w_h), packed(y)
    steps = _steps(x, reverse)
    for step, before in reversed(list(zip(steps, [None, *steps], strict=False))):
        enter, keep, news, leave, cell = map(read, kept[step].split(size, -1))
        old = first_c if before is None else kept[before, :, 4 * size :]
        of_h, shown = read(by_h) if by_y is None else read(by_h) + by_y[step], tanh(cell)
        of_c = fma(of_h * leave, fma(-shown, shown, 1), by_c)
        values = (
            of_c * news * (1 - enter) * enter,
            of_c * old * (1 - keep) * keep,
            of_c * enter * fma(-news, news, 1),
            of_h * shown * (1 - leave) * leave,
        )
        assign_all([(by_c, of_c * keep), *zip(by_gates[step].split(size, -1), values, strict=True)])
        gemm(by_h, by_gates[step], w_h)
    assign_all([(outs[5], by_h), (outs[6], by_c)])

    by_x, by_w_x, by_w_h = stages = [staged(out) for out in outs[:3]]
    rows = by_gates.flatten(0, 1)
    gemm(by_x.flatten(0, 1), rows, packed(w_x))
    gemm(by_w_x, rows.T, packed(x).flatten(0, 1))
    later, earlier = (slice(-1), slice(1, None)) if reverse else (slice(1, None), slice(-1))
    gemm(by_w_h, by_gates[steps[0]].T, packed(first_h))
    gemm(by_w_h, by_gates[later].flatten(0, 1).T, y[earlier].flatten(0, 1), beta=1)
    for out, stage in zip(outs, stages, strict=False):
        finish(out, stage)
    by_bias = reduce("sum", rows, 0)[0] if outs[3].dim() == 1 else 0
    assign(outs[3], by_bias)
    assign(outs[4], by_bias)
