"""Between text and token ids, over a tokenizer of the `tokenizers` package."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from isobit._imports import require

SPACE_MARK = "\N{LOWER ONE EIGHTH BLOCK}"  # SentencePiece's

# Many files declare only one of the tokens that end a text or a turn.
_END_TOKENS = {
    "<|endoftext|>",
    "<|end_of_text|>",
    "<|im_end|>",
    "<|eot_id|>",
    "<|eom_id|>",
    "<|end|>",
}
_CONTROL_NAME = re.compile(r"<([|\uff5c]).*\1>")
_BYTE_NAME = re.compile(r"<0x([0-9A-F]{2})>")
_DECODERS = {"ByteLevel", "WordPiece", "Metaspace", "Replace", "ByteFallback", "Fuse", "Strip"}

# Byte-level BPE spells a printable byte as itself, and the others in order from U+0100.
_UNPRINTABLE = [*range(33), *range(127, 161), 173]
_BYTE_OF_LETTER = {256 + rank: byte for rank, byte in enumerate(_UNPRINTABLE)}


def _decoder_steps(backend: Any) -> dict[str, Any]:
    if backend is None or backend.decoder is None:
        return {}
    decoder = json.loads(backend.decoder.__getstate__())
    steps = {it["type"]: it for it in decoder.get("decoders", [decoder])}
    if unknown := steps.keys() - _DECODERS:
        raise ValueError(f"the tokenizer's decoder {min(unknown)} is not supported")
    return steps


class Tokenizer:
    """`backend` is None for a model that has no tokenizer, whose tokens then have no text. `names`
    has what a chat template may use, such as "bos_token"."""

    def __init__(
        self,
        backend: Any,
        stop_tokens: Iterable[int],
        chat_template: str | None = None,
        names: Mapping[str, str] | None = None,
    ) -> None:
        self._backend = backend
        self._steps = _decoder_steps(backend)
        self.chat_template, self.names = chat_template, dict(names or {})
        added = {} if backend is None else backend.get_added_tokens_decoder()
        self._added: dict[int, str] = {token: it.content for token, it in added.items()}
        ends = (token for token, text in self._added.items() if text in _END_TOKENS)
        self.stop_tokens: list[int] = sorted({*stop_tokens, *ends})
        self.specials: dict[int, str] = {
            token: it.content
            for token, it in added.items()
            if it.special or token in self.stop_tokens or _CONTROL_NAME.fullmatch(it.content)
        }
        # Whether a text's first word gets a space before it, which is no part of the text.
        self.adds_space: bool = "Strip" in self._steps or (
            self._steps.get("Metaspace", {}).get("prepend_scheme", "never") != "never"
        )

    @property
    def backend(self) -> Any:
        if self._backend is None:
            raise ValueError("the model has no tokenizer, so it takes only token ids")
        return self._backend

    def _encoding(self, text: str, framed: bool) -> Any:
        text.encode()  # which names a lone surrogate, as the backend would not
        return self.backend.encode(text, add_special_tokens=framed)

    def encode(self, text: str, framed: bool = True, limit: int | None = None) -> list[int]:
        """`framed` adds what the model has around a text, such as BOS. `limit` cuts the text's end,
        so that the ids are no more with that frame."""
        if limit is None:
            return list(self._encoding(text, framed).ids)
        encoding = self._encoding(text, framed=False)
        encoding.truncate(self._room(limit))
        return list(self.backend.post_process(encoding).ids)

    def _room(self, limit: int) -> int:
        frame: int = self.backend.num_special_tokens_to_add(False)
        if limit <= frame:
            raise ValueError(f"truncate is {limit}, but the model adds {frame} tokens to each text")
        return limit - frame

    def truncated(self, ids: list[int], limit: int | None) -> list[int]:
        """As `encode` cuts their text: ids that end with the model's frame keep that end."""
        if limit is None or len(ids) <= limit or self._backend is None:
            return ids[:limit]
        room, sample = self._room(limit), self._encoding("a", framed=True)
        opening = [*sample.sequence_ids, 0].index(0)
        closing: list[int] = sample.ids[len(sample.ids) - (limit - room - opening) :]
        if closing and ids[-len(closing) :] == closing:
            return ids[: limit - len(closing)] + closing
        return ids[:limit]

    def offsets(self, text: str) -> list[int]:
        """Where in the text each token starts."""
        return [start for start, _ in self._encoding(text, framed=True).offsets]

    def token_bytes(self, token: int) -> bytes:
        """It may be part of a character. An id that only pads the vocabulary has none."""
        if token in self._added:
            return self._added[token].encode()
        piece: str = (self._backend and self._backend.id_to_token(token)) or ""
        if "ByteLevel" in self._steps:
            return piece.translate(_BYTE_OF_LETTER).encode("latin-1", errors="replace")
        if "WordPiece" in self._steps:
            return (piece[2:] if piece.startswith("##") else f" {piece}").encode()
        if "ByteFallback" in self._steps and (byte := _BYTE_NAME.fullmatch(piece)):
            return bytes.fromhex(byte[1])
        return piece.replace(SPACE_MARK, " ").encode()


def wordpiece(
    vocabulary: Mapping[str, int], names: Mapping[str, str], **normalizing: bool | None
) -> Any:
    """BERT's tokenizer. `names` has "unk_token", "cls_token" and "sep_token", and may have more."""
    library = require("tokenizers", "llm")
    if lacking := [
        it for it in ("unk", "cls", "sep") if names.get(f"{it}_token") not in vocabulary
    ]:
        raise ValueError(f"the WordPiece vocabulary has no {lacking[0].upper()} token")
    backend = library.Tokenizer(library.models.WordPiece(vocabulary, unk_token=names["unk_token"]))
    backend.normalizer = library.normalizers.BertNormalizer(**normalizing)
    backend.pre_tokenizer = library.pre_tokenizers.BertPreTokenizer()
    backend.decoder = library.decoders.WordPiece()
    frame = [(names[it], vocabulary[names[it]]) for it in ("sep_token", "cls_token")]
    backend.post_processor = library.processors.BertProcessing(*frame)
    backend.add_special_tokens([it for it in names.values() if it in vocabulary])
    return backend
