/* Householder reflectors of a few elements, in scalars. qr/reflectors.h has their form. */
#ifndef ISOBIT_LINALG_SMALL_HOUSEHOLDER_H
#define ISOBIT_LINALG_SMALL_HOUSEHOLDER_H

#include "linalg/matrix.h"
#include "numerics/vector/elements.h"

enum { SHORT = 8 / PARTS + 1 }; /* up to this length one chain is fastest; it decides bits */

INLINE real short_tail_squares(int64_t n, const element *x) {
    real sum = 0;
    for (int64_t i = 1; i < n; i++) sum += squared_modulus(x[i]);
    return sum;
}

/* Whether no square that matters has underflowed, and x[0] - beta stays finite. `squares` is the
 * squared length of all of x. */
INLINE bool needs_no_scaling(real tail, real squares) {
    return tail > 0 && squares >= REAL_SMALLEST / (REAL_EPSILON * REAL_EPSILON) &&
           squares <= REAL_LARGEST / 4;
}

/* Replaces x[0] by beta and returns tau. The rest of x is still to be multiplied by `factor`. */
INLINE element reflect_head(element *x, real squares, element *factor) {
    const real beta = -with_sign_of(real_sqrt(squares), real_part(x[0]));
    const element pivot = x[0] - beta;
    *factor = PARTS == 1 ? over(1, pivot) : over_real(conjugate(pivot), squared_modulus(pivot));
    x[0] = beta;
    return over_real(-pivot, beta);
}

INLINE element make_short_householder(int64_t n, element *x, real squares) {
    element factor = 0;
    const element tau = reflect_head(x, squares, &factor);
    for (int64_t i = 1; i < n; i++) x[i] = times(factor, x[i]);
    return tau;
}

/* C = H C, for up to SHORT rows. */
INLINE void reflect_short(int rows, const element *v, element tau, matrix c) {
    for (int64_t j = 0; j < c.columns; j++) {
        element *x = COLUMN(c, j), sum = x[0];
        UNROLL(i, SHORT - 1) {
            if (i + 1 < rows) sum = add_element_product(sum, conjugate(v[i + 1]), x[i + 1]);
        }
        sum = times(-tau, sum);
        x[0] += sum;
        UNROLL(i, SHORT - 1) {
            if (i + 1 < rows) x[i + 1] = add_element_product(x[i + 1], sum, v[i + 1]);
        }
    }
}

#endif
