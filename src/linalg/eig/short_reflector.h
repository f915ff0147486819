/* Making and applying the reflectors of bulges, for kernels. `order` is a constant: BULGE_ROWS, or
 * 2 for the last step of a real bulge. */
#ifndef ISOBIT_LINALG_EIG_SHORT_REFLECTOR_H
#define ISOBIT_LINALG_EIG_SHORT_REFLECTOR_H

#include "linalg/eig/sweep.h"
#include "numerics/vector/elements.h"

INLINE real sum_of_squares(const element x[BULGE_ROWS]) {
    real sum = squared_modulus(x[BULGE_SHIFTS]);
    if (PARTS == 2) return sum + squared_modulus(x[0]);
    return real_fma(real_part(x[1]), real_part(x[1]), sum) + squared_modulus(x[0]);
}

/* The reflector that takes x to (*image, 0, ...). */
INLINE short_reflector make_short_reflector(const element given[BULGE_ROWS], element *image) {
    short_reflector r = {0};
    element x[BULGE_ROWS];
    UNROLL(i, BULGE_ROWS) {
        x[i] = given[i];
    }
    real squares = sum_of_squares(x), unscale = 1;
    if (__builtin_expect(!(squares >= NEGLIGIBLE && squares <= REAL_LARGEST), 0)) {
        unscale = squares > 1 ? REAL_RESCALE : 1 / REAL_RESCALE;
        UNROLL(i, BULGE_ROWS) {
            x[i] = over_real(x[i], unscale);
        }
        squares = sum_of_squares(x);
        *image = 0;
        if (squares == 0) return r;
    }
    real length = real_sqrt(squares), head = modulus(x[0]), sum = head + length;
    element phase = PARTS == 1          ? (real)__builtin_copysign(1, real_part(x[0]) + 0)
                    : head < NEGLIGIBLE ? 1
                                        : over_real(x[0], head);
    *image = times_real(phase, -length * unscale);
    r.first_weight = -sum / length;
    UNROLL(i, BULGE_SHIFTS) {
        r.v[i] = over_real(times(x[i + 1], conjugate(phase)), sum);
        r.weights[i] = times_real(conjugate(r.v[i]), r.first_weight);
    }
    return r;
}

/* What does to a column what `r` does to a row. */
INLINE short_reflector for_columns(short_reflector r) {
    UNROLL(i, BULGE_SHIFTS) {
        r.v[i] = conjugate(r.v[i]);
        r.weights[i] = conjugate(r.weights[i]);
    }
    return r;
}

/* Multiplies the row x[0], x[stride], ... by the reflector. */
INLINE void reflect_elements(const short_reflector *r, int order, element *x, int64_t stride) {
    element sum = x[0];
    UNROLL(i, order - 1) {
        sum = add_element_product(sum, r->v[i], x[(i + 1) * stride]);
    }
    x[0] = make_element(real_fma(r->first_weight, real_part(sum), real_part(x[0])),
                        real_fma(r->first_weight, imaginary_part(sum), imaginary_part(x[0])));
    UNROLL(i, order - 1) {
        x[(i + 1) * stride] = add_element_product(x[(i + 1) * stride], r->weights[i], sum);
    }
}

typedef struct vector_reflector {
    multiplier v[BULGE_SHIFTS], weights[BULGE_SHIFTS];
    vec first_weight;
} vector_reflector;

INLINE vector_reflector spread_reflector(const short_reflector *r) {
    vector_reflector spread;
    UNROLL(i, BULGE_SHIFTS) {
        spread.v[i] = vmultiplier(r->v[i]);
        spread.weights[i] = vmultiplier(r->weights[i]);
    }
    spread.first_weight = vsplat(r->first_weight);
    return spread;
}

/* The same, with a row in each lane. */
INLINE void reflect_vectors(const vector_reflector *r, int order, vec x[BULGE_ROWS]) {
    vec sum = x[0];
    UNROLL(i, order - 1) {
        sum = vadd_product(sum, r->v[i], x[i + 1]);
    }
    x[0] = vfma(r->first_weight, sum, x[0]);
    UNROLL(i, order - 1) {
        x[i + 1] = vadd_product(x[i + 1], r->weights[i], sum);
    }
}

#endif
