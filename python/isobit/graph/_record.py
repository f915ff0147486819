"""Graphs, and the values that their nodes stand for."""

import ctypes
import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from numbers import Number
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from isobit._abi.graph import MAX_RANK, NodeArgs, Op, ValueInfo
from isobit._arrays import INDEX, converted, precision_of, real_dtype, whole_numbers
from isobit.native import get_function, release_with

if TYPE_CHECKING:
    from isobit.graph._run import Plan

Shape = int | Sequence[int]

_NO_ELEMENTS = "a graph's value has no elements until the graph runs"


def text_from(function: str, handle: ctypes.c_void_p) -> str:
    length = ctypes.c_int64()
    get_function(function)(handle, None, 0, length)
    text = ctypes.create_string_buffer(length.value + 1)
    get_function(function)(handle, text, len(text), length)
    return text.value.decode(errors="replace")


def per_axis(values: Any, name: str) -> tuple[int, ...]:
    numbers = whole_numbers(values, name)
    if len(numbers) > MAX_RANK:
        raise ValueError(f"{name} is {values}, but an array has at most {MAX_RANK} axes")
    return numbers


def _operator(op: Op, swapped: bool = False) -> Callable[["Value", Any], "Value"]:
    def apply(self: "Value", other: Any) -> "Value":
        return self.graph._add(op, *((other, self) if swapped else (self, other)))

    return apply


