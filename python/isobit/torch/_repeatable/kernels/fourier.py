"""Discrete Fourier transforms, as products with small matrices of roots of unity."""

import functools
import math

import torch
from torch import Tensor

from isobit.torch._repeatable.override import override

_LARGEST_RADIX, _LARGEST_MATRIX = 32, 128


def _counting(count: int) -> Tensor:
    return torch.arange(count, device="cpu")


def _roots(powers: Tensor, order: int, dtype: torch.dtype) -> Tensor:
    """exp(-2 pi i powers / order). Quarter turns are taken off first, and so are exact."""
    quarters = (8 * powers + order) // (2 * order)
    angle = (4 * powers - quarters * order).double() * (-math.pi / 2) / order
    turns = torch.tensor([1, -1j, -1, 1j], dtype=torch.complex128, device="cpu")[quarters % 4]
    return (torch.complex(angle.cos(), angle.sin()) * turns).to(dtype)


@functools.lru_cache(32)
def _table(rows: int, columns: int, order: int, dtype: torch.dtype) -> Tensor:
    return _roots(_counting(rows).unsqueeze(1) * _counting(columns), order, dtype)


def _by_convolution(x: Tensor) -> Tensor:
    """Bluestein's, for a length with no small factor."""
    n = x.shape[-1]
    length = 1 << (2 * n - 2).bit_length()
    chirp = _roots(_counting(n) ** 2, 2 * n, x.dtype)
    kernel = torch.cat([chirp, chirp.new_zeros(length - 2 * n + 1), chirp[1:].flip(0)])
    padded = torch.constant_pad_nd(x * chirp, (0, length - n))
    spectrum = _transform(padded) * _transform(kernel.conj_physical())
    return _transform(spectrum.conj_physical())[..., :n].conj_physical() * chirp / length


def _transform(x: Tensor) -> Tensor:
    """Along the last axis, by Cooley and Tukey's splitting."""
    n = x.shape[-1]
    radix = next((it for it in range(_LARGEST_RADIX, 1, -1) if n % it == 0), None)
    if n <= (_LARGEST_RADIX if radix else _LARGEST_MATRIX):
        return x @ _table(n, n, n, x.dtype)
    if radix is None:
        return _by_convolution(x)
    parts = _transform(x.unflatten(-1, (radix, -1)).mT) * _table(n // radix, radix, n, x.dtype)
    return _transform(parts.mT).mT.flatten(-2)


def _along(x: Tensor, dims: list[int], forward: bool) -> Tensor:
    x = x if forward else x.conj_physical()
    for dim in dims:
        x = _transform(x.movedim(dim, -1)).movedim(-1, dim)
    return x if forward else x.conj_physical()


def _store(out: Tensor, y: Tensor, sizes: Tensor, dims: list[int], normalization: int) -> None:
    count = math.prod(sizes.shape[dim] for dim in dims)
    out.copy_(y / [math.sqrt(count), count][normalization - 1] if normalization else y)


@override("_fft_c2c", takes_complex=True)
def _complex(out: Tensor, x: Tensor, dims: list[int], normalization: int, forward: bool) -> None:
    _store(out, _along(x, dims, forward), x, dims, normalization)


@override("_fft_r2c", takes_complex=True)
def _from_real(out: Tensor, x: Tensor, dims: list[int], normalization: int, onesided: bool) -> None:
    half = _along(x.to(out.dtype), dims[-1:], True).narrow(dims[-1], 0, out.shape[dims[-1]])
    _store(out, _along(half, dims[:-1], True), x, dims, normalization)


@override("_fft_c2r", takes_complex=True)
def _to_real(out: Tensor, x: Tensor, dims: list[int], normalization: int, length: int) -> None:
    half = _along(x, dims[:-1], False).narrow(dims[-1], 0, length // 2 + 1)
    mirrored = half.narrow(dims[-1], 1, (length - 1) // 2).flip(dims[-1]).conj_physical()
    whole = _along(torch.cat([half, mirrored], dims[-1]), dims[-1:], False)
    _store(out, whole.real, out, dims, normalization)
