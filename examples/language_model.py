"""A small language model's perplexity, before and after its linear layers become Q8_0.

    python examples/language_model.py [TEXT_FILE]

It needs `pip install 'isobit[torch]' transformers`, and downloads the model (270 MB).
"""

import math
import sys
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from isobit.torch import swap_linears

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
WINDOW = 1024  # tokens that are scored together

TEXT = """\
A river changes its course slowly. Water on the outside of a bend moves faster than water on the \
inside, so it wears away one bank and leaves sand on the other. Over many years the bend grows \
into a loop. Then, during a flood, the river cuts across the narrow neck of the loop and leaves a \
curved lake behind it. Farmers who live on such a plain know that the soil is rich for the same \
reason that their houses are at risk.

To bake a plain loaf, mix flour, water, salt and a little yeast, and leave the dough in a warm \
place until it has doubled in size. Fold it a few times, shape it into a ball, and let it rise \
again. The oven should be as hot as it will go. The bread is done when the crust is dark brown \
and the loaf sounds hollow if you knock on the bottom. It is best to wait for an hour before \
cutting it.

The last train had already left when she reached the station. She sat down on a bench under the \
clock, counted the coins in her pocket, and wondered whether her brother would still be awake. A \
man was sweeping the platform. "There is a bus at six in the morning," he said, without looking \
up, "and the waiting room is warmer than it looks." She thanked him and picked up her bag.

A computer stores a real number with a fixed number of digits, so almost every operation has to \
be rounded. Each error is tiny, but it depends on the values that came before. If two programs \
add the same list of numbers in a different order, they will usually get slightly different \
answers. For most purposes this does not matter. It does matter to anyone who wants to repeat an \
experiment and check that nothing has changed.

The town council met on Tuesday to discuss the future of the old library. The roof has been \
leaking since last winter, and the cost of the repairs is expected to be more than twice the \
original estimate. Some members argued that the books should be moved to the new school. Others \
said that the building is part of the history of the town, and that it should be saved. A \
decision was put off until next month.
"""


def load(text: str = TEXT) -> tuple[Any, torch.Tensor]:
    """The model in float32, and the text's tokens."""
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32).eval()
    return model, AutoTokenizer.from_pretrained(MODEL)(text, return_tensors="pt").input_ids


def perplexity(model: Any, tokens: torch.Tensor) -> float:
    windows = [window for window in tokens.split(WINDOW, dim=1) if window.numel() > 1]
    if not windows:
        raise ValueError("the text must have two tokens at least")
    with torch.inference_mode():
        loss = sum(float(model(it, labels=it).loss) * (it.numel() - 1) for it in windows)
    return math.exp(loss / sum(window.numel() - 1 for window in windows))


if __name__ == "__main__":
    model, tokens = load(Path(sys.argv[1]).read_text() if len(sys.argv) > 1 else TEXT)
    before = perplexity(model, tokens)
    swapped = swap_linears(model)
    after = perplexity(model, tokens)
    print(f"{tokens.numel()} tokens, {len(swapped)} layers swapped")
    print(f"perplexity {before:.3f} in f32, {after:.3f} with Q8_0: {after / before - 1:+.2%}")
