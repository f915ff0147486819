"""Turns what users pass into the library's structs."""

import ctypes
import numbers
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast

import numpy as np

from isobit._abi.core import Growable
from isobit._abi.wave import FEWEST_SUBSTEPS, WaveLayer, WaveProblem
from isobit._arrays import (
    INDEX,
    check_numbers,
    choice,
    converted,
    gpu_of,
    integer,
    number,
    precision_of,
    readable,
    whole_numbers,
)
from isobit._places import layout_of, on_host
from isobit._types import ArrayLike, DLPackTensor, DType, HostArray, Integers, Shape

Dense: TypeAlias = HostArray | DLPackTensor
"""What `dense` gives: a NumPy array, or a tensor on a GPU."""

Components: TypeAlias = str | Sequence[str] | Sequence[Sequence[str]] | HostArray

_Struct = TypeVar("_Struct", bound=Growable)


class SamplingWarning(UserWarning):
    """The grid has too few cells to a wavelength."""


class LayerWarning(UserWarning):
    """An absorbing layer is too thin for the wavelength."""


class SourceWarning(UserWarning):
    """A source lies in a conductor, and so emits nothing."""


def is_te(mode: str | None) -> bool:
    return mode is not None and choice({"tm": False, "te": True}, mode, "mode")


def field_names(axes: int, mode: str | None) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The components of E, and those of H."""
    if axes == 3:
        return ("ex", "ey", "ez"), ("hx", "hy", "hz")
    return (("ex", "ey"), ("hz",)) if is_te(mode) else (("ez",), ("hx", "hy"))


class Layer(NamedTuple):
    """The CPML on one side: its width in cells, and the peaks of its profiles (`sigma` and `alpha`
    in S/m). With `kappa` zero, the three are derived from the materials on that side."""

    width: int
    sigma: float = 0.0
    kappa: float = 0.0
    alpha: float = 0.0


Pml = int | Layer | Sequence[int | Layer]


def _check_shape(found: Shape, name: str, shape: Shape) -> None:
    if found and found != shape:
        raise ValueError(f"{name} has shape {found}, but must have {shape}")


def dense(value: ArrayLike, name: str, shape: Shape, dtype: DType) -> Dense:
    """A contiguous array of this very shape, for which a single number may stand. A tensor on a GPU
    must be one already, and stays there."""
    if gpu_of(value) is not None and layout_of(value, name).ndim:
        _check_shape(layout_of(value, name, dtype).shape, name, shape)
        return cast(DLPackTensor, value)
    return dense_on_host(value, name, shape, dtype)


def dense_on_host(value: ArrayLike, name: str, shape: Shape, dtype: DType) -> HostArray:
    """As `dense`, but a tensor on a GPU is copied."""
    array = on_host(value, name)
    check_numbers(array, name)
    if dtype.kind == "b" and array.dtype.kind == "f" and np.isnan(array).any():
        raise ValueError(f"{name} has a NaN, but must be a mask")
    _check_shape(array.shape, name, shape)
    with np.errstate(over="ignore", under="ignore"):  # the library names an infinity's place
        return np.ascontiguousarray(np.broadcast_to(readable(array, dtype), shape))


def indices(value: ArrayLike, name: str) -> Integers:
    return converted(on_host(value, name), INDEX, name).copy()


def struct_of(kind: type[_Struct], **values: Any) -> _Struct:
    """A struct whose pointers may be given as addresses, or as arrays that the caller keeps."""
    types: dict[str, Any] = {field[0]: field[1] for field in kind._fields_}
    for name, value in values.items():
        if isinstance(value, np.ndarray):
            value = value.ctypes.data
        if hasattr(types[name], "contents"):
            value = ctypes.cast(value, types[name])
        values[name] = value
    return kind(**values)


def _in_order(value: object, name: str, count: int) -> list[object]:
    """One value stands for `count` of them."""
    if isinstance(value, Set | Mapping):
        raise TypeError(f"{name} must be one value or a sequence, not a {type(value).__name__}")
    several = np.iterable(value) and not isinstance(value, str | bytes | Layer)
    return list(cast(Iterable[object], value)) if several else [value] * count


def layers_of(pml: Pml, axes: int) -> "ctypes.Array[WaveLayer]":
    sides = _in_order(pml, "pml", 2 * axes)
    if len(sides) != 2 * axes:
        raise ValueError(
            f"pml has {len(sides)} entries: give one width, or {2 * axes} for low x, high x, "
            "low y and so on"
        )
    layers = (WaveLayer * 6)()
    for index, side in enumerate(sides):
        width, *peaks = side if isinstance(side, Layer) else (side,)
        layers[index] = WaveLayer(
            integer(width, "a pml width"), *(number(peak, "a pml coefficient") for peak in peaks)
        )
    return layers


def spacing_of(spacing: float | Sequence[float], axes: int) -> tuple[float, ...]:
    given = _in_order(spacing, "spacing", axes)
    if len(given) != axes:
        raise ValueError(f"spacing has {len(given)} entries, but the model has {axes} axes")
    return tuple(number(value, "spacing") for value in given)


def problem_struct(
    shape: Sequence[int],
    dtype: DType,
    *,
    spacing: float | Sequence[float],
    dt: float,
    order: int,
    pml: Pml,
    substeps: int | str,
    **others: Any,
) -> WaveProblem:
    if len(shape) not in (2, 3):
        raise ValueError(f"the model has shape {tuple(shape)}, but must have 2 or 3 axes")
    if substeps != "auto" and not (isinstance(substeps, numbers.Integral) and int(substeps) > 0):
        raise ValueError(f"substeps is {substeps!r}, but must be a positive integer or 'auto'")
    for name in ("poles", "shots", "sources", "receivers", "nt"):
        others[name] = integer(others[name], name)
    return struct_of(
        WaveProblem,
        precision=precision_of(dtype),
        axes=len(shape),
        order=integer(order, "order", -(2**31), 2**31 - 1),
        shape=whole_numbers(shape, "a size"),
        spacing=spacing_of(spacing, len(shape)),
        dt=number(dt, "dt"),
        substeps=FEWEST_SUBSTEPS if substeps == "auto" else integer(substeps, "substeps"),
        layers=layers_of(pml, len(shape)),
        **others,
    )
