"""Runs the parts of a call as tasks of an executor. docs/executors.md is the manual."""

import contextlib
import functools
import itertools
import queue
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from typing import Any, TypeVar

from isobit._abi.core import Names, Settings
from isobit._arrays import gpu_of
from isobit._library import get_function, members
from isobit._settings import progress, using, watcher
from isobit._task_inputs import CommonInputs, InputsMissing, slots_of, submitter_for

Executor = Any
"""A `concurrent.futures.Executor` or a `dask.distributed.Client`."""

_Part = TypeVar("_Part")

_TASKS_PER_SLOT = 8  # so that the last ones leave little idle
_OPEN_PER_SLOT = 2  # one runs while the next is on its way
_REPORT_SECONDS = 0.05


def check_executor(executor: Executor | None, arrays: dict[str, Any]) -> None:
    for name, array in arrays.items():
        if executor is not None and gpu_of(array) is not None:
            raise TypeError(f"{name} is on a GPU, but an executor's tasks take only host arrays")


def task_count(executor: Executor) -> int:
    """How many parts to cut a call into."""
    return _TASKS_PER_SLOT * slots_of(executor)


def even_slices(length: int, count: int) -> list[slice]:
    """At most `count`, of which none is empty."""
    count = min(count, length)
    return [slice(length * k // count, length * (k + 1) // count) for k in range(count)]


def progress_reporter() -> Callable[[float], None]:
    """Passes a share on to this thread's progress callback, as seldom as the library would."""
    callback, last = watcher.callback, time.monotonic()

    def report(share: float) -> None:
        nonlocal last
        if callback and time.monotonic() - last >= _REPORT_SECONDS:
            last = time.monotonic()
            callback(share)

    return report


@contextlib.contextmanager
def error_note(note: str) -> Iterator[None]:
    """Adds the note to any exception of the block."""
    try:
        yield
    except Exception as error:
        error.add_note(note)
        raise


def task_settings() -> dict[str, Any]:
    """What `using` has set, and the fidelity even if it has not, since that decides the bits. The
    other variables of this process describe this machine, and stay here."""
    overrides, settings = Settings(), Settings()
    get_function("isobit_get_overrides")(overrides)
    get_function("isobit_get_settings")(settings)
    return {
        "backend": members(Names.BACKEND).get(overrides.backend),
        "isa": members(Names.ISA).get(overrides.isa),
        "threads": overrides.threads or 1,
        "fidelity": members(Names.FIDELITY)[settings.fidelity],
    }


def _run_task(
    work: Callable[[Any, Any], Any], own: Any, settings: dict[str, Any], common: CommonInputs
) -> Any:
    def watch(share: float) -> None:
        if common.is_cancelled():
            raise CancelledError

    with using(**settings), progress(watch):
        return work(common.open(), own)


def run_tasks(
    executor: Executor,
    work: Callable[[Any, Any], Any],
    inputs: Any,
    parts: Sequence[_Part],
    take: Callable[[_Part, Any], None],
    *,
    own: Callable[[_Part], Any] = lambda part: part,
    in_order: bool = False,
) -> None:
    """Runs `work(inputs, own(part))` for each part, and `take(part, result)` on this thread, as
    results come or `in_order`. `inputs` are sent once. Few parts are submitted and not yet taken,
    which bounds the memory. Any exception cancels the other tasks."""
    settings, report = task_settings(), progress_reporter()
    waiting = iter(range(len(parts)))
    running: dict[Any, tuple[int, Any]] = {}
    held: dict[int, Any] = {}
    finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
    taken = 0

    def submit(index: int, task: Any) -> None:
        future = submitter.submit(task)
        running[future] = index, task
        future.add_done_callback(finished.put)

    def next_finished() -> Any:
        while True:
            report((taken + len(held)) / len(parts))
            with contextlib.suppress(queue.Empty):
                return finished.get(timeout=_REPORT_SECONDS)

    def collect(future: Any) -> None:
        index, task = running.pop(future)
        result = submitter.collect(future)
        if isinstance(result, InputsMissing):
            submit(index, task)
        else:
            held[index] = result

    with contextlib.closing(submitter_for(executor, inputs)) as submitter:
        try:
            while taken < len(parts):
                room = _OPEN_PER_SLOT * submitter.slots() - len(running) - len(held)
                for index in itertools.islice(waiting, max(room, 0)):
                    submit(index, functools.partial(_run_task, work, own(parts[index]), settings))
                collect(next_finished())
                while held and (index := taken if in_order else min(held)) in held:
                    take(parts[index], held.pop(index))
                    taken += 1
        finally:
            for future in running:
                future.cancel()
