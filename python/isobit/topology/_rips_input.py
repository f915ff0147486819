"""Given distances and births, as the arguments of a Rips call."""

from typing import Any, NamedTuple

import numpy as np

from isobit._abi.topology import Points, RipsInput
from isobit._arrays import contiguous
from isobit._types import ArrayLike, DType, Reals
from isobit._warnings import warn_caller
from isobit.topology._inputs import (
    ROUNDING_SLACK,
    Sparse,
    find_asymmetry,
    indices_of,
    points_of,
    reals,
)
from isobit.topology._precomputed import (
    Entries,
    check_square,
    check_symmetric,
    count_condensed,
    entries_of,
    row_blocks,
)


class RipsSource(NamedTuple):
    """`arguments` point into `arrays`."""

    dtype: DType
    arguments: dict[str, Any]
    arrays: list[Reals]


def _check_not_early(entries: Entries, births: Reals) -> None:
    """This is what a matrix of similarities fails."""
    i, j, times = entries
    if len(early := np.flatnonzero(times < np.maximum(births[i], births[j]))):
        i, j, time = entries.where(early[0])
        raise ValueError(
            "distances have a zero diagonal, or the points' births there, and then no pair comes "
            f"before its points: but ({i}, {j}) is {time}, with {births[i]} and {births[j]} on the "
            "diagonal. To delay such pairs, pass the diagonal as births"
        )


def _sparse(matrix: Sparse, reads_births: bool) -> tuple[Reals, Reals | None, dict[str, Any]]:
    rows, columns, values = entries = entries_of(matrix)
    own, births = entries.where(rows == columns), None
    if reads_births and own.values.any():
        births = np.zeros(matrix.shape[0], values.dtype)
        births[own.rows] = own.values
        if not np.array_equal(births[own.rows], own.values, equal_nan=True):
            raise ValueError("a point is listed with two births")
        _check_not_early(entries, births)
    arguments = {
        "input": RipsInput.SPARSE,
        "x": Points(values.ctypes.data, matrix.shape[0]),
        "ends": indices_of(np.stack([rows, columns], axis=1, dtype=np.int64)),
        "entries": len(values),
    }
    return values, births, arguments


def warn_of_lost_births(matrix: Reals) -> None:
    """A large stand-in for "never joined" makes births look like rounding beside it."""
    diagonal = matrix.diagonal()
    for rows in row_blocks(np.flatnonzero(diagonal), len(matrix)):
        block = matrix[rows]
        block[np.arange(len(rows)), rows] = 0
        nearest = block.min(axis=1, where=block > 0, initial=np.inf)
        if len(large := rows[np.abs(diagonal[rows]) > ROUNDING_SLACK * nearest]):
            at = large[0]
            warn_caller(
                "the diagonal counts as 0, since it is tiny beside the largest distances, but "
                f"({at}, {at}) is {diagonal[at]}, which is not tiny in its row: if it holds "
                "births, pass births=x.diagonal(), and otherwise set it to 0"
            )
            return


def _dense(matrix: Reals, reads_births: bool) -> tuple[Reals, Reals | None, dict[str, Any]]:
    if matrix.ndim == 1:
        values = np.ascontiguousarray(matrix)
        points = Points(values.ctypes.data, count_condensed(values))
        return values, None, {"input": RipsInput.UPPER, "x": points}
    check_square(matrix.shape)
    births = None
    if find_asymmetry(matrix):
        check_symmetric(matrix, zero_diagonal=False)
        births = matrix.diagonal() if reads_births else None
    elif reads_births:
        warn_of_lost_births(matrix)
    for rows in [] if births is None else row_blocks(np.arange(len(matrix)), len(matrix)):
        block, diagonal = matrix[rows], matrix.diagonal()
        i, j = np.nonzero(block < diagonal[rows, None])
        _check_not_early(Entries(rows[i], j, block[i, j]), diagonal)
    return matrix, births, {"input": RipsInput.MATRIX, "x": points_of(matrix)}


def given_distances(x: ArrayLike | Sparse, births: ArrayLike | None) -> RipsSource:
    """Without `births`, a diagonal that is not zero but for rounding holds them."""
    if isinstance(x, Sparse):
        values, own, arguments = _sparse(x, births is None)
    else:
        values, own, arguments = _dense(reals(x, "x"), births is None)
    if births is not None:
        own = reals(births, "births")
        if own.shape != (count := arguments["x"].count,):
            raise ValueError(f"births has the shape {own.shape}, but there are {count} points")
    if own is None:
        return RipsSource(values.dtype, arguments, [values])
    own = contiguous(own, values.dtype)
    return RipsSource(values.dtype, arguments | {"births": own.ctypes.data}, [values, own])
