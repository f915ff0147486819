"""How one of our kernels serves an operator's plain, in-place and `out=` forms.

A kernel only fills in results. The first call with a signature also runs the stock kernel, as a
probe: so the errors, types, shapes and strides are PyTorch's own, in whichever release this is.
"""

import inspect
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor

from isobit.torch._repeatable import gaps, native
from isobit.torch._repeatable.native import Layout, Recording, Variable, storage_of, this_thread
from isobit.torch._repeatable.stock import Stock, has_inexact, tensors_in

Function = TypeVar("Function", bound=Callable[..., Any])
INTEGERS = torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64
WIDE_REALS = (*INTEGERS, torch.float32, torch.float64)
REALS = (*WIDE_REALS, torch.float16, torch.bfloat16)
_MOST_LAYOUTS, _MOST_AXES = 1024, 60
_SIGNED_BY_TYPE = Variable, torch.Generator
_Key = torch._C.DispatchKey
_ABOVE_KERNELS = (
    torch._C.DispatchKeySet(_Key.AutocastCPU)
    | torch._C.DispatchKeySet(_Key.AutogradFunctionality)
    | torch._C.DispatchKeySet(_Key.ADInplaceOrView)
)


class NotCovered(Exception):
    """Raised by a kernel, before it has written anything, with the case that it lacks."""


@dataclass(frozen=True)
class Rule:
    kernel: Callable[..., None] | None
    """Takes the result, or a list of several, and then the operator's arguments in order."""
    replays: bool = False
    """The kernel only takes views, allocates and calls the library, whatever the data are."""
    variables: tuple[int, ...] = ()
    """The arguments that it gets as `Variable`, unless they are integers, 0 or 1."""
    elementwise: bool = False
    """A result may be an argument, element for element."""
    exact_types: Collection[Any] = ()
    """The stock kernel is exact if all tensors have these types, and the variables are 1."""
    exact_if: Callable[..., bool] | None = None
    """Or if this holds of the arguments, to which a factory's `out` is added."""
    alone: bool = False
    """But only on one thread."""
    layouts: Callable[..., list[Layout | None] | None] | None = None
    """Those of the results of a call that is plainly valid, which then needs no probe."""
    checks_data: bool = False
    """Every call needs a probe."""
    is_valid: Callable[..., bool] | None = None
    """But for a later one with the same signature, if this holds of its arguments."""
    updates: tuple[int, ...] = ()
    """Arguments that are written, though the schema does not say so."""
    takes_complex: bool = False
    takes_integers: bool = False
    """Otherwise a call with nothing but integers goes to the stock kernel."""
    composite: bool = False
    """It also serves the overloads that have no CPU kernel of their own."""

    def fits(self, argument_count: int) -> bool:
        if self.kernel is None:
            return True
        code = inspect.unwrap(self.kernel).__code__
        most = 99 if code.co_flags & inspect.CO_VARARGS else code.co_argcount
        least = code.co_argcount - len(inspect.unwrap(self.kernel).__defaults__ or ())
        return bool(least <= 1 + argument_count <= most)


RULES: dict[str, list[Rule]] = {}


def override(*names: str, **traits: Any) -> Callable[[Function], Function]:
    """For the overloads of these operators, also in place, that it can be called as."""

    def register(kernel: Function) -> Function:
        for name in names:
            RULES.setdefault(name, []).append(Rule(kernel, **traits))
        return kernel

    return register


def restrict(*names: str, **traits: Any) -> None:
    """These operators are exact in the cases that the traits give, and otherwise not covered."""
    for name in names:
        RULES.setdefault(name, []).append(Rule(None, **traits))


