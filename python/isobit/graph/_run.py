"""Runs a graph, through the interpreter or as a plan."""

import ctypes
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from isobit._abi.graph import Binding, PlanInfo
from isobit._arrays import converted
from isobit._settings import long_call
from isobit.graph._record import Graph, Parameter, Value, text_from
from isobit.native import get_function, release_with


class Outputs:
    """What a run returns, followed by the parameters that it writes."""

    def __init__(
        self, graph: Graph, outputs: Value | Sequence[Value], updates: Mapping[Parameter, Value]
    ) -> None:
        self.graph, self.single = graph, isinstance(outputs, Value)
        self.returned = [
            graph._own(it) for it in ([outputs] if isinstance(outputs, Value) else outputs)
        ]
        bindings = [Binding(it._number) for it in self.returned]
        for parameter, given in updates.items():
            if not isinstance(graph._own(parameter), Parameter):
                raise TypeError(f"only a parameter can be updated, not {parameter}")
            update = graph._own(given)
            if update.shape != parameter.shape:
                raise ValueError(f"{parameter} cannot take an update of the shape {update.shape}")
            bindings.append(Binding(update._number, parameter.array.ctypes.data))
        self.bindings = (Binding * len(bindings))(*bindings)
        # The library writes an output at the end only if the run also reads that memory.
        self.unread: dict[int, Parameter] = {}

    def run(self, function: str, handle: ctypes.c_void_p, inputs: dict[str, Any]) -> Any:
        arrays, given = [], (Binding * len(inputs))()
        for binding, (name, value) in zip(given, inputs.items(), strict=True):
            if name not in self.graph._inputs:
                raise TypeError(f"the graph has no input {name!r}, only {list(self.graph._inputs)}")
            binding.value, shape, dtype = self.graph._inputs[name]
            arrays.append(converted(value, dtype, name))
            if arrays[-1].shape != shape:
                raise ValueError(f"{name} needs the shape {shape}, not {arrays[-1].shape}")
            binding.data = arrays[-1].ctypes.data
        results = [np.empty(it.shape, self.graph.dtype) for it in self.returned]
        wanted = type(self.bindings).from_buffer_copy(self.bindings)
        for i, result in enumerate(results):
            wanted[i].data = result.ctypes.data
        late = {i: np.empty_like(parameter.array) for i, parameter in self.unread.items()}
        for i, array in late.items():
            wanted[i].data = array.ctypes.data
        long_call(function, handle, given, len(given), wanted, len(wanted))
        for i, array in late.items():
            self.unread[i].array = array
        return results[0] if self.single else results


class Plan:
    """Compiled outputs. Call it with the inputs by name; print it for what was elected, and why."""

    def __init__(
        self, graph: Graph, outputs: Value | Sequence[Value], updates: Mapping[Parameter, Value]
    ) -> None:
        self._outputs, self._handle = Outputs(graph, outputs, updates), ctypes.c_void_p()
        numbers = [binding.value for binding in self._outputs.bindings]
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
        read, places = set(self._arguments), enumerate(updates, len(self._outputs.returned))
        self._outputs.unread = {i: it for i, it in places if it._number not in read}

    def __call__(self, /, **inputs: Any) -> Any:
        return self._outputs.run("isobit_plan_run", self._handle, inputs)

    def __str__(self) -> str:
        return text_from("isobit_plan_print", self._handle).rstrip("\n")

    def __reduce__(self) -> NoReturn:
        raise TypeError("a plan cannot be pickled or copied: compile it again")

    def stablehlo(self) -> str:
        """A module for XLA. It takes `arguments`, and returns the outputs, then the updates."""
        return text_from("isobit_plan_emit_stablehlo", self._handle)

    def arguments(self, /, **inputs: Any) -> list[Any]:
        """The inputs and the current parameters that the module takes, in its order."""
        graph = self._outputs.graph
        arrays = dict(graph._parameters)
        for name, (number, _, dtype) in graph._inputs.items():
            if number in self._arguments and name not in inputs:
                raise ValueError(f"input {name!r} was not given")
            if name in inputs:
                arrays[number] = converted(inputs[name], dtype, name)
        return [arrays[number].copy() for number in self._arguments]