class Value:
    """An array that a graph computes. Numbers and arrays that meet one become constants."""

    __array_ufunc__ = None  # so that NumPy's operators leave it to ours

    def __init__(self, graph: "Graph", number: int, dtype: np.dtype[Any]) -> None:
        info = ValueInfo()
        get_function("isobit_graph_get_value")(graph._handle, number, info)
        self.graph, self.dtype, self._number = graph, dtype, number
        self.shape: tuple[int, ...] = tuple(info.shape[: info.rank])

    __add__, __radd__ = _operator(Op.ADD), _operator(Op.ADD, True)
    __sub__, __rsub__ = _operator(Op.SUBTRACT), _operator(Op.SUBTRACT, True)
    __mul__, __rmul__ = _operator(Op.MULTIPLY), _operator(Op.MULTIPLY, True)
    __truediv__, __rtruediv__ = _operator(Op.DIVIDE), _operator(Op.DIVIDE, True)
    __pow__, __rpow__ = _operator(Op.POW), _operator(Op.POW, True)
    __matmul__, __rmatmul__ = _operator(Op.MATMUL), _operator(Op.MATMUL, True)

    def __neg__(self) -> "Value":
        return self.graph._add(Op.NEGATE, self)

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

    def _compared(self, other: object, *, equal: bool) -> "Value":
        same = self.graph._add(Op.EQUAL, self, other)
        return same if equal else 1 - same

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def T(self) -> "Value":
        return self.permute(*reversed(range(self.ndim)))

    def reshape(self, *shape: Any) -> "Value":
        """As NumPy's: one size may be -1."""
        sizes = list(per_axis(shape[0] if len(shape) == 1 else shape, "shape"))
        if sizes.count(-1) == 1 and (rest := -math.prod(sizes)) > 0:
            sizes[sizes.index(-1)] = self.size // rest
        return self.graph._add(Op.RESHAPE, self, shape=sizes)

    def permute(self, *axes: Any) -> "Value":
        return self.graph._add(Op.PERMUTE, self, axes=axes[0] if len(axes) == 1 else axes)

    def broadcast_to(self, shape: Shape) -> "Value":
        return self.graph._add(Op.BROADCAST, self, shape=shape)

    def _reduce(self, op: Op, axis: Shape | None, keepdims: bool) -> "Value":
        return self.graph._add(
            op, self, axes=range(self.ndim) if axis is None else axis, keep_axes=keepdims
        )

    def sum(self, axis: Shape | None = None, *, keepdims: bool = False) -> "Value":
        return self._reduce(Op.SUM, axis, keepdims)

    def max(self, axis: Shape | None = None, *, keepdims: bool = False) -> "Value":
        return self._reduce(Op.MAX, axis, keepdims)

    def mean(self, axis: Shape | None = None, *, keepdims: bool = False) -> "Value":
        """The sum, divided by the number of its terms."""
        total = self.sum(axis, keepdims=keepdims)
        axes = range(self.ndim) if axis is None else per_axis(axis, "axis")
        return total / math.prod(self.shape[it] for it in axes)

    def __getitem__(self, index: Any) -> "Value":
        """NumPy's basic indexing: integers, slices, `None` and `...`. For arrays, use `gather`."""
        parts = list(index) if isinstance(index, tuple) else [index]
        missing = self.ndim - sum(part is not None and part is not ... for part in parts)
        ellipses = [i for i, part in enumerate(parts) if part is ...] or [len(parts)]
        if any(isinstance(part, bool) for part in parts):
            raise IndexError("a graph's value cannot be indexed by a boolean")
        if missing < 0 or len(ellipses) > 1:
            raise IndexError(f"too many indices for the shape {self.shape}")
        parts[ellipses[0] : ellipses[0] + 1] = [slice(None)] * missing
        ranges: list[range] = []
        shape = []
        for part in parts:
            if part is None:
                shape.append(1)
            elif isinstance(part, slice):
                ranges.append(range(self.shape[len(ranges)])[part])
                shape.append(len(ranges[-1]))
            else:
                place = range(self.shape[len(ranges)])[operator.index(part)]
                ranges.append(range(place, place + 1))
        if ranges == [range(size) for size in self.shape]:
            return self.reshape(shape)
        return self.graph._add(
            Op.SLICE,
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

    _array: NDArray[Any]

    @property
    def array(self) -> NDArray[Any]:
        return self._array.view()

    @array.setter
    def array(self, values: Any) -> None:
        self._array[...] = converted(values, self.dtype, "array")


class Graph:
    """Records array operations in float32 or float64. Print it for a listing."""

    def __init__(self, dtype: Any = np.float32) -> None:
        self.dtype = real_dtype(dtype, "graph")
        self._handle = ctypes.c_void_p()
        get_function("isobit_graph_create")(precision_of(self.dtype), self._handle)
        release_with(self, "isobit_graph_free", self._handle)
        # By number, and without the Value objects, which would keep the graph in a cycle.
        self._inputs: dict[str, tuple[int, tuple[int, ...], np.dtype[Any]]] = {}
        self._parameters: dict[int, NDArray[Any]] = {}

    def __str__(self) -> str:
        return text_from("isobit_graph_print", self._handle).rstrip("\n")

    def __reduce__(self) -> NoReturn:
        raise TypeError("a graph cannot be pickled or copied: record it again")

    def _own(self, operand: Any) -> Value:
        if not isinstance(operand, Value):
            return self.constant(operand)
        if operand.graph is not self:
            raise ValueError(f"{operand} belongs to another graph")
        return operand

    def _record(self, op: Op, operands: Sequence[Any], fields: dict[str, Any]) -> int:
        for name, count in (("shape", "rank"), ("axes", "axis_count"), ("begin", ""), ("step", "")):
            if name in fields:
                fields[name] = per_axis(fields[name], name)
                fields |= {count: len(fields[name])} if count else {}
        if (name := fields.pop("name", None)) is not None:
            if not isinstance(name, str):
                raise TypeError(f"name must be a string, not {type(name).__name__}")
            fields["name"] = name.replace("\0", "\1").encode()  # which the library refuses
        numbers = tuple(self._own(operand)._number for operand in operands)
        value = ctypes.c_int64()
        get_function("isobit_graph_add")(
            self._handle, NodeArgs(op=op, operands=numbers, **fields), value
        )
        return value.value

    def _add(self, op: Op, *operands: Any, **fields: Any) -> Value:
        dtype = INDEX if op in (Op.INDEX_INPUT, Op.INDEX_CONSTANT) else self.dtype
        return Value(self, self._record(op, operands, fields), dtype)

    def input(self, name: str, shape: Shape, *, indices: bool = False) -> Value:
        """A value that each run is given by this name: numbers, or `indices` to gather by."""
        if name is None or name in self._inputs:
            raise ValueError(f"an input needs a name of its own, not {name!r}")
        value = self._add(Op.INDEX_INPUT if indices else Op.INPUT, name=name, shape=shape)
        self._inputs[name] = value._number, value.shape, value.dtype
        return value

    def parameter(self, name: str, values: Any) -> Parameter:
        """A value that starts as a copy of `values`, and may change between runs."""
        array = converted(values, self.dtype, "values").copy()
        number = self._record(
            Op.PARAMETER, (), {"name": name, "shape": array.shape, "data": array.ctypes.data}
        )
        parameter = Parameter(self, number, self.dtype)
        parameter._array = self._parameters[number] = array
        return parameter

    def constant(self, values: Any, name: str | None = None, *, indices: bool = False) -> Value:
        """A copy of `values` that never changes, so that a plan can pack or fold it."""
        array = converted(values, INDEX if indices else self.dtype, "a constant")
        return self._add(
            Op.INDEX_CONSTANT if indices else Op.CONSTANT,
            name=name,
            shape=array.shape,
            data=array.ctypes.data,
        )

    def gradients(self, output: Value, values: Sequence[Value], seed: Any = None) -> list[Value]:
        """Records the gradient of a one-element `output`, or of `(output * seed).sum()`, for each
        of `values`."""
        if isinstance(values, Value):
            raise TypeError("values must be a sequence: put a single one in a list")
        numbers = (ctypes.c_int64 * len(values))(*(self._own(it)._number for it in values))
        first = self._own(output)._number, 0 if seed is None else self._own(seed)._number
        get_function("isobit_graph_gradients")(self._handle, *first, numbers, len(values), numbers)
        return [Value(self, number, self.dtype) for number in numbers]

    def evaluate(self, outputs: Value | Sequence[Value], /, **inputs: Any) -> Any:
        """Runs the interpreter, which defines the results: an array for each output."""
        from isobit.graph._run import Outputs

        return Outputs(self, outputs, {}).run("isobit_graph_evaluate", self._handle, inputs)

    def compile(
        self, outputs: Value | Sequence[Value], updates: Mapping[Parameter, Value] | None = None
    ) -> "Plan":
        """A plan for these outputs. Each run of it also sets the parameters in `updates`, all at
        once, from the values that they had before."""
        from isobit.graph._run import Plan

        return Plan(self, outputs, updates or {})
