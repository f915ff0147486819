"""Calls of the library on tensors, and the plans that repeat them. The other side is src/torch."""

import ctypes
import functools
import os
import struct
import sys
import threading
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from isobit._library import check, function_address, get_dll, get_library_path

RELEASE = tuple(int(part) for part in torch.__version__.split(".")[:2])
KNOWN_RELEASES = (2, 10), (2, 16)
IS_KNOWN = KNOWN_RELEASES[0] <= RELEASE <= KNOWN_RELEASES[1]
HAS_FRONT = IS_KNOWN and sys.platform == "linux" and torch.compiled_with_cxx11_abi()

PRECISIONS = {
    torch.float32: 1,
    torch.float64: 2,
    torch.float16: 3,
    torch.bfloat16: 4,
    torch.complex64: 5,
    torch.complex128: 6,
}

_OF_TENSORS = """is_defined get_dtype dtype_element_size get_dim get_sizes get_strides
    get_storage_offset get_data_ptr empty_strided new_uninitialized_tensor delete_tensor_object
    delete_c10_value_object cpu_randint"""
_STABLE_FUNCTIONS = [
    "torch_get_num_threads",
    "torch_parallel_for",
    *(f"aoti_torch_{name}" for name in _OF_TENSORS.split()),
    "omp_set_num_threads",
]
_MANGLED_FUNCTIONS = [
    "_Znwm",
    "_ZdlPv",
    "_ZN2at6native6is_negERKNS_6TensorE",
    "_ZN5torch11CppFunctionC1EN3c1014KernelFunctionESt8optionalINS1_4impl12CppSignatureEESt10"
    "unique_ptrINS1_14FunctionSchemaESt14default_deleteIS8_EE",
    "_ZN5torch11CppFunctionD1Ev",
    "_ZNR5torch7Library5_implEPKcONS_11CppFunctionENS_17_RegisterOrVerifyE",
]
_OWN_FUNCTIONS = ["get_settings", "get_overrides", "set_overrides", "borrow_team"]
_NO_SOURCES = ctypes.c_int64 * 1
_MOST_PLANNED_WORDS, _LARGEST_PLANNED_TABLE = 1 << 18, 512


def address_of(function: Any) -> int | None:
    return ctypes.cast(function, ctypes.c_void_p).value


@functools.cache
def libtorch() -> ctypes.CDLL:
    """Any library that links it will do, since a look-up goes through all that it needs."""
    return ctypes.CDLL(torch._C.__file__)


@functools.cache
def library() -> ctypes.CDLL:
    own = [address_of(get_dll()[f"isobit_{name}"]) for name in _OWN_FUNCTIONS]
    name = "libisobit_torch.0.dylib" if sys.platform == "darwin" else "libisobit_torch.so.0"
    loaded = ctypes.CDLL(str(Path(os.path.realpath(get_library_path())).with_name(name)))
    names = _STABLE_FUNCTIONS + (_MANGLED_FUNCTIONS if HAS_FRONT else [])
    table = ctypes.c_void_p * len(_STABLE_FUNCTIONS + _MANGLED_FUNCTIONS)
    loaded.isobit_torch_bind(
        table(*(address_of(libtorch()[name]) for name in names)), (ctypes.c_void_p * len(own))(*own)
    )
    loaded.isobit_torch_run.argtypes = ctypes.c_void_p, ctypes.c_int64, ctypes.c_void_p
    loaded.isobit_torch_offer.argtypes = ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64
    return loaded


@functools.cache
def type_code(dtype: Any) -> int:
    return int(libtorch()[f"aoti_torch_dtype_{str(dtype).removeprefix('torch.')}"]())


@contextmanager
def one_thread() -> Iterator[None]:
    """For this thread's stock kernels. `torch.set_num_threads` would reach the others too."""
    threads = torch.get_num_threads()
    libtorch().omp_set_num_threads(1)
    try:
        yield
    finally:
        libtorch().omp_set_num_threads(threads)


class Variable(NamedTuple):
    """An operator's number that a plan takes anew from each call."""

    number: float
    argument: int


class Layout(NamedTuple):
    dtype: Any
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def span(self) -> int:
        """Of its storage, in elements. That of `lstsq`'s solution has gaps."""
        reaches = ((size - 1) * step for size, step in zip(self.shape, self.strides, strict=True))
        return 0 if 0 in self.shape else 1 + sum(reaches)


