"""Graphs that summarize a cloud."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from isobit._arrays import integer
from isobit._imports import require
from isobit._types import ArrayLike, HostArray, Integers, Reals
from isobit.topology._inputs import Sparse, as_cloud
from isobit.topology._neighbours import find_nearest
from isobit.topology._pairs import edges, given_edges, spanning_forest
from isobit.topology._precomputed import (
    Distances,
    Space,
    checked_distances,
    is_precomputed,
    space_of,
)

MAX_LENS_AXES = 8


@dataclass(frozen=True, eq=False)
class Graph:
    """The result of `neighbourhood_graph` or `mapper_graph`.

    `pairs` has a row i < j for each edge, in order. In a neighbourhood graph the nodes are the
    points, and `weights` are distances. In a Mapper graph `members` has each node's points, and
    `weights` count the points that two nodes share.
    """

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


def _join_nearest(x: Space, k: int, metric: str) -> Graph:
    indices, lengths = find_nearest(x, k, metric)
    own = np.arange(len(x))[:, None]
    keys = (np.minimum(own, indices) * len(x) + np.maximum(own, indices)).ravel()
    order = np.argsort(keys)  # equal keys have equal lengths, and an absent neighbour's is negative
    keys = keys[order]
    kept = (np.diff(keys, prepend=-1) > 0) & (keys >= 0)
    pairs = np.stack(np.divmod(keys[kept], max(len(x), 1)), axis=1)
    return Graph(len(x), pairs, lengths.ravel()[order[kept]])


def neighbourhood_graph(
    x: ArrayLike | Sparse,
    radius: float | None = None,
    k: int | None = None,
    metric: str = "euclidean",
) -> Graph:
    """Joins the points within `radius` of each other, or each point to its `k` nearest. Among
    equally near points, the first ones count."""
    if radius is not None and k is None:
        if is_precomputed(metric):
            given = checked_distances(x)
            return Graph(len(given), *given_edges(given, radius))
        cloud = as_cloud(x)
        return Graph(len(cloud), *edges(cloud, radius, metric))
    if radius is not None or k is None:
        raise ValueError("give either radius or k")
    space = space_of(x, metric)
    return _join_nearest(space, min(integer(k, "k", 1), max(len(space) - 1, 0)), metric)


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


def _clusterer(x: Space, radius: float, metric: str) -> Callable[[Integers], Integers]:
    """Gives pairs that connect the components of some ascending points, counted among those."""
    if not isinstance(x, Distances):
        return lambda points: spanning_forest(x[points], radius, metric).pairs
    pairs = given_edges(x, radius).pairs
    return lambda points: np.searchsorted(points, pairs[np.isin(pairs, points).all(axis=1)])


def mapper_graph(
    x: ArrayLike | Sparse,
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
    space, values = space_of(x, metric), as_cloud(lens, "lens").astype(np.float64)
    if (
        len(values) != len(space)
        or values.shape[1] > MAX_LENS_AXES
        or not np.isfinite(values).all()
    ):
        raise ValueError(f"lens needs 1 to {MAX_LENS_AXES} finite values for each of the points")
    if not 0 <= overlap < 1:
        raise ValueError(f"overlap is {overlap}: it must be from 0 to under 1")
    intervals = integer(intervals, "intervals", 1, 10_000)
    if radius is None:
        deaths = spanning_forest(space, None, metric).lengths
        radius = 2 * float(deaths[len(deaths) * 99 // 100]) if len(deaths) else 0.0

    members: list[Integers] = []
    connect = _clusterer(space, radius, metric)
    for points in _cover(values, np.arange(len(space)), intervals, overlap) if len(space) else []:
        labels = label_components(len(points), connect(points))
        order = np.argsort(labels, kind="stable")
        members += np.split(points[order], np.flatnonzero(np.diff(labels[order])) + 1)
    homes: list[list[int]] = [[] for _ in values]
    for node, points in enumerate(members):
        for point in points.tolist():
            homes[point].append(node)
    shared = [pair for nodes in homes for pair in itertools.combinations(nodes, 2)]
    pairs, counts = np.unique(np.array(shared, np.int64).reshape(-1, 2), axis=0, return_counts=True)
    return Graph(len(members), pairs, counts, members)
