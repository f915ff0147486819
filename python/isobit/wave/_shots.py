"""Cuts a problem, and a saved state, into shots for an executor."""

import copy
import functools
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from isobit._arrays import as_array
from isobit._executor import Executor, error_note, even_slices, run_tasks, task_count
from isobit._types import DType, HostArray, Shape
from isobit.wave._parameters import Gradient, add_to, parts_of
from isobit.wave._structs import Dense

_SURVEY = (
    "source_points",
    "source_fields",
    "receiver_points",
    "receiver_fields",
    "currents",
    "source_resistances",
)

# Of a saved state: see docs/wave-formula.md.
_HEADER_BYTES = 144
_SHOT_COUNT = slice(24, 32)


class _Problem(Protocol):
    """The parts of a `Problem` that change with its shots."""

    _arrays: dict[str, Dense | None]
    _state_bytes: int
    currents_shape: Shape
    traces_shape: Shape


def _count_bytes(shots: int) -> HostArray:
    return np.array([shots], "<i8").view(np.uint8)


def _state_span(problem: _Problem, shots: slice) -> slice:
    each = (problem._state_bytes - _HEADER_BYTES) // problem.traces_shape[0]
    return slice(_HEADER_BYTES + each * shots.start, _HEADER_BYTES + each * shots.stop)


def can_cut_state(problem: _Problem, state: HostArray) -> bool:
    """Whether it has this problem's size and shots. Each task checks the rest."""
    count = _count_bytes(problem.traces_shape[0])
    return len(state) == problem._state_bytes and np.array_equal(state[_SHOT_COUNT], count)


def cut_state(problem: _Problem, state: HostArray, shots: slice) -> HostArray:
    part = np.concatenate([state[:_HEADER_BYTES], state[_state_span(problem, shots)]])
    part[_SHOT_COUNT] = _count_bytes(shots.stop - shots.start)
    return part


def paste_state(problem: _Problem, state: HostArray, shots: slice, part: HostArray) -> None:
    state[:_HEADER_BYTES], state[_state_span(problem, shots)] = np.split(part, [_HEADER_BYTES])
    state[_SHOT_COUNT] = _count_bytes(problem.traces_shape[0])


def _without_model(problem: _Problem, shots: slice) -> _Problem:
    """It keeps the layers and the substeps that were derived for the whole."""
    part, count, span = copy.copy(problem), shots.stop - shots.start, _state_span(problem, shots)
    part._arrays = {
        name: as_array(array, name)[shots]
        for name, array in problem._arrays.items()
        if name in _SURVEY and array is not None
    }
    part.currents_shape = (count, *problem.currents_shape[1:])
    part.traces_shape = (count, *problem.traces_shape[1:])
    part._state_bytes = _HEADER_BYTES + span.stop - span.start
    return part


def _run_shots(
    work: Callable[..., Any],
    inputs: tuple[dict[str, Dense | None], dict[str, Any]],
    given: tuple[slice, _Problem, dict[str, Any]],
) -> Any:
    (model, common), (shots, survey, own) = inputs, given
    problem = copy.copy(survey)
    problem._arrays = model | survey._arrays
    with error_note(f"In this task, shot 0 is the call's shot {shots.start}."):
        return work(problem, **common, **own)


def by_shot(**arrays: Dense | None) -> Callable[[slice], dict[str, Any]]:
    """Gives some shots' part of each of these arguments."""
    return lambda shots: {
        name: None if it is None else as_array(it, name)[shots] for name, it in arrays.items()
    }


def sum_over_shots(
    problem: _Problem,
    executor: Executor,
    work: Callable[..., Gradient],
    common: dict[str, Any],
    own: Callable[[slice], dict[str, Any]],
    shapes: dict[str, Shape],
    dtype: DType,
) -> Gradient:
    """Adds as the library does: from zero, shot by shot, rounding to the precision each time."""
    totals = {name: np.zeros(shape, dtype) for name, shape in shapes.items()}

    def take(shot: slice, gradient: Gradient) -> None:
        for name, part in parts_of(gradient).items():
            if name == "currents":
                totals[name][shot] = part
            else:
                add_to(totals[name], part)

    spread_shots(problem, executor, work, common, own, take, one_by_one=True)
    return Gradient(**totals)


def spread_shots(
    problem: _Problem,
    executor: Executor,
    work: Callable[..., Any],
    common: dict[str, Any],
    own: Callable[[slice], dict[str, Any]],
    take: Callable[[slice, Any], None],
    *,
    one_by_one: bool = False,
) -> None:
    """Runs `work(a problem of some shots, **common, **own(shots))`, and gives each result to
    `take`. With `one_by_one` a task has one shot, and they are taken in order."""
    count = problem.traces_shape[0]
    model = {name: array for name, array in problem._arrays.items() if name not in _SURVEY}
    run_tasks(
        executor,
        functools.partial(_run_shots, work),
        (model, common),
        even_slices(count, count if one_by_one else task_count(executor)),
        take,
        own=lambda shots: (shots, _without_model(problem, shots), own(shots)),
        in_order=one_by_one,
    )
