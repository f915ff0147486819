"""Derives the constants and tables of the correctly rounded functions, into src/rounded/tables.

No result's bits depend on them, but the error bounds in src/rounded/fast do. It needs mpmath and
clang-format.
"""

import math
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from fit_maps import Function, minimax, of_root
from mpmath import mp, mpf

FOLDER = Path(__file__).resolve().parent.parent / "src" / "rounded" / "tables"
NOTICE = "/* Written by tools/fit_rounded.py. */\n"
LONGEST = 6  # words, in the slow path
PIECE_TERMS, PIECE_PAIRS = 12, 4
mp.prec = 256


def literal(value: Any) -> str:
    digits, exponent = float(value).hex().split("p")
    return f"{digits.rstrip('0').rstrip('.')}p{int(exponent)}" if float(value) else "0"


def listed(values: Iterable[Any]) -> str:
    return "{" + ", ".join(map(literal, values)) + "}"


def split(value: Any, quantum: int | None = None) -> list[Any]:
    """A double, or a multiple of 2^quantum that is not above the value; and the rest."""
    high = mpf(float(value))
    if quantum is not None:
        high = mp.ldexp(mp.floor(mp.ldexp(value, -quantum)), quantum)
    return [high, value - high]


def numbers() -> Iterator[str]:
    pairs = {
        "LN2": split(mp.ln2),
        "LN2_SHORT": split(mp.ln2, -42),
        "LN10": split(mp.ln10),
        "LOG2_E": split(1 / mp.ln2),
        "LOG10_E": split(1 / mp.ln10),
        "LOG10_2": split(mp.ln2 / mp.ln10),
        "PI": split(mp.pi),
        "INVERSE_PI": split(1 / mp.pi),
        "HALF_PI_SHORT": split(mp.pi / 2, -50),
        "LOG_PI": split(mp.log(mp.pi)),
        "LOG_ROOT_TWO_PI": split(mp.log(2 * mp.pi) / 2),
        "TWELFTH": split(mpf(1) / 12),
    }
    singles = {f"{name}_HIGH": it[0] for name, it in pairs.items()}
    singles |= {f"{name}_LOW": it[1] for name, it in pairs.items()}
    singles |= {"PI_LOWEST": split(pairs["PI"][1])[1], "EXP_709": mp.exp(709)}
    for name in sorted(singles):
        yield f"#define {name} ({literal(singles[name])})"


def fitted(name: str, meaning: str, terms: int, span: Any, target: Function, weight: Any) -> str:
    """The weight is a function, or None for the relative error."""
    weight = weight or (lambda x: 1 / abs(target(x)))
    low, high = map(mpf, span)
    found = [mpf(float(it)) for it in minimax(target, weight, low, high, terms)]
    grid = [low + (high - low) * (i + mpf(2) ** -9) / 255.01 for i in range(256)]
    error = max(abs(mp.polyval(found[::-1], x) - target(x)) * weight(x) for x in grid)
    return (
        f"/* {meaning}; 2^{math.ceil(10 * mp.log(error, 2)) / 10} */\n"
        f"static const double {name}[] = {listed(found)};"
    )


def stirling_tail(inverse: Any) -> Any:
    x = 1 / inverse
    head = (x - 0.5) * mp.log(x) - x + mp.log(2 * mp.pi) / 2 + inverse / 12
    return (mp.loggamma(x) - head) * x**3


