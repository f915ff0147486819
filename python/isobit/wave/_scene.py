"""The part of a model that is space: its grid, its named materials and its shapes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from isobit._arrays import choice, number
from isobit._inspect import hardware
from isobit._types import DType, HostArray
from isobit._warnings import warn_caller
from isobit.wave import _shapes
from isobit.wave._geometry import Geometry
from isobit.wave._materials import Material, mean_of, tabulate
from isobit.wave._shapes import Cell, Region, nearest_cell
from isobit.wave._structs import is_te, spacing_of

Point = Sequence[float]
"""In metres. In 2-D, two coordinates, or three with `inf` along the uniform axis."""

Names = str | Sequence[str]

_LEAST_CELL_BYTES = 16  # three fields and a permittivity


class Scene:
    """`shape` and `spacing` are along x, y and z, and `axes` lists those that the solver's arrays
    have. A 2-D model is one cell deep along its `flat_axis`, or in the TE mode two, and its fields
    lie in the `plane` of that index."""

    def __init__(
        self,
        size: Point,
        spacing: float | Sequence[float],
        mode: str | None,
        magnetic_mean: str,
        smooth_dispersive: bool,
    ) -> None:
        if len(size) not in (2, 3):
            raise ValueError(f"size has {len(size)} lengths, but must have 2 or 3")
        steps = spacing_of(spacing, len(size))
        if not all(1e-12 <= it <= 1e6 for it in steps):
            raise ValueError(f"the spacing is {steps}, but must be positive, from 1e-12 to 1e6 m")
        self.spacing = (*steps, steps[0])[:3]
        lengths = [number(it, "a size") for it in (*size, math.inf)[:3]]
        shape = [
            1 if it == math.inf else nearest_cell(it, d)
            for it, d in zip(lengths, self.spacing, strict=True)
        ]
        flat = [axis for axis in range(3) if shape[axis] == 1]
        if min(shape) < 1 or len(flat) > 1:
            raise ValueError(
                f"the model has {' x '.join(map(str, shape))} cells, but needs several along two "
                "axes or three"
            )
        if mode is not None and not flat:
            raise ValueError(f"the mode is {mode}, but only a 2-D model has one: make a length inf")
        if is_te(mode) and math.inf not in lengths:  # its shapes would fill one cell of the two
            raise ValueError("in the TE mode, the length of the uniform axis must be inf")
        self.flat_axis = flat[0] if flat else None
        self.mode = ("TE" if is_te(mode) else "TM") if flat else None
        self.plane = int(self.mode == "TE")
        self.axes = [(flat[0] + 1) % 3, (flat[0] + 2) % 3] if flat else [0, 1, 2]
        memory = hardware().memory_bytes
        if memory and math.prod(shape) * _LEAST_CELL_BYTES > memory:
            raise MemoryError(
                f"the model has {' x '.join(f'{it:,}' for it in shape)} cells, which this "
                f"machine's {memory / 1e9:.3g} GB cannot hold: are its lengths in metres?"
            )
        self.shape: Cell = tuple(n + self.plane * (n == 1) for n in shape)
        self._harmonic = choice(
            {"harmonic": True, "arithmetic": False}, magnetic_mean, "magnetic_mean"
        )
        self._smooth_dispersive = smooth_dispersive
        self.geometry = Geometry(self.shape)
        self._numbers = {name: index for index, name in enumerate(self.geometry.names)}

    def material(
        self,
        name: str,
        eps_r: float = 1.0,
        sigma: float = 0.0,
        mu_r: float = 1.0,
        sigma_m: float = 0.0,
        debye: Sequence[tuple[float, float]] = (),
    ) -> None:
        """Defines a material. "free_space", "pec" and "pmc" are there already.

        - `sigma`, `sigma_m`: the electric loss in S/m, and the magnetic in ohms a metre.
        - `debye`: pairs of a strength and a relaxation time. `eps_r` is then that at high
          frequencies.
        """
        if name in self._numbers:
            raise ValueError(f"there is a material named {name!r} already")
        self._numbers[name] = self.geometry.add_material(
            name, Material(eps_r, sigma, mu_r, sigma_m, debye)
        )

    def is_smoothed(self, material: Material) -> bool:
        """Whether a solid of this material may be averaged with its neighbours at its surface."""
        return not material.is_perfect and (self._smooth_dispersive or not material.debye)

    def _numbered(self, names: Names, count: int) -> list[int]:
        """One name stands for `count` of them."""
        listed = [names] * count if isinstance(names, str) else list(names)
        if len(listed) != count:
            raise ValueError(f"give one material or {count}, not {len(listed)}")
        for name in listed:
            if name not in self._numbers:
                raise ValueError(
                    f"there is no material named {name!r}: there are "
                    f"{', '.join(list(self._numbers)[:20])}"
                )
        self.geometry.used.update(self._numbers[name] for name in listed)
        return [self._numbers[name] for name in listed]

    def _in_space(self, point: Point, filler: float) -> list[float]:
        values = [number(it, "a coordinate") for it in point]
        if len(values) == 2 and self.flat_axis is not None:
            values.insert(self.flat_axis, filler)
        if len(values) != 3:
            raise ValueError(
                f"a point has {len(values)} coordinates, in a {len(self.axes)}-D model"
            )
        return values

    def cells_in(self, lengths: Point) -> Cell:
        """Lengths in metres, as the nearest whole numbers of cells along the three axes."""
        return tuple(map(nearest_cell, self._in_space(lengths, 0), self.spacing))

    def cell_of(self, point: Point, end: int | None = None, inside: bool = False) -> Cell:
        """The nearest node. In 2-D, `inf` stands for the low wall at `end` 0, the high one at `end`
        1, and otherwise for the model's plane or for the wall that its sign points to."""
        cell = []
        for axis, value in enumerate(self._in_space(point, math.inf)):
            if not math.isinf(value) or self.flat_axis is None:
                cell.append(nearest_cell(value, self.spacing[axis]))
            elif end is None and axis == self.flat_axis:
                cell.append(self.plane)
            else:
                cell.append(self.shape[axis] * (value > 0 if end is None else end))
            if inside and not 0 <= cell[-1] <= self.shape[axis]:
                raise ValueError(
                    f"{'xyz'[axis]} = {value:g} m is outside the model, which goes from 0 to "
                    f"{self.shape[axis] * self.spacing[axis]:g} m"
                )
        return tuple(cell)

    def corners(self, low: Point, high: Point, extents: int, name: str) -> tuple[Cell, Cell]:
        """The corners, in cells, of a box in the model that extends along `extents` of the axes."""
        first, last = self.cell_of(low, 0, True), self.cell_of(high, 1, True)
        sizes = np.subtract(last, first)
        if sizes.min() < 0 or np.count_nonzero(sizes) != extents:
            raise ValueError(
                f"the {name} is {' x '.join(map(str, sizes))} cells, but must go upwards along "
                f"{extents} of the axes, and be flat along any other"
            )
        return first, last

    def _fill(self, region: Region, material: Names, smooth: bool) -> None:
        numbers, geometry = self._numbered(material, 3), self.geometry
        materials = [geometry.materials[it] for it in numbers]
        if not region.mask.any():
            warn_caller("the shape holds the centre of no cell, and so changes nothing")
        elif isinstance(material, str) and smooth and self.is_smoothed(materials[0]):
            geometry.fill_smoothly(region, numbers[0])
        else:
            name = material if isinstance(material, str) else " ".join(material)
            if name not in self._numbers:
                self._numbers[name] = geometry.add_material(name, mean_of(materials))
            geometry.fill_sharply(
                region,
                self._numbered(name, 1)[0],
                numbers,
                [it.sigma == math.inf for it in materials],
            )

    def box(self, low: Point, high: Point, material: Names, smooth: bool = True) -> None:
        """Adds a box. Like every solid, it covers what was there, and takes one material or one for
        each axis."""
        self._fill(_shapes.box(*self.corners(low, high, 3, "box")), material, smooth)

    def cylinder(
        self, start: Point, end: Point, radius: float, material: Names, smooth: bool = True
    ) -> None:
        """Adds a cylinder between the centres of its faces. For a disc in 2-D, give its centre
        twice."""
        first, last = self.cell_of(start, 0), self.cell_of(end, 1)
        if first == last:
            raise ValueError("the cylinder's two faces are at the same node")
        self._fill(
            _shapes.cylinder(first, last, _radius(radius), self.spacing, self.shape),
            material,
            smooth,
        )

    def sphere(self, centre: Point, radius: float, material: Names, smooth: bool = True) -> None:
        """Adds a ball around the node nearest to `centre`."""
        self._fill(
            _shapes.sphere(self.cell_of(centre), _radius(radius), self.spacing, self.shape),
            material,
            smooth,
        )

    def triangle(
        self, a: Point, b: Point, c: Point, thickness: float, material: Names, smooth: bool = True
    ) -> None:
        """Adds a triangle in a plane across an axis, and `thickness` thick along that. With no
        thickness it is a plate."""
        corners = [self.cell_of(it, 0, True) for it in (a, b, c)]
        normals = np.flatnonzero(
            np.cross(np.subtract(corners[1], corners[0]), np.subtract(corners[2], corners[0]))
        )
        if len(normals) != 1:
            raise ValueError("the triangle must have an area, and lie in a plane across x, y or z")
        normal = int(normals[0])
        room = self.shape[normal] - corners[0][normal]
        is_endless = thickness == math.inf and normal == self.flat_axis
        cells = room if is_endless else nearest_cell(thickness, self.spacing[normal])
        if thickness < 0 or cells > room:
            raise ValueError(
                f"the thickness is {thickness:g} m, but must be from 0 to the "
                f"{room * self.spacing[normal]:g} m that the model has left"
            )
        region = _shapes.prism(corners, normal, max(cells, 1))
        if cells:
            self._fill(region, material, smooth)
        else:
            self.geometry.pin_faces(region, normal, self._numbered(material, 3))

    def plate(self, low: Point, high: Point, material: Names) -> None:
        """Adds a rectangle with no thickness. It takes one material, or one for each of its two
        axes."""
        first, last = self.corners(low, high, 2, "plate")
        normal = int(np.argmin(np.subtract(last, first)))
        if normal == self.flat_axis:
            raise ValueError("a plate in the plane of a 2-D model changes nothing")
        numbers = self._numbered(material, 2)
        numbers.insert(normal, 0)
        self.geometry.pin_faces(_thickened(first, last), normal, numbers)

    def edge(self, low: Point, high: Point, material: str) -> None:
        """Adds a wire along an axis."""
        if self.mode == "TE":
            low, high = (
                [
                    self.spacing[a] if a == self.flat_axis and math.isinf(it) else it
                    for a, it in enumerate(self._in_space(point, math.inf))
                ]
                for point in (low, high)
            )
        first, last = self.corners(low, high, 1, "edge")
        axis = int(np.argmax(np.subtract(last, first)))
        if self.mode is not None and (axis == self.flat_axis) != (self.mode == "TM"):
            raise ValueError(f"an edge along {'xyz'[axis]} changes nothing in the {self.mode} mode")
        self.geometry.pin_edges(_thickened(first, last), axis, self._numbered(material, 1)[0])

    def _values(
        self, fields: Sequence[int], columns: Sequence[HostArray], dtype: DType
    ) -> list[HostArray]:
        """For each column of a value by material, its values on the fields' components."""
        places = tuple(
            slice(0, n) if a in self.axes else slice(self.plane, self.plane + 1)
            for a, n in enumerate(self.shape)
        )
        order = [
            0,
            *(1 + a for a in self.axes),
            *([] if self.flat_axis is None else [1 + self.flat_axis]),
        ]
        arrays = [
            np.empty((len(fields), *(it.stop - it.start for it in places)), dtype) for _ in columns
        ]
        for index, field in enumerate(fields if columns else ()):
            for part, materials, is_smoothed, around in self.geometry.sample(field, places):
                numbers = materials.astype(np.intp)
                for array, column in zip(arrays, columns, strict=True):
                    column.astype(dtype).take(numbers, out=array[index, part], mode="clip")
                    array[index, part][is_smoothed] = self._mean([column[it] for it in around])
        shape = (len(fields), *(self.shape[a] for a in self.axes))
        return [np.ascontiguousarray(it.transpose(order)).reshape(shape) for it in arrays]

    def _mean(self, values: list[HostArray]) -> HostArray:
        if len(values) == 4:
            return np.asarray(((values[0] + values[1]) + (values[2] + values[3])) / 4)
        a, b = values
        return np.asarray(2 * a * b / np.maximum(a + b, 1e-300) if self._harmonic else (a + b) / 2)

    def rasterize(
        self, electric: Sequence[int], magnetic: Sequence[int], dt: float, dtype: DType
    ) -> dict[str, Any]:
        """The solver's arrays of materials, for these fields. Those that change nothing are left
        out."""
        table = tabulate(self.geometry.materials, self.geometry.used, dt)
        eps_r, sigma, *strengths = self._values(
            electric, [table.eps_r, table.sigma, *table.strengths], dtype
        )
        found = {
            "eps_r": eps_r,
            "sigma": sigma,
            "debye": list(zip(strengths, table.times, strict=True)),
        }
        if np.isinf(table.sigma).any():
            conductors = found["conductors"] = np.isinf(sigma)
            np.copyto(sigma, 0, where=conductors)
        columns = {"mu_r": table.mu_r, "sigma_m": table.sigma_m}
        columns = {name: it for name, it in columns.items() if (it != it[0]).any()}
        return found | dict(
            zip(columns, self._values(magnetic, [*columns.values()], dtype), strict=True)
        )

    def section(self, normal: int, at: int) -> tuple[HostArray, HostArray]:
        """The permittivity of the cells at an index along an axis, and which have a conducting edge
        at their low corner."""
        eps_r = np.array([it.eps_r for it in self.geometry.materials])
        conducts = np.array([it.sigma == math.inf for it in self.geometry.materials])
        places = tuple(
            slice(at, at + 1) if a == normal else slice(0, n) for a, n in enumerate(self.shape)
        )
        conductors = np.zeros(self.geometry.cells[places].shape, bool)
        for field in range(3):
            for part, materials, _, _ in self.geometry.sample(field, places):
                conductors[part] |= conducts[materials]
        return eps_r[self.geometry.cells[places].squeeze(normal)], conductors.squeeze(normal)


def _radius(value: float) -> float:
    if not 0 < value < 1e100:
        raise ValueError(f"the radius is {value}, but must be positive and finite")
    return float(value)


def _thickened(low: Cell, high: Cell) -> Region:
    return _shapes.box(low, tuple(max(b, a + 1) for a, b in zip(low, high, strict=True)))
