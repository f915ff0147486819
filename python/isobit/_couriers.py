"""How a call's common inputs reach the tasks of each kind of executor without going with each."""

import collections
import functools
import mmap
import os
import pickle
import sys
import tempfile
import uuid
from collections.abc import Callable
from concurrent import futures  # naming its process pool loads multiprocessing
from dataclasses import dataclass
from typing import Any

from isobit._adapters import require

_ASSUMED_SLOTS = 32
_SMALL_BYTES = 2**16  # cheaper to send again than to ask for
_ALIGNMENT = 64

Task = Callable[["Parcel"], Any]


class Parcel:
    """What a task is given. This kind holds the inputs themselves."""

    def __init__(self, inputs: Any) -> None:
        self.inputs, self.withdrawn = inputs, False

    def open(self) -> Any:
        return self.inputs

    def is_withdrawn(self) -> bool:
        """Whether the call is known to have ended, so that the task may stop."""
        return self.withdrawn


@dataclass(frozen=True)
class Missing:
    """In place of a result: the worker did not have the inputs, so submit the task again."""

    deliveries: int


class Courier:
    """Serves one call. This kind is for threads, which read the inputs in place."""

    def __init__(self, executor: Any, inputs: Any) -> None:
        self.executor, self.parcel = executor, Parcel(inputs)

    def slots(self) -> int:
        return slots_of(self.executor)

    def submit(self, task: Task) -> Any:
        return self.executor.submit(task, self.parcel)

    def collect(self, future: Any) -> Any:
        return future.result()

    def close(self) -> None:
        self.parcel.withdrawn = True


def _pieces(inputs: Any) -> list[memoryview]:
    """A pickle, and the memory of the contiguous arrays that it refers to."""
    buffers: list[pickle.PickleBuffer] = []
    pickled = pickle.dumps(inputs, protocol=5, buffer_callback=buffers.append)
    return [memoryview(pickled), *(buffer.raw() for buffer in buffers)]


class _FileParcel(Parcel):
    def __init__(self, path: str, spans: list[slice]) -> None:
        self.path, self.spans = path, spans

    def open(self) -> Any:
        with open(self.path, "rb") as file:
            mapped = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        pickled, *buffers = (mapped[span] for span in self.spans)
        return pickle.loads(pickled, buffers=buffers)

    def is_withdrawn(self) -> bool:
        return not os.path.exists(self.path)


class _FileCourier(Courier):
    """For this machine's processes, which all map one temporary file. Unlike shared memory, which
    is small in a container, a file that does not fit gives an error and not a signal."""

    def __init__(self, executor: Any, inputs: Any) -> None:
        self.executor = executor
        self.file = tempfile.NamedTemporaryFile(prefix="isobit-", buffering=0)  # noqa: SIM115
        spans = []
        try:
            with open(self.file.name, "wb") as file:
                for piece in _pieces(inputs):
                    file.write(bytes(-file.tell() % _ALIGNMENT))
                    spans.append(slice(file.tell(), file.tell() + piece.nbytes))
                    file.write(piece)
        except BaseException:
            self.close()
            raise
        self.parcel = _FileParcel(self.file.name, spans)

    def close(self) -> None:
        self.file.close()


_latest: tuple[uuid.UUID, Parcel] | None = None  # on a worker


def _with_latest(task: Task, call: uuid.UUID, deliveries: int, parcel: Parcel | None) -> Any:
    global _latest
    held = _latest
    if parcel:
        _latest = held = call, parcel
    return task(held[1]) if held and held[0] == call else Missing(deliveries)


class _AskingCourier(Courier):
    """For workers that may be anywhere, and cannot be addressed. Each keeps the latest inputs that
    it was sent, and a task carries them only after it came back for want of them. Of the tasks
    that left together only one does, as its worker may be the one that refused them all."""

    def __init__(self, executor: Any, inputs: Any) -> None:
        super().__init__(executor, inputs)
        self.call, self.deliveries, self.asked = uuid.uuid4(), 0, False

    def submit(self, task: Task) -> Any:
        self.deliveries += self.asked
        parcel, self.asked = self.parcel if self.asked else None, False
        return self.executor.submit(_with_latest, task, self.call, self.deliveries, parcel)

    def collect(self, future: Any) -> Any:
        result = future.result()
        self.asked = isinstance(result, Missing) and result.deliveries == self.deliveries
        return result


class _DaskCourier(Courier):
    """The inputs are a task's result. Scattered data would be lost with its worker, but the
    scheduler keeps a task and can run it again."""

    def __init__(self, executor: Any, inputs: Any) -> None:
        self.executor = executor
        self.threads: dict[str, int] = {}
        self.places: dict[Any, str | None] = {}
        self.load: collections.Counter[str | None] = collections.Counter()
        self.source = self._submit("inputs", functools.partial(Parcel, inputs))

    def _submit(self, name: str, *call: Any, **options: Any) -> Any:
        # Dask warns of large tasks, and its advice is to scatter.
        quiet = {"distributed.admin.large-graph-warning-threshold": sys.maxsize}
        with require("dask", "dask").config.set(quiet):
            return self.executor.submit(*call, key=f"isobit-{name}-{uuid.uuid4().hex}", **options)

    def slots(self) -> int:
        self.threads = self.executor.nthreads()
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
    """Whoever has a client has imported its module."""
    return isinstance(executor, getattr(sys.modules.get("distributed"), "Client", ()))


def slots_of(executor: Any) -> int:
    """How many tasks it runs at once. This also checks that it is an executor."""
    if _is_dask(executor):
        if executor.asynchronous:
            raise TypeError("executor is an asynchronous Dask client, but the call would block it")
        return int(sum(executor.nthreads().values())) or 1
    if not isinstance(executor, futures.Executor):
        raise TypeError(
            "executor must be a concurrent.futures.Executor or a Dask client, "
            f"not {type(executor).__name__}"
        )
    return getattr(executor, "_max_workers", None) or _ASSUMED_SLOTS


def courier_for(executor: Any, inputs: Any) -> Courier:
    slots_of(executor)
    if _is_dask(executor):
        return _DaskCourier(executor, inputs)
    if isinstance(executor, futures.ProcessPoolExecutor):
        return _FileCourier(executor, inputs)
    if (
        isinstance(executor, futures.ThreadPoolExecutor)
        or sum(piece.nbytes for piece in _pieces(inputs)) <= _SMALL_BYTES
    ):
        return Courier(executor, inputs)
    return _AskingCourier(executor, inputs)
