"""Runs the program, each time with the same standard input and the same files."""

from __future__ import annotations

import contextlib
import os
import select
import shutil
import signal
import subprocess
from pathlib import Path
from typing import NamedTuple

from isobit_audit import sessions
from isobit_audit.outputs import Outputs

POLL_SECONDS = 0.05
STANDARD_OUTPUT = "the standard output"


class Run(NamedTuple):
    status: int
    outputs: dict[str, Path]  # copies, by the names to show
    written: list[Path]
    errors: str

    def raised(self, message: str) -> bool:
        """Whether Python ended with this message, and did not merely warn with it."""
        return message in self.errors.partition("Traceback")[2]

    def failure(self) -> list[str]:
        """How it ended, and its last words."""
        ending = f"exit status {self.status}"
        if self.status < 0:
            ending = f"signal {-self.status} ({signal.strsignal(-self.status)})"
        return [ending, *(f"| {it}" for it in self.errors.splitlines()[-10:])]


def shown(path: Path) -> str:
    here = Path.cwd()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)


def original_environment() -> dict[str, str]:
    """As it was before Python set LC_CTYPE."""
    entries = os.fsdecode(Path("/proc/self/environ").read_bytes()).split("\0")
    pairs = (it.partition("=") for it in entries)
    return {name: value for name, _, value in pairs if name not in ("", "ISOBIT_PYTHON")}


class Input:
    """The standard input, recorded as a run takes it, so that one without an end does no harm. A
    terminal counts as empty."""

    def __init__(self, record: Path) -> None:
        self.record = os.open(record, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)
        self.has_ended = self.record == 0 or os.isatty(0)

    def read(self, offset: int) -> bytes:
        """Empty if there is nothing yet, or ever."""
        recorded = os.pread(self.record, 1 << 16, offset)
        if recorded or self.has_ended or not select.select([0], [], [], POLL_SECONDS)[0]:
            return recorded
        try:
            fresh = os.read(0, 1 << 16)
        except OSError:  # as under nohup
            fresh = b""
        self.has_ended = not fresh
        return fresh[: os.write(self.record, fresh)]

    def feed(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin
        pipe, offset = process.stdin.fileno(), 0
        os.set_blocking(pipe, False)
        with process.stdin, contextlib.suppress(BrokenPipeError):
            while process.poll() is None:
                if not select.select([], [pipe], [], POLL_SECONDS)[1]:
                    continue
                data = self.read(offset)
                if not data and self.has_ended:
                    return
                offset += os.write(pipe, data)


class Runner:
    def __init__(self, outputs: Outputs, scratch: Path) -> None:
        self.outputs, self.scratch, self.count = outputs, scratch, 0
        self.input, self.environment = Input(scratch / "input"), original_environment()
        self.is_collected = True
        self.process: subprocess.Popen[bytes] | None = None
        self.cut_short = False  # whether a run left a process that had to be ended

    def folder(self) -> Path:
        """That of the latest run."""
        return self.scratch / f"run-{self.count}"

    def run(self, words: list[str], variables: dict[str, str]) -> Run:
        self.count += 1
        folder = self.folder()
        folder.mkdir()
        environment = self.environment | variables
        if "GLIBC_TUNABLES" in self.environment.keys() & variables:
            lists = self.environment["GLIBC_TUNABLES"], variables["GLIBC_TUNABLES"]
            environment["GLIBC_TUNABLES"] = ":".join(lists)
        self.outputs.restore()
        self.is_collected = False
        status = self.execute(words, environment, folder)
        copies = sorted(self.collect().items())
        outputs = {STANDARD_OUTPUT: folder / "stdout"} | {shown(it): copy for it, copy in copies}
        errors = (folder / "stderr").read_text(errors="replace")
        return Run(status, outputs, self.outputs.written(), errors)

    def collect(self) -> dict[Path, Path]:
        files = self.folder() / "files"
        shutil.rmtree(files, ignore_errors=True)  # from an attempt that was interrupted
        copies = self.outputs.collect(files)
        self.is_collected = True
        return copies

    def finish(self) -> None:
        """Puts the outputs back, but only once all that the latest run wrote has a copy."""
        self.stop()
        if not self.is_collected:
            self.collect()
        self.outputs.restore()

    def holds_files(self) -> bool:
        return any(self.scratch.glob("run-*/files"))

    def execute(self, words: list[str], environment: dict[str, str], folder: Path) -> int:
        with open(folder / "stdout", "wb") as out, open(folder / "stderr", "wb") as errors:
            # No interrupt may come between the program's start and the record of it.
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
            try:
                self.process = process = subprocess.Popen(
                    words,
                    stdin=subprocess.PIPE,
                    stdout=out,
                    stderr=errors,
                    env=environment,
                    start_new_session=True,
                    preexec_fn=lambda: signal.pthread_sigmask(signal.SIG_SETMASK, mask),
                )
            except OSError as error:
                reason = error.strerror
                if "/" not in words[0] and os.path.exists(words[0]) and not shutil.which(words[0]):
                    reason = "it is here, but not on PATH: name its interpreter, or add ./"
                errors.write(os.fsencode(f"cannot run {words[0]}: {reason}"))
                return 1
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        self.input.feed(process)
        status = process.wait()
        self.cut_short |= not sessions.empties(process.pid)
        self.stop()
        return status

    def stop(self) -> None:
        """Ends the latest run, with all that it started."""
        if self.process:
            sessions.end(self.process.pid)
            self.process.wait()
            self.process = None
