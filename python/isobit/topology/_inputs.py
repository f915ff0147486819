"""Turns what users pass into the library's arguments."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isobit._abi.topology import Metric, Points
from isobit._arrays import F32, F64, as_array, choice, gpu_of, integer, number, options_of, readable
from isobit._places import Place, Strided, address_of, required
from isobit.cuda._view import View

Array = NDArray[Any]
Integers = NDArray[np.int64]

_METRICS = options_of(Metric) | {"cityblock": Metric.MANHATTAN}


def _precision(*arrays: Array | View) -> np.dtype[Any]:
    return F32 if all(it.dtype.kind == "f" and it.dtype.itemsize < 8 for it in arrays) else F64


def reals(value: Any, name: str) -> Array:
    """float32 and float64 stay, float16 becomes float32, and integers become float64."""
    if hasattr(value, "tocoo"):
        raise TypeError(f"{name} is sparse, which only rips takes, with metric='precomputed'")
    array = as_array(value, name)
    if array.dtype.kind not in "biuf" or array.dtype.itemsize > 8:
        raise TypeError(f"{name} is {array.dtype}, but isobit computes in float32 or float64")
    return readable(array, _precision(array))


def _check_axes(shape: tuple[int, ...], name: str) -> None:
    if len(shape) not in (1, 2):
        raise ValueError(f"{name} has the shape {shape}, not (points, coordinates)")


def as_cloud(value: Any, name: str = "x") -> Array:
    """A row for each point. A single axis holds points on a line."""
    array = reals(value, name)
    _check_axes(array.shape, name)
    return array[:, None] if array.ndim == 1 else array


def clouds_in(place: Place, x: Any, y: Any) -> tuple[Any, Any]:
    """`x` and `y`, or `x` twice, in one precision."""
    given = {"x": x} if y is None else {"x": x, "y": y}
    clouds = [
        as_cloud(it, name) if gpu_of(it) is None else place.read(it, name)
        for name, it in given.items()
    ]
    for cloud, name in zip(clouds, given, strict=True):
        _check_axes(cloud.shape, name)
    dtype = _precision(*clouds)
    return required(clouds[0], dtype, dense=False), required(clouds[-1], dtype, dense=False)


def points_of(array: Strided) -> Points:
    row, column = (*array.strides, array.itemsize)[:2]
    size = array.itemsize
    return Points(address_of(array), array.shape[0], row // size, column // size)


def metric_called(name: str) -> Metric:
    return choice(_METRICS, name, "metric")


def limits(threshold: float | None, memory_limit: int | None) -> dict[str, float]:
    reach = math.inf if threshold is None else number(threshold, "the threshold")
    limit = 0 if memory_limit is None else integer(memory_limit, "memory_limit", 1, 2**62)
    return {"threshold": reach, "memory_limit": limit}
