"""Builds the model that an input file describes."""

import difflib
import itertools
import math
import os
import warnings
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from isobit._arrays import choice
from isobit._warnings import warn_caller
from isobit.gpr._definitions import MATERIAL_COMMANDS, Waveforms, read_materials, read_waveforms
from isobit.gpr._job import Job, Probe, View
from isobit.gpr._lines import (
    Command,
    InputError,
    InputWarning,
    is_count,
    read_commands,
    real,
    reals,
    whole,
    yes,
)
from isobit.gpr._objects import read_objects
from isobit.wave import Model
from isobit.wave._model import FIELDS, Receiver
from isobit.wave._scene import Names
from isobit.wave._shapes import Cell, nearest_cell

MAX_RECEIVERS = 100_000

_Owners = dict[tuple[str, Path], Command]  # of each kind of view's files

_ESSENTIAL = "domain", "dx_dy_dz", "time_window"
_SETTINGS = (
    *_ESSENTIAL,
    "title",
    "output_dir",
    "domain_mode",
    "pml_cells",
    "pml_formulation",
    "time_step_stability_factor",
    "magnetic_averaging",
    "dispersive_averaging",
    "src_steps",
    "rx_steps",
)
_SOURCES = "voltage_source", "hertzian_dipole", "magnetic_dipole"  # in the order of the output
_WAVEFORMS = "waveform", "excitation_file"
_IRRELEVANT = "messages", "num_threads", "omp_threads", "material_density"
# These cannot change a field, but ask for results that isobit does not give.
_OTHER_OUTPUTS = "geometry_objects_write", "sar", "radiometry", "ntff_", "ksir_"
_BUILT_BY_GPRMAX = (
    "cone",
    "cylindrical_sector",
    "ellipsoid",
    "helix",
    "magnetic_edge",
    "fractal_box",
    "soil_peplinski",
    "add_grass",
    "add_surface_roughness",
    "add_surface_water",
    "material_range",
    "material_list",
    "material_crim",
    "material_from_database",
)


def _names(words: list[str]) -> Names:
    return words[0] if len(words) == 1 else words


def _solid(
    method: Callable[..., None], points: int, lengths: int
) -> Callable[[Model, Command], None]:
    """So many points and lengths, then a material and perhaps whether to smooth, or three."""

    def add(model: Model, command: Command) -> None:
        count = 3 * points + lengths
        words = command.words(count + 1, count + 2, count + 3)
        values, names = reals(words[:count]), words[count:]
        smooth = yes(names.pop()) if len(names) == 2 else True
        places = [values[at : at + 3] for at in range(0, 3 * points, 3)]
        method(model, *places, *values[3 * points :], _names(names), smooth)

    return add


def _plate(model: Model, command: Command) -> None:
    words = command.words(7, 8)
    model.plate(reals(words[:3]), reals(words[3:6]), _names(words[6:]))


def _edge(model: Model, command: Command) -> None:
    words = command.words(7)
    model.edge(reals(words[:3]), reals(words[3:6]), words[6])


_SHAPES = {
    "box": _solid(Model.box, 2, 0),
    "cylinder": _solid(Model.cylinder, 2, 1),
    "sphere": _solid(Model.sphere, 1, 1),
    "triangle": _solid(Model.triangle, 3, 1),
    "plate": _plate,
    "edge": _edge,
    "geometry_objects_read": read_objects,
}
_KNOWN = {
    *_SETTINGS,
    *_SOURCES,
    *_WAVEFORMS,
    *MATERIAL_COMMANDS,
    *_SHAPES,
    *_IRRELEVANT,
    "rx",
    "rx_array",
    "snapshot",
    "geometry_view",
}


def _check_name(command: Command) -> None:
    if command.name.startswith(_OTHER_OUTPUTS):
        warn_caller(f"{command} changes no field, and its output is not written", InputWarning)
    elif command.name in _BUILT_BY_GPRMAX:
        raise InputError(
            f"{command} is not supported: have gprMax build that part once, with "
            "#geometry_objects_write and --geometry-only, and use #geometry_objects_read"
        )
    elif command.name not in _KNOWN:
        nearest = difflib.get_close_matches(command.name, _KNOWN, n=1, cutoff=0.8)
        hint = f": the nearest supported command is #{nearest[0]}" if nearest else ""
        raise InputError(f"{command} is not supported, and might change the fields{hint}")


def _duration(command: Command) -> dict[str, Any]:
    (word,) = command.words(1)
    return {"iterations": whole(word)} if is_count(word) else {"time_window": real(word)}


def _layers(command: Command) -> dict[str, Any]:
    """The file has the three low sides first."""
    widths = [whole(word) for word in command.words(1, 6)]
    return {"pml": widths[0] if len(widths) == 1 else [widths[it] for it in (0, 3, 1, 4, 2, 5)]}


