"""Rebuilds a model's own tokenizer from GGUF metadata, which names its rules but lacks them."""

import enum
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from isobit._imports import require
from isobit.llm._tokenizer import SPACE_MARK, Tokenizer, wordpiece


class _Type(enum.IntEnum):
    NORMAL = 1
    UNKNOWN = 2
    CONTROL = 3
    USER_DEFINED = 4


@dataclass(frozen=True)
class _Splitting:
    """How byte-level BPE cuts text into words: by each pattern in turn."""

    patterns: tuple[str, ...]
    whole_words: bool = False  # a word that is in the vocabulary needs no merges
    nfc: bool = False
    bos: bool = False  # where the file does not say


_GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
_LEAD, _SPACES = r"[^\r\n\p{L}\p{N}]?", r"\s*[\r\n]+|\s+(?!\S)|\s+"
_WORDS = rf"(?i:'s|'t|'re|'ve|'m|'ll|'d)|{_LEAD}\p{{L}}+"
_SIGNS = r" ?[^\s\p{L}\p{N}]+"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_CASED_WORDS = f"{_LEAD}{_UPPER}*{_LOWER}+|{_LEAD}{_UPPER}+{_LOWER}*"
_LLAMA3 = rf"{_WORDS}|\p{{N}}{{1,3}}|{_SIGNS}[\r\n]*|{_SPACES}"
_QWEN2 = rf"{_WORDS}|\p{{N}}|{_SIGNS}[\r\n]*|{_SPACES}"
_TEKKEN = rf"{_CASED_WORDS}|\p{{N}}|{_SIGNS}[\r\n/]*|{_SPACES}"

# By the names in tokenizer.ggml.pre.
SPLITTINGS = {
    name: splitting
    for names, splitting in {
        "gpt-2": _Splitting((_GPT2,)),
        "smollm starcoder refact": _Splitting((r"\p{N}", _GPT2)),
        "llama-bpe llama3 llama-v3": _Splitting((_LLAMA3,), whole_words=True, bos=True),
        "smaug-bpe dbrx": _Splitting((_LLAMA3,)),
        "qwen2 deepseek-r1-qwen": _Splitting((_QWEN2,), nfc=True),
        "tekken": _Splitting((_TEKKEN,), whole_words=True, bos=True),
    }.items()
    for name in names.split()
}
_NAMES = {"bos": "bos", "eos": "eos", "unk": "unknown", "pad": "padding", "mask": "mask"}
_NAMES |= {"cls": "cls", "sep": "seperator"}  # as GGUF spells it


class _Vocabulary:
    """The keys under tokenizer.ggml."""

    def __init__(self, keys: Mapping[str, Any]) -> None:
        self.keys = keys
        self.pieces: list[str] = self.required("tokens")
        self.types: list[int] = keys.get("token_type", [_Type.NORMAL] * len(self.pieces))
        if any(
            len(keys.get(it, self.pieces)) != len(self.pieces) for it in ("token_type", "scores")
        ):
            raise ValueError("the tokenizer's lists differ in length")
        self.ids = {piece: token for token, piece in enumerate(self.pieces)}
        found = {name: keys.get(f"{key}_token_id", -1) for name, key in _NAMES.items()}
        self.names = {
            f"{name}_token": self.pieces[token]
            for name, token in found.items()
            if 0 <= token < len(self.pieces)
        }

    def required(self, key: str) -> Any:
        if key not in self.keys:
            raise ValueError(f"the file lacks tokenizer.ggml.{key}")
        return self.keys[key]

    def of_type(self, *types: _Type) -> list[str]:
        return [piece for piece, it in zip(self.pieces, self.types, strict=True) if it in types]


def _frame(library: Any, vocabulary: _Vocabulary, bos: bool) -> Any:
    """What goes around a text."""
    wanted = {"bos": vocabulary.keys.get("add_bos_token", bos)}
    wanted["eos"] = vocabulary.keys.get("add_eos_token", False)
    frame = {it: vocabulary.required(f"{it}_token_id") for it in wanted if wanted[it]}
    return library.processors.TemplateProcessing(
        single=[it for it in ("bos", "$A", "eos") if it == "$A" or it in frame],
        special_tokens=list(frame.items()),
    )


