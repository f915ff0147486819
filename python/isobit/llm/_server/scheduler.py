"""Steps the engine in a thread of its own, for requests that wait in the event loop."""

import asyncio
import contextlib
import threading
from collections.abc import Iterator, Sequence

from isobit.llm._completion import Batcher, Completion, Task


class Scheduler:
    """Make it, and use it, in the event loop."""

    def __init__(self, batcher: Batcher) -> None:
        self._batcher, self._loop = batcher, asyncio.get_running_loop()
        self._stepped, self._work = asyncio.Event(), threading.Event()
        self._closed = False
        self._thread = threading.Thread(target=self._step, name="isobit-engine")
        self._thread.start()

    def _step(self) -> None:
        while not self._closed:
            self._work.wait()
            self._work.clear()
            while self._batcher.engine.info().requests and not self._closed:
                try:
                    self._batcher.step()
                except Exception as error:  # the clients are told, and later ones may fare better
                    self._batcher.fail_all(error)
                self._loop.call_soon_threadsafe(self._wake)

    def _wake(self) -> None:
        self._stepped.set()
        self._stepped = asyncio.Event()

    def next_step(self) -> asyncio.Event:
        """Take it before looking at completions, so that no step is missed."""
        return self._stepped

    @contextlib.contextmanager
    def running(self, tasks: Sequence[Task]) -> Iterator[list[Completion]]:
        with self._batcher.running(tasks) as completions:
            self._work.set()
            yield completions

    def close(self) -> None:
        self._closed = True
        self._work.set()
        self._thread.join()