def polynomials() -> Iterator[str]:
    def around(reach: Any) -> tuple[Any, Any]:
        return -reach, reach

    def square(x: Any) -> Any:
        return x * x

    def same(x: Any) -> Any:
        return x

    exp_span, log_span = around(mp.ln2 / 511), around(3.01 * 2**-10)
    sine_span, ratio_span = (0, (mp.pi / 1020) ** 2), (0, 0.1716**2)
    log2_ratio = of_root(lambda s: 2 * mp.atanh(s) / s / mp.ln2)
    # fmt: off
    rows: list[tuple[str, str, int, Any, Function, Any]] = [
        ("exp_tail", "(e^r - 1 - r) / r^2, times r^2", 4, exp_span,
         lambda r: (mp.expm1(r) - r) / r**2, square),
        ("expm1_tail", "(e^r - 1 - r - r^2/2) / r^3, times r^2", 4, exp_span,
         lambda r: (mp.expm1(r) - r - r**2 / 2) / r**3, square),
        ("log_tail", "(log(1 + r) - r + r^2/2) / r^3, relative", 6, log_span,
         lambda r: (mp.log1p(r) - r + r**2 / 2) / r**3, None),
        ("sin_tail", "(sin r - r) / r^3 in r^2, times r^2", 3, sine_span,
         of_root(lambda r: (mp.sin(r) - r) / r**3), same),
        ("cos_tail", "(cos r - 1) / r^2 in r^2, times r^2", 3, sine_span,
         of_root(lambda r: (mp.cos(r) - 1) / r**2), same),
        ("atan_tail", "(atan r - r) / r^3 in r^2, times r^2", 3, (0, 1.001 * 2**-16),
         of_root(lambda r: (mp.atan(r) - r) / r**3), same),
        ("inverse_cbrt", "m^(-1/3), relative", 5, (1, 2), lambda m: 1 / mp.cbrt(m), None),
        ("stirling_tail", "Stirling's series from its second term on, in r^2 = 1/x^2, times r^3",
         7, (0, 2**-8), of_root(stirling_tail), lambda it: it**1.5),
        ("single_exp2_whole", "(2^r - 1) / r, relative", 8, around(0.5001),
         lambda r: mp.expm1(r * mp.ln2) / r, None),
        ("single_exp2_step", "the same within a step of the table", 3, around(1 / 511),
         lambda r: mp.expm1(r * mp.ln2) / r, None),
        ("single_exp2_step_long", "the same", 4, around(1 / 511),
         lambda r: mp.expm1(r * mp.ln2) / r, None),
        ("single_log2_of", "log2((1 + s) / (1 - s)) / s in s^2, relative", 5, ratio_span,
         log2_ratio, None),
        ("single_log2_long", "the same", 6, ratio_span, log2_ratio, None),
        ("single_log2_step", "log2(1 + r) / r, relative", 5, log_span,
         lambda r: mp.log1p(r) / r / mp.ln2, None),
        ("single_sine", "sin(pi r) / r in r^2, relative", 7, (0, 0.2502),
         of_root(lambda r: mp.sinpi(r) / r), None),
        ("single_tan_above", "sin(pi r / 2) / r in r^2, relative", 5, (0, 0.2502),
         of_root(lambda r: mp.sinpi(r / 2) / r), None),
        ("single_tan_below", "cos(pi r / 2) in r^2, relative", 6, (0, 0.2502),
         of_root(lambda r: mp.cospi(r / 2)), None),
        ("single_arctangent", "atan(r) / r in r^2, relative", 8, (0, 0.1716),
         of_root(lambda r: mp.atan(r) / r), None),
        ("single_arcsine", "asin(r) / r in r^2, relative", 9, (0, 0.25),
         of_root(lambda r: mp.asin(r) / r), None),
    ]
    # fmt: on
    for row in rows:
        yield fitted(*row)
    at_one, at_two = mp.cbrt(0.5) - 1, mp.cbrt(0.25) - 1
    quadratic = [1, 2 * at_one - at_two / 2, at_two / 2 - at_one]
    yield "/* 2^(-j/3) at 0, 1 and 2 */"
    yield f"static const double inverse_cbrt_of_power[] = {listed(quadratic)};"


def exp_row(step: int) -> list[Any]:
    exact = mpf(2) ** (mpf(step) / 256)
    return [float(exact), mp.log(exact / float(exact))]


