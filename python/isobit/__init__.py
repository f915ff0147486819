"""Fast compute with the same bits on every machine.

Importing this package loads no native library: the first call that needs one does.
"""

from isobit import gguf, native, quant, wave
from isobit._dense import Packed, matmul, pack
from isobit._errors import BackendError, LibraryError
from isobit._inspect import (
    Backend,
    Explanation,
    Hardware,
    Offer,
    Path,
    backends,
    explain,
    hardware,
)
from isobit._settings import Run, last_run, progress, using

__all__ = [
    "Backend",
    "BackendError",
    "Explanation",
    "Hardware",
    "LibraryError",
    "Offer",
    "Packed",
    "Path",
    "Run",
    "backends",
    "explain",
    "gguf",
    "hardware",
    "last_run",
    "matmul",
    "native",
    "pack",
    "progress",
    "quant",
    "using",
    "wave",
]


def __getattr__(name: str) -> str:
    if name != "__version__":
        raise AttributeError(f"module 'isobit' has no attribute {name!r}")
    from importlib.metadata import version  # slow to import

    return version("isobit")
