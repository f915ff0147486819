"""The tokenizer and chat template of a Hugging Face folder."""

from pathlib import Path
from typing import Any

from isobit._imports import require
from isobit.llm._hub_models import read_json
from isobit.llm._tokenizer import Tokenizer, wordpiece

_BERT_NAMES = {f"{it}_token": f"[{it.upper()}]" for it in ("unk", "cls", "sep", "pad", "mask")}


def _settings(file: Path) -> dict[str, Any]:
    settings = read_json(file, lambda it: it) if file.exists() else {}
    if not isinstance(settings, dict):
        raise ValueError(f"{file} holds no settings")
    return settings


def _from_json(file: Path, settings: dict[str, Any]) -> Any:
    library = require("tokenizers", "llm")
    try:
        backend = library.Tokenizer.from_str(file.read_text("utf-8-sig"))
    except Exception as error:  # the package raises nothing narrower
        raise ValueError(f"{file} is no tokenizer: {error}") from None
    backend.no_padding()
    backend.no_truncation()
    if getattr(backend.model, "dropout", None):
        raise ValueError(f"{file} has BPE dropout, which is random")
    listed = settings.get("added_tokens_decoder", {})
    known = backend.get_added_tokens_decoder()
    for token in sorted(set(map(int, listed)) - known.keys()):
        backend.add_tokens([library.AddedToken(**listed[str(token)])])
    return backend


def _backend(folder: Path, settings: dict[str, Any], names: dict[str, str]) -> Any:
    if (folder / "tokenizer.json").exists():
        return _from_json(folder / "tokenizer.json", settings)
    kind = settings.get("tokenizer_class", "BertTokenizer")
    if (folder / "vocab.txt").exists() and kind in ("BertTokenizer", "BertTokenizerFast"):
        pieces = (folder / "vocab.txt").read_text("utf-8-sig").removesuffix("\n").split("\n")
        return wordpiece(
            {piece: token for token, piece in enumerate(pieces)},
            _BERT_NAMES | names,
            lowercase=settings.get("do_lower_case", True),
            strip_accents=settings.get("strip_accents"),
            handle_chinese_chars=settings.get("tokenize_chinese_chars", True),
        )
    if settings:
        raise ValueError(
            f"{folder} has no tokenizer.json for its {settings.get('tokenizer_class', 'tokenizer')}"
            ": transformers' AutoTokenizer writes one with save_pretrained"
        )
    return None


def _chat_template(folder: Path, settings: dict[str, Any]) -> str | None:
    if (folder / "chat_template.jinja").exists():
        return (folder / "chat_template.jinja").read_text("utf-8-sig")
    found = (settings | _settings(folder / "chat_template.json")).get("chat_template")
    if isinstance(found, list):
        return next((it["template"] for it in found if it["name"] == "default"), None)
    return found


def read_folder_tokenizer(folder: Path) -> Tokenizer:
    settings = _settings(folder / "tokenizer_config.json")
    names = {
        key: value["content"] if isinstance(value, dict) else value
        for key, value in [
            *_settings(folder / "special_tokens_map.json").items(),
            *settings.items(),
        ]
        if key.endswith("_token") and isinstance(value, str | dict)
    }
    backend = _backend(folder, settings, names)
    if backend and _settings(folder / "sentence_bert_config.json").get("do_lower_case"):
        steps = require("tokenizers", "llm").normalizers
        backend.normalizer = steps.Sequence(
            [steps.Lowercase(), *filter(None, [backend.normalizer])]
        )
    ends = [backend.token_to_id(names["eos_token"])] if backend and "eos_token" in names else []
    for file in ("config.json", "generation_config.json"):
        declared = _settings(folder / file).get("eos_token_id")
        ends += declared if isinstance(declared, list) else [declared]
    stop_tokens = (it for it in ends if it is not None)
    return Tokenizer(backend, stop_tokens, _chat_template(folder, settings), names)