def layout_of(tensor: Tensor) -> Layout:
    return Layout(tensor.dtype, tuple(tensor.shape), tensor.stride())


def dense(dtype: Any, shape: Sequence[int], order: Sequence[int] | None = None) -> Layout:
    """`order` lists the axes from the slowest to the fastest."""
    strides, stride = [0] * len(shape), 1
    for axis in reversed(order or range(len(shape))):
        strides[axis], stride = stride, stride * max(shape[axis], 1)
    return Layout(dtype, tuple(shape), tuple(strides))


def storage_of(tensor: Tensor) -> int:
    """0 for a tensor with no elements."""
    address: int = tensor.data_ptr()
    return address and address - tensor.storage_offset() * tensor.element_size()


class Recording:
    """What an override makes and runs. It is spoiled by a tensor that came from anywhere else."""

    def __init__(self, arguments: Sequence[Any]) -> None:
        self.sources: list[Any] = [None, *arguments]
        self.first_made = len(self.sources)
        self.steps: list[int] = []
        self.step_count = 0
        self.is_spoiled = False
        self.reached: set[int] = set()
        self.by_storage: dict[int, tuple[int, int]] = {}
        for index, value in enumerate(self.sources):
            if isinstance(value, Tensor):
                self.by_storage.setdefault(storage_of(value), (index, value.data_ptr()))

    def add_tensor(self, tensor: Tensor) -> None:
        self.by_storage[tensor.data_ptr()] = len(self.sources), tensor.data_ptr()
        self.sources.append(tensor)

    def add_step(self, function: int, words: list[int], patches: list[int], late: Any) -> None:
        for index, value in late:
            if isinstance(value, Variable):
                words[index], source = 0, 1 + value.argument
            elif not words[index]:
                continue
            elif found := self.by_storage.get(storage_of(value)):
                words[index], source = words[index] - found[1], found[0]
                self.reached.add(source)
            else:
                self.is_spoiled = True
                return
            patches += index, source
        self.steps += function, len(words), len(patches) // 2, *words, *patches
        self.step_count += 1
        self.is_spoiled |= len(self.steps) > _MOST_PLANNED_WORDS

    def plan(self, results: Sequence[Tensor | None], targets: Sequence[int]) -> list[int] | None:
        """`targets` are the places of the results among the arguments, if they are there."""
        made = self.sources[self.first_made :]
        words = [0, len(made), len(results), self.step_count]
        for place, result in enumerate(results):
            first = next(i for i, it in enumerate(self.sources) if it is result)
            words.append(1 + targets[place] if targets else first)
            self.is_spoiled |= result is not None and result.numel() and first not in self.reached
        for tensor in made:
            words += type_code(tensor.dtype), tensor.dim(), *tensor.shape, *tensor.stride()
        return None if self.is_spoiled else words + self.steps

    def replayer(self) -> Callable[[Sequence[Any]], None]:
        """Runs the steps on other arguments, if no tensor was made and none shared a storage."""
        steps, count = array("q", self.steps), self.step_count
        places = [(i, type(x) is float) for i, x in enumerate(self.sources[1:])]
        places = [(i, is_number) for i, is_number in places if is_number or 1 + i in self.reached]
        codes = "".join("d" if type(x) is float else "q" for x in self.sources)
        pack, run = struct.Struct(codes).pack, library().isobit_torch_run

        def replay(args: Sequence[Any]) -> None:
            sources = [0] * len(codes)
            for i, is_number in places:
                sources[1 + i] = args[i] if is_number else args[i].data_ptr()
            words = array("q", pack(*sources))
            check(run(steps.buffer_info()[0], count, words.buffer_info()[0]))

        return replay


class _Thread(threading.local):
    recording: Recording | None = None
    is_probing = False  # whether a stock kernel is running only for its checks and layouts


this_thread = _Thread()
STOCK_PLAN = [1, 0, 0, 0]


@contextmanager
def probing() -> Iterator[None]:
    """Operators go to their stock kernels, unless they have a plan, and none is named."""
    this_thread.is_probing = True
    try:
        yield
    finally:
        this_thread.is_probing = False


def spoil_plan() -> None:
    """For a kernel that does something which a plan cannot repeat."""
    if recording := this_thread.recording:
        recording.is_spoiled = True


def allocate(layout: Layout) -> Tensor:
    tensor = torch.empty_strided(layout.shape, layout.strides, dtype=layout.dtype, device="cpu")
    if recording := this_thread.recording:
        recording.add_tensor(tensor)
    return tensor


