"""Imports that wait until a call needs them: optional packages, and the extensions.

A child that is forked in the middle of another thread's import inherits the module half made, and
its lock held for ever. So a fork waits for these imports, and the package makes all others when it
is itself imported.
"""

import atexit  # noqa: F401 - `weakref.finalize` would import it at its first use
import contextlib
import importlib
import logging  # noqa: F401 - then a fork takes its lock, which imports need, after our wait
import os
import sys
import threading
from collections.abc import Iterator
from typing import Any

import numpy.ma  # NumPy would import these two at their first use, also inside its own functions
import numpy.random  # noqa: F401

# A fork may hold a lock of another library that the import needs, so its wait has an end.
_LONGEST_WAIT_SECONDS = 120

_changed = threading.Condition()
_busy_threads: list[int] = []


@contextlib.contextmanager
def delaying_forks() -> Iterator[None]:
    """Other threads' forks wait until the block ends. Such blocks do not wait for each other."""
    thread = threading.get_ident()
    with _changed:
        _busy_threads.append(thread)
    try:
        yield
    finally:
        with _changed:
            _busy_threads.remove(thread)
            _changed.notify_all()


def _before_fork() -> None:
    _changed.acquire()
    _changed.wait_for(lambda: set(_busy_threads) <= {threading.get_ident()}, _LONGEST_WAIT_SECONDS)


def _in_child() -> None:
    global _changed
    _changed = threading.Condition()
    _busy_threads[:] = [thread for thread in _busy_threads if thread == threading.get_ident()]


os.register_at_fork(
    before=_before_fork, after_in_parent=lambda: _changed.release(), after_in_child=_in_child
)


def load(module: str) -> Any:
    """`importlib.import_module`, safe beside a fork."""
    with delaying_forks():
        return importlib.import_module(module)


def is_instance(value: object, module: str, name: str) -> bool:
    """Of the module's class with this name. Whoever has an instance has imported the module."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def install_advice(missing: str, extra: str) -> str:
    return f"this needs {missing}: pip install 'isobit[{extra}]'"


def require(module: str, extra: str) -> Any:
    """The imported module, or an `ImportError` that names the gate and the extra to install."""
    try:
        return load(module)
    except ModuleNotFoundError as error:
        advice = install_advice(error.name or module, extra)
        raise ImportError(f"the library gate failed, as {advice}", name=error.name) from error
