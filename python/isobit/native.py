"""Finds, loads and binds the native library, each at its first use."""

import ctypes
import functools
import itertools
import os
import sys
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

from isobit._abi import SIGNATURES
from isobit._abi.core import Names, Readiness, Status
from isobit._buffers import (
    backend_signature,
    ensure_contiguous,
    get_backend_function,
    tensor_to_ptr,
)
from isobit._errors import BackendError, LibraryError

__all__ = [
    "SIGNATURES",
    "backend_signature",
    "cuda_build_arches",
    "ensure_contiguous",
    "get_backend_function",
    "get_dll",
    "get_function",
    "get_library_path",
    "is_backend_available",
    "tensor_to_ptr",
]

_FILE_NAME = "libisobit.0.dylib" if sys.platform == "darwin" else "libisobit.so.0"

_EXCEPTIONS: dict[int, type[Exception]] = {
    Status.ERROR_ARGUMENT: ValueError,
    Status.ERROR_LIMIT: ValueError,
    Status.ERROR_MEMORY: MemoryError,
    Status.ERROR_BACKEND: BackendError,
    Status.ERROR_IO: OSError,
    Status.ERROR_FORMAT: ValueError,
    Status.ERROR_DEVICE: BackendError,
}


def get_library_path() -> Path:
    """The library's file: the one in `ISOBIT_LIBRARY` if that is set, else the package's own,
    else the one under `sys.prefix`. Raises `LibraryError` with the places tried."""
    if chosen := os.environ.get("ISOBIT_LIBRARY"):
        places = [Path(chosen).absolute()]
    else:
        places = [root / "lib" / _FILE_NAME for root in (Path(__file__).parent, Path(sys.prefix))]
    for place in places:
        if place.is_file():
            return place
    tried = ", ".join(map(str, places))
    advice = "Correct or unset ISOBIT_LIBRARY" if chosen else "Reinstall the package"
    raise LibraryError(f"isobit's native library was not found. Tried: {tried}. {advice}.")


@functools.cache
def get_dll() -> ctypes.CDLL:
    """The loaded library. Raises `LibraryError` with the places tried."""
    path = get_library_path()
    try:
        return ctypes.CDLL(str(path))
    except OSError as error:
        raise LibraryError(
            f"isobit's native library did not load. Tried: {path}: {error}"
        ) from None


@functools.cache
def get_function(name: str) -> Callable[..., Any]:
    """A function of `SIGNATURES`, with its types set. A failed status becomes an exception."""
    result, *arguments = SIGNATURES[name]
    try:
        function = get_dll()[name]
    except AttributeError:
        raise LibraryError(f"{get_library_path()} has no function {name}") from None
    function.argtypes = arguments
    function.restype = ctypes.c_int32 if result is Status else result
    if result is Status:
        function.errcheck = lambda status, *_: check(status)  # type: ignore[assignment]
    return function


def is_backend_available(backend: str = "reference") -> bool:
    """Whether the library loads and the backend is ready on this thread. Never raises."""
    try:
        readiness = Readiness()
        get_function("isobit_backend_status")(member(Names.BACKEND, backend), readiness)
    except Exception:
        return False
    return not readiness.gates


def cuda_build_arches() -> tuple[str, ...]:
    """The targets that the CUDA kernels are checked to compile for; none if the build leaves them
    out. At run time they are compiled for the device at hand, from the first of these on."""
    names = map(get_function("isobit_cuda_build_arch"), itertools.count())
    return tuple(name.decode() for name in itertools.takewhile(bool, names))


def check(status: int) -> None:
    if status:
        message = get_function("isobit_last_error")().decode(errors="replace")
        raise _EXCEPTIONS.get(status, RuntimeError)(message)


def release_with(owner: object, function: str, handle: ctypes.c_void_p) -> None:
    """Frees a handle when its owner is dropped, but not at exit: a daemon thread may need it."""
    weakref.finalize(owner, get_function(function), handle).atexit = False  # type: ignore[misc]


def member(names: Names, name: str) -> int:
    """The enum member with this name, in any letter case."""
    if not isinstance(name, str):
        raise TypeError(f"{names.name.lower()} must be a string, not {type(name).__name__}")
    value = ctypes.c_int32()
    get_function("isobit_parse_name")(names, name.encode("unicode_escape"), value)
    return value.value


@functools.cache
def members(names: Names) -> dict[int, str]:
    """All of an enum's members, with their names."""
    found: dict[int, str] = {}
    while name := get_function("isobit_name")(names, len(found) + 1):
        found[len(found) + 1] = name.decode()
    return found


def names_in(names: Names, bits: int) -> tuple[str, ...]:
    return tuple(name for value, name in members(names).items() if bits >> value & 1)
