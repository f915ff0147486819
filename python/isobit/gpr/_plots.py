"""The command's pictures."""

import io
from pathlib import Path
from typing import Any

import numpy as np

from isobit._files import write_file
from isobit._imports import require
from isobit._types import HostArray
from isobit.gpr._job import Job
from isobit.gpr._names import picture_name
from isobit.gpr._output import outputs_of
from isobit.wave import plot_bscan

_UNITS = {"E": "V/m", "H": "A/m", "I": "A"}


def _new_axes(job: Job) -> Any:
    ax = require("matplotlib.figure", "gpr").Figure((8, 5), layout="constrained").subplots()
    ax.set_title(job.title[:90] or job.path.name, parse_math=False, fontsize="medium")
    return ax


def _save(ax: Any, job: Job, ending: str) -> Path:
    path, image = job.folder / picture_name(job, ending), io.BytesIO()
    ax.figure.savefig(image, format="png", dpi=120)
    job.folder.mkdir(parents=True, exist_ok=True)
    write_file(path, image.getvalue())
    return path


def draw_model(job: Job, shots: int) -> Path:
    return _save(job.model.plot(shots, ax=_new_axes(job)), job, "model")


def draw_traces(job: Job, traces: HostArray, gain: float) -> Path:
    """Of the strongest component of E: one receiver's B-scan, or else one shot's gather or
    A-scan."""
    model, ax = job.model, _new_axes(job)
    probes = job.probes[:1] if len(traces) > 1 else job.probes
    outputs = [outputs_of(it, traces) for it in probes]
    name = max(outputs[0], key=lambda it: (it[0] == "E", np.abs(outputs[0][it]).max()))
    values = np.concatenate([it[name] for it in outputs if name in it])
    label = f"{name} ({_UNITS[name[0]]})"
    if len(values) == 1:
        ax.plot(np.arange(model.iterations) * model.dt * 1e9, values[0])
        ax.set(xlabel="time (ns)", ylabel=label)
        return _save(ax, job, "traces")
    moves = np.multiply(
        model.receiver_step if any(model.receiver_step) else model.source_step, model.spacing
    )
    step = float(np.linalg.norm(moves)) if len(traces) > 1 and moves.any() else None
    return _save(
        plot_bscan(values[:, 1:], model.dt, step=step, gain=gain, label=label, ax=ax), job, "traces"
    )
