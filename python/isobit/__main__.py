"""Starts the native `isobit` command that the wheel carries."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    # Python ignores these, and an ignored signal stays ignored across exec.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    command = Path(__file__).parent / "bin" / "isobit"
    environment = dict(os.environb)
    if sys.platform == "linux":  # as it was before Python set LC_CTYPE
        entries = (x.partition(b"=") for x in Path("/proc/self/environ").read_bytes().split(b"\0"))
        environment = {name: value for name, _, value in entries if name}
    os.execve(command, [str(command), *sys.argv[1:]], environment)


if __name__ == "__main__":
    main()
