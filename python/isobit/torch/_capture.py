"""Records what a model's layers give."""

import contextlib
import functools
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import Tensor, nn

from isobit._activations import Activations
from isobit.torch._tensors import check_type, to_numpy


@contextlib.contextmanager
def capture(
    model: nn.Module,
    layers: str | Iterable[str],
    *,
    axis: int | None = None,
    limit: int | None = None,
) -> Iterator[Activations]:
    """Inside the block, the outputs of the `layers`, named as in `named_modules`, are recorded as
    clouds of points. `Activations` explains `axis` and `limit`. The hooks go however it is left.

    Compiled code would miss a new hook, or keep one that has gone. So inside the block, whatever
    `torch.compile` made runs uncompiled, on every thread.
    """
    check_type(nn.Module, model=model)
    activations = Activations(layers, axis, limit, tensor_type=Tensor, to_numpy=to_numpy)
    modules = {_uncompiled(name): it for name, it in model.named_modules(remove_duplicate=False)}

    def hook(name: str, _module: nn.Module, _inputs: Any, output: Any) -> None:
        activations.record(name, output)

    with contextlib.ExitStack() as stack:
        stack.enter_context(torch.compiler.set_stance("force_eager"))
        for name in activations:
            if _uncompiled(name) not in modules:
                raise ValueError(f"the model has no module called {name!r}")
            module = modules[_uncompiled(name)]
            stack.enter_context(module.register_forward_hook(functools.partial(hook, name)))
        yield activations


def _uncompiled(name: str) -> str:
    """Without the level that `torch.compile` adds."""
    return ".".join(part for part in name.split(".") if part != "_orig_mod")
