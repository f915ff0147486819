"""The kernel and its launch. Importing this imports PyTorch and Triton."""

import torch
import triton
import triton.language as tl
from torch import Tensor

TILE = 64
OPTIONS = {"num_warps": 4, "enable_fp_fusion": True}


@triton.jit  # type: ignore[misc]
def root(sums: tl.tensor) -> tl.tensor:
    if sums.dtype == tl.float32:  # noqa: SIM108 - Triton drops the other branch
        lengths = tl.sqrt_rn(sums)  # tl.sqrt is approximate in this precision alone
    else:
        lengths = tl.sqrt(sums)
    return lengths


@triton.jit  # type: ignore[misc]
def euclidean(
    x: tl.tensor,
    y: tl.tensor,
    out: tl.tensor,
    n: tl.tensor,
    m: tl.tensor,
    coordinates: tl.constexpr,
    TILE: tl.constexpr,
) -> None:
    """`x` and `y` have a row for each coordinate, so that a tile's loads lie along memory. One
    chain adds each pair's squared differences: nothing is expanded into dot products.
    `coordinates` is a constant, as Triton 3.6's interpreter cannot loop to a run-time bound."""
    across = (m - 1) // TILE + 1
    tile = tl.program_id(0)
    i = (tile // across).to(tl.int64) * TILE + tl.arange(0, TILE)[:, None]
    j = (tile % across).to(tl.int64) * TILE + tl.arange(0, TILE)[None, :]
    has_i, has_j = i < n, j < m
    sums = tl.zeros((TILE, TILE), out.dtype.element_ty)
    x_row, y_row = x, y
    for _ in tl.range(coordinates, loop_unroll_factor=4):
        difference = tl.load(x_row + i, has_i, 0.0) - tl.load(y_row + j, has_j, 0.0)
        sums += difference * difference
        x_row += n
        y_row += m
    lengths = root(sums)

    # As in the library, a sum that left the normal range is taken again, at another scale.
    bits: tl.constexpr = 128 if out.dtype.element_ty == tl.float32 else 1024
    up = tl.full((1, 1), 2.0 ** (bits * 3 // 4), sums.dtype)
    down = tl.full((1, 1), 2.0 ** -(bits * 3 // 4), sums.dtype)
    small = sums < tl.full((1, 1), 2.0 ** (2 - bits), sums.dtype)
    again = (small | (sums == float("inf"))) & has_i & has_j
    if tl.max(again.to(tl.int32)) > 0:
        scale = tl.where(again, tl.where(small, up, down), 0.0)
        sums = tl.zeros((TILE, TILE), out.dtype.element_ty)
        for _ in tl.range(coordinates):
            scaled = (tl.load(x + i, has_i, 0.0) - tl.load(y + j, has_j, 0.0)) * scale
            sums += scaled * scaled
            x += n
            y += m
        lengths = tl.where(again, root(sums) * tl.where(small, down, up), lengths)
    tl.store(out + i * m + j, lengths, has_i & has_j)


def launch(x: Tensor, y: Tensor) -> Tensor:
    """For two matrices of one dtype on one device, on PyTorch's current stream there."""
    (n, coordinates), m = x.shape, len(y)
    if not n * m * coordinates:
        return x.new_zeros((n, m))
    out = x.new_empty((n, m))
    x_rows = x.resolve_neg().T.contiguous()
    y_rows = x_rows if y is x else y.resolve_neg().T.contiguous()
    grid = (triton.cdiv(n, TILE) * triton.cdiv(m, TILE),)
    with torch.cuda.device_of(x):
        euclidean[grid](x_rows, y_rows, out, n, m, coordinates, TILE, **OPTIONS)
    return out


def self_check(like: Tensor) -> str:
    """Why the device does not give a known answer in this dtype, or nothing. The points lie on a
    line whose step has the length 7, so every distance is exact."""
    steps = torch.arange(TILE + 3, dtype=like.dtype, device=like.device)
    x = steps[:, None] * steps.new_tensor([2, 0, 3, 0, 6])
    try:
        right = torch.equal(launch(x, x[1:]), 7 * (steps[:, None] - steps[1:]).abs())
    except torch.OutOfMemoryError:
        raise
    except Exception as error:  # Triton's stages raise many kinds: no C compiler, an old GPU
        return f"Triton could not run the kernel on {like.device}: {error}"
    return "" if right else f"the kernel gave a wrong answer on {like.device}"
