"""scikit-learn transformers. A sample is a cloud for `RipsDiagrams` and an image for
`CubicalDiagrams`. For the others it is a list with a diagram for each dimension.

Those others learn their ranges in `fit`, from the samples whose weight is not 0. A bar that does
not end lasts to the threshold, if one cut the bars off, and else to the last birth or death seen.

For the same bits everywhere, they leave to NumPy only what rounds once for each element. Sums,
products of matrices and functions are isobit's.
"""

import copy
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Self, TypeAlias, TypeVar

import numpy as np

from isobit import rounded
from isobit._arrays import choice, integer, number, whole_numbers
from isobit._dense import matmul
from isobit._executor import Executor
from isobit._imports import is_instance, require
from isobit._library import calls
from isobit._types import ArrayLike, HostArray, Reals
from isobit.topology._barcode import (
    MAX_DIM,
    Barcode,
    BarcodeLike,
    Diagrams,
    count_alive,
    diagrams_of,
)
from isobit.topology._cubical import cubical_batch
from isobit.topology._inputs import Sparse, reals
from isobit.topology._matching import diagram_distances
from isobit.topology._rips import rips_batch

if not TYPE_CHECKING:
    require("sklearn", "topology")

from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

Dims: TypeAlias = int | Sequence[int] | None
_Result = TypeVar("_Result")

_THRESHOLD_SLACK = 2.0**-23  # between one threshold's roundings to f32 and f64


def _repeatably(compute: Callable[[], _Result]) -> _Result:
    """NumPy's arithmetic obeys the thread's rounding and flush modes."""
    return calls().in_standard_mode(compute)


def _counts(sample_weight: ArrayLike | None, count: int) -> HostArray:
    """Whether each sample counts. Ranges are the same however often a sample is repeated."""
    weights = np.ones(count) if sample_weight is None else reals(sample_weight, "sample_weight")
    weights = np.full(count, weights) if weights.ndim == 0 else weights
    if weights.shape != (count,) or not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(
            f"sample_weight needs a finite weight from 0 up for each of {count} samples"
        )
    if not weights.any():
        raise ValueError("every sample_weight is zero" if count else "X has no samples")
    return weights > 0


class _WithExecutor(BaseEstimator):  # type: ignore[misc]
    """A clone shares the `executor`, and a pickle leaves it out."""

    executor: Executor | None

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "executor": None}

    def __sklearn_clone__(self) -> Any:
        return BaseEstimator.__sklearn_clone__(copy.copy(self)).set_params(executor=self.executor)


