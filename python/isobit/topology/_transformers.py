"""scikit-learn transformers. A sample is a cloud for `RipsDiagrams`, and for the others it is a
list with a diagram for each dimension.

Those others learn their ranges in `fit`, and end a bar that never ends at the last birth or death
that they saw there. They compute in NumPy, so their last bits may differ between machines.
"""

import copy
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from isobit._adapters import require
from isobit._arrays import integer
from isobit._executor import Executor
from isobit.topology._inputs import Array
from isobit.topology._rips import count_alive, diagrams_of, last_event, rips_batch

if not TYPE_CHECKING:
    require("sklearn", "topology")

from scipy.special import entr, ndtr
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted


class RipsDiagrams(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Maps each cloud, or distance matrix, to its diagrams. The parameters are those of
    `rips_batch`. A clone shares the `executor`, and a pickle leaves it out."""

    def __init__(
        self,
        max_dim: int = 1,
        threshold: float | None = None,
        coeff: int = 2,
        metric: str = "euclidean",
        memory_limit: int | None = None,
        executor: Executor | None = None,
    ) -> None:
        self.max_dim = max_dim
        self.threshold = threshold
        self.coeff = coeff
        self.metric = metric
        self.memory_limit = memory_limit
        self.executor = executor

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "executor": None}

    def __sklearn_clone__(self) -> Any:
        return BaseEstimator.__sklearn_clone__(copy.copy(self)).set_params(executor=self.executor)

    def __sklearn_is_fitted__(self) -> bool:
        return True  # it learns nothing

    def fit(self, X: Any, y: Any = None) -> Self:
        return self

    def transform(self, X: Any) -> list[list[Array]]:
        return [barcode.diagrams for barcode in rips_batch(X, **self.get_params())]


class _Vectorizer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Joins the features of each dimension, or of those in `dims`, into one row a sample."""

    dims: Any

    def _names(self) -> list[str]:
        """One dimension's feature names. It also checks the parameters."""
        raise NotImplementedError

    def _features(self, bars: Array, dim: int) -> Array:
        raise NotImplementedError

    def _select(self, X: Any) -> list[list[Array]]:
        samples = [diagrams_of(sample) for sample in X]
        if any(len(diagrams) <= max(self.dims_) for diagrams in samples):
            raise ValueError(f"a sample has no diagram of dimension {max(self.dims_)}")
        return [[diagrams[dim].astype(np.float64) for dim in self.dims_] for diagrams in samples]

    def _close(self, bars: Array) -> Array:
        """Gives each bar a finite death."""
        ends = np.where(np.isinf(bars[:, 1]), np.maximum(self.end_, bars[:, 0]), bars[:, 1])
        return np.stack([bars[:, 0], ends], axis=1)

    def fit(self, X: Any, y: Any = None) -> Self:
        self._names()
        if not len(X):
            raise ValueError("X has no samples")
        dims = range(len(diagrams_of(X[0]))) if self.dims is None else np.atleast_1d(self.dims)
        self.dims_: list[int] = [integer(dim, "a dimension", 0) for dim in dims]
        if not self.dims_:
            raise ValueError("there is no dimension to take features from")
        pooled = [np.concatenate(diagrams) for diagrams in zip(*self._select(X), strict=True)]
        self.end_ = last_event(pooled)
        closed = [self._close(bars) if len(bars) else np.array([[0, self.end_]]) for bars in pooled]
        self.ranges_ = {
            dim: (bars[:, 0].min(), bars[:, 1].max(), np.diff(bars).max())
            for dim, bars in zip(self.dims_, closed, strict=True)
        }
        return self

    def transform(self, X: Any) -> Array:
        check_is_fitted(self)
        rows = [
            [
                self._features(bars, dim).ravel()
                for dim, bars in zip(self.dims_, sample, strict=True)
            ]
            for sample in self._select(X)
        ]
        return np.array(rows, np.float64).reshape(len(rows), len(self.dims_) * len(self._names()))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        check_is_fitted(self)
        return np.array([f"H{dim}_{name}" for dim in self.dims_ for name in self._names()], object)


class BettiCurve(_Vectorizer):
    """The Betti numbers at `resolution` even steps, from the first birth to the last death."""

    def __init__(self, resolution: int = 100, dims: Any = None) -> None:
        self.resolution = resolution
        self.dims = dims

    def _names(self) -> list[str]:
        return [f"betti_{k}" for k in range(integer(self.resolution, "resolution", 1, 10**6))]

    def _features(self, bars: Array, dim: int) -> Array:
        return count_alive(bars, np.linspace(*self.ranges_[dim][:2], self.resolution))


class PersistenceLandscape(_Vectorizer):
    """Bubenik's landscapes: layer k at t is the k-th largest of max(0, min(t - birth, death - t)),
    at `resolution` even steps from the first birth to the last death."""

    def __init__(self, layers: int = 5, resolution: int = 100, dims: Any = None) -> None:
        self.layers = layers
        self.resolution = resolution
        self.dims = dims

    def _names(self) -> list[str]:
        layers = range(integer(self.layers, "layers", 1, 1000))
        steps = range(integer(self.resolution, "resolution", 1, 10**4))
        return [f"landscape_{layer}_{step}" for layer in layers for step in steps]

    def _features(self, bars: Array, dim: int) -> Array:
        births, deaths = self._close(bars).T[:, :, None]
        steps = np.linspace(*self.ranges_[dim][:2], self.resolution)
        tents = np.minimum(steps - births, deaths - steps)
        padded = np.concatenate([tents, np.zeros((self.layers, self.resolution))])
        return np.sort(padded, axis=0)[::-1][: self.layers]


class PersistenceImage(_Vectorizer):
    """The persistence image of Adams and others: a Gaussian at each (birth, persistence), weighted
    by its persistence and integrated over each of `resolution` squared pixels. Rows go up in
    persistence. `sigma` is a share of the span from the first birth to the last death."""

    def __init__(self, resolution: int = 20, sigma: float = 0.05, dims: Any = None) -> None:
        self.resolution = resolution
        self.sigma = sigma
        self.dims = dims

    def _names(self) -> list[str]:
        if not 0 < self.sigma < np.inf:
            raise ValueError(f"sigma is {self.sigma}: it must be positive")
        side = range(integer(self.resolution, "resolution", 1, 1000))
        return [f"image_{row}_{column}" for row in side for column in side]

    def _features(self, bars: Array, dim: int) -> Array:
        births, deaths = self._close(bars).T
        first, last, longest = self.ranges_[dim]
        spread = self.sigma * (last - first or self.end_)

        def masses(centres: Array, low: float, high: float) -> Array:
            borders = np.linspace(low - 3 * spread, high + 3 * spread, self.resolution + 1)
            return np.diff(ndtr((borders - centres[:, None]) / spread), axis=1)

        lives = deaths - births
        image: Array = (lives * masses(lives, 0, longest).T) @ masses(births, first, last)
        return image


class DiagramSummary(_Vectorizer):
    """For each dimension: the number of bars and of those that never end; the total, longest, mean
    and standard deviation of their lengths; their entropy; and the mean birth and death."""

    def __init__(self, dims: Any = None) -> None:
        self.dims = dims

    def _names(self) -> list[str]:
        lengths = ["total", "longest", "mean", "deviation", "entropy"]
        return ["bars", "endless", *lengths, "mean_birth", "mean_death"]

    def _features(self, bars: Array, dim: int) -> Array:
        if not len(bars):
            return np.zeros(len(self._names()))
        births, deaths = self._close(bars).T
        lives = deaths - births
        entropy = entr(lives / (lives.sum() or 1)).sum()
        lengths = [lives.sum(), lives.max(), lives.mean(), lives.std(), entropy]
        return np.array([len(bars), np.isinf(bars).sum(), *lengths, births.mean(), deaths.mean()])
