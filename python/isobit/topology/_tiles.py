"""Distances and edges as tiles for an executor.

A pair's distance depends on its two points alone, and not on their order. So any tiling gives the
same bits, and one cloud needs only the tiles on and above the diagonal.
"""

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from isobit._executor import Executor, even_slices, run_tasks, task_count
from isobit._inspect import hardware
from isobit._types import HostArray, Integers, Reals

Tile = tuple[slice, slice]

MAX_TILE_ELEMENTS = 2**22
_EDGE_BYTES = 16  # as the library counts them against the limit


def _tiles(x: Reals, y: Reals | None, count: int) -> list[Tile]:
    """At least `count` if there are that many pairs, about square, band by band."""
    if y is None:
        bands = even_slices(len(x), math.isqrt(2 * count - 1) + 1)
        return list(itertools.combinations_with_replacement(bands, 2))
    down = min(max(math.isqrt(count * len(x) // max(len(y), 1)), 1), count)
    rows = even_slices(len(x), down)
    return list(itertools.product(rows, even_slices(len(y), -(-count // max(len(rows), 1)))))


def _run_tile(function: Callable[..., Any], clouds: tuple[Reals, Reals | None], tile: Tile) -> Any:
    (x, y), (rows, columns) = clouds, tile
    on_diagonal = y is None and rows == columns
    return function(x[rows], y=None if on_diagonal else (x if y is None else y)[columns])


def _spread_tiles(
    executor: Executor,
    function: Callable[..., Any],
    x: Reals,
    y: Reals | None,
    tiles: list[Tile],
    take: Callable[[Tile, Any], None],
) -> None:
    clouds = np.ascontiguousarray(x), None if y is None else np.ascontiguousarray(y)
    run_tasks(executor, functools.partial(_run_tile, function), clouds, tiles, take)


def fill_distances(
    executor: Executor, distances: Callable[..., Reals], x: Reals, y: Reals | None, out: Reals
) -> None:
    """`distances(x, y=)` gives a tile's table. An `out` with one axis is condensed."""

    def take_table(tile: Tile, block: Reals) -> None:
        out[tile] = block
        if y is None and tile[0] != tile[1]:
            out[tile[::-1]] = block.T

    def take_condensed(tile: Tile, block: Reals) -> None:
        rows, columns = tile
        for i, row in enumerate(block, rows.start):
            first = max(columns.start, i + 1)
            origin = i * (2 * len(x) - i - 1) // 2 - i - 1  # where the pair (i, 0) would be
            out[origin + first : origin + columns.stop] = row[first - columns.start :]

    pairs = len(x) ** 2 // 2 if y is None else out.size
    tiles = _tiles(x, y, max(task_count(executor), -(-pairs // MAX_TILE_ELEMENTS)))
    _spread_tiles(executor, distances, x, y, tiles, take_condensed if out.ndim == 1 else take_table)


def _narrow_edges(edges: Callable[..., Any], x: Reals, y: Reals | None) -> tuple[HostArray, Reals]:
    pairs, lengths = edges(x, y=y)
    return pairs.astype(np.int32), lengths


def check_edge_count(count: int, memory_limit: int) -> None:
    """Against the limit, or its default for 0."""
    limit = memory_limit or hardware().memory_bytes // 2 or math.inf
    if count * _EDGE_BYTES > limit:
        raise MemoryError(
            f"the edges need more memory than the limit of {limit / 2**20:.6g} MiB: lower the "
            "threshold, or raise the memory limit"
        )


def collect_edges(
    executor: Executor, edges: Callable[..., Any], x: Reals, y: Reals | None, memory_limit: int
) -> tuple[Integers, Reals]:
    """`edges(x, y=)` gives a tile's edges. The limit covers them all."""
    found: dict[tuple[int, int], tuple[HostArray, Reals]] = {}
    count = 0

    def take(tile: Tile, part: tuple[HostArray, Reals]) -> None:
        nonlocal count
        count += len(part[1])
        check_edge_count(count, memory_limit)
        found[tile[0].start, tile[1].start] = part

    tiles = _tiles(x, y, task_count(executor))
    _spread_tiles(executor, functools.partial(_narrow_edges, edges), x, y, tiles, take)

    pairs, lengths, done = np.empty((count, 2), np.int64), np.empty(count, x.dtype), 0
    for _, band in itertools.groupby(sorted(found), key=lambda corner: corner[0]):
        start = done
        for corner in band:
            tile_pairs, tile_lengths = found.pop(corner)
            place = slice(done, done := done + len(tile_lengths))
            pairs[place], lengths[place] = tile_pairs + corner, tile_lengths
        # A band's tiles lie in the order of j, which a stable sort by i keeps.
        order = start + np.argsort(pairs[start:done, 0], kind="stable")
        pairs[start:done], lengths[start:done] = pairs[order], lengths[order]
    return pairs, lengths
