"""A barcode and its cloud as one HTML page that needs nothing else."""

import html
import json
import math
import os
import string
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from isobit._files import write_file
from isobit._types import ArrayLike, Reals
from isobit.topology._barcode import Barcode, BarcodeLike, diagrams_of
from isobit.topology._diagnostics import MAX_DIAGNOSED_DIM, diagnose
from isobit.topology._inputs import Sparse, as_cloud
from isobit.topology._layout import flatten_cloud, flatten_distances
from isobit.topology._plots import Frame, colour_of, longest_bars
from isobit.topology._precomputed import Distances, Space, checked_distances, is_precomputed

# What a browser draws smoothly. The Betti numbers count every bar.
MAX_DOTS, MAX_BARS, MAX_POINTS = 2000, 40, 5000
_LEFT, _SIDE = 52, 330  # of a plot's area, in a view of 400 by 400


def _svg(name: str, parts: Iterable[str]) -> str:
    return f'<svg viewBox="0 0 400 400" role="img" aria-label="{name}">{"".join(parts)}</svg>'


def _line(x1: float, y1: float, x2: float, y2: float, extra: str, inside: str = "") -> str:
    return f'<line x1="{x1:.1f}" y1="{y1:.1f}" x2="{x2:.1f}" y2="{y2:.1f}" {extra}>{inside}</line>'


def _dot(x: float, y: float, extra: str, inside: str) -> str:
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3" {extra}>{inside}</circle>'


def _text(x: float, y: float, anchor: str, words: str) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{words}</text>'


class _Scale(Frame):
    """Places a frame's values in a view."""

    def x(self, value: float) -> float:
        return _LEFT + _SIDE * min((value - self.origin) / self.height, 1)

    def y(self, value: float) -> float:
        return 400 - self.x(value) + 10

    def ticks(self) -> dict[float, str]:
        """With the digits that tell them apart."""
        digits = 3 + int(math.log10(max(1, -self.origin / self.height)))
        values = (self.origin + (self.last - self.origin) * k / 4 for k in range(5))
        return {value: f"{value:.{digits}g}" for value in values}

    def axis(self, name: str) -> list[str]:
        floor = self.y(self.origin)
        parts = [_line(_LEFT, floor, self.x(self.top), floor, 'class="rule"')]
        parts += [
            _text(self.x(at), floor + 16, "middle", tick) for at, tick in self.ticks().items()
        ]
        cursor = _line(_LEFT, self.y(self.top), _LEFT, floor, 'class="cursor"')
        return [*parts, _text(_LEFT + _SIDE / 2, floor + 34, "middle", name), cursor]

    def marks(self, dim: int, birth: float, death: float, paint: str) -> tuple[str, str]:
        """A bar's attributes, and its tooltip."""
        end, words = ("Infinity", self.beyond) if np.isinf(death) else (repr(death), f"{death:.6g}")
        attributes = f'{paint}="{colour_of(dim)}" data-dim="{dim}" data-bar="{birth!r} {end}"'
        return attributes, f"<title>H{dim}: [{birth:.6g}, {html.escape(words)})</title>"


def _diagram(diagrams: list[Reals], scale: _Scale) -> str:
    corner = scale.x(scale.top), scale.y(scale.top)
    parts = [*scale.axis("birth"), _line(_LEFT, scale.y(scale.origin), *corner, 'class="rule"')]
    parts.append(_line(_LEFT, corner[1], *corner, 'class="rule" stroke-dasharray="4"'))
    parts += [_text(_LEFT - 8, scale.y(at) + 4, "end", tick) for at, tick in scale.ticks().items()]
    parts += [
        _text(_LEFT - 8, corner[1] + 4, "end", html.escape(scale.beyond)),
        _text(_LEFT, 14, "middle", "death"),
    ]
    for dim, bars in enumerate(diagrams):
        for birth, death in longest_bars(bars, MAX_DOTS).tolist():
            parts.append(
                _dot(scale.x(birth), scale.y(death), *scale.marks(dim, birth, death, "fill"))
            )
    return _svg("Persistence diagram", parts)


def _barcode(diagrams: list[Reals], scale: _Scale) -> str:
    shown = [
        (dim, *bar) for dim, d in enumerate(diagrams) for bar in longest_bars(d, MAX_BARS).tolist()
    ]
    parts, step = scale.axis("scale"), _SIDE / (len(shown) + 1)
    for row, (dim, birth, death) in enumerate(shown):
        y = scale.y(scale.top) + (row + 0.5) * step
        attributes, tooltip = scale.marks(dim, birth, death, "stroke")
        width = f'stroke-width="{min(0.7 * step, 6):.1f}"'
        left, right = scale.x(birth), scale.x(min(death, scale.bars_end))
        parts.append(_line(left, y, right, y, f"{attributes} {width}", tooltip))
    return _svg("Barcode", parts)


