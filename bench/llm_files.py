"""Writes GGUF models with the gguf package, for the benchmark and the tests."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"


def write_gguf(
    path: Path,
    architecture: str,
    keys: Mapping[str, Any],
    tensors: Mapping[str, Any],
    tokenizer: Mapping[str, Any] | None = None,
) -> Path:
    """`keys` go under the architecture's name, and the tokenizer's have their whole names. A tensor
    is an array, or a kind and its blocks."""
    writer = gguf.GGUFWriter(path, architecture)
    named = {f"{architecture}.{key}": value for key, value in keys.items()}
    for key, value in {**named, **(tokenizer or {"tokenizer.ggml.model": "none"})}.items():
        is_size = type(value) is int and value >= 0
        stored = gguf.GGUFValueType.UINT32 if is_size else gguf.GGUFValueType.get_type(value)
        writer.add_key_value(key, value, stored)
    for name, tensor in tensors.items():
        kind, blocks = tensor if isinstance(tensor, tuple) else (None, tensor)
        writer.add_tensor(name, blocks, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def converted(
    architecture: str, config: Mapping[str, Any], tensors: Iterable[tuple[str, NDArray[Any]]]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """A checkpoint's keys and tensors, by the conventions of llama.cpp's converter."""
    known = {name: it for it, name in gguf.MODEL_ARCH_NAMES.items()}
    names = gguf.get_tensor_name_map(known[architecture], config["num_hidden_layers"])
    pairs = config.get("head_dim", config["hidden_size"] // config["num_attention_heads"]) // 2
    renamed = {}
    for name, array in tensors:
        own = str(names.get_name(name, (".weight", ".bias")))
        if architecture == "llama" and ("attn_q" in own or "attn_k" in own):
            array = (
                array.reshape(-1, 2, pairs, *array.shape[1:]).swapaxes(1, 2).reshape(array.shape)
            )
        renamed[own] = array
    keys = {
        "vocab_size": config["vocab_size"],
        "context_length": config["max_position_embeddings"],
        "embedding_length": config["hidden_size"],
        "block_count": config["num_hidden_layers"],
        "feed_forward_length": config["intermediate_size"],
        "attention.head_count": config["num_attention_heads"],
    }
    if architecture != "bert":
        keys["attention.head_count_kv"] = config["num_key_value_heads"]
        keys["attention.layer_norm_rms_epsilon"] = config["rms_norm_eps"]
        keys["rope.freq_base"] = float(config.get("rope_parameters", config)["rope_theta"])
    return keys, renamed


def narrowed(array: NDArray[Any]) -> NDArray[Any]:
    return array.astype(np.float16 if array.ndim == 2 else np.float32)


def write_smollm2(path: Path) -> None:
    import huggingface_hub
    import ml_dtypes  # noqa: F401 - teaches NumPy bfloat16
    from safetensors.numpy import load_file

    config = json.loads(Path(huggingface_hub.hf_hub_download(SMOLLM2, "config.json")).read_text())
    stored = load_file(huggingface_hub.hf_hub_download(SMOLLM2, "model.safetensors"))
    tensors = ((name, narrowed(it)) for name, it in stored.items())
    write_gguf(path, "llama", *converted("llama", config, tensors))


def seeded_llama(
    *,
    layers: int,
    vocabulary: int,
    context: int,
    width: int,
    inner: int,
    heads: int,
    kv_heads: int,
    spread: float,
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Its keys and float32 tensors. The output matrix is the embedding."""
    keys = {
        "vocab_size": vocabulary,
        "context_length": context,
        "embedding_length": width,
        "block_count": layers,
        "feed_forward_length": inner,
        "attention.head_count": heads,
        "attention.head_count_kv": kv_heads,
        "attention.layer_norm_rms_epsilon": 1e-5,
    }
    layer = {
        "attn_norm": (width,),
        "attn_q": (width, width),
        "attn_k": (width // heads * kv_heads, width),
        "attn_v": (width // heads * kv_heads, width),
        "attn_output": (width, width),
        "ffn_norm": (width,),
        "ffn_gate": (inner, width),
        "ffn_up": (inner, width),
        "ffn_down": (width, inner),
    }
    shapes = {"token_embd": (vocabulary, width), "output_norm": (width,)}
    shapes |= {f"blk.{i}.{name}": shape for i in range(layers) for name, shape in layer.items()}
    rng = np.random.default_rng(0)
    return keys, {
        f"{name}.weight": rng.standard_normal(shape, np.float32) * spread + (len(shape) == 1)
        for name, shape in shapes.items()
    }


def write_1b_shapes(path: Path, layers: int) -> None:
    """Llama 3.2 1B has 16 layers. With fewer, the vocabulary shrinks in proportion."""
    sizes = {"width": 2048, "inner": 8192, "heads": 32, "kv_heads": 8, "context": 8192}
    keys, tensors = seeded_llama(layers=layers, vocabulary=8016 * layers, spread=0.02, **sizes)
    write_gguf(path, "llama", keys, {name: narrowed(it) for name, it in tensors.items()})
