"""`torch.ops.isobit.simulate`, with its backward and Born passes."""

import os
import weakref
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, NoReturn, TypeVar, cast

import numpy as np
import torch
from torch import Tensor

from isobit import _maps, wave
from isobit._arrays import as_array, integer, number
from isobit._types import ArrayLike
from isobit.torch._operator import Axes, Gradients, Needs, define, one_by_one
from isobit.torch._tensors import check_device, check_precision, check_type, result_tensor, widened
from isobit.wave._structs import Components, Pml

_SCHEMA = (
    "Tensor eps_r, Tensor? sigma, Tensor currents, Tensor? mu_r, Tensor? pole_strengths, "
    "Tensor? conductors, Tensor sources, Tensor receivers, float[] pole_times, float[] spacing, "
    "float dt, int order, int[] pml_widths, float[] pml_peaks, bool average, "
    "str source_components, str receiver_components, int? substeps, str storage, int? budget, "
    "bool bf16, str? folder, bool on_host"
)

_Optional = TypeVar("_Optional", bound=Tensor | None)


class _Arguments(NamedTuple):
    """`simulate`'s arguments in the types of the schema, which every pass takes."""

    eps_r: Tensor
    sigma: Tensor | None
    currents: Tensor
    mu_r: Tensor | None
    pole_strengths: Tensor | None
    conductors: Tensor | None
    sources: Tensor
    receivers: Tensor
    pole_times: list[float]
    spacing: list[float]
    dt: float
    order: int
    pml_widths: list[int]
    pml_peaks: list[float]  # three for each width
    average: bool
    source_components: str  # commas part the points, and semicolons the shots
    receiver_components: str
    substeps: int | None  # None for the fewest that are stable
    storage: str
    budget: int | None
    bf16: bool
    folder: str | None
    on_host: bool

    def operand(self, tensor: _Optional) -> _Optional:
        """The library converts and broadcasts on the host, but not on a GPU."""
        if tensor is None or tensor.is_cpu:
            return tensor
        moved = tensor.to(self.eps_r.dtype).contiguous() if tensor.ndim else tensor.cpu()
        return cast(_Optional, moved)

    def problem(self) -> wave.Problem:
        peaks = self.pml_peaks
        layers = [wave.Layer(it, *peaks[3 * i : 3 * i + 3]) for i, it in enumerate(self.pml_widths)]
        strengths = () if self.pole_strengths is None else self.pole_strengths
        return wave.Problem(
            self.operand(self.eps_r),
            self.operand(self.sigma),
            spacing=self.spacing,
            dt=self.dt,
            sources=self.sources.cpu(),
            currents=self.operand(self.currents),
            receivers=self.receivers.cpu(),
            order=self.order,
            pml=layers,
            mu_r=self.operand(self.mu_r),
            conductors=None if self.conductors is None else self.conductors.cpu(),
            debye=zip(strengths, self.pole_times, strict=True),
            average=self.average,
            source_components=_split(self.source_components),
            receiver_components=_split(self.receiver_components),
            substeps="auto" if self.substeps is None else self.substeps,
        )

    def linearization(self) -> wave.Linearization:
        keeping = "storage", "budget", "bf16", "folder", "on_host"
        return wave.Linearization(self.problem(), **{it: getattr(self, it) for it in keeping})

    def empty_traces(self) -> Tensor:
        check_precision(eps_r=self.eps_r)
        for name in ("sigma", "currents", "mu_r"):
            if (tensor := getattr(self, name)) is not None and not tensor.is_cpu:
                check_device(**{"eps_r": self.eps_r, name: tensor})
        if self.receivers.ndim != 3 or self.currents.ndim != 3:
            raise ValueError(
                f"receivers has shape {tuple(self.receivers.shape)} and currents "
                f"{tuple(self.currents.shape)}, but they must be [shots, points, axes] and "
                "[shots, sources, nt]"
            )
        return self.eps_r.new_empty((*self.receivers.shape[:2], self.currents.shape[2]))


