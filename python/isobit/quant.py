"""Tensors in ggml's storage kinds, such as Q4_K, and products with them."""

import copy
import ctypes
import math
import operator
from typing import Any, NoReturn, overload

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
    gpu_of,
    options_of,
)
from isobit._library import c_name, calls, get_function, release_with
from isobit._places import (
    HOST,
    Place,
    Strided,
    address_of,
    delivered,
    layout_of,
    place_of,
    required,
)
from isobit._settings import long_call, watcher
from isobit._types import ArrayLike, DLPackTensor, HostLike, Out, Placed, Shape
from isobit.cuda import Array
from isobit.cuda._streams import device_number
from isobit.cuda._view import View

__all__ = ["PackedTensor", "Tensor", "linear", "quantize"]

_BYTE = np.dtype(np.uint8)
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

    _on_gpu: Placed = None

    def __init__(self, kind: str, blocks: ArrayLike) -> None:
        self._type_id, info = _kind(kind)
        array = layout_of(blocks, "blocks", _BYTE)
        if array.dtype != np.uint8 or array.ndim == 0:
            raise TypeError(f"blocks must have rows of uint8, but is {array.dtype} {array.shape}")
        count, rest = divmod(array.shape[-1], info.block_bytes)
        if rest:
            raise ValueError(
                f"a row of {array.shape[-1]} bytes is not a whole number of {kind} blocks of "
                f"{info.block_bytes}"
            )
        self._kind: str = info.name.decode()
        self._shape: Shape = (*array.shape[:-1], count * info.block_values)
        if isinstance(array, View):
            self._on_gpu = blocks
        else:
            self._blocks: NDArray[np.uint8] = np.ascontiguousarray(array).view()

    @property
    def kind(self) -> str:
        """The storage kind, by ggml's name, such as "Q8_0"."""
        return self._kind

    @property
    def shape(self) -> Shape:
        """Slowest axis first, as in NumPy: (rows, columns) for a matrix."""
        return self._shape

    @property
    def device(self) -> int | None:
        """The number of the GPU that holds it, or `None` on the host."""
        return gpu_of(self._on_gpu)

    @property
    def blocks(self) -> NDArray[np.uint8]:
        """The stored bytes, as the `gguf` package lays them out."""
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

    def dequantize(self, rows: ArrayLike | None = None) -> NDArray[np.float32]:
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

    def _blocks_in(self, place: Place) -> Strided:
        if self._on_gpu is None:
            return self.blocks
        view = required(place.read(self._on_gpu, "blocks"), _BYTE)
        info = _kind(self.kind)[1]
        if view.size * info.block_values != math.prod(self.shape) * info.block_bytes:
            raise ValueError("the blocks have been resized since the tensor was made")
        return view


class _Handle:
    def __init__(self, tensor: Tensor, experts: int) -> None:
        handle = ctypes.c_void_p()
        pack, sizes = get_function("isobit_pack_weights"), (experts, *tensor.shape[-2:])
        with place_of({"blocks": tensor._on_gpu}) as place:
            pack(tensor._type_id, address_of(tensor._blocks_in(place)), *sizes, handle)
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
        """The storage kind, by ggml's name, such as "Q8_0"."""
        return self._kind

    @property
    def shape(self) -> Shape:
        """The shape of the tensor that was packed."""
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


def _check_rows(array: Strided, name: str) -> None:
    check_numbers(array, name)
    if array.ndim == 0:
        raise ValueError(f"{name} is a scalar, but needs at least one dimension")


def _row_stride(x: Strided) -> int:
    """In elements, for a matrix with gaps between its rows only. Else 0, as for C order."""
    if x.ndim != 2 or x.shape[0] < 2 or x.strides[1] != x.itemsize:
        return 0
    stride = x.strides[0] // x.itemsize
    return stride if stride > x.shape[1] > 0 else 0


