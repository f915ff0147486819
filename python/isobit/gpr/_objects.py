"""#geometry_objects_read: an HDF5 file of materials' numbers, and a file of those materials."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from isobit._imports import require
from isobit._types import HostArray
from isobit.gpr._definitions import MATERIAL_COMMANDS, read_materials
from isobit.gpr._lines import Command, InputError, read_commands, read_text, reals, yes
from isobit.wave import Model
from isobit.wave._geometry import PINS, window
from isobit.wave._materials import BUILT_IN, Material
from isobit.wave._shapes import Cell, Region

Entries = list[tuple[str, Material, bool]]  # a name, a material, and whether it may be smoothed


def _listed_materials(path: Path, inputs: set[Path]) -> Entries:
    """Version 3 has them as commands, in the order of their numbers."""
    commands = read_commands(path, MATERIAL_COMMANDS, inputs)
    for command in commands:
        if command.name not in MATERIAL_COMMANDS:
            raise InputError(f"{command}: a geometry's materials can have Debye poles only")
    return [
        (name, BUILT_IN.get(name, it), True) for name, (_, it) in read_materials(commands).items()
    ]


def _pole(model: str, pole: dict[str, Any]) -> tuple[float, float]:
    if model == "debye":
        return pole["relative_permittivity_difference"], pole["relaxation_time_s"]
    if model != "general" or pole["w_per_s"][1] or pole["q_per_s"][1] or pole["q_per_s"][0] >= 0:
        raise ValueError(f"a material has {model} poles, and isobit has Debye's only")
    return -pole["w_per_s"][0] / pole["q_per_s"][0], -1 / pole["q_per_s"][0]


def _database_material(key: str, entry: dict[str, Any]) -> tuple[str, Material, bool]:
    name, base = entry.get("name", key), entry.get("base", {})
    if {"surface_impedance_model", "impedance_private_role"} & entry.get("metadata", {}).keys():
        raise ValueError(f"the material {name!r} is a surface impedance, which isobit lacks")
    if entry["model"] == "builtin":
        return name, BUILT_IN[entry["builtin"]], True
    material = Material(
        float(base["relative_permittivity"]),
        float(base.get("electric_conductivity_s_per_m", 0))
        + entry.get("inclusive_conductivity_s_per_m", 0),
        float(base.get("relative_permeability", 1)),
        float(base.get("magnetic_conductivity_s_per_m", 0)),
        [_pole(entry["model"], it) for it in entry.get("poles", ())],
    )
    return name, material, entry.get("averagable", True)


def _database_materials(path: Path, file: Any) -> Entries:
    """Version 4 has them in JSON, by the geometry's keys."""
    if "material_keys" not in file:
        raise ValueError("the geometry has no material_keys: name its .txt file of materials")
    try:
        entries = json.loads(read_text(path))["materials"]
        return [_database_material(key, entries[key]) for key in file["material_keys"].asstr()]
    except (
        KeyError,
        TypeError,
        AttributeError,
        IndexError,
        RecursionError,
        json.JSONDecodeError,
    ) as error:
        raise ValueError(f"{path} is not the geometry's material database: {error!r}") from None


class _Placement:
    """The part of a geometry that falls in the model. Along a 2-D model's uniform axis, one layer
    of the file stands for all."""

    def __init__(self, model: Model, corner: Cell, shape: Sequence[int]) -> None:
        self.corner, self.flat_axis, self.depth = corner, model.flat_axis, model.plane + 1
        self.low = tuple(max(it, 0) for it in corner)
        high = np.minimum(np.add(corner, shape), model.shape)
        if self.flat_axis is not None and shape[self.flat_axis] != self.depth:
            high[self.flat_axis] = self.depth
        self.shape = tuple((high - self.low).tolist())
        if min(self.shape) < 1:
            raise ValueError("the geometry lies outside the model")

    def read(self, dataset: Any, *first: int, edges: bool = False) -> HostArray:
        """With `edges`, up to the high faces, as far as the file has them."""
        spans = list(window(np.subtract(self.low, self.corner), np.add(self.shape, edges)))
        axis = self.flat_axis
        if axis is None or dataset.shape[axis - 3] == self.depth + edges:
            return np.asarray(dataset[(*first, *spans)])
        layer = int(edges and dataset.shape[axis - 3] == 3)
        spans[axis] = slice(layer, layer + 1)
        return np.repeat(dataset[(*first, *spans)], self.shape[axis] + edges, axis)


