"""A model with its survey, and the passes that keep nothing."""

import copy
import ctypes
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from isobit._abi.core import c_enum
from isobit._abi.wave import WaveDetails, WaveField, WaveForwardArgs, WaveParameters, WaveProblem
from isobit._arrays import (
    F32,
    F64,
    as_array,
    check_unmasked,
    choice,
    integer,
    number,
    options_of,
    real_dtype,
)
from isobit._executor import Executor, check_executor
from isobit._places import HOST, Place, layout_of, own_copy, place_of
from isobit._settings import long_call
from isobit._types import ArrayLike, HostArray, Integers, Placed, Shape
from isobit._warnings import warn_caller
from isobit.wave._parameters import ALWAYS, By, Gradient, new_gradient, parameters_struct, requested
from isobit.wave._shots import (
    by_shot,
    can_cut_state,
    cut_state,
    paste_state,
    spread_shots,
    sum_over_shots,
)
from isobit.wave._structs import (
    Components,
    Dense,
    Layer,
    LayerWarning,
    Pml,
    SamplingWarning,
    SourceWarning,
    dense,
    dense_on_host,
    field_names,
    indices,
    is_te,
    problem_struct,
    spacing_of,
    struct_of,
)

_FIELDS = options_of(WaveField)
_COMPONENTS = {**_FIELDS, **{axis: _FIELDS["e" + axis] for axis in "xyz"}}
_LOUD_ECHO = 3e-3


@dataclass(frozen=True)
class Result:
    """The result of `Problem.run`.

    `traces` is [shots, receivers, samples], and each of `snapshots` `[shots, snapshots, *cells]`.
    `state` is an array of bytes, which any machine can resume from.
    """

    traces: Placed
    snapshots: dict[str, Placed]
    state: Placed | None


def _points(value: ArrayLike, name: str, axes: int) -> Integers:
    points = indices(value, name)
    if points.ndim != 3 or points.shape[2] != axes:
        raise ValueError(f"{name} has shape {points.shape}, but must be [shots, points, {axes}]")
    return points


def _components(value: Components, name: str, shape: Shape) -> HostArray:
    check_unmasked(value, name)
    names = np.asarray(value, dtype=object)
    fields = np.array([choice(_COMPONENTS, it, name) for it in names.flat], np.int32)
    if names.shape not in ((), shape[1:], shape):
        raise ValueError(f"{name} has shape {names.shape}: give one name, {shape[1:]} or {shape}")
    return np.ascontiguousarray(np.broadcast_to(fields.reshape(names.shape), shape))


