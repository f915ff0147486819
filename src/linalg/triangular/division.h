/* Vectors over one element. A quotient is not a product with a reciprocal, which could overflow,
 * and would not give 1 for x / x. */
#ifndef ISOBIT_LINALG_TRIANGULAR_DIVISION_H
#define ISOBIT_LINALG_TRIANGULAR_DIVISION_H

#include "numerics/vector/elements.h"

/* Smith's division, as a product with `turn` and a real division. */
typedef struct divisor {
    multiplier turn;
    vec size;
} divisor;

INLINE divisor vdivisor(element d) {
    real re = real_part(d), im = imaginary_part(d);
    if (PARTS == 1 || im == 0) return (divisor){vmultiplier(1), vsplat(re)};
    bool flat = real_abs(im) <= real_abs(re);
    real large = flat ? re : im, small = flat ? im : re, ratio = small / large;
    real scale = real_abs(large) > 1 ? (real)0.5 : 1; /* keeps the sums finite */
    element turn = flat ? make_element(1, -ratio) : make_element(ratio, -1);
    return (divisor){vmultiplier(times_real(turn, scale)),
                     vsplat(scale * large + scale * small * ratio)};
}

INLINE vec vover(vec x, divisor by) {
    if (PARTS == 2) x = vtimes(by.turn, x);
    return x / by.size;
}

#endif
