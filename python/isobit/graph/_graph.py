"""Graphs, the values that their nodes stand for, and their plans. Each refers to the others."""

import ctypes
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from numbers import Number
from typing import (
    TYPE_CHECKING,
    Any,
    Generic,
    NoReturn,
    SupportsIndex,
    TypeAlias,
    TypeVar,
    cast,
    overload,
)

import numpy as np
from numpy.typing import DTypeLike

from isobit._abi.graph import MAX_RANK, NodeArgs, PlanInfo, ValueInfo
from isobit._arrays import INDEX, converted, precision_of, real_dtype, whole_numbers
from isobit._library import get_function, release_with
from isobit._settings import long_call
from isobit._types import ArrayLike, DType, HostArray, Reals, Shape
from isobit.graph._bindings import Bindings, Slot, Update
from isobit.graph._indexing import Index, select
from isobit.graph._operations import operations

Sizes: TypeAlias = SupportsIndex | Iterable[SupportsIndex]
Operand: TypeAlias = "Value | ArrayLike"

# What a plan returns: an array, or a list of them.
if TYPE_CHECKING:
    import typing_extensions

    _Results = typing_extensions.TypeVar("_Results", default=Any)
else:
    _Results = TypeVar("_Results")

_NO_ELEMENTS = "a graph's value has no elements until the graph runs"


def _text_from(function: str, handle: ctypes.c_void_p) -> str:
    length = ctypes.c_int64()
    get_function(function)(handle, None, 0, length)
    text = ctypes.create_string_buffer(length.value + 1)
    get_function(function)(handle, text, len(text), length)
    return text.value.decode(errors="replace")


def _per_axis(values: object, name: str) -> Shape:
    numbers = whole_numbers(values, name)
    if len(numbers) > MAX_RANK:
        raise ValueError(f"{name} is {values}, but an array has at most {MAX_RANK} axes")
    return numbers


def _operator(op: str, swapped: bool = False) -> Callable[["Value", Operand], "Value"]:
    def apply(self: "Value", other: Operand) -> "Value":
        return self.graph._add(op, *((other, self) if swapped else (self, other)))

    return apply


