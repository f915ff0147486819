"""Persistence diagrams and their distances, with gradients.

An operator without derivatives finds the bars, and what each depends on. `attach` then makes them a
function of the input. The number of bars depends on the values, which the compiler is told.
"""

import math
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

from isobit import topology
from isobit._library import calls
from isobit.topology._precomputed import is_precomputed
from isobit.topology._slopes import (
    Linearized,
    linearize_cubical,
    linearize_matching,
    linearize_rips,
)
from isobit.torch._critical import attach, tensor_like
from isobit.torch._operator import Rule
from isobit.torch._tensors import check_precision, check_type, promoted, to_numpy, widened


def _operator(name: str, kernel: Rule, describe: Rule) -> Any:
    operator = torch.library.custom_op(f"isobit::{name}", kernel, mutates_args=())
    operator.register_fake(describe)
    return operator


def _real(**tensors: Tensor) -> Tensor:
    check_type(Tensor, **tensors)
    ((name, tensor),) = tensors.items()
    check_precision(**{name: widened(tensor)})
    return widened(tensor)


def _diagrams(x: Tensor, parts: list[Tensor], is_linear: bool) -> list[Tensor]:
    return [
        attach(x, parts[k], parts[k + 1], parts[k + 2], is_linear) for k in range(0, len(parts), 3)
    ]


def _tensors(like: Tensor, compute: Callable[[], Iterable[Linearized]]) -> list[Tensor]:
    found = calls().in_standard_mode(lambda: list(compute()))
    return [tensor_like(like, array) for arrays in found for array in arrays]


def _describe_diagrams(x: Tensor, dims: int, width: int) -> list[Tensor]:
    parts = []
    for _ in range(dims):
        shape = torch.library.get_ctx().new_dynamic_size(), 2, width
        parts += [x.new_empty(shape[:2]), x.new_empty(shape, dtype=torch.int64), x.new_empty(shape)]
    return parts


def rips(
    x: Tensor,
    max_dim: int = 1,
    threshold: float | None = None,
    coeff: int = 2,
    metric: str = "euclidean",
) -> list[Tensor]:
    """The diagrams of `isobit.topology.rips`, with its bits: a tensor of (birth, death) for each
    dimension. `x` is a cloud, or with `metric="precomputed"` a square matrix.

    The gradient of each end goes to the edge with which its simplex enters. In a matrix that is the
    entry below the diagonal, or on it for a point's birth. A death of `inf` has none.
    """
    check_type(str, metric=metric)
    x, given = _real(x=x), is_precomputed(metric)
    x = x.unsqueeze(1) if x.ndim == 1 and not given else x
    if x.ndim != 2:
        raise ValueError(
            f"x has the shape {tuple(x.shape)}, but must be a cloud or a square matrix"
        )
    reach = math.inf if threshold is None else threshold
    return _diagrams(x, _rips_bars(x.detach(), max_dim, reach, coeff, metric), given)


def _find_rips_bars(
    x: Tensor, max_dim: int, threshold: float, coeff: int, metric: str
) -> list[Tensor]:
    array = to_numpy(x)
    found = topology.rips(array, max_dim, threshold, coeff, metric, simplices=True)
    return _tensors(
        x, lambda: (linearize_rips(array, found, k, metric) for k in range(max_dim + 1))
    )


def _describe_rips(
    x: Tensor, max_dim: int, threshold: float, coeff: int, metric: str
) -> list[Tensor]:
    return _describe_diagrams(x, max_dim + 1, 1 if is_precomputed(metric) else 2 * x.shape[1])


def cubical(
    image: Tensor,
    max_dim: int | None = None,
    *,
    construction: str = "cells",
    superlevel: bool = False,
) -> list[Tensor]:
    """The diagrams of `isobit.topology.cubical`, for one image of 1 to 3 axes. The gradient of each
    end goes to the pixel that has its value."""
    check_type(str, construction=construction)
    image = _real(image=image)
    if not 1 <= image.ndim <= 3:
        raise ValueError(f"the image has the shape {tuple(image.shape)}, but must have 1 to 3 axes")
    top = image.ndim - 1 if max_dim is None else max_dim
    return _diagrams(image, _cubical_bars(image.detach(), top, construction, superlevel), True)


def _find_cubical_bars(
    image: Tensor, max_dim: int, construction: str, superlevel: bool
) -> list[Tensor]:
    array = to_numpy(image)
    found = topology.cubical(
        array, max_dim, construction=construction, superlevel=superlevel, pixels=True
    )
    return _tensors(image, lambda: (linearize_cubical(array, found, k) for k in range(max_dim + 1)))


def _describe_cubical(
    image: Tensor, max_dim: int, construction: str, superlevel: bool
) -> list[Tensor]:
    return _describe_diagrams(image, max_dim + 1, 1)


def wasserstein(a: Tensor, b: Tensor, order: float = 1, metric: str = "chebyshev") -> Tensor:
    """`isobit.topology.wasserstein` of two diagrams, rounded to their type. Its gradient is that of
    the best matching's cost. An `order` of `inf` gives the bottleneck distance."""
    check_type(str, metric=metric)
    a, b = promoted(a=a, b=b)
    check_precision(a=a, b=b)
    if a.ndim != 2 or b.ndim != 2 or a.shape[1] != 2 or b.shape[1] != 2:
        raise ValueError(f"a has the shape {tuple(a.shape)} and b {tuple(b.shape)}, not (bars, 2)")
    distance, places, slopes = _matching_cost(a.detach(), b.detach(), order, metric)
    return attach(torch.cat([a, b]), distance, places, slopes, False)


def _find_matching_cost(a: Tensor, b: Tensor, order: float, metric: str) -> list[Tensor]:
    first, second = to_numpy(a), to_numpy(b)
    found = topology.wasserstein(first, second, order, metric, matching=True)
    return _tensors(a, lambda: [linearize_matching(first, second, found, order, metric)])


def _describe_matching(a: Tensor, b: Tensor, order: float, metric: str) -> list[Tensor]:
    count = 2 * (a.shape[0] + b.shape[0])
    return [a.new_empty(()), a.new_empty(count, dtype=torch.int64), a.new_empty(count)]


_rips_bars = _operator("rips_bars", _find_rips_bars, _describe_rips)
_cubical_bars = _operator("cubical_bars", _find_cubical_bars, _describe_cubical)
_matching_cost = _operator("matching_cost", _find_matching_cost, _describe_matching)
