"""Per-thread control over calls, and the record of the last one."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from isobit import _abi
from isobit._abi.core import Names
from isobit._arrays import integer
from isobit._library import calls, get_function, member, members

MAX_THREADS = 1024


@contextlib.contextmanager
def using(
    backend: str | None = None,
    isa: str | None = None,
    threads: int | None = None,
    fidelity: str | None = None,
) -> Iterator[None]:
    """Overrides settings for this thread, inside the block. `None` keeps a setting as it is.

    A named `backend` takes each call or raises `BackendError`. `isa` and `threads` are caps.
    `fidelity="envelope"` admits kernels that are within the error bound but differ in their bits.
    """
    saved = _abi.core.Settings()
    get_function("isobit_get_overrides")(saved)
    wanted = _abi.core.Settings.from_buffer_copy(saved)
    if backend is not None:
        wanted.backend = member(Names.BACKEND, backend)
    if isa is not None:
        wanted.isa = member(Names.ISA, isa)
    if fidelity is not None:
        wanted.fidelity = member(Names.FIDELITY, fidelity)
    if threads is not None:
        wanted.threads = integer(threads, "threads", 1, MAX_THREADS)
    get_function("isobit_set_overrides")(wanted)
    try:
        yield
    finally:
        get_function("isobit_set_overrides")(saved)


class _Watcher(threading.local):
    """What a long call reports to. Without a callback, only the main thread checks signals."""

    def __init__(self) -> None:
        on_main = threading.current_thread() is threading.main_thread()
        self.callback: Callable[[float], object] | Literal[False] | None = (
            None if on_main else False
        )


watcher = _Watcher()


def long_call(function: str, *arguments: object) -> None:
    """Calls the library without the GIL, with progress and a watch for Ctrl-C."""
    calls().watched(watcher.callback, get_function(function), arguments)


@contextlib.contextmanager
def progress(callback: Callable[[float], object]) -> Iterator[None]:
    """Inside the block, this thread's long calls pass `callback` the share that is done, from 0 to
    1, up to 20 times a second. An exception from it stops the call."""
    if not callable(callback):
        raise TypeError(f"callback must be callable, not {type(callback).__name__}")
    saved, watcher.callback = watcher.callback, callback
    try:
        yield
    finally:
        watcher.callback = saved


@dataclass(frozen=True)
class Run:
    """The backend and kernel that ran a call. `threads` is 0 where a vendor library decides."""

    formula: str
    precision: str
    backend: str
    isa: str
    threads: int
    fidelity: str


def last_run() -> Run | None:
    """This thread's latest completed call, or `None` before its first."""
    run = _abi.core.Run()
    get_function("isobit_last_run")(run)
    if not run.formula:
        return None
    return Run(
        formula=members(Names.FORMULA)[run.formula],
        precision=members(Names.PRECISION)[run.precision],
        backend=members(Names.BACKEND)[run.backend],
        isa=members(Names.ISA)[run.isa],
        threads=run.threads,
        fidelity=members(Names.FIDELITY)[run.fidelity],
    )
