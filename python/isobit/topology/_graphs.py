"""Graphs that summarize a cloud."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from isobit._arrays import integer
from isobit._imports import require
from isobit._types import ArrayLike, HostArray, Integers, Reals
from isobit.topology._inputs import as_cloud, users_cloud
from isobit.topology._pairs import distance_blocks, edges, spanning_forest

MAX_LENS_AXES = 8


@dataclass(frozen=True, eq=False)
class Graph:
    """`pairs` has a row i < j for each edge, in order. In a neighbourhood graph the nodes are the
    points, and `weights` are distances. In a Mapper graph `members` has each node's points, and
    `weights` count the points that two nodes share."""

    node_count: int
    pairs: Integers
    weights: HostArray
    members: list[Integers] | None = None

    def components(self) -> Integers:
        """For each node, the lowest node of its component."""
        return label_components(self.node_count, self.pairs)

    def to_sparse(self) -> Any:
        """The symmetric matrix of weights, as a SciPy CSR array."""
        i, j = np.concatenate([self.pairs, self.pairs[:, ::-1]]).T
        shape = (self.node_count, self.node_count)
        return require("scipy.sparse", "topology").csr_array(
            (np.tile(self.weights, 2), (i, j)), shape
        )


def label_components(count: int, pairs: Integers) -> Integers:
    """Hooks each root to the lowest root beside it, then shortens the paths, until none is left."""
    labels = np.arange(count, dtype=np.int64)
    while len(pairs := pairs[labels[pairs[:, 0]] != labels[pairs[:, 1]]]):
        roots = labels[pairs]
        np.minimum.at(labels, roots.max(axis=1), roots.min(axis=1))
        while ((shorter := labels[labels]) != labels).any():
            labels = shorter
    return labels


def _nearest(x: Reals, k: int, metric: str) -> Graph:
    pairs, weights = [np.empty((0, 2), np.int64)], [np.empty(0, x.dtype)]
    for rows, block in distance_blocks(x, np.arange(len(x) if k else 0), metric):
        if not np.isfinite(block).all():
            raise ValueError(
                "x has a point whose distances are NaN or infinite: if they overflow, use f64 "
                "rather than f32, or scale the points"
            )
        if block.max() < np.finfo(x.dtype).tiny:
            spanning_forest(x, 0, metric)  # which refuses lengths that all underflow
        block[np.arange(len(rows)), rows] = np.inf
        limit = np.partition(block, k - 1, axis=1)[:, k - 1, None]
        closer, tied = block < limit, block == limit
        room = k - closer.sum(axis=1, keepdims=True)
        i, j = np.nonzero(closer | (tied & (tied.cumsum(axis=1) <= room)))
        pairs.append(np.sort(np.stack([rows[i], j], axis=1), axis=1))
        weights.append(block[i, j])
    unique, first = np.unique(np.concatenate(pairs), axis=0, return_index=True)
    return Graph(len(x), unique, np.concatenate(weights)[first])


def neighbourhood_graph(
    x: ArrayLike, radius: float | None = None, k: int | None = None, metric: str = "euclidean"
) -> Graph:
    """Joins the points within `radius` of each other, or each point to its `k` nearest. Among
    equally near points, the first ones count."""
    if radius is not None and k is None:
        cloud = as_cloud(x)
        return Graph(len(cloud), *edges(cloud, radius, metric))
    if radius is not None or k is None:
        raise ValueError("give either radius or k")
    x = users_cloud(x)
    return _nearest(x, min(integer(k, "k", 1), max(len(x) - 1, 0)), metric)


def _cover(values: Reals, points: Integers, intervals: int, overlap: float) -> list[Integers]:
    """The points in each box that has any, with the first axis changing slowest."""
    if not values.shape[1]:
        return [points]
    axis, own = values[:, 0], values[points, 0]
    low, high = float(axis.min()), float(axis.max())
    if low == high:
        return _cover(values[:, 1:], points, intervals, overlap)
    width = (high - low) / (intervals - (intervals - 1) * overlap)
    starts = low + np.arange(intervals) * width * (1 - overlap)
    ends = np.maximum(starts + width, np.append(starts[1:], high))  # rounding leaves no gap
    parts = [points[(start <= own) & (own <= end)] for start, end in zip(starts, ends, strict=True)]
    return [
        box
        for part in parts
        if len(part)
        for box in _cover(values[:, 1:], part, intervals, overlap)
    ]


def mapper_graph(
    x: ArrayLike,
    lens: ArrayLike,
    intervals: int = 10,
    overlap: float = 0.3,
    radius: float | None = None,
    metric: str = "euclidean",
) -> Graph:
    """Mapper: clusters within overlapping slices of a lens, joined where they share points.

    `lens` has one or more values for each point. Each of its axes is covered by `intervals` equal
    ones, whose neighbours share the fraction `overlap`. A slice's clusters are its components at
    `radius`: by default, twice the 99th percentile of the cloud's H0 deaths.
    """
    x, values = users_cloud(x), as_cloud(lens, "lens").astype(np.float64)
    if len(values) != len(x) or values.shape[1] > MAX_LENS_AXES or not np.isfinite(values).all():
        raise ValueError(f"lens needs 1 to {MAX_LENS_AXES} finite values for each of the points")
    if not 0 <= overlap < 1:
        raise ValueError(f"overlap is {overlap}: it must be from 0 to under 1")
    intervals = integer(intervals, "intervals", 1, 10_000)
    if radius is None:
        deaths = spanning_forest(x, None, metric).lengths
        radius = 2 * float(deaths[len(deaths) * 99 // 100]) if len(deaths) else 0.0

    members: list[Integers] = []
    for points in _cover(values, np.arange(len(x)), intervals, overlap) if len(x) else []:
        labels = label_components(len(points), spanning_forest(x[points], radius, metric).pairs)
        order = np.argsort(labels, kind="stable")
        members += np.split(points[order], np.flatnonzero(np.diff(labels[order])) + 1)
    homes: list[list[int]] = [[] for _ in x]
    for node, points in enumerate(members):
        for point in points.tolist():
            homes[point].append(node)
    shared = [pair for nodes in homes for pair in itertools.combinations(nodes, 2)]
    pairs, counts = np.unique(np.array(shared, np.int64).reshape(-1, 2), axis=0, return_counts=True)
    return Graph(len(members), pairs, counts, members)
