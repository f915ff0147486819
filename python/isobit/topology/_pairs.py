"""Distances, threshold edges and the H0 barcode."""

import ctypes
import functools
from collections.abc import Iterator
from typing import NamedTuple, cast

import numpy as np

from isobit._abi.topology import DistancesArgs, EdgesArgs
from isobit._executor import Executor, check_executor
from isobit._library import calls, get_function
from isobit._places import place_of
from isobit._settings import long_call, using, watcher
from isobit._types import ArrayLike, DType, Integers, Placed, Reals
from isobit.topology._barcode import rounded_scales
from isobit.topology._inputs import (
    Sparse,
    byte_limit,
    clouds_in,
    indices_of,
    limits,
    metric_called,
    pairing_of,
    warn_of_distances,
)
from isobit.topology._precomputed import (
    Distances,
    Space,
    checked_distances,
    is_precomputed,
    row_blocks,
    space_of,
)
from isobit.topology._rips import rips
from isobit.topology._tiles import check_edge_count, collect_edges, fill_distances


class Edges(NamedTuple):
    """The result of `edges` or `h0`. `pairs` has a row (i, j) for each edge."""

    pairs: Placed
    lengths: Placed


def _plain_distances(x: ArrayLike, y: ArrayLike | None, metric: str) -> Reals | None:
    """Spares NumPy arrays of one type the general checks. A square one may need a warning."""
    other = x if y is None else y
    if type(x) is not np.ndarray or type(other) is not np.ndarray or x.dtype is not other.dtype:
        return None
    if x.dtype.kind != "f" or x.ndim != 2 or (y is None and len(x) == x.shape[1]):
        return None
    return calls().plain_distances(x.dtype, watcher.callback, x, other, metric_called(metric))


def _table_of(x: Distances, condensed: bool) -> Reals:
    n, done = len(x), 0
    out = np.empty(n * (n - 1) // 2 if condensed else n * n, x.dtype)
    for rows, block in distance_blocks(x, np.arange(n), "precomputed"):
        values = block[rows[:, None] < np.arange(n)] if condensed else block.ravel()
        out[done : done + len(values)] = values
        done += len(values)
    return out if condensed else out.reshape(n, n)


def distances(
    x: ArrayLike,
    y: ArrayLike | None = None,
    metric: str = "euclidean",
    *,
    condensed: bool = False,
    executor: Executor | None = None,
) -> Placed:
    """The distance from each row of `x` to each row of `y`, or of `x` itself.

    `metric` is euclidean, sqeuclidean, manhattan, chebyshev, cosine or correlation; precomputed
    distances only change their form. With `condensed`, the result has the
    pairs i < j of `x` alone, as SciPy's `pdist` does. `executor`, a Dask client or a
    `concurrent.futures.Executor`, computes tiles of the result, with the same bits. If `x` or `y`
    is a CUDA tensor, so is the result.
    """
    if is_precomputed(metric):
        return _table_of(checked_distances(x, y), condensed)
    if not condensed and executor is None and (table := _plain_distances(x, y, metric)) is not None:
        return table
    if condensed and y is not None:
        raise ValueError("the condensed form is of one cloud: leave out y")
    check_executor(executor, {"x": x, "y": y})
    with place_of({"x": x, "y": y}) as place:
        first, second = clouds_in(place, x, y)
        if y is None and isinstance(first, np.ndarray):
            warn_of_distances(first)
        pairing, n, m = (
            pairing_of(first, second, metric, condensed),
            first.shape[0],
            second.shape[0],
        )
        out, address = place.result((n * (n - 1) // 2,) if condensed else (n, m), first.dtype)
        if executor is None:
            long_call("isobit_distances", DistancesArgs(**pairing, out=address, out_row=m))
        else:
            of_tile = functools.partial(distances, metric=metric)
            other = None if y is None else cast(Reals, second)  # an executor takes no GPU's tensor
            fill_distances(executor, of_tile, cast(Reals, first), other, out)
    return out


def distance_blocks(x: Space, rows: Integers, metric: str) -> Iterator[tuple[Integers, Reals]]:
    """Some points' distances to all, a few rows at a time."""
    for block in row_blocks(rows, len(x)):
        yield block, x.rows(block) if isinstance(x, Distances) else distances(x[block], x, metric)


def _edge_list(function: str, args: EdgesArgs, dtype: DType) -> Edges:
    handle = ctypes.c_void_p()
    try:
        long_call(function, args, handle)
        count = get_function("isobit_edge_list_count")(handle)
        found = Edges(np.empty((count, 2), np.int64), np.empty(count, dtype))
        get_function("isobit_edge_list_copy")(
            handle, indices_of(found.pairs), found.lengths.ctypes.data
        )
    finally:
        get_function("isobit_edge_list_free")(handle)
    return found


def checked_threshold(threshold: float | None, dtype: DType) -> float:
    """As the library rounds it."""
    reach = limits(threshold, None)["threshold"]
    if not reach >= 0:
        raise ValueError(f"the threshold is {threshold}: it must be 0 or more")
    return float(rounded_scales(reach, dtype))


def given_edges(x: Distances, radius: float | None, memory_limit: int | None = None) -> Edges:
    pairs, lengths, count = [np.empty((0, 2), np.int64)], [np.empty(0, x.dtype)], 0
    for i, j, values in x.within(checked_threshold(radius, x.dtype)):
        check_edge_count(count := count + len(values), byte_limit(memory_limit))
        pairs.append(np.stack([i, j], axis=1))
        lengths.append(values)
    return Edges(np.concatenate(pairs), np.concatenate(lengths))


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
    if is_precomputed(metric):
        return given_edges(checked_distances(x, y), radius, memory_limit)
    check_executor(executor, {"x": x, "y": y})
    with place_of({"x": x, "y": y}) as place:
        first, second = clouds_in(place, x, y)
        if y is None and isinstance(first, np.ndarray):
            warn_of_distances(first)
        pairing = pairing_of(first, second, metric, y is None)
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
    x: ArrayLike | Sparse,
    threshold: float | None = None,
    metric: str = "euclidean",
    *,
    memory_limit: int | None = None,
) -> Edges:
    """The edges that merge components, shortest first: the minimum spanning forest.

    Each ends a bar [0, length), and the other bars never end. No matrix of all distances is held.
    """
    return spanning_forest(space_of(x, metric), threshold, metric, memory_limit)


def _given_forest(x: Distances, threshold: float | None, memory_limit: int | None) -> Edges:
    """Points that are born before 0 have a bar for an edge of length 0 too."""
    reach, births = checked_threshold(threshold, x.dtype), np.full(len(x), -1)
    found = rips(
        x.given,
        0,
        reach,
        2,
        "precomputed",
        simplices=True,
        births=births,
        memory_limit=memory_limit,
    )
    pairs, lengths = cast(list[Integers], found.death_simplices)[0], found.diagrams[0][:, 1]
    order = np.lexsort((pairs[:, 1], pairs[:, 0], lengths))[: np.count_nonzero(lengths < np.inf)]
    return Edges(pairs[order], lengths[order])


def spanning_forest(
    x: Space, threshold: float | None, metric: str, memory_limit: int | None = None
) -> Edges:
    """`h0` of what has been checked."""
    if isinstance(x, Distances):
        return _given_forest(x, threshold, memory_limit)
    args = EdgesArgs(**pairing_of(x, x, metric, True), **limits(threshold, memory_limit))
    return _edge_list("isobit_h0", args, x.dtype)
