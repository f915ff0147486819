"""The names of a job's output files, within its folder."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from isobit.gpr._job import Job


def _shot_stem(job: Job, shot: int, shots: int) -> str:
    return job.path.stem + (str(shot + 1) if shots > 1 else "")


def ascan_name(job: Job, shot: int, shots: int) -> str:
    return f"{_shot_stem(job, shot, shots)}.h5"


def bscan_name(job: Job) -> str:
    return f"{job.path.stem}_merged.h5"


def snapshots_name(job: Job, shot: int, shots: int) -> str:
    return f"{_shot_stem(job, shot, shots)}_snaps"


def picture_name(job: Job, subject: str) -> str:
    return f"{job.path.stem}_{subject}.png"


def output_names(job: Job, shots: int) -> Iterator[str]:
    """All that a run writes. With no shots, the geometry views alone."""
    yield from (view.name for _, view in job.geometry_views)
    for shot in range(shots):
        yield ascan_name(job, shot, shots)
        yield from (f"{snapshots_name(job, shot, shots)}/{it.name}" for _, it in job.snapshots)
    if shots > 1:
        yield bscan_name(job)


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for all of a file's names."""
    if not path.exists():
        return None
    status = path.stat()
    return status.st_dev, status.st_ino


def check_inputs_are_spared(job: Job, names: Iterable[str]) -> None:
    folder, inputs = job.folder.resolve(), {_identity(it) for it in job.inputs} - {None}
    for name in names:
        if _identity(folder / name) in inputs:
            raise ValueError(
                f"{job.folder / name} is an input of {job.path}, and an output would overwrite "
                "it: rename one of them, or set another #output_dir"
            )
