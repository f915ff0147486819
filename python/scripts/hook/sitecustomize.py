"""Starts the hooks of `isobit exec`, whose library puts this folder on PYTHONPATH.

It takes itself off the path, and gives way to any other sitecustomize. Once the program has
imported NAME, it calls `install()` of isobit_NAME_hook.py. These files run in whichever Python the
program uses, so they cannot count on the isobit package. If `install()` returns a function,
that is called at exit, after the program's own handlers.
"""

from __future__ import annotations

import atexit
import os
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import ModuleType

FOLDER = os.path.dirname(__file__)


class HookFinder:
    """Finds a module through the finders behind it, and has its hook run once it has loaded."""

    def __init__(self) -> None:
        self.awaited = {it.split("_")[1] for it in os.listdir(FOLDER) if it.endswith("_hook.py")}
        if only := os.environ.get("ISOBIT_LAYERS"):
            self.awaited &= set(only.split(","))
        self.undoers: list[Callable[[], None]] = []
        atexit.register(self.unhook)

    def unhook(self) -> None:
        for undo in self.undoers:
            undo()

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self.awaited:
            return None
        others = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (it.find_spec(name, None) for it in others if hasattr(it, "find_spec"))
        spec = next(filter(None, specs), None)
        if spec and spec.loader and spec.submodule_search_locations:
            execute = spec.loader.exec_module

            def execute_and_hook(module: ModuleType) -> None:
                execute(module)
                self.hook(module.__name__)

            spec.loader.exec_module = execute_and_hook  # type: ignore[method-assign]
        return spec

    def hook(self, name: str) -> None:
        if name not in self.awaited:
            return
        self.awaited.remove(name)
        try:
            import ctypes

            module = ModuleType(f"isobit_{name}_hook")
            module.__file__ = f"{FOLDER}/{module.__name__}.py"
            SourceFileLoader(module.__name__, module.__file__).exec_module(module)
            if undo := module.install():
                self.undoers.append(undo)
            ctypes.CDLL(None).isobit_hook_installed(name.encode())
        except Exception as error:  # the program can still run, and the report names the escape
            print(f"isobit: the hook for {name} could not load: {error!r}", file=sys.stderr)


def leave_the_path() -> None:
    sys.path[:] = [it for it in sys.path if it != FOLDER]
    first, _, rest = os.environ.get("PYTHONPATH", "").partition(os.pathsep)
    if first and os.path.abspath(first) == FOLDER:
        os.environ["PYTHONPATH"] = rest
        if not rest:
            del os.environ["PYTHONPATH"]


finder = HookFinder()
sys.meta_path.insert(0, finder)
for imported in sorted(finder.awaited & sys.modules.keys()):  # by a .pth file
    finder.hook(imported)
leave_the_path()

# If there is no other, this raises the error that Python expects then.
del sys.modules[__name__]
__import__(__name__)
