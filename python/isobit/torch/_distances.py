"""`torch.ops.isobit.distances`.

Like the distances, their derivatives are sums over the differences x[i] - y[j], and are never
expanded into products of the points: near points far from the origin stay right. Two operators
hold those sums, and each is the other's derivative:

    pull(w, x, y)[i]          = sum over j of w[i, j] * (x[i] - y[j])
    project(u, v, x, y)[i, j] = (u[i] - v[j]) . (x[i] - y[j])

With `signs`, x[i] - y[j] is replaced by its signs, as the Manhattan distance needs, or for
Chebyshev's by that of its first largest coordinate.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from isobit import _dense, topology
from isobit._abi.topology import Metric
from isobit.topology._inputs import metric_called
from isobit.topology._precomputed import is_precomputed
from isobit.torch._matmul import batch_shape, product
from isobit.torch._operator import Gradients, Needs, batch_first, define, total
from isobit.torch._tensors import check_precision, check_type, promoted, result_tensor

_TILE_VALUES = 2**18  # differences that are held at a time
_GPU_TILE_VALUES = 2**25  # enough to outlast their launches
_SIGNS = {Metric.MANHATTAN: 1, Metric.CHEBYSHEV: 2}
_ANGULAR = Metric.COSINE, Metric.CORRELATION


def distances(x: Tensor, y: Tensor | None = None, metric: str = "euclidean") -> Tensor:
    """From each row of `x` to each row of `y`, or of `x` itself, with the bits of
    `isobit.topology.distances`. Axes before the last two broadcast, as in `torch.cdist`.

    Where a distance has no derivative, as between equal points, it is taken as 0.
    """
    check_type(str, metric=metric)
    if is_precomputed(metric):
        if y is not None or x.ndim < 2 or x.shape[-1] != x.shape[-2]:
            raise ValueError("precomputed distances are one square matrix, with no y")
        below = promoted(x=x, y=x)[0].tril(-1)
        return below + below.mT
    x, y = promoted(x=x, y=x if y is None else y)
    x, y = (cloud.unsqueeze(1) if cloud.ndim == 1 else cloud for cloud in (x, y))
    if x.shape[:-2] != y.shape[:-2]:
        batch = batch_shape(x, y)
        x, y = x.expand(*batch, -1, -1), y.expand(*batch, -1, -1)
    return _distances(x, y, metric)


def _describe(x: Tensor, y: Tensor, metric: str) -> Tensor:
    check_precision(x=x, y=y)
    metric_called(metric)
    if min(x.ndim, y.ndim) < 2 or x.shape[:-2] != y.shape[:-2] or x.shape[-1] != y.shape[-1]:
        raise ValueError(
            f"x has the shape {tuple(x.shape)} and y {tuple(y.shape)}, but they must be "
            "(..., points, coordinates), and differ in their points alone"
        )
    return _for_pairs(x, y)


def _for_pairs(x: Tensor, y: Tensor) -> Tensor:
    return x.new_empty((*x.shape[:-1], y.shape[-2]))


def _kernel(x: Tensor, y: Tensor, metric: str) -> Tensor:
    if x.ndim == 2:
        return result_tensor(topology.distances(x, y, metric))
    out = _for_pairs(x, y)
    for cloud in np.ndindex(x.shape[:-2]):
        out[cloud] = _kernel(x[cloud], y[cloud], metric)
    return out


def _tiles(x: Tensor, y: Tensor) -> Iterator[tuple[Any, Any]]:
    """The indices of some rows of a cloud in `x`, and of the cloud in `y` that they pair with."""
    values = _GPU_TILE_VALUES if x.is_cuda else _TILE_VALUES
    step = max(1, values // max(1, y.shape[-2] * y.shape[-1]))
    for cloud in np.ndindex(x.shape[:-2]):
        for first in range(0, x.shape[-2], step):
            yield (*cloud, slice(first, first + step)), cloud


def _differences(x: Tensor, y: Tensor, signs: int = 0) -> Tensor:
    found = x.unsqueeze(1) - y
    if signs == _SIGNS[Metric.CHEBYSHEV] and found.numel():
        largest = found.abs().argmax(-1, keepdim=True)
        found = torch.zeros_like(found).scatter_(-1, largest, found.gather(-1, largest))
    return found.sign_() if signs else found


def _pull_kernel(w: Tensor, x: Tensor, y: Tensor, signs: int) -> Tensor:
    out = x.new_empty(x.shape)
    for rows, cloud in _tiles(x, y):
        differences = _differences(x[rows], y[cloud], signs)
        out[rows] = result_tensor(_dense.matmul(w[rows].unsqueeze(1), differences)).squeeze(1)
    return out


def _project_kernel(u: Tensor, v: Tensor, x: Tensor, y: Tensor, signs: int) -> Tensor:
    out, ones = _for_pairs(x, y), x.new_ones(x.shape[-1])
    for rows, cloud in _tiles(x, y):
        terms = _differences(u[rows], v[cloud]).mul_(_differences(x[rows], y[cloud], signs))
        out[rows] = result_tensor(_dense.matmul(terms, ones))
    return out


def _row_sums(w: Tensor) -> Tensor:
    return product(w, w.new_ones((w.shape[-1], 1)))


def _pull_both(w: Tensor, needs: Needs, x: Tensor, y: Tensor, signs: int) -> Gradients:
    return (
        _pull(w, x, y, signs) if needs[0] else None,
        _pull(w.mT, y, x, signs) if needs[1] else None,
    )


def _filled(tangents: Gradients, x: Tensor, y: Tensor) -> list[Tensor]:
    pairs = zip(tangents[:2], (x, y), strict=True)
    return [torch.zeros_like(like) if it is None else it for it, like in pairs]


def _pull_backward(
    gradient: Tensor, needs: Needs, w: Tensor, x: Tensor, y: Tensor, signs: int
) -> Gradients:
    return (
        _project(gradient, torch.zeros_like(y), x, y, signs) if needs[0] else None,
        _row_sums(w) * gradient if needs[1] and not signs else None,
        -product(w.mT, gradient) if needs[2] and not signs else None,
    )


def _pull_tangent(tangents: Gradients, w: Tensor, x: Tensor, y: Tensor, signs: int) -> Tensor:
    return total(
        None if tangents[0] is None else _pull(tangents[0], x, y, signs),
        x.new_zeros(x.shape) if signs else _pull(w, *_filled(tangents[1:], x, y), 0),
    )


def _project_backward(
    gradient: Tensor, needs: Needs, u: Tensor, v: Tensor, x: Tensor, y: Tensor, signs: int
) -> Gradients:
    to_points = () if signs else _pull_both(gradient, needs[2:], u, v, 0)
    return (*_pull_both(gradient, needs, x, y, signs), *to_points)


def _project_tangent(
    tangents: Gradients, u: Tensor, v: Tensor, x: Tensor, y: Tensor, signs: int
) -> Tensor:
    return total(
        _project(*_filled(tangents, u, v), x, y, signs),
        None if signs else _project(u, v, *_filled(tangents[2:], x, y), 0),
    )


def _rescaled(change: Tensor, found: Tensor, metric: Metric) -> Tensor:
    """Times the distance's derivative by half the squared one."""
    if metric is Metric.EUCLIDEAN:
        limits = torch.finfo(found.dtype)
        equal = found < limits.tiny / limits.eps  # or so nearly that the quotient might overflow
        return (change / found.masked_fill(equal, 1)).masked_fill(equal, 0)
    return change * 2 if metric is Metric.SQEUCLIDEAN else change


