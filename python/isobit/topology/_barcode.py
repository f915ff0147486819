"""Barcodes, and what is read from them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from isobit._types import ArrayLike, DType, Integers, Reals
from isobit.topology._inputs import reals

MAX_DIM = 4096  # each dimension gets its arrays, even if they are empty


@dataclass(frozen=True, eq=False, repr=False)
class Barcode:
    """The result of `rips` or `cubical`. Each list has an entry for each dimension from 0.

    - `diagrams`: rows of (birth, death), in that order, with `inf` for a bar that does not end.
    - `birth_simplices`, `death_simplices`: each bar's vertices; -1s for no death.
    - `cocycles`: an array for each bar, whose rows are a simplex and its coefficient. Dimension 0
      has none.
    - `threshold`: that of the call, or `inf`.
    - `complete`: whether a higher threshold is sure to give the same bars. If not, nothing is known
      past the threshold, and `inf` means only that a bar outlives it.
    - `birth_pixels`, `death_pixels`: the coordinates of the pixels that have each bar's two values;
      -1s for no death.
    - `subsample`, `covering_radius`: with `n_perm`, the points that were taken, in turn, and how
      far the others are from them at most.
    """

    diagrams: list[Reals]
    birth_simplices: list[Integers] | None = None
    death_simplices: list[Integers] | None = None
    cocycles: list[list[Integers]] | None = None
    threshold: float = math.inf  # a pickle may lack this and the rest, and then has the class's
    complete: bool = False
    birth_pixels: list[Integers] | None = None
    death_pixels: list[Integers] | None = None
    subsample: Integers | None = None
    covering_radius: float = 0.0

    def __post_init__(self) -> None:
        if not self.complete and self.threshold < math.inf:
            truncated = TruncatedDiagrams(self.diagrams)
            truncated.threshold = self.threshold
            object.__setattr__(self, "diagrams", truncated)

    def __repr__(self) -> str:
        counts = ", ".join(f"{len(bars)} in H{dim}" for dim, bars in enumerate(self.diagrams))
        limit = (
            f", up to {self.threshold:g}" if isinstance(self.diagrams, TruncatedDiagrams) else ""
        )
        return f"<isobit.topology.Barcode: {counts}{limit}>"

    def betti(self, scale: ArrayLike) -> Integers:
        """See `betti_numbers`."""
        return betti_numbers(self, scale)


class TruncatedDiagrams(list[Reals]):
    """The diagrams of a barcode that is not complete. They take its threshold along."""

    threshold: float = math.inf


BarcodeLike: TypeAlias = Barcode | Iterable[ArrayLike]
"""A `Barcode`, or a diagram for each dimension."""


class Diagrams(NamedTuple):
    """Checked bars for each dimension, and the last scale at which they are known. Those of a
    superlevel filtration have been multiplied by their `sign`, -1."""

    bars: list[Reals]
    known_until: float
    sign: int = 1

    def extent(self) -> tuple[float, float]:
        """From 0, or a birth before it, to the last scale at which anything is seen: a threshold
        that cut the bars off, or else the last birth or death. It is (0, 1) if all those are 0."""
        events = np.concatenate([np.empty(0), *(bars[np.isfinite(bars)] for bars in self.bars)])
        origin = float(events.min(initial=0))
        if self.known_until < math.inf:
            return origin, float(events.max(initial=self.known_until))
        return origin, float(events.max()) if events.any() else 1.0


def rounded_scales(scales: ArrayLike, dtype: DType) -> Reals:
    """As the library rounds a threshold."""
    largest = np.float64(np.finfo(dtype).max)
    return np.asarray(np.clip(np.asarray(scales), -largest, largest), dtype)


def diagrams_of(barcode: BarcodeLike) -> Diagrams:
    given = barcode.diagrams if isinstance(barcode, Barcode) else barcode
    given = given if isinstance(given, list) else list(given)
    if any(isinstance(it, Barcode) for it in given):
        raise TypeError("this is a list of barcodes: pass one of them")
    diagrams = [reals(bars, "a diagram") for bars in given]
    if diagrams and all(bars.ndim == 1 and bars.size for bars in diagrams):
        raise ValueError(
            "this is a single table, but a barcode is a list with an (n, 2) array for each "
            "dimension: pass one diagram as [diagram], and a cloud through rips or RipsDiagrams"
        )
    sign = -1 if any((bars == -np.inf).any() for bars in diagrams) else 1
    diagrams = diagrams if sign > 0 else [-bars for bars in diagrams]
    for bars in diagrams:
        if bars.size and (bars.ndim != 2 or bars.shape[1] != 2):
            raise ValueError(
                f"a diagram has the shape {bars.shape}: pass a list with an (n, 2) array for "
                "each dimension"
            )
        if bars.size and not (np.isfinite(bars[:, 0]) & (bars[:, 0] <= bars[:, 1])).all():
            raise ValueError("each bar needs a finite birth, and a death that is no earlier")
    known_until = math.inf
    if isinstance(given, TruncatedDiagrams) and diagrams:
        known_until = float(rounded_scales(given.threshold, diagrams[0].dtype))
    return Diagrams([bars.reshape(-1, 2) for bars in diagrams], known_until, sign)


def count_alive(bars: Reals, scales: Reals) -> Integers:
    born, dead = (np.searchsorted(np.sort(ends), scales, side="right") for ends in bars.T)
    return np.asarray(born - dead, np.int64)


def betti_numbers(barcode: BarcodeLike, scale: ArrayLike) -> Integers:
    """The number of bars with birth <= scale < death: an axis for the dimension, then those of
    `scale`. It is rounded to the diagrams' precision, as a threshold is. A scale past a threshold
    that cut the bars off is refused. For superlevel sets the inequalities are reversed."""
    scales, diagrams = reals(scale, "scale"), diagrams_of(barcode)
    if np.isnan(scales).any():
        raise ValueError("scale is NaN")
    counts = []
    for bars in diagrams.bars:
        rounded = rounded_scales(diagrams.sign * scales, bars.dtype)
        if (rounded > diagrams.known_until).any():
            raise ValueError(
                f"the scale {scales.max():g} is past the barcode's threshold, "
                f"{diagrams.known_until:g}: compute it with a higher one"
            )
        counts.append(count_alive(bars, rounded))
    return np.array(counts, np.int64)
