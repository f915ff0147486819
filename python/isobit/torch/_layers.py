"""A linear layer with quantized weights, and its way into a model."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, Self

import torch
from torch import Tensor, nn

from isobit import gguf, quant
from isobit.torch._hooks import carry_hooks, current_tensors
from isobit.torch._linear import Weights, _blocks_of, linear, matrix_shape
from isobit.torch._tensors import check_type, to_numpy


class QuantizedLinear(nn.Module):
    """`linear(x, weight) + bias`, in float32, then converted to the type of `x`.

    The layer has its own copy of the weights' bytes, since PyTorch may write to a buffer and a
    mapped file is read-only. That buffer is named after the kind, such as `q8_0`, so that
    `load_state_dict` refuses another kind's bytes. `pack` is as for `linear`. By default it is on
    where each call would pack the weights anew: on a GPU, for all but the kinds of plain numbers.
    """

    def __init__(
        self,
        weight: quant.Tensor,
        bias: Tensor | None = None,
        *,
        activations: str = "int8",
        pack: bool | None = None,
    ) -> None:
        super().__init__()
        if not isinstance(weight, quant.Tensor):
            raise TypeError(f"weight must be a quant.Tensor, not {type(weight).__name__}")
        if bias is not None:
            check_type(Tensor, bias=bias)
        quant._mode(activations)
        with torch.inference_mode(False):
            blocks = (
                torch.tensor(weight.blocks) if weight.device is None else _blocks_of(weight).clone()
            )
        self.out_features, self.in_features = matrix_shape(blocks, weight.kind)
        if bias is not None and bias.shape != (self.out_features,):
            raise ValueError(f"bias has the shape {tuple(bias.shape)}, not ({self.out_features},)")
        self.kind, self.activations, self.pack = weight.kind, activations, pack
        self._is_coded = quant._kind(self.kind)[1].block_values > 1
        self.register_buffer(self.kind.lower(), blocks)
        plain = bias is not None and not isinstance(bias, nn.Parameter)
        self.register_parameter("bias", nn.Parameter(bias) if plain else bias)

    @classmethod
    def from_gguf(cls, file: gguf.File | str | os.PathLike[str], name: str, **options: Any) -> Self:
        """From the file's tensor `NAME.weight`, and its `NAME.bias` if there is one. `name` may
        also be the weights' whole name."""
        tensors = (file if isinstance(file, gguf.File) else gguf.open(file)).tensors
        stem = name.removesuffix(".weight")
        weight, bias = tensors.get(f"{stem}.weight", tensors.get(name)), tensors.get(f"{stem}.bias")
        if weight is None:
            raise ValueError(f"the file has no tensor called {stem + '.weight'!r} or {stem!r}")
        return cls(weight, None if bias is None else torch.tensor(bias.dequantize()), **options)

    @property
    def weight(self) -> Weights:
        """The kind and the buffer of stored bytes, which is not copied."""
        return Weights(self.kind, getattr(self, self.kind.lower()))

    def forward(self, x: Tensor) -> Tensor:
        """From `(..., in_features)` to `(..., out_features)`."""
        check_type(Tensor, x=x)
        pack = self._is_coded and x.is_cuda if self.pack is None else self.pack
        if self.bias is None or not x.is_floating_point():  # which `linear` refuses
            return linear(x, self.weight, self.activations, pack=pack)
        product = linear(x.float(), self.weight, self.activations, pack=pack)
        return (product + self.bias).to(x.dtype)

    def extra_repr(self) -> str:
        sizes = f"in_features={self.in_features}, out_features={self.out_features}"
        return f"{sizes}, bias={self.bias is not None}, {self.kind}, activations={self.activations}"


def swap_linears(
    model: nn.Module,
    weights: Mapping[str, quant.Tensor] | None = None,
    *,
    skip: Iterable[str] = (),
    **options: Any,
) -> list[str]:
    """Replaces `nn.Linear` layers by `QuantizedLinear` ones, which take the `options`, and returns
    their names. If it fails, the model is unchanged.

    With `weights`, the layers named there get those, as from a GGUF file. Otherwise each layer
    whose rows are whole blocks is quantized to Q8_0. Subclasses of `nn.Linear`, which may compute
    anything, stay as they are, and so do the modules named in `skip` and what is inside them.

    A weight under `weight_norm`, `spectral_norm` or pruning is computed anew. Other hooks move to
    the new layer.
    """
    check_type(nn.Module, model=model)
    if weights is not None:
        check_type(Mapping, weights=weights)
    modules = dict(model.named_modules(remove_duplicate=False))
    if type(model) is nn.Linear:
        raise ValueError("the model is itself a linear layer: make a QuantizedLinear instead")
    skipped = [skip] if isinstance(skip, str) else list(skip)
    if unknown := [name for name in skipped if name not in modules]:
        raise ValueError(f"the model has no module called {unknown[0]!r}")
    kept = {inner for name in skipped for inner in modules[name].modules()}
    if weights is None:
        made = _quantized(modules, kept, options)
    else:
        chosen = {name: w for name, w in weights.items() if modules.get(name) not in kept}
        made = {
            modules.get(name): _replacement(name, modules.get(name), weight, options)
            for name, weight in chosen.items()
        }
    names = [name for name, module in modules.items() if module in made]
    for name in names:
        parent, _, attribute = name.rpartition(".")
        setattr(modules[parent], attribute, made[modules[name]])
    _close_fused_paths(model)
    return names


def _quantized(
    modules: Mapping[str, nn.Module], kept: set[nn.Module], options: dict[str, Any]
) -> dict[nn.Module, QuantizedLinear]:
    block_values = quant._kind("Q8_0")[1].block_values
    layers = {it: name for name, it in modules.items() if type(it) is nn.Linear and it not in kept}
    return {
        layer: _replacement(name, layer, None, options)
        for layer, name in layers.items()
        if layer.in_features % block_values == 0
    }


def _replacement(
    name: str, layer: Any, weight: quant.Tensor | None, options: dict[str, Any]
) -> QuantizedLinear:
    """With no `weight`, the layer's own is quantized."""
    if not isinstance(layer, nn.Linear):
        raise ValueError(f"the model has no nn.Linear called {name!r}")
    if type(layer) is not nn.Linear:
        raise ValueError(
            f"{name} is a {type(layer).__name__}, which may compute what nn.Linear does not"
        )
    own, bias = current_tensors(layer, name)
    if weight is None:
        weight = quant.quantize(to_numpy(own))
    if weight.shape != tuple(own.shape):
        raise ValueError(f"{name} has weights of the shape {tuple(own.shape)}, not {weight.shape}")
    if bias is not None and bias.is_meta:
        raise ValueError(f"the bias of {name} is on the meta device: load it first")
    made = QuantizedLinear(weight, bias, **options)
    made.train(layer.training).to("cpu" if own.is_meta else own.device)
    carry_hooks(layer, made)
    return made


def _close_fused_paths(model: nn.Module) -> None:
    """For inference, PyTorch's own encoder has kernels that read its linear layers' weights instead
    of calling them. These are the flags by which it decides against those."""
    for module in model.modules():
        encoder = isinstance(module, nn.TransformerEncoder | nn.TransformerEncoderLayer)
        if encoder and any(isinstance(inner, QuantizedLinear) for inner in module.modules()):
            whole = isinstance(module, nn.TransformerEncoder)
            setattr(module, "use_nested_tensor" if whole else "activation_relu_or_gelu", False)
