"""Barcodes and persistence diagrams, drawn with Matplotlib."""

from typing import TYPE_CHECKING

import numpy as np

from isobit._arrays import integer
from isobit._imports import require
from isobit._types import Reals
from isobit.topology._barcode import BarcodeLike, Diagrams, diagrams_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which stay apart under colour blindness.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_TOP_AT = 1.08  # times the extent of the bars


class Frame:
    """The scales that a picture shows: from `origin` to `last`, and a line at `top` for the bars
    that do not end. `beyond` says what is known of their deaths."""

    def __init__(self, diagrams: Diagrams) -> None:
        self.origin, self.last = diagrams.extent()
        self.height = _TOP_AT * (self.last - self.origin or 1)
        self.top = self.origin + self.height
        self.bars_end = min(self.top, diagrams.known_until)
        self.beyond = f"> {diagrams.known_until:.4g}" if diagrams.known_until < np.inf else "∞"

    def at(self, share: float) -> float:
        return self.origin + share * self.height


def colour_of(dim: int) -> str:
    return COLOURS[dim % len(COLOURS)]


def longest_bars(bars: Reals, count: int) -> Reals:
    """The `count` longest, in their own order."""
    kept: Reals = bars[np.sort(np.argsort(bars[:, 0] - bars[:, 1], kind="stable")[:count])]
    return kept


def _axes(ax: "Axes | None") -> "Axes":
    axes: Axes = require("matplotlib.pyplot", "topology").subplots()[1] if ax is None else ax
    return axes


def plot_diagram(barcode: BarcodeLike, ax: "Axes | None" = None) -> "Axes":
    """Draws death against birth, with the bars that do not end on a dashed line. `barcode` is a
    result of `rips` or a list of diagrams. Returns the axes, which are new by default."""
    diagrams = diagrams_of(barcode)
    ax, frame = _axes(ax), Frame(diagrams)
    ax.axline((frame.origin, frame.origin), slope=1, color="0.6", linewidth=0.8)
    ax.axhline(frame.top, color="0.6", linewidth=0.8, linestyle="--")
    ax.annotate(frame.beyond, (frame.at(0.04), frame.top), color="0.3", va="bottom")
    for dim, bars in enumerate(diagrams.bars):
        births, deaths = np.minimum(bars, frame.top).T
        ax.scatter(births, deaths, s=14, color=colour_of(dim), label=f"H{dim}", zorder=3)
    limits = (frame.at(-0.04), frame.at(1.07))
    ax.set(xlabel="birth", ylabel="death", xlim=limits, ylim=limits, aspect="equal")
    if diagrams.bars:
        ax.legend(loc="lower right", frameon=False)
    return ax


def plot_barcode(barcode: BarcodeLike, ax: "Axes | None" = None, max_bars: int = 50) -> "Axes":
    """Draws each dimension's `max_bars` longest bars, with an arrow on those that do not end.
    Returns the axes, which are new by default."""
    diagrams, max_bars = diagrams_of(barcode), integer(max_bars, "max_bars", 1)
    ax, frame, first_row = _axes(ax), Frame(diagrams), 0
    for dim, bars in enumerate(diagrams.bars):
        shown = longest_bars(bars, max_bars)
        rows = first_row + np.arange(len(shown))
        label = f"H{dim}" + (f": {max_bars} longest of {len(bars)}" if len(bars) > max_bars else "")
        births, deaths = np.minimum(shown, frame.bars_end).T
        ax.hlines(rows, births, deaths, color=colour_of(dim), label=label)
        endless = rows[np.isinf(shown[:, 1])]
        ax.plot(
            np.full(len(endless), frame.bars_end), endless, ">", color=colour_of(dim), markersize=4
        )
        first_row += len(shown) + 2
    ax.set(
        xlabel="scale", yticks=[], xlim=(frame.at(-0.02), frame.at(1.03)), ylim=(first_row + 1, -2)
    )
    if diagrams.bars:
        ax.legend(loc="best", frameon=False)
    return ax
