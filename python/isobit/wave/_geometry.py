"""A material in each cell, and from those one for each field component.

A component between cells takes their mean: E that of the four round its edge, and H of the two at
its face. That is smoothing. But a cell that was filled without it, a plate or an edge pins its own
material on the components that it touches, until a smoothed shape has covered every cell that
holds the pin. Fields 0 to 5 are Ex, Ey, Ez, Hx, Hy and Hz.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from isobit._types import HostArray
from isobit.wave._materials import BUILT_IN, Material
from isobit.wave._shapes import Cell, Region

Window = tuple[Any, ...]  # of slices
Indices = Sequence[int] | HostArray

# The pins that a cell can hold: a field, and its place from the cell's corner. The order is that of
# `rigidE` and `rigidH` in gprMax's geometry files.
PINS = [
    (field, tuple(map(int, place)))
    for field, places in enumerate(
        ["000 010 011 001", "000 001 101 100", "000 100 110 010", "000 100", "000 010", "000 001"]
    )
    for place in places.split()
]

_PART_CELLS = 1 << 18


def window(low: Indices, shape: Indices, shift: Indices = (0, 0, 0)) -> Window:
    return tuple(
        slice(at + by, at + by + count) for at, count, by in zip(low, shape, shift, strict=True)
    )


class Geometry:
    """Materials are numbered, and 0 is free space. The arrays take memory only where written."""

    def __init__(self, shape: Cell) -> None:
        self.shape = shape
        self.names, self.materials = [*BUILT_IN], [*BUILT_IN.values()]
        self.used = {0}
        self.cells = np.zeros(shape, np.uint16)
        self.pinned = np.zeros((6, *(n + 1 for n in shape)), np.uint16)
        # A bit for each of PINS. A border of cells spares the checks at the walls.
        self._holds = np.zeros([n + 2 for n in shape], np.uint32)
        self._has_pins = False

    def add_material(self, name: str, material: Material) -> int:
        if len(self.materials) == 2**16:
            self.cells, self.pinned = self.cells.astype(np.uint32), self.pinned.astype(np.uint32)
        self.names.append(name)
        self.materials.append(material)
        return len(self.materials) - 1

    def holds(self, low: Indices, shape: Indices) -> HostArray:
        self._has_pins = True
        return self._holds[window(low, shape, (1, 1, 1))]

    def fill_smoothly(self, region: Region, material: int | HostArray) -> None:
        low, mask = region
        np.copyto(self.cells[window(low, mask.shape)], material, "unsafe", mask)
        if self._has_pins:
            np.copyto(self.holds(low, mask.shape), 0, "unsafe", mask)

    def fill_sharply(
        self,
        region: Region,
        material: int | HostArray,
        by_axis: Sequence[int | HostArray],
        conducts: Sequence[bool | HostArray],
    ) -> None:
        """Of two cells of the region that share a component, the later has it. A perfect conductor
        leaves H as it was."""
        low, mask = region
        np.copyto(self.cells[window(low, mask.shape)], material, "unsafe", mask)
        holds = self.holds(low, mask.shape)
        for bit, (field, place) in sorted(enumerate(PINS), key=lambda it: it[1], reverse=True):
            if field >= 3 and conducts[field - 3] is True:
                continue
            where: HostArray = (
                mask if field < 3 or conducts[field - 3] is False else mask & ~conducts[field - 3]
            )
            np.copyto(
                self.pinned[field][window(low, mask.shape, place)],
                by_axis[field % 3],
                "unsafe",
                where,
            )
            np.bitwise_or(holds, np.uint32(1 << bit), holds, where=where)

    def pin_edges(self, region: Region, axis: int, material: int) -> None:
        """The region's cells stand for the edges along the axis that start at their corners."""
        low, mask = region
        np.copyto(self.pinned[axis][window(low, mask.shape)], material, "unsafe", mask)
        for bit, (field, place) in enumerate(PINS):
            if field == axis:
                holds = self.holds(np.subtract(low, place), mask.shape)
                np.bitwise_or(holds, np.uint32(1 << bit), holds, where=mask)
        for wall in (a for a in range(3) if low[a] == 0):  # no shape could cover the border
            np.moveaxis(self._holds, wall, 0)[0] = 0

    def pin_faces(self, region: Region, normal: int, by_axis: Sequence[int]) -> None:
        """Likewise for the faces across an axis, with their four edges."""
        for axis, across in itertools.permutations({0, 1, 2} - {normal}):
            for side in (0, 1):
                low = tuple(at + side * (a == across) for a, at in enumerate(region.low))
                self.pin_edges(Region(low, region.mask), axis, by_axis[axis])

    def sample(
        self, field: int, places: Window
    ) -> Iterator[tuple[slice, HostArray, HostArray, list[HostArray]]]:
        """For a field's components at these places, in parts along x: the part, each one's
        material, which of them are smoothed, and for those the materials to take the mean of."""
        x, y, z = (range(it.start, it.stop) for it in places)
        conducts = np.array([it.sigma == np.inf for it in self.materials])
        pins = [(bit, place) for bit, (it, place) in enumerate(PINS) if it == field]
        planes = max(1, _PART_CELLS // (len(y) * len(z)))
        for first in range(0, len(x), planes):
            low, shape = (x[first], y[0], z[0]), (len(x[first : first + planes]), len(y), len(z))
            near = self._with_border(low, shape)
            around = [near[window((1, 1, 1), shape, np.negative(place))] for _, place in pins]
            pinned, is_pinned = self.pinned[field][window(low, shape)], np.zeros(shape, bool)
            for bit, place in pins if self._has_pins else ():
                is_pinned |= self.holds(np.subtract(low, place), shape) & np.uint32(1 << bit) != 0
            if field >= 3:  # a perfect conductor has no permeability to give
                a, b = around
                is_pinned |= conducts[a] & conducts[b]
                around = [np.where(conducts[a], b, a), np.where(conducts[b], a, b)]
            is_smoothed = np.any([it != around[0] for it in around[1:]], axis=0) & ~is_pinned
            materials = np.where(is_pinned, pinned, around[0]) if is_pinned.any() else around[0]
            yield (
                slice(first, first + planes),
                materials,
                is_smoothed,
                [it[is_smoothed] for it in around],
            )

    def _with_border(self, low: Cell, shape: Cell) -> HostArray:
        """These cells and the one before them along each axis. Those at a wall go on past it."""
        spans = [
            (at - 1, at + count, n) for at, count, n in zip(low, shape, self.shape, strict=True)
        ]
        inside = self.cells[tuple(slice(max(a, 0), b) for a, b, _ in spans)]
        return np.pad(inside, [(int(a < 0), max(b - n, 0)) for a, b, n in spans], "edge")
