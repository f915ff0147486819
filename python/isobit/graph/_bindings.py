"""Hands arrays to a run, of the interpreter or of a plan. Values are known by their numbers."""

import ctypes
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from isobit._abi.graph import Binding
from isobit._arrays import converted
from isobit._settings import long_call
from isobit._types import ArrayLike, DType, HostArray, Shape


class Slot(NamedTuple):
    """A value that a run is given, or returns."""

    number: int
    shape: Shape
    dtype: DType


class Update(NamedTuple):
    """The value that a run writes to a parameter's array."""

    number: int
    parameter: int
    array: HostArray
    address: int


@dataclass(frozen=True)
class Bindings:
    inputs: Mapping[str, Slot]
    results: Sequence[Slot]
    updates: Sequence[Update] = ()
    read: Container[int] = ()  # the parameters that the run reads

    def run(
        self, function: str, handle: ctypes.c_void_p, inputs: Mapping[str, ArrayLike]
    ) -> list[HostArray]:
        arrays, given = [], (Binding * len(inputs))()
        for binding, (name, value) in zip(given, inputs.items(), strict=True):
            if name not in self.inputs:
                raise TypeError(f"the graph has no input {name!r}, only {list(self.inputs)}")
            binding.value, shape, dtype = self.inputs[name]
            arrays.append(converted(value, dtype, name))
            if arrays[-1].shape != shape:
                raise ValueError(f"{name} needs the shape {shape}, not {arrays[-1].shape}")
            binding.data = arrays[-1].ctypes.data
        results = [np.empty(it.shape, it.dtype) for it in self.results]
        wanted = [
            Binding(it.number, array.ctypes.data)
            for it, array in zip(self.results, results, strict=True)
        ]
        # The library puts off writing an output only if the run also reads that memory.
        late = []
        for update in self.updates:
            if update.parameter in self.read:
                wanted.append(Binding(update.number, update.address))
            else:
                late.append((update.array, np.empty_like(update.array)))
                wanted.append(Binding(update.number, late[-1][1].ctypes.data))
        long_call(
            function, handle, given, len(given), (Binding * len(wanted))(*wanted), len(wanted)
        )
        for array, values in late:
            array[...] = values
        return results
