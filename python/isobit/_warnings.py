"""Warnings that point at the user's line."""

import sys
import warnings
from types import FrameType


def warn_caller(message: str, category: type[Warning] = UserWarning) -> None:
    """Names the nearest frame outside this package."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "isobit":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
