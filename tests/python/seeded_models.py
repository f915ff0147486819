"""A small seeded language model, and tokens for it."""

import numpy as np
from llm_files import seeded_llama


def small_llama(vocabulary=90, width=64):
    sizes = {"layers": 2, "context": 700, "inner": 96, "heads": 4, "kv_heads": 2}
    return seeded_llama(vocabulary=vocabulary, width=width, spread=0.2, **sizes)


def random_tokens(count, seed=0):
    return np.random.default_rng(seed).integers(90, size=count).tolist()
