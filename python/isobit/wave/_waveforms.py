"""gprMax's waveforms, and sampled ones. Their values have the same bits on every machine."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from isobit import rounded
from isobit._arrays import F64, as_array, choice
from isobit._types import ArrayLike, HostArray

_LOG_10 = 2.302585092994046


def _gaussian(cycles: HostArray, derivative: int = 0) -> HostArray:
    """Peaks after one cycle. Derivatives are by the cycles."""
    u = math.pi * (cycles - 1)
    factor = (1, -4 * math.pi * u, 4 * math.pi * math.pi * (4 * u * u - 1))[derivative]
    return factor * rounded.exp(-2 * u * u)


def _ricker(cycles: HostArray) -> HostArray:
    u = math.pi * (cycles - math.sqrt(2))
    return (1 - 2 * u * u) * rounded.exp(-u * u)


def _sine(cycles: HostArray) -> HostArray:
    return rounded.sin(2 * math.pi * cycles)


def _modulated_gaussian(cycles: HostArray) -> HostArray:
    """Its band is half its frequency wide at -6 dB, and it starts at -60 dB."""
    rate = math.pi * math.pi / (16 * 0.3 * _LOG_10)
    u = cycles - math.sqrt(3 * _LOG_10 / rate)
    return rounded.exp(-rate * u * u) * rounded.cos(2 * math.pi * u)


# Of the time in cycles, and the frequency.
_SHAPES: dict[str, Callable[[HostArray, float], HostArray]] = {
    "gaussian": lambda x, _: _gaussian(x),
    "gaussiandot": lambda x, f: f * _gaussian(x, 1),
    "gaussianprime": lambda x, f: f * _gaussian(x, 1),
    "gaussiandotnorm": lambda x, _: math.sqrt(math.e) / (2 * math.pi) * _gaussian(x, 1),
    "gaussiandoubleprime": lambda x, f: f * f * _gaussian(x, 2),
    "gaussiandotdot": lambda x, f: -2 * (math.pi * f) * (math.pi * f) * _ricker(x),
    "gaussiandotdotnorm": lambda x, _: -_ricker(x),
    "ricker": lambda x, _: _ricker(x),
    "gauspulse": lambda x, _: _modulated_gaussian(x),
    "sine": lambda x, _: np.where(x > 1, 0, _sine(x)),
    "contsine": lambda x, _: np.minimum(x / 4, 1) * _sine(x),
}


@dataclass(frozen=True)
class Waveform:
    """One of gprMax's: "ricker", "gaussian", "gaussiandot", "gaussiandotnorm", "gaussiandotdot",
    "gaussiandotdotnorm", "gaussianprime", "gaussiandoubleprime", "gauspulse", "sine", "contsine"
    or "impulse"."""

    kind: str
    frequency: float
    amplitude: float = 1.0

    def __post_init__(self) -> None:
        kinds = {it: it for it in (*_SHAPES, "impulse")}
        object.__setattr__(self, "kind", choice(kinds, self.kind, "the waveform"))
        if not (0 < self.frequency < math.inf and math.isfinite(self.amplitude)):
            raise ValueError(
                f"the waveform has the frequency {self.frequency} and the amplitude "
                f"{self.amplitude}, but needs a positive and a finite one"
            )

    def at(self, times: HostArray, dt: float) -> HostArray:
        """Its values, in a run with this time step."""
        if self.kind == "impulse":
            return np.where(times < dt, float(self.amplitude), 0.0)
        with np.errstate(under="ignore"):
            return self.amplitude * _SHAPES[self.kind](times * self.frequency, self.frequency)


class SampledWaveform:
    """`values` at increasing `times`, or with no times at each step from 0, and then zeros.

    - `kind`: how to interpolate: "linear", "cubic", "nearest", "previous" or "next".
    - `fill`: the value outside the times, or "extrapolate".
    """

    def __init__(
        self,
        values: ArrayLike,
        times: ArrayLike | None = None,
        *,
        kind: str = "linear",
        fill: float | str = 0.0,
    ) -> None:
        kinds = {it: it for it in ("linear", "cubic", "nearest", "previous", "next")}
        self.kind = choice(kinds | {"slinear": "linear", "zero": "previous"}, kind, "kind")
        self.fill = None if fill == "extrapolate" else float(fill)
        self.values = np.array(as_array(values, "values"), F64)
        self.times = None if times is None else np.array(as_array(times, "times"), F64)
        least = 4 if self.kind == "cubic" else 2
        if self.values.ndim != 1 or len(self.values) < least or not np.isfinite(self.values).all():
            raise ValueError(f"a sampled waveform needs a list of at least {least} finite values")
        if self.times is None:
            return
        if (
            self.times.shape != self.values.shape
            or not np.isfinite(self.times).all()
            or (np.diff(self.times) <= 0).any()
        ):
            raise ValueError(
                "a sampled waveform needs a time for each value, and they must increase"
            )

    def at(self, times: HostArray, dt: float) -> HostArray:
        """Its values, in a run with this time step."""
        values: HostArray = self.values
        if self.times is None:
            values = np.pad(values, (0, max(len(times) + 1 - len(values), 0)))
        knots: HostArray = np.arange(len(values)) * dt if self.times is None else self.times
        low = np.clip(np.searchsorted(knots, times, "right") - 1, 0, len(knots) - 2)
        width, before, after = knots[low + 1] - knots[low], values[low], values[low + 1]
        x = (times - knots[low]) / width
        if self.kind in ("linear", "cubic"):
            found = before + x * (after - before)
        else:
            is_after = {
                "nearest": times > knots[low] / 2 + knots[low + 1] / 2,
                "previous": x >= 1,
                "next": x > 0,
            }
            found = np.where(is_after[self.kind], after, before)
        if self.kind == "cubic":
            bends = _second_derivatives(knots, values)
            found -= (
                x * (1 - x) * width * width / 6 * ((2 - x) * bends[low] + (1 + x) * bends[low + 1])
            )
        if self.fill is not None:
            found[(times < knots[0]) | (times > knots[-1])] = self.fill
        return np.asarray(found)


def _second_derivatives(knots: HostArray, values: HostArray) -> HostArray:
    """Of the cubic spline with no knot next to either end, by Thomas's algorithm."""
    h = np.diff(knots)
    below, middle, above = h[:-1].tolist(), (2 * (h[:-1] + h[1:])).tolist(), h[1:].tolist()
    bends = (6 * np.diff(np.diff(values) / h)).tolist()
    first, last = h[0] / h[1], h[-1] / h[-2]
    middle[0], above[0] = middle[0] + h[0] * (1 + first), above[0] - h[0] * first
    middle[-1], below[-1] = middle[-1] + h[-1] * (1 + last), below[-1] - h[-1] * last
    for i in range(1, len(bends)):
        factor = below[i] / middle[i - 1]
        middle[i] -= factor * above[i - 1]
        bends[i] -= factor * bends[i - 1]
    bends[-1] /= middle[-1]
    for i in reversed(range(len(bends) - 1)):
        bends[i] = (bends[i] - above[i] * bends[i + 1]) / middle[i]
    return np.array(
        [
            bends[0] + first * (bends[0] - bends[1]),
            *bends,
            bends[-1] + last * (bends[-1] - bends[-2]),
        ]
    )
