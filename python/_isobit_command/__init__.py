"""Starts the native `isobit` command that the wheel carries.

This is apart from the isobit package, which imports NumPy, so that the command starts quickly.
"""

import os
import signal
import sys


def main() -> None:
    # Python ignores these, and an ignored signal stays ignored across exec.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    command = os.path.join(os.path.dirname(os.path.dirname(__file__)), "isobit", "bin", "isobit")
    environment = dict(os.environb)
    if sys.platform == "linux":  # as it was before Python set LC_CTYPE
        with open("/proc/self/environ", "rb") as file:
            entries = (it.partition(b"=") for it in file.read().split(b"\0"))
        environment = {name: value for name, _, value in entries if name}
    if sys.argv[1:2] != ["exec"]:  # for the subcommands that are written in Python
        environment.setdefault(b"ISOBIT_PYTHON", os.fsencode(sys.executable))
    os.execve(command, [command, *sys.argv[1:]], environment)
