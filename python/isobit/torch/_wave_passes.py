"""`torch.ops.isobit.simulate`, and the operators of its first and second derivatives."""

import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn, TypeVar, cast

import torch
from torch import Tensor

from isobit import _maps, wave
from isobit._executor import Executor
from isobit.torch._operator import Axes, Gradients, Needs, define, one_by_one, total
from isobit.torch._tensors import check_device, check_precision, result_tensor
from isobit.wave._parameters import ALWAYS, ON_REQUEST
from isobit.wave._structs import Components

_SCHEMA = (
    "Tensor eps_r, Tensor? sigma, Tensor currents, Tensor? mu_r, Tensor? pole_strengths, "
    "Tensor? conductors, Tensor sources, Tensor receivers, float[] pole_times, float[] spacing, "
    "float dt, int order, int[] pml_widths, float[] pml_peaks, bool average, "
    "str source_components, str receiver_components, int? substeps, str storage, int? budget, "
    "bool bf16, str? folder, bool on_host, bool keep, str? mode=None, bool per_component=False, "
    "bool layers_inside=False, Tensor? sigma_m=None, Tensor? resistances=None, str by='', "
    "int? executor=None"
)
_NAMES = ALWAYS + ON_REQUEST  # of the first arguments, which have derivatives
_VARIED = len(_NAMES)

# An operator takes no objects, so it is given an executor's id.
executors: weakref.WeakValueDictionary[int, Executor] = weakref.WeakValueDictionary()

_Optional = TypeVar("_Optional", bound=Tensor | None)


class Arguments(NamedTuple):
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
    keep: bool  # whether the forward pass stores its field
    mode: str | None = None
    per_component: bool = False
    layers_inside: bool = False
    sigma_m: Tensor | None = None
    resistances: Tensor | None = None
    by: str = ""  # with commas
    executor: int | None = None

    def extras(self) -> tuple[str, ...]:
        return tuple(self.by.split(",")) if self.by else ()

    def pool(self) -> Executor | None:
        if self.executor is not None and self.executor not in executors:
            raise RuntimeError("the simulation's executor is gone: keep it for the derivatives")
        return None if self.executor is None else executors[self.executor]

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
            mode=self.mode,
            per_component=self.per_component,
            layers_inside=self.layers_inside,
            sigma_m=self.operand(self.sigma_m),
            resistances=None if self.resistances is None else self.resistances.cpu(),
        )

    def linearization(self) -> wave.Linearization:
        keeping = "storage", "budget", "bf16", "folder", "on_host"
        return wave.Linearization(
            self.problem(),
            by=self.extras(),
            executor=self.pool(),
            **{it: getattr(self, it) for it in keeping},
        )

    def empty_traces(self) -> Tensor:
        check_precision(eps_r=self.eps_r)
        for name in ("sigma", "currents", "mu_r", "sigma_m"):
            if (tensor := getattr(self, name)) is not None and not tensor.is_cpu:
                check_device(**{"eps_r": self.eps_r, name: tensor})
        if self.receivers.ndim != 3 or self.currents.ndim != 3:
            raise ValueError(
                f"receivers has shape {tuple(self.receivers.shape)} and currents "
                f"{tuple(self.currents.shape)}, but they must be [shots, points, axes] and "
                "[shots, sources, nt]"
            )
        return self.eps_r.new_empty((*self.receivers.shape[:2], self.currents.shape[2]))


def _split(components: str) -> Components:
    shots = [shot.split(",") for shot in components.split(";")]
    if len(shots) > 1:
        return shots
    return shots[0] if len(shots[0]) > 1 else components


# An operator can give tensors only, so a forward pass gives a ticket, and its stored field waits
# here for as long as autograd holds that. A backward pass that finds none runs the forward again.
_stored: weakref.WeakKeyDictionary[Any, wave.Linearization] = weakref.WeakKeyDictionary()


def _new_ticket(like: Tensor) -> Tensor:
    return like.new_zeros(1, dtype=torch.uint8)


def _forward_kernel(*inputs: Any) -> tuple[Tensor, Tensor]:
    arguments, ticket = Arguments(*inputs), _new_ticket(inputs[0])
    if not arguments.keep:
        return result_tensor(arguments.problem().run(executor=arguments.pool()).traces), ticket
    linearization = _stored[ticket.untyped_storage()] = arguments.linearization()
    return result_tensor(linearization.traces), ticket


def _gradient_shapes(arguments: Arguments) -> list[Sequence[int]]:
    """A uniform material's gradient is a number, and one that was not asked for is empty."""
    varied: tuple[Any, ...] = arguments[:_VARIED]
    shapes = [() if it is None else it.shape for it in varied]
    given = ALWAYS + arguments.extras()
    return [it if name in given else (0,) for name, it in zip(_NAMES, shapes, strict=True)]


