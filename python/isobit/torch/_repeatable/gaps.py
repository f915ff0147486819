"""Naming what is not repeatable."""

import ctypes
import functools
import os
import sys
import warnings
from types import FrameType
from typing import Any

from isobit.torch._repeatable.native import this_thread


class NotRepeatableWarning(UserWarning):
    """Something ran whose results may differ on another machine."""


class NotRepeatableError(RuntimeError):
    """Under `strict=True`, something was asked for whose results may differ on another machine."""


class Policy:
    """That of the innermost `repeatable`."""

    def __init__(self) -> None:
        self.strict = False
        self.named: set[str] = set()


policy = Policy()


@functools.cache
def counter() -> Any:
    """What counts calls for `isobit exec --report`, if that is running."""
    if "ISOBIT_TALLY" not in os.environ:
        return None
    count = getattr(ctypes.CDLL(None), "isobit_hook_count", None)
    if count:
        count.argtypes = ctypes.c_char_p, ctypes.c_char_p, ctypes.c_bool, ctypes.c_int64
    return count


def report(name: str) -> None:
    if this_thread.is_probing:
        return
    if count := counter():
        count(b"torch", name.encode()[:95], False, 1)
    message = f"isobit does not cover {name}, so results may differ on another machine"
    if policy.strict:
        raise NotRepeatableError(message)
    if name in policy.named:
        return
    policy.named.add(name)
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in ("isobit", "torch"):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, NotRepeatableWarning, stacklevel=level)