class _DiagramMaker(TransformerMixin, _WithExecutor, auto_wrap_output_keys=None):  # type: ignore[misc, call-arg]
    max_dim: int

    def _barcodes(self, X: Any) -> list[Barcode]:
        raise NotImplementedError

    def __sklearn_is_fitted__(self) -> bool:
        return True  # it learns nothing

    def fit(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learns nothing: it is there for scikit-learn's pipelines."""
        return self

    def transform(self, X: Any) -> Sequence[list[Reals]]:
        """A list of diagrams for each sample, one for each dimension."""
        samples = [barcode.diagrams for barcode in self._barcodes(X)]
        wanted = getattr(self, "_sklearn_output_config", {}).get("transform")
        if wanted == "pandas" and is_instance(X, "pandas", "Series"):
            series: Any = X
            samples = type(series)(samples, series.index, object)
        return samples

    def set_output(self, *, transform: str | None = None) -> Self:
        """Diagrams fit in no table, so they stay lists, and the next step makes the table. With
        "pandas", a Series of samples gives a Series, whose index that table then has."""
        if transform is not None:
            self._sklearn_output_config = {"transform": transform}  # where `clone` looks for it
        return self

    def get_feature_names_out(self, input_features: object = None) -> HostArray:
        """The name of each of a sample's diagrams."""
        top = integer(self.max_dim, "max_dim", 0, MAX_DIM)
        return np.array([f"H{dim}" for dim in range(top + 1)], object)


class RipsDiagrams(_DiagramMaker, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Maps each cloud, or distance matrix, to its diagrams. The parameters are those of
    `rips_batch`. A clone shares the `executor`, and a pickle leaves it out."""

    n_perm: int | None = None  # for a pickle that lacks it

    def __init__(
        self,
        max_dim: int = 1,
        threshold: float | None = None,
        coeff: int = 2,
        metric: str = "euclidean",
        memory_limit: int | None = None,
        executor: Executor | None = None,
        n_perm: int | None = None,
    ) -> None:
        self.max_dim = max_dim
        self.threshold = threshold
        self.coeff = coeff
        self.metric = metric
        self.memory_limit = memory_limit
        self.executor = executor
        self.n_perm = n_perm

    def _barcodes(self, X: Iterable[ArrayLike | Sparse]) -> list[Barcode]:
        return rips_batch(X, **self.get_params())


class CubicalDiagrams(_DiagramMaker, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Maps each image to its diagrams. With `shape`, a sample is a row of a table, which is given
    that shape. The other parameters are those of `cubical_batch`."""

    def __init__(
        self,
        max_dim: int = 1,
        construction: str = "cells",
        superlevel: bool = False,
        shape: Sequence[int] | None = None,
        memory_limit: int | None = None,
        executor: Executor | None = None,
    ) -> None:
        self.max_dim = max_dim
        self.construction = construction
        self.superlevel = superlevel
        self.shape = shape
        self.memory_limit = memory_limit
        self.executor = executor

    def _barcodes(self, X: Any) -> list[Barcode]:
        options = self.get_params()
        if (shape := options.pop("shape")) is not None:
            table = reals(X, "X")
            X = table.reshape(len(table), *whole_numbers(shape, "shape"))
        elif getattr(X, "ndim", None) == 2:
            raise ValueError("X is a table: give the shape of the image or signal in each row")
        return cubical_batch(X, **options)


class _DiagramReader(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Reads each dimension, or those in `dims`. Superlevel bars are read negated."""

    dims: Dims
    sign_: int = 1  # for a pickle that lacks it

    def _select(self, samples: list[Diagrams]) -> list[Diagrams]:
        if any(len(sample.bars) <= max(self.dims_) for sample in samples):
            raise ValueError(f"a sample has no diagram of dimension {max(self.dims_)}")
        if any(it.sign != self.sign_ and any(map(len, it.bars)) for it in samples):
            raise ValueError("some samples are of sublevel sets, and others of superlevel sets")
        return [
            Diagrams([it.bars[dim].astype(np.float64) + 0.0 for dim in self.dims_], it.known_until)
            for it in samples
        ]

    def _close(self, bars: Reals, known_until: float) -> Reals:
        """Gives each bar a finite death."""
        end = np.maximum(min(self.end_, known_until), bars[:, 0])
        return np.stack([bars[:, 0], np.where(np.isinf(bars[:, 1]), end, bars[:, 1])], axis=1)

    def _learn_ranges(self, samples: list[Diagrams], sample_weight: ArrayLike | None) -> None:
        samples = list(itertools.compress(samples, _counts(sample_weight, len(samples))))
        self.sign_ = min(sample.sign for sample in samples)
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


class _Vectorizer(_DiagramReader):
    """Joins the features of each dimension into one row a sample."""

    def _names(self) -> list[str]:
        """One dimension's feature names. It also checks the parameters."""
        raise NotImplementedError

    def _features(self, bars: Reals, dim: int, known_until: float) -> HostArray:
        raise NotImplementedError

    def fit(
        self, X: Iterable[BarcodeLike], y: object = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learns the range of the diagrams. A sample of weight 0 is left out."""
        self._names()
        _repeatably(lambda: self._learn_ranges(list(map(diagrams_of, X)), sample_weight))
        return self

    def transform(self, X: Iterable[BarcodeLike]) -> Reals:
        """A row of features for each sample's diagrams."""
        check_is_fitted(self)
        return _repeatably(lambda: self._table(X))

    def _table(self, X: Iterable[BarcodeLike]) -> Reals:
        rows = [
            [
                self._features(bars, dim, sample.known_until).ravel()
                for dim, bars in zip(self.dims_, sample.bars, strict=True)
            ]
            for sample in self._select(list(map(diagrams_of, X)))
        ]
        return np.array(rows, np.float64).reshape(len(rows), len(self.dims_) * len(self._names()))

    def get_feature_names_out(self, input_features: object = None) -> HostArray:
        """The name of each column that `transform` gives."""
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
        return np.sort(padded + 0.0, axis=0)[::-1][: self.layers]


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
            below = rounded.erfc((centres[:, None] - borders) / spread * math.sqrt(0.5)) / 2
            return np.diff(below, axis=1)

        lives = deaths - births
        image: Reals = matmul(lives * masses(lives, 0, longest).T, masses(births, first, last))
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
        count, total = len(bars), math.fsum(lives)
        shares, mean = lives[lives > 0] / (total or 1), total / count
        entropy = 0 - math.fsum(shares[shares > 0] * rounded.log(shares[shares > 0]))
        deviation = math.sqrt(math.fsum((lives - mean) * (lives - mean)) / count)
        lengths = [total, lives.max(), mean, deviation, entropy]
        means = math.fsum(births) / count, math.fsum(deaths) / count
        return np.array([count, np.isinf(bars).sum(), *lengths, *means])


class DiagramDistances(_DiagramReader, _WithExecutor):
    """A sample's distances to those of `fit`, for an estimator with `metric="precomputed"`.

    `distance` is "wasserstein", of this `order`, or "bottleneck". The dimensions' distances are
    joined by the norm of that order. Every sample of `fit` has its column, whatever its weight. The
    other parameters are those of `diagram_distances`.
    """

    def __init__(
        self,
        distance: str = "wasserstein",
        order: float = 1,
        metric: str = "chebyshev",
        dims: Dims = None,
        memory_limit: int | None = None,
        executor: Executor | None = None,
    ) -> None:
        self.distance = distance
        self.order = order
        self.metric = metric
        self.dims = dims
        self.memory_limit = memory_limit
        self.executor = executor

    def _closed(self, samples: list[Diagrams]) -> list[list[Reals]]:
        """For each dimension, the diagram of each sample."""
        samples = self._select(samples)
        return [
            [self._close(it.bars[place], it.known_until) for it in samples]
            for place in range(len(self.dims_))
        ]

    def _table(self, x: list[list[Reals]], y: Sequence[list[Reals] | None]) -> Reals:
        orders = {"wasserstein": number(self.order, "order"), "bottleneck": math.inf}
        order = choice(orders, self.distance, "distance")
        options: dict[str, Any] = {"memory_limit": self.memory_limit, "executor": self.executor}
        tables = [
            diagram_distances(*it, order, self.metric, **options) for it in zip(x, y, strict=True)
        ]
        return _repeatably(lambda: _norm_of(tables, order))

    def fit(
        self, X: Iterable[BarcodeLike], y: object = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Keeps the samples to which `transform` measures."""
        samples = list(map(diagrams_of, X))
        _repeatably(lambda: self._learn_ranges(samples, sample_weight))
        self.diagrams_ = _repeatably(lambda: self._closed(samples))
        return self

    def transform(self, X: Iterable[BarcodeLike]) -> Reals:
        """A row for each sample, with its distance to each of those of `fit`."""
        check_is_fitted(self)
        samples = list(map(diagrams_of, X))
        return self._table(_repeatably(lambda: self._closed(samples)), self.diagrams_)

    def fit_transform(
        self, X: Iterable[BarcodeLike], y: object = None, sample_weight: ArrayLike | None = None
    ) -> Reals:
        """`fit` and then `transform`, but each pair is measured once."""
        self.fit(X, y, sample_weight)
        return self._table(self.diagrams_, [None] * len(self.dims_))

    def get_feature_names_out(self, input_features: object = None) -> HostArray:
        """The name of each column that `transform` gives."""
        check_is_fitted(self)
        return np.array([f"distance_{k}" for k in range(len(self.diagrams_[0]))], object)


def _norm_of(tables: list[Reals], order: float) -> Reals:
    largest: Reals = np.max(tables, axis=0)
    if order == math.inf or len(tables) == 1:
        return largest
    if order == 1:
        return sum(tables[1:], tables[0])
    terms = [rounded.power(it / np.where(largest > 0, largest, 1), order) for it in tables]
    return largest * rounded.power(sum(terms[1:], terms[0]), 1 / order)