def _renumbered(found: HostArray, numbers: HostArray) -> tuple[HostArray, HostArray]:
    """The model's numbers, and where there is one: -1 leaves what was there."""
    if found.dtype.kind not in "iu" or found.min() < -1 or found.max() >= len(numbers):
        raise ValueError(f"the geometry's materials must be integers from -1 to {len(numbers) - 1}")
    return numbers[found], found >= 0


def _copy_components(model: Model, file: Any, place: _Placement, numbers: HostArray) -> None:
    geometry = model.geometry
    cells, present = _renumbered(place.read(file["data"]), numbers)
    np.copyto(geometry.cells[window(place.low, place.shape)], cells, "unsafe", present)
    holds = geometry.holds(place.low, place.shape)
    for field in range(6):
        pinned, present = _renumbered(place.read(file["ID"], field, edges=True), numbers)
        np.copyto(
            geometry.pinned[field][window(place.low, pinned.shape)], pinned, "unsafe", present
        )
        present = np.pad(present, (0, 1), "edge")
        for bit, (pins_field, offset) in enumerate(PINS):
            if pins_field == field:
                is_held = place.read(file["rigidH" if field >= 3 else "rigidE"], bit % 12) != 0
                mark = np.uint32(1 << bit)
                np.copyto(
                    holds,
                    holds & ~mark | is_held * mark,
                    where=present[window(offset, place.shape)],
                )


def _fill_cells(
    model: Model, found: HostArray, low: Cell, numbers: HostArray, entries: Entries, smooth: bool
) -> None:
    cells, present = _renumbered(found, numbers)
    is_smoothed = np.array([smooth and may and model.is_smoothed(it) for _, it, may in entries])[
        found
    ]
    conducts = np.array([it.sigma == np.inf for _, it, _ in entries])[found]
    model.geometry.fill_smoothly(Region(low, present & is_smoothed), cells)
    model.geometry.fill_sharply(
        Region(low, present & ~is_smoothed), cells, [cells] * 3, [conducts] * 3
    )


def read_objects(model: Model, command: Command) -> None:
    words = command.words(5, 6)
    path, smooth = command.file(words[3]), len(words) == 6 and yes(words[5])
    with require("h5py", "gpr").File(path, "r") as file:
        spacing = np.asarray(file.attrs.get("dx_dy_dz", ()))
        if (
            spacing.shape != (3,)
            or spacing.dtype.kind not in "fiu"
            or not np.allclose(spacing, model.spacing, 1e-6, 0)
        ):
            raise ValueError(
                f"the geometry's dx_dy_dz is {spacing}, but the model's {model.spacing}"
            )
        ranks = [getattr(file.get(name), "ndim", 0) for name in ("data", "ID", "rigidE", "rigidH")]
        if ranks[0] != 3:
            raise ValueError(f"{path} has no /data with three axes")
        if words[4].lower().endswith(".txt"):
            entries = _listed_materials(command.file(words[4]), command.inputs)
        else:
            database = path.parent / f"{words[4].removesuffix('.json')}.json"
            command.inputs.add(database.absolute())
            entries = _database_materials(database, file)
        numbers = np.array(
            [model.geometry.add_material(name, it) for name, it, _ in entries], np.uint32
        )
        model.geometry.used.update(numbers.tolist())
        place = _Placement(model, model.cell_of(reals(words[:3]), 0), file["data"].shape)
        if ranks[1:] != [4, 4, 4]:
            _fill_cells(model, place.read(file["data"]), place.low, numbers, entries, smooth)
        elif [len(file[it]) for it in ("ID", "rigidE", "rigidH")] == [6, 12, 6]:
            _copy_components(model, file, place, numbers)
        else:
            raise ValueError(f"{path} must have 6 arrays in /ID, 12 in /rigidE and 6 in /rigidH")
