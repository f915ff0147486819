"""Products of matrices and vectors, all with the bits of GEMM."""

from typing import Any

import torch
from torch import Tensor

from isobit.torch._repeatable.expression import (
    HALVES,
    assign,
    finish,
    fma,
    read,
    staged,
    widened,
)
from isobit.torch._repeatable.native import PRECISIONS, Layout, call, dense, pair, sized
from isobit.torch._repeatable.override import override
from isobit.torch._repeatable.stock import Stock

_KINDS = {torch.float16: 1, torch.bfloat16: 30}  # of isobit/quant.h
_EXACT_ACTIVATIONS = 2
_TRAITS: dict[str, Any] = {"replays": True, "takes_complex": True}


def _strides(x: Tensor) -> tuple[int, int, int]:
    return x.stride(-2), x.stride(-1), x.stride(0) if x.dim() == 3 else 0


def gemm(c: Tensor, a: Tensor, b: Tensor, alpha: complex = 1, beta: complex = 0) -> None:
    """c = alpha a b + beta c, for matrices or stacks of them, in one type that is computed in."""
    if not c.numel():
        return
    alpha, beta = complex(alpha), complex(beta)
    arguments = sized(
        *(PRECISIONS[c.dtype], *c.shape[-2:], a.shape[-1], len(c) if c.dim() == 3 else 1),
        *(alpha.real, beta.real, a, *_strides(a), b, *_strides(b), c, *_strides(c)),
        *(None, alpha.imag, beta.imag, 0),
    )
    call("isobit_gemm", arguments)


def _is_narrow_layer(c: Tensor, a: Tensor, b: Tensor) -> bool:
    return b.dtype in HALVES and b.dim() == 2 and b.T.is_contiguous() and c.is_contiguous()


def _multiply(out: Tensor, a: Tensor, b: Tensor, start: Any, beta: Any, alpha: Any) -> None:
    """out = alpha a b + beta start."""
    total, a = staged(out), widened(a)
    if start is None or not beta:
        start, beta = None, 0
    if _is_narrow_layer(total, a, b) and a.is_contiguous() and a.numel() and b.numel():
        # The quantized product has GEMM's bits, and widens such weights as it goes.
        sizes = len(a), b.shape[1], len(b)
        kind = pair(_KINDS[b.dtype], _EXACT_ACTIVATIONS)
        call("isobit_linear", sized(kind, *sizes, b, None, 0, 0, a, 0, None, total, *[0] * 4))
        return assign(out, fma(total, alpha, read(start) * beta) if beta else read(total) * alpha)
    if start is not None and out.is_complex():
        total.copy_(start)
    elif start is not None:
        assign(total, start)
    gemm(total, a, widened(b), alpha, beta)
    return finish(out, total)


def _plain_layouts(*operands: Any) -> list[Layout | None] | None:
    *start, a, b = [x for x in operands if isinstance(x, Tensor)]
    shape = (*a.shape[:-1], *b.shape[-1:])
    is_plain = (
        a.dim() == b.dim() == 2
        and a.shape[1] == b.shape[0]
        and a.dtype == b.dtype
        and a.dtype in PRECISIONS
        and not any(isinstance(x, complex) for x in operands)
        and all(x.dtype == a.dtype and x.shape == shape[1:] for x in start)
    )
    return [dense(a.dtype, shape)] if is_plain else None


def _product(out: Tensor, a: Tensor, b: Tensor) -> None:
    _multiply(out, a, b, None, 0, 1)


def _added(out: Tensor, start: Tensor, a: Tensor, b: Tensor, beta: Any, alpha: Any) -> None:
    _multiply(out, a, b, start, beta, alpha)


override("mm", layouts=_plain_layouts, **_TRAITS)(_product)
override("bmm", **_TRAITS)(_product)
override("addmm", layouts=_plain_layouts, **_TRAITS)(_added)
override("baddbmm", **_TRAITS)(_added)


def linear(stock: Stock, keys: Any, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Any:
    """Stock rounds a product before it adds the bias, unless the input is contiguous, which may
    depend on the size of the batch."""
    if (
        bias is not None
        and x.dtype in HALVES
        and x.layout == torch.strided
        and x.dim() != 2
        and not x.is_nested
    ):
        x = x.contiguous()
    return stock(keys, (x, weight, bias), {})


@override("addbmm", takes_complex=True)
def _addbmm(out: Tensor, start: Tensor, a: Tensor, b: Tensor, beta: Any, alpha: Any) -> None:
    _multiply(out, a.transpose(0, 1).flatten(1), b.flatten(0, 1), start, beta, alpha)


@override("addmv", **_TRAITS)
def _addmv(out: Tensor, start: Tensor, a: Tensor, x: Tensor, beta: Any, alpha: Any) -> None:
    _multiply(out.unsqueeze(1), a, x.unsqueeze(1), start.unsqueeze(-1), beta, alpha)


@override("addr", takes_complex=True)
def _addr(out: Tensor, start: Tensor, x: Tensor, y: Tensor, beta: Any, alpha: Any) -> None:
    _multiply(out, x.to(out.dtype).unsqueeze(1), y.to(out.dtype).unsqueeze(0), start, beta, alpha)


@override("dot", **_TRAITS)
def _dot(out: Tensor, x: Tensor, y: Tensor) -> None:
    _product(out.view(1, 1), x.unsqueeze(0), y.unsqueeze(1))


@override("vdot", **_TRAITS)
def _vdot(out: Tensor, x: Tensor, y: Tensor) -> None:
    _dot(out, x.conj().resolve_conj(), y)


@override("_addmm_activation")
def _addmm_activation(
    out: Tensor, start: Tensor, a: Tensor, b: Tensor, beta: Any, alpha: Any, use_gelu: bool
) -> None:
    _multiply(out, a, b, start, beta, alpha)
    out.copy_(torch.nn.functional.gelu(out) if use_gelu else out.relu())