def _formulation(command: Command) -> dict[str, Any]:
    """The two are the same layer while there is no #pml_cfs."""
    return choice({"horipml": {}, "mripml": {}}, command.words(1)[0], "the formulation")


_OPTIONS: dict[str, Callable[[Command], dict[str, Any]]] = {
    "domain": lambda it: {"size": reals(it.words(3))},
    "dx_dy_dz": lambda it: {"spacing": reals(it.words(3))},
    "time_window": _duration,
    "domain_mode": lambda it: {
        "mode": choice({"tm": "TM", "te": "TE", "3d": None}, it.text, "the mode")
    },
    "pml_cells": _layers,
    "pml_formulation": _formulation,
    "time_step_stability_factor": lambda it: {"stability": real(it.words(1)[0])},
    "magnetic_averaging": lambda it: {"magnetic_mean": it.text},
    "dispersive_averaging": lambda it: {"smooth_dispersive": yes(it.text)},
}


def _empty_model(settings: dict[str, Command], order: int) -> Model:
    options: dict[str, Any] = {}
    given = [it for it in settings.values() if it.name in _OPTIONS]
    for command in given:
        with command.blamed():
            options |= _OPTIONS[command.name](command)
    try:
        model = Model(**options, order=order)
    except (ValueError, MemoryError) as error:  # it may lie with any of them
        lines = ", ".join(f"#{it.name} (line {it.line})" for it in given if it.name != "domain")
        raise InputError(f"{settings['domain']}, with {lines}: {error}") from error
    steps = {}
    for name, key in (("src_steps", "sources"), ("rx_steps", "receivers")):
        if name in settings:
            with settings[name].blamed():
                steps[key] = reals(settings[name].words(3))
                model.steps(**steps)
    return model


def _add_source(model: Model, command: Command, waveforms: Waveforms) -> None:
    """A voltage source's last values describe its port's output, and change no field."""
    has_resistance = command.name == "voltage_source"
    axis, *words = command.words(6, 8, 9, 10, 11) if has_resistance else command.words(5, 7)
    values, (name, *times) = reals(words[: 3 + has_resistance]), words[3 + has_resistance :]
    if name not in waveforms:
        raise ValueError(f"there is no waveform named {name!r}")
    getattr(model, command.name)(values[:3], axis, *values[3:], waveforms[name], *reals(times[:2]))


class _Probes:
    """Adds the file's receivers to a job, with one trace for each component that they need."""

    def __init__(self, job: Job) -> None:
        self.job, self.fields = job, job.model.fields
        self.traces: dict[Receiver, int] = {}

    def _term(self, cell: Cell, field: str, factor: float = 1.0) -> list[tuple[int, float]]:
        if field not in self.fields:
            return []
        if (receiver := Receiver(cell, field)) not in self.traces:
            self.traces[receiver] = len(self.job.model.receivers)
            self.job.model.receivers.append(receiver)
        return [(self.traces[receiver], factor)]

    def _current(self, cell: Cell, axis: int) -> list[tuple[int, float]]:
        """The circulation of H round an edge, which gprMax takes as zero on a low wall."""
        terms = []
        turns = ((axis + 1) % 3, (axis + 2) % 3, 1), ((axis + 2) % 3, (axis + 1) % 3, -1)
        for along, across, sign in turns if all(cell[it[0]] for it in turns) else ():
            before = tuple(at - (a == across) for a, at in enumerate(cell))
            length = sign * self.job.model.spacing[along]
            terms += self._term(before, FIELDS[3 + along], length) + self._term(
                cell, FIELDS[3 + along], -length
            )
        return terms

    def add(self, cell: Cell, name: str | None = None, outputs: list[str] | None = None) -> None:
        known = {it: it for it in (*FIELDS, "ix", "iy", "iz")}
        wanted = sorted({choice(known, it, "an output") for it in outputs or FIELDS})
        terms = {
            it.title(): self._current(cell, "xyz".index(it[1]))
            if it[0] == "i"
            else self._term(cell, it)
            for it in wanted
        }
        self.job.probes.append(Probe(cell, name, terms))

    def add_one(self, command: Command) -> None:
        words = command.words()
        if len(words) < 3:
            raise ValueError("it takes three coordinates, and then perhaps a name and outputs")
        self.add(
            self.job.model.place_of(reals(words[:3])), words[3] if words[3:] else None, words[4:]
        )

    def add_array(self, command: Command) -> None:
        model, values = self.job.model, reals(command.words(9))
        low, high = (model.cell_of(values[3 * end : 3 * end + 3], end, True) for end in (0, 1))
        steps = model.cells_in(values[6:])
        spans = [range(a, b + 1, max(step, 1)) for a, b, step in zip(low, high, steps, strict=True)]
        if model.flat_axis is not None:
            spans[model.flat_axis] = range(model.plane, model.plane + 1)
        if min(steps) < 0 or not all(spans):
            raise ValueError(
                "its second corner must be above its first, and its steps not negative"
            )
        if len(self.job.probes) + math.prod(map(len, spans)) > MAX_RECEIVERS:
            raise ValueError(f"it takes the receivers past the limit of {MAX_RECEIVERS:,}")
        for cell in itertools.product(*spans):
            self.add(cell)


