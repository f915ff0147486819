/* The logarithms, the inverse hyperbolic functions and the power, in f64. */
#ifndef ISOBIT_ROUNDED_FAST_LOGARITHM_H
#define ISOBIT_ROUNDED_FAST_LOGARITHM_H

#include "rounded/fast/exponential.h"

/* A positive normal number as 2^power m, with m from about sqrt(1/2) to sqrt(2). */
typedef struct factors {
    vec power, m;
    vraw biased; /* the power plus 1023 */
    vraw row;    /* of m, in a table of 256 pairs that has 1 in the middle of row 150 */
} factors;

INLINE factors factors_of(vec x) {
    vraw moved = raw_of(x) + (UINT64_C(301) << 43), biased = moved >> 52;
    vec m = real_of(raw_of(x) - (biased << 52) + ONE_BITS);
    return (factors){whole_number(biased) - 1023, m, biased, (moved >> 43) & 510};
}

/* The roundings of r^3/3 and its sums give an error of 2^-51.5 |r|^3, and the table one of 2^-76 of
 * the result. As |r| < 2^-8.4, and the result is no smaller, that is under LOG_ERROR of it. */
#define LOG_ERROR 0x1p-68
typedef struct logarithm {
    pair value;
    vec cube;
} logarithm;

/* log(x) = power ln2 - log(c) + log(1 + r), where r = m c - 1 is exact. If `is_long`, x is a nearly
 * normal pair below 2^600; otherwise its low part is ignored. */
INLINE logarithm logarithm_of(pair x, bool is_long) {
    factors it = factors_of(x.high);
    rows at = rows_at(isobit_log_table, it.row);
    pair row = pair_at(&at, 0);
    vec c = real_of(raw_of(row.low) >> 44 << 44), r = residual(it.m, c, N(-1));
    vec low = mul_add(row.low - c, N(0x1p-32), it.power * LN2_SHORT_LOW);
    if (is_long) {
        pair longer = quick_sum(r, x.low * real_of((2046 - it.biased) << 52) * c);
        r = longer.high, low += mul_add(-longer.low, r, longer.low);
    }
    pair head = product_plus(r * -0.5, r, r);
    pair sum = quick_sum(mul_add(it.power, N(LN2_SHORT_HIGH), row.high), head.high);
    vec cube = r * r * r;
    low = mul_add(cube, POLYNOMIAL(r, log_tail), (low + head.low) + sum.low);
    return (logarithm){{sum.high, low}, cube};
}

INLINE pair long_log(vec x) { return logarithm_of((pair){x, x}, false).value; }
INLINE pair pair_log(pair x) { return logarithm_of(x, true).value; }

INLINE estimate estimate_log(vec x) {
    ADMIT(estimate, within(x, LEAST_NORMAL, INFINITY))
    return within_relative(long_log(x), LOG_ERROR, N(1), valid);
}

INLINE estimate estimate_log2(vec x) {
    ADMIT(estimate, within(x, LEAST_NORMAL, INFINITY))
    return within_relative(pair_product(long_log(x), PAIR(LOG2_E)), 1.5 * LOG_ERROR, N(1), valid);
}

INLINE estimate estimate_log10(vec x) {
    ADMIT(estimate, within(x, LEAST_NORMAL, INFINITY))
    return within_relative(pair_product(long_log(x), PAIR(LOG10_E)), 1.5 * LOG_ERROR, N(1), valid);
}

INLINE estimate estimate_log1p(vec x) {
    ADMIT(estimate, EITHER(zero_or_within(x, TINY, 1), within(x, 1, 0x1p200)))
    return within_relative(pair_log(exact_sum(x, N(1))), 1.5 * LOG_ERROR, sign_at_zero(x), valid);
}

/* In the next three the logarithm's argument is within 2^-103 of itself, which is nothing beside a
 * result of 2^-27 or more. */
INLINE estimate estimate_asinh(vec x) {
    ADMIT(estimate, zero_or_within(x, 0x1p-27, 0x1p200))
    pair root = pair_sqrt(plus_number(exact_product(x, x), 1));
    pair sum = plus_low(quick_sum(root.high, magnitude(x)), root.low);
    return within_relative(pair_log(sum), 1.5 * LOG_ERROR, sign_of(x), valid);
}

INLINE estimate estimate_acosh(vec x) {
    ADMIT(estimate, within(x, 1 + 0x1p-52, 0x1p200))
    pair square = exact_product(x, x);
    pair root = pair_sqrt(normal(plus_low(quick_sum(square.high, N(-1)), square.low)));
    pair sum = plus_low(quick_sum(x, root.high), root.low);
    return within_relative(pair_log(sum), 1.5 * LOG_ERROR, N(1), valid);
}

INLINE estimate estimate_atanh(vec x) {
    ADMIT(estimate, zero_or_within(x, 0x1p-27, 1))
    pair ratio = pair_quotient(quick_sum(N(1), magnitude(x)), quick_sum(N(1), -magnitude(x)));
    pair half = times_exactly(pair_log(ratio), N(0.5));
    return within_relative(half, 1.5 * LOG_ERROR, sign_of(x), valid);
}

/* The sign of x^y, for |y| < 2^51. Lanes in which that is no number leave `valid`. */
INLINE vec sign_of_power(vec x, vec y, mask *valid) {
    mask is_negative = below(x, N(0));
    if (__builtin_expect(!any(is_negative), 1)) return N(1);
    vec shifted = y + WHOLE_SHIFT;
    *valid = BOTH(*valid, EITHER(at_least(x, N(0)), equal(shifted - WHOLE_SHIFT, y)));
    return choose(is_negative, sign_of_bit(raw_of(shifted), 0), N(1));
}

/* Whether an exponent is one that can be reduced. Scalar code goes on with zero if not. */
INLINE vec reducible(vec x, double limit, mask *valid) {
    mask fits = below(magnitude(x), N(limit));
    *valid = BOTH(*valid, fits);
    return LANES == 1 ? choose(fits, x, N(0)) : x;
}

INLINE estimate estimate_pow(vec x, vec y) {
    ADMIT(estimate,
          BOTH(size_within(x, LEAST_NORMAL, INFINITY), zero_or_within(y, 0x1p-70, 0x1p51)))
    vec sign = sign_of_power(x, y, &valid);
    logarithm log_x = logarithm_of((pair){magnitude(x), x}, false);
    pair product = pair_times(normal(log_x.value), y);
    vec size = magnitude(product.high);
    vec error = mul_add(magnitude(y * log_x.cube), N(0x1p-51), size * 0x1p-75);
    product.high = reducible(product.high, 0x1p20, &valid);
    return exp_within(long_exponent(product), error, sign, valid, below(size, N(708)));
}

#endif
