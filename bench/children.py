"""Sides of a comparison that need a process each, such as with and without the drop-in."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from typing import Any

from measure import repeating, sampler, wait_until_idle

import isobit._library

THREAD_VARIABLES = "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "ISOBIT_THREADS"


def under_exec() -> list[str]:
    """The words that run a program under the drop-in of the library that Python loads."""
    return [str(isobit._library.get_library_path().parents[1] / "bin" / "isobit"), "exec", "--"]


def serve(make_call: Callable[..., Callable[[], object]]) -> None:
    """The child: each line is a new case, or empty to ask for a sample of the current one."""
    threaded = os.environ["OPENBLAS_NUM_THREADS"] != "1"
    sample: Callable[[], float] = float
    for line in sys.stdin:
        if line.strip():
            sample = float  # lets go of the previous operands
            sample = sampler(repeating(make_call(*json.loads(line))), False)
        seconds = 0 if line.strip() else sample()
        if threaded:
            wait_until_idle()
        print(seconds, flush=True)


class Child:
    """Runs a program after some words: by default this one again, with `--child`."""

    def __init__(self, prefix: Sequence[str], threads: int, program: Sequence[str] = ()) -> None:
        self._process = subprocess.Popen(
            [*prefix, *(program or [sys.executable, sys.argv[0], "--child"])],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={**os.environ, **dict.fromkeys(THREAD_VARIABLES, str(threads))},
        )

    def ask(self, line: str) -> float:
        """The answer starts with a time."""
        assert self._process.stdin and self._process.stdout
        print(line, file=self._process.stdin, flush=True)
        return float(self._process.stdout.readline().split()[0])

    def start_case(self, *arguments: Any) -> None:
        """With the arguments of `make_call`."""
        self.ask(json.dumps(arguments))

    def sample(self) -> float:
        return self.ask("")

    def close(self) -> None:
        self._process.communicate()
