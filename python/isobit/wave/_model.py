"""A radar model in metres and seconds, built by gprMax's rules. docs/gpr.md is the manual."""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from isobit._arrays import choice, integer, number, real_dtype
from isobit._types import HostArray
from isobit.wave._extras import plot_model
from isobit.wave._scene import Point, Scene
from isobit.wave._shapes import Cell
from isobit.wave._structs import Layer, field_names
from isobit.wave._waveforms import SampledWaveform, Waveform

LIGHT_SPEED, IMPEDANCE = 299792458.0, 376.730313668
MAX_ITERATIONS = 10**7
FIELDS = ("ex", "ey", "ez", "hx", "hy", "hz")

_STENCIL_SUMS = {2: 1, 4: 7 / 6, 6: 149 / 120, 8: 2161 / 1680}

Shots = int | Iterable[int]


class Source(NamedTuple):
    """`resistance` is 0 for a dipole."""

    cell: Cell
    field: str
    waveform: Waveform | SampledWaveform
    start: float
    stop: float
    resistance: float


class Receiver(NamedTuple):
    cell: Cell
    field: str


class Model(Scene):
    """Free space of some `size`, to put materials, sources and receivers in.

    - `size`: two lengths for a 2-D model, or three. With `inf` or one cell along an axis, the model
      is 2-D and uniform along that.
    - `spacing`: one, or one for each length.
    - `time_window`: in seconds; or give `iterations`, which counts the sample at time 0.
    - `mode`: in 2-D, "TM" (the default) or "TE".
    - `pml`: the cells that the absorbing layer takes, inside the model: one width, or one for low
      x, high x, low y and so on.
    - `stability`: the time step `dt`, over the largest that is stable in free space at this
      `order`.
    - `magnetic_mean`: "harmonic" or "arithmetic", for smoothing `mu_r` and `sigma_m`.
    - `smooth_dispersive`: whether materials with Debye poles are smoothed.
    """

    def __init__(
        self,
        size: Point,
        spacing: float | Sequence[float],
        time_window: float | None = None,
        *,
        iterations: int | None = None,
        mode: str | None = None,
        pml: int | Sequence[int] = 10,
        stability: float = 1.0,
        order: int = 2,
        magnetic_mean: str = "harmonic",
        smooth_dispersive: bool = False,
    ) -> None:
        super().__init__(size, spacing, mode, magnetic_mean, smooth_dispersive)
        if order not in _STENCIL_SUMS or not 0 < stability <= 1:
            raise ValueError(
                f"order is {order} and stability {stability}, but they must be 2, 4, 6 or 8, and "
                "above 0 and at most 1"
            )
        self.order = order
        squares = sum(1 / (self.spacing[a] * self.spacing[a]) for a in sorted(self.axes))
        limit = 1 / (LIGHT_SPEED * math.sqrt(squares)) / _STENCIL_SUMS[order]
        # gprMax cuts it off after 27 decimals, and merges only files whose steps are equal.
        self.dt: float = float(Fraction(math.floor(Fraction(limit) * 10**27), 10**27)) * stability
        self._set_duration(time_window, iterations)
        self._set_layers(pml, len(size))
        self.sources: list[Source] = []
        self.receivers: list[Receiver] = []
        self.source_step: Cell = (0, 0, 0)
        self.receiver_step: Cell = (0, 0, 0)

    def _set_duration(self, time_window: float | None, iterations: int | None) -> None:
        if (time_window is None) == (iterations is None):
            raise TypeError("give either time_window or iterations")
        if time_window is None:
            steps: float = integer(iterations, "iterations") - 1
            self.time_window = steps * self.dt
        else:
            self.time_window = number(time_window, "time_window")
            steps = self.time_window / self.dt if self.dt else math.inf
        if not 0 < steps < MAX_ITERATIONS:
            raise ValueError(
                f"the time window has {steps:.6g} steps of {self.dt:.3g} s, but must have from 1 "
                f"to {MAX_ITERATIONS:,}"
            )
        self.iterations = math.ceil(steps) + 1

    def _set_layers(self, pml: int | Sequence[int], axes: int) -> None:
        widths = [
            integer(it, "a pml width")
            for it in (pml if isinstance(pml, Iterable) else [pml] * 2 * axes)
        ]
        if len(widths) != 2 * axes or min(widths) < 0:
            raise ValueError(f"pml is {pml}, but must be one width or {2 * axes}, and not negative")
        self.pml = [
            (widths[2 * a], widths[2 * a + 1]) if a in self.axes else (0, 0) for a in range(3)
        ]
        for axis, (low, high), count in zip("xyz", self.pml, self.shape, strict=True):
            if low + high >= count:
                raise ValueError(
                    f"the absorbing layers take {low + high} cells along {axis}, and the model has "
                    f"only {count}"
                )

    @property
    def fields(self) -> tuple[str, ...]:
        """The components that the model has."""
        ours = {solvers: it for it in FIELDS if (solvers := self.solver_field(it))}
        return tuple(
            sorted(ours[it] for half in field_names(len(self.axes), self.mode) for it in half)
        )

    def solver_field(self, field: str) -> str:
        """The solver's name for a component. Its 2-D models are uniform along z, so the axes are
        turned."""
        return field[0] + "xyz"[("xyz".index(field[1]) - self.axes[0]) % 3]

    def _field(self, name: str) -> str:
        return choice({it: it for it in self.fields}, name, "the field")

    def place_of(self, point: Point) -> Cell:
        """The node nearest to a point, which must lie in the model, and in 2-D on its plane."""
        cell = self.cell_of(point, inside=True)
        if self.flat_axis is not None and cell[self.flat_axis] != self.plane:
            raise ValueError(
                f"the point is off the model's plane: its {'xyz'[self.flat_axis]} must be "
                f"{self.plane * self.spacing[self.flat_axis]:g} or inf"
            )
        return cell

    def _add_source(
        self,
        point: Point,
        field: str,
        waveform: Waveform | SampledWaveform,
        start: float,
        stop: float,
        resistance: float = 0,
    ) -> None:
        if not isinstance(waveform, Waveform | SampledWaveform):
            raise TypeError(
                f"waveform must be a Waveform or a SampledWaveform, not {type(waveform).__name__}"
            )
        if not 0 <= start < stop:
            raise ValueError(
                f"the source starts at {start} s and stops at {stop} s, but these must be in order "
                "from 0"
            )
        self.sources.append(
            Source(self.place_of(point), self._field(field), waveform, start, stop, resistance)
        )

    def hertzian_dipole(
        self,
        point: Point,
        axis: str,
        waveform: Waveform | SampledWaveform,
        start: float = 0.0,
        stop: float = math.inf,
    ) -> None:
        """Adds a current in amperes, one cell long. The waveform begins at `start`."""
        self._add_source(point, f"e{axis}", waveform, start, stop)

    def magnetic_dipole(
        self,
        point: Point,
        axis: str,
        waveform: Waveform | SampledWaveform,
        start: float = 0.0,
        stop: float = math.inf,
    ) -> None:
        """Adds a magnetic dipole. The waveform is its moment, in volt metres."""
        self._add_source(point, f"h{axis}", waveform, start, stop)

    def voltage_source(
        self,
        point: Point,
        axis: str,
        resistance: float,
        waveform: Waveform | SampledWaveform,
        start: float = 0.0,
        stop: float = math.inf,
    ) -> None:
        """Adds a source of volts behind a resistance in ohms, across one edge. As in gprMax, steps
        do not move it."""
        if not 0 < resistance < math.inf:
            raise ValueError(
                f"the resistance is {resistance}, but must be positive: there are no hard sources, "
                "so give a small one, such as 0.001"
            )
        self._add_source(point, f"e{axis}", waveform, start, stop, resistance)

    def receiver(self, point: Point, field: str = "ez") -> None:
        """Adds a trace of one component."""
        self.receivers.append(Receiver(self.place_of(point), self._field(field)))

    def steps(self, sources: Point | None = None, receivers: Point | None = None) -> None:
        """How far the dipoles, and the receivers, move from one shot to the next."""
        for name, step in (("source_step", sources), ("receiver_step", receivers)):
            cells = (0, 0, 0) if step is None else self.cells_in(step)
            if self.flat_axis is not None and cells[self.flat_axis]:
                raise ValueError("a step would leave the model's plane")
            setattr(self, name, cells)

    def cells_at(self, shots: Shots = 1) -> tuple[HostArray, HostArray]:
        """The cells of the sources, and of the receivers: [shots, points, 3]. `shots` is a count,
        or a list of shots' numbers from 0."""
        numbers = np.array(
            shots if isinstance(shots, Iterable) else range(integer(shots, "shots", 0)), np.int64
        )
        moves = [not it.resistance for it in self.sources], [True] * len(self.receivers)
        found = []
        both: tuple[Sequence[Source | Receiver], ...] = self.sources, self.receivers
        for name, points, step, moving in zip(
            ("source", "receiver"),
            both,
            (self.source_step, self.receiver_step),
            moves,
            strict=True,
        ):
            cells = np.array([it.cell for it in points], np.int64).reshape(-1, 3)
            cells = cells + numbers[:, None, None] * np.outer(moving, step).astype(np.int64)
            last = np.subtract(self.shape, name == "source")
            for shot, point in np.argwhere(((cells < 0) | (cells > last)).any(axis=2))[:1]:
                raise ValueError(
                    f"{name} {point + 1} is outside the model in shot {numbers[shot] + 1}"
                )
            found.append(cells)
        return found[0], found[1]

    def _currents(self, source: Source) -> HostArray:
        """Per metre of depth in 2-D, where gprMax's source is one cell deep."""
        times = np.arange(self.iterations - 1) * self.dt
        late = 0 if source.field[0] == "h" else self.dt / 2
        values = source.waveform.at(times - source.start + late, self.dt)
        values = np.where((times >= source.start) & (times <= source.stop), values, 0)
        axis = "xyz".index(source.field[1])
        if source.field[0] == "h":
            values /= self.spacing[axis]
        if self.flat_axis is not None and (axis == self.flat_axis) == bool(source.resistance):
            values /= self.spacing[self.flat_axis]
        return values

    def _resistance(self, source: Source) -> float:
        if self.flat_axis is None:
            return source.resistance
        depth = self.spacing[self.flat_axis]
        return source.resistance / depth if self.mode == "TM" else source.resistance * depth

    def _layer(self, axis: int, high: bool) -> Layer:
        """Matched to the mean material of its innermost cells."""
        width = self.pml[axis][high]
        if not width:
            return Layer(0)
        counts = np.bincount(self.geometry.cells.take(-width if high else width - 1, axis).ravel())
        found = [(int(counts[it]), self.geometry.materials[it]) for it in np.flatnonzero(counts)]
        eps_r = math.fsum(count * it.eps_r for count, it in found) / int(counts.sum())
        mu_r = math.fsum(count * it.mu_r for count, it in found) / int(counts.sum())
        return Layer(width, 4 / (IMPEDANCE * self.spacing[axis] * math.sqrt(eps_r * mu_r)), 1.0)

    def materials(self, dtype: DTypeLike = np.float32) -> dict[str, Any]:
        """The arguments of `simulate` that describe the grid and its materials. Each array has the
        components along its first axis, and then `axes`."""
        halves = [[it for it in self.fields if it[0] == half] for half in "eh"]
        fields = [
            [FIELDS.index(it) for it in sorted(half, key=self.solver_field)] for half in halves
        ]
        return self.rasterize(fields[0], fields[1], self.dt, real_dtype(dtype, "maxwell_tm")) | {
            "spacing": tuple(self.spacing[a] for a in self.axes),
            "dt": self.dt,
            "order": self.order,
            "mode": self.mode,
            "pml": tuple(self._layer(a, high) for a in self.axes for high in (False, True)),
            "per_component": True,
            "layers_inside": True,
        }

    def survey(self, shots: Shots = 1) -> dict[str, Any]:
        """The other arguments: the sources and receivers of these shots. A trace's first sample is
        at `dt`, or for H at half that."""
        sources, receivers = (it[..., self.axes] for it in self.cells_at(shots))
        fields = np.tile(
            np.array([self.solver_field(it.field) for it in self.receivers], object),
            (len(receivers), 1),
        )
        # The far walls lie past the arrays. Like them, E at the origin is always zero.
        on_wall = (receivers == np.take(self.shape, self.axes)).any(axis=2)
        receivers[on_wall], fields[on_wall] = 0, self.solver_field(self.fields[0])
        currents = np.array([self._currents(it) for it in self.sources]).reshape(
            -1, self.iterations - 1
        )
        resistances = [self._resistance(it) for it in self.sources]
        return {
            "sources": sources,
            "source_components": [self.solver_field(it.field) for it in self.sources],
            "currents": np.broadcast_to(currents, (len(sources), *currents.shape)),
            "resistances": resistances if any(resistances) else None,
            "receivers": receivers,
            "receiver_components": fields,
        }

    def arguments(self, shots: Shots = 1, dtype: DTypeLike = np.float32) -> dict[str, Any]:
        """All the arguments of `simulate`, `linearize` or `Problem`."""
        return self.materials(dtype) | self.survey(shots)

    def plot(self, shots: Shots = 1, *, across: str | None = None, **options: Any) -> Any:
        """Draws the permittivity, the conductors and the survey, and returns the axes. A 3-D model
        is cut `across` "x", "y" (the default) or "z", through its first source. `options` go to
        `plot_model`."""
        normal = self.flat_axis
        if normal is None:
            normal = choice({"x": 0, "y": 1, "z": 2}, across or "y", "across")
        sources, receivers = self.cells_at(shots)
        at = int(sources[0, 0, normal]) if sources.size else self.shape[normal] // 2
        shown = [a for a in range(3) if a != normal]
        eps_r, conductors = self.section(normal, at)
        spacing = [self.spacing[a] for a in shown]
        extent = [it for a in shown for it in (0, self.shape[a] * self.spacing[a])]
        defaults: dict[str, Any] = {
            "extent": extent,
            "axis_names": ["xyz"[a] for a in shown],
            "conductors": conductors,
        }
        return plot_model(
            eps_r,
            spacing,
            sources=sources[..., shown],
            receivers=receivers[..., shown],
            **defaults | options,
        )