def _cloud(points: Space, labels: list[str]) -> str:
    """On its first two principal axes. A few distinct labels get a colour each."""
    count = min(len(points), MAX_POINTS)
    rows = np.arange(count) * len(points) // count
    if isinstance(points, Distances):
        flat = flatten_distances(points, rows)
    else:
        flat = flatten_cloud(points[rows])
    flat = 200 + 185 * flat / (np.abs(flat).max() or 1)
    kinds = list(dict.fromkeys(labels))
    parts = []
    for row, (x, y) in zip(rows.tolist(), flat.tolist(), strict=True):
        colour = colour_of(kinds.index(labels[row]) if len(kinds) <= 6 else 0)
        tooltip = f"<title>{html.escape(labels[row])}</title>"
        parts.append(_dot(x, y, f'class="point" fill="{colour}"', tooltip))
    return _svg("The points", parts)


def _section(heading: str, body: str, note: str) -> str:
    return f"<section><h2>{heading}</h2>{body}<p>{note}</p></section>"


def _cloud_sections(
    points: ArrayLike | Sparse,
    labels: Iterable[object] | None,
    threshold: float | None,
    max_dim: int,
    metric: str,
) -> list[str]:
    x = checked_distances(points) if is_precomputed(metric) else as_cloud(points, "points")
    names = [f"point {i}" for i in range(len(x))] if labels is None else list(map(str, labels))
    if len(names) != len(x):
        raise ValueError(f"there are {len(names)} labels for {len(x)} points")
    facts = diagnose(points, threshold, max_dim, metric).facts().items()
    table = "".join(f"<tr><th>{name}</th><td>{value}</td></tr>" for name, value in facts)
    note = f"Up to {MAX_POINTS:,} points, on their first two principal axes."
    return [
        _section("Points", _cloud(x, names) if len(x) else "", note),
        _section("Diagnostics", f"<table>{table}</table>", f"Metric: {html.escape(metric)}."),
    ]


def dashboard(
    barcode: BarcodeLike,
    path: str | os.PathLike[str] | None = None,
    *,
    title: str = "Persistent homology",
    points: ArrayLike | Sparse | None = None,
    labels: Iterable[object] | None = None,
    metric: str = "euclidean",
) -> str:
    """A page with the diagram, the barcode, and a slider for the Betti numbers at each scale.

    With `points` it also shows the cloud, a tooltip from `labels` on each point, and the cloud's
    diagnostics under `metric`, at the barcode's threshold. Returns the HTML, and writes it to
    `path` if there is one. A failure leaves an old file there as it was.
    """
    if labels is not None and points is None:
        raise ValueError("labels belong to points: pass those too")
    diagrams, known_until, sign = checked = diagrams_of(barcode)
    scale, threshold = _Scale(checked), known_until if known_until < math.inf else None
    note = "Up to {:,} of each dimension's longest bars. Faded ones are not alive at the scale."
    if threshold is not None:
        note += f" Nothing is known past the threshold, {threshold:.4g}."
    if sign < 0:
        note += " These are superlevel sets, so each scale is the negative of a value."
    if isinstance(barcode, Barcode) and barcode.threshold < math.inf:
        threshold = barcode.threshold  # also where the bars are complete
    max_dim = min(max(len(diagrams) - 1, 1), MAX_DIAGNOSED_DIM)
    sections = [
        _section("Diagram", _diagram(diagrams, scale), note.format(MAX_DOTS)),
        _section("Barcode", _barcode(diagrams, scale), note.format(MAX_BARS)),
        *([] if points is None else _cloud_sections(points, labels, threshold, max_dim, metric)),
    ]
    switches = [
        f'<label><input type="checkbox" checked style="accent-color: {colour_of(dim)}"> H{dim}: '
        f'<output id="betti-{dim}"></output> of {len(bars):,} alive</label>'
        for dim, bars in enumerate(diagrams)
    ]
    template = Path(__file__).with_name("dashboard.html").read_text(encoding="utf-8")
    page = string.Template(template).substitute(
        title=html.escape(str(title)),
        switches="".join(switches),
        sections="\n".join(sections),
        last=repr(scale.last),
        origin=repr(scale.origin),
        start=repr((scale.origin + scale.last) / 2),
        left=_LEFT,
        side=_SIDE,
        height=repr(scale.height),
        bars=json.dumps([bars.tolist() for bars in diagrams]),
    )
    if path is not None:
        write_file(path, page.encode())
    return page
