"""Two peers with one interface. ggml is the library inside llama-cpp-python, which pip compiles for
this CPU, or the one in the folder that GGML_LIBRARY_DIR names. ik_llama.cpp's fork of it is the one
in the folder that IK_LLAMA_LIBRARY_DIR names."""

import abc
import ctypes
import importlib.util
import os
from ctypes import POINTER, c_bool, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

F32 = 0


class InitParams(ctypes.Structure):
    _fields_ = (("mem_size", c_size_t), ("mem_buffer", c_void_p), ("no_alloc", c_bool))


class Feature(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("value", c_char_p))


_POINTER, _SIZE = c_void_p, c_size_t
SIGNATURES: dict[str, tuple[Any, ...]] = {
    "init": (_POINTER, InitParams),
    "free": (None, _POINTER),
    "new_tensor_2d": (_POINTER, _POINTER, c_int, c_int64, c_int64),
    "mul_mat": (_POINTER, _POINTER, _POINTER, _POINTER),
    "new_graph": (_POINTER, _POINTER),
    "build_forward_expand": (None, _POINTER, _POINTER),
    "backend_cpu_init": (_POINTER,),
    "backend_cpu_buffer_type": (_POINTER,),
    "backend_cpu_set_n_threads": (None, _POINTER, c_int),
    "backend_buft_name": (c_char_p, _POINTER),
    "backend_alloc_ctx_tensors_from_buft": (_POINTER, _POINTER, _POINTER),
    "backend_buffer_free": (None, _POINTER),
    "backend_tensor_set": (None, _POINTER, _POINTER, _SIZE, _SIZE),
    "backend_tensor_get": (None, _POINTER, _POINTER, _SIZE, _SIZE),
    "backend_graph_compute": (c_int, _POINTER, _POINTER),
}
MAINLINE_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "version": (c_char_p,),
    "log_set": (None, _POINTER, _POINTER),
    "backend_cpu_reg": (_POINTER,),
    "backend_get_device": (_POINTER, _POINTER),
    "backend_reg_get_proc_address": (_POINTER, _POINTER, c_char_p),
    "backend_dev_supports_op": (c_bool, _POINTER, _POINTER),
}


class Peer(abc.ABC):
    name: str

    def __init__(self, path: Path, signatures: dict[str, tuple[Any, ...]]) -> None:
        self.library = ctypes.CDLL(str(path))
        for name, (result, *arguments) in signatures.items():
            function = self.library[f"ggml_{name}"]
            function.restype, function.argtypes = result, arguments
            setattr(self, name, function)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name)

    @abc.abstractmethod
    def features(self) -> list[str]: ...

    @abc.abstractmethod
    def layouts(self, matrix: "Matrix", copies: int) -> list["Weights"]:
        """The forms of the weights that may be the fastest."""


class Ggml(Peer):
    name = "ggml"

    def __init__(self) -> None:
        folder = os.environ.get("GGML_LIBRARY_DIR")
        if not folder:
            spec = importlib.util.find_spec("llama_cpp")
            if spec is None or spec.origin is None:
                raise SystemExit("install llama-cpp-python, or set GGML_LIBRARY_DIR")
            folder = str(Path(spec.origin).parent / "lib")
        super().__init__(min(Path(folder).glob("libggml-cpu.*")), SIGNATURES | MAINLINE_SIGNATURES)
        self.silence = ctypes.CFUNCTYPE(None, c_int, c_char_p, c_void_p)(lambda *_: None)
        self.log_set(self.silence, None)
        self.backend = self.backend_cpu_init()
        self.device = self.backend_get_device(self.backend)

    def _ask(self, name: bytes, element: Any, subject: int) -> Any:
        address = self.backend_reg_get_proc_address(self.backend_cpu_reg(), name)
        return ctypes.CFUNCTYPE(POINTER(element), c_void_p)(address)(subject)

    def features(self) -> list[str]:
        listed = self._ask(b"ggml_backend_get_features", Feature, self.backend_cpu_reg())
        names: list[str] = []
        while name := listed[len(names)].name:
            names.append(name.decode())
        return names

    def buffer_types(self) -> list[int]:
        """In the order in which llama.cpp tries them for a weight: the special ones first."""
        extra = self._ask(b"ggml_backend_dev_get_extra_bufts", c_void_p, self.device)
        types: list[int] = []
        while found := extra[len(types)]:
            types.append(found)
        return [*types, self.backend_cpu_buffer_type()]

    def layouts(self, matrix: "Matrix", copies: int) -> list["Weights"]:
        """In the first buffer type that can multiply by them."""
        for buffer_type in self.buffer_types():
            weights, probe = Weights(self, matrix, copies, buffer_type), Context(self)
            x = self.new_tensor_2d(probe.pointer, F32, matrix.k, 8)
            product = self.mul_mat(probe.pointer, weights.tensors[0], x)
            if self.backend_dev_supports_op(self.device, product):
                break
        weights.fill(matrix)
        return [weights]


