"""What a framework's `capture` records, as clouds for `isobit.topology`."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from isobit import topology
from isobit._arrays import integer
from isobit._types import HostArray


class Activations(Mapping[str, HostArray]):
    """Each layer's outputs by its name, as one array of (points, coordinates) for all its calls.

    With no `axis`, each sample of a batch is a point. Otherwise that axis holds the coordinates,
    and each place along the others is a point: -1 gives tokens, and 1 the pixels of NCHW images.
    Only a layer's first `limit` points are kept. Of several outputs, the first tensor counts.
    """

    def __init__(
        self,
        layers: str | Iterable[str],
        axis: int | None,
        limit: int | None,
        *,
        tensor_type: type,
        to_numpy: Callable[[Any], HostArray],
    ) -> None:
        names = [layers] if isinstance(layers, str) else list(layers)
        if not all(isinstance(name, str) for name in names):
            raise TypeError("layers must be given by their names")
        self._axis = None if axis is None else integer(axis, "axis", -64, 63)
        most = 2**62 if limit is None else integer(limit, "limit", 1, 2**62)
        self._parts: dict[str, list[HostArray]] = {name: [] for name in names}
        self._room = dict.fromkeys(names, most)
        self._tensor_type, self._to_numpy = tensor_type, to_numpy

    def record(self, name: str, output: Any) -> None:
        """Adds a copy of a layer's output, since the next layer may work in place."""
        if not self._room[name]:
            return
        tensor = next(self._tensors_in(output), None)
        if tensor is None:
            raise TypeError(f"{name} gave a {type(output).__name__}, which holds no tensor")
        points, parts = self._points(np.atleast_1d(self._to_numpy(tensor))), self._parts[name]
        if parts and points.shape[1] != parts[0].shape[1]:
            raise ValueError(
                f"{name} gave points of {parts[0].shape[1]} coordinates, and then of "
                f"{points.shape[1]}: choose an axis whose size is fixed"
            )
        parts.append(points[: self._room[name]].copy())
        self._room[name] -= len(parts[-1])

    def _tensors_in(self, output: Any) -> Iterator[Any]:
        if isinstance(output, self._tensor_type):
            yield output
        elif isinstance(output, Mapping | tuple | list):
            for part in output.values() if isinstance(output, Mapping) else output:
                yield from self._tensors_in(part)

    def _points(self, values: HostArray) -> HostArray:
        if self._axis is None:
            return values.reshape(len(values), math.prod(values.shape[1:]))
        values = np.moveaxis(values, self._axis, -1)
        return values.reshape(math.prod(values.shape[:-1]), values.shape[-1])

    def __getitem__(self, name: str) -> HostArray:
        """A layer that has not run has no points."""
        parts = self._parts[name]
        if len(parts) > 1:
            parts[:] = [np.concatenate(parts)]
        return parts[0] if parts else np.empty((0, 0), np.float32)

    def __iter__(self) -> Iterator[str]:
        return iter(self._parts)

    def __len__(self) -> int:
        return len(self._parts)

    def diagnose(self, **options: Any) -> dict[str, topology.Diagnosis]:
        """`isobit.topology.diagnose` of each layer."""
        return {name: topology.diagnose(points, **options) for name, points in self.items()}

    def rips(self, **options: Any) -> dict[str, topology.Barcode]:
        """`isobit.topology.rips` of each layer."""
        return {name: topology.rips(points, **options) for name, points in self.items()}
