"""llama.cpp, through the C interface of llama-cpp-python, which pip compiles for this CPU. To use
another build of the same version, name its folder in LLAMA_CPP_LIB_PATH."""

import ctypes
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import llama_cpp as llama
import numpy as np
from numpy.typing import NDArray

_SILENCE = llama.llama_log_callback(lambda *_: None)
llama.llama_log_set(_SILENCE, ctypes.c_void_p())
llama.llama_backend_init()

MOST_BATCH = 1024


def model_file(folder: Path, name: str, kind: str, write_f16: Callable[[Path], None]) -> Path:
    """Makes the file if the folder lacks it, with llama.cpp's quantizer."""
    path, partial = folder / f"{name}-{kind}.gguf", folder / "partial.gguf"
    if path.exists():
        return path
    if kind == "F16":
        write_f16(partial)
    else:
        source = model_file(folder, name, "F16", write_f16)
        options = llama.llama_model_quantize_default_params()
        options.ftype = getattr(llama, f"LLAMA_FTYPE_MOSTLY_{kind}")
        if llama.llama_model_quantize(bytes(source), bytes(partial), ctypes.byref(options)):
            raise RuntimeError(f"llama.cpp could not quantize {source}")
    return partial.rename(path)


class Model:
    def __init__(self, path: Path) -> None:
        self.handle = llama.llama_model_load_from_file(
            bytes(path), llama.llama_model_default_params()
        )
        if not self.handle:
            raise RuntimeError(f"llama.cpp could not load {path}")
        self.vocabulary: int = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(self.handle))

    def close(self) -> None:
        llama.llama_model_free(self.handle)


class Context:
    """With an f16 cache of `length` positions for each sequence."""

    def __init__(
        self,
        model: Model,
        length: int,
        sequences: int = 1,
        flash: bool = True,
        unified: bool = False,
    ) -> None:
        options = llama.llama_context_default_params()
        options.n_ctx, options.n_seq_max = length * sequences, sequences
        options.flash_attn_type, options.kv_unified = int(flash), unified
        self.model, self.flash = model, flash
        self.handle = llama.llama_init_from_model(model.handle, options)
        self.batch = llama.llama_batch_init(MOST_BATCH, 0, 1)
        self.use_threads(1)

    def close(self) -> None:
        llama.llama_batch_free(self.batch)
        llama.llama_free(self.handle)

    def use_threads(self, threads: int) -> None:
        llama.llama_set_n_threads(self.handle, threads, threads)

    def decode(self, rows: Iterable[tuple[int, int, int, bool]]) -> None:
        """A row is a sequence, a position, a token, and whether its logits are wanted."""
        batch = self.batch
        for i, (sequence, position, token, wanted) in enumerate(rows):
            batch.token[i], batch.pos[i], batch.logits[i] = token, position, wanted
            batch.n_seq_id[i], batch.seq_id[i][0], batch.n_tokens = 1, sequence, i + 1
        if llama.llama_decode(self.handle, batch):
            raise RuntimeError("llama.cpp could not decode a batch")
        llama.llama_synchronize(self.handle)

    def prompt(self, tokens: Sequence[int]) -> None:
        self.truncate(0)
        rows = [(0, i, token, i == len(tokens) - 1) for i, token in enumerate(tokens)]
        for first in range(0, len(rows), MOST_BATCH):
            self.decode(rows[first : first + MOST_BATCH])

    def logits(self, tokens: Sequence[int]) -> NDArray[np.float32]:
        self.truncate(0)
        self.decode((0, i, token, True) for i, token in enumerate(tokens))
        shape = len(tokens), self.model.vocabulary
        return np.ctypeslib.as_array(llama.llama_get_logits(self.handle), shape).copy()

    def truncate(self, length: int) -> None:
        llama.llama_memory_seq_rm(llama.llama_get_memory(self.handle), -1, length, -1)

    def _state(self) -> bytes:
        buffer = (ctypes.c_uint8 * llama.llama_state_seq_get_size(self.handle, 0))()
        llama.llama_state_seq_get_data(self.handle, buffer, len(buffer), 0)
        return bytes(buffer)

    def _restore(self, state: bytes, sequence: int) -> None:
        buffer = (ctypes.c_uint8 * len(state)).from_buffer_copy(state)
        if not llama.llama_state_seq_set_data(self.handle, buffer, len(buffer), sequence):
            raise RuntimeError("llama.cpp could not restore a cache")

    def fill(self, tokens: Sequence[int], depth: int) -> None:
        """Gives the only sequence `depth` positions, as copies of the tokens' keys and values.
        That takes far less time than computing them, and decoding takes the same."""
        helper = Context(self.model, depth + len(tokens), 2, self.flash, unified=True)
        helper.prompt(tokens)
        piece, memory = helper._state(), llama.llama_get_memory(helper.handle)
        for position in range(len(tokens), depth, len(tokens)):
            helper._restore(piece, 1)
            llama.llama_memory_seq_add(memory, 1, -1, -1, position)
            llama.llama_memory_seq_cp(memory, 1, 0, -1, -1)
        state = helper._state()
        helper.close()
        self._restore(state, 0)
        assert len(state) > 0.99 * len(piece) * depth / len(tokens)
