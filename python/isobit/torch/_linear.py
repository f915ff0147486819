"""`torch.ops.isobit.linear`, and its transpose."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils.weak import WeakTensorKeyDictionary

from isobit import _dense, quant
from isobit.torch._operator import Axes, Gradients, Needs, define, one_by_one
from isobit.torch._tensors import check_device, check_type, result_tensor

_DECODED_VALUES = 2**22  # at a time, in a backward pass


class Weights(NamedTuple):
    """An `isobit.quant.Tensor` whose `blocks` are a PyTorch tensor of bytes."""

    kind: str
    blocks: Tensor


def linear(
    x: Tensor, w: Weights | quant.Tensor, activations: str = "int8", *, pack: bool = False
) -> Tensor:
    """`x @ w.T`, with the bits of `isobit.quant.linear`, then converted to the type of `x`.

    In either mode, the derivative is that of the exact product, and reaches `x` alone. `pack` keeps
    a packed copy of `Weights` for as long as their tensor lives, which is faster for few rows.
    """
    check_type(Tensor, x=x)
    check_type(str, activations=activations)
    if not x.is_floating_point():
        raise TypeError(f"x is {x.dtype}, but must hold floating-point numbers")
    if isinstance(w, quant.Tensor):
        w, pack = Weights(w.kind, _blocks_of(w)), False
    elif not isinstance(w, Weights):
        raise TypeError(f"w must be a quant.Tensor or torch.Weights, not {type(w).__name__}")
    check_type(str, kind=w.kind)
    check_type(Tensor, blocks=w.blocks)
    return _linear(x.float(), w.blocks, w.kind, activations, bool(pack)).to(x.dtype)


def _blocks_of(w: quant.Tensor) -> Tensor:
    """The bytes in place. They may be read-only, so the tensor goes to our operators alone."""
    return torch.from_dlpack(w.blocks) if w.device is None else result_tensor(w._on_gpu)


torch.compiler.assume_constant_result(_blocks_of)  # it cannot trace a read-only array


def matrix_shape(blocks: Tensor, kind: str) -> tuple[int, int]:
    """The rows and columns of the weights."""
    if blocks.dtype != torch.uint8:
        raise TypeError(f"blocks must be a tensor of uint8, not of {blocks.dtype}")
    block = quant._kind(kind)[1]
    if blocks.ndim != 2 or blocks.shape[1] % block.block_bytes:
        raise ValueError(
            f"blocks has the shape {tuple(blocks.shape)}, but must be a matrix whose rows are "
            f"whole {kind} blocks of {block.block_bytes} bytes"
        )
    return blocks.shape[0], blocks.shape[1] // block.block_bytes * block.block_values


def _result(x: Tensor, blocks: Tensor, taken: int, given: int) -> Tensor:
    check_device(x=x, w=blocks)
    if x.dtype != torch.float32:
        raise TypeError(f"x is {x.dtype}, but the operator takes float32")
    if not x.ndim or x.shape[-1] != taken:
        raise ValueError(f"x has the shape {tuple(x.shape)}, but w needs rows of {taken} values")
    return x.new_empty((*x.shape[:-1], given))


def _describe(x: Tensor, blocks: Tensor, kind: str, _activations: str, _pack: bool) -> Tensor:
    rows, columns = matrix_shape(blocks, kind)
    return _result(x, blocks, columns, rows)


_packed = WeakTensorKeyDictionary()


def _packed_copy(blocks: Tensor, kind: str) -> quant.PackedTensor:
    """Made anew when the bytes have changed, as after `load_state_dict`."""
    state = kind, blocks.data_ptr(), blocks.shape, blocks._version
    known: tuple[Any, quant.PackedTensor] | None = _packed.get(blocks)
    if known is None or known[0] != state:
        known = _packed[blocks] = state, quant.Tensor(kind, blocks.contiguous()).pack()
    return known[1]


def _kernel(x: Tensor, blocks: Tensor, kind: str, activations: str, pack: bool) -> Tensor:
    pack = pack and not blocks.is_inference()  # those count no changes
    w = _packed_copy(blocks, kind) if pack else quant.Tensor(kind, blocks.contiguous())
    return result_tensor(quant.linear(x.contiguous(), w, activations))


def _transposed_kernel(y: Tensor, blocks: Tensor, kind: str) -> Tensor:
    """`y @ w`, decoding some columns of w at a time on the host, which leaves each sum whole."""
    rows, columns = matrix_shape(blocks, kind)
    block = quant._kind(kind)[1]
    step = max(1, _DECODED_VALUES // max(1, rows * block.block_values))
    x = y.new_empty((*y.shape[:-1], columns))
    for first in range(0, columns // block.block_values, step):
        part = blocks[:, first * block.block_bytes : (first + step) * block.block_bytes]
        decoded = result_tensor(quant.Tensor(kind, part.cpu()).dequantize()).to(y.device)
        place = slice(first * block.block_values, (first + step) * block.block_values)
        x[..., place] = result_tensor(_dense.matmul(y, decoded))
    return x


def _keep_weights(_output: Tensor, _x: Tensor, blocks: Tensor, kind: str, *_: Any) -> Weights:
    return Weights(kind, blocks)


def _times_transpose(x: Tensor | None, kind: str, blocks: Tensor) -> Tensor:
    return _linear(x, blocks, kind, "f32", False)


def _backward(gradient: Tensor, _needs: Needs, kind: str, blocks: Tensor) -> Gradients:
    return [_transposed(gradient, blocks, kind)]


def _batch(operator: Any, size: int, axes: Axes, x: Tensor, *others: Any) -> Tensor:
    if axes[1] is not None or x.ndim == 1:  # stacked weights; or scalars, which it refuses
        return one_by_one(operator, size, axes, (x, *others))
    return operator(x.movedim(axes[0], 0), *others)


_linear: Any = define(
    "linear(Tensor x, Tensor blocks, str kind, str activations, bool pack) -> Tensor",
    kernel=_kernel,
    describe=_describe,
    keep=_keep_weights,
    backward=_backward,
    tangent=lambda tangents, *w: _times_transpose(tangents[0], *w),
    batch=lambda *arguments: _batch(_linear, *arguments),
)
_transposed: Any = define(
    "linear_transposed(Tensor y, Tensor blocks, str kind) -> Tensor",
    kernel=_transposed_kernel,
    describe=lambda y, blocks, kind: _result(y, blocks, *matrix_shape(blocks, kind)),
    keep=_keep_weights,
    backward=lambda gradient, _needs, *w: [_times_transpose(gradient, *w)],
    tangent=lambda tangents, kind, blocks: _transposed(tangents[0], blocks, kind),
    batch=lambda *arguments: _batch(_transposed, *arguments),
)