def _joined(components: object) -> str:
    if isinstance(components, str) or not isinstance(components, Sequence | np.ndarray):
        return str(components)
    nested = any(not isinstance(it, str) for it in components)
    return (";" if nested else ",").join([_joined(it) for it in components])


def _split(components: str) -> Components:
    shots = [shot.split(",") for shot in components.split(";")]
    if len(shots) > 1:
        return shots
    return shots[0] if len(shots[0]) > 1 else components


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
            traces = _guard(traces, tensor, name)
        return traces


def _strength(value: ArrayLike, like: Tensor) -> Tensor:
    cells = _tensor(value, "a pole's strength").cpu()
    if cells.ndim and cells.shape != like.shape:
        raise ValueError(
            f"a pole's strength has shape {tuple(cells.shape)}, but must have {tuple(like.shape)}"
        )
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
) -> Tensor:
    """The traces of `isobit.wave.simulate`, in the precision of `eps_r`, with the first derivatives
    of `isobit.wave.linearize` by `eps_r`, `sigma` and `currents`. It takes their arguments."""
    check_type(Tensor, eps_r=eps_r)
    check_type(str, storage=storage)
    if isinstance(substeps, str) and substeps != "auto":
        raise ValueError(f"substeps is {substeps!r}, but must be a positive integer or 'auto'")
    if sources is None or currents is None or receivers is None:
        raise TypeError("sources, currents and receivers must be arrays or tensors, not None")
    if not (folder is None or isinstance(folder, str | os.PathLike)):
        raise TypeError(f"folder must be a path, not {type(folder).__name__}")
    axes = eps_r.ndim
    varied = widened(eps_r), _optional(sigma, "sigma"), _tensor(currents, "currents")
    poles = list(debye)
    strengths = [_strength(strength, eps_r) for strength, _ in poles]
    sides = [pml] * 2 * axes if isinstance(pml, wave.Layer) else _listed(pml, 2 * axes)
    layers = [side if isinstance(side, wave.Layer) else wave.Layer(side) for side in sides]
    numbers = _Numbers()
    arguments = _Arguments(
        *varied,
        mu_r=_optional(mu_r, "mu_r"),
        pole_strengths=torch.stack(strengths) if poles else None,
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
    )
    keep = torch.is_grad_enabled() and any(it is not None and it.requires_grad for it in varied)
    return numbers.guard(_simulate(*arguments, keep)[0])


def _listed(value: Any, count: int) -> list[Any]:
    """One value stands for `count` of them."""
    several = isinstance(value, Sequence) or getattr(value, "ndim", 0) > 0
    return list(value) if several else [value] * count


# An operator can give tensors only, so a forward pass gives a ticket, and its stored field waits
# here for as long as autograd holds that. A backward pass that finds none runs the forward again.
_stored: weakref.WeakKeyDictionary[Any, wave.Linearization] = weakref.WeakKeyDictionary()


def _new_ticket(like: Tensor) -> Tensor:
    return like.new_zeros(1, dtype=torch.uint8)


def _kernel(*inputs: Any) -> tuple[Tensor, Tensor]:
    arguments, ticket = _Arguments(*inputs[:-1]), _new_ticket(inputs[0])
    if not inputs[-1]:
        return result_tensor(arguments.problem().run().traces), ticket
    linearization = _stored[ticket.untyped_storage()] = arguments.linearization()
    return result_tensor(linearization.traces), ticket


def _backward_kernel(weights: Tensor, ticket: Tensor, *inputs: Any) -> tuple[Tensor, ...]:
    arguments = _Arguments(*inputs)
    linearization = _stored.get(ticket.untyped_storage()) or arguments.linearization()
    found = linearization.vjp(arguments.operand(weights))
    sigma = result_tensor(found.sigma)
    if _is_uniform(arguments.sigma):
        sigma = result_tensor(_maps.sum(sigma.cpu())).to(sigma.device)
    return result_tensor(found.eps_r), sigma, result_tensor(found.currents)


def _is_uniform(sigma: Tensor | None) -> bool:
    return sigma is None or not sigma.ndim


