"""A model's weights in memory, and its embeddings of token ids."""

import ctypes
import os
from collections.abc import Iterable
from pathlib import Path
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from isobit._abi import model as abi
from isobit._arrays import F32, INDEX, choice, converted, options_of
from isobit._library import get_function, release_with
from isobit._settings import long_call
from isobit._types import ArrayLike
from isobit.llm._checkpoint import load_folder, locate

INT32_POINTER = ctypes.POINTER(ctypes.c_int32)
_POOLINGS = options_of(abi.EmbeddingPooling)


def _kind_id(quantize: str | None) -> int:
    kind = ctypes.c_int32()
    if quantize is not None:
        get_function("isobit_parse_kind")(choice({"q8_0": b"Q8_0"}, quantize, "quantize"), kind)
    return kind.value


class Weights:
    """A model, ready for an `Engine` or to embed. It is immutable, so threads may share it.

    `source` is a GGUF file, a Hugging Face folder, or a name on the hub: "owner/name" or
    "owner/name/file.gguf". `quantize="Q8_0"` quantizes each matrix of plain numbers. Loading
    reports to `isobit.progress`.
    """

    def __init__(self, source: str | os.PathLike[str], quantize: str | None = None) -> None:
        kind = _kind_id(quantize)
        self.path: Path = locate(source)
        self.normalizes: bool = True
        self._handle = ctypes.c_void_p()
        release_with(self, "isobit_model_free", self._handle)
        if self.path.is_dir():
            self.normalizes = load_folder(self.path, kind, self._handle)
        else:
            long_call("isobit_model_open", os.fsencode(self.path), kind, self._handle)
        info = abi.ModelInfo()
        get_function("isobit_model_get_info")(self._handle, info)
        self.architecture: str = info.architecture.decode()
        self.vocabulary: int = info.vocabulary
        self.context: int = info.context
        self.layers: int = info.layers
        self.width: int = info.width
        self.generates: bool = bool(info.generates)
        self.parameters: int = info.parameters
        self.nbytes: int = info.weight_bytes
        self._digest: int = info.fingerprint

    def __repr__(self) -> str:
        return f"<isobit.llm.Weights: {self.architecture}, {self.parameters:,} parameters>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("loaded weights cannot be pickled or copied: load them again")

    def fingerprint(self, cache_type: str = "f32") -> str:
        """Names all that a result depends on besides its tokens: the weights as they are held, the
        type of the cache, and the numerics version. Embeddings have a cache of f32."""
        return f"{self._digest:016x}-{cache_type}-v{get_function('isobit_numerics_version')()}"

    def checked_tokens(self, tokens: ArrayLike, name: str) -> NDArray[np.int32]:
        """A list of ids in the vocabulary, as the library takes it."""
        ids = converted(tokens, INDEX, name)
        if ids.ndim != 1:
            raise ValueError(f"{name} has the shape {ids.shape}, but must be a list of token ids")
        if (outside := ids[(ids < 0) | (ids >= self.vocabulary)]).size:
            raise ValueError(
                f"{name} has the id {outside[0]}, outside the vocabulary of {self.vocabulary}"
            )
        return ids.astype(np.int32)

    def embed(
        self,
        sequences: Iterable[ArrayLike],
        pooling: str | None = None,
        normalize: bool | None = None,
    ) -> NDArray[np.float32]:
        """A row for each list of token ids, whatever the others are. `pooling` is "mean", "first",
        "last", or "none" for a row for each token; `normalize` scales rows to length 1. Both
        default to the model's own."""
        lists = [self.checked_tokens(it, "a sequence") for it in sequences]
        mode = 0 if pooling is None else choice(_POOLINGS, pooling, "pooling")
        tokens = np.concatenate([np.empty(0, np.int32), *lists])
        rows = tokens.size if mode == abi.EmbeddingPooling.NONE else len(lists)
        embeddings = np.empty((rows, self.width), F32)
        args = abi.EmbedArgs(
            count=len(lists),
            lengths=(ctypes.c_int64 * len(lists))(*map(len, lists)),
            tokens=tokens.ctypes.data_as(INT32_POINTER),
            pooling=mode,
            normalize=self.normalizes if normalize is None else bool(normalize),
            embeddings=embeddings.ctypes.data,
        )
        long_call("isobit_model_embed", self._handle, args)
        return embeddings