def _signature(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.dtype, value.shape, value.stride()
    if isinstance(value, list):
        return tuple(map(_signature, value))
    if isinstance(value, _SIGNED_BY_TYPE):
        return type(value)
    return type(value), value


def planned(function: Callable[..., None]) -> Callable[..., None]:
    """For the work on each item of an operator's lists, which the front cannot plan. The function
    allocates nothing, and gets its floats as `Variable`."""
    known: dict[Any, Callable[[Sequence[Any]], None]] = {}

    def run(*args: Any) -> None:
        key = tuple([float if type(x) is float else _signature(x) for x in args])
        if replay := known.get(key):
            return replay(args)
        this_thread.recording = recording = Recording(args)
        try:
            function(*(Variable(x, i) if type(x) is float else x for i, x in enumerate(args)))
        finally:
            this_thread.recording = None
        if len(known) >= _MOST_LAYOUTS:
            known.clear()
        if not recording.is_spoiled and len(recording.by_storage) == len([*tensors_in(args)]):
            known[key] = recording.replayer()

    return run


def _is_same_view(a: Tensor, b: Tensor) -> bool:
    return a.data_ptr() == b.data_ptr() and native.layout_of(a) == native.layout_of(b)


def _is_narrower(target: Tensor, inputs: Sequence[Any]) -> bool:
    """Whether the operands promote to 64 bits and the target has fewer. A kernel computes in its
    result's type, but stock rounds only at the end."""
    inexact = [x for x in tensors_in(inputs) if has_inexact([x])]
    deciding = [x for x in inexact if x.dim()] or inexact
    return target.dtype.to_real() != torch.float64 and any(
        x.dtype.to_real() == torch.float64 for x in deciding
    )


class Override:
    """The kernel of one overload."""

    stock: Stock

    def __init__(self, name: str, schema: Any, rule: Rule) -> None:
        self.name, self.rule = name, rule
        arguments = schema.arguments
        self.names = [it.name for it in arguments]
        self.defaults = [it.default_value for it in arguments]
        self.positional = sum(not it.kwarg_only for it in arguments)
        self.input_count = sum(not it.is_out for it in arguments)
        self.tensor_places = [
            index
            for index, it in enumerate(arguments[: self.input_count])
            if str(it.type) == "Tensor"
        ]
        self.result_count = len(schema.returns)
        self.generator = self.names.index("generator") if "generator" in self.names else None
        in_place = name.partition(".")[0].endswith("_") and self.result_count == 1
        self.targets = [0] if in_place else list(range(self.input_count, len(arguments)))
        self.known_layouts: dict[Any, list[Layout | None]] = {}
        self.front = native.Front(
            argument_count=len(arguments),
            variables=sum(1 << index for index in rule.variables),
            exact_types=sum(1 << native.type_code(dtype) for dtype in rule.exact_types),
            alone=rule.alone,
            name=name.encode(),
            count=native.address_of(gaps.counter()),
        )

    def __call__(self, keys: Any, *args: Any, **kwargs: Any) -> Any:
        if this_thread.is_probing:
            return self.stock(keys, args, kwargs)
        values = [*args, *self.defaults[len(args) :]]
        for name, value in kwargs.items():
            values[self.names.index(name)] = value
        outer, this_thread.recording = this_thread.recording, None
        try:
            with torch._C.DisableTorchFunction(), torch._C._ExcludeDispatchKeyGuard(_ABOVE_KERNELS):
                return self._serve(keys, values)
        finally:
            this_thread.recording = outer

    def _call_stock(self, keys: Any, values: list[Any]) -> Any:
        kwargs = dict(zip(self.names[self.positional :], values[self.positional :], strict=True))
        return self.stock(keys, values[: self.positional], kwargs)

    def _leave_to_stock(self, keys: Any, values: list[Any]) -> Any:
        if self.rule.alone:
            with native.one_thread():
                return self._call_stock(keys, values)
        return self._call_stock(keys, values)

    def _serve(self, keys: Any, values: list[Any]) -> Any:
        rule, inputs = self.rule, values[: self.input_count]
        for index in rule.variables:
            if type(inputs[index]) is float and inputs[index] not in (0, 1):
                inputs[index] = Variable(inputs[index], index)
        if self._is_exact(inputs, values):
            self.front.offer(native.STOCK_PLAN)
            return self._leave_to_stock(keys, values)
        if self._is_whole(keys, values):
            return self._leave_to_stock(keys, values)
        try:
            if rule.kernel is None:
                raise NotCovered(f"of {next(tensors_in(values)).dtype}")
            given = [native.layout_of(values[index]) for index in self.targets]
            layouts = self._find_layouts(keys, inputs, values)
            tensors = list(tensors_in(values))
            types = {it.dtype for it in layouts if it} | {it.dtype for it in tensors}
            if not rule.takes_integers and not any(
                it.is_floating_point or it.is_complex for it in types
            ):
                self.front.offer(native.STOCK_PLAN)
                return self._leave_to_stock(keys, values)
            if any(x.dim() > _MOST_AXES for x in tensors):
                raise NotCovered(f"of more than {_MOST_AXES} axes")
            for dtype in types:
                if dtype.is_complex and not rule.takes_complex:
                    raise NotCovered("of complex numbers")
                if (dtype.is_floating_point or dtype.is_complex) and dtype not in native.PRECISIONS:
                    raise NotCovered(f"of {dtype}")
            is_complex = any(it.is_complex for it in types)
            # A plan cannot resize a result, and the probe may have done so already.
            resizes = any(new and old != new for old, new in zip(given, layouts, strict=False))
            plans = not (is_complex or resizes) and self._may_plan(values)
            results = self._compute(inputs, values, layouts, plans)
        except NotCovered as case:
            this_thread.recording = None
            gaps.report(f"{self.name} {case}")
            return self._call_stock(keys, values)
        if count := gaps.counter():
            count(b"torch", self.name.encode(), True, 1)
        return results[0] if self.result_count == 1 else tuple(results) or None

    def _is_exact(self, inputs: list[Any], values: list[Any]) -> bool:
        rule = self.rule
        if rule.exact_if:
            is_factory = not any(isinstance(value, Tensor) for value in inputs)
            if rule.exact_if(*(values if is_factory else inputs)):
                return True
        return (
            bool(rule.exact_types)
            and all(x.dtype in rule.exact_types for x in tensors_in(values))
            and not any(isinstance(value, complex) for value in inputs)
            and all(inputs[index] == 1 for index in rule.variables)
        )

    def _is_whole(self, keys: Any, values: list[Any]) -> bool:
        """Whether stock computes in integers, and only then converts to an inexact `out`. It
        refuses an integer `out` otherwise."""
        inputs, outs = values[: self.input_count], values[self.input_count :]
        if not self.rule.elementwise or len(outs) != 1 or has_inexact(inputs):
            return False
        if not has_inexact(outs) or not any(isinstance(x, Tensor) for x in inputs):
            return False
        try:
            with native.probing():
                self._call_stock(keys, [*inputs, outs[0].new_empty(0, dtype=torch.int64)])
        except RuntimeError:
            return False
        return True

    def _find_layouts(self, keys: Any, inputs: list[Any], values: list[Any]) -> list[Layout | None]:
        if not self.result_count:
            return []
        if self.rule.layouts and not self.targets and (plain := self.rule.layouts(*inputs)):
            return plain
        key = torch.get_default_dtype(), _signature(inputs + values[self.input_count :])
        known, is_valid = self.known_layouts.get(key), self.rule.is_valid
        if known and (not self.rule.checks_data or (is_valid and is_valid(*inputs))):
            return known
        before = [(values[i].numel(), values[i].shape) for i in self.targets]
        layouts = self._probe(keys, values)
        if len(self.known_layouts) >= _MOST_LAYOUTS:
            self.known_layouts.clear()
        # Stock warns each time that it resizes a result which has elements.
        pairs = zip(before, layouts, strict=False)
        if all(not count or (it and it.shape == shape) for (count, shape), it in pairs):
            self.known_layouts[key] = layouts
        return layouts

    def _probe(self, keys: Any, values: list[Any]) -> list[Layout | None]:
        """Runs the stock kernel, and undoes what it did to the arguments and the generator."""
        inputs = list(tensors_in(values[: self.input_count]))
        written = [values[i] for i in (*self.targets, *self.rule.updates) if values[i] is not None]
        storages = {storage_of(x) for x in written} - {0}
        saved = [(x, native.layout_of(x), x.clone()) for x in inputs if storage_of(x) in storages]
        values = list(values)
        if self.generator is not None:
            values[self.generator] = torch.Generator()
        with native.probing():
            results = self._call_stock(keys, values)
        results = results if isinstance(results, tuple) else (results,)
        layouts = [None if it is None else native.layout_of(it) for it in results]
        for x, layout, content in saved:
            if x.shape != layout.shape:
                x.as_strided_(layout.shape, layout.strides)
            repeated = tuple(slice(None if step else 1) for step in layout.strides)
            x[repeated].copy_(content[repeated])
        return layouts

    def _compute(
        self, inputs: list[Any], values: list[Any], layouts: list[Layout | None], plans: bool
    ) -> list[Any]:
        rule = self.rule
        assert rule.kernel
        targets = [values[index] for index in self.targets]
        if not plans:
            inputs = [
                x.resolve_conj().resolve_neg() if isinstance(x, Tensor) else x for x in inputs
            ]
        if storages := {storage_of(target) for target in targets} - {0}:
            inputs = [self._apart(x, targets, storages) for x in inputs]
        for target, layout in zip(targets, layouts, strict=False):
            if layout and target.shape != layout.shape:
                target.resize_(layout.span()).as_strided_(layout.shape, layout.strides)

        if rule.elementwise and targets and _is_narrower(targets[0], inputs):
            wide = torch.complex128 if targets[0].is_complex() else torch.float64
            stage = native.empty(targets[0].shape, wide)
            rule.kernel(stage, *inputs)
            return [targets[0].copy_(stage)]

        this_thread.recording = recording = Recording(values) if plans else None
        results = targets or [layout and native.allocate(layout) for layout in layouts]
        rule.kernel(results[0] if self.result_count == 1 else results, *inputs)
        for target in targets:
            if target.is_conj():  # its memory is what the kernel wrote
                target.copy_(target.conj().clone())
        if recording and (plan := recording.plan(results, self.targets)):
            self.front.offer(plan)
        return results

    def _may_plan(self, values: list[Any]) -> bool:
        if not self.rule.replays or not native.HAS_FRONT:
            return False
        if any(x.is_neg() for x in tensors_in(values)):
            return False
        if not has_inexact(values[: self.input_count]):  # the default type is in no signature
            return False
        # A signature cannot tell a number that stands for a tensor from a tensor of its type.
        operands = [values[index] for index in self.tensor_places]
        if not all(isinstance(x, Tensor) for x in operands):
            return False
        promotes = self.rule.exact_types or (self.rule.elementwise and len(operands) > 1)
        return not promotes or all(x.dim() or x.dtype == torch.float32 for x in operands[:2])

    def _apart(self, x: Any, targets: Sequence[Tensor], storages: set[int]) -> Any:
        if not isinstance(x, Tensor) or storage_of(x) not in storages:
            return x
        return x if self.rule.elementwise and _is_same_view(x, targets[0]) else x.clone()


def guard(stock: Stock, label: str) -> Callable[..., Any]:
    """A kernel that names an operator which is not covered, unless it has only integers."""

    def guarded(keys: Any, *args: Any, **kwargs: Any) -> Any:
        with torch._C.DisableTorchFunction():
            is_named = has_inexact([args, list(kwargs.values())])
            if is_named:
                gaps.report(label)
            results = stock(keys, args, kwargs)
            if not is_named and has_inexact([results]):
                gaps.report(label)
        return results

    return guarded
