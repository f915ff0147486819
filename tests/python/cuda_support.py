"""For a process on the stand-in GPU: its streams, and a producer and a consumer of DLPack capsules
that share no code with the package."""

import contextlib
import ctypes
import types
from ctypes import POINTER, c_int32, c_int64, c_size_t, c_uint8, c_uint16, c_uint64, c_void_p

import numpy as np

import isobit

driver = ctypes.CDLL("libcuda.so.1")
api = ctypes.pythonapi
isobit.cuda.synchronize()  # which starts the driver


class State(ctypes.Structure):
    _fields_ = [
        *(
            (name, c_int64)
            for name in (  # noqa: SIM905
                "descending architecture memory_bytes calls_to_error error launches uploaded_bytes "
                "downloaded_bytes allocations allocated_bytes peak_bytes queued pushed_contexts"
            ).split()
        ),
        ("last_stream", c_void_p),
    ]


state = State.in_dll(driver, "stand_in")


def drive(function, *arguments, device=0):
    context = c_void_p()
    assert not driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), device)
    assert not driver.cuCtxPushCurrent_v2(context)
    status = getattr(driver, function)(*arguments)
    driver.cuCtxPopCurrent_v2(ctypes.byref(context))
    assert not status, function


def new_stream():
    stream = c_void_p()
    drive("cuStreamCreate", ctypes.byref(stream), 1)
    return stream.value


def queue_copy(to, source, size, stream=0, device=0):
    if size:
        arguments = c_void_p(to), c_void_p(source), c_size_t(size), c_void_p(stream)
        drive("cuMemcpyAsync", *arguments, device=device)


def wait(stream=0):
    drive("cuStreamSynchronize", c_void_p(stream))


Deleter = ctypes.CFUNCTYPE(None, c_void_p)
CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device", c_int32 * 2),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class Legacy(ctypes.Structure):
    NAME, USED = b"dltensor", b"used_dltensor"
    _fields_ = (("tensor", DLTensor), ("context", c_void_p), ("deleter", Deleter))


class Versioned(ctypes.Structure):
    NAME, USED = b"dltensor_versioned", b"used_dltensor_versioned"
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("context", c_void_p),
        ("deleter", Deleter),
        ("flags", c_uint64),
        ("tensor", DLTensor),
    )


new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, ctypes.c_char_p, Deleter)(
    ("PyCapsule_New", api)
)
capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", api))
capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", api)
)
rename_capsule = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_SetName", api)
)


def take(capsule):
    """The managed tensor, whose deleter the caller must call."""
    kind = {it.NAME: it for it in (Legacy, Versioned)}[capsule_name(capsule)]
    managed = kind.from_address(capsule_pointer(capsule, kind.NAME))
    rename_capsule(capsule, kind.USED)
    return managed


def read(tensor, stream=0):
    """A C-order DLTensor's values, as work queued now on `stream` sees them."""
    kind = {code: kind for kind, code in CODES.items()}[tensor.code]
    array = np.empty(tensor.shape[: tensor.ndim], f"{kind}{tensor.bits // 8}")
    queue_copy(array.ctypes.data, tensor.data, array.nbytes, stream, tensor.device[1])
    wait(stream)
    return array


class Tensor:
    """Another library's CUDA tensor: `select(whole)` in a copy of `whole`. Its upload stays queued
    on `stream` until a consumer asks for another. `lent` counts its live capsules."""

    flags, major, code, unsigned = 0, 1, None, False

    def __init__(self, whole, select=lambda x: x[...], stream=0, device=0):
        self.whole = np.array(whole, order="C")
        self.host = select(self.whole)
        self.stream, self.device, self.asked, self.lent = stream, device, [], 0
        self.base, self.held = c_void_p(), []
        size = self.whole.nbytes
        if size:
            drive("cuMemAlloc_v2", ctypes.byref(self.base), c_size_t(size), device=device)
        queue_copy(self.base.value, self.whole.ctypes.data, size, stream, device)
        live_tensors.append(self)

    def numpy(self):
        """What its own stream sees."""
        size = self.whole.nbytes
        queue_copy(self.whole.ctypes.data, self.base.value, size, self.stream, self.device)
        wait(self.stream)
        return self.host.copy()

    def __dlpack_device__(self):
        return 2, self.device

    def __dlpack__(self, *, stream=None, max_version=None):
        assert stream != 0
        self.asked.append(stream)
        if stream not in (-1, self.stream or 1):
            wait(self.stream)
        host = self.host
        strides = [(it % 2**64 if self.unsigned else it) // host.itemsize for it in host.strides]
        tensor = DLTensor(
            self.base,
            (2, self.device),
            host.ndim,
            self.code or CODES[host.dtype.kind],
            8 * host.itemsize,
            1,
            (c_int64 * host.ndim)(*host.shape),
            (c_int64 * host.ndim)(*strides),
            host.ctypes.data - self.whole.ctypes.data if host.size else 0,
        )
        if max_version:
            managed = Versioned((self.major, 1), flags=self.flags, tensor=tensor)
        else:
            if host.flags.c_contiguous:
                tensor.strides = None
            managed = Legacy(tensor)

        @Deleter
        def destructor(_):
            self.lent -= 1
            self.returned()

        self.lent += 1
        self.held.append((managed, destructor))
        return new_capsule(ctypes.addressof(managed), managed.NAME, destructor)

    def returned(self):
        self.launches_run = None if state.queued else state.launches


class OldTensor(Tensor):
    """From before DLPack 1.0."""

    def __dlpack__(self, stream=None):
        return super().__dlpack__(stream=stream)


live_tensors = []


def framework(name):
    """A module with what the package uses of PyTorch or CuPy. `current` is its stream."""
    module = types.SimpleNamespace(current=0, device=0, float32="f4", float64="f8")

    class Own(Tensor):
        def __dlpack__(self, **options):
            assert module.device == self.device
            return super().__dlpack__(**options)

    @contextlib.contextmanager
    def on_device(index):
        saved, module.device = module.device, index
        try:
            yield
        finally:
            module.device = saved

    def empty(shape, dtype, **options):
        assert options == ({"device": "cuda"} if name == "torch" else {})
        return Own(np.zeros(shape, dtype), stream=module.current, device=module.device)

    module.empty, module.Own = empty, Own
    if name == "torch":
        module.Tensor = Own
        module.cuda = types.SimpleNamespace(
            device=on_device,
            current_stream=lambda: types.SimpleNamespace(cuda_stream=module.current),
        )
    else:
        module.ndarray = Own
        module.cuda = types.SimpleNamespace(
            Device=on_device, get_current_stream=lambda: types.SimpleNamespace(ptr=module.current)
        )
    return module