def _view(model: Model, words: list[str], name: str) -> View:
    values = reals(words[:9])
    low, high = (list(it) for it in model.corners(values[:3], values[3:6], 3, "view"))
    if model.flat_axis is not None:
        low[model.flat_axis], high[model.flat_axis] = model.plane, model.plane + 1
        values[6 + model.flat_axis] = model.spacing[model.flat_axis]
    step = model.cells_in(values[6:])
    if min(step) < 1:
        raise ValueError("its steps must be at least one cell")
    if Path(name).is_absolute() or ".." in Path(name).parts:
        raise ValueError(f"{name!r} must lie within the output's folder")
    return View(tuple(low), tuple(high), step, name)


def _claim(view: View, command: Command, owners: _Owners) -> View:
    first = owners.setdefault((command.name, Path(view.name)), command)
    if first is not command:
        raise ValueError(f"{view.name} is written already, by {first.path}:{first.line}")
    return view


def _add_snapshot(job: Job, command: Command, owners: _Owners) -> None:
    *words, time, name = command.words(11)
    iteration = whole(time) if is_count(time) else nearest_cell(real(time), job.model.dt)
    if not 0 <= iteration < job.model.iterations:
        raise ValueError(
            f"it is at iteration {iteration}, and those go from 0 to {job.model.iterations - 1}"
        )
    name += "" if name.endswith((".h5", ".vtkhdf")) else ".vtkhdf"
    job.snapshots.append((iteration, _claim(_view(job.model, words, name), command, owners)))


def _add_geometry_view(job: Job, command: Command, owners: _Owners) -> None:
    *words, name, kind = command.words(11)
    of_edges = choice({"n": False, "f": True}, kind, "the kind of view")
    view = _view(job.model, words, name.removesuffix(".vtkhdf") + ".vtkhdf")
    job.geometry_views.append((of_edges, _claim(view, command, owners)))


def _add_shape(model: Model, command: Command) -> None:
    with warnings.catch_warnings(record=True, action="always") as caught:
        _SHAPES[command.name](model, command)
    for warning in caught:
        warn_caller(f"{command}: {warning.message}", InputWarning)


def read(path: str | os.PathLike[str], *, order: int = 2) -> Job:
    """The job of an input file for gprMax 3 or 4. Its `model` is an `isobit.wave.Model`.

    Only at the default `order` of the stencil are the time step and the answers gprMax's.
    """
    path, by_name = Path(path), defaultdict(list)
    inputs = {path.absolute()}
    commands = read_commands(path, _KNOWN | {*_BUILT_BY_GPRMAX}, inputs)
    for command in commands:
        _check_name(command)
        by_name[command.name].append(command)
        if command.name in _SETTINGS and (first := by_name[command.name][0]) is not command:
            raise InputError(f"{command} is given already, at {first.path}:{first.line}")
    if missing := [f"#{name}" for name in _ESSENTIAL if not by_name[name]]:
        raise InputError(f"{path} has no {' and no '.join(missing)} at the start of a line")

    def named(*names: str) -> list[Command]:
        return [it for name in names for it in by_name[name]]

    settings = {it.name: it for it in named(*_SETTINGS)}
    model, texts = _empty_model(settings, order), {name: it.text for name, it in settings.items()}
    for name, (command, material) in read_materials(named(*MATERIAL_COMMANDS)).items():
        with command.blamed():
            model.material(name, **vars(material))
    job = Job(
        path, model, texts.get("title", ""), path.parent / texts.get("output_dir", ""), inputs
    )
    waveforms, probes = read_waveforms(named(*_WAVEFORMS)), _Probes(job)
    owners: _Owners = {}
    steps: list[tuple[list[Command], Callable[[Command], None]]] = [
        (named(*_SOURCES), lambda it: _add_source(model, it, waveforms)),
        (named("rx"), probes.add_one),
        (named("rx_array"), probes.add_array),
        (named("snapshot"), lambda it: _add_snapshot(job, it, owners)),
        (named("geometry_view"), lambda it: _add_geometry_view(job, it, owners)),
        ([it for it in commands if it.name in _SHAPES], lambda it: _add_shape(model, it)),
    ]
    for some, add in steps:
        for command in some:
            with command.blamed():
                add(command)
    return job
