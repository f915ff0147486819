"""Vietoris-Rips persistence."""

import ctypes
import dataclasses
import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np

from isobit._abi.topology import Bars, RipsArgs, RipsInput
from isobit._arrays import INDEX, as_array, integer, precision_of
from isobit._executor import Executor
from isobit._library import get_function
from isobit._settings import long_call
from isobit._types import ArrayLike, DType, HostArray, Integers, Reals
from isobit.topology._barcode import MAX_DIM, Barcode
from isobit.topology._barcode import betti_numbers as betti_numbers  # for old pickles
from isobit.topology._batches import map_in_turn, map_slices
from isobit.topology._inputs import (
    Sparse,
    as_cloud,
    limits,
    metric_called,
    points_of,
    users_cloud,
    warn_of_distances,
)
from isobit.topology._neighbours import find_subsample
from isobit.topology._precomputed import Distances, checked_distances, is_precomputed, row_blocks
from isobit.topology._rips_input import RipsSource, given_distances, warn_of_lost_births


def delay_embedding(
    series: ArrayLike, dimension: int = 3, delay: int = 1, stride: int = 1
) -> Reals:
    """Windows of a time series as points: row i has the samples i * stride + k * delay, for k
    under `dimension`. A series with several channels has a row for each time."""
    samples = as_cloud(series, "series")
    span = (integer(dimension, "dimension", 1) - 1) * integer(delay, "delay", 1)
    if span >= len(samples):
        raise ValueError(f"a window spans {span + 1} samples, but the series has {len(samples)}")
    starts = np.arange(0, len(samples) - span, integer(stride, "stride", 1))
    windows: Reals = samples[starts[:, None] + np.arange(0, span + 1, delay)]
    return windows.reshape(len(starts), dimension * samples.shape[1])


def _copy(pointer: Any, rows: int, columns: int, dtype: DType = INDEX) -> HostArray:
    array = np.empty((rows, columns), dtype)
    if array.size:
        ctypes.memmove(array.ctypes.data, pointer, array.nbytes)
    return array


def _cocycles(bars: Bars, dim: int) -> list[Integers]:
    if not dim or not bars.count:
        return []
    starts = _copy(bars.cocycle_starts, 1, bars.count + 1)[0]
    terms = _copy(bars.cocycle_terms, starts[-1], dim + 2)
    return [terms[start:end] for start, end in itertools.pairwise(starts)]


def _read(handle: ctypes.c_void_p, args: RipsArgs, dtype: DType) -> Barcode:
    views = {dim: Bars() for dim in range(args.max_dim + 1)}
    for dim, bars in views.items():
        get_function("isobit_barcode_bars")(handle, dim, bars)
    births = deaths = None
    if args.simplices:
        births = [_copy(bars.birth_simplices, bars.count, dim + 1) for dim, bars in views.items()]
        deaths = [_copy(bars.death_simplices, bars.count, dim + 2) for dim, bars in views.items()]
    return Barcode(
        [_copy(bars.intervals, bars.count, 2, dtype) for bars in views.values()],
        births,
        deaths,
        [_cocycles(bars, dim) for dim, bars in views.items()] if args.cocycles else None,
        args.threshold,
        bool(views[0].complete),
    )


def rips(
    x: ArrayLike | Sparse,
    max_dim: int = 1,
    threshold: float | None = None,
    coeff: int = 2,
    metric: str = "euclidean",
    *,
    simplices: bool = False,
    cocycles: bool = False,
    births: ArrayLike | None = None,
    n_perm: int | None = None,
    memory_limit: int | None = None,
) -> Barcode:
    """The exact Vietoris-Rips persistence of `x` up to `max_dim`, over the prime field Z/coeff.

    `x` has a row for each point. With `metric="precomputed"` it is a square matrix of distances,
    a condensed one, or a SciPy sparse matrix whose absent pairs are never joined. Edges longer
    than `threshold` are left out, and the result keeps it. `memory_limit` is in bytes, and is
    half of the machine's memory by default; a call that needs more raises `MemoryError`.

    The diagonal of a matrix, or else `births`, may hold the time at which each point enters.
    `n_perm` computes on that many points of `greedy_subsample`: under a true metric, that moves no
    bar by more than twice the result's `covering_radius`.
    """
    x = x if is_precomputed(metric) else users_cloud(x)
    options = max_dim, threshold, coeff, metric, simplices, cocycles, memory_limit
    if n_perm is None:
        return _rips(x, births, *options)
    if births is not None:
        raise ValueError("n_perm has no error bound for points with births")
    return _rips_of_subsample(x, n_perm, False, options)


