"""What an input file asks for."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from isobit.wave import Model
from isobit.wave._shapes import Cell


class Probe(NamedTuple):
    """One of the file's receivers. Each of its `outputs`, such as "Ez", is a sum of the model's
    traces, given as pairs of an index and a factor. `name` is `None` unless the file gives one."""

    cell: Cell
    name: str | None
    outputs: dict[str, list[tuple[int, float]]]


class View(NamedTuple):
    """Every `step`-th cell from `low` up to `high`, for a file of this name."""

    low: Cell
    high: Cell
    step: Cell
    name: str


@dataclass
class Job:
    """The `model` of the file at `path`, and what to write. Each snapshot has its iteration, and
    each geometry view whether it is of the edges. `inputs` are the files that it was read from."""

    path: Path
    model: Model
    title: str
    folder: Path
    inputs: set[Path] = field(default_factory=set)
    probes: list[Probe] = field(default_factory=list)
    snapshots: list[tuple[int, View]] = field(default_factory=list)
    geometry_views: list[tuple[bool, View]] = field(default_factory=list)
