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
    os.execv(command, [str(command), *sys.argv[1:]])


if __name__ == "__main__":
    main()
