"""The forward pass with storage, and the backward pass."""

import copy
import ctypes
from dataclasses import dataclass
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

from isobit._abi.wave import WaveKeeping, WaveNeeds, WaveProblem
from isobit._settings import long_call
from isobit.native import get_function, release_with
from isobit.wave._problem import Problem
from isobit.wave._storage import Folder, keeping_of, needs_of
from isobit.wave._structs import Array, address, dense


class Recording:
    """Owns an `isobit_wave_linearization`, and with it any temporary file."""

    def __init__(self, problem: WaveProblem, keeping: WaveKeeping, traces: int | None) -> None:
        self.handle, needs = ctypes.c_void_p(), WaveNeeds()
        release_with(self, "isobit_wave_linearization_free", self.handle)
        try:
            long_call("isobit_wave_linearize", problem, keeping, traces, needs, self.handle)
        except BaseException:  # Ctrl-C may come after the call, and a traceback may live long
            get_function("isobit_wave_linearization_free")(self.handle)
            self.handle.value = None
            raise
        self.needs = needs_of(needs)
        self.kind = problem.axes, problem.order, problem.precision

    def __reduce__(self) -> NoReturn:
        raise TypeError("a linearization cannot be copied or pickled: send its problem")


@dataclass(frozen=True)
class Gradient:
    """Each in the shape of the argument that it is named after."""

    eps_r: Array
    sigma: Array
    currents: Array


class Linearization:
    """A run with what its derivatives need. Later changes to the input arrays do not reach it.

    `traces` are those of `simulate`. `pml` and `substeps` are what the derivatives hold fixed, and
    `needs` says which storage was taken. The storage goes when the object is dropped or closed.
    """

    def __init__(
        self,
        problem: Problem,
        *,
        storage: str = "auto",
        budget: int | None = None,
        bf16: bool = False,
        folder: Folder = None,
    ) -> None:
        keeping = keeping_of(storage, budget, bf16, folder)
        self.problem = copy.deepcopy(problem)
        self.pml, self.substeps = problem.pml, problem.substeps
        self.traces = np.empty(problem.traces_shape, problem.dtype)
        self._recording: Recording | None = Recording(
            self.problem.struct(), keeping, address(self.traces)
        )
        self.needs = self._recording.needs

    def vjp(self, weights: ArrayLike) -> Gradient:
        """The gradient of `sum(weights * traces)`. For least squares, pass the residual."""
        problem, recording = self.problem, self._recording  # which then outlasts another's `close`
        if recording is None:
            raise ValueError("the linearization is closed")
        weights = dense(weights, "weights", problem.traces_shape, problem.dtype)
        shapes = problem.shape, problem.shape, problem.currents_shape
        parts = [np.empty(shape, problem.dtype) for shape in shapes]
        long_call("isobit_wave_backward", recording.handle, *map(address, (weights, *parts)))
        return Gradient(*parts)

    def jvp(
        self,
        *,
        eps_r: ArrayLike | None = None,
        sigma: ArrayLike | None = None,
        currents: ArrayLike | None = None,
    ) -> Array:
        """The traces' derivative along these changes."""
        return self.problem.jvp(eps_r=eps_r, sigma=sigma, currents=currents)

    def close(self) -> None:
        self._recording = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def linearize(
    eps_r: ArrayLike,
    sigma: ArrayLike | None = None,
    *,
    storage: str = "auto",
    budget: int | None = None,
    bf16: bool = False,
    folder: Folder = None,
    **arguments: Any,
) -> Linearization:
    """Runs a `Problem` with these arguments, and keeps its field for gradients.

    storage: "memory", "checkpoints" or "disk", which all give the same bits; "auto" takes the first
        that fits `budget` bytes. With no budget, it stays within half the machine's memory, and
        prefers checkpoints to more than 256 MiB.
    bf16: round the kept field to bfloat16, which changes the gradient by about 1e-3.
    folder: for the disk; by default TMPDIR.
    """
    problem = Problem(eps_r, sigma, **arguments)
    return Linearization(problem, storage=storage, budget=budget, bf16=bf16, folder=folder)