def _describe_product(
    x_shape: Shape, w: Tensor | PackedTensor, mode: int
) -> tuple[_abi.quant.LinearArgs, Shape]:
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


def _plain_linear(x: Any, w: object, mode: int | None) -> Placed:
    """Spares a product on the host the general checks, or gives `None`."""
    weights: object
    if type(w) is PackedTensor and w._device is None:
        weights, experts, expert = w._handle.address, w._experts, w._expert
    elif isinstance(w, Tensor) and w._on_gpu is None:
        weights, experts, expert = w.blocks, 0, 0
    else:
        return None
    if mode is None or len(w._shape) != 2:
        return None
    return calls().plain_linear(
        F32, watcher.callback, x, weights, w._type_id, mode, w._shape, experts, expert
    )


@overload
def linear(
    x: HostLike, w: Tensor | PackedTensor, activations: str = "int8", *, out: None = None
) -> NDArray[np.float32]: ...
@overload
def linear(
    x: ArrayLike, w: Tensor | PackedTensor, activations: str = "int8", *, out: Out
) -> Out: ...
@overload
def linear(
    x: ArrayLike, w: Tensor | PackedTensor, activations: str = "int8", *, out: None = None
) -> Placed: ...
def linear(
    x: ArrayLike,
    w: Tensor | PackedTensor,
    activations: str = "int8",
    *,
    out: DLPackTensor | None = None,
) -> Placed:
    """`x @ w.T`, with `x` first rounded to float32. A row has the same bits in any batch.

    `activations="int8"` quantizes `x`, 32 values at a time, and is the fast mode. "f32" gives the
    bits of `matmul` on the decoded weights, and is what kinds of plain numbers always use.

    `x`, `w` and `out` may each be on a GPU, where `x` must be float32. A new result is on the
    same side as `x`.
    """
    plain = type(x) is np.ndarray and x.dtype is F32 and out is None and type(activations) is str
    if plain and (y := _plain_linear(x, w, _ACTIVATIONS.get(activations))) is not None:
        return y
    if not isinstance(w, Tensor | PackedTensor):
        raise TypeError(f"w must be a quant.Tensor or PackedTensor, not {type(w).__name__}")
    mode = _mode(activations)
    if len(w.shape) != 2:
        advice = ": choose an expert with w[i]" if len(w.shape) == 3 else ""
        raise ValueError(f"w must be a matrix, but has the shape {w.shape}{advice}")
    blocks = w._on_gpu if isinstance(w, Tensor) else None
    with place_of({"x": x, "w": blocks, "out": out}) as place:
        rows = place.read(x, "x")
        _check_rows(rows, "x")
        rows = required(rows, F32, dense=False)
        x_row = _row_stride(rows)
        rows = rows if x_row else required(rows, F32)
        args, shape = _describe_product(rows.shape, w, mode)
        inputs = [rows]
        if isinstance(w, Tensor):
            inputs.append(w._blocks_in(place))
            args.blocks = address_of(inputs[-1])
        target, side = place.output(out, F32), place if isinstance(rows, View) else HOST
        y = side.result_for(target, shape, F32, apart=inputs)
        args.x, args.x_row, args.y = address_of(rows), x_row, address_of(y)
        long_call("isobit_linear", args)
        return delivered(y, target, out)


def quantize(values: ArrayLike, kind: str = "Q8_0") -> Tensor:
    """Encodes values, first rounded to float32, along their last axis. Only Q8_0 can be written."""
    type_id, info = _kind(kind)
    array = as_array(values, "values")
    _check_rows(array, "values")
    array = contiguous(array, F32)
    columns = array.shape[-1]
    blocks = np.empty(
        (*array.shape[:-1], columns // info.block_values * info.block_bytes), np.uint8
    )
    get_function("isobit_quantize")(
        type_id, array.ctypes.data, array.size // max(columns, 1), columns, blocks.ctypes.data
    )
    return Tensor(kind, blocks)
