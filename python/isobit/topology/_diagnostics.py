"""What to know about a cloud before asking for its barcode."""

from dataclasses import dataclass

import numpy as np

from isobit._arrays import integer
from isobit._types import ArrayLike, Integers, Reals
from isobit.topology._inputs import Sparse
from isobit.topology._neighbours import find_nearest
from isobit.topology._pairs import checked_threshold, distance_blocks, distances, spanning_forest
from isobit.topology._precomputed import Distances, Space, space_of

MAX_DIAGNOSED_DIM = 30
_SAMPLED_DISTANCES = 2**25
_WALKS = 256
_BYTES_PER_EDGE = 32  # the sorted list, and the neighbour lists or the matrix


@dataclass(frozen=True)
class Diagnosis:
    """The result of `diagnose`. Printing it gives a short report.

    - `coordinates`: 0 for precomputed distances.
    - `duplicates`: the points at distance 0 from an earlier one.
    - `spacing`: the median distance from a point to its nearest neighbour.
    - `connecting_radius`: the least threshold that leaves one component.
    - `enclosing_radius`: the threshold past which no bar lives but that component's.
    - `simplices`: how many the complex has at `threshold`, in each dimension to `max_dim + 1`.
      Those above edges are estimates.
    - `graph_bytes`: about what `rips` needs for the edges. Its columns come on top.
    - `sampled`: whether the diameter, the enclosing radius and the edges come from a sample.
    """

    points: int
    coordinates: int
    duplicates: int
    spacing: float
    connecting_radius: float
    enclosing_radius: float
    diameter: float
    threshold: float
    components: int
    simplices: tuple[int, ...]
    graph_bytes: int
    sampled: bool

    def facts(self) -> dict[str, str]:
        """The report's lines."""
        about = "about " if self.sampled else ""
        return {
            "Points": f"{self.points:,}"
            + f" of {self.coordinates} coordinates" * bool(self.coordinates),
            "Duplicates": f"{self.duplicates:,}",
            "Nearest neighbour, median": f"{self.spacing:.4g}",
            "Connected from": f"{self.connecting_radius:.4g}",
            "Enclosing radius": f"{about}{self.enclosing_radius:.4g}",
            "Diameter": f"{about}{self.diameter:.4g}",
            f"Components at {self.threshold:.4g}": f"{self.components:,}",
            "Edges there": f"{about}{self.simplices[1]:,} ({self.graph_bytes / 2**20:.3g} MiB)",
            **{f"{k}-simplices": f"about {n:.2g}" for k, n in enumerate(self.simplices) if k > 1},
        }

    def __str__(self) -> str:
        return "\n".join(f"{name}: {value}" for name, value in self.facts().items())


def _lengths_from(x: Space, point: int, others: Integers, metric: str) -> Reals:
    if isinstance(x, Distances):
        return x.rows(np.array([point]))[:, others]
    found: Reals = distances(x[point, None], x if len(others) == len(x) else x[others], metric)
    return found


def _estimate_cliques(x: Space, threshold: float, metric: str, top: int) -> Reals:
    """Knuth's estimate of the simplices of dimension 1 to `top`: grow a clique by random common
    neighbours, and multiply the numbers of choices."""
    totals, random = np.zeros(top), np.random.default_rng(0)
    everyone = np.arange(len(x))
    for walk in range(_WALKS):
        candidates, chosen, weight = everyone, walk * len(x) // _WALKS, len(x) / _WALKS
        for dim in range(1, top + 1):
            near = _lengths_from(x, candidates[chosen], candidates, metric)[0] <= threshold
            near[chosen] = False
            candidates = candidates[near]
            if not len(candidates):
                break
            weight *= len(candidates) / (dim + 1)
            totals[dim - 1] += weight
            chosen = int(random.integers(len(candidates)))
    return totals


def diagnose(
    x: ArrayLike | Sparse,
    threshold: float | None = None,
    max_dim: int = 1,
    metric: str = "euclidean",
) -> Diagnosis:
    """A cloud's duplicates, scale and components, and the cost of `rips` at `threshold`, which is
    the enclosing radius by default. It holds no matrix of all distances."""
    space = space_of(x, metric)
    count, top = len(space), integer(max_dim, "max_dim", 0, MAX_DIAGNOSED_DIM) + 1
    limit = checked_threshold(threshold, space.dtype)
    merges = spanning_forest(space, None, metric)
    is_connected = len(merges.lengths) >= count - 1
    nearest = find_nearest(space, int(count > 1), metric).lengths

    sample = min(count, max(_WALKS, _SAMPLED_DISTANCES // max(count, 1)))
    rows = np.arange(sample) * count // max(sample, 1)
    reaches, joined = [], 0
    for _, block in distance_blocks(space, rows, metric):
        reaches += block.max(axis=1).tolist()
        joined += 0 if threshold is None else int(np.count_nonzero(block <= limit))
    enclosing = min(reaches, default=0.0)
    if threshold is None:
        limit = checked_threshold(enclosing, space.dtype)
        joined = sum(
            int(np.count_nonzero(it <= limit)) for _, it in distance_blocks(space, rows, metric)
        )
    edge_count = (joined - sample) * count // max(2 * sample, 1)
    higher = _estimate_cliques(space, limit, metric, top)[1:] if edge_count else np.zeros(top - 1)
    return Diagnosis(
        points=count,
        coordinates=0 if isinstance(space, Distances) else space.shape[1],
        duplicates=int((merges.lengths == 0).sum()),
        spacing=float(np.median(nearest.astype(np.float64))) if count > 1 else 0.0,
        connecting_radius=float(merges.lengths.max(initial=0)) if is_connected else np.inf,
        enclosing_radius=enclosing,
        diameter=max(reaches, default=0.0),
        threshold=enclosing if threshold is None else float(threshold),
        components=count - int((merges.lengths <= limit).sum()),
        simplices=(count, edge_count, *(round(float(n)) for n in higher)),
        graph_bytes=_BYTES_PER_EDGE * edge_count,
        sampled=sample < count,
    )