def _rips_of_subsample(
    x: ArrayLike | Sparse, count: int, at_most: bool, options: tuple[Any, ...]
) -> Barcode:
    """The points keep their order, so that simplices still ascend under their own numbers."""
    metric, count = options[3], integer(count, "n_perm", 1)
    space = checked_distances(x) if is_precomputed(metric) else as_cloud(x)
    count = min(count, len(space)) if at_most else integer(count, "n_perm", 1, len(space))
    taken, radii = find_subsample(space, count, metric, memory_limit=options[-1])
    points = np.sort(taken)
    if isinstance(space, Distances):
        if isinstance(space.given, np.ndarray) and space.given.ndim == 2:
            warn_of_lost_births(space.given)
        blocks = [space.rows(rows)[:, points] for rows in row_blocks(points, len(space))]
        found = _rips(np.concatenate([np.empty((0, count), space.dtype), *blocks]), None, *options)
    else:
        found = _rips(space[points], None, *options)
    vertices = [*(found.birth_simplices or []), *(found.death_simplices or [])]
    vertices += [terms[:, :-1] for terms in itertools.chain(*(found.cocycles or []))]
    for own in vertices:
        own[own >= 0] = points[own[own >= 0]]
    radius = float(radii[-1]) if count else 0.0
    return dataclasses.replace(found, subsample=taken, covering_radius=radius)


def _source(x: ArrayLike | Sparse, births: ArrayLike | None, metric: str) -> RipsSource:
    if is_precomputed(metric):
        return given_distances(x, births)
    if births is not None:
        raise ValueError("births go with metric='precomputed'")
    cloud = as_cloud(x)
    arguments = {"input": RipsInput.POINTS, "x": points_of(cloud), "coordinates": cloud.shape[1]}
    return RipsSource(cloud.dtype, arguments | {"metric": metric_called(metric)}, [cloud])


def _rips(
    x: ArrayLike | Sparse,
    births: ArrayLike | None,
    max_dim: int,
    threshold: float | None,
    coeff: int,
    metric: str,
    simplices: bool,
    cocycles: bool,
    memory_limit: int | None,
) -> Barcode:
    source = _source(x, births, metric)
    args = RipsArgs(
        precision=precision_of(source.dtype),
        max_dim=integer(max_dim, "max_dim", 0, MAX_DIM),
        modulus=integer(coeff, "coeff", 2, 2**31 - 1),
        simplices=bool(simplices),
        cocycles=bool(cocycles),
        **source.arguments,
        **limits(threshold, memory_limit),
    )
    handle = ctypes.c_void_p()
    try:
        long_call("isobit_rips", args, handle)
        return _read(handle, args, source.dtype)
    finally:
        get_function("isobit_barcode_free")(handle)


def _rips_of_each(shared: tuple[int | None, Any], given: tuple[int, Any]) -> list[Barcode]:
    (n_perm, options), (first, clouds) = shared, given

    def compute(cloud: HostArray | Sparse) -> Barcode:
        if n_perm is None:
            return _rips(cloud, None, *options)
        return _rips_of_subsample(cloud, n_perm, True, options)

    notes = (f"In cloud {index} of the batch." for index in itertools.count(first))
    return map_in_turn(compute, clouds, notes)


def rips_batch(
    clouds: Iterable[ArrayLike | Sparse],
    max_dim: int = 1,
    threshold: float | None = None,
    coeff: int = 2,
    metric: str = "euclidean",
    *,
    simplices: bool = False,
    cocycles: bool = False,
    n_perm: int | None = None,
    memory_limit: int | None = None,
    executor: Executor | None = None,
) -> list[Barcode]:
    """`rips` of each of some clouds or distance matrices, which may differ in size.

    `executor`, a Dask client or a `concurrent.futures.Executor`, runs them as its tasks, with the
    same bits. `memory_limit` holds for each cloud. One of under `n_perm` points is taken whole.
    """
    if getattr(clouds, "ndim", None) == 2:
        raise ValueError("this is one table, but a sample is a whole cloud: pass a list of them")
    batch = [it if isinstance(it, Sparse) else as_array(it, "a cloud") for it in clouds]
    for cloud in [] if is_precomputed(metric) else batch:  # here, and not on an executor's workers
        if not isinstance(cloud, Sparse):
            warn_of_distances(cloud, "a cloud")
    options = max_dim, threshold, coeff, metric, simplices, cocycles, memory_limit
    return map_slices(executor, _rips_of_each, (n_perm, options), batch)
