/* The roots and the hypotenuse, in both types. */
#ifndef ISOBIT_ROUNDED_FAST_ROOTS_H
#define ISOBIT_ROUNDED_FAST_ROOTS_H

#include "rounded/fast/logarithm.h"

/* The instruction rounds correctly. */
INLINE estimate estimate_sqrt(vec x) {
    ADMIT(estimate, EITHER(within(x, LEAST_NORMAL, INFINITY), is_zero(x)))
    return within_absolute((pair){vsqrt(magnitude(x)), N(0)}, N(0), sign_of(x), valid);
}

INLINE single single_sqrt(vec x) {
    ADMIT(single, EITHER(within(x, LEAST_NORMAL, INFINITY), is_zero(x)))
    return (single){vsqrt(x), valid};
}

/* A positive normal number as n 8^floor(steps / STEPS), and n^(-2/3) within 2^-38 of itself. */
typedef struct cube {
    vec n, factor;
    vraw steps;
} cube;

INLINE cube cube_of(vec x) {
    vec power = whole_number(raw_of(x) >> 52) - 1023;
    vec shifted = mul_add(power - 1, N(1.0 / 3), N(WHOLE_SHIFT));
    vec left = mul_add(shifted - WHOLE_SHIFT, N(-3), power);
    vec m = real_of((raw_of(x) << 12 >> 12) | ONE_BITS);
    vec n = real_of(raw_of(m) + (raw_of(left + WHOLE_SHIFT) << 52));
    vec guess = POLYNOMIAL(m, inverse_cbrt) * POLYNOMIAL(left, inverse_cbrt_of_power);
    vec square = guess * guess, e = mul_add(-square, n * guess, N(1));
    vec factor = mul_add(square * e, mul_add(e, N(5.0 / 9), N(2.0 / 3)), square);
    return (cube){n, factor, raw_of(shifted) << STEP_BITS};
}

INLINE single single_cbrt(vec x) {
    ADMIT(single, size_within(x, LEAST_NORMAL, INFINITY))
    cube it = cube_of(magnitude(x));
    return (single){it.n * scale(sign_of(x), it.steps) * it.factor, valid};
}

/* A step of Newton's rule squares the error. */
INLINE estimate estimate_cbrt(vec x) {
    ADMIT(estimate, size_within(x, LEAST_NORMAL, INFINITY))
    cube it = cube_of(magnitude(x));
    vec root = it.n * it.factor;
    pair square = exact_product(root, root);
    vec rest = mul_add(-square.low, root, residual(-square.high, root, it.n));
    pair value = {root, rest * (it.factor * (1.0 / 3))};
    return scaled_by(it.steps, valid, within_absolute(value, N(0x1p-72), sign_of(x), valid));
}

INLINE single single_hypot(vec x, vec y) {
    ADMIT(single,
          BOTH(zero_or_within(x, LEAST_SINGLE, 0x1p127), zero_or_within(y, LEAST_SINGLE, 0x1p127)))
    return (single){vsqrt(mul_add(x, x, y * y)), valid};
}

INLINE estimate estimate_hypot(vec x, vec y) {
    ADMIT(estimate,
          BOTH(BOTH(zero_or_within(x, 0x1p-250, 0x1p250), zero_or_within(y, 0x1p-250, 0x1p250)),
               below(N(0), magnitude(x) + magnitude(y))))
    vec longer = vgreater(magnitude(x), magnitude(y));
    vec shorter = vlesser(magnitude(x), magnitude(y));
    pair square = exact_product(longer, longer);
    pair sum = plus_low(product_plus(shorter, shorter, square.high), square.low);
    return within_relative(pair_sqrt(sum), 0x1p-100, N(1), valid);
}

#endif
