"""Which cells a shape takes: those whose centres it holds. Points are whole numbers of cells."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from isobit._types import HostArray

Cell = tuple[int, ...]


class Region(NamedTuple):
    """A box of cells from `low` on, and which of them count."""

    low: Cell
    mask: HostArray


def nearest_cell(metres: float, spacing: float) -> int:
    """A tie goes towards zero."""
    cells = metres / spacing
    if not abs(cells) < 2**40:
        raise ValueError(f"{metres} m is no place on a grid of {spacing} m")
    return int(math.copysign(math.ceil(abs(cells) - 0.5), cells))


def box(low: Cell, high: Cell) -> Region:
    return Region(low, np.broadcast_to(True, np.subtract(high, low)))


def _around(
    points: Sequence[Cell], radius: float, spacing: Sequence[float], shape: Cell
) -> tuple[Cell, list[HostArray]]:
    """The first of the cells within a radius of the points' box, and their centres' offsets from
    the first point, in metres."""
    low, offsets = [], []
    for axis, places in enumerate(zip(*points, strict=True)):
        reach = math.ceil(min(radius / spacing[axis], 2**41))
        low.append(min(max(min(places) - reach, 0), shape[axis]))
        cells = np.arange(low[-1], min(max(places) + reach, shape[axis]))
        offsets.append((cells - places[0] + 0.5) * spacing[axis])
    return tuple(low), offsets


def sphere(centre: Cell, radius: float, spacing: Sequence[float], shape: Cell) -> Region:
    low, (x, y, z) = _around([centre], radius, spacing, shape)
    across, mask = (y * y)[:, None] + z * z, np.empty((len(x), len(y), len(z)), bool)
    for plane, along in zip(mask, x, strict=True):
        plane[...] = np.sqrt(along * along + across) <= radius
    return Region(low, mask)


def cylinder(
    start: Cell, end: Cell, radius: float, spacing: Sequence[float], shape: Cell
) -> Region:
    low, (x, y, z) = _around([start, end], radius, spacing, shape)
    a, b, c = np.subtract(end, start) * np.array(spacing)
    squared_length, y = a * a + b * b + c * c, y[:, None]
    slack, mask = 1e-12 * squared_length, np.empty((len(x), len(y), len(z)), bool)
    planes = max(1, 2**16 // max(mask[:1].size, 1))
    for first in range(0, len(x), planes):
        u = x[first : first + planes, None, None]
        along = u * a + y * b + z * c
        cross = np.square(y * c - z * b) + np.square(z * a - u * c) + np.square(u * b - y * a)
        is_between = (along >= -slack) & (along <= squared_length + slack)
        mask[first : first + planes] = is_between & (
            cross <= radius * radius * (squared_length + slack)
        )
    return Region(low, mask)


def prism(corners: Sequence[Cell], normal: int, thickness: int) -> Region:
    """Over a triangle, which must lie in the grid. A centre on a side is outside."""
    low, high = np.min(corners, axis=0), np.max(corners, axis=0)
    a, b = (axis for axis in range(3) if axis != normal)
    u, v = (2 * np.arange(low[axis], high[axis]) + 1 for axis in (a, b))
    sides = [
        (q[a] - p[a]) * (v - 2 * p[b]) - (q[b] - p[b]) * (u[:, None] - 2 * p[a])
        for p, q in zip(corners, (*corners[1:], corners[0]), strict=True)
    ]
    inside = np.all(np.greater(sides, 0), axis=0) | np.all(np.less(sides, 0), axis=0)
    high[normal] += thickness
    return Region(tuple(low.tolist()), np.broadcast_to(np.expand_dims(inside, normal), high - low))