def _on_sphere(x: Tensor) -> tuple[Tensor, Tensor]:
    """The points at unit length, and their lengths. No square overflows or underflows."""
    largest = x.detach().abs().amax(-1, keepdim=True) if x.shape[-1] else 1
    scaled = x / largest
    length = _distances(scaled, x.new_zeros((*x.shape[:-2], 1, x.shape[-1])), "euclidean")
    return scaled / length, length * largest


def _along_sphere(change: Tensor | None, unit: Tensor, length: Tensor) -> Tensor | None:
    """Times the derivative of x / |x|, which is symmetric."""
    return None if change is None else (change - unit * _row_sums(unit * change)) / length


def _centred(x: Any, metric: Metric) -> Any:
    """For the correlation. It is its own derivative, which is symmetric."""
    if x is None or metric is not Metric.CORRELATION:
        return x
    return x - _row_sums(x) / x.shape[-1]


def _keep(found: Tensor, x: Tensor, y: Tensor, name: str) -> tuple[Any, ...]:
    metric = metric_called(name)
    return x, y, found if metric is Metric.EUCLIDEAN else None, metric


def _backward(
    gradient: Tensor, needs: Needs, x: Tensor, y: Tensor, found: Tensor, metric: Metric
) -> Gradients:
    if metric not in _ANGULAR:
        weights = _rescaled(gradient, found, metric)
        return _pull_both(weights, needs, x, y, _SIGNS.get(metric, 0))
    first, second = _on_sphere(_centred(x, metric)), _on_sphere(_centred(y, metric))
    to_first, to_second = _pull_both(gradient, needs, first[0], second[0], 0)
    return _along_sphere(to_first, *first), _along_sphere(to_second, *second)


def _tangent(tangents: Gradients, x: Tensor, y: Tensor, found: Tensor, metric: Metric) -> Tensor:
    if metric in _ANGULAR:
        first, second = _on_sphere(_centred(x, metric)), _on_sphere(_centred(y, metric))
        tangents = [_centred(it, metric) for it in tangents[:2]]
        tangents = _along_sphere(tangents[0], *first), _along_sphere(tangents[1], *second)
        x, y = first[0], second[0]
    change = _project(*_filled(tangents, x, y), x, y, _SIGNS.get(metric, 0))
    return _rescaled(change, found, metric)


_distances: Any = define(
    "distances(Tensor x, Tensor y, str metric) -> Tensor",
    kernel=_kernel,
    describe=_describe,
    keep=_keep,
    backward=_backward,
    tangent=_tangent,
    batch=lambda size, axes, *inputs: _distances(*batch_first(size, axes, inputs)),
)
_pull: Any = define(
    "distances_pull(Tensor w, Tensor x, Tensor y, int signs) -> Tensor",
    kernel=_pull_kernel,
    describe=lambda _w, x, _y, _signs: x.new_empty(x.shape),
    backward=_pull_backward,
    tangent=_pull_tangent,
    batch=lambda size, axes, *inputs: _pull(*batch_first(size, axes, inputs)),
)
_project: Any = define(
    "distances_project(Tensor u, Tensor v, Tensor x, Tensor y, int signs) -> Tensor",
    kernel=_project_kernel,
    describe=lambda _u, _v, x, y, _signs: _for_pairs(x, y),
    backward=_project_backward,
    tangent=_project_tangent,
    batch=lambda size, axes, *inputs: _project(*batch_first(size, axes, inputs)),
)
