"""Tensors in ggml's storage kinds, such as Q4_K, and products with them."""

import copy
import ctypes
import math
import operator
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from isobit import _abi
from isobit._arrays import (
    F32,
    INDEX,
    as_array,
    check_numbers,
    choice,
    contiguous,
    converted,
    delivered,
    gpu_of,
    on_gpu,
    options_of,
    result_for,
)
from isobit._library import c_name, get_function, release_with
from isobit._settings import long_call
from isobit.cuda import Array
from isobit.cuda._call import GpuCall
from isobit.cuda._streams import device_number

__all__ = ["PackedTensor", "Tensor", "linear", "quantize"]

_ACTIVATIONS = options_of(_abi.quant.Activations)


def _mode(activations: str) -> int:
    return choice(_ACTIVATIONS, activations, "activations")


def _kind(name: str) -> tuple[int, _abi.quant.KindInfo]:
    if not isinstance(name, str):
        raise TypeError(f"kind must be a string, not {type(name).__name__}")
    type_id, info = ctypes.c_int32(), _abi.quant.KindInfo()
    get_function("isobit_parse_kind")(c_name(name), type_id)
    get_function("isobit_get_kind")(type_id, info)
    return type_id.value, info


class Tensor:
    """Values in a storage kind. `blocks` holds their bytes, a row of the tensor to each of its own
    last axis, as the `gguf` package has them. Contiguous bytes are not copied. They may be a CUDA
    tensor, which serves `linear` and `pack` only."""

    _on_gpu: Any = None

    def __init__(self, kind: str, blocks: Any) -> None:
        self._type_id, info = _kind(kind)
        array: Any
        if on_gpu(blocks):
            with GpuCall(blocks=blocks) as call:
                array = call.require(call.view(blocks, "blocks"), np.uint8)
            self._on_gpu = blocks
        else:
            array = as_array(blocks, "blocks")
        if array.dtype != np.uint8 or array.ndim == 0:
            raise TypeError(f"blocks must have rows of uint8, but is {array.dtype} {array.shape}")
        count, rest = divmod(array.shape[-1], info.block_bytes)
        if rest:
            raise ValueError(
                f"a row of {array.shape[-1]} bytes is not a whole number of {kind} blocks of "
                f"{info.block_bytes}"
            )
        self._kind: str = info.name.decode()
        self._shape: tuple[int, ...] = (*array.shape[:-1], count * info.block_values)
        if self._on_gpu is None:
            self._blocks: NDArray[np.uint8] = np.ascontiguousarray(array).view()

    @property
    def kind(self) -> str:
        return self._kind

    @property
    def shape(self) -> tuple[int, ...]:
        """Slowest axis first, as in NumPy: (rows, columns) for a matrix."""
        return self._shape

    @property
    def device(self) -> int | None:
        """The number of the GPU that holds it, or `None` on the host."""
        return gpu_of(self._on_gpu)

    @property
    def blocks(self) -> NDArray[np.uint8]:
        if self._on_gpu is not None:
            raise TypeError("the tensor is on a GPU, where it serves only `linear` and `pack`")
        return self._blocks.view()

    def __repr__(self) -> str:
        return f"<isobit.quant.Tensor {_described(self)}>"

    def __getitem__(self, index: int | slice) -> "Tensor":
        """Along the first axis: one expert of a rank-3 tensor, or some rows of a matrix."""
        if len(self.shape) < 2:
            raise IndexError("a single row cannot be divided")
        place = index if isinstance(index, slice) else operator.index(index)
        return Tensor(self.kind, self.blocks[place])

    def dequantize(self, rows: Any = None) -> NDArray[np.float32]:
        """All values as float32; or, as for an embedding, those at `rows` along the first axis."""
        columns = self.shape[-1] if self.shape else 1
        matrix = self._type_id, self.blocks.ctypes.data, math.prod(self.shape[:-1]), columns
        if rows is None:
            values = np.empty(self.shape, np.float32)
            get_function("isobit_dequantize")(*matrix, values.ctypes.data)
            return values
        indices = converted(rows, INDEX, "rows")
        if len(self.shape) < 2 or ((indices < 0) | (indices >= self.shape[0])).any():
            raise IndexError(f"rows are outside a tensor of the shape {self.shape}")
        values = np.empty(indices.shape + self.shape[1:], np.float32)
        get_function("isobit_dequantize_rows")(
            *matrix[:2],
            self.shape[0],
            math.prod(self.shape[1:]),
            indices.ctypes.data_as(ctypes.POINTER(ctypes.c_int64)),
            indices.size,
            values.ctypes.data,
        )
        return values

    def pack(self, device: int | None = None) -> "PackedTensor":
        """A copy that `linear` reads faster: on the GPU `device`, or else where the tensor is."""
        return PackedTensor(self, device)

    def _address_in(self, call: GpuCall) -> int:
        if self._on_gpu is None:
            return int(self.blocks.ctypes.data)
        view = call.require(call.view(self._on_gpu, "blocks"), np.uint8)
        info = _kind(self.kind)[1]
        if view.size * info.block_values != math.prod(self.shape) * info.block_bytes:
            raise ValueError("the blocks have been resized since the tensor was made")
        return view.address


