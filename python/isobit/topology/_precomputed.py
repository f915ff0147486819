"""Distances that the caller gives: square, condensed or sparse."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from isobit._executor import progress_reporter
from isobit._types import ArrayLike, DType, HostArray, Integers, Reals, Shape
from isobit._warnings import warn_caller
from isobit.topology._inputs import (
    ROUNDING_SLACK,
    Sparse,
    as_cloud,
    find_asymmetry,
    reals,
    users_cloud,
)

BLOCK_ELEMENTS = 2**22


class Entries(NamedTuple):
    rows: HostArray
    columns: HostArray
    values: HostArray

    def where(self, kept: HostArray) -> "Entries":
        return Entries(self.rows[kept], self.columns[kept], self.values[kept])


def is_precomputed(metric: str) -> bool:
    return isinstance(metric, str) and metric.lower() == "precomputed"


def _diagonals(matrix: Any) -> Entries:
    """What a DIA matrix stores. SciPy's conversions would drop its zeros."""
    count, stored = matrix.shape[0], matrix.data[:, : matrix.shape[1]]
    columns = np.broadcast_to(np.arange(stored.shape[1]), stored.shape)
    rows = columns - matrix.offsets[:, None]
    inside = (rows >= 0) & (rows < count) & ((rows != columns) | (stored != 0))
    found = Entries(rows, columns, stored).where(inside)
    if np.count_nonzero(np.unique(np.abs(matrix.offsets))) > 1 and not found.values.all():
        warn_caller(
            "the zeros on this DIA matrix's diagonals count as distances: if they only pad them, "
            "as after todia(), pass its tocsr()"
        )
    return found


def check_square(shape: Shape) -> None:
    if len(shape) != 2 or shape[0] != shape[1]:
        raise ValueError(f"x has the shape {shape}, but distances are square or condensed")


def entries_of(matrix: Any) -> Entries:
    check_square(matrix.shape)
    if matrix.format == "bsr" and matrix.blocksize != (1, 1):
        raise TypeError("a BSR matrix pads its blocks with zeros, which would count as distances")
    if matrix.format == "dia":
        rows, columns, values = _diagonals(matrix)
    else:
        listed = matrix.tocoo()
        rows, columns, values = listed.row, listed.col, listed.data
    return Entries(rows, columns, np.ascontiguousarray(reals(values, "x")))


def count_condensed(values: Reals) -> int:
    count = (1 + math.isqrt(1 + 8 * len(values))) // 2
    if count * (count - 1) // 2 != len(values):
        raise ValueError(f"{len(values)} distances are not those of all pairs of some points")
    return count


def check_symmetric(matrix: Reals, *, zero_diagonal: bool) -> None:
    """Only the part below the diagonal is read, so the rest must agree with that."""
    if fault := find_asymmetry(matrix, zero_diagonal=zero_diagonal):
        i, j = fault
        other = "" if i == j else f", and ({j}, {i}) is {matrix[j, i]}"
        raise ValueError(
            f"a distance matrix is symmetric, with {'a zero diagonal and ' * zero_diagonal}no NaN, "
            f"but ({i}, {j}) is {matrix[i, j]}{other}"
        )


def _check_lengths(values: Reals) -> None:
    if not (values >= 0).all():
        raise ValueError(f"x has the distance {values[~(values >= 0)][0]}: it must be 0 or more")


