"""Models' outputs against transformers': seeded models of each architecture, and two real ones."""

import json
from pydoc_data.topics import topics

import gguf
import numpy as np
import pytest
from llm_files import SMOLLM2, converted, write_gguf, write_smollm2
from seeded_models import random_tokens
from support import assert_same_bits

from isobit.llm import Engine, Request, Weights

KINDS = gguf.GGMLQuantizationType
SIZES = {
    "vocab_size": 90,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "max_position_embeddings": 128,
}
LLAMA_3 = {
    "rope_type": "llama3",
    "rope_theta": 5000.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
LINEAR = {"rope_type": "linear", "rope_theta": 300.0, "factor": 2.0}
WINDOWED = {"use_sliding_window": True, "sliding_window": 9, "max_window_layers": 1}
DECODERS = {
    "llama": ("llama", {"tie_word_embeddings": True}),
    "llama 3": ("llama", {"rope_parameters": LLAMA_3}),
    "llama, odd sizes": ("llama", {"hidden_size": 40, "intermediate_size": 37, "head_dim": 6}),
    "llama, biases": ("llama", {"attention_bias": True, "mlp_bias": True}),
    "llama, linear": ("llama", {"rope_parameters": LINEAR, "hidden_act": "gelu_pytorch_tanh"}),
    "mistral": ("mistral", {"sliding_window": 17}),
    "qwen2": ("qwen2", {}),
    "qwen2, window": ("qwen2", WINDOWED),
    "qwen3": ("qwen3", {"head_dim": 32}),
}
TOKENS = random_tokens(100)


@pytest.fixture(scope="module")
def torch(need_module):
    need_module("ml_dtypes")
    torch = need_module("torch")
    with torch.no_grad():
        yield torch


@pytest.fixture(scope="module")
def transformers(need_module):
    return need_module("transformers")


@pytest.fixture
def seeded(torch, transformers):
    def make(model_type, settings=(), auto="AutoModelForCausalLM"):
        grouped = {} if model_type == "bert" else {"num_key_value_heads": 2}
        config = transformers.AutoConfig.for_model(model_type, **SIZES | grouped | dict(settings))
        model = getattr(transformers, auto).from_config(config).eval()
        rng = np.random.default_rng(1)
        for name, it in model.named_parameters():
            spread = 1.5 / it.shape[-1] ** 0.5
            it.copy_(torch.tensor(rng.normal("norm.weight" in name.lower(), spread, it.shape)))
        return model

    return make


@pytest.fixture
def logits_of(torch):
    return lambda model, tokens=TOKENS: model(torch.tensor([tokens])).logits[0].numpy()


def error(got, expected):
    """The largest, over the spread of the right values."""
    return abs(got - expected).max() / expected.std()


@pytest.mark.parametrize("case", DECODERS)
def test_a_decoder_gives_transformers_logits(case, seeded, logits_of, tmp_path):
    model = seeded(*DECODERS[case])
    model.save_pretrained(tmp_path, max_shard_size="200KB")
    weights, expected = Weights(tmp_path), logits_of(model)
    assert error(Engine(weights, "f32").logits(TOKENS), expected) < 1e-4
    assert 1e-4 < error(Engine(weights).logits(TOKENS), expected) < 5e-2


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_older_configs_name_the_rotary_scaling_otherwise(seeded, tmp_path):
    seeded(*DECODERS["llama 3"]).save_pretrained(tmp_path)
    expected = Weights(tmp_path).fingerprint()
    scaling = {key: it for key, it in LLAMA_3.items() if key != "rope_theta"}
    edit_json(tmp_path / "config.json", rope_parameters=None, rope_theta=5000, rope_scaling=scaling)
    assert Weights(tmp_path).fingerprint() == expected


def as_gguf(model, path, architecture, keys=(), tensors=()):
    """`keys` and `tensors` replace or join the model's own."""
    arrays = [(name, it.detach().numpy()) for name, it in model.named_parameters()]
    used = [(name, it) for name, it in arrays if not name.startswith("pooler.")]
    own_keys, own_tensors = converted(architecture, model.config.to_dict(), used)
    return write_gguf(path, architecture, own_keys | dict(keys), own_tensors | dict(tensors))


@pytest.mark.parametrize(
    ("case", "architecture", "keys"),
    [
        ("llama", "llama", {}),
        ("llama, biases", "llama", {"rope.dimension_count": 16, "expert_count": 0}),
        ("mistral", "llama", {"attention.sliding_window": 17}),
        ("qwen2", "qwen2", {}),
        ("qwen3", "qwen3", {"attention.key_length": 32, "attention.value_length": 32}),
    ],
)
def test_a_gguf_file_has_the_bits_of_its_checkpoint(case, architecture, keys, seeded, tmp_path):
    model = seeded(*DECODERS[case])
    model.save_pretrained(tmp_path)
    path = as_gguf(model, tmp_path / "model.gguf", architecture, keys)
    for quantize in (None, "Q8_0"):
        file, folder = (Engine(Weights(it, quantize)) for it in (path, tmp_path))
        assert file.fingerprint == folder.fingerprint
        assert_same_bits(file.logits(TOKENS), folder.logits(TOKENS))


def test_gguf_gives_llama_3s_scaling_as_divisors(seeded, logits_of, tmp_path):
    model = seeded(*DECODERS["llama 3"])
    divisors = 5000 ** -(np.arange(8) / 8) / model.model.rotary_emb.inv_freq.numpy()
    tensors = {"rope_freqs.weight": divisors.astype(np.float32)}
    weights = Weights(as_gguf(model, tmp_path / "model.gguf", "llama", tensors=tensors))
    assert error(Engine(weights, "f32").logits(TOKENS), logits_of(model)) < 1e-4


def random_k_blocks(kind, shape, rng):
    """With scales that make the values small, and centred on zero."""
    blocks = rng.integers(256, size=(*shape, gguf.GGML_QUANT_SIZES[kind][1]), dtype=np.uint8)
    if kind == KINDS.Q4_K:
        blocks[..., :4] = np.float16([2e-4, 15e-4]).view(np.uint8)
    else:
        blocks[..., -2:] = np.float16([4e-5]).view(np.uint8)
    return blocks.reshape(shape[0], -1)


def test_k_quantized_rows_give_the_logits_of_their_values(seeded, torch, logits_of, tmp_path):
    model = seeded("qwen3", {"hidden_size": 256, "intermediate_size": 512, "head_dim": 64})
    names, tensors = gguf.get_tensor_name_map(gguf.MODEL_ARCH.QWEN3, 3), {}
    rng = np.random.default_rng(2)
    for name, it in model.named_parameters():
        if it.ndim == 2:
            kind = KINDS.Q6_K if "v_proj" in name or "down" in name else KINDS.Q4_K
            blocks = random_k_blocks(kind, (it.shape[0], it.shape[1] // 256), rng)
            it.copy_(torch.tensor(gguf.dequantize(blocks, kind)))
            tensors[names.get_name(name, (".weight",))] = kind, blocks
    path = as_gguf(model, tmp_path / "model.gguf", "qwen3", tensors=tensors)
    got, expected = Engine(Weights(path)).logits(TOKENS), logits_of(model)
    assert (got - expected).std() < 0.03 * expected.std()  # activations are rounded to int8


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_narrow_weights_are_kept_as_stored(dtype, seeded, torch, tmp_path):
    model = seeded("qwen2").to(getattr(torch, dtype))
    model.save_pretrained(tmp_path / "narrow")
    model.float().save_pretrained(tmp_path / "wide")
    narrow, wide = Weights(tmp_path / "narrow"), Weights(tmp_path / "wide")
    assert narrow.nbytes < 0.52 * wide.nbytes
    assert_same_bits(Engine(narrow).logits(TOKENS), Engine(wide).logits(TOKENS))


def write_modules(folder, pooling, *others):
    kinds = ["Transformer", "Pooling", *others]
    modules = [{"path": it, "type": f"sentence_transformers.models.{it}"} for it in kinds]
    (folder / "modules.json").write_text(json.dumps(modules))
    (folder / "Pooling").mkdir(exist_ok=True)
    (folder / "Pooling" / "config.json").write_text(json.dumps(pooling))


def test_bert_gives_transformers_states_and_pools_them(seeded, torch, tmp_path):
    model = seeded("bert", auto="AutoModel")
    model.save_pretrained(tmp_path)
    states = model(torch.tensor([TOKENS])).last_hidden_state[0].numpy()
    weights = Weights(tmp_path)
    for pooling, expected in [("none", states), ("last", states[-1]), ("mean", states.mean(0))]:
        assert error(weights.embed([TOKENS], pooling, normalize=False), expected) < 1e-4
    with pytest.raises(ValueError, match="only embeds"):
        Engine(weights)

    write_modules(tmp_path, {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False})
    assert error(Weights(tmp_path).embed([TOKENS]), states[0]) < 1e-4
    write_modules(tmp_path, {"pooling_mode": "cls"}, "Normalize")
    first = Weights(tmp_path).embed([TOKENS])
    assert error(first, states[0] / np.linalg.norm(states[0])) < 1e-4
    keys = {"attention.layer_norm_epsilon": 1e-12, "attention.causal": False, "pooling_type": 2}
    assert_same_bits(
        Weights(as_gguf(model, tmp_path / "a.gguf", "bert", keys)).embed([TOKENS]), first
    )

    write_modules(tmp_path, {"pooling_mode_max_tokens": True})
    with pytest.raises(ValueError, match="pooling 'max_tokens' is not supported"):
        Weights(tmp_path)
    write_modules(tmp_path, {"pooling_mode": "mean"}, "Dense")
    with pytest.raises(ValueError, match="module Dense"):
        Weights(tmp_path)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"model_type": "gemma"}, "'gemma' is not supported; these are: llama, mistral"),
        ({"rope_parameters": {"rope_type": "yarn"}}, "scaling 'yarn' is not supported"),
        ({"partial_rotary_factor": 0.5}, "partial_rotary_factor"),
        ({"hidden_act": "relu"}, "hidden_act = 'relu'"),
        ({"quantization_config": {"quant_method": "awq"}}, "quantization_config"),
        ({"hidden_size": None}, "lacks 'hidden_size'"),
        ({"hidden_size": "64"}, "config.json is damaged: .*hidden_size must be an integer"),
        ({"intermediate_size": 64}, "should be 64 x 64"),
        ({"tie_word_embeddings": False}, "lacks lm_head"),
    ],
)
def test_a_checkpoint_that_cannot_be_honoured_is_refused_by_name(changes, words, seeded, tmp_path):
    seeded(*DECODERS["llama"]).save_pretrained(tmp_path)
    edit_json(tmp_path / "config.json", **changes)
    with pytest.raises(ValueError, match=words):
        Weights(tmp_path)


