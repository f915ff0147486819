"""Vietoris-Rips persistence."""

import ctypes
import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np

from isobit._abi.topology import Bars, RipsArgs, RipsInput
from isobit._arrays import INDEX, as_array, integer, precision_of
from isobit._executor import (
    Executor,
    error_note,
    even_slices,
    progress_reporter,
    run_tasks,
    task_count,
)
from isobit._library import get_function
from isobit._settings import long_call, progress
from isobit._types import ArrayLike, DType, HostArray, Integers, Reals
from isobit.topology._barcode import Barcode, betti_numbers  # noqa: F401 - for old pickles
from isobit.topology._inputs import (
    Sparse,
    as_cloud,
    limits,
    metric_called,
    points_of,
    users_cloud,
    warn_of_distances,
)
from isobit.topology._precomputed import given_distances

MAX_DIM = 4096  # each dimension gets its arrays, even if they are empty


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


def _is_precomputed(metric: str) -> bool:
    return isinstance(metric, str) and metric.lower() == "precomputed"


def rips(
    x: ArrayLike | Sparse,
    max_dim: int = 1,
    threshold: float | None = None,
    coeff: int = 2,
    metric: str = "euclidean",
    *,
    simplices: bool = False,
    cocycles: bool = False,
    memory_limit: int | None = None,
) -> Barcode:
    """The exact Vietoris-Rips persistence of `x` up to `max_dim`, over the prime field Z/coeff.

    `x` has a row for each point. With `metric="precomputed"` it is a square matrix of distances,
    a condensed one, or a SciPy sparse matrix whose absent pairs are never joined. Edges longer
    than `threshold` are left out, and the result keeps it. `memory_limit` is in bytes, and is
    half of the machine's memory by default; a call that needs more raises `MemoryError`.
    """
    x = x if _is_precomputed(metric) else users_cloud(x)
    return _rips(x, max_dim, threshold, coeff, metric, simplices, cocycles, memory_limit)


def _rips(
    x: ArrayLike | Sparse,
    max_dim: int,
    threshold: float | None,
    coeff: int,
    metric: str,
    simplices: bool,
    cocycles: bool,
    memory_limit: int | None,
) -> Barcode:
    if _is_precomputed(metric):
        data, given = given_distances(x)
    else:
        data = as_cloud(x)
        given = {"input": RipsInput.POINTS, "x": points_of(data), "coordinates": data.shape[1]}
        given["metric"] = metric_called(metric)
    args = RipsArgs(
        precision=precision_of(data.dtype),
        max_dim=integer(max_dim, "max_dim", 0, MAX_DIM),
        modulus=integer(coeff, "coeff", 2, 2**31 - 1),
        simplices=bool(simplices),
        cocycles=bool(cocycles),
        **given,
        **limits(threshold, memory_limit),
    )
    handle = ctypes.c_void_p()
    try:
        long_call("isobit_rips", args, handle)
        return _read(handle, args, data.dtype)
    finally:
        get_function("isobit_barcode_free")(handle)


def _rips_of_each(
    options: dict[str, Any], given: tuple[int, list[HostArray | Sparse]]
) -> list[Barcode]:
    """The barcodes of some clouds, which come with the place of the first in the batch."""
    first, clouds = given
    report = progress_reporter()
    barcodes: list[Barcode] = []
    with progress(lambda share: report((len(barcodes) + share) / len(clouds))):
        for index, cloud in enumerate(clouds):
            report(index / len(clouds))
            with error_note(f"In cloud {first + index} of the batch."):
                barcodes.append(_rips(cloud, **options))
    return barcodes


def rips_batch(
    clouds: Iterable[ArrayLike | Sparse],
    max_dim: int = 1,
    threshold: float | None = None,
    coeff: int = 2,
    metric: str = "euclidean",
    *,
    simplices: bool = False,
    cocycles: bool = False,
    memory_limit: int | None = None,
    executor: Executor | None = None,
) -> list[Barcode]:
    """`rips` of each of some clouds or distance matrices, which may differ in size.

    `executor`, a Dask client or a `concurrent.futures.Executor`, runs them as its tasks, with the
    same bits. `memory_limit` holds for each cloud.
    """
    if getattr(clouds, "ndim", None) == 2:
        raise ValueError("this is one table, but a sample is a whole cloud: pass a list of them")
    batch = [it if isinstance(it, Sparse) else as_array(it, "a cloud") for it in clouds]
    for cloud in [] if _is_precomputed(metric) else batch:  # here, and not on an executor's workers
        if not isinstance(cloud, Sparse):
            warn_of_distances(cloud, "a cloud")
    options = {"max_dim": max_dim, "threshold": threshold, "coeff": coeff, "metric": metric}
    options |= {"simplices": simplices, "cocycles": cocycles, "memory_limit": memory_limit}
    if executor is None:
        return _rips_of_each(options, (0, batch))
    barcodes: list[Any] = [None] * len(batch)
    parts = even_slices(len(batch), task_count(executor))
    run_tasks(
        executor,
        _rips_of_each,
        options,
        parts,
        barcodes.__setitem__,
        own=lambda part: (part.start, batch[part]),
    )
    return barcodes
