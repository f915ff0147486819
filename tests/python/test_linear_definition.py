"""The quantized product's reference against its definition in docs/linear.md, in exact arithmetic.
Codes and scales come from the bytes by the format's description, not from the library."""

import numpy as np
import pytest
from exact import fma
from support import assert_same_bits

import isobit
from isobit.quant import Tensor, linear

F32 = np.float32


def half(blocks, at):
    return blocks[:, at : at + 2].copy().view(np.float16).astype(F32)


def dealt(field, width, run):
    runs = field.reshape(len(field), -1, 1, run).astype(int)
    return (runs >> np.arange(0, 8, width)[:, None] & (2**width - 1)).reshape(len(field), -1)


def parts(kind, b):
    """Codes, and each group's scale and offset."""
    if kind == "Q8_0":
        return b[:, 2:].view(np.int8).astype(int), half(b, 0), None
    if kind == "Q4_1":
        return dealt(b[:, 4:], 4, 16), half(b, 0), half(b, 2)
    if kind == "Q2_K":
        scales = b[:, :16]
        return dealt(b[:, 16:80], 2, 32), half(b, 80) * (scales & 15), -half(b, 82) * (scales >> 4)
    codes = dealt(b[:, :128], 4, 64) + 16 * dealt(b[:, 128:192], 2, 32) - 32
    return codes, half(b, 208) * b[:, 192:208].view(np.int8), None


def defined(x, codes, scales, offsets):
    codes, scales = codes.reshape(len(x) // 32, -1), scales.reshape(len(x) // 32, -1)
    groups, chains = scales.shape[1], []
    for segment, values in enumerate(x.reshape(-1, 32)):
        peak = np.abs(values).max()
        q = np.rint(values * (F32(127) / peak)).astype(int).reshape(groups, -1)
        total = None
        for g, products in enumerate((codes[segment].reshape(groups, -1) * q).sum(axis=1)):
            scale = scales[segment, g]
            total = fma(scale, F32(products), total) if g else scale * F32(products)
            if offsets is not None:
                total = fma(offsets.reshape(-1, groups)[segment, g], F32(q[g].sum()), total)
        if segment % 8 == 0:
            chains.append(F32(0))
        chains[-1] = fma(total, peak / F32(127), chains[-1])
    sums = [sum(chains[i + 1 : i + 256], chains[i]) for i in range(0, len(chains), 256)]
    return sum(sums[1:], sums[0])


@pytest.mark.parametrize(
    ("kind", "values", "size", "halves", "k"),
    [
        ("Q8_0", 32, 34, [0], 800),
        ("Q4_1", 32, 20, [0, 2], 800),
        ("Q2_K", 256, 84, [80, 82], 768),
        ("Q6_K", 256, 210, [208], 768),
        ("Q8_0", 32, 34, [0], 66_080),
    ],
)
def test_the_reference_is_the_definition(kind, values, size, halves, k):
    rng = np.random.default_rng(k)
    blocks = rng.integers(0, 256, (4, k // values, size), np.uint8)
    for at in halves:
        blocks[..., at : at + 2] = rng.normal(size=(4, k // values, 1)).astype("f2").view("u1")
    x = rng.standard_normal(k, F32)
    with isobit.using(backend="reference"):
        y = linear(x, Tensor(kind, blocks.reshape(4, -1)))
    assert_same_bits(y, np.array([defined(x, *parts(kind, row)) for row in blocks], F32))
