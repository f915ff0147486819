"""Tensors in ggml's storage kinds, such as Q4_K."""

import ctypes
import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isobit import _abi
from isobit._arrays import F32, as_array, common_dtype, readable
from isobit.native import get_function

__all__ = ["Tensor", "quantize"]


def _kind(name: str) -> tuple[int, _abi.quant.KindInfo]:
    if not isinstance(name, str):
        raise TypeError(f"kind must be a string, not {type(name).__name__}")
    type_id, info = ctypes.c_int32(), _abi.quant.KindInfo()
    get_function("isobit_parse_kind")(name.encode("unicode_escape"), type_id)
    get_function("isobit_get_kind")(type_id, info)
    return type_id.value, info


class Tensor:
    """Values in a storage kind. `blocks` holds their bytes, a row of the tensor to each of its own
    last axis, as the `gguf` package has them. Contiguous bytes are not copied."""

    def __init__(self, kind: str, blocks: Any) -> None:
        self._type_id, info = _kind(kind)
        array = as_array(blocks, "blocks")
        if array.dtype != np.uint8 or array.ndim == 0:
            raise TypeError(f"blocks must be an array of uint8, not of {array.dtype}")
        count, rest = divmod(array.shape[-1], info.block_bytes)
        if rest:
            raise ValueError(
                f"a row of {array.shape[-1]} bytes is not a whole number of {kind} blocks of "
                f"{info.block_bytes}"
            )
        self._kind: str = info.name.decode()
        self._shape: tuple[int, ...] = (*array.shape[:-1], count * info.block_values)
        self._blocks = np.ascontiguousarray(array).view()

    @property
    def kind(self) -> str:
        return self._kind

    @property
    def shape(self) -> tuple[int, ...]:
        """Slowest axis first, as in NumPy: (rows, columns) for a matrix."""
        return self._shape

    @property
    def blocks(self) -> NDArray[np.uint8]:
        return self._blocks.view()

    def __repr__(self) -> str:
        return f"<isobit.quant.Tensor {self.kind} {self.shape}>"

    def __getitem__(self, index: int | slice) -> "Tensor":
        """Along the first axis: one expert of a rank-3 tensor, or some rows of a matrix."""
        if len(self.shape) < 2:
            raise IndexError("a single row cannot be divided")
        place = index if isinstance(index, slice) else operator.index(index)
        return Tensor(self.kind, self.blocks[place])

    def dequantize(self, rows: Any = None) -> NDArray[np.float32]:
        """All values as float32; or, as for an embedding, those at `rows` along the first axis."""
        blocks = self.blocks
        if rows is not None:
            indices = as_array(rows, "rows")
            if indices.dtype.kind not in "iu" and indices.size:
                raise TypeError(f"rows must be integers, not {indices.dtype}")
            if len(self.shape) < 2 or ((indices < 0) | (indices >= self.shape[0])).any():
                raise IndexError(f"rows are outside a tensor of the shape {self.shape}")
            blocks = np.ascontiguousarray(blocks[indices.astype(np.intp)])
        columns = self.shape[-1] if self.shape else 1
        values = np.empty(blocks.shape[:-1] + self.shape[-1:], np.float32)
        get_function("isobit_dequantize")(
            self._type_id,
            blocks.ctypes.data,
            values.size // max(columns, 1),
            columns,
            values.ctypes.data,
        )
        return values


def quantize(values: Any, kind: str = "Q8_0") -> Tensor:
    """Encodes values, first rounded to float32, along their last axis. Only Q8_0 can be written."""
    type_id, info = _kind(kind)
    array = as_array(values, "values")
    common_dtype(values=array, float32=np.empty(0, F32))
    array = np.ascontiguousarray(readable(array, F32))
    columns = array.shape[-1]
    blocks = np.empty(
        (*array.shape[:-1], columns // info.block_values * info.block_bytes), np.uint8
    )
    get_function("isobit_quantize")(
        type_id, array.ctypes.data, array.size // max(columns, 1), columns, blocks.ctypes.data
    )
    return Tensor(kind, blocks)
