"""The arrays that the traces have derivatives by."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from isobit._abi.wave import WaveParameters
from isobit._arrays import choice
from isobit._library import calls
from isobit._places import Place
from isobit._types import DType, HostArray, Placed, Shape

ALWAYS, ON_REQUEST = ("eps_r", "sigma", "currents"), ("mu_r", "debye")

By = str | Iterable[str]


@dataclass(frozen=True)
class Gradient:
    """The result of `vjp`. Each field has the shape of the argument that it is named after.

    `debye` is with respect to the poles' strengths, with the poles along its first axis. It and
    `mu_r` are `None` unless `by=` asked for them.
    """

    eps_r: Placed
    sigma: Placed
    currents: Placed
    mu_r: Placed | None = None
    debye: Placed | None = None


def requested(by: By) -> tuple[str, ...]:
    """Those of the names that are not always given, in a fixed order."""
    known = {name: name for name in ALWAYS + ON_REQUEST}
    names = {choice(known, it, "by") for it in ([by] if isinstance(by, str) else by)}
    return tuple(name for name in ON_REQUEST if name in names)


def parameters_struct(addresses: Mapping[str, int | None]) -> WaveParameters:
    renamed = {"pole_strengths" if name == "debye" else name: at for name, at in addresses.items()}
    return WaveParameters(**renamed)


def new_gradient(
    place: Place, shapes: dict[str, Shape], dtype: DType
) -> tuple[Gradient, WaveParameters]:
    """Its arrays are for the library to fill."""
    made = {name: place.result(shape, dtype) for name, shape in shapes.items()}
    gradient = Gradient(**{name: array for name, (array, _) in made.items()})
    return gradient, parameters_struct({name: at for name, (_, at) in made.items()})


def parts_of(gradient: Gradient) -> dict[str, Any]:
    parts = {it.name: getattr(gradient, it.name) for it in fields(gradient)}
    return {name: part for name, part in parts.items() if part is not None}


def add_to(total: HostArray, part: HostArray) -> None:
    """In the library's rounding mode, and with its one NaN."""
    with np.errstate(all="ignore"):
        calls().in_standard_mode(lambda: np.add(total, part, out=total))
    total[np.isnan(total)] = np.nan  # the sign of inf - inf depends on the CPU
