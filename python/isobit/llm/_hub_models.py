"""What the names in a Hugging Face model's files mean: its settings, and its tensors."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from isobit._abi.attention import Nonlinearity, RotaryPairing, RotaryScale
from isobit._abi.model import EmbeddingPooling, ModelConfig
from isobit._arrays import integer, number

Settings = Mapping[str, Any]
_Meaning = TypeVar("_Meaning")


@dataclass(frozen=True)
class Family:
    """`modules` and `layer_modules` give GGUF's name for each of the checkpoint's."""

    architecture: str
    describe: Callable[[Settings, ModelConfig], None]
    root: str
    layers: str
    modules: Mapping[str, str]
    layer_modules: Mapping[str, str]
    unused: str

    def rename(self, name: str) -> str | None:
        """`None` for a tensor that has no effect."""
        local = name.removeprefix(self.root)
        if re.fullmatch(self.unused, local):
            return None
        module, _, part = local.rpartition(".")
        part = {"gamma": "weight", "beta": "bias"}.get(part, part)
        layer = re.fullmatch(rf"{re.escape(self.layers)}\.(\d+)\.(.+)", module)
        if layer and layer[2] in self.layer_modules:
            return f"blk.{layer[1]}.{self.layer_modules[layer[2]]}.{part}"
        if module in self.modules:
            return f"{self.modules[module]}.{part}"
        raise ValueError(f"the tensor {name!r} belongs to a feature that is not supported")


def read_json(path: Path, interpret: Callable[[Any], _Meaning]) -> _Meaning:
    try:
        return interpret(json.loads(path.read_bytes()))
    except (json.JSONDecodeError, UnicodeError, LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"{path} is damaged: {type(error).__name__}: {error}") from None


def _required(settings: Settings, key: str) -> Any:
    if settings.get(key) is None:
        raise ValueError(f"config.json lacks {key!r}")
    return settings[key]


def _size(settings: Settings, key: str, default: int | None = None) -> int:
    given = default is None or settings.get(key) is not None
    return integer(_required(settings, key) if given else default, key, 0)


def _only(settings: Settings, key: str, supported: object) -> None:
    if settings.get(key) not in (None, supported):
        raise ValueError(f"config.json has {key} = {settings[key]!r}, which is not supported")


def _nonlinearity(name: object) -> Nonlinearity:
    if name in ("silu", "swish"):
        return Nonlinearity.SILU
    if name in ("gelu_new", "gelu_pytorch_tanh"):
        return Nonlinearity.GELU_TANH
    if name == "gelu":
        return Nonlinearity.GELU
    raise ValueError(f"config.json has hidden_act = {name!r}, which is not supported")


def _rotary(settings: Settings) -> RotaryScale:
    """Version 5 of transformers has all in `rope_parameters`, and earlier ones in three keys."""
    rope = {**settings, **(settings.get("rope_scaling") or settings.get("rope_parameters") or {})}
    kind = rope.get("rope_type", rope.get("type", "default"))
    if kind not in ("default", "linear", "llama3"):
        raise ValueError(f"the rotary scaling {kind!r} is not supported")
    _only(rope, "partial_rotary_factor", 1)
    _only(rope, "rope_interleaved", False)
    scale = RotaryScale(base=number(rope.get("rope_theta", 10000), "rope_theta"))
    if kind != "default":
        scale.factor = number(_required(rope, "factor"), "factor")
    if kind == "llama3":
        scale.original_context = _size(rope, "original_max_position_embeddings")
        scale.low_turns = number(_required(rope, "low_freq_factor"), "low_freq_factor")
        scale.high_turns = number(_required(rope, "high_freq_factor"), "high_freq_factor")
    return scale


def _describe_llama(settings: Settings, config: ModelConfig) -> None:
    _only(settings, "is_causal", True)
    _only(settings, "use_bidirectional_attention", False)
    config.kv_heads = _size(settings, "num_key_value_heads", config.heads)
    config.head_size = _size(settings, "head_dim", config.head_size)
    config.epsilon = number(settings.get("rms_norm_eps", 1e-6), "rms_norm_eps")
    config.nonlinearity = _nonlinearity(settings.get("hidden_act", "silu"))
    config.pairing = RotaryPairing.HALVES
    config.rotary.contents = _rotary(settings)


def _window(settings: Settings) -> int:
    return integer(settings.get("sliding_window", 4096) or 0, "sliding_window", 0)


def _full_layers(settings: Settings, layers: int, default: int) -> int:
    kinds = settings.get("layer_types")
    if kinds is None:
        return default
    full: int = kinds.count("full_attention")
    if kinds != ["full_attention"] * full + ["sliding_attention"] * (layers - full):
        raise ValueError("config.json has layer_types in an order that is not supported")
    return full


def _describe_mistral(settings: Settings, config: ModelConfig) -> None:
    _describe_llama(settings, config)
    config.window = _window(settings)
    config.full_layers = _full_layers(settings, config.layers, 0)


def _describe_qwen(settings: Settings, config: ModelConfig) -> None:
    _describe_llama(settings, config)
    if settings.get("use_sliding_window"):
        config.window = _window(settings)
        usual = _size(settings, "max_window_layers", 28)
        config.full_layers = _full_layers(settings, config.layers, usual)


def _describe_bert(settings: Settings, config: ModelConfig) -> None:
    _only(settings, "position_embedding_type", "absolute")
    _only(settings, "is_decoder", False)
    config.kv_heads = config.heads
    config.epsilon = number(settings.get("layer_norm_eps", 1e-12), "layer_norm_eps")
    config.nonlinearity = _nonlinearity(settings.get("hidden_act", "gelu"))


def _decoder(architecture: str, describe: Callable[[Settings, ModelConfig], None]) -> Family:
    modules = {"embed_tokens": "token_embd", "norm": "output_norm", "lm_head": "output"}
    layer_modules = {
        "input_layernorm": "attn_norm",
        "self_attn.q_proj": "attn_q",
        "self_attn.k_proj": "attn_k",
        "self_attn.v_proj": "attn_v",
        "self_attn.q_norm": "attn_q_norm",
        "self_attn.k_norm": "attn_k_norm",
        "self_attn.o_proj": "attn_output",
        "post_attention_layernorm": "ffn_norm",
        "mlp.gate_proj": "ffn_gate",
        "mlp.up_proj": "ffn_up",
        "mlp.down_proj": "ffn_down",
    }
    unused = r".*rotary_emb\.inv_freq"
    return Family(architecture, describe, "model.", "layers", modules, layer_modules, unused)


FAMILIES = {
    "llama": _decoder("llama", _describe_llama),
    "mistral": _decoder("llama", _describe_mistral),
    "qwen2": _decoder("qwen2", _describe_qwen),
    "qwen3": _decoder("qwen3", _describe_qwen),
    "bert": Family(
        "bert",
        _describe_bert,
        root="bert.",
        layers="encoder.layer",
        modules={
            "embeddings.word_embeddings": "token_embd",
            "embeddings.position_embeddings": "position_embd",
            "embeddings.token_type_embeddings": "token_types",
            "embeddings.LayerNorm": "token_embd_norm",
        },
        layer_modules={
            "attention.self.query": "attn_q",
            "attention.self.key": "attn_k",
            "attention.self.value": "attn_v",
            "attention.output.dense": "attn_output",
            "attention.output.LayerNorm": "attn_output_norm",
            "intermediate.dense": "ffn_up",
            "output.dense": "ffn_down",
            "output.LayerNorm": "layer_output_norm",
        },
        unused=r"embeddings\.position_ids|pooler\..*|cls\..*",
    ),
}


def describe(settings: Settings) -> tuple[Family, ModelConfig, bool]:
    """From the content of config.json. The last is whether the output matrix is the embedding."""
    name = _required(settings, "model_type")
    if name not in FAMILIES:
        known = ", ".join(FAMILIES)
        raise ValueError(f"the architecture {name!r} is not supported; these are: {known}")
    for key in ("quantization_config", "auto_map"):
        if settings.get(key):
            raise ValueError(f"config.json has {key}, which is not supported")
    family = FAMILIES[name]
    config = ModelConfig(
        architecture=family.architecture.encode(),
        vocabulary=_size(settings, "vocab_size"),
        context=_size(settings, "max_position_embeddings"),
        layers=_size(settings, "num_hidden_layers"),
        width=_size(settings, "hidden_size"),
        inner_width=_size(settings, "intermediate_size"),
        heads=_size(settings, "num_attention_heads"),
    )
    config.head_size = config.width // max(1, config.heads)
    family.describe(settings, config)
    return family, config, bool(settings.get("tie_word_embeddings"))


_POOLINGS = {
    "mean": EmbeddingPooling.MEAN,
    "mean_tokens": EmbeddingPooling.MEAN,
    "cls": EmbeddingPooling.FIRST,
    "cls_token": EmbeddingPooling.FIRST,
    "lasttoken": EmbeddingPooling.LAST,
}


def _pooling(settings: Settings) -> EmbeddingPooling:
    flags = [key.removeprefix("pooling_mode_") for key, on in settings.items() if on is True]
    mode = settings.get("pooling_mode") or "+".join(it for it in flags if it != "include_prompt")
    if str(mode) not in _POOLINGS:
        raise ValueError(f"the pooling {mode!r} is not supported")
    return _POOLINGS[mode]


def read_sentence_modules(folder: Path, config: ModelConfig) -> bool:
    """Sets the pooling of a model of sentence-transformers. Returns whether embeddings have length
    1, as those of other models do."""
    if not (folder / "modules.json").exists():
        return True
    modules = read_json(
        folder / "modules.json",
        lambda listed: {it["type"].rpartition(".")[2]: folder / it["path"] for it in listed},
    )
    if others := modules.keys() - {"Transformer", "Pooling", "Normalize"}:
        raise ValueError(f"modules.json has the module {min(others)}, which is not supported")
    if "Pooling" in modules:
        config.pooling = read_json(modules["Pooling"] / "config.json", _pooling)
    return "Normalize" in modules
