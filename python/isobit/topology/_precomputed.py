"""Distances that the caller gives: square, condensed or sparse."""

import ctypes
import math
from typing import Any, NamedTuple

import numpy as np

from isobit._abi.topology import Points, RipsInput
from isobit._types import ArrayLike, HostArray, Reals, Shape
from isobit._warnings import warn_caller
from isobit.topology._inputs import Sparse, find_asymmetry, points_of, reals


class _Entries(NamedTuple):
    rows: HostArray
    columns: HostArray
    values: HostArray


def _diagonals(matrix: Any) -> _Entries:
    """What a DIA matrix stores. SciPy's conversions would drop its zeros."""
    count, stored = matrix.shape[0], matrix.data[:, : matrix.shape[1]]
    columns = np.broadcast_to(np.arange(stored.shape[1]), stored.shape)
    rows = columns - matrix.offsets[:, None]
    inside = (rows >= 0) & (rows < count) & ((rows != columns) | (stored != 0))
    found = _Entries(rows[inside], columns[inside], stored[inside])
    if np.count_nonzero(np.unique(np.abs(matrix.offsets))) > 1 and not found.values.all():
        warn_caller(
            "the zeros on this DIA matrix's diagonals count as distances: if they only pad them, "
            "as after todia(), pass its tocsr()"
        )
    return found


def _entries(matrix: Any) -> _Entries:
    if matrix.format == "dia":
        return _diagonals(matrix)
    if matrix.format == "bsr" and matrix.blocksize != (1, 1):
        raise TypeError("a BSR matrix pads its blocks with zeros, which would count as distances")
    listed = matrix.tocoo()
    return _Entries(listed.row, listed.col, listed.data)


def _check_square(shape: Shape) -> None:
    if len(shape) != 2 or shape[0] != shape[1]:
        raise ValueError(f"x has the shape {shape}, but distances are square or condensed")


def _sparse(matrix: Sparse) -> tuple[Reals, dict[str, object]]:
    _check_square(matrix.shape)
    rows, columns, given = _entries(matrix)
    values = np.ascontiguousarray(reals(given, "x"))
    ends = np.stack([rows, columns], axis=1, dtype=np.int64)
    return values, {
        "input": RipsInput.SPARSE,
        "x": Points(values.ctypes.data, matrix.shape[0]),
        "ends": ends.ctypes.data_as(ctypes.POINTER(ctypes.c_int64)),  # which keeps it alive
        "entries": len(values),
    }


def _condensed(values: Reals) -> tuple[Reals, dict[str, object]]:
    count = (1 + math.isqrt(1 + 8 * len(values))) // 2
    if count * (count - 1) // 2 != len(values):
        raise ValueError(f"{len(values)} distances are not those of all pairs of some points")
    values = np.ascontiguousarray(values)
    return values, {"input": RipsInput.UPPER, "x": Points(values.ctypes.data, count)}


def given_distances(x: ArrayLike | Sparse) -> tuple[Reals, dict[str, object]]:
    """The array that holds them, and the arguments that describe it. The library reads a square
    matrix below the diagonal only, so the rest must agree with that."""
    if isinstance(x, Sparse):
        return _sparse(x)
    matrix = reals(x, "x")
    if matrix.ndim == 1:
        return _condensed(matrix)
    _check_square(matrix.shape)
    if fault := find_asymmetry(matrix):
        i, j = fault
        other = "" if i == j else f", and ({j}, {i}) is {matrix[j, i]}"
        raise ValueError(
            "a distance matrix is symmetric, with a zero diagonal and no NaN, but "
            f"({i}, {j}) is {matrix[i, j]}{other}"
        )
    return matrix, {"input": RipsInput.MATRIX, "x": points_of(matrix)}