def log_row(step: int) -> list[Any]:
    width = mpf(2) ** (-9 if step < 0 else -8)
    centre, quantum = 1 + step * width, mpf(2) ** -17 / width
    inverse = 1 if step in (-1, 0) else mp.nint(1 / centre / quantum) * quantum
    assert all(abs((centre + side * width / 2) * inverse - 1) < 3.01 * 2**-10 for side in (-1, 1))
    high, low = split(-mp.log(inverse), -42)
    return [high, inverse + low * 2**32]


def single_log_row(step: int) -> list[Any]:
    inverse = mpf(float(1 / (1 + step * mpf(2) ** (-9 if step < 0 else -8))))
    return [-mp.log(inverse, 2), inverse]


def piece(function: Function, centre: Any, below: Any, above: Any) -> list[Any]:
    """Interpolates at Chebyshev's nodes. A root at the centre stays one."""
    first = int(function(centre) == 0)
    count = PIECE_TERMS - first
    turns = [mp.cospi((i + mpf(0.5)) / count) for i in range(count)]
    nodes = [((above - below) + (above + below) * it) / 2 or mpf(2) ** -100 for it in turns]
    matrix = [[(z / above) ** k for k in range(count)] for z in nodes]
    scaled = mp.lu_solve(matrix, [function(centre + z) / z**first for z in nodes])
    terms = [0] * first + [mp.chop(it, 2**-90) / above**k for k, it in enumerate(scaled)]
    for k in range(PIECE_PAIRS):  # so that the quick sums of Horner's rule are exact
        rest = (abs(z * mp.polyval(terms[:k:-1], z)) for z in (-below, above))
        assert terms[k] == 0 or abs(terms[k]) >= max(rest), (centre, k)
    return terms + [split(it)[1] for it in terms[:PIECE_PAIRS]]


def binade_pieces(function: Function, first: float, last: float, shift: int = 0) -> Iterator[Any]:
    """Sixteen a binade of the argument plus `shift`."""
    centre = mpf(first)
    while centre <= last:
        fraction, exponent = mp.frexp(centre)
        above = mp.ldexp(1.001, exponent - 6)
        yield piece(function, centre - shift, above / 2 if fraction == 0.5 else above, above)
        centre += mp.ldexp(1, exponent - 5)


def tables() -> dict[str, tuple[str, list[list[Any]]]]:
    reach = mpf(1.001) / 16
    return {
        "exp": (
            "2^(i/256) as h e^l: h, l",
            [exp_row(i) for i in range(256)],
        ),
        "log": (
            "For c near 1/m, with 9 bits: -log(c) to 2^-42, and c plus 2^32 times the rest of it",
            [log_row(i - 150) for i in range(256)],
        ),
        "single_log": (
            "For c near 1/m: -log2(c), c",
            [single_log_row(i - 150) for i in range(256)],
        ),
        "sin": (
            "sin(i pi/512), as a pair",
            [split(mp.sinpi(mpf(i) / 512)) for i in range(768)],
        ),
        "inverse_pi": (
            "1/pi modulo 2^(24 - i), as a pair",
            [split(mp.fmod(1 / mp.pi, mp.ldexp(1, 24 - i))) for i in range(128)],
        ),
        "atan": (
            "atan(i/128) to 2^-50, and the rest",
            [split(mp.atan(mpf(i) / 128), -50) for i in range(129)],
        ),
        "erf": (
            "Pieces around i/8: twelve coefficients, and the low parts of the first four",
            [piece(mp.erf, mpf(i) / 8, reach, reach) for i in range(57)],
        ),
        "erfc": (
            "Such pieces of erfc(x) e^(x^2), sixteen a binade of x + 1",
            list(binade_pieces(lambda x: mp.erfc(x) * mp.exp(x * x), 1, 29, shift=1)),
        ),
        "lgamma": (
            "Such pieces from 1/2 to 16, sixteen a binade",
            list(binade_pieces(mp.loggamma, 0.5, 16)),
        ),
    }


