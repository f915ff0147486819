"""Where a gradient keeps the forward field, and how much room each pass takes."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from isobit._abi.wave import WaveKeeping, WaveNeeds, WaveProblem, WaveStorage
from isobit._arrays import choice, integer, options_of, real_dtype
from isobit._library import get_function
from isobit.wave._parameters import By, requested
from isobit.wave._structs import Pml, is_te, problem_struct

Folder = str | os.PathLike[str] | None


@dataclass(frozen=True)
class Needs:
    """The bytes that the library allocates, under this thread's settings. `gradient_bytes` covers
    a linearization and a backward pass with `storage`; `fits` says if that is within the budget.
    `gpu_bytes` is what a linearization holds on a GPU."""

    storage: str
    fits: bool
    forward_bytes: int
    born_bytes: int
    gradient_bytes: int
    disk_bytes: int
    gpu_bytes: int


def needs_of(it: WaveNeeds) -> Needs:
    sizes = it.forward_bytes, it.born_bytes, it.gradient_bytes, it.disk_bytes, it.gpu_bytes
    return Needs(WaveStorage(it.storage).name.lower(), bool(it.fits), *sizes)


def keeping_of(
    storage: str,
    budget: float | None,
    bf16: bool,
    folder: Folder,
    on_host: bool = False,
    by: By = (),
) -> WaveKeeping:
    if isinstance(budget, float) and budget.is_integer():  # such as 4e9
        budget = int(budget)
    size = None if budget is None else integer(budget, "budget")
    if size is not None and size <= 0:
        raise ValueError(f"budget is {budget}, but must be a positive number of bytes")
    path = None if folder is None else os.fsencode(folder)
    if path and b"\0" in path:
        raise ValueError("folder has a null character")
    extras = requested(by)
    return WaveKeeping(
        storage=choice(options_of(WaveStorage), storage, "storage"),
        bf16=bool(bf16),
        budget_bytes=size or 0,
        folder=path,
        on_host=bool(on_host),
        by_mu_r="mu_r" in extras,
        by_pole_strengths="debye" in extras,
    )


def estimate(problem: WaveProblem, keeping: WaveKeeping) -> Needs:
    needs = WaveNeeds()
    get_function("isobit_wave_estimate")(problem, keeping, needs)
    return needs_of(needs)


def estimate_memory(
    shape: Sequence[int],
    nt: int,
    *,
    shots: int = 1,
    sources: int = 1,
    receivers: int = 1,
    dtype: DTypeLike = np.float32,
    order: int = 2,
    pml: Pml = 10,
    substeps: int = 1,
    poles: int = 0,
    magnetic: bool = False,
    average: bool = False,
    storage: str = "auto",
    budget: float | None = None,
    bf16: bool = False,
    mode: str | None = None,
    per_component: bool = False,
    layers_inside: bool = False,
    by: By = (),
) -> Needs:
    """What a problem of these sizes would take. `magnetic` says whether it has a `mu_r`."""
    problem = problem_struct(
        shape,
        real_dtype(dtype, "maxwell_tm"),
        spacing=1,
        dt=1,
        order=order,
        pml=pml,
        substeps=substeps,
        average=bool(average),
        te=is_te(mode),
        per_component=bool(per_component),
        layers_inside=bool(layers_inside),
        mu_r=int(bool(magnetic)),  # only compared with null
        poles=poles,
        shots=shots,
        sources=sources,
        receivers=receivers,
        nt=nt,
    )
    return estimate(problem, keeping_of(storage, budget, bf16, None, by=by))
