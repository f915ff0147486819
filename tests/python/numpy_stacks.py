"""Prints a digest of each result of NumPy's gufuncs on stacks, and whether it flags an error."""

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


def factors(dtype, count, rows, columns):
    a = draw(dtype, count, rows, columns)
    yield a
    yield np.ascontiguousarray(a.swapaxes(1, 2)).swapaxes(1, 2)
    yield np.pad(a, ((0, 0), (0, 1), (0, 3)))[::-1, :rows, :columns]
    yield a[:, ::-1].repeat(2, 2)[..., ::2]
    yield a[0]
    yield a * np.finfo(dtype).tiny  # whose products with each other vanish, with either sign
    spoiled = a.copy()
    spoiled[count // 2, -1] = np.inf
    yield spoiled


PRODUCTS = (
    (40, 3, 3, 3),
    (33, 2, 5, 17),
    (70, 9, 300, 4),
    (40, 1, 6, 3),
    (40, 4, 6, 1),
    (32, 4, 1, 3),
)
for dtype, (count, m, k, n) in itertools.product("fdFD", PRODUCTS):
    lefts, rights, rows = (list(factors(dtype, count, *it)) for it in ((m, k), (k, n), (m, k)))
    for i, j in itertools.product(range(len(lefts)), repeat=2):
        case = dtype, count, m, k, n, i, j
        show(("matmul", *case), np.matmul, lefts[i], rights[j])
        if hasattr(np, "vecdot"):
            show(("vecdot", *case), np.vecdot, lefts[i][..., 0, :], rows[j][..., -1, :])
    turned = np.empty((count, n, m), dtype).swapaxes(1, 2)
    show(("matmul", "by columns", dtype, m), np.matmul, lefts[0], rights[0], out=turned)
    show(("matmul", "transpose", dtype, m), np.matmul, lefts[0], lefts[0].swapaxes(1, 2))
