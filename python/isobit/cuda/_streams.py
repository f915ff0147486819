"""Streams, by DLPack's numbers: 1 is the legacy default stream, 2 the calling thread's default
stream, and any other is its handle. CUDA reads them all so, and also takes 0 for the first."""

import contextlib
import ctypes
import threading
from collections.abc import Iterator
from typing import Any

from isobit._arrays import integer
from isobit._library import get_function

LEGACY, PER_THREAD, UNORDERED = 1, 2, -1


class _Chosen(threading.local):
    stream: int | None = None


chosen = _Chosen()


def device_number(device: Any) -> int:
    return integer(device, "device", 0, 2**31 - 1)


def switch_to(stream: int | None) -> int | None:
    """Sets the library's stream for this thread, and returns the one before."""
    before: int | None = get_function("isobit_cuda_get_stream")()
    get_function("isobit_cuda_set_stream")(None if stream == LEGACY else stream)
    return before


@contextlib.contextmanager
def stream(handle: Any) -> Iterator[None]:
    """Inside the block, this thread's calls are queued on a CUDA stream of their arrays' GPU.

    `handle` is a `cudaStream_t` as an integer, with 0 for the default stream, or an object with
    `__cuda_stream__`, such as a stream of PyTorch or CuPy. The stream must outlast the block.
    """
    if hasattr(handle, "__cuda_stream__"):
        number = handle.__cuda_stream__()[1]
    else:
        number = integer(handle, "the stream", 0, 2**64 - 1)
    saved = switch_to(number), chosen.stream
    chosen.stream = number or LEGACY
    try:
        yield
    finally:
        switch_to(saved[0])
        chosen.stream = saved[1]


def synchronize(device: int = 0) -> None:
    """Waits for every stream of a GPU. Raises `BackendError` if queued work has faulted."""
    buffer = ctypes.c_void_p()
    get_function("isobit_buffer_create")(device_number(device), 0, buffer)
    get_function("isobit_buffer_free")(buffer)  # which waits for the whole device
    saved = switch_to(None)
    try:
        get_function("isobit_cuda_wait")(device)
    finally:
        switch_to(saved)


class StreamOrder:
    """Keeps the uses of one array in order across streams. A stream that used it may be gone by
    the next use, so the wait is for the device."""

    def __init__(self, device: int) -> None:
        self._device = device
        self._writers: set[object] = set()
        self._users: set[object] = set()

    def admit(self, stream: int, writing: bool) -> None:
        """Before work on the array is queued on `stream`."""
        own = threading.current_thread() if stream == PER_THREAD else stream
        if (self._users if writing else self._writers) - {own}:
            synchronize(self._device)
            self._writers, self._users = set(), set()
        self._users.add(own)
        if writing:
            self._writers.add(own)
