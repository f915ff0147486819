"""Makes a kernel into a `torch.library` operator that behaves as PyTorch's own do.

`torch.library.register_autograd` takes no rule for forward mode, and fails under `torch.func.grad`.
An `autograd.Function` around the operator has both, but `torch.compile` refuses one with a `jvp`.
So the derivatives are the operator's kernel for the Autograd key, which every route passes through.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.autograd.function import _SingleLevelFunction

_LIBRARY = torch.library.Library("isobit", "DEF")
_ORDINARY = Tensor, torch.nn.Parameter

Rule = Callable[..., Any]
Gradients = Sequence[Tensor | None]
Needs = Sequence[bool]
Axes = Sequence[Any]  # for each argument, the axis that vmap maps over, or None


def _inputs(_output: Any, *inputs: Any) -> Sequence[Any]:
    return inputs


def define(
    schema: str,
    *,
    kernel: Rule,
    describe: Rule,
    backward: Rule,
    tangent: Rule,
    batch: Rule,
    keep: Rule = _inputs,
    every_output: bool = False,
) -> Any:
    """Registers `torch.ops.isobit.NAME`, and returns it. Only its first output has derivatives,
    or with `every_output` all: `gradient` below, and the result of `tangent`, are then tuples.

    kernel(*inputs): the outputs, from plain tensors. describe(*inputs): checks the inputs, and
        gives empty outputs; it runs before the kernel too.
    keep(output, *inputs): what the next two need; by default the inputs.
    backward(gradient, needs, *kept): the gradients of the leading inputs, of which `needs` says
        which are wanted. tangent(tangents, *kept): the output's; an input's may be `None`.
    batch(size, axes, *inputs): the outputs for a batch, which is their first axis.
    """
    # A kernel may wait for its stream, which the capture of a CUDA graph forbids.
    tags = torch.Tag.pt2_compliant_tag, torch.Tag.cudagraph_unsafe
    name = _LIBRARY.define(schema, tags=tags)
    operator = getattr(torch.ops.isobit, name).default
    derivatives = _derivatives(operator, name, keep, backward, tangent, every_output)

    def run(*inputs: Any) -> Any:
        describe(*inputs)
        return kernel(*map_tensors(lambda it: it.detach() if it.requires_grad else it, inputs))

    def differentiate(*inputs: Any) -> Any:
        if not _has_derivatives(inputs):  # which spares a small call the cost of a Function
            with torch._C._AutoDispatchBelowAutograd():
                return operator(*inputs)
        modes = torch.is_grad_enabled(), forward_ad._is_fwd_grad_enabled()
        with enable_single_level_autograd_function():
            return derivatives.apply(*inputs, modes)

    def vmap(info: Any, axes: Axes, *inputs: Any) -> tuple[Any, int]:
        return batch(info.batch_size, axes, *inputs), 0

    # Beside a graph break, the compiler would otherwise trace into these.
    _LIBRARY.impl(name, torch.compiler.disable(run), "CompositeExplicitAutograd")
    _LIBRARY.impl(name, torch.compiler.disable(differentiate), "Autograd")
    torch.library.register_fake(operator, describe, lib=_LIBRARY)
    torch.library.register_vmap(operator, vmap, lib=_LIBRARY)
    return operator


def is_unobserved(*tensors: Tensor) -> bool:
    """Whether these are ordinary tensors on the CPU, and no derivative, compiler, tracer, mode or
    profiler would see an operator's call on them."""
    if torch.compiler.is_compiling():  # first, so that the compiler reads no further
        return False
    for it in tensors:
        if type(it) not in _ORDINARY or (it.requires_grad and torch.is_grad_enabled()):
            return False
        if torch._C._dispatch_keys(it).raw_repr() not in _ordinary_keys():
            return False
    return not (
        forward_ad._current_level >= 0
        or torch._C._are_functorch_transforms_active()
        or torch._C._len_torch_dispatch_stack()
        or torch._C._is_torch_function_mode_enabled()
        or torch._C._is_tracing()
        or torch.autograd._profiler_enabled()
    )