class _Handle:
    def __init__(self, tensor: Tensor, experts: int) -> None:
        handle = ctypes.c_void_p()
        pack, sizes = get_function("isobit_pack_weights"), (experts, *tensor.shape[-2:])
        if tensor.device is None:
            pack(tensor._type_id, tensor.blocks.ctypes.data, *sizes, handle)
        else:
            with GpuCall(blocks=tensor._on_gpu) as call:
                pack(tensor._type_id, tensor._address_in(call), *sizes, handle)
        release_with(self, "isobit_packed_weights_free", handle)
        self.address = handle.value

    def __reduce__(self) -> NoReturn:
        raise TypeError("a PackedTensor cannot be pickled or deep-copied: keep its Tensor instead")


class PackedTensor:
    """A matrix or a rank-3 tensor of experts, laid out for `linear`. It gives the same bits."""

    def __init__(self, tensor: Tensor, device: int | None = None) -> None:
        if not isinstance(tensor, Tensor):
            raise TypeError(f"only a quant.Tensor can be packed, not {type(tensor).__name__}")
        if len(tensor.shape) not in (2, 3):
            raise ValueError(f"only 2 or 3 dimensions can be packed, not the shape {tensor.shape}")
        if device is not None and tensor.device is None:
            tensor = Tensor(tensor.kind, Array(tensor.blocks, device))
        elif device is not None and device_number(device) != tensor.device:
            raise ValueError(f"the tensor is on GPU {tensor.device}, and is packed only there")
        self._type_id, self._kind, self._shape = tensor._type_id, tensor.kind, tensor.shape
        self._device = tensor.device
        self._experts, self._expert = math.prod(tensor.shape[:-2]), 0
        self._handle = _Handle(tensor, self._experts)

    @property
    def kind(self) -> str:
        return self._kind

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def device(self) -> int | None:
        """The number of the GPU that holds it, or `None` on the host."""
        return self._device

    def __repr__(self) -> str:
        return f"<isobit.quant.PackedTensor {_described(self)}>"

    def __getitem__(self, index: int) -> "PackedTensor":
        """One expert of a rank-3 tensor, not copied."""
        if len(self.shape) != 3:
            raise IndexError("a packed matrix cannot be divided")
        expert = copy.copy(self)
        expert._expert, expert._shape = range(self._experts)[operator.index(index)], self.shape[1:]
        return expert


def _described(w: Tensor | PackedTensor) -> str:
    return f"{w.kind} {w.shape}" + ("" if w.device is None else f" on GPU {w.device}")


def _check_rows(array: Any, name: str) -> None:
    check_numbers(array, name)
    if array.ndim == 0:
        raise ValueError(f"{name} is a scalar, but needs at least one dimension")


