"""Convolution, pooling and batch normalization, on arrays of images x channels x height x width."""

import ctypes
import math

import numpy as np

from isobit._abi.graph import BatchNormArgs, Pooling, Window, WindowArgs
from isobit._arrays import (
    as_array,
    common_dtype,
    contiguous,
    integer,
    number,
    precision_of,
    whole_numbers,
)
from isobit._library import get_function
from isobit._places import address_of
from isobit._settings import long_call
from isobit._types import ArrayLike, Reals

Pair = int | tuple[int, int]


def window_of(size: Pair, stride: Pair, padding: Pair, dilation: Pair) -> Window:
    pairs = {}
    for name, given in zip(
        ("size", "stride", "padding", "dilation"), (size, stride, padding, dilation), strict=True
    ):
        numbers = whole_numbers(given, name)
        least = int(name != "padding")
        if len(numbers) not in (1, 2) or min(numbers) < least:
            raise ValueError(f"{name} is {given}, but takes one or two integers from {least}")
        pairs[name] = (numbers[0], numbers[-1])
    return Window(**pairs)


def group_count(groups: int) -> int:
    count = integer(groups, "groups")
    if count < 1:
        raise ValueError(f"groups is {groups}, but must be positive")
    return count


def _arrays(formula: str, **given: ArrayLike) -> dict[str, Reals]:
    arrays = {name: as_array(value, name) for name, value in given.items()}
    dtype = common_dtype(formula, **arrays)
    return {name: contiguous(array, dtype) for name, array in arrays.items()}


def _expect(arrays: dict[str, Reals], **shapes: tuple[int, ...]) -> None:
    for name, shape in shapes.items():
        if name in arrays and arrays[name].shape != shape:
            raise ValueError(f"{name} needs the shape {shape}, not {arrays[name].shape}")


def _result_shape(x: Reals, window: Window, outputs: int) -> tuple[int, ...]:
    rows, columns = ctypes.c_int64(), ctypes.c_int64()
    get_function("isobit_window_places")(window, *x.shape[2:], rows, columns)
    return len(x), outputs, rows.value, columns.value


def _window_args(arrays: dict[str, Reals], window: Window, **fields: int) -> WindowArgs:
    sizes = zip(("images", "channels", "height", "width"), arrays["x"].shape, strict=True)
    addresses = {name: address_of(array) for name, array in arrays.items()}
    precision = precision_of(arrays["x"].dtype)
    return WindowArgs(precision=precision, window=window, **dict(sizes), **addresses, **fields)


def _slide(function: str, arrays: dict[str, Reals], window: Window, **fields: int) -> Reals:
    x = arrays["x"]
    y = np.empty(_result_shape(x, window, fields.get("outputs", int(x.shape[1]))), x.dtype)
    long_call(function, _window_args(arrays | {"y": y}, window, **fields))
    return y


def _images(formula: str, **given: ArrayLike) -> dict[str, Reals]:
    arrays = _arrays(formula, **given)
    for name in ("x", "weights"):
        if name in arrays and arrays[name].ndim != 4:
            raise ValueError(f"{name} needs four axes, not the shape {arrays[name].shape}")
    return arrays


