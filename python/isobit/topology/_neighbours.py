"""The nearest points, and greedy subsamples."""

from typing import NamedTuple

import numpy as np

from isobit._abi.topology import GreedyArgs, NearestArgs
from isobit._arrays import integer
from isobit._executor import progress_reporter
from isobit._settings import long_call
from isobit._types import ArrayLike, Integers, Reals
from isobit.topology._inputs import (
    Sparse,
    as_cloud,
    byte_limit,
    in_one_precision,
    indices_of,
    pairing_of,
)
from isobit.topology._precomputed import Distances, Space, space_of


class Neighbours(NamedTuple):
    """The result of `nearest`: a row for each point, nearest first."""

    indices: Integers
    lengths: Reals


class Subsample(NamedTuple):
    """The result of `greedy_subsample`. Every point is within `radii[k]` of one of `indices[: k +
    1]`."""

    indices: Integers
    radii: Reals


def _nearest_given(x: Distances, found: Neighbours) -> None:
    """Only the entries up to each row's k-th smallest are sorted."""
    k = found.indices.shape[1]
    found.indices[:], found.lengths[:] = -1, np.inf
    for rows, columns, lengths in x.candidates(k) if k else []:
        order = np.lexsort((columns, lengths, rows))
        ranks = np.arange(len(order)) - np.searchsorted(rows[order], rows[order])
        kept, ranks = order[ranks < k], ranks[ranks < k]
        found.indices[rows[kept], ranks] = columns[kept]
        found.lengths[rows[kept], ranks] = lengths[kept]


def find_nearest(
    x: Space, k: int, metric: str, y: Reals | None = None, memory_limit: int | None = None
) -> Neighbours:
    """`nearest` of what has been checked."""
    most = max(len(x) - 1, 0) if y is None else len(y)
    if integer(k, "k", 0) > most:
        raise ValueError(f"k is {k}, but there are {most} points to choose from")
    found = Neighbours(np.empty((len(x), k), np.int64), np.empty((len(x), k), x.dtype))
    if isinstance(x, Distances):
        _nearest_given(x, found)
        return found
    args = NearestArgs(
        **pairing_of(x, x if y is None else y, metric, y is None),
        k=k,
        indices=indices_of(found.indices),
        lengths=found.lengths.ctypes.data,
        memory_limit=byte_limit(memory_limit),
    )
    long_call("isobit_nearest", args)
    return found


def nearest(
    x: ArrayLike | Sparse,
    k: int,
    y: ArrayLike | None = None,
    metric: str = "euclidean",
    *,
    memory_limit: int | None = None,
) -> Neighbours:
    """For each point of `x`, the `k` nearest of `y`, or of the other points of `x`.

    They are exact, with the lengths of `distances`, and ordered by length and then by index. Where
    precomputed distances join a point to fewer than `k`, its row ends in -1 and `inf`.
    """
    space = space_of(x, metric, y)
    if y is None or isinstance(space, Distances):
        return find_nearest(space, k, metric, None, memory_limit)
    first, second = in_one_precision(space, as_cloud(y, "y"))
    return find_nearest(first, k, metric, second, memory_limit)


def _sample_given(x: Distances, first: int, found: Subsample) -> None:
    lengths, report = np.full(len(x), np.inf, x.dtype), progress_reporter()
    for k in range(len(found.indices)):
        report(k / len(found.indices))
        found.indices[k], lengths[first] = first, -1
        np.minimum(lengths, x.rows(np.array([first]))[0], out=lengths)
        first = int(lengths.argmax())
        found.radii[k] = max(lengths[first], 0)


def find_subsample(
    x: Space, count: int, metric: str, first: int = 0, memory_limit: int | None = None
) -> Subsample:
    """`greedy_subsample` of what has been checked."""
    count = integer(count, "the size of the subsample", 0, len(x))
    first = integer(first, "first", 0, max(len(x) - 1, 0))
    found = Subsample(np.empty(count, np.int64), np.empty(count, x.dtype))
    if isinstance(x, Distances):
        _sample_given(x, first, found)
        return found
    cloud = pairing_of(x, x, metric, True)
    args = GreedyArgs(
        **{name: cloud[name] for name in ("precision", "metric", "coordinates", "x")},
        count=count,
        first=first,
        indices=indices_of(found.indices),
        radii=found.radii.ctypes.data,
        memory_limit=byte_limit(memory_limit),
    )
    long_call("isobit_greedy", args)
    return found


def greedy_subsample(
    x: ArrayLike | Sparse,
    count: int,
    metric: str = "euclidean",
    *,
    first: int = 0,
    memory_limit: int | None = None,
) -> Subsample:
    """`count` points: `first`, and then each time the one furthest from those so far, or the lowest
    of several. Under a true metric, their Rips diagrams are within a bottleneck distance of
    `2 * radii[-1]` of the whole cloud's."""
    return find_subsample(space_of(x, metric), count, metric, first, memory_limit)
