"""A small seeded language model with a tokenizer and a chat template, and awkward texts."""

import functools
import json
import random

import tokenizers
from llm_files import write_gguf
from seeded_models import small_llama

SPECIALS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
TEMPLATE = (
    "{% for it in messages %}<|im_start|>{{ it.role }}\n{{ it.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
AWKWARD = [
    *("", " ", "   ", "\n", " \n\n\t \r\n x", "a  b   c ", "\0", "a\x01\x7f\x85b"),
    "Hello, world! It's 1234567.89; they'RE we'Ll don't",
    "caf\xe9 cafe\u0301 \u212b \ufb01 Stra\xdfe \u0130stanbul \u01c5 \u03a6\u039f\u03a3",
    "\u4f60\u597d\uff0c\u4e16\u754c \u3053\u3093\u306b\u3061\u306f \ud55c \u1112\u1161\u11ab",
    "\u0645\u0631\u062d\u0628\u0627 \u202e\u05e9\u05dc\u202c \u0928\u092e\u0938\u094d\u0924\u0947",
    "\U0001f469\u200d\U0001f469\u200d\U0001f467 \U0001f1ef\U0001f1f5 \u2764\ufe0f \U0010ffff",
    "\ufeffa\xa0b\u2003c\u200bd\u2028e\xadf\ufffd \u0663\u0664 \xb2\xbd \u2167",
    "def f(x):\n\treturn x**2  # ##sub <0x41> a/b\n\n\n",
    "long" * 60,
]


def awkward_texts(count=200):
    """Those above, and seeded shuffles of their parts."""
    rng, joined = random.Random(0), "".join(AWKWARD[:-1])
    starts = (rng.sample(range(len(joined)), 6) for _ in range(count))
    return AWKWARD + ["".join(joined[at : at + rng.randint(1, 6)] for at in it) for it in starts]


def gguf_keys(**keys):
    return {f"tokenizer.ggml.{key}": value for key, value in keys.items()}


def bpe_metadata(backend, pre):
    """As llama.cpp's converter writes it."""
    merges = json.loads(backend.to_str())["model"]["merges"]
    types = {
        token: 3 if it.special else 4 for token, it in backend.get_added_tokens_decoder().items()
    }
    ids = range(backend.get_vocab_size())
    return gguf_keys(
        model="gpt2",
        pre=pre,
        tokens=[backend.id_to_token(it) for it in ids],
        token_type=[types.get(it, 1) for it in ids],
        merges=[" ".join(it) for it in merges],
    )


@functools.cache
def small_tokenizer():
    backend = tokenizers.Tokenizer(tokenizers.models.BPE())
    backend.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = tokenizers.decoders.ByteLevel()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=380,
        special_tokens=SPECIALS,
        initial_alphabet=tokenizers.pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    backend.train_from_iterator(AWKWARD, trainer)
    return backend


def write_text_model(path, context=700, scale=1.0):
    """Its vocabulary is padded past the tokenizer's. `scale` multiplies the weights of the keys."""
    keys, tensors = small_llama(vocabulary=384)
    tensors["blk.0.attn_k.weight"] *= scale
    metadata = bpe_metadata(small_tokenizer(), "gpt-2") | gguf_keys(eos_token_id=2)
    metadata["tokenizer.chat_template"] = TEMPLATE
    return write_gguf(path, "llama", keys | {"context_length": context}, tensors, metadata)


def user(text):
    return [{"role": "user", "content": text}]
