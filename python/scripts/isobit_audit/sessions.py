"""A program in a session of its own, so that all that it starts can be found and ended. A process
group would not do: `timeout` and shells with job control make new ones."""

from __future__ import annotations

import contextlib
import os
import signal
import time
from pathlib import Path

POLL_SECONDS = 0.01
GRACE_SECONDS = 5


def members(session: int) -> list[int]:
    """Those that can still write: a zombie cannot, once its other threads have ended."""
    found = []
    for process in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with contextlib.suppress(OSError):  # it has just ended
            if os.getsid(process) == session:
                fields = Path(f"/proc/{process}/stat").read_bytes().rpartition(b")")[2].split()
                state, threads = fields[0], int(fields[17])
                if state != b"Z" or threads > 1:
                    found.append(process)
    return found


def empties(session: int, number: signal.Signals | None = None) -> bool:
    """Whether it does so in the time of grace. Each member gets the signal once."""
    deadline = time.monotonic() + GRACE_SECONDS
    signalled: set[int] = set()
    while (left := members(session)) and time.monotonic() < deadline:
        if number:
            for process in set(left) - signalled:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.kill(process, number)
            signalled.update(left)
        time.sleep(POLL_SECONDS)
    return not left


def end(session: int) -> None:
    if not empties(session, signal.SIGTERM) and not empties(session, signal.SIGKILL):
        raise OSError(f"cannot end the program's processes {members(session)}")
