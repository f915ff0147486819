"""Derives src/maps/constants.h: run it, and pass its output through clang-format.

The constants are part of the pinned bits. This records where they come from; it needs mpmath.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from mpmath import mp, mpf

Function = Callable[[Any], Any]
mp.prec = 1400


def minimax(target: Function, weight: Function, low: Any, high: Any, terms: int) -> list[Any]:
    """Remez's exchange on a grid, for the least largest weighted error."""
    grid = [low + (high - low) * (1 - mp.cospi((i + mpf(0.5)) / 600)) / 2 for i in range(600)]
    values, weights = [target(x) for x in grid], [weight(x) for x in grid]
    chosen = [599 * i // terms for i in range(terms + 1)]
    for _ in range(30):
        rows = [
            [*(grid[i] ** power for power in range(terms)), (-1) ** turn / weights[i]]
            for turn, i in enumerate(chosen)
        ]
        solution = list(mp.lu_solve(rows, [values[i] for i in chosen]))[:-1]
        errors = [
            (mp.polyval(solution[::-1], x) - y) * w
            for x, y, w in zip(grid, values, weights, strict=True)
        ]
        peaks = [0]
        for i, error in enumerate(errors):
            if (error > 0) != (errors[peaks[-1]] > 0):
                peaks.append(i)
            elif abs(error) > abs(errors[peaks[-1]]):
                peaks[-1] = i
        while len(peaks) > terms + 1:
            peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
        if peaks == chosen or len(peaks) <= terms:
            break
        chosen = peaks
    return solution


def of_root(function: Function) -> Function:
    return lambda z: function(mp.sqrt(z))


def polynomials(single: bool) -> dict[str, tuple[Function, Function, Any, Any, int]]:
    """What each approximates, the weight of its error, its interval, and its number of terms."""
    log_end, angle_end = mpf(0.1716) ** 2, mpf(0.8) ** 2
    return {
        "EXP": (
            lambda r: (mp.expm1(r) - r) / r**2,
            lambda r: mpf(1),
            -0.3475,
            0.3475,
            6 if single else 11,
        ),
        "LOG": (
            of_root(lambda s: (2 * mp.atanh(s) - 2 * s) / s**3),
            lambda z: z,
            0,
            log_end,
            3 if single else 7,
        ),
        "POW_LOG": (
            of_root(lambda s: (mp.atanh(s) - s - s**3 / 3) / s**5),
            lambda z: z * z,
            0,
            log_end,
            3 if single else 8,
        ),
        "TANH": (
            of_root(lambda x: (mp.tanh(x) - x) / x**3),
            lambda z: z,
            0,
            0.625**2,
            5 if single else 11,
        ),
        "SIN": (
            of_root(lambda x: (mp.sin(x) - x) / x**3),
            lambda z: z,
            0,
            angle_end,
            3 if single else 6,
        ),
        "COS": (
            of_root(lambda x: (mp.cos(x) - 1) / x**2),
            lambda z: z,
            0,
            angle_end,
            4 if single else 7,
        ),
        "ERF": (of_root(lambda x: mp.erf(x) / x - 1), lambda z: mpf(1), 0, 1, 7 if single else 13),
        "LOG_ERFC": (
            lambda t: mp.log(mp.erfc(t + 1)),
            lambda t: mp.erfc(t + 1),
            0,
            3 if single else 5,
            8 if single else 19,
        ),
    }


def pieces(value: Any, dtype: Any, count: int) -> list[Any]:
    found = []
    for _ in range(count):
        found.append(dtype(float(value)))
        value -= mpf(float(found[-1]))
    return found


def literal(value: Any, dtype: Any) -> str:
    digits, exponent = float(dtype(float(value))).hex().split("p")
    return f"{digits.rstrip('0')}p{exponent}{'F' if dtype is np.float32 else ''}"


def main() -> None:
    print("/* From tools/fit_maps.py. Polynomials start with their constant term. */")
    print(
        "#ifndef ISOBIT_MAPS_CONSTANTS_H\n#define ISOBIT_MAPS_CONSTANTS_H\n\n#include <stdint.h>\n"
    )
    for dtype, name, opening in (
        (np.float32, "float", "#if ISOBIT_REAL_BITS == 32"),
        (np.float64, "double", "#else"),
    ):
        single = dtype is np.float32
        spacing = 2 ** (16 if single else 42)  # so that its product with an exponent is exact
        short_ln2 = mp.nint(mp.ln2 * spacing) / spacing
        tables = {
            "LOG2_E": [1 / mp.ln2],
            "LN2": [short_ln2, mp.ln2 - short_ln2],
            "TWO_OVER_PI": [2 / mp.pi],
            "HALF_PI": pieces(mp.pi / 2, dtype, 3),
            "THIRD": pieces(mpf(1) / 3, dtype, 2),
        }
        with mp.workprec(250):
            tables |= {key: minimax(*spec) for key, spec in polynomials(single).items()}
        print(opening)
        for key, values in tables.items():
            print(
                f"static const {name} {key}[] = {{{', '.join(literal(v, dtype) for v in values)}}};"
            )
    words = [f"{int(2 / mp.pi * 2 ** (64 * i)) % 2**64:#018x}U" for i in range(20)]
    print("#endif\n\n/* 2 / pi, after one word of zeros. */")
    print(f"static const uint64_t TWO_OVER_PI_BITS[] = {{{', '.join(words)}}};\n\n#endif")


if __name__ == "__main__":
    main()
