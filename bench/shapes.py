"""The GEMM shapes and operands that the benchmarks share."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

DTYPES: dict[str, type[np.floating[Any]]] = {"f32": np.float32, "f64": np.float64}
LAYOUTS = ("NN", "NT", "TN")  # T: that operand is stored transposed


@dataclass(frozen=True)
class Shape:
    m: int
    n: int
    k: int
    weights: str | None = None  # the GPT-2 tensor that is B

    def __str__(self) -> str:
        return f"{self.m}x{self.n}x{self.k}"

    @property
    def flops(self) -> int:
        return 2 * self.m * self.n * self.k


CLASSES = {
    "small": [Shape(n, n, n) for n in (16, 33, 64, 128, 257)],
    "large": [Shape(n, n, n) for n in (512, 1001, 2048, 4096)],
    "skinny": [*(Shape(m, 4096, 4096) for m in (1, 4, 16)), Shape(64, 64, 100_000)],
    "gpt2": [
        Shape(128, 2304, 768, "h.0.attn.c_attn.weight"),
        Shape(128, 768, 768, "h.0.attn.c_proj.weight"),
        Shape(128, 3072, 768, "h.0.mlp.c_fc.weight"),
        Shape(128, 768, 3072, "h.0.mlp.c_proj.weight"),
    ],
}


@functools.cache
def gpt2_weights(name: str) -> NDArray[Any]:
    from huggingface_hub import hf_hub_download
    from safetensors import safe_open

    with safe_open(hf_hub_download("openai-community/gpt2", "model.safetensors"), "np") as file:
        return np.asarray(file.get_tensor(name))


def operands(shape: Shape, precision: str, layout: str) -> tuple[NDArray[Any], ...]:
    """A, B and C, allocated as any NumPy program's are."""
    random = np.random.default_rng(0)
    a = random.random((shape.m, shape.k), np.float32) - 0.5
    if shape.weights:
        b = gpt2_weights(shape.weights)
    else:
        b = random.random((shape.k, shape.n), np.float32) - 0.5
    dtype = DTYPES[precision]
    a, b = (x.astype(dtype, "F" if t == "T" else "C") for x, t in zip((a, b), layout, strict=True))
    return a, b, np.zeros((shape.m, shape.n), dtype)


def pairs_for(shape: Shape, pairs: int) -> int:
    """Fewer where one call takes seconds."""
    return max(3, pairs // 2) if shape.flops > 1e11 else pairs
