"""Writes a user's file so that a failure leaves the old one as it was."""

import os
import secrets
import shutil
from pathlib import Path

_OPEN_STREAMS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/")


def write_file(path: str | os.PathLike[str], content: bytes) -> None:
    """Replaces a regular file at once, through any symbolic link, and keeps its permissions. A
    device, a pipe or one of the process's streams is appended to."""
    given = Path(path)
    if str(given.absolute()).startswith(_OPEN_STREAMS) or (given.exists() and not given.is_file()):
        with given.open("ab") as stream:
            stream.write(content)
        return
    target = given.resolve()
    if replacing := target.exists():
        target.open("ab").close()  # a rename alone would not ask for the right to write it
    draft = target.with_name(f".isobit-{secrets.token_hex(8)}")
    try:
        with draft.open("xb") as file:
            if replacing:
                shutil.copymode(target, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)
