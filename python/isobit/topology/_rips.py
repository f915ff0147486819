"""Vietoris-Rips persistence, and what is read from a barcode or fed to one."""

import ctypes
import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from isobit._abi.topology import Bars, Points, RipsArgs, RipsInput
from isobit._arrays import as_array, integer, precision_of
from isobit._executor import Executor, even_slices, noting, reporter, spread, task_count
from isobit._settings import long_call, progress
from isobit.native import get_function
from isobit.topology._inputs import (
    Array,
    Integers,
    as_cloud,
    limits,
    metric_called,
    points_of,
    reals,
)

MAX_DIM = 4096  # each dimension gets its arrays, even if they are empty
_ROUNDING_SLACK = 2.0**-10
_BAND_ROWS = 32


@dataclass(frozen=True, eq=False, repr=False)
class Barcode:
    """The result of `rips`. Each list has an entry for each dimension from 0.

    - `diagrams`: rows of (birth, death), in that order, with `inf` for a bar that never ends.
    - `birth_simplices`, `death_simplices`: each bar's vertices; -1s for no death.
    - `cocycles`: an array for each bar, whose rows are a simplex and its coefficient. Dimension 0
      has none.
    """

    diagrams: list[Array]
    birth_simplices: list[Integers] | None = None
    death_simplices: list[Integers] | None = None
    cocycles: list[list[Integers]] | None = None

    def __repr__(self) -> str:
        counts = ", ".join(f"{len(bars)} in H{dim}" for dim, bars in enumerate(self.diagrams))
        return f"<isobit.topology.Barcode: {counts}>"

    def betti(self, scale: Any) -> Integers:
        """See `betti_numbers`."""
        return betti_numbers(self, scale)


def diagrams_of(barcode: Any) -> list[Array]:
    """The arrays of a `Barcode`, or of a list with one for each dimension."""
    given = barcode.diagrams if isinstance(barcode, Barcode) else barcode
    diagrams = [reals(bars, "a diagram") for bars in given]
    for bars in diagrams:
        if bars.size and (bars.ndim != 2 or bars.shape[1] != 2):
            raise ValueError(
                f"a diagram has the shape {bars.shape}: pass a list with an (n, 2) array for "
                "each dimension"
            )
        if bars.size and not (np.isfinite(bars[:, 0]) & (bars[:, 0] <= bars[:, 1])).all():
            raise ValueError("each bar needs a finite birth, and a death that is no earlier")
    return [bars.reshape(-1, 2) for bars in diagrams]


def last_event(diagrams: list[Array]) -> float:
    """The latest birth or finite death, or 1 if that would be 0."""
    return max([0.0, *(float(d[np.isfinite(d)].max(initial=0)) for d in diagrams)]) or 1.0


def count_alive(bars: Array, scales: Array) -> Integers:
    born, dead = (np.searchsorted(np.sort(ends), scales, side="right") for ends in bars.T)
    return np.asarray(born - dead, np.int64)


def betti_numbers(barcode: Any, scale: Any) -> Integers:
    """The number of bars with birth <= scale < death: an axis for the dimension, then those of
    `scale`. It is rounded to the diagrams' precision, as a threshold is."""
    scales = reals(scale, "scale")
    if np.isnan(scales).any():
        raise ValueError("scale is NaN")
    counts = []
    for bars in diagrams_of(barcode):
        largest = np.float64(np.finfo(bars.dtype).max)
        counts.append(count_alive(bars, np.clip(scales, -largest, largest).astype(bars.dtype)))
    return np.array(counts, np.int64)


def delay_embedding(series: Any, dimension: int = 3, delay: int = 1, stride: int = 1) -> Array:
    """Windows of a time series as points: row i has the samples i * stride + k * delay, for k
    under `dimension`. A series with several channels has a row for each time."""
    samples = as_cloud(series, "series")
    span = (integer(dimension, "dimension", 1) - 1) * integer(delay, "delay", 1)
    if span >= len(samples):
        raise ValueError(f"a window spans {span + 1} samples, but the series has {len(samples)}")
    starts = np.arange(0, len(samples) - span, integer(stride, "stride", 1))
    windows: Array = samples[starts[:, None] + np.arange(0, span + 1, delay)]
    return windows.reshape(len(starts), dimension * samples.shape[1])


