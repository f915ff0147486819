/* The steps of GEMM's definition that follow its sums, for a file that is compiled by type. */
#ifndef ISOBIT_DENSE_ELEMENT_RESULT_H
#define ISOBIT_DENSE_ELEMENT_RESULT_H

#include "numerics/element.h"

/* The sums of products of a's real or imaginary parts with b's. A real type has only the first. */
typedef struct part_sums {
    real rr, ri, ir, ii;
} part_sums;

/* Conjugation changes only their signs. */
static inline element join_sums(part_sums sums, bool conjugate_a, bool conjugate_b) {
    if (PARTS == 1) return sums.rr;
    return make_element(conjugate_a == conjugate_b ? sums.rr - sums.ii : sums.rr + sums.ii,
                        (conjugate_b ? -sums.ri : sums.ri) + (conjugate_a ? -sums.ir : sums.ir));
}

/* sum + i y x, for the imaginary part y of a factor. It is left out if it is zero. */
static inline element add_turned(element sum, real y, element x) {
    if (PARTS == 1 || y == 0) return sum;
    return make_element(real_fma(-y, imaginary_part(x), real_part(sum)),
                        real_fma(y, real_part(x), imaginary_part(sum)));
}

/* A zero factor drops its whole term, NaNs and all. */
static inline element scaled_element(element beta, const element *c) {
    return beta == 0 ? 0 : add_turned(times_real(*c, real_part(beta)), imaginary_part(beta), *c);
}

/* alpha total + beta c */
static inline element add_scaled_total(element alpha, element total, element beta,
                                       const element *c) {
    const real factor = real_part(alpha);
    if (beta == 0) return add_turned(times_real(total, factor), imaginary_part(alpha), total);
    element sum = scaled_element(beta, c);
    sum =
        make_element(real_fma(factor, real_part(total), real_part(sum)),
                     PARTS == 1 ? 0 : real_fma(factor, imaginary_part(total), imaginary_part(sum)));
    return add_turned(sum, imaginary_part(alpha), total);
}

static inline element canonical_element(element x) {
    return make_element(real_canonical(real_part(x)), real_canonical(imaginary_part(x)));
}

#endif