def words(whole: int, count: int) -> list[str]:
    """The most significant first."""
    return [f"0x{whole >> 64 * i & (2**64 - 1):016X}" for i in reversed(range(count))]


def long_number(value: Any) -> str:
    fraction, exponent = mp.frexp(abs(value))
    digits = ", ".join(words(int(mp.ldexp(fraction, 64 * LONGEST)), LONGEST))
    return f"{{{{{digits}}}, {exponent}, {str(value < 0).lower()}}}"


def long_constants() -> Iterator[tuple[str, str, str]]:
    """Each one's meaning, declaration and value."""
    with mp.workprec(2000):
        for name, value in {
            "pi": +mp.pi,
            "ln2": +mp.ln2,
            "ln10": +mp.ln10,
            "inverse_root_pi": 1 / mp.sqrt(mp.pi),
            "log_root_two_pi": mp.log(2 * mp.pi) / 2,
        }.items():
            yield "", f"isobit_long_number isobit_long_{name}", long_number(value)
        series = [mp.bernoulli(k) / (k * (k - 1)) for k in range(2, 82, 2)]
        yield (
            "The coefficients of Stirling's series",
            f"isobit_long_number isobit_long_stirling[{len(series)}]",
            "{" + ", ".join(map(long_number, series)) + "}",
        )
        count = 1024 // 64 + 2 * LONGEST + 1
        yield (
            "The fraction of 1 / (2 pi)",
            f"uint64_t isobit_turns_per_radian[{count}]",
            "{" + ", ".join(words(int(mp.ldexp(1 / (2 * mp.pi), 64 * count)), count)) + "}",
        )


def write(name: str, lines: Iterable[str]) -> None:
    text = "\n".join(lines)
    if name.endswith(".h"):
        guard = f"ISOBIT_ROUNDED_{name[:-2].upper()}_H"
        text = f"#ifndef {guard}\n#define {guard}\n\n{text}\n\n#endif"
    else:
        text = f'#include "rounded/tables/tables.h"\n\n{text}'
    (FOLDER / name).write_text(f"{NOTICE}{text}\n")
    subprocess.run(["clang-format", "-i", FOLDER / name], check=True)


TYPES = f"""#include <stdbool.h>
#include <stdint.h>

enum {{ LONGEST_WORDS = {LONGEST}, PIECE_TERMS = {PIECE_TERMS}, PIECE_PAIRS = {PIECE_PAIRS} }};

/* A fraction in [1/2, 1), cut short and with its most significant word first, times 2^exponent. */
typedef struct isobit_long_number {{
    uint64_t words[LONGEST_WORDS];
    int32_t exponent;
    bool negative;
}} isobit_long_number;

#pragma GCC visibility push(hidden)
"""


def main() -> None:
    about = "\n/* Polynomials, from the constant term up, each with its error as weighted. */\n"
    write("constants.h", [*numbers(), about, *polynomials()])
    header = [TYPES]
    for name, (meaning, rows) in tables().items():
        declared = f"const double isobit_{name}_table[{len(rows)} * {len(rows[0])}]"
        header.append(f"/* {meaning} */\nextern {declared};")
        flat = [literal(it) for row in rows for it in row]
        body = ["    " + ", ".join(flat[i : i + 4]) + "," for i in range(0, len(flat), 4)]
        write(f"{name}.c", ["/* clang-format off */", f"_Alignas(64) {declared} = {{", *body, "};"])
    constants = list(long_constants())
    for meaning, declared, _ in constants:
        header.append((f"/* {meaning} */\n" if meaning else "") + f"extern const {declared};")
    write("long_numbers.c", [f"const {declared} = {value};" for _, declared, value in constants])
    write("tables.h", [*header, "\n#pragma GCC visibility pop"])


if __name__ == "__main__":
    main()