class Problem:
    """A model and a survey, checked. It refers to the arrays that needed no conversion.

    - `eps_r`, `sigma`, `mu_r`: [nx, ny] or [nx, ny, nz], in SI units; a number stands for a uniform
      `sigma` or `mu_r`.
    - `sources`, `receivers`: integer [shots, points, axes].
    - `currents`: [shots, sources, nt], in amperes.
    - `spacing`: in metres, one or one for each axis.
    - `pml`: a width, or for low x, high x, low y and so on a width or a `Layer`.
    - `conductors`: a mask of the perfectly conducting cells.
    - `debye`: pairs of a strength (a number, or one for each cell) and a relaxation time.
    - `average`: in 3-D, each E component takes the mean of the nodes at its ends, not the first.
    - `source_components`, `receiver_components`: "x", "y" or "z" for E, or "hx", "hy" or "hz"; one,
      [points] or [shots, points]. A source on H is a magnetic dipole, and its current in volts.
    - `substeps`: steps to a sample, or "auto" for the fewest that are stable.
    - `dtype`: by default float32 if `eps_r` is, and float64 otherwise.
    - `mode`: in 2-D, "TM" (the default) or "TE".
    - `per_component`: each material has a first axis for the components of E, or of H for `mu_r`
      and `sigma_m`.
    - `layers_inside`: the CPML takes the model's outermost cells, as in gprMax.
    - `sigma_m`: magnetic loss, in ohms a metre.
    - `resistances`: in ohms, one, [sources] or [shots, sources]. A source with one is a voltage
      source, and its current is in volts. 0 means none.

    If the materials or the currents are CUDA tensors, passes run on their GPU and leave their
    results there. `pml` and `substeps` hold what was derived: pass them on to keep them fixed.
    `max_dt` is the largest stable `dt` without substeps.
    """

    mode: str | None = None
    per_component = layers_inside = False

    def __init__(
        self,
        eps_r: ArrayLike,
        sigma: ArrayLike | None = None,
        *,
        spacing: float | Sequence[float],
        dt: float,
        sources: ArrayLike,
        currents: ArrayLike,
        receivers: ArrayLike,
        order: int = 2,
        pml: Pml = 10,
        mu_r: ArrayLike | None = None,
        conductors: ArrayLike | None = None,
        debye: Iterable[tuple[ArrayLike, float]] = (),
        average: bool = False,
        source_components: Components = "z",
        receiver_components: Components = "z",
        substeps: int | str = 1,
        dtype: DTypeLike | None = None,
        mode: str | None = None,
        per_component: bool = False,
        layers_inside: bool = False,
        sigma_m: ArrayLike | None = None,
        resistances: ArrayLike | None = None,
    ) -> None:
        cells = layout_of(eps_r, "eps_r")
        self.per_component, self.layers_inside = bool(per_component), bool(layers_inside)
        self.shape: Shape = cells.shape[self.per_component :]
        if len(self.shape) not in (2, 3):
            after = " after that of the components" if per_component else ""
            raise ValueError(f"eps_r has shape {cells.shape}, but must have 2 or 3 axes{after}")
        if mode is not None and len(self.shape) == 3:
            raise ValueError(f"mode is {mode!r}, but only a 2-D model has one")
        self.mode = mode
        natural = F32 if cells.dtype.type is np.float32 else F64
        self.dtype = natural if dtype is None else real_dtype(dtype, "maxwell_tm")
        self.spacing, self.dt = spacing_of(spacing, len(self.shape)), number(dt, "dt")
        self.order, self.average = order, bool(average)
        self._arrays: dict[str, Dense | None] = {
            "eps_r": self._cells(eps_r, "eps_r"),
            "sigma": self._cells(sigma, "sigma"),
            "mu_r": self._cells(mu_r, "mu_r"),
            "sigma_m": self._cells(sigma_m, "sigma_m"),
        }
        if conductors is not None:
            self._arrays["conductors"] = dense(
                conductors, "conductors", self._shape_of("conductors"), np.dtype(bool)
            )
        self._set_poles(list(debye))
        self._set_survey(sources, currents, receivers, source_components, receiver_components)
        if resistances is not None:
            self._arrays["source_resistances"] = _resistances(resistances, self.currents_shape[:2])
        self.pml, self.substeps = pml, substeps
        self._derive()

    def _shape_of(self, name: str) -> Shape:
        if name == "currents":
            return self.currents_shape
        if name == "debye":
            return (self._poles, *self._shape_of("eps_r"))
        components = field_names(len(self.shape), self.mode)[name in ("mu_r", "sigma_m")]
        return (len(components), *self.shape) if self.per_component else self.shape

    def _cells(self, value: ArrayLike | None, name: str) -> Dense | None:
        return None if value is None else dense(value, name, self._shape_of(name), self.dtype)

    def _strengths(self, strengths: Iterable[ArrayLike]) -> HostArray:
        name, shape = "a pole's strength", self._shape_of("eps_r")
        return np.array(
            [dense_on_host(it, name, shape, self.dtype) for it in strengths], self.dtype
        )

    def _set_poles(self, debye: list[tuple[ArrayLike, float]]) -> None:
        if not all(isinstance(pole, tuple | list) and len(pole) == 2 for pole in debye):
            raise TypeError("debye must be a list of (strength, time) pairs")
        self._poles = len(debye)
        self._arrays["pole_times"] = np.array([number(time, "a pole's time") for _, time in debye])
        self._arrays["pole_strengths"] = self._strengths(strength for strength, _ in debye)

    def _set_survey(
        self, sources: ArrayLike, currents: ArrayLike, receivers: ArrayLike, *components: Components
    ) -> None:
        sources = _points(sources, "sources", len(self.shape))
        receivers = _points(receivers, "receivers", len(self.shape))
        shape = layout_of(currents, "currents").shape
        if len(receivers) != len(sources):
            raise ValueError(f"sources has {len(sources)} shots, but receivers {len(receivers)}")
        if shape[:-1] != sources.shape[:2]:
            wanted = f"[{sources.shape[0]} shots, {sources.shape[1]} sources, nt]"
            raise ValueError(f"currents has shape {shape}, but must be {wanted}")
        self.currents_shape: Shape = shape
        self.traces_shape: Shape = (*receivers.shape[:2], shape[2])
        self._arrays.update(
            source_points=sources,
            receiver_points=receivers,
            source_fields=_components(components[0], "source_components", sources.shape[:2]),
            receiver_fields=_components(components[1], "receiver_components", receivers.shape[:2]),
            currents=dense(currents, "currents", shape, self.dtype),
        )

    def _derive(self) -> None:
        details = WaveDetails()
        with place_of(self._arrays) as place:
            long_call("isobit_wave_describe", self.struct(place), details)
        sides = details.layers[: 2 * len(self.shape)]
        self.pml = tuple(Layer(it.width, it.sigma, it.kappa, it.alpha) for it in sides)
        self.substeps = details.substeps
        self.max_dt: float = details.max_step
        self.cells_per_wavelength: float = details.cells_per_wavelength
        self._state_bytes: int = details.state_bytes
        if details.cells_per_wavelength < details.advised_cells:
            warn_caller(
                f"the slowest material has {details.cells_per_wavelength:.1f} cells per wavelength "
                f"at the currents' RMS frequency, and order {self.order} needs about "
                f"{details.advised_cells:g}: use a finer spacing or a higher order",
                SamplingWarning,
            )
        if details.layer_echo > _LOUD_ECHO:
            warn_caller(
                f"the absorbing layer is too thin for the wavelength, and sends back "
                f"{details.layer_echo:.1%} of a wave at the currents' RMS frequency: widen pml, "
                "use a coarser spacing, or give a Layer with a lower alpha",
                LayerWarning,
            )
        if details.buried_source >= 0:
            shot, source = divmod(details.buried_source, self.currents_shape[1])
            warn_caller(
                f"sources[{shot}, {source}] lies inside a conductor, and emits nothing",
                SourceWarning,
            )

    def __deepcopy__(self, _: object) -> Self:
        twin = copy.copy(self)
        twin._arrays = {name: own_copy(array, name) for name, array in self._arrays.items()}
        return twin

    def struct(self, place: Place = HOST) -> WaveProblem:
        """The C API's `isobit_wave_problem`, which points into this object's arrays."""
        shots, sources, nt = self.currents_shape
        return problem_struct(
            self.shape,
            self.dtype,
            spacing=self.spacing,
            dt=self.dt,
            order=self.order,
            pml=self.pml,
            substeps=self.substeps,
            average=self.average,
            te=is_te(self.mode),
            per_component=self.per_component,
            layers_inside=self.layers_inside,
            poles=self._poles,
            shots=shots,
            sources=sources,
            receivers=self.traces_shape[1],
            nt=nt,
            **{name: place.address(array, name) for name, array in self._arrays.items()},
        )

    def run(
        self,
        *,
        snapshots: ArrayLike = (),
        fields: str | Sequence[str] = "ez",
        start: int = 0,
        stop: int | None = None,
        state: ArrayLike | bytes | None = None,
        keep_state: bool = False,
        on_host: bool = False,
        executor: Executor | None = None,
    ) -> Result:
        """Runs the samples from `start` up to `stop`, from rest or from an earlier run's `state`.

        `snapshots` lists the samples, in increasing order, after which to keep the `fields`:
        "ex", "ey", "ez" in V/m, and "hx", "hy", "hz" in A/m, half a step earlier. An `executor`
        runs the shots as its tasks, with the same bits. On a GPU, `on_host` sends the snapshots to
        the host as they are taken.
        """
        shots, receivers, nt = self.traces_shape
        start, stop = integer(start, "start"), nt if stop is None else integer(stop, "stop")
        if not 0 <= start <= stop <= nt:
            raise ValueError(f"start ({start}) and stop ({stop}) must be in order, from 0 to {nt}")
        samples = indices(snapshots, "snapshots").ravel()
        names = [fields] if isinstance(fields, str) else fields
        wanted = [choice(_FIELDS, name, "a field") for name in names]
        wanted = list(dict.fromkeys(wanted)) if len(samples) else []
        initial = None if state is None else _state_bytes(state)
        arrays = self._arrays | {"state": initial}
        check_executor(executor, arrays)
        with place_of(arrays) as place:
            traces, traces_at = place.result((shots, receivers, stop - start), self.dtype)
            shape, gallery = (shots, len(samples), *self.shape), HOST if on_host else place
            pictures = {it.name.lower(): gallery.result(shape, self.dtype) for it in wanted}
            final, final_at = (
                place.result((self._state_bytes,), np.uint8) if keep_state else (None, None)
            )
            result = Result(traces, {name: array for name, (array, _) in pictures.items()}, final)
            # With no shots there is nothing to share, and a state that cannot be cut is refused.
            saved = None if executor is None or initial is None else as_array(initial, "state")
            if executor is not None and shots and (saved is None or can_cut_state(self, saved)):
                options = {
                    "snapshots": samples,
                    "fields": [*pictures],
                    "start": start,
                    "stop": stop,
                }
                self._run_on(executor, options | {"keep_state": keep_state}, saved, result)
                return result
            problem = self.struct(place)
            if stop == 0:  # to the library, that means all
                problem.nt = 0
            args = struct_of(
                WaveForwardArgs,
                traces=traces_at,
                start=start,
                stop=stop,
                snapshot_count=len(samples),
                snapshot_field_count=len(wanted),
                snapshot_samples=samples,
                snapshot_fields=(c_enum * len(wanted))(*wanted),
                field_snapshots=(ctypes.c_void_p * len(wanted))(
                    *(at for _, at in pictures.values())
                ),
                initial_state=place.address(initial, "state"),
                final_state=final_at,
                state_bytes=self._state_bytes
                if initial is None
                else layout_of(initial, "state").size,
            )
            long_call("isobit_wave_forward", problem, args)
        return result

    def _run_on(
        self, executor: Executor, options: dict[str, Any], initial: HostArray | None, result: Result
    ) -> None:
        def own(shots: slice) -> dict[str, Any]:
            return {"state": None if initial is None else cut_state(self, initial, shots)}

        def take(shots: slice, part: Result) -> None:
            result.traces[shots] = part.traces
            for name, pictures in part.snapshots.items():
                result.snapshots[name][shots] = pictures
            if result.state is not None and part.state is not None:
                paste_state(self, result.state, shots, part.state)

        spread_shots(self, executor, Problem.run, options, own, take)

    def _changes(
        self, debye: Iterable[ArrayLike] | None, **others: ArrayLike | None
    ) -> dict[str, Dense | None]:
        changes = {name: self._cells(value, name) for name, value in others.items()}
        if debye is None:
            return changes
        strengths = self._strengths(debye)
        if len(strengths) != self._poles:
            raise ValueError(
                f"debye has {len(strengths)} changes, but the model {self._poles} poles"
            )
        return changes | {"debye": strengths}

    def _gradient_shapes(self, by: By) -> dict[str, Shape]:
        return {name: self._shape_of(name) for name in ALWAYS + requested(by)}

    def jvp(
        self,
        *,
        eps_r: ArrayLike | None = None,
        sigma: ArrayLike | None = None,
        currents: ArrayLike | None = None,
        mu_r: ArrayLike | None = None,
        debye: Iterable[ArrayLike] | None = None,
        executor: Executor | None = None,
    ) -> Placed:
        """The traces' derivative along these changes (Born), with `pml` and `substeps` fixed.
        `debye` has a change of strength for each pole."""
        changes = self._changes(debye, eps_r=eps_r, sigma=sigma, currents=currents, mu_r=mu_r)
        arrays = self._arrays | {f"the change of {name}": it for name, it in changes.items()}
        check_executor(executor, arrays)
        with place_of(arrays) as place:
            traces, traces_at = place.result(self.traces_shape, self.dtype)
            if executor is None:
                long_call("isobit_wave_jvp", self.struct(place), _placed(place, changes), traces_at)
            else:
                own = by_shot(currents=changes.pop("currents"))
                spread_shots(self, executor, Problem.jvp, changes, own, traces.__setitem__)
        return traces

    def hvp(
        self,
        weights: ArrayLike,
        *,
        eps_r: ArrayLike | None = None,
        sigma: ArrayLike | None = None,
        currents: ArrayLike | None = None,
        mu_r: ArrayLike | None = None,
        debye: Iterable[ArrayLike] | None = None,
        by: By = (),
        executor: Executor | None = None,
    ) -> Gradient:
        """The Hessian of `sum(weights * traces)` times these changes, which is the derivative of
        `vjp(weights)` along them. `by` is as in `linearize`."""
        changes = self._changes(debye, eps_r=eps_r, sigma=sigma, currents=currents, mu_r=mu_r)
        weights, by = dense(weights, "weights", self.traces_shape, self.dtype), requested(by)
        arrays = self._arrays | {f"the change of {name}": it for name, it in changes.items()}
        check_executor(executor, arrays | {"weights": weights})
        shapes = self._gradient_shapes(by)
        if executor is not None:
            own = by_shot(weights=weights, currents=changes.pop("currents"))
            return sum_over_shots(
                self, executor, Problem.hvp, {**changes, "by": by}, own, shapes, self.dtype
            )
        with place_of(arrays | {"weights": weights}) as place:
            products, products_at = new_gradient(place, shapes, self.dtype)
            weights_at = place.address(weights, "weights")
            long_call(
                "isobit_wave_hvp",
                self.struct(place),
                weights_at,
                _placed(place, changes),
                products_at,
            )
        return products


