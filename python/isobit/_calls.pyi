from collections.abc import Callable
from typing import Any, Literal, Protocol, TypeVar

_T = TypeVar("_T")

class Calls(Protocol):
    def gemm(
        self,
        a: Any,
        b: Any,
        c: Any,
        packed: int | None,
        progress: Callable[[float], object] | Literal[False] | None,
        /,
    ) -> int: ...
    def map(
        self,
        formula: int,
        progress: Callable[[float], object] | Literal[False] | None,
        y: Any,
        /,
        *operands: Any,
    ) -> int: ...
    def watched(
        self,
        progress: Callable[[float], object] | Literal[False] | None,
        function: Callable[..., _T],
        arguments: tuple[Any, ...],
        /,
    ) -> _T: ...
    def in_standard_mode(self, function: Callable[[], _T], /) -> _T: ...

def bind(*addresses: int | None) -> Calls: ...