def conv2d(
    x: ArrayLike,
    weights: ArrayLike,
    bias: ArrayLike | None = None,
    stride: Pair = 1,
    padding: Pair = 0,
    dilation: Pair = 1,
    groups: int = 1,
) -> Reals:
    """A 2-D convolution, as PyTorch's. `weights` is [outputs, channels / groups, height, width]."""
    optional = {} if bias is None else {"bias": bias}
    arrays, groups = (
        _images("window_product", x=x, weights=weights, **optional),
        group_count(groups),
    )
    outputs, _, height, width = arrays["weights"].shape
    _expect(
        arrays, weights=(outputs, arrays["x"].shape[1] // groups, height, width), bias=(outputs,)
    )
    window = window_of((height, width), stride, padding, dilation)
    return _slide("isobit_window_product", arrays, window, outputs=outputs, groups=groups)


def conv2d_gradients(
    x: ArrayLike,
    weights: ArrayLike,
    gradient: ArrayLike,
    stride: Pair = 1,
    padding: Pair = 0,
    dilation: Pair = 1,
    groups: int = 1,
) -> tuple[Reals, Reals]:
    """The gradients of `conv2d` with respect to `x` and to `weights`, given that of its result.
    They have the bits of a graph's."""
    arrays = _images("window_gradient", x=x, weights=weights, gradient=gradient)
    groups, (outputs, _, height, width) = group_count(groups), arrays["weights"].shape
    window = window_of((height, width), stride, padding, dilation)
    _expect(
        arrays,
        weights=(outputs, arrays["x"].shape[1] // groups, height, width),
        gradient=_result_shape(arrays["x"], window, outputs),
    )
    arrays["y"] = arrays.pop("gradient")
    by_x, by_weights = np.empty_like(arrays["x"]), np.empty_like(arrays["weights"])
    args = _window_args(arrays, window, outputs=outputs, groups=groups)
    long_call("isobit_window_gradient", args, address_of(by_x), address_of(by_weights))
    return by_x, by_weights


def max_pool2d(
    x: ArrayLike, size: Pair, stride: Pair | None = None, padding: Pair = 0, dilation: Pair = 1
) -> Reals:
    """Each window's maximum. The stride is the size unless it is given."""
    window = window_of(size, size if stride is None else stride, padding, dilation)
    return _slide(
        "isobit_window_reduce", _images("window_reduce", x=x), window, pooling=Pooling.MAX
    )


def mean_pool2d(
    x: ArrayLike, size: Pair, stride: Pair | None = None, padding: Pair = 0, dilation: Pair = 1
) -> Reals:
    """Each window's mean, in which padding counts as zeros."""
    window = window_of(size, size if stride is None else stride, padding, dilation)
    return _slide(
        "isobit_window_reduce", _images("window_reduce", x=x), window, pooling=Pooling.MEAN
    )


def _normalize(
    arrays: dict[str, Reals], epsilon: float, training: bool
) -> tuple[Reals, Reals, Reals]:
    x = arrays["x"]
    if x.ndim < 2:
        raise ValueError(f"x needs an axis of channels, not the shape {x.shape}")
    _expect(arrays, **dict.fromkeys(("scale", "bias", "mean", "variance"), x.shape[1:2]))
    arrays |= {"y": np.empty_like(x)}
    for name in ("mean", "variance") * training:
        arrays[name] = np.empty(x.shape[1], x.dtype)
    addresses = {name: array.ctypes.data for name, array in arrays.items()}
    args = BatchNormArgs(
        precision=precision_of(x.dtype),
        training=training,
        images=x.shape[0],
        channels=x.shape[1],
        pixels=math.prod(x.shape[2:]),
        epsilon=number(epsilon, "epsilon"),
        **addresses,
    )
    long_call("isobit_batch_norm", args)
    return arrays["y"], arrays["mean"], arrays["variance"]


def batch_norm(
    x: ArrayLike,
    scale: ArrayLike,
    bias: ArrayLike,
    mean: ArrayLike,
    variance: ArrayLike,
    epsilon: float = 1e-5,
) -> Reals:
    """`(x - mean) * (scale / sqrt(variance + epsilon)) + bias`, along axis 1."""
    return _normalize(
        _arrays("batch_norm", x=x, scale=scale, bias=bias, mean=mean, variance=variance),
        epsilon,
        False,
    )[0]


def batch_norm_training(
    x: ArrayLike, scale: ArrayLike, bias: ArrayLike, epsilon: float = 1e-5
) -> tuple[Reals, Reals, Reals]:
    """`batch_norm` with the batch's own mean and (biased) variance, which follow the result."""
    return _normalize(_arrays("batch_norm", x=x, scale=scale, bias=bias), epsilon, True)
