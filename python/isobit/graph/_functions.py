"""Operations beside the operators and methods. Each has the bits of its namesake in `isobit`."""

from collections.abc import Callable, Sequence
from typing import Any

from isobit._abi.graph import Op, Pooling
from isobit._arrays import whole_numbers
from isobit._images import Pair, group_count, window_of
from isobit.graph._record import Graph, Shape, Value


def _graph_of(*operands: Any) -> Graph:
    for operand in operands:
        if isinstance(operand, Value):
            return operand.graph
    raise TypeError("at least one operand must be a graph's value")


def _add(op: Op, *operands: Any, **fields: Any) -> Value:
    return _graph_of(*operands)._add(op, *operands, **fields)


def _unary(op: Op) -> Callable[[Value], Value]:
    def apply(x: Value) -> Value:
        return _add(op, x)

    apply.__name__ = apply.__qualname__ = op.name.lower()
    return apply


exp, log, log1p, expm1 = map(_unary, (Op.EXP, Op.LOG, Op.LOG1P, Op.EXPM1))
sqrt, tanh, sin, cos, erf = map(_unary, (Op.SQRT, Op.TANH, Op.SIN, Op.COS, Op.ERF))
stop_gradient = _unary(Op.STOP_GRADIENT)


def maximum(a: Any, b: Any) -> Value:
    """A NaN wins. At a tie, each gets half of the gradient."""
    return _add(Op.MAXIMUM, a, b)


def relu(x: Value) -> Value:
    return maximum(x, 0)


def equal(a: Any, b: Any) -> Value:
    """1 or 0."""
    return _add(Op.EQUAL, a, b)


def step(a: Any, b: Any) -> Value:
    """1 where `a` is greater, 1/2 where they are equal, else 0."""
    return _add(Op.STEP, a, b)


def logsumexp(x: Value, axis: Shape | None = None, *, keepdims: bool = False) -> Value:
    return _graph_of(x)._own(x)._reduce(Op.LOGSUMEXP, axis, keepdims)


def softmax(x: Value, axis: int = -1) -> Value:
    return _add(Op.SOFTMAX, x, axes=axis)


def log_softmax(x: Value, axis: int = -1) -> Value:
    return _add(Op.LOG_SOFTMAX, x, axes=axis)


def pad(x: Value, widths: Sequence[Sequence[int]], value: float = 0) -> Value:
    """`widths` has a pair for each axis: how many to add before, and after."""
    pairs = [whole_numbers(pair, "widths") for pair in widths]
    if len(pairs) != _graph_of(x)._own(x).ndim or any(len(it) != 2 or min(it) < 0 for it in pairs):
        raise ValueError(f"the shape {x.shape} needs a pair of widths from 0 for each axis")
    shape = [size + sum(pair) for size, pair in zip(x.shape, pairs, strict=True)]
    return _add(Op.PAD, x, shape=shape, begin=[pair[0] for pair in pairs], number=value)


def _indices(graph: Graph, indices: Any) -> Value:
    return indices if isinstance(indices, Value) else graph.constant(indices, indices=True)


def gather(x: Any, indices: Any, axis: int = 0) -> Value:
    """As `numpy.take`, with indices from 0."""
    return _add(Op.GATHER, x, _indices(_graph_of(x, indices), indices), axes=axis)


def scatter(updates: Any, indices: Any, shape: Shape, axis: int = 0) -> Value:
    """The reverse of `gather`: zeros of this shape, to which the updates are added in order."""
    places = _indices(_graph_of(updates, indices), indices)
    return _add(Op.SCATTER, updates, places, axes=axis, shape=shape)


def unfold(
    x: Value, size: Pair, stride: Pair = 1, padding: Pair = 0, dilation: Pair = 1, fill: float = 0
) -> Value:
    """As PyTorch's: from images to images x (channels x taps) x places."""
    return _add(Op.UNFOLD, x, window=window_of(size, stride, padding, dilation), number=fill)


def fold(
    x: Value, shape: Shape, size: Pair, stride: Pair = 1, padding: Pair = 0, dilation: Pair = 1
) -> Value:
    """The reverse of `unfold`, to images of the whole `shape`. Overlaps are added."""
    return _add(Op.FOLD, x, shape=shape, window=window_of(size, stride, padding, dilation))


def conv2d(
    x: Any,
    weights: Any,
    bias: Any = None,
    stride: Pair = 1,
    padding: Pair = 0,
    dilation: Pair = 1,
    groups: int = 1,
) -> Value:
    operands = (x, weights) if bias is None else (x, weights, bias)
    return _add(
        Op.CONVOLUTION,
        *operands,
        window=window_of(1, stride, padding, dilation),
        groups=group_count(groups),
    )


def max_pool2d(
    x: Value, size: Pair, stride: Pair | None = None, padding: Pair = 0, dilation: Pair = 1
) -> Value:
    window = window_of(size, size if stride is None else stride, padding, dilation)
    return _add(Op.POOL, x, window=window, pooling=Pooling.MAX)


def mean_pool2d(
    x: Value, size: Pair, stride: Pair | None = None, padding: Pair = 0, dilation: Pair = 1
) -> Value:
    window = window_of(size, size if stride is None else stride, padding, dilation)
    return _add(Op.POOL, x, window=window, pooling=Pooling.MEAN)


def batch_norm(
    x: Value, scale: Any, bias: Any, mean: Any, variance: Any, epsilon: float = 1e-5
) -> Value:
    return _add(Op.BATCH_NORM, x, scale, bias, mean, variance, number=epsilon)


def batch_norm_training(
    x: Value, scale: Any, bias: Any, epsilon: float = 1e-5
) -> tuple[Value, Value, Value]:
    """The result, then the batch's mean and variance."""
    scale, bias = map(_graph_of(x)._own, (scale, bias))  # first, so that the rest is one group
    mean = _add(Op.BATCH_MEAN, x)
    variance = _add(Op.BATCH_VARIANCE, x, mean)
    return batch_norm(x, scale, bias, mean, variance, epsilon), mean, variance