def row_blocks(rows: Integers, width: int) -> Iterator[Integers]:
    """As many at a time as take little memory, with progress."""
    step, report = max(1, BLOCK_ELEMENTS // max(1, width)), progress_reporter()
    for start in range(0, len(rows), step):
        report(start / len(rows))
        yield rows[start : start + step]


class Distances:
    """Checked distances between some points. `inf` joins no pair."""

    given: Any  # as `rips` takes them
    dtype: DType
    count: int

    def __len__(self) -> int:
        return self.count

    def rows(self, points: Integers) -> Reals:
        """From some points to all, in a new array."""
        raise NotImplementedError

    def within(self, radius: float) -> Iterator[Entries]:
        """The pairs i < j that a finite radius joins, in their order, some at a time."""
        for points in row_blocks(np.arange(self.count), self.count):
            block = self.rows(points)
            i, j = np.nonzero((block <= radius) & (points[:, None] < np.arange(self.count)))
            yield Entries(points[i], j, block[i, j])

    def candidates(self, k: int) -> Iterator[Entries]:
        """At least each point's `k` nearest and their ties, some points at a time."""
        for points in row_blocks(np.arange(self.count), self.count):
            block = self.rows(points)
            block[np.arange(len(points)), points] = np.inf
            limits = np.partition(block, k - 1, axis=1)[:, k - 1, None]
            i, j = np.nonzero((block <= limits) & (block < np.inf))
            yield Entries(points[i], j, block[i, j])


class _Square(Distances):
    def __init__(self, matrix: Reals) -> None:
        check_square(matrix.shape)
        check_symmetric(matrix, zero_diagonal=True)
        self.given, self.dtype, self.count = matrix, matrix.dtype, len(matrix)
        for points in row_blocks(np.arange(self.count), self.count):
            _check_lengths(matrix[points][points[:, None] > np.arange(self.count)])

    def rows(self, points: Integers) -> Reals:
        is_below = points[:, None] > np.arange(self.count)
        block: Reals = np.abs(np.where(is_below, self.given[points], self.given.T[points]))
        block[np.arange(len(points)), points] = 0
        return block


class _Condensed(Distances):
    def __init__(self, values: Reals) -> None:
        self.given, self.dtype, self.count = values, values.dtype, count_condensed(values)
        _check_lengths(values)

    def rows(self, points: Integers) -> Reals:
        others = np.arange(self.count)
        low, high = np.minimum(points[:, None], others), np.maximum(points[:, None], others)
        places = low * (2 * self.count - low - 1) // 2 + high - low - 1
        block = np.zeros(places.shape, self.dtype)
        block[low < high] = np.abs(self.given[places[low < high]])
        return block


class _Listed(Distances):
    """Each pair is held in both directions, in order. Of two entries the shorter counts."""

    def __init__(self, matrix: Sparse) -> None:
        i, j, values = listed = entries_of(matrix)
        self.given, self.dtype, self.count = matrix, values.dtype, matrix.shape[0]
        _check_lengths(values)
        if values[i == j].any():
            raise ValueError("x has no zero diagonal: only rips takes the points' births there")
        i, j, values = listed.where(i != j)
        both = Entries(np.r_[i, j].astype(np.int64), np.r_[j, i], np.tile(np.abs(values), 2))
        i, j, values = both = both.where(np.lexsort(both[::-1]))
        is_first = np.diff(i * self.count + j, prepend=-1) > 0
        shortest = values[is_first][is_first.cumsum() - 1]
        if len(wrong := np.flatnonzero(shortest < values * (1 - ROUNDING_SLACK))):
            raise ValueError(
                f"the pair ({i[wrong[0]]}, {j[wrong[0]]}) is listed with two distances"
            )
        self.entries = both.where(is_first & (values < np.inf))

    def rows(self, points: Integers) -> Reals:
        block = np.full((len(points), self.count), np.inf, self.dtype)
        starts, ends = np.searchsorted(self.entries.rows, [points, points + 1])
        for row, point, start, end in zip(block, points, starts, ends, strict=True):
            row[self.entries.columns[start:end]], row[point] = self.entries.values[start:end], 0
        return block

    def within(self, radius: float) -> Iterator[Entries]:
        i, j, values = self.entries
        yield self.entries.where((i < j) & (values <= radius))

    def candidates(self, k: int) -> Iterator[Entries]:
        yield self.entries


Space: TypeAlias = Reals | Distances
"""A cloud, or its distances."""


def checked_distances(x: ArrayLike | Sparse, y: object = None) -> Distances:
    if y is not None:
        raise ValueError("precomputed distances are within one cloud: leave out y")
    if isinstance(x, Sparse):
        return _Listed(x)
    values = reals(x, "x")
    return _Condensed(values) if values.ndim == 1 else _Square(values)


def space_of(x: ArrayLike | Sparse, metric: str, y: object = None) -> Space:
    """A public function's `x`, under its metric."""
    if is_precomputed(metric):
        return checked_distances(x, y)
    return users_cloud(x) if y is None else as_cloud(x)
