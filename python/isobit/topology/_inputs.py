"""Turns what users pass into the library's arguments."""

import ctypes
import math
import os
from typing import Any, Protocol, runtime_checkable

import numpy as np

from isobit._abi.topology import Metric, Pairs, Points
from isobit._arrays import (
    F32,
    F64,
    as_array,
    choice,
    gpu_of,
    integer,
    number,
    options_of,
    precision_of,
    readable,
)
from isobit._places import Place, Strided, address_of, required
from isobit._types import ArrayLike, DType, HostArray, Integers, Reals, Shape
from isobit._warnings import warn_caller

_METRICS = options_of(Metric) | {"cityblock": Metric.MANHATTAN}
ROUNDING_SLACK = 2.0**-10
_BAND_ROWS = 32


class DistanceMatrixWarning(UserWarning):
    """What was taken as a cloud of points looks like a matrix of distances."""


@runtime_checkable
class Sparse(Protocol):
    """A SciPy sparse matrix or array."""

    @property
    def shape(self) -> Shape: ...

    def tocoo(self) -> Any: ...


def _precision(*arrays: Strided) -> DType:
    """The widest, where an integer counts as float64, and nothing is narrower than float32."""
    return np.result_type(F32, *(it.dtype if it.dtype.kind == "f" else F64 for it in arrays))


def reals(value: ArrayLike | Sparse, name: str) -> Reals:
    """float32 and float64 stay, float16 becomes float32, and integers become float64."""
    if not isinstance(value, np.ndarray) and isinstance(value, Sparse):  # which is slow to ask
        raise TypeError(
            f"{name} is sparse, which is taken only as distances, with metric='precomputed'"
        )
    if isinstance(value, str | os.PathLike):
        raise TypeError(f"{name} is text or a path, but must be an array: load the file first")
    array = as_array(value, name)
    if array.dtype.kind not in "biuf" or array.dtype.itemsize > 8:
        raise TypeError(f"{name} is {array.dtype}, but isobit computes in float32 or float64")
    return readable(array, _precision(array))


def _check_axes(shape: Shape, name: str) -> None:
    if len(shape) not in (1, 2):
        raise ValueError(f"{name} has the shape {shape}, not (points, coordinates)")


def as_cloud(value: ArrayLike | Sparse, name: str = "x") -> Reals:
    """A row for each point. A single axis holds points on a line."""
    array = reals(value, name)
    _check_axes(array.shape, name)
    return array[:, None] if array.ndim == 1 else array


def find_asymmetry(matrix: Reals, *, zero_diagonal: bool = True) -> tuple[int, int] | None:
    """The first entry of a square matrix that differs from its mirror image, or on the diagonal
    from 0, by more than rounding. It goes in bands, to need no second matrix."""
    slack = 0.0
    for top in range(0, len(matrix), _BAND_ROWS):
        rows, columns = matrix[top : top + _BAND_ROWS], matrix[:, top : top + _BAND_ROWS].T
        if not (zero_diagonal and np.diagonal(rows, top).any()) and (rows == columns).all():
            continue
        slack = max(slack, ROUNDING_SLACK * np.abs(rows).max(where=np.isfinite(rows), initial=0))
        mirrored = columns.copy()
        if zero_diagonal:
            np.fill_diagonal(mirrored[:, top:], 0)
        with np.errstate(all="ignore"):
            wrong = (rows != mirrored) & ~(np.abs(rows - mirrored) <= slack)
        if wrong.any():
            i, j = np.argwhere(wrong)[0] + (top, 0)
            return int(i), int(j)
    return None


def warn_of_distances(cloud: HostArray, name: str = "x") -> None:
    """Any square array could be either, so only one that has the marks of distances gets this."""
    if cloud.ndim != 2 or not 2 <= len(cloud) == cloud.shape[1] or cloud.dtype.kind not in "iuf":
        return
    matrix = reals(cloud, name)
    if not find_asymmetry(matrix) and -matrix.min() < ROUNDING_SLACK * matrix.max():
        warn_caller(
            f"{name} is square and symmetric with a zero diagonal, like a distance matrix, but its "
            "rows are taken as points: for distances, pass metric='precomputed'",
            DistanceMatrixWarning,
        )


def users_cloud(value: ArrayLike | Sparse, name: str = "x") -> Reals:
    """`as_cloud` of a public function's argument, with a warning if it seems to be distances."""
    cloud = as_cloud(value, name)
    warn_of_distances(cloud, name)
    return cloud


def clouds_in(place: Place, x: ArrayLike, y: ArrayLike | None) -> tuple[Strided, Strided]:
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


def in_one_precision(x: Reals, y: Reals) -> tuple[Reals, Reals]:
    return readable(x, _precision(x, y)), readable(y, _precision(x, y))


def indices_of(array: Integers | None) -> Any:
    """A pointer, which keeps the array alive."""
    return None if array is None else array.ctypes.data_as(ctypes.POINTER(ctypes.c_int64))


def points_of(array: Strided) -> Points:
    row, column = (*array.strides, array.itemsize)[:2]
    size = array.itemsize
    return Points(address_of(array), array.shape[0], row // size, column // size)


def metric_called(name: str) -> Metric:
    return choice(_METRICS, name, "metric")


def pairing_of(x: Strided, y: Strided, metric: str, within: bool) -> dict[str, object]:
    width, y_width = (math.prod(it.shape[1:]) for it in (x, y))
    if width != y_width:
        raise ValueError(f"x has {width} coordinates, but y has {y_width}")
    return {
        "precision": precision_of(x.dtype),
        "metric": metric_called(metric),
        "coordinates": width,
        "x": points_of(x),
        "y": points_of(y),
        "pairs": Pairs.WITHIN if within else Pairs.ACROSS,
    }


def byte_limit(memory_limit: int | None) -> int:
    return 0 if memory_limit is None else integer(memory_limit, "memory_limit", 1, 2**62)


def limits(threshold: float | None, memory_limit: int | None) -> dict[str, float]:
    reach = math.inf if threshold is None else number(threshold, "the threshold")
    return {"threshold": reach, "memory_limit": byte_limit(memory_limit)}