class Value:
    """An array that a graph computes. Numbers and arrays that meet one become constants."""

    __array_ufunc__ = None  # so that NumPy's operators leave it to ours

    def __init__(self, graph: "Graph", number: int, dtype: DType) -> None:
        info = ValueInfo()
        get_function("isobit_graph_get_value")(graph._handle, number, info)
        self.graph, self.dtype, self._number = graph, dtype, number
        self.shape: Shape = tuple(info.shape[: info.rank])

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __pow__, __rpow__ = _operator("pow"), _operator("pow", True)
    __matmul__, __rmatmul__ = _operator("matmul"), _operator("matmul", True)

    def __neg__(self) -> "Value":
        return self.graph._add("negate", self)

    def __repr__(self) -> str:
        return f"<isobit.graph.Value %{self._number}: {self.shape} {self.dtype}>"

    def __bool__(self) -> NoReturn:
        raise TypeError(_NO_ELEMENTS)

    def __contains__(self, _: object) -> NoReturn:
        raise TypeError(_NO_ELEMENTS)

    def __iter__(self) -> Iterator["Value"]:
        if not self.ndim:
            raise TypeError("a scalar has no axis to iterate over")
        return (self[i] for i in range(self.shape[0]))

    __hash__ = object.__hash__

    def __eq__(self, other: object) -> "Value":  # type: ignore[override]
        return self._compare(other, equal=True)

    def __ne__(self, other: object) -> "Value":  # type: ignore[override]
        return self._compare(other, equal=False)

    def _compare(self, other: object, *, equal: bool) -> "Value":
        if isinstance(other, Value):
            return _Comparison(self, other, equal=equal)
        if isinstance(other, Number | list | tuple | range) or hasattr(other, "__array__"):
            return self._compared(other, equal=equal)
        return NotImplemented  # type: ignore[no-any-return]

    def _compared(self, other: Any, *, equal: bool) -> "Value":
        same = self.graph._add("equal", self, other)
        return same if equal else 1 - same

    @property
    def _slot(self) -> Slot:
        return Slot(self._number, self.shape, self.dtype)

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def T(self) -> "Value":
        """The value with its axes reversed."""
        return self.permute(*reversed(range(self.ndim)))

    def reshape(self, *shape: Sizes) -> "Value":
        """The value in another shape, as NumPy's: one size may be -1."""
        sizes = list(_per_axis(shape[0] if len(shape) == 1 else shape, "shape"))
        if sizes.count(-1) == 1 and (rest := -math.prod(sizes)) > 0:
            sizes[sizes.index(-1)] = self.size // rest
        return self.graph._add("reshape", self, shape=sizes)

    def permute(self, *axes: Sizes) -> "Value":
        """The value with its axes in this order, as `numpy.transpose`."""
        return self.graph._add("permute", self, axes=axes[0] if len(axes) == 1 else axes)

    def broadcast_to(self, shape: Sizes) -> "Value":
        """The value repeated to this shape, as `numpy.broadcast_to`."""
        return self.graph._add("broadcast", self, shape=shape)

    def _reduce(self, op: str, axis: Sizes | None, keepdims: bool) -> "Value":
        return self.graph._add(
            op, self, axes=range(self.ndim) if axis is None else axis, keep_axes=keepdims
        )

    def sum(self, axis: Sizes | None = None, *, keepdims: bool = False) -> "Value":
        """The sum over some axes, or all, in the order of `isobit.sum`."""
        return self._reduce("sum", axis, keepdims)

    def max(self, axis: Sizes | None = None, *, keepdims: bool = False) -> "Value":
        """The maximum over some axes, or all. Elements that tie share its gradient equally."""
        return self._reduce("max", axis, keepdims)

    def mean(self, axis: Sizes | None = None, *, keepdims: bool = False) -> "Value":
        """The sum, divided by the number of its terms."""
        total = self.sum(axis, keepdims=keepdims)
        axes = range(self.ndim) if axis is None else _per_axis(axis, "axis")
        return total / math.prod(self.shape[it] for it in axes)

    def __getitem__(self, index: Index) -> "Value":
        """NumPy's basic indexing: integers, slices, `None` and `...`. For arrays, use `gather`."""
        ranges, shape = select(self.shape, index)
        if ranges == [range(size) for size in self.shape]:
            return self.reshape(shape)
        return self.graph._add(
            "slice",
            self,
            shape=[len(it) for it in ranges],
            begin=[it.start for it in ranges],
            step=[it.step if len(it) > 1 else 1 for it in ranges],
        ).reshape(shape)


class _Comparison(Value):
    """`a == b` or `a != b` for two values. Lists ask the same question of their members, so it is
    recorded only once it is used as an array, and its truth says whether they are one object."""

    def __init__(self, a: Value, b: Value, *, equal: bool) -> None:
        self.graph, self.dtype = a.graph, a.graph.dtype
        self._operands, self._equal = (a, b), equal

    def __getattr__(self, name: str) -> Any:
        if name not in ("_number", "shape"):
            raise AttributeError(f"a graph's value has no attribute {name!r}")
        a, b = self._operands
        recorded = a._compared(b, equal=self._equal)
        self._number, self.shape = recorded._number, recorded.shape
        return getattr(recorded, name)

    def __bool__(self) -> bool:  # type: ignore[override]
        a, b = self._operands
        return (a is b) == self._equal

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise TypeError(_NO_ELEMENTS)


class Parameter(Value):
    """A value that each run reads from `array`. Change that in place, or by a plan's updates."""

    _array: Reals

    @property
    def array(self) -> Reals:
        """The current values, as a writable view. Assigning to it copies into them."""
        return self._array.view()

    @array.setter
    def array(self, values: ArrayLike) -> None:
        self._array[...] = converted(values, self.dtype, "array")


