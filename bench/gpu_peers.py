"""What the cuda backend is timed against: NVIDIA's driver, cuBLAS and PyTorch."""

import contextlib
import ctypes
import functools
import importlib.util
from collections.abc import Callable, Iterator
from ctypes import c_size_t, c_void_p
from typing import Any

import numpy as np
from measure import Repeat
from numpy.typing import NDArray

import isobit
from isobit.cuda import Array

CUDA_R_32F, CUDA_R_16BF, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT = 0, 14, 68, -1
GEMMS: dict[str, tuple[str, Any]] = {
    "float32": ("cublasSgemm_v2", ctypes.c_float),
    "float64": ("cublasDgemm_v2", ctypes.c_double),
}


class NoPeer(Exception):
    pass


@functools.cache
def driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def drive(function: str, *arguments: Any) -> None:
    if status := getattr(driver(), function)(*arguments):
        raise RuntimeError(f"{function} gave the CUDA error {status}")


@contextlib.contextmanager
def primary_context() -> Iterator[None]:
    context = c_void_p()
    drive("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    drive("cuCtxPushCurrent_v2", context)
    try:
        yield
    finally:
        drive("cuCtxPopCurrent_v2", ctypes.byref(context))


def copying(source: Array, to: Array) -> Repeat:
    def repeat(count: int) -> None:
        ends = c_void_p(to.address), c_void_p(source.address)
        with primary_context():
            for _ in range(count):
                drive("cuMemcpyAsync", *ends, c_size_t(source.nbytes), None)

    return repeat


@functools.cache
def cublas() -> tuple[ctypes.CDLL, c_void_p]:
    """The library that the cublas backend has loaded and checked, with a handle of our own: the
    backend makes one more pass over the result, which would slow the peer."""
    row = isobit.backends()["cublas"]
    if row.gates:
        raise NoPeer(f"the cublas backend is not ready: {', '.join(row.gates)}: {row.detail}")
    major = row.detail.split("cuBLAS ")[-1].split(".")[0]
    library, handle = ctypes.CDLL(f"libcublas.so.{major}"), c_void_p()
    with primary_context():
        if status := library.cublasCreate_v2(ctypes.byref(handle)):
            raise RuntimeError(f"cublasCreate gave the status {status}")
    return library, handle


def calling_cublas(name: str, words: Callable[[], tuple[Any, ...]]) -> Repeat:
    library, handle = cublas()
    function = getattr(library, name)

    def repeat(count: int) -> None:
        arguments = words()
        with primary_context():
            for _ in range(count):
                if status := function(handle, *arguments):
                    raise RuntimeError(f"{name} gave the status {status}")

    return repeat


def cublas_product(a: Array, b: Array, c: Array, b_transposed: bool = False) -> Repeat:
    """cuBLAS stores by columns, so it is asked for the transposed product."""
    (m, n), k, (name, scalar) = c.shape, a.shape[1], GEMMS[c.dtype.name]
    one, zero = (ctypes.byref(scalar(value)) for value in (1, 0))

    def words() -> tuple[Any, ...]:
        operands = c_void_p(b.address), b.shape[1], c_void_p(a.address), k
        return int(b_transposed), 0, n, m, k, one, *operands, zero, c_void_p(c.address), n

    return calling_cublas(name, words)


def cublas_bf16_product(x: NDArray[np.float32], w: NDArray[np.float32], y: Array) -> Repeat:
    """x @ w.T on the tensor cores, summed and stored in f32. The operands are cut to bf16 once."""
    (m, n), k = y.shape, x.shape[1]
    left, right = (Array((it.view(np.uint32) >> 16).astype(np.uint16)) for it in (x, w))
    one, zero = (ctypes.byref(ctypes.c_float(value)) for value in (1, 0))

    def words() -> tuple[Any, ...]:
        operands = c_void_p(right.address), CUDA_R_16BF, k, c_void_p(left.address), CUDA_R_16BF, k
        result = c_void_p(y.address), CUDA_R_32F, n
        return 1, 0, n, m, k, one, *operands, zero, *result, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT

    return calling_cublas("cublasGemmEx", words)


def pytorch() -> Any:
    if not importlib.util.find_spec("torch"):
        raise NoPeer("PyTorch is not installed")
    import torch

    if not torch.cuda.is_available():
        raise NoPeer(f"PyTorch {torch.__version__} cannot use this GPU")
    return torch
