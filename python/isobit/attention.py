"""The formulas of a transformer, in float32: norms, rotary embedding, gates and attention.

Arrays of any real dtype are rounded to float32 first. A row's result depends on no other row.
"""

import ctypes
import math

import numpy as np
from numpy.typing import NDArray

from isobit._abi import attention as abi
from isobit._abi.core import Names
from isobit._arrays import (
    F32,
    INDEX,
    as_array,
    check_numbers,
    choice,
    converted,
    integer,
    number,
    options_of,
    readable,
)
from isobit._library import calls, get_function, member
from isobit._settings import long_call
from isobit._types import ArrayLike, DType, HostArray

__all__ = ["attend", "glu", "layer_norm", "rms_norm", "rotary", "rotary_frequencies"]

_PAIRINGS = options_of(abi.RotaryPairing)
_NONLINEARITIES = options_of(abi.Nonlinearity)


def _with_axes(value: ArrayLike, name: str, least: int) -> HostArray:
    array = as_array(value, name)
    check_numbers(array, name)
    if array.ndim < least:
        raise ValueError(f"{name} has the shape {array.shape}, but needs {least} or more axes")
    return array


def _of_shape(value: ArrayLike | None, name: str, shape: tuple[int, ...]) -> HostArray | None:
    array = None if value is None else converted(value, F32, name)
    if array is not None and array.shape != shape:
        raise ValueError(f"{name} has the shape {array.shape}, but must have {shape}")
    return array


def _address(array: HostArray | None) -> int | None:
    return None if array is None else array.ctypes.data


def _normalize(
    norm: abi.RowNorm, x: ArrayLike, weight: ArrayLike | None, bias: ArrayLike | None, eps: float
) -> NDArray[np.float32]:
    x = converted(_with_axes(x, "x", 1), F32, "x")
    weight, bias = _of_shape(weight, "weight", x.shape[-1:]), _of_shape(bias, "bias", x.shape[-1:])
    y = np.empty_like(x)
    args = abi.NormalizeArgs(
        norm=norm,
        rows=math.prod(x.shape[:-1]),
        columns=x.shape[-1],
        x=x.ctypes.data,
        weight=_address(weight),
        bias=_address(bias),
        y=y.ctypes.data,
    )
    args.epsilon = calls().in_standard_mode(lambda: ctypes.c_float(number(eps, "eps")))
    long_call("isobit_normalize", args)
    return y


def rms_norm(
    x: ArrayLike, weight: ArrayLike | None = None, *, eps: float = 1e-5
) -> NDArray[np.float32]:
    """`x / sqrt(mean(x**2) + eps) * weight`, along the last axis."""
    return _normalize(abi.RowNorm.RMS, x, weight, None, eps)


def layer_norm(
    x: ArrayLike,
    weight: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    *,
    eps: float = 1e-5,
) -> NDArray[np.float32]:
    """`(x - mean(x)) / sqrt(var(x) + eps) * weight + bias`, along the last axis."""
    return _normalize(abi.RowNorm.LAYER, x, weight, bias, eps)


def glu(
    x: ArrayLike, up: ArrayLike | None = None, *, nonlinearity: str = "silu"
) -> NDArray[np.float32]:
    """`f(x) * up`, or `f(x)` alone, where f is "silu", "gelu" or "gelu_tanh"."""
    x = converted(x, F32, "x")
    up, y = _of_shape(up, "up", x.shape), np.empty_like(x)
    args = abi.GluArgs(
        nonlinearity=choice(_NONLINEARITIES, nonlinearity, "nonlinearity"),
        rows=math.prod(x.shape[:-1]),
        columns=math.prod(x.shape[-1:]),
        x=x.ctypes.data,
        up=_address(up),
        y=y.ctypes.data,
    )
    long_call("isobit_glu", args)
    return y


def rotary_frequencies(
    pairs: int,
    base: float = 10000.0,
    *,
    factor: float = 1.0,
    original_context: int = 0,
    low_turns: float = 1.0,
    high_turns: float = 4.0,
) -> NDArray[np.float32]:
    """`base ** (-i / pairs) / factor`. With `original_context` the scaling is Llama 3's, in which
    `low_turns` and `high_turns` are its `low_freq_factor` and `high_freq_factor`."""
    if number(factor, "factor") == 0:
        raise ValueError("factor is 0")
    scale = abi.RotaryScale(
        base=number(base, "base"),
        factor=factor,
        original_context=integer(original_context, "original_context", 0),
        low_turns=number(low_turns, "low_turns"),
        high_turns=number(high_turns, "high_turns"),
    )
    frequencies = np.empty(integer(pairs, "pairs", 0, 2**20), F32)
    get_function("isobit_rotary_frequencies")(scale, pairs, frequencies.ctypes.data)
    return frequencies