class Graph:
    """Records array operations in float32 or float64. Print it for a listing."""

    def __init__(self, dtype: DTypeLike = np.float32) -> None:
        self.dtype = real_dtype(dtype, "graph")
        self._handle = ctypes.c_void_p()
        get_function("isobit_graph_create")(precision_of(self.dtype), self._handle)
        release_with(self, "isobit_graph_free", self._handle)
        # By number, and without the Value objects, which would keep the graph in a cycle.
        self._inputs: dict[str, Slot] = {}
        self._parameters: dict[int, Reals] = {}

    def __str__(self) -> str:
        return _text_from("isobit_graph_print", self._handle).rstrip("\n")

    def __reduce__(self) -> NoReturn:
        raise TypeError("a graph cannot be pickled or copied: record it again")

    def _own(self, operand: Operand) -> Value:
        if not isinstance(operand, Value):
            return self.constant(operand)
        if operand.graph is not self:
            raise ValueError(f"{operand} belongs to another graph")
        return operand

    def _record(self, op: str, operands: Sequence[Operand], fields: dict[str, Any]) -> int:
        for name, count in (("shape", "rank"), ("axes", "axis_count"), ("begin", ""), ("step", "")):
            if name in fields:
                fields[name] = _per_axis(fields[name], name)
                fields |= {count: len(fields[name])} if count else {}
        if (name := fields.pop("name", None)) is not None:
            if not isinstance(name, str):
                raise TypeError(f"name must be a string, not {type(name).__name__}")
            fields["name"] = name.replace("\0", "\1").encode()  # which the library refuses
        numbers = tuple(self._own(operand)._number for operand in operands)
        value = ctypes.c_int64()
        get_function("isobit_graph_add")(
            self._handle, NodeArgs(op=operations()[op].number, operands=numbers, **fields), value
        )
        return value.value

    def _add(self, op: str, *operands: Operand, **fields: object) -> Value:
        dtype = INDEX if op in ("index_input", "index_constant") else self.dtype
        return Value(self, self._record(op, operands, fields), dtype)

    def input(self, name: str, shape: Sizes, *, indices: bool = False) -> Value:
        """A value that each run is given by this name: numbers, or `indices` to gather by."""
        if name is None or name in self._inputs:
            raise ValueError(f"an input needs a name of its own, not {name!r}")
        value = self._add("index_input" if indices else "input", name=name, shape=shape)
        self._inputs[name] = value._slot
        return value

    def parameter(self, name: str, values: ArrayLike) -> Parameter:
        """A value that starts as a copy of `values`, and may change between runs."""
        array = converted(values, self.dtype, "values").copy()
        number = self._record(
            "parameter", (), {"name": name, "shape": array.shape, "data": array.ctypes.data}
        )
        parameter = Parameter(self, number, self.dtype)
        parameter._array = self._parameters[number] = array
        return parameter

    def constant(
        self, values: ArrayLike, name: str | None = None, *, indices: bool = False
    ) -> Value:
        """A copy of `values` that never changes, so that a plan can pack or fold it."""
        array = converted(values, INDEX if indices else self.dtype, "a constant")
        return self._add(
            "index_constant" if indices else "constant",
            name=name,
            shape=array.shape,
            data=array.ctypes.data,
        )

    def gradients(
        self, output: Value, values: Sequence[Value], seed: "Operand | None" = None
    ) -> list[Value]:
        """Records the gradient of a one-element `output`, or of `(output * seed).sum()`, for each
        of `values`."""
        if isinstance(values, Value):
            raise TypeError("values must be a sequence: put a single one in a list")
        numbers = (ctypes.c_int64 * len(values))(*(self._own(it)._number for it in values))
        first = self._own(output)._number, 0 if seed is None else self._own(seed)._number
        get_function("isobit_graph_gradients")(self._handle, *first, numbers, len(values), numbers)
        return [Value(self, number, self.dtype) for number in numbers]

    def _slots(self, outputs: Value | Sequence[Value]) -> list[Slot]:
        return [
            self._own(it)._slot for it in ([outputs] if isinstance(outputs, Value) else outputs)
        ]

    @overload
    def evaluate(self, outputs: Value, /, **inputs: ArrayLike) -> Reals: ...

    @overload
    def evaluate(self, outputs: Sequence[Value], /, **inputs: ArrayLike) -> list[Reals]: ...

    def evaluate(
        self, outputs: Value | Sequence[Value], /, **inputs: ArrayLike
    ) -> Reals | list[Reals]:
        """Runs the interpreter, which defines the results: an array for each output."""
        bindings = Bindings(self._inputs, self._slots(outputs))
        results = bindings.run("isobit_graph_evaluate", self._handle, inputs)
        return results[0] if isinstance(outputs, Value) else results

    @overload
    def compile(
        self, outputs: Value, updates: Mapping[Parameter, Value] | None = None
    ) -> "Plan[Reals]": ...

    @overload
    def compile(
        self, outputs: Sequence[Value], updates: Mapping[Parameter, Value] | None = None
    ) -> "Plan[list[Reals]]": ...

    def compile(
        self, outputs: Value | Sequence[Value], updates: Mapping[Parameter, Value] | None = None
    ) -> "Plan[Reals] | Plan[list[Reals]]":
        """A plan for these outputs. Each run of it also sets the parameters in `updates`, all at
        once, from the values that they had before."""
        return Plan(self, outputs, updates or {})

    def _update(self, parameter: Parameter, given: Operand) -> Update:
        if not isinstance(self._own(parameter), Parameter):
            raise TypeError(f"only a parameter can be updated, not {parameter}")
        value, array = self._own(given), parameter.array
        if value.shape != parameter.shape:
            raise ValueError(f"{parameter} cannot take an update of the shape {value.shape}")
        return Update(value._number, parameter._number, array, array.ctypes.data)


