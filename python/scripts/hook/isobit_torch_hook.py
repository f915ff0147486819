"""Turns on `isobit.torch.repeatable` for the rest of the program."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path


def load_own_package() -> None:
    """For a program in another environment. In a wheel, these scripts lie within the package."""
    folder = Path(__file__).parents[3]
    spec = importlib.util.spec_from_file_location("isobit", folder / "__init__.py")
    if not (spec and spec.loader and (folder / "torch").is_dir()) or sys.version_info < (3, 11):
        raise ImportError("it needs Python 3.11 and the isobit package: pip install isobit")
    sys.modules["isobit"] = module = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules["isobit"]
        raise


def install() -> Callable[[], None]:
    if not importlib.util.find_spec("isobit"):
        load_own_package()
    # Not through `isobit.torch`, which may be what is importing PyTorch.
    takeover = importlib.import_module("isobit.torch._repeatable.takeover")
    takeover.repeatable()
    undo: Callable[[], None] = takeover.hand_over_exit()
    return undo
