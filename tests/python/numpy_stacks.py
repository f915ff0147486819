"""Prints a digest of each result of numpy.linalg on stacks, and whether it flags an error."""

import hashlib
import itertools

import numpy as np
from numpy.linalg import _umath_linalg as loops

random = np.random.default_rng(0)


def draw(dtype, *shape):
    parts = random.uniform(-2, 2, (2, *shape)) * random.integers(-1, 2, (2, *shape))
    return (parts[0] + 1j * parts[1] if dtype in "FD" else parts[0]).astype(dtype)


def matrices(dtype, count, n):
    """Each triangle is that of another definite matrix, with zeros of both signs."""
    a = draw(dtype, count, n, n)
    a[:, range(n), range(n)] += 2 * n + 8
    yield "definite", a
    yield "by columns", a.swapaxes(1, 2)
    yield "backwards", a[::-1]
    yield "inside", np.pad(a, ((0, 0), (0, 1), (0, 3)))[:, :n, :n]
    yield "repeated", np.broadcast_to(a[0], a.shape)
    yield "diagonal", a * np.eye(n, dtype=dtype)
    for value in 0, np.nan, np.inf:
        spoiled = a.copy()
        spoiled[count // 2, :, -1] = spoiled[count // 2, -1] = value
        yield f"with {value}", spoiled


def show(label, call, *operands, **options):
    flags = []
    with np.errstate(all="ignore", invalid="call", call=lambda *_: flags.append(1)):
        result = call(*operands, **options)
    print(*label, hashlib.sha256(result.tobytes()).hexdigest(), "raises" if flags else "quiet")


SHAPES = (9, 1), (1100, 3), (30, 7), (300, 17), (9, 40), (1, 70), (2, 300)
for dtype, (count, n) in itertools.product("fdFD", SHAPES):
    b = draw(dtype, count, n, 4)
    for kind, a in matrices(dtype, count, n):
        case = dtype, count, n, kind
        for name in "cholesky_lo", "cholesky_up", "inv":
            if loop := getattr(loops, name, None):
                show((name, *case), loop, a)
                same = a.copy()
                show((name, "in place", *case), loop, same, out=same)
        show(("solve", *case), loops.solve, a, b[..., ::2])
        show(("solve1", *case), loops.solve1, a, b[0, :, 1])
