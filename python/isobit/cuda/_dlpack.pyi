def own(buffer: int | None, free: int | None, /) -> object: ...
def export(
    owner: object,
    address: int,
    device: int,
    dtype: tuple[int, int],
    shape: tuple[int, ...],
    versioned: bool,
    /,
) -> object: ...
def describe(
    capsule: object, /
) -> tuple[
    int, tuple[int, int], tuple[int, int, int], tuple[int, ...], tuple[int, ...] | None, bool
]: ...
