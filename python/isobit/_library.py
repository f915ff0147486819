"""Finds, loads and binds the native library, each at its first use."""

import codecs
import ctypes
import functools
import os
import sys
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from isobit._abi import SIGNATURES
from isobit._abi.core import Names, Status
from isobit._errors import BackendError, LibraryError
from isobit._imports import load
from isobit._types import DType

if TYPE_CHECKING:
    from isobit._calls import Calls

_FILE_NAME = "libisobit.0.dylib" if sys.platform == "darwin" else "libisobit.so.0"
_ESCAPE = codecs.getencoder("unicode_escape")  # `str.encode` would import it at its first use

_EXCEPTIONS: dict[int, type[Exception]] = {
    Status.ERROR_ARGUMENT: ValueError,
    Status.ERROR_LIMIT: ValueError,
    Status.ERROR_MEMORY: MemoryError,
    Status.ERROR_BACKEND: BackendError,
    Status.ERROR_IO: OSError,
    Status.ERROR_FORMAT: ValueError,
    Status.ERROR_DEVICE: BackendError,
    Status.ERROR_WORKSPACE: MemoryError,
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


@functools.cache
def calls() -> "Calls":
    """The extension, pointed at the loaded library."""
    bound: Calls = load("isobit._calls").bind(precisions(), function_address)
    return bound


def function_address(name: str) -> int | None:
    function: Any = get_function(name)
    return ctypes.cast(function, ctypes.c_void_p).value


def check(status: int) -> None:
    if status:
        message = get_function("isobit_last_error")().decode(errors="replace")
        raise _EXCEPTIONS.get(status, RuntimeError)(message)


def release_with(owner: object, function: str, handle: ctypes.c_void_p) -> None:
    """Frees a handle when its owner is dropped, but not at exit: a daemon thread may need it."""
    weakref.finalize(owner, get_function(function), handle).atexit = False  # type: ignore[misc]


def c_name(name: str) -> bytes:
    """For the library to look up: a null character, which would end it, is escaped."""
    return _ESCAPE(name)[0]


def member(names: Names, name: str) -> int:
    """The enum member with this name, in any letter case."""
    if not isinstance(name, str):
        raise TypeError(f"{names.name.lower()} must be a string, not {type(name).__name__}")
    value = ctypes.c_int32()
    get_function("isobit_parse_name")(names, c_name(name), value)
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


@functools.cache
def precisions() -> dict[DType, int]:
    """The library's types that NumPy has too. Such a name is NumPy's kind and a width in bits."""
    return {
        np.dtype(f"{name[0]}{int(name[1:]) // 8}"): precision
        for precision, name in members(Names.PRECISION).items()
        if name[0] in "fc" and name[1:].isdigit()
    }
