"""Runs a job's shots, and writes their files as they finish."""

import bisect
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from isobit._arrays import integer
from isobit._executor import Executor
from isobit._inspect import hardware
from isobit._settings import progress, watcher
from isobit._types import HostArray
from isobit.gpr._job import Job
from isobit.gpr._names import (
    ascan_name,
    bscan_name,
    check_inputs_are_spared,
    output_names,
    snapshots_name,
)
from isobit.gpr._output import write_ascans, write_bscan
from isobit.gpr._views import write_geometry_view, write_snapshot
from isobit.wave import Problem, estimate_memory

MAX_SHOTS = 1_000_000

_BATCH_UPDATES = 10**10  # of cells, between the writing of files
_SNAPSHOT_BYTES = 1 << 28  # that are held at once


def check_scan(job: Job, shots: int) -> None:
    integer(shots, "the number of traces", 1, MAX_SHOTS)

    def fault(shot: int) -> str:
        try:
            job.model.cells_at([shot])
        except ValueError as error:
            return str(error)
        return ""

    if fault(shots - 1):
        fitting = bisect.bisect_left(range(shots), True, key=lambda shot: bool(fault(shot)))
        raise ValueError(f"{fault(fitting)}: the most traces that fit is {fitting}")


def memory_needed(job: Job, shots: int, dtype: DTypeLike = np.float32) -> int:
    """An upper estimate, in bytes: rows of cells that are alike take less."""
    model, size = job.model, np.dtype(dtype).itemsize
    used = [model.geometry.materials[it] for it in model.geometry.used]
    poles = min(len({time for it in used for _, time in it.debye}), 16)
    magnetic = any(it.mu_r != 1 or it.sigma_m for it in used)
    shape = [model.shape[a] for a in model.axes]
    solver = estimate_memory(
        shape,
        model.iterations,
        shots=shots,
        sources=len(model.sources),
        receivers=len(model.receivers),
        dtype=dtype,
        order=model.order,
        pml=[it for a in model.axes for it in model.pml[a]],
        poles=poles,
        magnetic=magnetic,
        mode=model.mode,
        per_component=True,
        layers_inside=True,
    )
    electric = sum(it[0] == "e" for it in model.fields)
    arrays = electric * (2 + 2 * poles) + 2 * magnetic * (len(model.fields) - electric)
    outputs = len(model.receivers) + 2 * sum(len(it.outputs) for it in job.probes)
    snapshots = 4 * len(model.fields) * bool(job.snapshots)
    return solver.forward_bytes + size * (
        (arrays + snapshots + 2) * math.prod(shape) + shots * outputs * model.iterations
    )


def _run_with_snapshots(
    job: Job, problem: Problem, keep: Callable[[int, dict[str, HostArray]], None]
) -> HostArray:
    """Of one shot. It stops now and then, so that few snapshots are held at once."""
    model, nt = job.model, problem.traces_shape[2]
    names = {model.solver_field(it): it for it in model.fields}
    samples = sorted({iteration - 1 for iteration, _ in job.snapshots} - {-1})
    count = max(
        _SNAPSHOT_BYTES // (len(names) * math.prod(problem.shape) * problem.dtype.itemsize), 1
    )
    keep(0, {})
    parts, start, state = [], 0, None
    for first in range(0, max(len(samples), 1), count):
        some, is_last = samples[first : first + count], first + count >= len(samples)
        stop = nt if is_last else some[-1] + 1
        result = problem.run(
            snapshots=some,
            fields=[*names],
            start=start,
            stop=stop,
            state=state,
            keep_state=not is_last,
        )
        for index, sample in enumerate(some):
            keep(sample + 1, {names[name]: it[0, index] for name, it in result.snapshots.items()})
        parts.append(result.traces)
        start, state = stop, result.state
    return np.concatenate(parts, axis=2)


def _run_shots(
    job: Job, materials: dict[str, Any], some: range, shots: int, executor: Executor | None
) -> HostArray:
    problem = Problem(**materials, **job.model.survey(some))
    if not job.snapshots:
        return np.asarray(problem.run(executor=executor).traces)

    def keep(iteration: int, fields: dict[str, HostArray]) -> None:
        folder = job.folder / snapshots_name(job, some[0], shots)
        for at, view in job.snapshots:
            if at == iteration:
                write_snapshot(folder, job.model, iteration, view, fields, problem.dtype)

    return _run_with_snapshots(job, problem, keep)


def _batch_size(job: Job, shots: int, executor: Executor | None) -> int:
    if job.snapshots:
        return 1
    if executor is not None:
        return shots
    cores, updates = hardware().cores, math.prod(job.model.shape) * job.model.iterations
    return 1 if updates > _BATCH_UPDATES else cores * math.ceil(_BATCH_UPDATES / (updates * cores))


def write_geometry(job: Job) -> list[Path]:
    return [write_geometry_view(job, of_edges, view) for of_edges, view in job.geometry_views]


def run(
    job: Job, shots: int = 1, *, dtype: DTypeLike = np.float32, executor: Executor | None = None
) -> HostArray:
    """Writes the job's files: FILE.h5, or FILE1.h5 and so on with FILE_merged.h5, and its views.

    Returns the model's traces, as `isobit.wave.simulate` gives them. An `executor` runs the shots
    as its tasks, with the same bits, unless there are snapshots to write."""
    check_scan(job, shots)
    if (
        needed := memory_needed(job, shots, dtype)
    ) > hardware().memory_bytes > 0 and executor is None:
        raise MemoryError(
            f"the run needs up to {needed / 1e9:.3g} GB of memory, and this machine has "
            f"{hardware().memory_bytes / 1e9:.3g} GB"
        )
    check_inputs_are_spared(job, output_names(job, shots))
    job.folder.mkdir(parents=True, exist_ok=True)
    write_geometry(job)
    materials, size = job.model.materials(dtype), _batch_size(job, shots, executor)
    traces = np.empty((shots, len(job.model.receivers), job.model.iterations - 1), dtype)
    callback = watcher.callback
    for first in range(0, shots, size):
        some = range(first, min(first + size, shots))

        def report(share: float, some: range = some) -> None:
            if callback:
                callback((some.start + share * len(some)) / shots)

        with progress(report):
            traces[first : some.stop] = _run_shots(job, materials, some, shots, executor)
        paths = [job.folder / ascan_name(job, shot, shots) for shot in some]
        write_ascans(paths, job, some, traces[first : some.stop])
        report(1)
    if shots > 1:
        write_bscan(job.folder / bscan_name(job), job, traces)
    return traces
