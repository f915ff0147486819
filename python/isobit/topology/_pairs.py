"""Distances, threshold edges and the H0 barcode."""

import ctypes
import functools
import math
from collections.abc import Iterator
from typing import NamedTuple, cast

import numpy as np

from isobit._abi.topology import DistancesArgs, EdgesArgs, Pairs
from isobit._arrays import precision_of
from isobit._executor import Executor, check_executor
from isobit._library import calls, get_function
from isobit._places import Strided, place_of
from isobit._settings import long_call, using, watcher
from isobit._types import ArrayLike, DType, Integers, Placed, Reals
from isobit.topology._inputs import (
    clouds_in,
    limits,
    metric_called,
    points_of,
    users_cloud,
    warn_of_distances,
)
from isobit.topology._tiles import collect_edges, fill_distances

_BLOCK_ELEMENTS = 2**22


class Edges(NamedTuple):
    """`pairs` has a row (i, j) for each edge."""

    pairs: Placed
    lengths: Placed


def _pairing(x: Strided, y: Strided, metric: str, within: bool) -> dict[str, object]:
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


def _plain_distances(x: ArrayLike, y: ArrayLike | None, metric: str) -> Reals | None:
    """Spares NumPy arrays of one type the general checks. A square one may need a warning."""
    other = x if y is None else y
    if type(x) is not np.ndarray or type(other) is not np.ndarray or x.dtype is not other.dtype:
        return None
    if x.dtype.kind != "f" or x.ndim != 2 or (y is None and len(x) == x.shape[1]):
        return None
    return calls().plain_distances(x.dtype, watcher.callback, x, other, metric_called(metric))


def distances(
    x: ArrayLike,
    y: ArrayLike | None = None,
    metric: str = "euclidean",
    *,
    condensed: bool = False,
    executor: Executor | None = None,
) -> Placed:
    """The distance from each row of `x` to each row of `y`, or of `x` itself.

    `metric` is euclidean, sqeuclidean, manhattan or cosine. With `condensed`, the result has the
    pairs i < j of `x` alone, as SciPy's `pdist` does. `executor`, a Dask client or a
    `concurrent.futures.Executor`, computes tiles of the result, with the same bits. If `x` or `y`
    is a CUDA tensor, so is the result.
    """
    if not condensed and executor is None and (table := _plain_distances(x, y, metric)) is not None:
        return table
    if condensed and y is not None:
        raise ValueError("the condensed form is of one cloud: leave out y")
    check_executor(executor, {"x": x, "y": y})
    with place_of({"x": x, "y": y}) as place:
        first, second = clouds_in(place, x, y)
        if y is None and isinstance(first, np.ndarray):
            warn_of_distances(first)
        pairing, n, m = _pairing(first, second, metric, condensed), first.shape[0], second.shape[0]
        out, address = place.result((n * (n - 1) // 2,) if condensed else (n, m), first.dtype)
        if executor is None:
            long_call("isobit_distances", DistancesArgs(**pairing, out=address, out_row=m))
        else:
            of_tile = functools.partial(distances, metric=metric)
            other = None if y is None else cast(Reals, second)  # an executor takes no GPU's tensor
            fill_distances(executor, of_tile, cast(Reals, first), other, out)
    return out


def distance_blocks(x: Reals, rows: Integers, metric: str) -> Iterator[tuple[Integers, Reals]]:
    """Some points' distances to all, a few rows at a time."""
    step = max(1, _BLOCK_ELEMENTS // max(1, len(x)))
    for start in range(0, len(rows), step):
        block = rows[start : start + step]
        yield block, distances(x[block], x, metric)


def _edge_list(function: str, args: EdgesArgs, dtype: DType) -> Edges:
    handle = ctypes.c_void_p()
    try:
        long_call(function, args, handle)
        count = get_function("isobit_edge_list_count")(handle)
        found = Edges(np.empty((count, 2), np.int64), np.empty(count, dtype))
        ends = found.pairs.ctypes.data_as(ctypes.POINTER(ctypes.c_int64))
        get_function("isobit_edge_list_copy")(handle, ends, found.lengths.ctypes.data)
    finally:
        get_function("isobit_edge_list_free")(handle)
    return found


def edges(
    x: ArrayLike,
    radius: float,
    metric: str = "euclidean",
    *,
    y: ArrayLike | None = None,
    memory_limit: int | None = None,
    executor: Executor | None = None,
) -> Edges:
    """The pairs i < j within `radius`, ordered by i and then j, with their lengths.

    With `y`, i counts in `x` and j in `y`. No matrix of all distances is held. `memory_limit` is
    in bytes, and is half of the machine's memory by default. `executor` is as for `distances`.
    If `x` or `y` is a CUDA tensor, so are the results.
    """
    check_executor(executor, {"x": x, "y": y})
    with place_of({"x": x, "y": y}) as place:
        first, second = clouds_in(place, x, y)
        if y is None and isinstance(first, np.ndarray):
            warn_of_distances(first)
        pairing = _pairing(first, second, metric, y is None)
        args = EdgesArgs(**pairing, **limits(radius, memory_limit))
        if executor is None:
            return Edges(*map(place.deliver, _edge_list("isobit_edges", args, first.dtype)))
    first, second = cast(Reals, first), cast(Reals, second)  # an executor takes no GPU's tensor
    with using(backend="reference"):  # with no pairs to measure, these only check the points
        edges(first, radius, metric, y=first[:0])
        if y is not None:
            edges(first[:0], radius, metric, y=second)
    of_tile = functools.partial(edges, radius=radius, metric=metric, memory_limit=memory_limit)
    other = None if y is None else second
    return Edges(*collect_edges(executor, of_tile, first, other, args.memory_limit))


def h0(
    x: ArrayLike,
    threshold: float | None = None,
    metric: str = "euclidean",
    *,
    memory_limit: int | None = None,
) -> Edges:
    """The edges that merge components, shortest first: the minimum spanning forest.

    Each ends a bar [0, length), and the other bars never end. No matrix of all distances is held.
    """
    return spanning_forest(users_cloud(x), threshold, metric, memory_limit)


def spanning_forest(
    x: Reals, threshold: float | None, metric: str, memory_limit: int | None = None
) -> Edges:
    """`h0` of a cloud that has been checked."""
    args = EdgesArgs(**_pairing(x, x, metric, True), **limits(threshold, memory_limit))
    return _edge_list("isobit_h0", args, x.dtype)
