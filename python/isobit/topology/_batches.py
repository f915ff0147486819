"""Calls on many samples."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from isobit._executor import (
    Executor,
    error_note,
    even_slices,
    progress_reporter,
    run_tasks,
    task_count,
)
from isobit._settings import progress

_Result = TypeVar("_Result")


def map_in_turn(
    function: Callable[[Any], _Result], samples: Sequence[Any], notes: Iterable[str]
) -> list[_Result]:
    """With one progress for them all, and a sample's note on its error."""
    report = progress_reporter()
    results: list[_Result] = []
    with progress(lambda share: report((len(results) + share) / len(samples))):
        for sample, note in zip(samples, notes, strict=False):
            report(len(results) / len(samples))
            with error_note(note):
                results.append(function(sample))
    return results


def map_slices(
    executor: Executor | None,
    work: Callable[[Any, tuple[int, Any]], list[_Result]],
    options: Any,
    samples: Sequence[Any],
) -> list[_Result]:
    """`work(options, (first, some))` has a result for each of some samples, from `first` on."""
    if executor is None:
        return work(options, (0, samples))
    results: list[Any] = [None] * len(samples)
    parts = even_slices(len(samples), task_count(executor))
    run_tasks(
        executor, work, options, parts, results.__setitem__, own=lambda it: (it.start, samples[it])
    )
    return results
