"""Materials, and their values as the solver takes them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from isobit import rounded
from isobit._types import HostArray

_PERFECT_MAGNETIC_LOSS = 1e19  # within the solver's range, and keeps H within rounding of zero


@dataclass(frozen=True)
class Material:
    """`sigma` is in S/m and `sigma_m` in ohms a metre; an infinite one makes a perfect conductor.
    `debye` has pairs of a strength and a relaxation time, and `eps_r` is then the value at high
    frequencies."""

    eps_r: float = 1.0
    sigma: float = 0.0
    mu_r: float = 1.0
    sigma_m: float = 0.0
    debye: Sequence[tuple[float, float]] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "debye", tuple((float(a), float(b)) for a, b in self.debye))
        for name in ("eps_r", "mu_r"):
            if not 1 <= getattr(self, name) <= 1e12:
                raise ValueError(f"{name} is {getattr(self, name)}, but must be from 1 to 1e12")
        for name in ("sigma", "sigma_m"):
            if not (0 <= getattr(self, name) <= 1e20 or getattr(self, name) == math.inf):
                raise ValueError(
                    f"{name} is {getattr(self, name)}, but must be from 0 to 1e20, or inf"
                )
        for strength, time in self.debye:
            if not (0 <= strength <= 1e12 and 1e-30 <= time <= 1e30):
                raise ValueError(
                    f"a Debye pole has the strength {strength} and the time {time}, but both must "
                    "be positive"
                )
        if self.debye and self.is_perfect:
            raise ValueError("a perfect conductor can have no Debye pole")

    @property
    def is_perfect(self) -> bool:
        return math.inf in (self.sigma, self.sigma_m)


BUILT_IN = {
    "free_space": Material(),
    "pec": Material(sigma=math.inf),
    "pmc": Material(sigma_m=math.inf),
}


def mean_of(materials: Sequence[Material]) -> Material:
    """What stands for a cell that has a material for each direction."""
    columns = zip(*((it.eps_r, it.sigma, it.mu_r, it.sigma_m) for it in materials), strict=True)
    eps_r, sigma, mu_r, sigma_m = (math.fsum(column) / len(materials) for column in columns)
    return Material(eps_r, sigma, mu_r, sigma_m)


@dataclass(frozen=True)
class Table:
    """A value for each material. `strengths` has such a row for each of `times`."""

    eps_r: HostArray
    sigma: HostArray
    mu_r: HostArray
    sigma_m: HostArray
    strengths: HostArray
    times: list[float]


def tabulate(materials: Sequence[Material], used: Iterable[int], dt: float) -> Table:
    """Materials that are not used count as free space.

    gprMax advances a pole by recursive convolution, and the solver by the trapezoidal rule. With
    x = dt / (2 time), the two are the same filter if the time becomes dt / (2 tanh x), and the
    strength gives up all but 1 / cosh x of itself to eps_r.
    """
    kept = {index: materials[index] for index in used}
    # An exported geometry has the same time with several roundings.
    times = sorted({_shortened(time) for it in kept.values() for _, time in it.debye})
    if len(times) > 16:
        raise ValueError(
            f"the materials have {len(times)} different relaxation times, and the limit is 16"
        )
    values = np.tile([[1.0], [0.0], [1.0], [0.0]], len(materials))
    strengths = np.zeros((len(times), len(materials)))
    for index, it in kept.items():
        values[:, index] = it.eps_r, it.sigma, it.mu_r, min(it.sigma_m, _PERFECT_MAGNETIC_LOSS)
        for strength, time in it.debye:
            strengths[times.index(_shortened(time)), index] += strength
    x = np.minimum(dt / (2 * np.array(times)), 700)
    for row, cosh in zip(strengths, rounded.cosh(x), strict=True):
        values[0] += row - row / cosh
        row /= cosh
    return Table(
        values[0], values[1], values[2], values[3], strengths, (dt / (2 * rounded.tanh(x))).tolist()
    )


def _shortened(time: float) -> float:
    return float(f"{time:.10e}")
