"""scikit-learn transformers. A sample is a cloud for `RipsDiagrams`, and for the others it is a
list with a diagram for each dimension.

Those others learn their ranges in `fit`. A bar that does not end lasts to the threshold, if one cut
the bars off, and else to the last birth or death seen there. They compute in NumPy, so their last
bits may differ between machines.
"""

import copy
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np

from isobit._arrays import integer
from isobit._executor import Executor
from isobit._imports import is_instance, require
from isobit._types import ArrayLike, HostArray, Reals
from isobit.topology._barcode import BarcodeLike, Diagrams, count_alive, diagrams_of
from isobit.topology._inputs import Sparse
from isobit.topology._rips import MAX_DIM, rips_batch

if not TYPE_CHECKING:
    require("sklearn", "topology")

from scipy.special import entr, ndtr
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

Dims: TypeAlias = int | Sequence[int] | None

_THRESHOLD_SLACK = 2.0**-23  # between one threshold's roundings to f32 and f64


class RipsDiagrams(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[misc, call-arg]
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

    def fit(self, X: Iterable[ArrayLike | Sparse], y: object = None) -> Self:
        return self

    def transform(self, X: Iterable[ArrayLike | Sparse]) -> Sequence[list[Reals]]:
        samples = [barcode.diagrams for barcode in rips_batch(X, **self.get_params())]
        wanted = getattr(self, "_sklearn_output_config", {}).get("transform")
        if wanted == "pandas" and is_instance(X, "pandas", "Series"):
            series: Any = X
            samples = type(series)(samples, series.index, object)
        return samples

    def set_output(self, *, transform: str | None = None) -> Self:
        """Diagrams fit in no table, so they stay lists, and the next step makes the table. With
        "pandas", a Series of clouds gives a Series, whose index that table then has."""
        if transform is not None:
            self._sklearn_output_config = {"transform": transform}  # where `clone` looks for it
        return self

    def get_feature_names_out(self, input_features: object = None) -> HostArray:
        """The name of each of a sample's diagrams."""
        top = integer(self.max_dim, "max_dim", 0, MAX_DIM)
        return np.array([f"H{dim}" for dim in range(top + 1)], object)


class _Vectorizer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Joins the features of each dimension, or of those in `dims`, into one row a sample."""

    dims: Dims

    def _names(self) -> list[str]:
        """One dimension's feature names. It also checks the parameters."""
        raise NotImplementedError

    def _features(self, bars: Reals, dim: int, known_until: float) -> HostArray:
        raise NotImplementedError

    def _select(self, samples: list[Diagrams]) -> list[Diagrams]:
        if any(len(sample.bars) <= max(self.dims_) for sample in samples):
            raise ValueError(f"a sample has no diagram of dimension {max(self.dims_)}")
        return [
            Diagrams([bars[dim].astype(np.float64) for dim in self.dims_], known_until)
            for bars, known_until in samples
        ]

    def _close(self, bars: Reals, known_until: float) -> Reals:
        """Gives each bar a finite death."""
        end = np.maximum(min(self.end_, known_until), bars[:, 0])
        return np.stack([bars[:, 0], np.where(np.isinf(bars[:, 1]), end, bars[:, 1])], axis=1)

    def fit(self, X: Iterable[BarcodeLike], y: object = None) -> Self:
        self._names()
        if not (samples := list(map(diagrams_of, X))):
            raise ValueError("X has no samples")
        dims = range(len(samples[0].bars)) if self.dims is None else np.atleast_1d(self.dims)
        self.dims_: list[int] = [integer(dim, "a dimension", 0) for dim in dims]
        if not self.dims_:
            raise ValueError("there is no dimension to take features from")
        samples = self._select(samples)
        pooled = [np.concatenate(bars) for bars in zip(*(it.bars for it in samples), strict=True)]
        thresholds = [it.known_until for it in samples if it.known_until < np.inf]
        origin, self.end_ = Diagrams(pooled, max(thresholds, default=np.inf)).extent()
        closed = [
            self._close(bars, np.inf) if len(bars) else np.array([[origin, self.end_]])
            for bars in pooled
        ]
        self.ranges_ = {
            dim: (bars[:, 0].min(), bars[:, 1].max(), np.diff(bars).max())
            for dim, bars in zip(self.dims_, closed, strict=True)
        }
        return self

    def transform(self, X: Iterable[BarcodeLike]) -> Reals:
        check_is_fitted(self)
        rows = [
            [
                self._features(bars, dim, sample.known_until).ravel()
                for dim, bars in zip(self.dims_, sample.bars, strict=True)
            ]
            for sample in self._select(list(map(diagrams_of, X)))
        ]
        return np.array(rows, np.float64).reshape(len(rows), len(self.dims_) * len(self._names()))

    def get_feature_names_out(self, input_features: object = None) -> HostArray:
        check_is_fitted(self)
        return np.array([f"H{dim}_{name}" for dim in self.dims_ for name in self._names()], object)


class BettiCurve(_Vectorizer):
    """The Betti numbers at `resolution` even steps, from the first birth to the last death."""

    def __init__(self, resolution: int = 100, dims: Dims = None) -> None:
        self.resolution = resolution
        self.dims = dims

    def _names(self) -> list[str]:
        return [f"betti_{k}" for k in range(integer(self.resolution, "resolution", 1, 10**6))]

    def _features(self, bars: Reals, dim: int, known_until: float) -> HostArray:
        first, last, _ = self.ranges_[dim]
        if last > known_until * (1 + _THRESHOLD_SLACK):
            raise ValueError(
                f"the curve runs to {last:g}, past a sample's threshold, {known_until:g}: use one "
                "threshold for all samples"
            )
        return count_alive(bars, np.linspace(first, last, self.resolution))


class PersistenceLandscape(_Vectorizer):
    """Bubenik's landscapes: layer k at t is the k-th largest of max(0, min(t - birth, death - t)),
    at `resolution` even steps from the first birth to the last death."""

    def __init__(self, layers: int = 5, resolution: int = 100, dims: Dims = None) -> None:
        self.layers = layers
        self.resolution = resolution
        self.dims = dims

    def _names(self) -> list[str]:
        layers = range(integer(self.layers, "layers", 1, 1000))
        steps = range(integer(self.resolution, "resolution", 1, 10**4))
        return [f"landscape_{layer}_{step}" for layer in layers for step in steps]

    def _features(self, bars: Reals, dim: int, known_until: float) -> HostArray:
        births, deaths = self._close(bars, known_until).T[:, :, None]
        steps = np.linspace(*self.ranges_[dim][:2], self.resolution)
        tents = np.minimum(steps - births, deaths - steps)
        padded = np.concatenate([tents, np.zeros((self.layers, self.resolution))])
        return np.sort(padded, axis=0)[::-1][: self.layers]


class PersistenceImage(_Vectorizer):
    """The persistence image of Adams and others: a Gaussian at each (birth, persistence), weighted
    by its persistence and integrated over each of `resolution` squared pixels. Rows go up in
    persistence. `sigma` is a share of the span from the first birth to the last death."""

    def __init__(self, resolution: int = 20, sigma: float = 0.05, dims: Dims = None) -> None:
        self.resolution = resolution
        self.sigma = sigma
        self.dims = dims

    def _names(self) -> list[str]:
        if not 0 < self.sigma < np.inf:
            raise ValueError(f"sigma is {self.sigma}: it must be positive")
        side = range(integer(self.resolution, "resolution", 1, 1000))
        return [f"image_{row}_{column}" for row in side for column in side]

    def _features(self, bars: Reals, dim: int, known_until: float) -> HostArray:
        births, deaths = self._close(bars, known_until).T
        first, last, longest = self.ranges_[dim]
        spread = self.sigma * (last - first or abs(self.end_) or 1)

        def masses(centres: Reals, low: float, high: float) -> Reals:
            borders = np.linspace(low - 3 * spread, high + 3 * spread, self.resolution + 1)
            return np.diff(ndtr((borders - centres[:, None]) / spread), axis=1)

        lives = deaths - births
        image: Reals = (lives * masses(lives, 0, longest).T) @ masses(births, first, last)
        return image


class DiagramSummary(_Vectorizer):
    """For each dimension: the number of bars and of those that do not end; the total, longest, mean
    and standard deviation of their lengths; their entropy; and the mean birth and death."""

    def __init__(self, dims: Dims = None) -> None:
        self.dims = dims

    def _names(self) -> list[str]:
        lengths = ["total", "longest", "mean", "deviation", "entropy"]
        return ["bars", "endless", *lengths, "mean_birth", "mean_death"]

    def _features(self, bars: Reals, dim: int, known_until: float) -> HostArray:
        if not len(bars):
            return np.zeros(len(self._names()))
        births, deaths = self._close(bars, known_until).T
        lives = deaths - births
        entropy = entr(lives / (lives.sum() or 1)).sum()
        lengths = [lives.sum(), lives.max(), lives.mean(), lives.std(), entropy]
        return np.array([len(bars), np.isinf(bars).sum(), *lengths, births.mean(), deaths.mean()])