def _byte_level(library: Any, vocabulary: _Vocabulary) -> Any:
    name = vocabulary.required("pre")
    if name not in SPLITTINGS:
        known = ", ".join(SPLITTINGS)
        raise ValueError(f"the pre-tokenizer {name!r} is not supported; these are: {known}")
    splitting, steps = SPLITTINGS[name], library.pre_tokenizers
    merges = [tuple(it.split(" ")) for it in vocabulary.required("merges")]
    try:
        model = library.models.BPE(vocabulary.ids, merges, ignore_merges=splitting.whole_words)
    except Exception as error:  # the package raises nothing narrower
        raise ValueError(f"the tokenizer's merges do not fit its tokens: {error}") from None
    backend = library.Tokenizer(model)
    if vocabulary.keys.get("normalizer.nfc", splitting.nfc):
        backend.normalizer = library.normalizers.NFC()
    splits = [steps.Split(library.Regex(it), "isolated") for it in splitting.patterns]
    spelling = steps.ByteLevel(vocabulary.keys.get("add_space_prefix", False), use_regex=False)
    backend.pre_tokenizer = steps.Sequence([*splits, spelling])
    backend.decoder = library.decoders.ByteLevel()
    backend.post_processor = _frame(library, vocabulary, splitting.bos)
    return backend


def _sentencepiece(library: Any, vocabulary: _Vocabulary) -> Any:
    """It joins the neighbours that make the piece of the highest score. So each way to cut a piece
    in two is a merge, ranked by that score."""
    for key in ("remove_extra_whitespaces", "precompiled_charsmap"):
        if vocabulary.keys.get(key):
            raise ValueError(f"tokenizer.ggml.{key} is not supported")
    scores, ids = vocabulary.required("scores"), vocabulary.ids
    pieces = sorted(vocabulary.of_type(_Type.NORMAL), key=lambda it: -scores[ids[it]])
    halves = ((it[:cut], it[cut:]) for it in pieces for cut in range(len(it) - 1, 0, -1))
    merges = [(left, right) for left, right in halves if left in ids and right in ids]
    unknown = vocabulary.names.get("unk_token")
    model = library.models.BPE(ids, merges, unk_token=unknown, fuse_unk=True, byte_fallback=True)
    backend, forward, back = library.Tokenizer(model), library.normalizers, library.decoders
    prefixed = vocabulary.keys.get("add_space_prefix", True)
    backend.normalizer = forward.Sequence(
        [forward.Prepend(SPACE_MARK)] * prefixed + [forward.Replace(" ", SPACE_MARK)]
    )
    backend.decoder = back.Sequence(
        [back.Replace(SPACE_MARK, " "), back.ByteFallback(), back.Fuse()]
        + [back.Strip(" ", 1, 0)] * prefixed
    )
    backend.post_processor = _frame(library, vocabulary, bos=True)
    return backend


def _wordpiece(_: Any, vocabulary: _Vocabulary) -> Any:
    """GGUF marks the pieces that start a word, where BERT marks the others."""
    whole = {*vocabulary.of_type(_Type.CONTROL, _Type.UNKNOWN), *vocabulary.names.values()}

    def spelled(piece: str) -> str:
        if piece.startswith(SPACE_MARK):
            return piece[1:]
        return piece if piece in whole else f"##{piece}"

    vocabulary.pieces = [spelled(it) for it in vocabulary.pieces]
    names = {name: spelled(piece) for name, piece in vocabulary.names.items()}
    return wordpiece(
        {piece: token for token, piece in enumerate(vocabulary.pieces)},
        {"cls_token": names.get("bos_token", "[CLS]")} | names,
        lowercase=vocabulary.keys.get("normalizer.lowercase", True),
        strip_accents=vocabulary.keys.get("normalizer.strip_accents"),
    )


_BUILDERS = {"gpt2": _byte_level, "llama": _sentencepiece, "bert": _wordpiece}


def read_gguf_tokenizer(metadata: Mapping[str, Any]) -> Tokenizer:
    prefix = "tokenizer.ggml."
    keys = {key.removeprefix(prefix): it for key, it in metadata.items() if key.startswith(prefix)}
    ends = [keys[key] for it in ("eos", "eot", "eom") if (key := f"{it}_token_id") in keys]
    kind = keys.get("model", "none")
    if kind in ("none", "no_vocab"):
        return Tokenizer(None, ends)
    if kind not in _BUILDERS:
        known = ", ".join(_BUILDERS)
        raise ValueError(f"the tokenizer {kind!r} is not supported; these are: {known}")
    library, vocabulary = require("tokenizers", "llm"), _Vocabulary(keys)
    backend = _BUILDERS[kind](library, vocabulary)
    backend.add_special_tokens(vocabulary.of_type(_Type.CONTROL, _Type.UNKNOWN))
    plain = vocabulary.of_type(_Type.USER_DEFINED)
    backend.add_tokens([library.AddedToken(it, normalized=False) for it in plain])
    return Tokenizer(backend, ends, metadata.get("tokenizer.chat_template"), vocabulary.names)