class Plan(Generic[_Results]):
    """Compiled outputs. Call it with the inputs by name; print it for what was fused, and why."""

    def __init__(
        self, graph: Graph, outputs: Value | Sequence[Value], updates: Mapping[Parameter, Value]
    ) -> None:
        self._graph, self._single = graph, isinstance(outputs, Value)
        results, written = graph._slots(outputs), [graph._update(*it) for it in updates.items()]
        numbers = [it.number for it in results] + [it.number for it in written]
        self._handle = ctypes.c_void_p()
        long_call(
            "isobit_plan_create",
            graph._handle,
            (ctypes.c_int64 * len(numbers))(*numbers),
            len(numbers),
            self._handle,
        )
        release_with(self, "isobit_plan_free", self._handle)
        info = PlanInfo()
        get_function("isobit_plan_get_info")(self._handle, info)
        self.node_count: int = info.node_count
        self.step_count: int = info.step_count
        self.buffer_bytes: int = info.buffer_bytes
        self._arguments: list[int] = info.arguments[: info.argument_count]
        self._bindings = Bindings(graph._inputs, results, written, set(self._arguments))

    def __call__(self, /, **inputs: ArrayLike) -> _Results:
        results = self._bindings.run("isobit_plan_run", self._handle, inputs)
        return cast("_Results", results[0] if self._single else results)

    def __str__(self) -> str:
        return _text_from("isobit_plan_print", self._handle).rstrip("\n")

    def __reduce__(self) -> NoReturn:
        raise TypeError("a plan cannot be pickled or copied: compile it again")

    def stablehlo(self) -> str:
        """A module for XLA. It takes `arguments`, and returns the outputs, then the updates."""
        return _text_from("isobit_plan_emit_stablehlo", self._handle)

    def arguments(self, /, **inputs: ArrayLike) -> list[HostArray]:
        """The inputs and the current parameters that the module takes, in its order."""
        arrays: dict[int, HostArray] = dict(self._graph._parameters)
        for name, (number, _, dtype) in self._graph._inputs.items():
            if number in self._arguments and name not in inputs:
                raise ValueError(f"input {name!r} was not given")
            if name in inputs:
                arrays[number] = converted(inputs[name], dtype, name)
        return [arrays[number].copy() for number in self._arguments]
