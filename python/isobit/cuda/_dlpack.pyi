from typing import Protocol

class Capsules(Protocol):
    def own(self, buffer: int | None, free: int | None, /) -> object: ...
    def export(
        self,
        owner: object,
        address: int,
        device: int,
        dtype: tuple[int, int],
        shape: tuple[int, ...],
        versioned: bool,
        /,
    ) -> object: ...
    def describe(
        self, capsule: object, /
    ) -> tuple[
        int, tuple[int, int], tuple[int, int, int], tuple[int, ...], tuple[int, ...] | None, bool
    ]: ...