def _check_matrix(matrix: Array) -> None:
    """The library reads below the diagonal only, so the rest must agree with that, but for
    rounding. It goes in bands, to need no second matrix."""
    slack = 0.0
    for top in range(0, len(matrix), _BAND_ROWS):
        rows, columns = matrix[top : top + _BAND_ROWS], matrix[:, top : top + _BAND_ROWS].T
        if not np.diagonal(rows, top).any() and (rows == columns).all():
            continue
        slack = max(slack, _ROUNDING_SLACK * np.abs(rows).max(where=np.isfinite(rows), initial=0))
        mirrored = columns.copy()
        np.fill_diagonal(mirrored[:, top:], 0)
        with np.errstate(all="ignore"):
            wrong = (rows != mirrored) & ~(np.abs(rows - mirrored) <= slack)
        if wrong.any():
            i, j = np.argwhere(wrong)[0] + (top, 0)
            other = "" if i == j else f", and ({j}, {i}) is {matrix[j, i]}"
            raise ValueError(
                "a distance matrix is symmetric, with a zero diagonal and no NaN, but "
                f"({i}, {j}) is {matrix[i, j]}{other}"
            )


def _given_distances(x: Any) -> tuple[Array, dict[str, Any]]:
    """The array that holds them, and the arguments that describe it."""
    sparse = hasattr(x, "tocoo")
    values = reals(x.tocoo().data if sparse else x, "x")
    shape = x.shape if sparse else values.shape
    if len(shape) == 1 and not sparse:
        count = (1 + math.isqrt(1 + 8 * len(values))) // 2
        if count * (count - 1) // 2 != len(values):
            raise ValueError(f"{len(values)} distances are not those of all pairs of some points")
        values = np.ascontiguousarray(values)
        return values, {"input": RipsInput.UPPER, "x": Points(values.ctypes.data, count)}
    if len(shape) != 2 or shape[0] != shape[1]:
        raise ValueError(f"x has the shape {shape}, but distances are square or condensed")
    if not sparse:
        _check_matrix(values)
        return values, {"input": RipsInput.MATRIX, "x": points_of(values)}
    if x.format == "bsr":
        raise TypeError("a BSR matrix pads its blocks with zeros, which would count as distances")
    entries, values = x.tocoo(), np.ascontiguousarray(values)
    ends = np.stack([entries.row, entries.col], axis=1, dtype=np.int64)
    return values, {
        "input": RipsInput.SPARSE,
        "x": Points(values.ctypes.data, shape[0]),
        "ends": ends.ctypes.data_as(ctypes.POINTER(ctypes.c_int64)),  # which keeps it alive
        "entries": len(values),
    }


def _copy(pointer: Any, rows: int, columns: int, dtype: Any = np.int64) -> Array:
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


def _read(handle: ctypes.c_void_p, args: RipsArgs, dtype: np.dtype[Any]) -> Barcode:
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
    )


def rips(
    x: Any,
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
    than `threshold` are left out. `memory_limit` is in bytes, and is half of the machine's memory
    by default; a call that needs more raises `MemoryError`.
    """
    if isinstance(metric, str) and metric.lower() == "precomputed":
        data, given = _given_distances(x)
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


def _rips_of_each(options: dict[str, Any], given: tuple[int, list[Any]]) -> list[Barcode]:
    """The barcodes of some clouds, which come with the place of the first in the batch."""
    first, clouds = given
    report = reporter()
    barcodes: list[Barcode] = []
    with progress(lambda share: report((len(barcodes) + share) / len(clouds))):
        for index, cloud in enumerate(clouds):
            report(index / len(clouds))
            with noting(f"In cloud {first + index} of the batch."):
                barcodes.append(rips(cloud, **options))
    return barcodes


def rips_batch(
    clouds: Iterable[Any],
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
    batch = [it if hasattr(it, "tocoo") else as_array(it, "a cloud") for it in clouds]
    options = {"max_dim": max_dim, "threshold": threshold, "coeff": coeff, "metric": metric}
    options |= {"simplices": simplices, "cocycles": cocycles, "memory_limit": memory_limit}
    if executor is None:
        return _rips_of_each(options, (0, batch))
    barcodes: list[Any] = [None] * len(batch)
    parts = even_slices(len(batch), task_count(executor))
    spread(
        executor,
        _rips_of_each,
        options,
        parts,
        barcodes.__setitem__,
        own=lambda part: (part.start, batch[part]),
    )
    return barcodes
