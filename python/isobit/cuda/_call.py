"""What a function needs to take CUDA tensors:

if on_gpu(x, out):
    with GpuCall(x=x, out=out) as call:
        source = call.require(call.view(x, "x"), F32)
        result = call.result(source.shape, F32, out)
        long_call("isobit_...", source.address, result.address)
    return result.value
"""

import contextlib
import ctypes
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from isobit._arrays import as_array, check_no_self_overlap, contiguous, gpu_of, readable
from isobit._library import get_function
from isobit.cuda._array import Array
from isobit.cuda._frameworks import framework_of
from isobit.cuda._streams import LEGACY, UNORDERED, chosen, switch_to
from isobit.cuda._view import View, array_view, borrow, host_view


@contextlib.contextmanager
def wrapped(device: int, address: int, size: int) -> Iterator[ctypes.c_void_p]:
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

    def __init__(self, **arguments: Any) -> None:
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

    def view(self, value: Any, name: str, writing: bool = False) -> View:
        """Any argument as it is: a CUDA tensor, or whatever `as_array` takes."""
        if isinstance(value, Array):
            value._order.admit(self.stream, writing)
            view = array_view(value, name)
        elif gpu_of(value) is not None:
            view = self._borrow(value, name)
        else:
            array = as_array(value, name)
            if writing and not (array.flags.aligned and hasattr(value, "__dlpack__")):
                raise TypeError(f"{name} must be an array, with aligned elements")
            view = host_view(array, name)
            if writing:
                self._kept.append(array)
                view.value = value
        if writing and not view.writable:
            raise ValueError(f"{name} is read-only")
        if writing:
            check_no_self_overlap(view.shape, view.strides, 1, name)
        self._kept.append(view)
        return view

    def _borrow(self, tensor: Any, name: str) -> View:
        framework = framework_of(tensor)
        in_order = framework is not None and (framework.stream() or LEGACY) == self.stream
        view, capsule = borrow(tensor, name, UNORDERED if in_order else self.stream)
        self._kept.append(capsule)
        self._must_wait = self._must_wait or not in_order
        begin, end = view.extent()
        try:
            self._stack.enter_context(wrapped(self.device, begin, end - begin))
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
        return view

    def require(self, view: View, dtype: Any, dense: bool = True) -> View:
        """An input in this dtype, and with `dense` in C order. A host array is converted; a tensor
        on the GPU is never copied, so it is refused."""
        if view.device is None:
            convert = contiguous if dense else readable
            return self.view(convert(view.value, np.dtype(dtype)), view.name)
        if view.dtype != dtype:
            raise TypeError(
                f"{view.name} is {view.dtype}, but the call needs {np.dtype(dtype)}, and a tensor "
                "on a GPU is not converted"
            )
        if dense and not view.is_dense:
            raise ValueError(
                f"{view.name} is not contiguous, and a tensor on a GPU is not copied: "
                "pass it in C order"
            )
        return view

    def result(
        self, shape: tuple[int, ...], dtype: Any, out: Any = None, dense: bool = True
    ) -> View:
        """Where the call writes: `out` or its view, on either side, or else a new array on the GPU.
        That is of the first PyTorch or CuPy argument's kind, or an `Array`. Return its `.value`."""
        dtype = np.dtype(dtype)
        if out is None and self._frameworks:
            out = self._frameworks[0].empty(shape, dtype)
        elif out is None:
            out = Array.empty(shape, dtype, self.device)
        view = out if isinstance(out, View) else self.view(out, "out", writing=True)
        if view.dtype != dtype:
            raise TypeError(f"out is {view.dtype}, but the result is {dtype}")
        if view.shape != shape:
            raise ValueError(f"out has the shape {view.shape}, but the result has {shape}")
        if dense and not view.is_dense:
            raise ValueError("out is not contiguous, as it must be in a call on a GPU")
        return view
