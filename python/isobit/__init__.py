"""Fast compute with the same bits on every machine.

Importing this package loads no native library: the first call that needs one does.
"""

import builtins as _builtins
import os as _os
import sys as _sys
from typing import Any

from isobit import (
    _imports,
    _maps,
    attention,
    cuda,
    gguf,
    graph,
    linalg,
    native,
    quant,
    rounded,
    topology,
    wave,
)
from isobit._dense import Packed, matmul, pack
from isobit._errors import BackendError, LibraryError
from isobit._images import (
    batch_norm,
    batch_norm_training,
    conv2d,
    conv2d_gradients,
    max_pool2d,
    mean_pool2d,
)
from isobit._inspect import (
    Backend,
    Device,
    Explanation,
    Hardware,
    Offer,
    Path,
    backends,
    explain,
    hardware,
)
from isobit._maps import *  # noqa: F403
from isobit._settings import Run, last_run, progress, using

# A pickle names a class or function by the module that it had then.
_sys.modules["isobit._buffers"] = native

__all__ = [
    "Backend",
    "BackendError",
    "Device",
    "Explanation",
    "Hardware",
    "LibraryError",
    "Offer",
    "Packed",
    "Path",
    "Run",
    "attention",
    "backends",
    "batch_norm",
    "batch_norm_training",
    "conv2d",
    "conv2d_gradients",
    "cuda",
    "explain",
    "get_include",
    "gguf",
    "graph",
    "hardware",
    "last_run",
    "linalg",
    "matmul",
    "max_pool2d",
    "mean_pool2d",
    "native",
    "pack",
    "progress",
    "quant",
    "rounded",
    "topology",
    "using",
    "wave",
]
# `from isobit import *` hides no more of Python's own names than the three that it always has.
__all__ += [name for name in _maps.__all__ if not hasattr(_builtins, name)]
__all__ += ["max", "pow", "sum"]


def get_include() -> str:
    """The folder to give a C compiler with `-I`, so that it finds `<isobit/isobit.h>`.

    The library to link with is the file that `isobit.native.get_library_path()` names.
    """
    return _os.path.join(_os.path.dirname(__file__), "include")


def __getattr__(name: str) -> Any:
    if name in ("torch", "tensorflow", "triton", "llm", "gpr"):  # the first two import a framework
        return _imports.load(f"{__name__}.{name}")
    if name != "__version__":
        raise AttributeError(f"module 'isobit' has no attribute {name!r}")
    with _imports.delaying_forks():  # the module is slow to import, and imports more when used
        return _imports.load("importlib.metadata").version("isobit")