@functools.cache
def _ordinary_keys() -> tuple[int, ...]:
    """Another device or layout, a negated view or a wrapper each has a dispatch key of its own."""
    key, keys = torch._C.DispatchKey, torch._C.DispatchKeySet
    for_inference = keys(key.CPU) | keys(key.AutocastCPU)
    usual = for_inference | keys(key.AutogradCPU) | keys(key.ADInplaceOrView)
    return usual.raw_repr(), for_inference.raw_repr()


def _has_derivatives(inputs: Sequence[Any]) -> bool:
    """Whether either mode may follow an input."""
    if torch._C._are_functorch_transforms_active():
        return True
    tensors = [it for it in inputs if isinstance(it, Tensor) and it.is_floating_point()]
    if torch.is_grad_enabled() and any(it.requires_grad for it in tensors):
        return True
    return any(forward_ad.unpack_dual(it, level=0).tangent is not None for it in tensors)


def _derivatives(
    operator: Any, name: str, keep: Rule, backward: Rule, tangent: Rule, every_output: bool
) -> Any:
    """A function for one level of `torch.func`. Its last input is the caller's modes: PyTorch turns
    them off around `forward` and `jvp`, but the levels below have to record those calls."""

    def forward(*inputs: Any) -> Any:
        reverse_mode, forward_mode = inputs[-1]
        with (
            torch.set_grad_enabled(reverse_mode),
            forward_ad._set_fwd_grad_enabled(forward_mode),
            torch._C._AutoDispatchBelowAutograd(),
        ):
            return operator(*inputs[:-1])

    def setup_context(ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        kept = keep(output, *inputs[:-1])
        tensors = [it if isinstance(it, Tensor) else None for it in kept]
        ctx.others = [None if isinstance(it, Tensor) else it for it in kept]
        ctx.more_outputs = len(output) - 1 if isinstance(output, tuple) and not every_output else 0
        ctx.save_for_backward(*tensors)
        ctx.save_for_forward(*tensors)
        ctx.set_materialize_grads(False)

    def restored(ctx: Any) -> list[Any]:
        pairs = zip(ctx.saved_tensors, ctx.others, strict=True)
        return [other if tensor is None else tensor for tensor, other in pairs]

    def vjp(ctx: Any, *gradients: Tensor | None) -> tuple[Tensor | None, ...]:
        needs, gradient = ctx.needs_input_grad, gradients if every_output else gradients[0]
        found = () if gradient is None else backward(gradient, needs, *restored(ctx))
        return (*found, *[None] * (len(needs) - len(found)))

    def jvp(ctx: Any, *tangents: Tensor | None) -> Any:
        with forward_ad._set_fwd_grad_enabled(True):
            primals = map_tensors(lambda it: forward_ad.unpack_dual(it, level=0)[0], restored(ctx))
            found = tangent(tangents, *primals)
        return (found, *[None] * ctx.more_outputs) if ctx.more_outputs else found

    methods = {
        "forward": staticmethod(forward),
        "setup_context": staticmethod(setup_context),
        "backward": staticmethod(vjp),
        "jvp": staticmethod(jvp),
    }
    return type(f"Isobit{name.title().replace('_', '')}", (_SingleLevelFunction,), methods)


def map_tensors(function: Callable[[Tensor], Any], values: Sequence[Any]) -> list[Any]:
    return [function(it) if isinstance(it, Tensor) else it for it in values]


def total(*terms: Tensor | None) -> Tensor:
    """The sum, in order, of the terms that are present."""
    first, *others = (term for term in terms if term is not None)
    return sum(others, first)


def batch_first(size: int, axes: Axes, inputs: Sequence[Any]) -> list[Any]:
    """Views in which every tensor has the batch as its first axis."""
    moved = list(inputs)
    for place, (it, axis) in enumerate(zip(inputs, axes, strict=True)):
        if isinstance(it, Tensor):
            moved[place] = it.expand(size, *it.shape) if axis is None else it.movedim(axis, 0)
    return moved


def one_by_one(operator: Any, size: int, axes: Axes, inputs: Sequence[Any]) -> Any:
    """The rule for a batch that the kernel cannot take at once."""
    pairs = list(zip(inputs, axes, strict=True))
    results = [
        operator(*(it.select(axis, i) if isinstance(axis, int) else it for it, axis in pairs))
        for i in range(size)
    ]
    if results and isinstance(results[0], tuple):
        return tuple(map(torch.stack, zip(*results, strict=True)))
    return torch.stack(results)