def test_other_heads_and_damaged_files_are_refused(seeded, tmp_path):
    seeded("bert", auto="AutoModelForSequenceClassification").save_pretrained(tmp_path)
    with pytest.raises(ValueError, match=r"'classifier\.bias' belongs to a feature"):
        Weights(tmp_path)
    file = tmp_path / "model.safetensors"
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(ValueError, match=r"model\.safetensors: "):
        Weights(tmp_path)


@pytest.mark.long
def test_smollm2_gives_transformers_logits(logits_of):
    import language_model

    model, tokens = language_model.load()
    weights, tokens = Weights(language_model.MODEL), tokens[0].tolist()
    expected = logits_of(model, tokens)
    for cache_type, bound in [("f32", 5e-4), ("f16", 0.1)]:
        worst = abs(Engine(weights, cache_type).logits(tokens) - expected).max()
        print(f"{len(tokens)} tokens, {cache_type} cache: logits within {worst:.2g}")
        assert worst < bound


@pytest.mark.long
def test_minilm_gives_transformers_embeddings(torch, transformers):
    import language_model

    name = "sentence-transformers/all-MiniLM-L6-v2"
    model = transformers.AutoModel.from_pretrained(name).eval()
    texts = ["", "A cat.", *language_model.TEXT.split("\n\n"), language_model.TEXT]
    lists = transformers.AutoTokenizer.from_pretrained(name)(texts, truncation=True).input_ids
    means = [model(torch.tensor([it])).last_hidden_state.mean(1) for it in lists]
    expected = torch.nn.functional.normalize(torch.cat(means)).numpy()
    worst = abs(Weights(name).embed(lists) - expected).max()
    print(f"embeddings within {worst:.2g}")
    assert worst < 1e-6


