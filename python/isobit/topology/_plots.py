"""Barcodes and persistence diagrams, drawn with Matplotlib."""

from typing import Any

import numpy as np

from isobit._adapters import require
from isobit._arrays import integer
from isobit.topology._inputs import Array
from isobit.topology._rips import diagrams_of, last_event

# Okabe and Ito's colours, which stay apart under colour blindness.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
INFINITY_AT = 1.08  # times the last finite birth or death


def colour_of(dim: int) -> str:
    return COLOURS[dim % len(COLOURS)]


def longest_bars(bars: Array, count: int) -> Array:
    """The `count` longest, in their own order."""
    kept: Array = bars[np.sort(np.argsort(bars[:, 0] - bars[:, 1], kind="stable")[:count])]
    return kept


def _axes(ax: Any) -> Any:
    return require("matplotlib.pyplot", "topology").subplots()[1] if ax is None else ax


def plot_diagram(barcode: Any, ax: Any = None) -> Any:
    """Draws death against birth, with the bars that never end on a dashed line. `barcode` is a
    result of `rips` or a list of diagrams. Returns the axes, which are new by default."""
    diagrams = diagrams_of(barcode)
    ax, top = _axes(ax), INFINITY_AT * last_event(diagrams)
    ax.axline((0, 0), slope=1, color="0.6", linewidth=0.8)
    ax.axhline(top, color="0.6", linewidth=0.8, linestyle="--")
    ax.annotate("∞", (0.04 * top, top), color="0.3", va="bottom")
    for dim, bars in enumerate(diagrams):
        ax.scatter(*np.minimum(bars, top).T, s=14, color=colour_of(dim), label=f"H{dim}", zorder=3)
    limits = (-0.04 * top, 1.07 * top)
    ax.set(xlabel="birth", ylabel="death", xlim=limits, ylim=limits, aspect="equal")
    if diagrams:
        ax.legend(loc="lower right", frameon=False)
    return ax


def plot_barcode(barcode: Any, ax: Any = None, max_bars: int = 50) -> Any:
    """Draws each dimension's `max_bars` longest bars, with an arrow on those that never end.
    Returns the axes, which are new by default."""
    diagrams, max_bars = diagrams_of(barcode), integer(max_bars, "max_bars", 1)
    ax, top, first_row = _axes(ax), INFINITY_AT * last_event(diagrams), 0
    for dim, bars in enumerate(diagrams):
        shown = longest_bars(bars, max_bars)
        rows = first_row + np.arange(len(shown))
        label = f"H{dim}" + (f": {max_bars} longest of {len(bars)}" if len(bars) > max_bars else "")
        ax.hlines(rows, *np.minimum(shown, top).T, color=colour_of(dim), label=label)
        endless = rows[np.isinf(shown[:, 1])]
        ax.plot(np.full(len(endless), top), endless, ">", color=colour_of(dim), markersize=4)
        first_row += len(shown) + 2
    ax.set(xlabel="scale", yticks=[], xlim=(-0.02 * top, 1.03 * top), ylim=(first_row + 1, -2))
    if diagrams:
        ax.legend(loc="best", frameon=False)
    return ax