def _describe_backward(_weights: Tensor, _ticket: Tensor, *inputs: Any) -> tuple[Tensor, ...]:
    eps_r, sigma, currents = inputs[:3]
    shapes = eps_r.shape, () if _is_uniform(sigma) else eps_r.shape, currents.shape
    return tuple(eps_r.new_empty(shape) for shape in shapes)


def _born_kernel(*inputs: Any) -> Tensor:
    arguments = _Arguments(*inputs[3:])
    eps_r, sigma, currents = map(arguments.operand, inputs[:3])
    return result_tensor(arguments.problem().jvp(eps_r=eps_r, sigma=sigma, currents=currents))


def _check_fixed(changes: Sequence[bool]) -> None:
    for name, changed in zip(_Arguments._fields[3:], changes[3:], strict=False):
        if changed:
            _no_derivative_by("a pole's strength" if name == "pole_strengths" else name)


def _no_derivative_by(name: str) -> NoReturn:
    raise NotImplementedError(
        f"the simulation has derivatives by eps_r, sigma and currents only: detach {name}"
    )


def _backward(weights: Tensor, needs: Needs, ticket: Tensor, *arguments: Any) -> Gradients:
    _check_fixed(needs)
    found = zip(_vjp(weights, ticket, *arguments), arguments, needs, strict=False)
    return [gradient.to(input_.device) if needed else None for gradient, input_, needed in found]


def _tangent(tangents: Gradients, _ticket: Tensor, *arguments: Any) -> Tensor:
    _check_fixed([it is not None for it in tangents])
    return _born(*tangents[:3], *arguments)


def _batch(size: int, axes: Axes, *inputs: Any) -> Any:
    """Stacking copies the tickets, so nothing is stored for them."""
    return one_by_one(_simulate, size, axes, (*inputs[:-1], False))


def _no_second_derivative(*_: Any) -> NoReturn:
    raise NotImplementedError("the simulation has first derivatives only")


def _define_pass(schema: str, kernel: Any, describe: Any) -> Any:
    operator: Any = define(
        schema,
        kernel=kernel,
        describe=describe,
        keep=lambda *_: (),
        backward=_no_second_derivative,
        tangent=_no_second_derivative,
        batch=lambda size, axes, *inputs: one_by_one(operator, size, axes, inputs),
    )
    return operator


def _guard_backward(weights: Tensor, needs: Needs, name: str) -> Gradients:
    return _no_derivative_by(name) if needs[1] else [weights]


def _guard_tangent(tangents: Gradients, name: str) -> Tensor | None:
    return _no_derivative_by(name) if tangents[1] is not None else tangents[0]


# A copy of the traces that depends on `number`, so that every mode and level of autograd asks.
_guard: Any = define(
    "simulate_guard(Tensor traces, Tensor number, str name) -> Tensor",
    kernel=lambda traces, *_: traces.clone(),
    describe=lambda traces, *_: torch.empty_like(traces),
    keep=lambda _output, _traces, _number, name: (name,),
    backward=_guard_backward,
    tangent=_guard_tangent,
    batch=lambda size, axes, *inputs: one_by_one(_guard, size, axes, inputs),
)
_simulate: Any = define(
    f"simulate({_SCHEMA}, bool keep) -> (Tensor, Tensor)",
    kernel=_kernel,
    describe=lambda *inputs: (_Arguments(*inputs[:-1]).empty_traces(), _new_ticket(inputs[0])),
    keep=lambda output, *inputs: (output[1], *inputs[:-1]),
    backward=_backward,
    tangent=_tangent,
    batch=_batch,
)
_vjp = _define_pass(
    f"simulate_backward(Tensor weights, Tensor ticket, {_SCHEMA}) -> (Tensor, Tensor, Tensor)",
    _backward_kernel,
    _describe_backward,
)
_born = _define_pass(
    f"simulate_born(Tensor? d_eps_r, Tensor? d_sigma, Tensor? d_currents, {_SCHEMA}) -> Tensor",
    _born_kernel,
    lambda *inputs: _Arguments(*inputs[3:]).empty_traces(),
)
