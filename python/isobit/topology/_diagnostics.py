"""What to know about a cloud before asking for its barcode."""

from dataclasses import dataclass

import numpy as np

from isobit._arrays import integer, number
from isobit._types import ArrayLike, Reals
from isobit.topology._inputs import users_cloud
from isobit.topology._pairs import distance_blocks, distances, spanning_forest

_SAMPLED_DISTANCES = 2**25
_WALKS = 256
_BYTES_PER_EDGE = 32  # the sorted list, and the neighbour lists or the matrix


@dataclass(frozen=True)
class Diagnosis:
    """The result of `diagnose`. Printing it gives a short report.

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
            "Points": f"{self.points:,} of {self.coordinates} coordinates",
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


def _estimate_cliques(x: Reals, threshold: float, metric: str, top: int) -> Reals:
    """Knuth's estimate of the simplices of dimension 1 to `top`: grow a clique by random common
    neighbours, and multiply the numbers of choices."""
    totals, random = np.zeros(top), np.random.default_rng(0)
    for walk in range(_WALKS):
        candidates, chosen, weight = x, walk * len(x) // _WALKS, len(x) / _WALKS
        for dim in range(1, top + 1):
            near = distances(candidates[chosen, None], candidates, metric)[0] <= threshold
            near[chosen] = False
            candidates = candidates[near]
            if not len(candidates):
                break
            weight *= len(candidates) / (dim + 1)
            totals[dim - 1] += weight
            chosen = int(random.integers(len(candidates)))
    return totals


def diagnose(
    x: ArrayLike, threshold: float | None = None, max_dim: int = 1, metric: str = "euclidean"
) -> Diagnosis:
    """A cloud's duplicates, scale and components, and the cost of `rips` at `threshold`, which is
    the enclosing radius by default. It holds no matrix of all distances."""
    x = users_cloud(x)
    count, top = len(x), integer(max_dim, "max_dim", 0, 30) + 1
    if threshold is not None and not number(threshold, "the threshold") >= 0:
        raise ValueError(f"the threshold is {threshold}: it must be 0 or more")
    merges = spanning_forest(x, None, metric)
    nearest = np.full(count, np.inf)
    np.minimum.at(nearest, merges.pairs.ravel(), merges.lengths.repeat(2))

    sample = min(count, max(_WALKS, _SAMPLED_DISTANCES // max(count, 1)))
    rows = np.arange(sample) * count // max(sample, 1)
    reaches = [float(r) for _, block in distance_blocks(x, rows, metric) for r in block.max(axis=1)]
    enclosing = min(reaches, default=0.0)
    largest = float(np.finfo(x.dtype).max)
    limit = float(x.dtype.type(min(enclosing if threshold is None else threshold, largest)))
    joined = sum(int((block <= limit).sum()) for _, block in distance_blocks(x, rows, metric))
    edge_count = (joined - sample) * count // max(2 * sample, 1)
    higher = _estimate_cliques(x, limit, metric, top)[1:] if edge_count else np.zeros(top - 1)
    return Diagnosis(
        points=count,
        coordinates=x.shape[1],
        duplicates=int((merges.lengths == 0).sum()),
        spacing=float(np.median(nearest)) if count > 1 else 0.0,
        connecting_radius=float(merges.lengths.max(initial=0)),
        enclosing_radius=enclosing,
        diameter=max(reaches, default=0.0),
        threshold=enclosing if threshold is None else float(threshold),
        components=count - int((merges.lengths <= limit).sum()),
        simplices=(count, edge_count, *(round(float(n)) for n in higher)),
        graph_bytes=_BYTES_PER_EDGE * edge_count,
        sampled=sample < count,
    )
