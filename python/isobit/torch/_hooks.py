"""What hooks add to an `nn.Linear`, so that the layer that replaces it computes the same."""

import copy

import torch
from torch import Tensor, nn
from torch.nn.utils.prune import BasePruningMethod
from torch.nn.utils.spectral_norm import SpectralNorm
from torch.nn.utils.weight_norm import WeightNorm

# Before each call, these compute a tensor of the layer from others. In between it may be stale.
_REPARAMETRIZATIONS = WeightNorm, SpectralNorm, BasePruningMethod

_HOOKS = ("_forward_pre_hooks", "_forward_hooks", "_backward_pre_hooks", "_backward_hooks")
_HOOK_OPTIONS = (
    "_forward_pre_hooks_with_kwargs",
    "_forward_hooks_with_kwargs",
    "_forward_hooks_always_called",
    "_is_full_backward_hook",
)


def current_tensors(layer: nn.Linear, name: str) -> tuple[Tensor, Tensor | None]:
    """The weight and bias that follow from the layer's parameters. The layer is left as it is."""
    advice = "remove that, or name the layer in skip"
    if "forward" in vars(layer) and layer.forward != nn.Linear.forward.__get__(layer):
        raise ValueError(f"{name} has been given a forward method of its own: {advice}")
    hooks = list(layer._forward_pre_hooks.values())
    if not (hooks and _has_computed_tensor(layer)):
        return layer.weight, layer.bias
    if not all(isinstance(hook, _REPARAMETRIZATIONS) for hook in hooks):
        raise ValueError(f"{name} has a forward pre-hook that may compute its weights: {advice}")
    twin = copy.copy(layer)
    with torch.no_grad():
        twin._buffers = {key: copy.deepcopy(buffer) for key, buffer in layer._buffers.items()}
        for hook in reversed(hooks):  # a later one computes what an earlier one reads
            if not (isinstance(hook, SpectralNorm) and _is_up_to_date(hook, twin)):
                hook(twin, ())
    return twin.weight, twin.bias


def _has_computed_tensor(layer: nn.Linear) -> bool:
    """Parameters and buffers are not plain attributes."""
    return any(isinstance(vars(layer).get(name), Tensor) for name in ("weight", "bias"))


def _is_up_to_date(hook: SpectralNorm, layer: nn.Linear) -> bool:
    """In training, each call moves the estimate of the norm. That of the latest call is kept."""
    held, due = getattr(layer, hook.name), hook.compute_weight(layer, do_power_iteration=False)
    alike = (held.device, held.dtype) == (due.device, due.dtype)
    return alike and not due.is_meta and torch.equal(held, due)


def carry_hooks(old: nn.Linear, new: nn.Module) -> None:
    """All hooks but the reparametrizations, with the attributes that they may read. The tables are
    shared, so that a hook's handle still removes it."""
    tables = [it for it in _HOOKS if it != "_forward_pre_hooks" or not _has_computed_tensor(old)]
    if not any(getattr(old, table) for table in tables):
        return
    for attribute in (*tables, *_HOOK_OPTIONS):
        setattr(new, attribute, getattr(old, attribute))
    for name in (*vars(old), *old._parameters, *old._buffers, *old._modules):
        folded = _has_computed_tensor(old) and name.startswith(("weight_", "bias_"))
        if folded or hasattr(new, name):
            continue
        if name in old._buffers:
            persistent = name not in old._non_persistent_buffers_set
            new.register_buffer(name, old._buffers[name], persistent)
        else:
            setattr(new, name, getattr(old, name))
