"""How a call's common inputs reach the tasks of each kind of executor without going with each."""

import collections
import functools
import mmap
import os
import pickle
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from isobit._imports import delaying_forks, is_instance, require

_ASSUMED_SLOTS = 32
_SMALL_BYTES = 2**16  # cheaper to send again than to ask for
_ALIGNMENT = 64
_RECOUNT_SECONDS = 1  # Dask's workers come and go, but asking costs a round trip

Task = Callable[["CommonInputs"], Any]


class CommonInputs:
    """What a task is given. This kind holds the inputs themselves."""

    def __init__(self, inputs: Any) -> None:
        self.inputs, self.cancelled = inputs, False

    def open(self) -> Any:
        return self.inputs

    def is_cancelled(self) -> bool:
        """Whether the call is known to have ended, so that the task may stop."""
        return self.cancelled


@dataclass(frozen=True)
class InputsMissing:
    """In place of a result: the worker did not have the inputs, so submit the task again."""

    deliveries: int


class Submitter:
    """Submits one call's tasks. This kind is for threads, which read the inputs in place."""

    def __init__(self, executor: Any, inputs: Any) -> None:
        self.executor, self.common = executor, CommonInputs(inputs)

    def slots(self) -> int:
        return slots_of(self.executor)

    def submit(self, task: Task) -> Any:
        return self.executor.submit(task, self.common)

    def collect(self, future: Any) -> Any:
        return future.result()

    def close(self) -> None:
        self.common.cancelled = True


def _serialized(inputs: Any) -> list[memoryview]:
    """A pickle, and the memory of the contiguous arrays that it refers to."""
    buffers: list[pickle.PickleBuffer] = []
    pickled = pickle.dumps(inputs, protocol=5, buffer_callback=buffers.append)
    return [memoryview(pickled), *(buffer.raw() for buffer in buffers)]


class _MappedInputs(CommonInputs):
    def __init__(self, path: str, spans: list[slice]) -> None:
        self.path, self.spans = path, spans

    def open(self) -> Any:
        with open(self.path, "rb") as file:
            mapped = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        pickled, *buffers = (mapped[span] for span in self.spans)
        return pickle.loads(pickled, buffers=buffers)

    def is_cancelled(self) -> bool:
        return not os.path.exists(self.path)


class _FileSubmitter(Submitter):
    """For this machine's processes, which all map one temporary file. Unlike shared memory, which
    is small in a container, a file that does not fit gives an error and not a signal."""

    def __init__(self, executor: Any, inputs: Any) -> None:
        self.executor = executor
        with delaying_forks():  # the first temporary file is named under a lock
            self.file = tempfile.NamedTemporaryFile(prefix="isobit-", buffering=0)  # noqa: SIM115
        spans = []
        try:
            with open(self.file.name, "wb") as file:
                for piece in _serialized(inputs):
                    file.write(bytes(-file.tell() % _ALIGNMENT))
                    spans.append(slice(file.tell(), file.tell() + piece.nbytes))
                    file.write(piece)
        except BaseException:
            self.close()
            raise
        self.common = _MappedInputs(self.file.name, spans)

    def close(self) -> None:
        self.file.close()


_cached: tuple[uuid.UUID, CommonInputs] | None = None  # on a worker


def _run_with_cached(
    task: Task, call: uuid.UUID, deliveries: int, common: CommonInputs | None
) -> Any:
    global _cached
    held = _cached
    if common:
        _cached = held = call, common
    return task(held[1]) if held and held[0] == call else InputsMissing(deliveries)


class _OnDemandSubmitter(Submitter):
    """For workers that may be anywhere, and cannot be addressed. Each keeps the latest inputs that
    it was sent, and a task carries them only after it came back for want of them. Of the tasks
    that left together only one does, as its worker may be the one that refused them all."""

    def __init__(self, executor: Any, inputs: Any) -> None:
        super().__init__(executor, inputs)
        self.call, self.deliveries, self.asked = uuid.uuid4(), 0, False

    def submit(self, task: Task) -> Any:
        self.deliveries += self.asked
        common, self.asked = self.common if self.asked else None, False
        return self.executor.submit(_run_with_cached, task, self.call, self.deliveries, common)

    def collect(self, future: Any) -> Any:
        result = future.result()
        self.asked = isinstance(result, InputsMissing) and result.deliveries == self.deliveries
        return result


class _DaskSubmitter(Submitter):
    """The inputs are a task's result. Scattered data would be lost with its worker, but the
    scheduler keeps a task and can run it again."""

    def __init__(self, executor: Any, inputs: Any) -> None:
        self.executor = executor
        self.threads: dict[str, int] = {}
        self.counted_at = 0.0
        self.places: dict[Any, str | None] = {}
        self.load: collections.Counter[str | None] = collections.Counter()
        self.source = self._submit("inputs", functools.partial(CommonInputs, inputs))

    def _submit(self, name: str, *call: Any, **options: Any) -> Any:
        # Dask warns of large tasks, and its advice is to scatter.
        quiet = {"distributed.admin.large-graph-warning-threshold": sys.maxsize}
        with require("dask", "dask").config.set(quiet):
            return self.executor.submit(*call, key=f"isobit-{name}-{uuid.uuid4().hex}", **options)

    def slots(self) -> int:
        if not self.threads or time.monotonic() - self.counted_at > _RECOUNT_SECONDS:
            self.threads, self.counted_at = self.executor.nthreads(), time.monotonic()
        return sum(self.threads.values()) or 1

    def submit(self, task: Task) -> Any:
        """Suggests the idlest worker. Dask would queue all on the one that has the inputs, until
        the others steal them a second later."""
        place = min(self.threads, key=lambda it: self.load[it] / self.threads[it], default=None)
        future = self._submit(
            "task", task, self.source, workers=place, allow_other_workers=bool(place)
        )
        self.places[future] = place
        self.load[place] += 1
        return future

    def collect(self, future: Any) -> Any:
        self.load[self.places.pop(future)] -= 1
        result = future.result()
        future.release()
        return result

    def close(self) -> None:
        self.source.cancel()


def _is_dask(executor: Any) -> bool:
    return is_instance(executor, "distributed", "Client")


def slots_of(executor: Any) -> int:
    """How many tasks it runs at once. This also checks that it is an executor."""
    if _is_dask(executor):
        if executor.asynchronous:
            raise TypeError("executor is an asynchronous Dask client, but the call would block it")
        return int(sum(executor.nthreads().values())) or 1
    if not isinstance(executor, Executor):
        raise TypeError(
            "executor must be a concurrent.futures.Executor or a Dask client, "
            f"not {type(executor).__name__}"
        )
    return getattr(executor, "_max_workers", None) or _ASSUMED_SLOTS


def submitter_for(executor: Any, inputs: Any) -> Submitter:
    slots_of(executor)
    if _is_dask(executor):
        return _DaskSubmitter(executor, inputs)
    if is_instance(executor, "concurrent.futures.process", "ProcessPoolExecutor"):
        return _FileSubmitter(executor, inputs)
    if (
        isinstance(executor, ThreadPoolExecutor)
        or sum(piece.nbytes for piece in _serialized(inputs)) <= _SMALL_BYTES
    ):
        return Submitter(executor, inputs)
    return _OnDemandSubmitter(executor, inputs)
