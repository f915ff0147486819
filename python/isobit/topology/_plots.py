"""Barcodes, diagrams, matchings and Mapper graphs, drawn with Matplotlib."""

from typing import TYPE_CHECKING, Any

import numpy as np

from isobit._arrays import integer
from isobit._imports import require
from isobit._types import ArrayLike, Reals
from isobit.topology._barcode import BarcodeLike, Diagrams, diagrams_of
from isobit.topology._graphs import Graph
from isobit.topology._inputs import reals
from isobit.topology._layout import lay_out_graph
from isobit.topology._matching import Matching, as_diagram, direction_of, wasserstein

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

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


def _show_values(sign: int, *axes: "Axis") -> None:
    """Superlevel bars are drawn negated, so their ticks get the sign back."""
    for axis in axes if sign < 0 else ():
        axis.set_major_formatter(lambda scale, _: f"{0 - scale:g}".replace("-", "\N{MINUS SIGN}"))


def _draw_diagrams(ax: "Axes", diagrams: Diagrams, labels: list[str]) -> Frame:
    frame = Frame(diagrams)
    ax.axline((frame.origin, frame.origin), slope=1, color="0.6", linewidth=0.8)
    ax.axhline(frame.top, color="0.6", linewidth=0.8, linestyle="--")
    beyond = "\N{MINUS SIGN}" * (diagrams.sign < 0) + frame.beyond
    ax.annotate(beyond, (frame.at(0.04), frame.top), color="0.3", va="bottom")
    for dim, bars in enumerate(diagrams.bars):
        births, deaths = np.minimum(bars, frame.top).T
        ax.scatter(births, deaths, s=14, color=colour_of(dim), label=labels[dim], zorder=3)
    limits = (frame.at(-0.04), frame.at(1.07))
    ax.set(xlabel="birth", ylabel="death", xlim=limits, ylim=limits, aspect="equal")
    _show_values(diagrams.sign, ax.xaxis, ax.yaxis)
    if diagrams.bars:
        ax.legend(loc="lower right", frameon=False)
    return frame


def plot_diagram(barcode: BarcodeLike, ax: "Axes | None" = None) -> "Axes":
    """Draws death against birth, with the bars that do not end on a dashed line. `barcode` is a
    result of `rips` or a list of diagrams. Returns the axes, which are new by default."""
    diagrams, ax = diagrams_of(barcode), _axes(ax)
    _draw_diagrams(ax, diagrams, [f"H{dim}" for dim in range(len(diagrams.bars))])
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
        # The legend keeps clear of plotted lines, but does not see those of `hlines`.
        outline = np.c_[births, deaths, np.full(len(shown), np.nan)]
        ax.plot(outline.ravel(), rows.repeat(3), linestyle="none", color=colour_of(dim))
        endless = rows[np.isinf(shown[:, 1])]
        ax.plot(
            np.full(len(endless), frame.bars_end), endless, ">", color=colour_of(dim), markersize=4
        )
        first_row += len(shown) + 2
    ax.set(
        xlabel="scale", yticks=[], xlim=(frame.at(-0.02), frame.at(1.03)), ylim=(first_row + 1, -2)
    )
    _show_values(diagrams.sign, ax.xaxis)
    if diagrams.bars:
        ax.legend(loc="best", frameon=False)
    return ax


def _add_lines(ax: "Axes", segments: Reals, **style: Any) -> None:
    lines = require("matplotlib.collections", "topology").LineCollection(segments, **style)
    ax.add_collection(lines, autolim=False)


def plot_matching(
    a: ArrayLike,
    b: ArrayLike,
    matching: Matching | None = None,
    ax: "Axes | None" = None,
    labels: tuple[str, str] = ("a", "b"),
) -> "Axes":
    """Draws two diagrams, with a line from each bar to its partner or to the diagonal. The longest
    line is black. `matching` is by default that of `wasserstein`. Returns the axes."""
    both = [as_diagram(a, "a"), as_diagram(b, "b")]
    distance, pairs = wasserstein(a, b, matching=True) if matching is None else matching
    for bars, own in zip(both, np.transpose(pairs), strict=True):
        if not np.array_equal(np.sort(own[own >= 0]), np.arange(len(bars))):
            raise ValueError("the matching is not one between these diagrams")
    sign, ax = direction_of(np.concatenate(both)), _axes(ax)
    diagrams = diagrams_of([sign * bars for bars in both])._replace(sign=sign)
    frame = _draw_diagrams(ax, diagrams, list(labels))
    shown = [np.r_[np.minimum(bars, frame.top), [[0, 0]]] for bars in diagrams.bars]
    ends = np.stack([shown[0][pairs[:, 0]], shown[1][pairs[:, 1]]], axis=1)
    ends = np.where(pairs[:, :, None] < 0, ends[:, ::-1].mean(axis=2, keepdims=True), ends)
    _add_lines(ax, ends, color="0.55", linewidth=0.8)
    longest = np.argsort(np.abs(ends[:, 0] - ends[:, 1]).max(axis=1), kind="stable")[-1:]
    _add_lines(ax, ends[longest], color="black", linewidth=1.6)
    ax.set_title(f"distance {distance:.4g}")
    return ax


def plot_mapper(
    graph: Graph, colour: ArrayLike | None = None, ax: "Axes | None" = None, label: str = ""
) -> "Axes":
    """Draws a result of `mapper_graph`. A node's area grows with its points. It is coloured by
    their mean of `colour`, which has a value for each point, such as the lens, and `label` names
    that scale. Returns the axes, which are new by default."""
    if graph.members is None:
        raise ValueError("the graph's nodes have no members: pass a result of mapper_graph")
    style: dict[str, Any] = {"color": colour_of(0)}
    if colour is not None:
        values = reals(colour, "colour")
        count = max((int(points.max()) + 1 for points in graph.members), default=0)
        if values.shape not in ((count,), (count, 1)):
            raise ValueError(f"colour has the shape {values.shape}, but there are {count} points")
        style = {"c": [values[points].mean() for points in graph.members]}
    ax, places = _axes(ax), lay_out_graph(graph)
    sizes = np.array([len(points) for points in graph.members])
    largest = np.clip(8000 / max(graph.node_count, 1), 12, 260)
    areas = largest * (0.12 + 0.88 * sizes / sizes.max(initial=1))
    widths = 0.6 + 1.8 * graph.weights / graph.weights.max(initial=1)
    _add_lines(ax, places[graph.pairs], color="0.6", linewidth=widths)
    x, y = places.T
    nodes = ax.scatter(x, y, s=areas, edgecolor="white", linewidth=0.5, zorder=3, **style)
    if colour is not None:
        ax.figure.colorbar(nodes, ax=ax, label=label, shrink=0.7)
    ax.set_aspect("equal", adjustable="datalim")
    ax.margins(0.08)
    ax.set_axis_off()
    return ax
