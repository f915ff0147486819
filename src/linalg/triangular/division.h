/* Vectors over one element. A quotient is not a product with a reciprocal, which could overflow,
 * and would not give 1 for x / x. */
#ifndef ISOBIT_LINALG_TRIANGULAR_DIVISION_H
#define ISOBIT_LINALG_TRIANGULAR_DIVISION_H

#include "numerics/vector/elements.h"

/* Smith's division by a complex number is a product with `turn`, and a real division. */
INLINE real split_divisor(element d, element *turn) {
    real re = real_part(d), im = imaginary_part(d);
    *turn = 1;
    if (im == 0) return re;
    bool flat = real_abs(im) <= real_abs(re);
    real large = flat ? re : im, small = flat ? im : re, ratio = small / large;
    real scale = real_abs(large) > 1 ? (real)0.5 : 1; /* keeps the sums finite */
    *turn = times_real(flat ? make_element(1, -ratio) : make_element(ratio, -1), scale);
    return scale * large + scale * small * ratio;
}

typedef struct divisor {
    multiplier turn;
    vec size;
} divisor;

INLINE divisor vdivisor(element d) {
    element turn = 1;
    real size = split_divisor(d, &turn);
    return (divisor){vmultiplier(turn), vsplat(size)};
}

INLINE vec vover(vec x, divisor by) {
    if (PARTS == 2) x = vtimes(by.turn, x);
    return x / by.size;
}

/* The same for one element. */
INLINE element quotient(element x, element d) {
    element turn = 1;
    real size = split_divisor(d, &turn);
    return over_real(PARTS == 2 ? times(turn, x) : x, size);
}

#endif
