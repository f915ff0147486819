"""`isobit.torch.simulate`, which brings its arguments into the types of the operator."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from isobit import wave
from isobit._arrays import as_array, integer, number
from isobit._executor import Executor
from isobit._types import ArrayLike
from isobit.torch import _wave_passes as passes
from isobit.torch._matmul import matmul
from isobit.torch._tensors import check_type, widened
from isobit.wave._structs import Components, Pml


def _joined(components: object) -> str:
    if isinstance(components, str) or not isinstance(components, Sequence | np.ndarray):
        return str(components)
    nested = any(not isinstance(it, str) for it in components)
    return (";" if nested else ",").join([_joined(it) for it in components])


def _holds_tensor(value: object) -> bool:
    return isinstance(value, Tensor) or (
        isinstance(value, list | tuple) and any(_holds_tensor(it) for it in value)
    )


def _tensor(value: ArrayLike, name: str) -> Tensor:
    """A number, list or array keeps NumPy's precision, for the library to round. Tensors in a list
    are stacked, and so keep their derivatives."""
    if isinstance(value, Tensor):
        return widened(value)
    if isinstance(value, list | tuple) and _holds_tensor(value):
        parts = [_tensor(it, name) for it in value]
        if any(it.shape != parts[0].shape for it in parts):
            raise ValueError(f"{name} is a list whose items differ in shape")
        return torch.stack(parts)
    return torch.from_numpy(
        np.array(value if torch.compiler.is_compiling() else as_array(value, name))
    )


def _optional(value: ArrayLike | None, name: str) -> Tensor | None:
    return None if value is None else _tensor(value, name)


class _Numbers:
    """The operator takes these arguments as plain numbers, where autograd cannot see them."""

    def __init__(self) -> None:
        self._tensors: list[tuple[Tensor, str]] = []

    def read(self, value: object, name: str) -> float:
        if isinstance(value, int | float):  # round the check, which the compiler cannot trace
            return value
        if isinstance(value, Tensor):
            self._tensors.append((value, name))
            value = value.detach()
        return number(value, name)

    def guard(self, traces: Tensor) -> Tensor:
        """The traces, whose derivative by any of the numbers that were tensors now raises."""
        for tensor, name in self._tensors:
            traces = passes.guard(traces, tensor, passes.fixed(name))
        return traces


def _strength(value: ArrayLike, like: Tensor) -> Tensor:
    cells = _tensor(value, "a pole's strength").cpu()
    if cells.ndim and cells.shape != like.shape:
        raise ValueError(
            f"a pole's strength has shape {tuple(cells.shape)}, but must have {tuple(like.shape)}"
        )
    if isinstance(value, Tensor) and cells.is_floating_point() and not cells.ndim:
        # The gradient of `expand` would be a sum in PyTorch's order.
        return matmul(cells.new_ones((like.numel(), 1)), cells.reshape(1, 1)).reshape(like.shape)
    return cells.expand(like.shape)


def simulate(
    eps_r: Tensor,
    sigma: ArrayLike | None = None,
    *,
    spacing: float | Sequence[float],
    dt: float,
    sources: ArrayLike,
    currents: ArrayLike,
    receivers: ArrayLike,
    order: int = 2,
    pml: Pml = 10,
    mu_r: ArrayLike | None = None,
    conductors: ArrayLike | None = None,
    debye: Iterable[tuple[ArrayLike, float]] = (),
    average: bool = False,
    source_components: Components = "z",
    receiver_components: Components = "z",
    substeps: int | str = 1,
    storage: str = "auto",
    budget: float | None = None,
    bf16: bool = False,
    folder: str | os.PathLike[str] | None = None,
    on_host: bool = False,
    executor: Executor | None = None,
    mode: str | None = None,
    per_component: bool = False,
    layers_inside: bool = False,
    sigma_m: ArrayLike | None = None,
    resistances: ArrayLike | None = None,
) -> Tensor:
    """The traces of `isobit.wave.simulate`, in the precision of `eps_r`, with first and second
    derivatives by `eps_r`, `sigma`, `currents`, `mu_r` and the poles' strengths. It takes the
    arguments of `isobit.wave.linearize`."""
    check_type(Tensor, eps_r=eps_r)
    check_type(str, storage=storage)
    if isinstance(substeps, str) and substeps != "auto":
        raise ValueError(f"substeps is {substeps!r}, but must be a positive integer or 'auto'")
    if sources is None or currents is None or receivers is None:
        raise TypeError("sources, currents and receivers must be arrays or tensors, not None")
    if not (folder is None or isinstance(folder, str | os.PathLike)):
        raise TypeError(f"folder must be a path, not {type(folder).__name__}")
    axes = eps_r.ndim - bool(per_component)
    varied = widened(eps_r), _optional(sigma, "sigma"), _tensor(currents, "currents")
    poles = list(debye)
    strengths = [_strength(strength, eps_r) for strength, _ in poles]
    sides = [pml] * 2 * axes if isinstance(pml, wave.Layer) else _listed(pml, 2 * axes)
    layers = [side if isinstance(side, wave.Layer) else wave.Layer(side) for side in sides]
    numbers = _Numbers()
    extras = {"mu_r": _optional(mu_r, "mu_r"), "debye": torch.stack(strengths) if poles else None}
    by = [name for name, it in extras.items() if _is_tracked(it)]
    if executor is not None:
        passes.executors[id(executor)] = executor
    arguments = passes.Arguments(
        *varied,
        mu_r=extras["mu_r"],
        pole_strengths=extras["debye"],
        conductors=_optional(conductors, "conductors"),
        sources=_tensor(sources, "sources"),
        receivers=_tensor(receivers, "receivers"),
        pole_times=[numbers.read(time, "a pole's time") for _, time in poles],
        spacing=[numbers.read(it, "spacing") for it in _listed(spacing, axes)],
        dt=numbers.read(dt, "dt"),
        order=integer(order, "order"),
        pml_widths=[integer(layer.width, "a pml width") for layer in layers],
        pml_peaks=[
            numbers.read(peak, "a pml coefficient") for layer in layers for peak in layer[1:]
        ],
        average=bool(average),
        source_components=_joined(source_components),
        receiver_components=_joined(receiver_components),
        substeps=None if isinstance(substeps, str) else integer(substeps, "substeps"),
        storage=storage,
        budget=None if budget is None else int(numbers.read(budget, "budget")),
        bf16=bool(bf16),
        folder=os.fspath(folder) if isinstance(folder, os.PathLike) else folder,
        on_host=bool(on_host),
        keep=bool(by) or any(_is_tracked(it) for it in varied),
        mode=mode,
        per_component=bool(per_component),
        layers_inside=bool(layers_inside),
        sigma_m=_optional(sigma_m, "sigma_m"),
        resistances=_optional(resistances, "resistances"),
        by=",".join(by),
        executor=None if executor is None else id(executor),
    )
    return numbers.guard(passes.simulate(*arguments)[0])


def _is_tracked(tensor: Tensor | None) -> bool:
    return tensor is not None and tensor.requires_grad and torch.is_grad_enabled()


def _listed(value: Any, count: int) -> list[Any]:
    """One value stands for `count` of them."""
    several = isinstance(value, Sequence) or getattr(value, "ndim", 0) > 0
    return list(value) if several else [value] * count
