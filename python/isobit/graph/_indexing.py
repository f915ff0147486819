"""NumPy's basic indexing, as a range along each axis."""

import operator
from types import EllipsisType
from typing import SupportsIndex, TypeAlias

from isobit._types import Shape

_Part: TypeAlias = SupportsIndex | slice | EllipsisType | None
Index: TypeAlias = _Part | tuple[_Part, ...]


def select(shape: Shape, index: Index) -> tuple[list[range], list[int]]:
    """What `index` takes of each axis, and the shape of the result."""
    parts: list[_Part] = list(index) if isinstance(index, tuple) else [index]
    missing = len(shape) - sum(part is not None and part is not ... for part in parts)
    ellipses = [i for i, part in enumerate(parts) if part is ...] or [len(parts)]
    if any(isinstance(part, bool) for part in parts):
        raise IndexError("a graph's value cannot be indexed by a boolean")
    if missing < 0 or len(ellipses) > 1:
        raise IndexError(f"too many indices for the shape {shape}")
    parts[ellipses[0] : ellipses[0] + 1] = [slice(None)] * missing
    ranges: list[range] = []
    sizes = []
    for part in parts:
        if part is None:
            sizes.append(1)
        elif isinstance(part, slice):
            ranges.append(range(shape[len(ranges)])[part])
            sizes.append(len(ranges[-1]))
        elif not isinstance(part, EllipsisType):
            place = range(shape[len(ranges)])[operator.index(part)]
            ranges.append(range(place, place + 1))
    return ranges, sizes