def _empty_gradients(*inputs: Any) -> tuple[Tensor, ...]:
    arguments = Arguments(*inputs)
    return tuple(arguments.eps_r.new_empty(shape) for shape in _gradient_shapes(arguments))


def _as_tensors(found: wave.Gradient, arguments: Arguments) -> tuple[Tensor, ...]:
    def tensor(part: Any, shape: Sequence[int]) -> Tensor:
        if part is None or 0 in shape:
            return arguments.eps_r.new_empty(shape)
        whole = result_tensor(part)
        return whole if shape else result_tensor(_maps.sum(whole.cpu())).to(whole.device)

    return tuple(map(tensor, (getattr(found, it) for it in _NAMES), _gradient_shapes(arguments)))


def _vjp_kernel(weights: Tensor, ticket: Tensor, *inputs: Any) -> tuple[Tensor, ...]:
    arguments, linearization = Arguments(*inputs), _stored.get(ticket.untyped_storage())
    if linearization is None or not set(arguments.extras()) <= set(linearization.by):
        linearization = arguments.linearization()
    return _as_tensors(linearization.vjp(arguments.operand(weights)), arguments)


def _changes(arguments: Arguments, tensors: Sequence[Tensor | None]) -> dict[str, Any]:
    changes = dict(zip(_NAMES, map(arguments.operand, tensors), strict=True))
    return changes | {"executor": arguments.pool()}


def _jvp_kernel(*inputs: Any) -> Tensor:
    arguments = Arguments(*inputs[_VARIED:])
    return result_tensor(arguments.problem().jvp(**_changes(arguments, inputs[:_VARIED])))


def _hvp_kernel(weights: Tensor, *inputs: Any) -> tuple[Tensor, ...]:
    arguments = Arguments(*inputs[_VARIED:])
    changes = _changes(arguments, inputs[:_VARIED])
    found = arguments.problem().hvp(arguments.operand(weights), **changes, by=arguments.extras())
    return _as_tensors(found, arguments)


def fixed(name: str) -> str:
    """The message for a derivative by an argument that has none."""
    varied = "eps_r, sigma, currents, mu_r and the poles' strengths"
    return f"the simulation has derivatives by {varied} only: detach {name}"


def _refuse(message: str) -> NoReturn:
    raise NotImplementedError(message)


def _check_fixed(changed: Sequence[bool]) -> None:
    """`changed` goes with the arguments."""
    for name, is_changed in zip(Arguments._fields[_VARIED:], changed[_VARIED:], strict=False):
        if is_changed:
            _refuse(fixed(name))


def _asking(inputs: Sequence[Any], *needs: Needs) -> Arguments:
    """The arguments, for the gradients that any of `needs` has."""
    by = [name for place, name in enumerate(_NAMES) if any(it[place] for it in needs)]
    return Arguments(*inputs)._replace(by=",".join(it for it in by if it in ON_REQUEST))


def _needed(found: Sequence[Tensor], inputs: Sequence[Any], needs: Needs) -> list[Tensor | None]:
    parts = zip(found, inputs, needs, strict=False)
    return [gradient.to(input_.device) if needed else None for gradient, input_, needed in parts]


def _present(tensors: Gradients) -> list[Tensor | None]:
    return [None if it is None or not it.numel() else it for it in tensors[:_VARIED]]


def _has_any(tensors: Gradients) -> bool:
    return any(it is not None for it in tensors)


def _curvature(weights: Tensor, changes: Gradients, arguments: Arguments) -> Sequence[Tensor]:
    """It is linear in the changes. A derivative by anything else is a third one, which the guards
    refuse if autograd gets to them."""
    message = "the simulation has first and second derivatives only"
    guarded = [
        None if it is None else guard(it, it, message) for it in (weights, *arguments[:_VARIED])
    ]
    return cast(
        Sequence[Tensor], _hvp(guarded[0], *_present(changes), *guarded[1:], *arguments[_VARIED:])
    )


def _forward_backward(weights: Tensor, needs: Needs, ticket: Tensor, *inputs: Any) -> Gradients:
    _check_fixed(needs)
    return _needed(_vjp(weights, ticket, *_asking(inputs, needs)), inputs, needs)


def _forward_tangent(tangents: Gradients, _ticket: Tensor, *inputs: Any) -> Tensor:
    _check_fixed([it is not None for it in tangents])
    return _jvp(*tangents[:_VARIED], *Arguments(*inputs))


def _vjp_backward(
    changes: Gradients, needs: Needs, weights: Tensor, _ticket: Tensor, *inputs: Any
) -> Gradients:
    by_weights = _jvp(*_present(changes), *inputs) if needs[0] else None
    if not any(needs[2:]):
        return [by_weights]
    found = _curvature(weights, changes, _asking(inputs, needs[2:]))
    return [by_weights, None, *_needed(found, inputs, needs[2:])]


