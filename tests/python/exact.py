"""GEMM as docs/contract.md words it, in rational arithmetic. It shares nothing with the C code."""

from fractions import Fraction

import numpy as np


def rounded(value, dtype):
    """To the nearest number of the type, ties to even, with subnormals."""
    if not value:
        return value
    info = np.finfo(dtype)
    exponent = abs(value.numerator).bit_length() - value.denominator.bit_length()
    if abs(value) < Fraction(2) ** exponent:
        exponent -= 1
    spacing = Fraction(2) ** (max(exponent, info.minexp) - info.nmant)
    return round(value / spacing) * spacing


def fractions(vector):
    return [Fraction(float(x)) for x in vector]


def fma(a, b, c):
    """For NumPy scalars of one type."""
    x, y, z = fractions([a, b, c])
    return c.dtype.type(float(rounded(x * y + z, c.dtype)))


def ordered_sum(x, y, dtype):
    def add_in_order(first, *others):
        for other in others:
            first = rounded(first + other, dtype)
        return first

    def chain(products):
        return add_in_order(Fraction(0), *products)

    def by_256(items):
        return [items[i : i + 256] for i in range(0, len(items), 256)]

    products = [p * q for p, q in zip(fractions(x), fractions(y), strict=True)]
    runs = [chain(run) for run in by_256(products)]
    return add_in_order(*(add_in_order(*group) for group in by_256(runs)))


def gemm(a, b, alpha, beta, c):
    dtype = a.dtype.type
    alpha, beta = fractions([dtype(alpha), dtype(beta)])
    result = np.empty_like(c)
    for i, j in np.ndindex(c.shape):
        scaled = rounded(beta * Fraction(float(c[i, j])), dtype)
        result[i, j] = float(rounded(alpha * ordered_sum(a[i], b[:, j], dtype) + scaled, dtype))
    return result
