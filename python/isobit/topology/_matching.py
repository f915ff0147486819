"""Bottleneck and Wasserstein distances between diagrams."""

import functools
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple, overload

import numpy as np

from isobit._abi.diagrams import Diagrams, MatchingArgs
from isobit._abi.topology import Pairs
from isobit._arrays import F64, number, precision_of, readable
from isobit._executor import Executor
from isobit._settings import long_call
from isobit._types import ArrayLike, Integers, Reals
from isobit.topology._barcode import Barcode
from isobit.topology._inputs import byte_limit, indices_of, metric_called, reals
from isobit.topology._tiles import fill_distances


class Matching(NamedTuple):
    """A distance with its matching. `pairs` has a row (i, j) for each bar i of the first diagram,
    and then one for each bar j of the second that is left. -1 stands for the diagonal."""

    distance: float
    pairs: Integers


def as_diagram(value: ArrayLike, name: str) -> Reals:
    """In float64."""
    if isinstance(value, Barcode):
        raise TypeError(f"{name} is a barcode: pass one dimension's bars, such as its diagrams[1]")
    if isinstance(value, list) and value and getattr(value[0], "ndim", 0) == 2:
        raise ValueError(f"{name} is a list of diagrams: pass one of them, such as diagrams[1]")
    bars = reals(value, name)
    if bars.size and (bars.ndim != 2 or bars.shape[1] != 2):
        raise ValueError(f"{name} has the shape {bars.shape}, not (bars, 2)")
    return readable(bars, F64).reshape(-1, 2)


def direction_of(bars: Reals) -> int:
    """-1 for the bars of a superlevel filtration, whose births are above their deaths."""
    falling = bars[:, 0] > bars[:, 1]
    if not falling.any():
        return 1
    if (bars[:, 0] < bars[:, 1]).any():
        birth, death = bars[falling][0]
        raise ValueError(
            f"the bar ({birth:g}, {death:g}) dies before its birth, but others die after theirs"
        )
    return -1


def _measure(
    x: Sequence[Reals],
    y: Sequence[Reals] | None,
    order: float,
    metric: str,
    memory_limit: int | None,
    partners: Integers | None = None,
) -> Reals:
    """The table, from checked diagrams."""
    every = [*x, *([] if y is None else y)]
    bars = np.ascontiguousarray(np.concatenate([np.empty((0, 2)), *every]))
    if direction_of(bars) < 0:
        bars = -bars
    starts = np.array([0, *itertools.accumulate(map(len, every))], np.int64)
    n, m, order = len(x), len(every) - len(x), number(order, "order")
    out = np.empty(n * (n - 1) // 2 if y is None else (n, m))
    args = MatchingArgs(
        precision=precision_of(F64),
        metric=metric_called(metric),
        x=Diagrams(bars.ctypes.data, indices_of(starts), n),
        y=Diagrams(bars.ctypes.data, indices_of(starts[n:]), m),
        pairs=Pairs.WITHIN if y is None else Pairs.ACROSS,
        order=order,
        out=out.ctypes.data,
        partners=indices_of(partners),
        memory_limit=byte_limit(memory_limit),
    )
    long_call("isobit_bottleneck" if order == math.inf else "isobit_wasserstein", args)
    if y is not None:
        return out
    table, upper = np.zeros((n, n)), ~np.tri(n, dtype=bool)
    table[upper] = table.T[upper] = out
    return table


@overload
def wasserstein(
    a: ArrayLike,
    b: ArrayLike,
    order: float = ...,
    metric: str = ...,
    *,
    matching: Literal[False] = ...,
    memory_limit: int | None = ...,
) -> float: ...
@overload
def wasserstein(
    a: ArrayLike,
    b: ArrayLike,
    order: float = ...,
    metric: str = ...,
    *,
    matching: Literal[True],
    memory_limit: int | None = ...,
) -> Matching: ...
def wasserstein(
    a: ArrayLike,
    b: ArrayLike,
    order: float = 1,
    metric: str = "chebyshev",
    *,
    matching: bool = False,
    memory_limit: int | None = None,
) -> float | Matching:
    """The Wasserstein distance between two diagrams: the least norm, of this `order`, of the
    lengths in a matching.

    A bar goes to one of the other diagram, or to the diagonal. `metric` measures that: chebyshev
    (L-infinity), euclidean or manhattan. Bars that never end go to each other, and the distance is
    `inf` if their numbers differ. With `matching`, the result is a `Matching`.
    """
    a, b = as_diagram(a, "a"), as_diagram(b, "b")
    partners = np.empty(len(a), np.int64) if matching else None
    distance = float(_measure([a], [b], order, metric, memory_limit, partners)[0, 0])
    if partners is None:
        return distance
    left = np.setdiff1d(np.arange(len(b)), partners)
    rows = np.concatenate([np.arange(len(a)), np.full(len(left), -1)])
    return Matching(distance, np.stack([rows, np.concatenate([partners, left])], axis=1))


@overload
def bottleneck(
    a: ArrayLike,
    b: ArrayLike,
    metric: str = ...,
    *,
    matching: Literal[False] = ...,
    memory_limit: int | None = ...,
) -> float: ...
@overload
def bottleneck(
    a: ArrayLike,
    b: ArrayLike,
    metric: str = ...,
    *,
    matching: Literal[True],
    memory_limit: int | None = ...,
) -> Matching: ...
def bottleneck(
    a: ArrayLike,
    b: ArrayLike,
    metric: str = "chebyshev",
    *,
    matching: Any = False,
    memory_limit: int | None = None,
) -> float | Matching:
    """The bottleneck distance between two diagrams: `wasserstein` of order `inf`."""
    found: float | Matching = wasserstein(
        a, b, math.inf, metric, matching=matching, memory_limit=memory_limit
    )
    return found


def _as_objects(diagrams: Iterable[ArrayLike], name: str) -> Any:
    return np.fromiter((as_diagram(it, f"a diagram of {name}") for it in diagrams), object)


def diagram_distances(
    x: Iterable[ArrayLike],
    y: Iterable[ArrayLike] | None = None,
    order: float = 1,
    metric: str = "chebyshev",
    *,
    memory_limit: int | None = None,
    executor: Executor | None = None,
) -> Reals:
    """`wasserstein` from each diagram of `x` to each of `y`, or of `x` itself. An `order` of `inf`
    gives the bottleneck distance. `executor` is as for `distances`."""
    first, second = _as_objects(x, "x"), None if y is None else _as_objects(y, "y")
    measure = functools.partial(_measure, order=order, metric=metric, memory_limit=memory_limit)
    if executor is None:
        return measure(first, second)
    measure([*first, *([] if second is None else second)], [])  # with no pairs, this only checks
    out = np.empty((len(first), len(first if second is None else second)))
    fill_distances(executor, measure, first, second, out)
    return out
