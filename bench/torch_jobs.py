"""Whole PyTorch jobs, at realistic sizes for timing and at small ones for the tests."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch_models import Block


class Job(NamedTuple):
    model: nn.Module
    batch: Callable[[], tuple[Tensor, Tensor]]
    """Draws inputs, and the classes that the model's second axis should name."""
    optimizer: Callable[..., Any] = torch.optim.AdamW


def _classified(shape: tuple[int, ...], classes: int, *pixels: int) -> Any:
    return lambda: (torch.randn(shape), torch.randint(classes, (shape[0], *pixels)))


def _sgd(parameters: Any) -> Any:
    return torch.optim.SGD(parameters, 0.01, momentum=0.9, weight_decay=1e-4)


def mlp(small: bool) -> Job:
    inputs, width, batch = (20, 48, 9) if small else (784, 1024, 256)
    layers = [nn.Linear(inputs, width), nn.ReLU(), nn.Dropout(0.1), nn.Linear(width, width)]
    layers += [nn.GELU(), nn.Dropout(0.1), nn.Linear(width, 10)]
    return Job(nn.Sequential(*layers), _classified((batch, inputs), 10), torch.optim.Adam)


def resnet18(small: bool) -> Job:
    base, shape = (4, (3, 3, 40, 40)) if small else (64, (4, 3, 224, 224))
    model = nn.Sequential(nn.Conv2d(3, base, 7, 2, 3, bias=False), nn.BatchNorm2d(base))
    model.extend([nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)])
    for width in (base, 2 * base, 4 * base, 8 * base):
        model.extend([Block(max(width // 2, base), width), Block(width, width)])
    model.extend([nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dropout(0.1)])
    return Job(model.append(nn.Linear(8 * base, 1000)), _classified(shape, 1000), _sgd)


class UNet(nn.Module):
    """One level, around the deeper ones. The outermost upsamples by interpolation."""

    def __init__(self, inputs: int, width: int, depth: int) -> None:
        super().__init__()
        self.down = self.twice(inputs, width)
        if depth:
            grow = nn.ConvTranspose2d(2 * width, width, 2, 2)
            if inputs < 4:
                smooth = nn.Upsample(scale_factor=2, mode="bilinear")
                grow = nn.Sequential(nn.Conv2d(2 * width, width, 1), smooth)
            inner = UNet(width, 2 * width, depth - 1)
            self.inner = nn.Sequential(nn.MaxPool2d(2), inner, nn.Dropout2d(0.1), grow)
            self.up = self.twice(2 * width, width)

    @staticmethod
    def twice(inputs: int, width: int) -> nn.Module:
        first = nn.Conv2d(inputs, width, 3, padding=1, bias=False), nn.BatchNorm2d(width)
        second = nn.Conv2d(width, width, 3, padding=1, bias=False), nn.GroupNorm(4, width)
        return nn.Sequential(*first, nn.ReLU(inplace=True), *second, nn.ReLU(inplace=True))

    def forward(self, x: Tensor) -> Tensor:
        x = self.down(x)
        return self.up(torch.cat([x, self.inner(x)], 1)) if hasattr(self, "up") else x


def unet(small: bool) -> Job:
    width, depth, size = (4, 2, 16) if small else (32, 3, 128)
    model = nn.Sequential(UNet(3, width, depth), nn.Conv2d(width, 4, 1))
    return Job(model, _classified((2, 3, size, size), 4, size, size), torch.optim.Adam)


class Tagger(nn.Module):
    def __init__(self, words: int, width: int) -> None:
        super().__init__()
        self.embedding, self.head = nn.Embedding(words, width), nn.Linear(width, 20)
        self.lstm = nn.LSTM(width, width, 2, dropout=0.1, batch_first=True)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.head(self.lstm(self.embedding(tokens))[0]).flatten(0, 1)


def _tokens(words: int, classes: int, batch: int, length: int) -> Any:
    return lambda: (
        torch.randint(words, (batch, length)),
        torch.randint(classes, (batch * length,)),
    )


def lstm(small: bool) -> Job:
    words, width, batch, length = (50, 24, 3, 7) if small else (5000, 512, 32, 50)
    return Job(Tagger(words, width), _tokens(words, 20, batch, length), torch.optim.Adam)


class ViT(nn.Module):
    def __init__(self, size: int, width: int, heads: int, layers: int) -> None:
        super().__init__()
        self.patches = nn.Conv2d(3, width, 16, 16)
        self.positions = nn.Parameter(torch.empty(1 + (size // 16) ** 2, width))
        nn.init.trunc_normal_(self.positions, std=0.02)
        options = {"activation": "gelu", "batch_first": True, "norm_first": True}
        blocks = [
            nn.TransformerEncoderLayer(width, heads, 4 * width, **options) for _ in range(layers)
        ]
        self.blocks = nn.Sequential(*blocks, nn.LayerNorm(width))
        self.head = nn.Linear(width, 1000)

    def forward(self, images: Tensor) -> Tensor:
        tokens = nn.functional.pad(self.patches(images).flatten(2).mT, (0, 0, 1, 0))
        return self.head(self.blocks(tokens + self.positions)[:, 0])


def vit(small: bool) -> Job:
    """ViT-Tiny."""
    size, *shape = (32, 24, 2, 2) if small else (224, 192, 3, 12)
    return Job(ViT(size, *shape), _classified((4, 3, size, size), 1000))


class CausalBlock(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.inputs = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.output = nn.Sequential(nn.Linear(width, width), nn.Dropout(0.1))
        self.network = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 4 * width))
        self.network.extend([nn.GELU("tanh"), nn.Linear(4 * width, width), nn.Dropout(0.1)])

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.inputs(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        mixed = nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.output(mixed.transpose(1, 2).flatten(2))
        return x + self.network(x)


class GPT(nn.Module):
    def __init__(self, words: int, length: int, width: int, heads: int, layers: int) -> None:
        super().__init__()
        self.words, self.positions = nn.Embedding(words, width), nn.Embedding(length, width)
        self.blocks = nn.Sequential(*(CausalBlock(width, heads) for _ in range(layers)))
        self.blocks.extend([nn.LayerNorm(width), nn.Linear(width, words, bias=False)])

    def forward(self, tokens: Tensor) -> Tensor:
        return self.blocks(self.words(tokens) + self.positions.weight).flatten(0, 1)


def gpt(small: bool) -> Job:
    words, length, *shape = (61, 37, 32, 2, 2) if small else (4096, 256, 384, 6, 4)
    return Job(GPT(words, length, *shape), _tokens(words, words, 2, length))


JOBS = {job.__name__: job for job in (mlp, resnet18, unet, lstm, vit, gpt)}


def train_step(model: nn.Module, optimizer: Any, inputs: Tensor, classes: Tensor) -> None:
    optimizer.zero_grad()
    nn.functional.cross_entropy(model(inputs), classes).backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()


def pretrained(name: str, small: bool = False, dtype: Any = torch.float32) -> Any:
    """MiniLM, SmolLM2 or Whisper-tiny. A small one has their layers, with random weights."""
    import transformers as hf

    sizes = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2, "vocab_size": 500}
    whisper = {f"{side}_ffn_dim": 32 for side in ("encoder", "decoder")}
    config: Callable[[], Any]
    kind, hub_name, config = {
        "minilm": (
            hf.AutoModel,
            "sentence-transformers/all-MiniLM-L6-v2",
            lambda: hf.BertConfig(num_attention_heads=4, **sizes),
        ),
        "smollm2": (
            hf.AutoModelForCausalLM,
            "HuggingFaceTB/SmolLM2-135M-Instruct",
            lambda: hf.LlamaConfig(num_attention_heads=4, num_key_value_heads=2, **sizes),
        ),
        "whisper": (
            hf.AutoModelForSpeechSeq2Seq,
            "openai/whisper-tiny",
            lambda: hf.WhisperConfig(d_model=12, max_source_positions=40, **whisper),
        ),
    }[name]
    if small:
        return kind.from_config(config(), dtype=dtype).eval()
    return kind.from_pretrained(hub_name, dtype=dtype).eval()