class IkLlama(Peer):
    name = "ik_llama.cpp"

    def __init__(self, folder: str) -> None:
        super().__init__(min(Path(folder).glob("libggml.*")), SIGNATURES)
        self.backend = self.backend_cpu_init()

    def features(self) -> list[str]:
        names = ["AVX2", "AVX512_VNNI", "NEON"]
        return [name for name in names if self.library[f"ggml_cpu_has_{name.lower()}"]()]

    def layouts(self, matrix: "Matrix", copies: int) -> list["Weights"]:
        """As stored, and with rows interleaved, as its option --run-time-repack leaves them."""
        both = [Weights(self, matrix, copies, self.backend_cpu_buffer_type()) for _ in range(2)]
        for weights in both:
            weights.fill(matrix)
        for tensor in both[1].tensors:
            self.library.iqk_repack_tensor(c_void_p(tensor))
        both[1].layout = "repacked"
        return both


class Matrix(NamedTuple):
    type_id: int
    blocks: NDArray[np.uint8]
    k: int


class Context:
    """Tensors that share a buffer."""

    def __init__(self, ggml: Peer) -> None:
        self.ggml, self.buffer = ggml, None
        self.pointer = ggml.init(InitParams(2**22, None, True))

    def allocate(self, buffer_type: int) -> None:
        self.buffer = self.ggml.backend_alloc_ctx_tensors_from_buft(self.pointer, buffer_type)

    def __del__(self) -> None:
        self.ggml.backend_buffer_free(self.buffer)
        self.ggml.free(self.pointer)


class Weights:
    """Room for copies of one matrix."""

    def __init__(self, ggml: Peer, matrix: Matrix, copies: int, buffer_type: int) -> None:
        self.n, self.k, self.context = len(matrix.blocks), matrix.k, Context(ggml)
        self.tensors = [
            ggml.new_tensor_2d(self.context.pointer, matrix.type_id, self.k, self.n)
            for _ in range(copies)
        ]
        self.context.allocate(buffer_type)
        self.layout: str = ggml.backend_buft_name(buffer_type).decode()

    def fill(self, matrix: Matrix) -> None:
        blocks = matrix.blocks
        for tensor in self.tensors:
            self.context.ggml.backend_tensor_set(tensor, blocks.ctypes.data, 0, blocks.nbytes)


class Products:
    """One graph of `count` products that take the copies in turn, as a model's layers would."""

    def __init__(self, ggml: Peer, weights: Weights, x: NDArray[np.float32], count: int) -> None:
        self.ggml, self.weights, self.context = ggml, weights, Context(ggml)
        self.graph = ggml.new_graph(self.context.pointer)
        rows = ggml.new_tensor_2d(self.context.pointer, F32, weights.k, len(x))
        for i in range(count):
            self.output = ggml.mul_mat(
                self.context.pointer, weights.tensors[i % len(weights.tensors)], rows
            )
            ggml.build_forward_expand(self.graph, self.output)
        self.context.allocate(ggml.backend_cpu_buffer_type())
        ggml.backend_tensor_set(rows, x.ctypes.data, 0, x.nbytes)
        self.y = np.empty((len(x), weights.n), np.float32)

    def run(self, threads: int) -> None:
        self.ggml.backend_cpu_set_n_threads(self.ggml.backend, threads)
        if self.ggml.backend_graph_compute(self.ggml.backend, self.graph):
            raise RuntimeError("ggml failed")

    def result(self) -> NDArray[np.float32]:
        self.ggml.backend_tensor_get(self.output, self.y.ctypes.data, 0, self.y.nbytes)
        return self.y