def rotary(
    x: ArrayLike, positions: ArrayLike, frequencies: ArrayLike, *, pairing: str = "halves"
) -> NDArray[np.float32]:
    """Rotary position embedding: rotates a pair of each head's elements for each frequency.

    `x` is [..., position, head, element], and `positions` is broadcast to all but its last two
    axes. `pairing` is "halves" or "adjacent".
    """
    x = converted(_with_axes(x, "x", 2), F32, "x")
    where = np.broadcast_to(converted(positions, INDEX, "positions"), x.shape[:-2]).flatten()
    rates = converted(frequencies, F32, "frequencies")
    if rates.ndim != 1:
        raise ValueError(f"frequencies has the shape {rates.shape}, but must have one axis")
    y = np.empty_like(x)
    args = abi.RotaryArgs(
        rows=where.size,
        heads=x.shape[-2],
        head_size=x.shape[-1],
        pairing=choice(_PAIRINGS, pairing, "pairing"),
        pairs=integer(rates.size, "the number of frequencies", 0, 2**31 - 1),
        positions=where.ctypes.data_as(ctypes.POINTER(ctypes.c_int64)),
        frequencies=rates.ctypes.data,
        x=x.ctypes.data,
        y=y.ctypes.data,
    )
    long_call("isobit_rotary", args)
    return y


def _batched(array: HostArray, dtype: DType) -> tuple[HostArray, abi.HeadSteps]:
    """With one axis for the batch. It is a view if the library can step through it."""
    array = readable(array, dtype).reshape(math.prod(array.shape[:-3]), *array.shape[-3:])
    *steps, last = array.strides
    if last != dtype.itemsize or min(steps) < 0 or not any(steps):
        array = array.copy()
    return array, abi.HeadSteps(*(stride // dtype.itemsize for stride in array.strides[:3]))


def attend(
    q: ArrayLike,
    k: ArrayLike,
    v: ArrayLike,
    *,
    causal: bool = False,
    window: int | None = None,
    scale: float | None = None,
) -> NDArray[np.float32]:
    """`softmax(scale * q @ k.T) @ v` for each head, on arrays of [..., position, head, element].

    `k` and `v` may have fewer heads, each serving a group of `q`'s, and are read as they are if
    both are float16. The queries are the last of the keys' positions. A `causal` query sees no
    later key, and with a `window` only that many, its own included. Keys that it does not see take
    no part in its result. `scale` is by default one over the root of a head's size.
    """
    q, k, v = _with_axes(q, "q", 3), _with_axes(k, "k", 3), _with_axes(v, "v", 3)
    if k.shape != v.shape or k.shape[:-3] != q.shape[:-3] or k.shape[-1] != q.shape[-1]:
        raise ValueError(f"q, k and v have the shapes {q.shape}, {k.shape} and {v.shape}")
    halves = k.dtype == v.dtype == np.float16
    y = np.empty(q.shape, F32)
    q, q_steps = _batched(q, F32)
    k, k_steps = _batched(k, k.dtype if halves else F32)
    v, v_steps = _batched(v, k.dtype)
    args = abi.AttentionArgs(
        batch=q.shape[0],
        queries=q.shape[1],
        keys=k.shape[1],
        heads=q.shape[2],
        kv_heads=k.shape[2],
        head_size=q.shape[3],
        kv_type=member(Names.PRECISION, "f16" if halves else "f32"),
        causal=bool(causal),
        window=0 if window is None else integer(window, "window", 1),
        q=q.ctypes.data,
        k=k.ctypes.data,
        v=v.ctypes.data,
        y=y.ctypes.data,
        q_steps=q_steps,
        k_steps=k_steps,
        v_steps=v_steps,
    )
    args.scale = calls().in_standard_mode(
        lambda: ctypes.c_float(
            1 / math.sqrt(max(1, args.head_size)) if scale is None else number(scale, "scale")
        )
    )
    long_call("isobit_attention", args)
    return y