def _as_float32(value: Any, name: str) -> NDArray[np.float32]:
    array = as_array(value, name)
    _check_rows(array, name)
    return contiguous(array, F32)


def _describe_product(
    x_shape: tuple[int, ...], w: Tensor | PackedTensor, mode: int
) -> tuple[_abi.quant.LinearArgs, tuple[int, ...]]:
    """The call without its arrays, and the shape of its result."""
    n, k = w.shape
    if x_shape[-1] != k:
        raise ValueError(f"x has rows of {x_shape[-1]} values, but w has rows of {k}")
    args = _abi.quant.LinearArgs(
        kind=w._type_id, activations=mode, m=math.prod(x_shape[:-1]), n=n, k=k
    )
    if isinstance(w, PackedTensor):
        args.packed, args.experts, args.expert = w._handle.address, w._experts, w._expert
    return args, (*x_shape[:-1], n)


def _gpu_linear(x: Any, w: Tensor | PackedTensor, blocks: Any, mode: int, out: Any) -> Any:
    with GpuCall(x=x, w=blocks, out=out) as call:
        rows = call.view(x, "x")
        _check_rows(rows, "x")
        spaced = rows.ndim == 2 and rows.strides[1] == 1 and rows.strides[0] > rows.shape[1]
        rows = call.require(rows, F32, dense=not spaced)
        args, shape = _describe_product(rows.shape, w, mode)
        if out is None and rows.device is None:
            out = np.empty(shape, F32)
        y = call.result(shape, F32, out)
        args.x, args.x_row, args.y = rows.address, rows.strides[0] if spaced else 0, y.address
        if isinstance(w, Tensor):
            args.blocks = w._address_in(call)
        long_call("isobit_linear", args)
    return y.value


def linear(
    x: Any,
    w: Tensor | PackedTensor,
    activations: str = "int8",
    *,
    out: Any = None,
) -> Any:
    """`x @ w.T`, with `x` first rounded to float32. A row has the same bits in any batch.

    `activations="int8"` quantizes `x`, 32 values at a time, and is the fast mode. "f32" gives the
    bits of `matmul` on the decoded weights, and is what kinds of plain numbers always use.

    `x`, `w` and `out` may each be on a GPU, where `x` must be float32. A new result is on the
    same side as `x`.
    """
    if not isinstance(w, Tensor | PackedTensor):
        raise TypeError(f"w must be a quant.Tensor or PackedTensor, not {type(w).__name__}")
    mode = _mode(activations)
    if len(w.shape) != 2:
        advice = ": choose an expert with w[i]" if len(w.shape) == 3 else ""
        raise ValueError(f"w must be a matrix, but has the shape {w.shape}{advice}")
    blocks = w._on_gpu if isinstance(w, Tensor) else None
    if on_gpu(x, blocks, out):
        return _gpu_linear(x, w, blocks, mode, out)
    rows = _as_float32(x, "x")
    args, shape = _describe_product(rows.shape, w, mode)
    inputs: list[NDArray[Any]] = [rows]
    if isinstance(w, Tensor):
        inputs.append(w.blocks)
        args.blocks = inputs[-1].ctypes.data
    y = result_for(out, shape, F32, *inputs)
    args.x, args.y = rows.ctypes.data, y.ctypes.data
    long_call("isobit_linear", args)
    return delivered(y, out)


def quantize(values: Any, kind: str = "Q8_0") -> Tensor:
    """Encodes values, first rounded to float32, along their last axis. Only Q8_0 can be written."""
    type_id, info = _kind(kind)
    array = _as_float32(values, "values")
    columns = array.shape[-1]
    blocks = np.empty(
        (*array.shape[:-1], columns // info.block_values * info.block_bytes), np.uint8
    )
    get_function("isobit_quantize")(
        type_id, array.ctypes.data, array.size // max(columns, 1), columns, blocks.ctypes.data
    )
    return Tensor(kind, blocks)
