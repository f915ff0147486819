"""Operations beside the operators and methods. Each has the bits of its namesake in `isobit`."""

import functools
from collections.abc import Callable, Sequence

from isobit._abi.graph import Pooling
from isobit._arrays import whole_numbers
from isobit._images import Pair, group_count, window_of
from isobit.graph._graph import Graph, Operand, Sizes, Value
from isobit.graph._operations import operations


def _graph_of(*operands: Operand) -> Graph:
    for operand in operands:
        if isinstance(operand, Value):
            return operand.graph
    raise TypeError("at least one operand must be a graph's value")


def _add(op: str, *operands: Operand, **fields: object) -> Value:
    return _graph_of(*operands)._add(op, *operands, **fields)


@functools.cache
def _wrappers() -> dict[str, Callable[..., Value]]:
    """A function for each operation that takes only operands, unless one is written out here."""
    return {
        name: _wrapper(name, operation.arity)
        for name, operation in operations().items()
        if operation.arity and name not in globals()
    }


def _wrapper(op: str, arity: int) -> Callable[..., Value]:
    def unary(x: Value) -> Value:
        return _add(op, x)

    def binary(a: Operand, b: Operand) -> Value:
        return _add(op, a, b)

    function: Callable[..., Value] = unary if arity == 1 else binary
    function.__name__ = function.__qualname__ = op
    return function


def __getattr__(name: str) -> Callable[..., Value]:
    if name.startswith("_") or name not in _wrappers():
        raise AttributeError(f"module 'isobit.graph' has no attribute {name!r}")
    return _wrappers()[name]


def maximum(a: Operand, b: Operand) -> Value:
    """The elementwise maximum. A NaN wins. At a tie, each gets half of the gradient."""
    return _add("maximum", a, b)


def relu(x: Value) -> Value:
    """`maximum(x, 0)`. Its slope at 0 is 1/2."""
    return maximum(x, 0)


def equal(a: Operand, b: Operand) -> Value:
    """1 where the operands are equal, else 0."""
    return _add("equal", a, b)


def step(a: Operand, b: Operand) -> Value:
    """1 where `a` is greater, 1/2 where they are equal, else 0."""
    return _add("step", a, b)


def logsumexp(x: Value, axis: Sizes | None = None, *, keepdims: bool = False) -> Value:
    """`log(sum(exp(x)))` over some axes, or all, without overflow."""
    return _graph_of(x)._own(x)._reduce("logsumexp", axis, keepdims)


def softmax(x: Value, axis: int = -1) -> Value:
    """`exp(x)` over its sum along an axis, without overflow."""
    return _add("softmax", x, axes=axis)


def log_softmax(x: Value, axis: int = -1) -> Value:
    """The logarithm of `softmax` along an axis, without overflow."""
    return _add("log_softmax", x, axes=axis)


def pad(x: Value, widths: Sequence[Sequence[int]], value: float = 0) -> Value:
    """Pads with `value`. `widths` has a pair for each axis: how many to add before, and after."""
    pairs = [whole_numbers(pair, "widths") for pair in widths]
    if len(pairs) != _graph_of(x)._own(x).ndim or any(len(it) != 2 or min(it) < 0 for it in pairs):
        raise ValueError(f"the shape {x.shape} needs a pair of widths from 0 for each axis")
    shape = [size + sum(pair) for size, pair in zip(x.shape, pairs, strict=True)]
    return _add("pad", x, shape=shape, begin=[pair[0] for pair in pairs], number=value)


def _indices(graph: Graph, indices: Operand) -> Value:
    return indices if isinstance(indices, Value) else graph.constant(indices, indices=True)


def gather(x: Operand, indices: Operand, axis: int = 0) -> Value:
    """As `numpy.take`, with indices from 0."""
    return _add("gather", x, _indices(_graph_of(x, indices), indices), axes=axis)


def scatter(updates: Operand, indices: Operand, shape: Sizes, axis: int = 0) -> Value:
    """The reverse of `gather`: zeros of this shape, to which the updates are added in order."""
    places = _indices(_graph_of(updates, indices), indices)
    return _add("scatter", updates, places, axes=axis, shape=shape)


def unfold(
    x: Value, size: Pair, stride: Pair = 1, padding: Pair = 0, dilation: Pair = 1, fill: float = 0
) -> Value:
    """As PyTorch's: from images to images x (channels x taps) x places."""
    return _add("unfold", x, window=window_of(size, stride, padding, dilation), number=fill)


def fold(
    x: Value, shape: Sizes, size: Pair, stride: Pair = 1, padding: Pair = 0, dilation: Pair = 1
) -> Value:
    """The reverse of `unfold`, to images of the whole `shape`. Overlaps are added."""
    return _add("fold", x, shape=shape, window=window_of(size, stride, padding, dilation))


def conv2d(
    x: Operand,
    weights: Operand,
    bias: "Operand | None" = None,
    stride: Pair = 1,
    padding: Pair = 0,
    dilation: Pair = 1,
    groups: int = 1,
) -> Value:
    """Records `isobit.conv2d`, whose arguments are PyTorch's."""
    operands = (x, weights) if bias is None else (x, weights, bias)
    return _add(
        "convolution",
        *operands,
        window=window_of(1, stride, padding, dilation),
        groups=group_count(groups),
    )


def max_pool2d(
    x: Value, size: Pair, stride: Pair | None = None, padding: Pair = 0, dilation: Pair = 1
) -> Value:
    """Each window's maximum. The stride is the size unless it is given."""
    window = window_of(size, size if stride is None else stride, padding, dilation)
    return _add("pool", x, window=window, pooling=Pooling.MAX)


def mean_pool2d(
    x: Value, size: Pair, stride: Pair | None = None, padding: Pair = 0, dilation: Pair = 1
) -> Value:
    """Each window's mean, in which padding counts as zeros."""
    window = window_of(size, size if stride is None else stride, padding, dilation)
    return _add("pool", x, window=window, pooling=Pooling.MEAN)


def batch_norm(
    x: Value, scale: Operand, bias: Operand, mean: Operand, variance: Operand, epsilon: float = 1e-5
) -> Value:
    """Records `isobit.batch_norm`, along axis 1."""
    return _add("batch_norm", x, scale, bias, mean, variance, number=epsilon)


def batch_norm_training(
    x: Value, scale: Operand, bias: Operand, epsilon: float = 1e-5
) -> tuple[Value, Value, Value]:
    """Records `isobit.batch_norm_training`: the result, then the batch's mean and variance."""
    scale, bias = map(_graph_of(x)._own, (scale, bias))  # first, so that the rest is one group
    mean = _add("batch_mean", x)
    variance = _add("batch_variance", x, mean)
    return batch_norm(x, scale, bias, mean, variance, epsilon), mean, variance
