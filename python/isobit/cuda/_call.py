"""Makes the CUDA tensors of a call known to the library, and orders it on their streams."""

import contextlib
import ctypes
from collections.abc import Iterator, Mapping
from typing import Self

from isobit._arrays import check_no_self_overlap, gpu_of
from isobit._library import get_function
from isobit._types import DType, Shape
from isobit.cuda._array import Array
from isobit.cuda._frameworks import framework_of
from isobit.cuda._streams import LEGACY, UNORDERED, chosen, switch_to
from isobit.cuda._view import View, array_view, borrow


@contextlib.contextmanager
def wrapped_buffer(device: int, address: int, size: int) -> Iterator[ctypes.c_void_p]:
    """The library's buffer for so many bytes of a GPU's memory."""
    buffer = ctypes.c_void_p()
    get_function("isobit_buffer_wrap")(device, address, size, buffer)
    try:
        yield buffer
    finally:
        get_function("isobit_buffer_free")(buffer)


class GpuCall:
    """A block in which the library knows a call's tensors, and queues work on the caller's stream.

    It is given all of the call's array arguments, of which at least one is on a GPU; `None` and
    host values are passed over. Views last until it ends. It then waits for the stream, unless
    every tensor is an `Array` or belongs to a framework whose current stream that is: nothing else
    promises that memory which queued work reads is not reused.
    """

    def __init__(self, arguments: Mapping[str, object]) -> None:
        places = {name: it for name in arguments if (it := gpu_of(arguments[name])) is not None}
        if len(set(places.values())) > 1:
            found = " and ".join(f"{name} is on GPU {it}" for name, it in places.items())
            raise ValueError(f"{found}: move them to one device")
        self.device = next(iter(places.values()))
        self._frameworks = list(filter(None, (framework_of(arguments[name]) for name in places)))
        self._kept: list[object] = []
        self._must_wait = False

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            for framework in {type(it): it for it in self._frameworks}.values():
                stack.enter_context(framework.device(self.device))
            current = self._frameworks[0].stream() if self._frameworks else None
            self.stream = chosen.stream or current or LEGACY
            stack.callback(switch_to, switch_to(self.stream))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        with self._stack, contextlib.suppress(*[Exception] if failure else []):
            if self._must_wait:
                get_function("isobit_cuda_wait")(self.device)
        self._kept.clear()

    def view(self, tensor: object, name: str, writing: bool = False) -> View:
        """Of a tensor on this GPU."""
        if isinstance(tensor, Array):
            tensor._order.admit(self.stream, writing)
            view = array_view(tensor, name)
        else:
            view = self._borrow(tensor, name)
        if writing and not view.writable:
            raise ValueError(f"{name} is read-only")
        if writing:
            check_no_self_overlap(view.shape, view.strides, view.itemsize, name)
        self._kept.append(view)
        return view

    def _borrow(self, tensor: object, name: str) -> View:
        framework = framework_of(tensor)
        in_order = framework is not None and (framework.stream() or LEGACY) == self.stream
        view, capsule = borrow(tensor, name, UNORDERED if in_order else self.stream)
        self._kept.append(capsule)
        self._must_wait = self._must_wait or not in_order
        begin, end = view.extent()
        try:
            self._stack.enter_context(wrapped_buffer(self.device, begin, end - begin))
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
        return view

    def empty(self, shape: Shape, dtype: DType) -> View:
        """A new array on the GPU: of the first PyTorch or CuPy argument's kind, or an `Array`."""
        if self._frameworks:
            return self.view(self._frameworks[0].empty(shape, dtype), "out", writing=True)
        return self.view(Array.empty(shape, dtype, self.device), "out", writing=True)