def _placed(place: Place, changes: dict[str, Dense | None]) -> WaveParameters:
    return parameters_struct({name: place.address(it, name) for name, it in changes.items()})


def _resistances(value: ArrayLike, shape: Shape) -> HostArray:
    found = layout_of(value, "resistances").shape
    if found not in ((), shape[1:], shape):
        raise ValueError(f"resistances has shape {found}: give one, {shape[1:]} or {shape}")
    ohms = dense_on_host(value, "resistances", found, F64)
    return np.ascontiguousarray(np.broadcast_to(ohms, shape))


def _state_bytes(state: ArrayLike | bytes) -> Dense:
    if isinstance(state, bytes):
        state = np.frombuffer(state, np.uint8)
    layout = layout_of(state, "state")
    if layout.dtype != np.uint8 or layout.ndim != 1:
        raise TypeError("state must be the `state` of an earlier result, or its bytes")
    return dense(state, "state", layout.shape, layout.dtype)


def problem_of(eps_r: ArrayLike, sigma: ArrayLike | None, arguments: dict[str, Any]) -> Problem:
    if hasattr(eps_r, "arguments"):
        raise TypeError("eps_r must be an array: for a Model, pass **model.arguments()")
    return Problem(eps_r, sigma, **arguments)


def simulate(
    eps_r: ArrayLike,
    sigma: ArrayLike | None = None,
    *,
    executor: Executor | None = None,
    **arguments: Any,
) -> Placed:
    """The traces of a `Problem` with these arguments: [shots, receivers, nt], in V/m, or in
    A/m on H.

    `executor`, a Dask client or a `concurrent.futures.Executor`, runs the shots as its tasks. The
    bits are the same.
    """
    return problem_of(eps_r, sigma, arguments).run(executor=executor).traces
