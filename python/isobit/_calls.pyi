from collections.abc import Callable
from typing import Any, Literal, Protocol, TypeAlias, TypeVar

from isobit._types import DType, Reals, Shape

_T = TypeVar("_T")
_Progress: TypeAlias = Callable[[float], object] | Literal[False] | None

class _Strided(Protocol):
    """A NumPy array, or a view of a GPU's memory."""

    @property
    def strides(self) -> tuple[int, ...]: ...

class Calls(Protocol):
    def address(self, array: _Strided, /) -> int: ...
    def may_overlap(self, a: _Strided, b: _Strided, /) -> bool: ...
    def gemm(
        self,
        dtype: DType,
        progress: _Progress,
        c: _Strided,
        a: _Strided,
        b: _Strided,
        packed: int | None,
        /,
    ) -> int: ...
    def map(
        self, formula: int, dtype: DType, progress: _Progress, y: _Strided, /, *operands: _Strided
    ) -> int: ...
    def reduce(
        self,
        formula: int,
        dtype: DType,
        progress: _Progress,
        y: _Strided,
        x: _Strided,
        first_axis: int,
        axis_count: int,
        /,
    ) -> int: ...
    def plain_product(
        self, dtype: DType, progress: _Progress, a: object, b: object, packed: int | None, /
    ) -> Reals | None: ...
    def plain_map(
        self, formula: int, dtype: DType, progress: _Progress, x: Reals, /
    ) -> Reals | None: ...
    def plain_reduction(
        self,
        formula: int,
        dtype: DType,
        progress: _Progress,
        x: Reals,
        axis: int | None,
        kept: int,
        /,
    ) -> Reals | None: ...
    def plain_linear(
        self,
        dtype: DType,
        progress: _Progress,
        x: Reals,
        weights: object,
        kind: int,
        activations: int,
        shape: Shape,
        experts: int,
        expert: int,
        /,
    ) -> Reals | None: ...
    def plain_distances(
        self, dtype: DType, progress: _Progress, x: Reals, y: Reals, metric: int, /
    ) -> Reals | None: ...
    def watched(
        self, progress: _Progress, function: Callable[..., _T], arguments: tuple[Any, ...], /
    ) -> _T: ...
    def in_standard_mode(self, function: Callable[[], _T], /) -> _T: ...

def bind(precisions: dict[DType, int], address_of: Callable[[str], int | None], /) -> Calls: ...
