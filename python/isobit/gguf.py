"""Reads GGUF files, mapped into memory."""

import ctypes
import os
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from isobit import _abi
from isobit._abi.quant import GgufType
from isobit._library import get_function, release_with
from isobit.quant import Tensor

__all__ = ["File", "open"]


class _Mapping:
    """Keeps the file mapped for as long as anything points into it."""

    def __init__(self, path: bytes) -> None:
        self.handle = ctypes.c_void_p()
        get_function("isobit_gguf_open")(path, self.handle)
        release_with(self, "isobit_gguf_close", self.handle)

    def __reduce__(self) -> NoReturn:
        raise TypeError("an open GGUF file cannot be pickled or copied: open it again")


class _Bytes:
    """Part of a mapping, as NumPy's array interface describes it: read-only."""

    def __init__(self, mapping: _Mapping, address: int, shape: tuple[int, ...]) -> None:
        self.mapping = mapping
        self.__array_interface__ = {
            "version": 3,
            "typestr": "|u1",
            "shape": shape,
            "data": (address, True),
        }


class _UnknownTensor(Tensor):
    """Listed, with the kind "unknown", and refused when used."""

    def __init__(self, name: str, type_id: int, shape: tuple[int, ...]) -> None:
        self._name, self._type_id, self._kind, self._shape = name, type_id, "unknown", shape

    @property
    def blocks(self) -> NDArray[np.uint8]:
        raise ValueError(f"tensor {self._name!r} has an unknown kind, with type id {self._type_id}")


def _text(raw: bytes) -> str:
    """Tokens may be pieces of characters; encoding with the same handler gives their bytes back."""
    return raw.decode(errors="surrogateescape")


def _tensor(mapping: _Mapping, raw: _abi.quant.GgufTensor) -> Tensor:
    shape = tuple(raw.shape[: raw.rank])
    if not raw.data:
        return _UnknownTensor(_text(raw.name), raw.kind, shape)
    info = _abi.quant.KindInfo()
    get_function("isobit_get_kind")(raw.kind, info)
    row_bytes = raw.columns // info.block_values * info.block_bytes
    tensor = Tensor(
        info.name.decode(), np.asarray(_Bytes(mapping, raw.data, (*shape[:-1], row_bytes)))
    )
    tensor._shape = shape  # a scalar has no axis for its bytes to stand for
    return tensor


def _value(raw: _abi.quant.GgufValue) -> Any:
    if raw.type == GgufType.STRING:
        return _text(ctypes.string_at(raw.data, raw.count))
    if raw.type == GgufType.ARRAY:
        return _elements(raw)
    if raw.type in (GgufType.F32, GgufType.F64):
        return raw.real
    if raw.type == GgufType.BOOL:
        return bool(raw.integer)
    return raw.integer % 2**64 if raw.type == GgufType.U64 else raw.integer


def _elements(array: _abi.quant.GgufValue) -> list[Any]:
    take, element, elements = get_function("isobit_gguf_next_element"), _abi.quant.GgufValue(), []
    while array.count:
        take(array, element)
        elements.append(_value(element))
    return elements


class File:
    """An open GGUF file. It stays mapped until it, and every tensor from it, is dropped."""

    def __init__(self, path: str | bytes | os.PathLike[str]) -> None:
        encoded = os.fsencode(path)
        if b"\0" in encoded:
            raise ValueError("the path holds a null character")
        self._mapping = _Mapping(encoded)
        info = _abi.quant.GgufInfo()
        get_function("isobit_gguf_get_info")(self._mapping.handle, info)
        self._metadata_count = info.metadata_count
        self._metadata: dict[str, Any] | None = None
        self.version: int = info.version
        self.alignment: int = info.alignment
        self.parts: int = info.part_count
        self.tensors: dict[str, Tensor] = {}
        raw = _abi.quant.GgufTensor()
        for index in range(info.tensor_count):
            get_function("isobit_gguf_get_tensor")(self._mapping.handle, index, raw)
            self.tensors[_text(raw.name)] = _tensor(self._mapping, raw)

    @property  # `functools.cached_property` holds a lock, which a forked child may find taken
    def metadata(self) -> dict[str, Any]:
        """Numbers, strings and lists of them. Converted at first use, as vocabularies are long."""
        if self._metadata is None:
            self._metadata = self._read_metadata()
        return self._metadata

    @metadata.setter
    def metadata(self, entries: dict[str, Any]) -> None:
        self._metadata = entries

    def _read_metadata(self) -> dict[str, Any]:
        raw, found = _abi.quant.GgufValue(), {}
        for index in range(self._metadata_count):
            get_function("isobit_gguf_get_metadata")(self._mapping.handle, index, raw)
            found[_text(raw.key)] = _value(raw)
        return found

    def __repr__(self) -> str:
        return f"<isobit.gguf.File: {len(self.tensors)} tensors, {self._metadata_count} keys>"


def open(path: str | bytes | os.PathLike[str]) -> File:
    """Opens a file, or the whole of a split one from any of its parts."""
    return File(path)
