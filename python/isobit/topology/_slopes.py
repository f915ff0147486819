"""What bars and their distances depend on, and how fast: the derivatives behind `isobit.torch`.

They leave to NumPy only what rounds once for each element. The caller sets the float mode.
"""

import math
from typing import NamedTuple, cast

import numpy as np

from isobit import rounded
from isobit._abi.topology import Metric
from isobit._dense import matmul
from isobit._types import Integers, Reals
from isobit.topology._barcode import Barcode
from isobit.topology._inputs import metric_called
from isobit.topology._matching import Matching
from isobit.topology._pairs import distances
from isobit.topology._precomputed import is_precomputed

_SIMPLICES_AT_ONCE = 32


class Linearized(NamedTuple):
    """Each value changes by `slopes` times the input's elements at `places`, where -1 is none."""

    values: Reals
    places: Integers
    slopes: Reals


def _quotient(a: Reals, b: Reals) -> Reals:
    """0 where there is no derivative."""
    found: Reals = np.divide(a, b, out=np.zeros_like(a), where=b > 0)
    return found


def _norms(x: Reals, metric: str = "euclidean") -> Reals:
    found: Reals = distances(x, np.zeros((1, x.shape[1]), x.dtype), metric)
    return found


def _norm_slopes(differences: Reals, lengths: Reals, metric: Metric) -> Reals:
    if metric is Metric.EUCLIDEAN:
        return _quotient(differences, lengths)
    if metric is Metric.SQEUCLIDEAN:
        return 2 * differences
    signs: Reals = np.sign(differences)
    if metric is Metric.CHEBYSHEV and signs.size:
        signs *= np.arange(signs.shape[1]) == np.abs(differences).argmax(axis=1, keepdims=True)
    return signs


def _edge_slopes(u: Reals, v: Reals, lengths: Reals, metric: Metric) -> Reals:
    """By the coordinates of `u`, and then of `v`."""
    if metric not in (Metric.COSINE, Metric.CORRELATION):
        slopes = _norm_slopes(u - v, lengths, metric)
        return np.concatenate([slopes, -slopes], axis=1)
    if metric is Metric.CORRELATION:
        u, v = (
            it - matmul(it, np.ones_like(it, shape=(it.shape[1], 1))) / it.shape[1] for it in (u, v)
        )
    sizes = _norms(u), _norms(v)
    u, v = u / sizes[0], v / sizes[1]
    return np.concatenate([(u - v - u * lengths) / sizes[0], (v - u - v * lengths) / sizes[1]], 1)


def _last_edges(x: Reals, simplices: Integers, metric: str) -> Integers:
    """The edge with which each simplex enters. A vertex gives itself twice."""
    if simplices.shape[1] <= 2:
        return simplices[:, [0, -1]]
    sides = np.transpose(np.triu_indices(simplices.shape[1], 1))[::-1]  # of ties, the last counts
    found = [np.empty((0, 2), np.int64)]
    for start in range(0, len(simplices), _SIMPLICES_AT_ONCE):
        own = simplices[start : start + _SIMPLICES_AT_ONCE]
        table, places = x, own
        if not is_precomputed(metric):
            points = x[own.ravel()]
            table, places = (
                distances(points, points, metric),
                np.arange(own.size).reshape(own.shape),
            )
        longest = table[places[:, sides[:, 1]], places[:, sides[:, 0]]].argmax(axis=1)
        found.append(np.take_along_axis(own, sides[longest], axis=1))
    return np.concatenate(found)


def linearize_rips(x: Reals, barcode: Barcode, dim: int, metric: str) -> Linearized:
    """`x` is a cloud or a square matrix, and the barcode has its simplices."""
    bars, width = barcode.diagrams[dim], x.shape[1]
    both = cast(list[list[Integers]], [barcode.birth_simplices, barcode.death_simplices])
    edges = np.stack([_last_edges(x, it[dim], metric) for it in both], axis=1)
    i, j = edges[..., :1], edges[..., 1:]
    if is_precomputed(metric):
        is_used = (i >= 0) & ((i != j) | (bars[..., None] == x[j, i]))
        return Linearized(bars, np.where(is_used, j * width + i, -1), np.ones(i.shape, x.dtype))
    places = np.concatenate([i * width + np.arange(width), j * width + np.arange(width)], axis=2)
    is_used, slopes = (i != j)[..., 0], np.zeros(places.shape, x.dtype)
    u, v = x[edges[is_used].T]
    slopes[is_used] = _edge_slopes(u, v, bars[is_used, None], metric_called(metric))
    return Linearized(bars, np.where(i != j, places, -1), slopes)


def linearize_cubical(image: Reals, barcode: Barcode, dim: int) -> Linearized:
    both = cast(list[list[Integers]], [barcode.birth_pixels, barcode.death_pixels])
    pixels = np.stack([it[dim] for it in both], axis=1)
    strides = [math.prod(image.shape[axis + 1 :]) for axis in range(image.ndim)]
    places = np.where(pixels[..., :1] < 0, -1, (pixels * strides).sum(axis=2, keepdims=True))
    return Linearized(barcode.diagrams[dim], places, np.ones(places.shape, image.dtype))


def linearize_matching(
    a: Reals, b: Reals, matching: Matching, order: float, metric: str
) -> Linearized:
    """Of the two diagrams one after the other. An infinite distance has no slope."""
    bars, pairs = np.concatenate([a, b, [[0, 0]]], dtype=np.float64), matching.pairs
    pairs = np.where(pairs < 0, -1, pairs + np.array([0, len(a)]))
    slopes, to_diagonal = np.zeros(bars.shape), (pairs < 0).any(axis=1, keepdims=True)
    if 0 < matching.distance < math.inf:
        bars[np.isinf(bars)] = 0  # those deaths are matched to each other
        differences = bars[pairs[:, 0]] - bars[pairs[:, 1]]
        differences = np.where(to_diagonal, (differences - differences[:, ::-1]) / 2, differences)
        lengths = _norms(differences, metric)
        own = _norm_slopes(differences, lengths, metric_called(metric))
        own = np.where(to_diagonal, (own - own[:, ::-1]) / 2, own)
        if order == math.inf:
            own *= np.arange(len(own))[:, None] == lengths.argmax()
        else:
            own *= rounded.power(lengths / matching.distance, order - 1.0)
        slopes[pairs[:, 0]], slopes[pairs[:, 1]] = own, -own
    flat = slopes[:-1].ravel().astype(a.dtype)
    places = np.where(flat != 0, np.arange(len(flat)), -1)
    return Linearized(np.array(matching.distance, a.dtype), places, flat)
