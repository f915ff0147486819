"""The HDF5 files of traces, in the layout that gprMax's tools read."""

import contextlib
import hashlib
import secrets
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from isobit._files import write_file
from isobit._imports import require
from isobit._types import HostArray
from isobit.gpr._job import Job, Probe
from isobit.wave._model import Source

FORMAT_VERSION = 1

Places = dict[str, dict[str, HostArray]]


def _in_memory(attributes: Mapping[str, Any]) -> Any:
    file = require("h5py", "gpr").File(
        secrets.token_hex(8), "w", driver="core", backing_store=False
    )
    file.attrs.update({"isobit_format": FORMAT_VERSION, **attributes})
    return file


def _save(file: Any, path: Path) -> None:
    """It appears whole or not at all."""
    file.flush()
    path.parent.mkdir(parents=True, exist_ok=True)
    write_file(path, file.id.get_file_image())


@contextlib.contextmanager
def new_hdf5(path: Path, attributes: Mapping[str, Any]) -> Iterator[Any]:
    with _in_memory(attributes) as file:
        yield file
        _save(file, path)


def outputs_of(probe: Probe, traces: HostArray) -> dict[str, HostArray]:
    """From the solver's [..., receivers, nt]. gprMax's begin with the field at rest."""
    outputs = {}
    for name, terms in probe.outputs.items():
        values = outputs[name] = np.zeros((*traces.shape[:-2], traces.shape[-1] + 1), traces.dtype)
        for index, factor in terms:
            values[..., 1:] += traces.dtype.type(factor) * traces[..., index, :]
    return outputs


def _root_attributes(job: Job) -> dict[str, Any]:
    model = job.model
    layout = repr([(probe.name, *probe.outputs) for probe in job.probes])
    return {
        "gprMax": "4 (by isobit)",
        "Title": job.title,
        "Iterations": model.iterations,
        "dt": model.dt,
        "dx_dy_dz": model.spacing,
        "nx_ny_nz": model.shape,
        "nsrc": len(model.sources),
        "nrx": len(job.probes),
        "srcsteps": model.source_step,
        "rxsteps": model.receiver_step,
        # By these three and a receiver's BuildIndex, the merging tool matches receivers that move.
        "ReceiverOrder": "construction",
        "ReceiverOrderSchemaVersion": 1,
        "ReceiverLayout": hashlib.sha256(layout.encode()).hexdigest(),
    }


def _kind_of(source: Source) -> str:
    if source.resistance:
        return "VoltageSource"
    return "HertzianDipole" if source.field[0] == "e" else "MagneticDipole"


def _places(job: Job, shots: Sequence[int]) -> Places:
    """By group, where each source and receiver is in each shot."""
    moves = np.multiply.outer(shots, job.model.receiver_step)
    cells = {
        f"srcs/src{i}": it for i, it in enumerate(job.model.cells_at(shots)[0].swapaxes(0, 1), 1)
    }
    cells |= {f"rxs/rx{i}": it.cell + moves for i, it in enumerate(job.probes, 1)}
    return {
        name: {"GridPosition": it, "Position": it * job.model.spacing} for name, it in cells.items()
    }


def _add_groups(file: Any, job: Job, outputs: Mapping[str, HostArray], places: Places) -> None:
    """With the first of the places."""
    for name, place in places.items():
        file.create_group(name).attrs.update({key: it[0] for key, it in place.items()})
    for number, source in enumerate(job.model.sources, 1):
        file[f"srcs/src{number}"].attrs.update(Type=_kind_of(source), Polarisation=source.field[1])
    for index, probe in enumerate(job.probes):
        name = probe.name or f"Rx({','.join(map(str, probe.cell))})"
        kind = "user" if probe.name else "generated"
        file[f"rxs/rx{index + 1}"].attrs.update(Name=name, NameKind=kind, BuildIndex=index)
    for name, values in outputs.items():
        dataset = file.create_dataset(name, data=values)
        if name[-2] != "E":
            dataset.attrs["TimeSampleOffset"] = -job.model.dt / 2


def _all_outputs(job: Job, traces: HostArray) -> dict[str, HostArray]:
    return {
        f"rxs/rx{number}/{name}": values
        for number, probe in enumerate(job.probes, 1)
        for name, values in outputs_of(probe, traces).items()
    }


def write_ascans(paths: Sequence[Path], job: Job, shots: Sequence[int], traces: HostArray) -> None:
    """A file for each shot. Making one costs more than a small shot, so one is refilled."""
    outputs, places = _all_outputs(job, traces), _places(job, shots)
    with _in_memory(_root_attributes(job)) as file:
        _add_groups(file, job, {name: it[0] for name, it in outputs.items()}, places)
        datasets = [(file[name], values) for name, values in outputs.items()]
        moving = [(file[name].attrs, *it) for name, place in places.items() for it in place.items()]
        for index, path in enumerate(paths):
            for dataset, values in datasets:
                dataset.write_direct(values[index])
            for attributes, key, values in moving:
                attributes.modify(key, values[index])
            _save(file, path)


def write_bscan(path: Path, job: Job, traces: HostArray) -> None:
    """Its arrays are [iterations, shots]."""
    places, merged = (
        _places(job, range(len(traces))),
        {"MergedOutput": True, "ntraces": len(traces)},
    )
    with new_hdf5(path, _root_attributes(job) | merged) as file:
        _add_groups(
            file, job, {name: it.T for name, it in _all_outputs(job, traces).items()}, places
        )
        for name, place in places.items():
            file.create_group(f"trace_metadata/{name}").update(place)
