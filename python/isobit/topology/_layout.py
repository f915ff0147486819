"""Places in the plane for points and for the nodes of a graph. These are for pictures, and their
last bits may differ between machines."""

import math

import numpy as np

from isobit._imports import require
from isobit._types import Integers, Reals
from isobit.topology._graphs import Graph
from isobit.topology._precomputed import Distances

_LANDMARKS = 100
_MOST_RELAXED = 600  # nodes; more keep their first places, since a step takes all their pairs
_RELAXING_STEPS = 60


def flatten_cloud(points: Reals) -> Reals:
    """On their first two principal axes, at any scale."""
    sample = points.astype(np.float64)
    sample /= np.abs(sample).max(initial=0) or 1
    left, sizes, _ = np.linalg.svd(sample - sample.mean(axis=0), full_matrices=False)
    return np.pad(left * sizes, ((0, 0), (0, 2)))[:, :2]


def _triangulate(lengths: Reals, landmarks: Integers) -> Reals:
    """Landmark scaling (de Silva and Tenenbaum, 2004), from a row of lengths for each landmark."""
    longest = float(lengths.max(where=np.isfinite(lengths), initial=0)) or 1
    squares = np.minimum(lengths.astype(np.float64) / longest, 1.5) ** 2
    centred = squares - squares[:, landmarks].mean(axis=1, keepdims=True)
    own = centred[:, landmarks]
    values, vectors = np.linalg.eigh((own.mean(axis=0) - own) / 2)
    axes = np.flatnonzero(values > 1e-9)[:-3:-1]
    flat = centred.T @ (vectors[:, axes] / np.sqrt(values[axes])) * (longest / 2)
    return np.pad(flat - flat.mean(axis=0), ((0, 0), (0, 2)))[:, :2]


def _landmarks(count: int) -> Integers:
    return np.arange(min(count, _LANDMARKS)) * count // min(count, _LANDMARKS)


def flatten_distances(x: Distances, points: Integers) -> Reals:
    landmarks = _landmarks(len(points))
    return _triangulate(x.rows(points[landmarks])[:, points], landmarks)


def _relax(places: Reals, hops: Reals) -> Reals:
    """Stress majorization, which parts the nodes that scaling put on one spot."""
    weights = np.divide(1, hops**2, out=np.zeros_like(hops), where=hops > 0)
    points = places @ [1, 1j] + 0.01 * np.exp(1j * np.arange(len(places)))
    for _ in range(_RELAXING_STEPS):
        apart = points[:, None] - points
        wanted = points + hops * apart / np.maximum(np.abs(apart), 1e-9)
        points = (points + (weights * wanted).sum(axis=1) / weights.sum(axis=1)) / 2
    return np.stack([points.real, points.imag], axis=1)


def lay_out_graph(graph: Graph) -> Reals:
    """Edges are about 1 long. Components lie side by side in rows, the largest first."""
    paths = require("scipy.sparse.csgraph", "topology").shortest_path
    labels, joined = graph.components(), graph.to_sparse()
    order = np.argsort(labels, kind="stable")
    parts = np.split(order, np.flatnonzero(np.diff(labels[order])) + 1) if len(order) else []
    parts.sort(key=len, reverse=True)
    places = np.zeros((graph.node_count, 2))
    for nodes in (it for it in parts if len(it) > 1):
        is_small = len(nodes) <= _MOST_RELAXED
        landmarks = np.arange(len(nodes)) if is_small else _landmarks(len(nodes))
        hops = paths(joined[nodes][:, nodes], unweighted=True, indices=landmarks)
        own = _triangulate(hops, landmarks)
        own = _relax(own, hops) if is_small else own
        places[nodes] = own - own.min(axis=0)
    boxes = [places[nodes].max(axis=0) + 1 for nodes in parts]
    width = max([math.sqrt(1.5 * sum(map(math.prod, boxes))), *(box[0] for box in boxes)])
    left = top = height = 0.0
    for nodes, box in zip(parts, boxes, strict=True):
        if left + box[0] > width:
            left, top, height = 0, top - height, 0
        places[nodes] += left, top - box[1]
        left, height = left + box[0], max(height, box[1])
    return places