def _vjp_tangent(tangents: Gradients, weights: Tensor, ticket: Tensor, *inputs: Any) -> Gradients:
    _check_fixed([it is not None for it in tangents[2:]])
    terms = [] if tangents[0] is None else [_vjp(tangents[0], ticket, *inputs)]
    if _has_any(tangents[2:]):
        terms.append(_curvature(weights, tangents[2:], Arguments(*inputs)))
    return tuple(total(*parts) for parts in zip(*terms, strict=True))


def _jvp_backward(weights: Tensor, needs: Needs, *inputs: Any) -> Gradients:
    changes, inputs = inputs[:_VARIED], inputs[_VARIED:]
    found: list[Tensor | None] = [None] * _VARIED
    if any(needs[:_VARIED]):
        found = _needed(
            _vjp(weights, _new_ticket(weights), *_asking(inputs, needs)), changes, needs
        )
    if any(needs := needs[_VARIED:]):
        found += _needed(_curvature(weights, changes, _asking(inputs, needs)), inputs, needs)
    return found


def _jvp_tangent(tangents: Gradients, *inputs: Any) -> Tensor:
    if _has_any(tangents[_VARIED:]):
        _refuse("the simulation's second derivatives need a reverse pass: use jacfwd(jacrev(f))")
    return _jvp(*tangents[:_VARIED], *inputs[_VARIED:])


def _hvp_backward(changes: Gradients, needs: Needs, weights: Tensor, *inputs: Any) -> Gradients:
    """The Hessian is symmetric. The zeros only take autograd on to the guards."""
    given, arguments = inputs[:_VARIED], _asking(inputs[_VARIED:], needs[1:])
    found = _needed(_hvp(weights, *_present(changes), *arguments), given, needs[1:])
    zeros = [None if it is None else torch.zeros_like(it) for it in (weights, *arguments[:_VARIED])]
    return [zeros[0], *found, *zeros[1:]]


def _hvp_tangent(tangents: Gradients, weights: Tensor, *inputs: Any) -> Gradients:
    return cast(Gradients, _hvp(weights, *_present(tangents[1:]), *inputs[_VARIED:]))


def _forward_batch(size: int, axes: Axes, *inputs: Any) -> Any:
    """Stacking copies the tickets, so nothing is stored for them."""
    return one_by_one(simulate, size, axes, Arguments(*inputs)._replace(keep=False)[: len(inputs)])


def _define_pass(schema: str, **rules: Any) -> Any:
    operator: Any = define(
        schema, batch=lambda size, axes, *inputs: one_by_one(operator, size, axes, inputs), **rules
    )
    return operator


# A copy of `value` that depends on `number`, so that every mode and level of autograd asks.
guard = _define_pass(
    "simulate_guard(Tensor value, Tensor number, str message) -> Tensor",
    kernel=lambda value, *_: value.clone(),
    describe=lambda value, *_: torch.empty_like(value),
    keep=lambda _output, _value, _number, message: (message,),
    backward=lambda weights, needs, message: _refuse(message) if needs[1] else [weights],
    tangent=lambda tangents, message: tangents[0] if tangents[1] is None else _refuse(message),
)
simulate: Any = define(
    f"simulate({_SCHEMA}) -> (Tensor, Tensor)",
    kernel=_forward_kernel,
    describe=lambda *inputs: (Arguments(*inputs).empty_traces(), _new_ticket(inputs[0])),
    keep=lambda output, *inputs: (output[1], *inputs),
    backward=_forward_backward,
    tangent=_forward_tangent,
    batch=_forward_batch,
)
_CHANGES = ", ".join(f"Tensor? d_{name}" for name in _NAMES)
_GRADIENTS = f"({', '.join(['Tensor'] * _VARIED)})"
_vjp = _define_pass(
    f"simulate_backward(Tensor weights, Tensor ticket, {_SCHEMA}) -> {_GRADIENTS}",
    kernel=_vjp_kernel,
    describe=lambda _weights, _ticket, *inputs: _empty_gradients(*inputs),
    backward=_vjp_backward,
    tangent=_vjp_tangent,
    every_output=True,
)
_jvp = _define_pass(
    f"simulate_born({_CHANGES}, {_SCHEMA}) -> Tensor",
    kernel=_jvp_kernel,
    describe=lambda *inputs: Arguments(*inputs[_VARIED:]).empty_traces(),
    backward=_jvp_backward,
    tangent=_jvp_tangent,
)
_hvp = _define_pass(
    f"simulate_hessian(Tensor weights, {_CHANGES}, {_SCHEMA}) -> {_GRADIENTS}",
    kernel=_hvp_kernel,
    describe=lambda _weights, *inputs: _empty_gradients(*inputs[_VARIED:]),
    backward=_hvp_backward,
    tangent=_hvp_tangent,
    every_output=True,
)