def empty(shape: Sequence[int], dtype: Any) -> Tensor:
    return allocate(dense(dtype, shape))


def pair(low: int, high: int) -> int:
    """Two adjacent fields of 32 bits."""
    return low | high << 32


def sized(*fields: Any) -> list[Any]:
    """A struct that starts with its own size."""
    return [8 * (1 + len(fields)), *fields]


def as_array(tensor: Tensor) -> list[Any]:
    kind = pair(PRECISIONS[tensor.dtype], tensor.dim())
    return sized(tensor, kind, list(tensor.shape), list(tensor.stride()))


def table(numbers: Tensor) -> Any:
    """Constants of eight bytes each. A plan can hold them only if they are few."""
    if numbers.numel() > _LARGEST_PLANNED_TABLE:
        return numbers
    return numbers.view(torch.int64).flatten().tolist()


@functools.cache
def _function(name: str) -> int | None:
    is_own = name.startswith("isobit_torch_")
    return address_of(library()[name]) if is_own else function_address(name)


_DOUBLE, _WORD = struct.Struct("d"), struct.Struct("q")


def call(name: str, *arguments: Any) -> None:
    """Every field takes eight bytes. A list or a tensor stands for its address, None for NULL."""
    words: list[Any] = [*arguments, 0, 0, 0, 0][:5]
    patches: list[int] = []
    late = []
    for index, word in enumerate(words):
        kind = type(word)
        if kind is int:
            continue
        if kind is list:
            patches += index, 0
            words[index] = 8 * len(words)
            words += word
        elif kind is float or kind is Variable:
            if kind is Variable:
                late.append((index, word))
            words[index] = _WORD.unpack(_DOUBLE.pack(word if kind is float else word.number))[0]
        elif isinstance(word, Tensor):
            late.append((index, word))
            words[index] = word.data_ptr()
        else:
            words[index] = int(word or 0)
    function = _function(name) or 0
    step = array("q", (function, len(words), len(patches) // 2, *words, *patches))
    check(library().isobit_torch_run(step.buffer_info()[0], 1, _NO_SOURCES()))
    if (recording := this_thread.recording) and not recording.is_spoiled:
        recording.add_step(function, words, patches, late)


def draw_keys(generator: Any) -> Tensor:
    """Two, for the uniform numbers of one call."""
    keys, high = empty((2,), torch.int64), 2**63 - 1
    torch.randint(high, keys.shape, generator=generator, out=keys)
    if recording := this_thread.recording:  # a call with a generator of its own has no signature
        words = [keys.data_ptr(), len(keys), high, type_code(keys.dtype), 0]
        recording.add_step(_function("isobit_torch_draw") or 0, words, [], [(0, keys)])
    return keys


class Front(ctypes.Structure):
    """PyTorch and the plans keep its address, so it must never be freed."""

    _fields_ = (
        ("base", ctypes.c_int64 * 2),
        ("stock", ctypes.c_void_p),
        ("override", ctypes.c_void_p),
        ("argument_count", ctypes.c_int64),
        ("variables", ctypes.c_int64),
        ("exact_types", ctypes.c_int64),
        ("alone", ctypes.c_int64),
        ("exact_without", ctypes.c_int64),
        ("is_composite", ctypes.c_int64),
        ("name", ctypes.c_char_p),
        ("count", ctypes.c_void_p),
    )

    def offer(self, plan: list[int]) -> None:
        words = array("q", plan)
        library().isobit_torch_offer(ctypes.addressof(self), words.buffer_info()[0], len(words))


@contextmanager
def fronts(key: str) -> Iterator[Callable[[Front, Any, Any], None]]:
    """Gives a function that registers a front before its stock kernel and its override, which come
    from `torch.library.get_kernel`. They stay registered until the block ends."""
    handle = ctypes.c_void_p()
    libtorch().aoti_torch_library_init_impl(
        b"aten", key.encode(), b"isobit", 0, ctypes.byref(handle)
    )
    kept = []

    def register(front: Front, stock: Any, override: Any) -> None:
        kept.extend([stock, override])
        # pybind11 keeps the address of the C++ object right after Python's header.
        front.stock, front.override = (
            ctypes.c_void_p.from_address(id(kernel) + object.__basicsize__).value
            for kernel in (stock, override)
        )
        library().isobit_torch_register(handle, ctypes.byref(front))

    try:
        yield register
    finally:
        libtorch().aoti_torch_delete_library_object(handle)