@pytest.mark.long
@pytest.mark.parametrize("kind", ["Q8_0", "Q4_0", "Q4_K_M"])
def test_smollm2_has_llama_cpps_perplexity(kind, need_module, tmp_path_factory):
    """Rounding errors within a window go together, by up to 1%, so there are many windows."""
    need_module("llama_cpp")
    import llm_peer

    file = need_module("huggingface_hub").hf_hub_download(SMOLLM2, "tokenizer.json")
    tokenizer = need_module("tokenizers").Tokenizer.from_file(file)
    texts = [it[:2000] for _, it in sorted(topics.items()) if len(it) > 2000][:24]
    windows = [it.ids[:128] for it in tokenizer.encode_batch(texts)]
    path = llm_peer.model_file(tmp_path_factory.getbasetemp(), "smollm2", kind, write_smollm2)
    scored = Engine(Weights(path)).run(Request(it, score_from=1) for it in windows)
    ours = np.exp(-np.mean([it.logprob for tokens, _ in scored for it in tokens]))
    peer, losses = llm_peer.Context(llm_peer.Model(path), 128), []
    for tokens in windows:
        logits = peer.logits(tokens)[:-1]
        losses += [*np.log(np.exp(logits).sum(1, float)) - logits[range(127), tokens[1:]]]
    theirs = np.exp(np.mean(losses))
    print(f"{kind}, {len(losses)} tokens: {ours:.3f} against {theirs:.3f}")
    assert ours == pytest.approx(theirs, rel=0.01)
