"""Snapshots and geometry views, as VTKHDF files for ParaView."""

import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from isobit._imports import require
from isobit._types import HostArray
from isobit.gpr._job import Job, View
from isobit.gpr._output import new_hdf5
from isobit.wave import Model
from isobit.wave._geometry import window
from isobit.wave._model import FIELDS

_VTK_LINE = 3


def _frame(model: Model, view: View) -> tuple[HostArray, HostArray]:
    """Its origin and its spacing. A TE model's fields lie between its two cells."""
    low = [at - model.plane / 2 * (axis == model.flat_axis) for axis, at in enumerate(view.low)]
    return np.multiply(low, model.spacing), np.multiply(view.step, model.spacing)


def _start_vtk(file: Any, kind: bytes) -> Any:
    root = file.create_group("VTKHDF")
    root.attrs.update(Version=(2, 2), Type=np.bytes_(kind))
    return root


def _add_image(file: Any, model: Model, view: View, arrays: Mapping[str, HostArray]) -> Any:
    root, (origin, spacing) = _start_vtk(file, b"ImageData"), _frame(model, view)
    extent = [it for count in next(iter(arrays.values())).shape for it in (0, count)]
    root.attrs.update(
        WholeExtent=extent, Origin=origin, Spacing=spacing, Direction=np.eye(3).ravel()
    )
    root.create_group("CellData").update({name: it.T for name, it in arrays.items()})
    return root


def _at_centres(
    model: Model, view: View, field: str, values: HostArray | None, dtype: Any
) -> HostArray:
    """The solver's array of a component, interpolated to the centres of the view's cells."""
    corners = [np.arange(*it) for it in zip(view.low, view.high, view.step, strict=True)]
    if values is None:
        return np.zeros([len(it) for it in corners], dtype)
    order = [*model.axes, *([] if model.flat_axis is None else [model.flat_axis])]
    values = np.atleast_3d(values).transpose(np.argsort(order))
    for axis in model.axes:
        is_between = (field[1] == "xyz"[axis]) == (field[0] == "e")
        halves = 2 * corners[axis] + view.step[axis] - is_between
        sides = []
        for places in (halves // 2, (halves + 1) // 2):
            sides.append(values.take(places, axis, mode="clip"))
            np.moveaxis(sides[-1], axis, 0)[places >= model.shape[axis]] = 0  # the far wall
        values = (sides[0] + sides[1]) / 2
    return values


def write_snapshot(
    folder: Path,
    model: Model,
    iteration: int,
    view: View,
    fields: Mapping[str, HostArray],
    dtype: Any,
) -> None:
    """Components that are not among the `fields` are zero."""
    arrays = {it.title(): _at_centres(model, view, it, fields.get(it), dtype) for it in FIELDS}
    times = {
        "iteration": iteration,
        "time": iteration * model.dt,
        "magnetic_time": (iteration - 0.5) * model.dt,
    }
    with new_hdf5(folder / view.name, times) as file:
        if view.name.endswith(".vtkhdf"):
            _add_image(file, model, view, arrays)
            return
        origin, spacing = _frame(model, view)
        file.attrs.update(nx_ny_nz=arrays["Ex"].shape, dx_dy_dz=spacing, origin=origin)
        file.update(arrays)


def _add_edges(file: Any, model: Model, view: View) -> Any:
    """Each cell's three edges from its low corner. A smoothed edge's material comes after the
    rest."""
    shape = np.subtract(view.high, view.low)
    places, smoothed = window(view.low, shape), len(model.geometry.materials)
    materials = np.empty((3, *shape), np.uint32)
    for axis in range(3):
        for part, numbers, is_smoothed, _ in model.geometry.sample(axis, places):
            materials[axis, part] = np.where(is_smoothed, np.uint32(smoothed), numbers)
    nodes = np.arange(np.prod(shape + 1)).reshape(shape + 1)
    ends = [
        np.stack([nodes[window((0, 0, 0), shape, it)] for it in ((0, 0, 0), along)], -1)
        for along in np.eye(3, dtype=int)
    ]
    points = (np.indices(nodes.shape).reshape(3, -1).T + view.low) * model.spacing
    root, count = _start_vtk(file, b"UnstructuredGrid"), materials.size
    root.update(
        NumberOfPoints=[len(points)], NumberOfCells=[count], NumberOfConnectivityIds=[2 * count]
    )
    root.update(
        Points=points.astype(np.float32),
        Connectivity=np.ravel(ends),
        Offsets=2 * np.arange(count + 1),
        Types=np.full(count, _VTK_LINE, np.uint8),
    )
    root["CellData/Material"] = materials.ravel()
    return root


def write_geometry_view(job: Job, of_edges: bool, view: View) -> Path:
    model, path = job.model, job.folder / view.name
    with new_hdf5(path, {}) as file:
        if of_edges:
            root = _add_edges(file, model, view)
        else:
            cells = model.geometry.cells[
                tuple(itertools.starmap(slice, zip(view.low, view.high, view.step, strict=True)))
            ]
            root = _add_image(file, model, view, {"Material": cells.astype(np.uint32)})
        names = [
            it.encode("ascii", "backslashreplace") for it in (*model.geometry.names, "smoothed")
        ]
        root.create_dataset(
            "FieldData/material_ids", data=names, dtype=require("h5py", "gpr").string_dtype("ascii")
        )
    return path
