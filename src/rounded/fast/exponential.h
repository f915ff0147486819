/* The exponentials and the hyperbolic functions, in f64. */
#ifndef ISOBIT_ROUNDED_FAST_EXPONENTIAL_H
#define ISOBIT_ROUNDED_FAST_EXPONENTIAL_H

#include "rounded/fast/estimate.h"

/* steps ln2 / STEPS + rest, where the rest is within 2^-9.5 and its low part within 2^-30. */
typedef struct exponent {
    vraw steps;
    pair rest;
} exponent;

/* For |x| < 2^20 and the logarithm of 2 to the same base. The high part of the rest is exact. */
INLINE exponent reduce_exponent(vec x, double log2_high, double log2_low) {
    vec shifted = mul_add(x, N(STEPS / log2_high), N(WHOLE_SHIFT)), steps = shifted - WHOLE_SHIFT;
    pair rest = {residual(steps, N(-log2_high / STEPS), x), steps * (-log2_low / STEPS)};
    return (exponent){raw_of(shifted), rest};
}

INLINE exponent natural_exponent(vec x) { return reduce_exponent(x, LN2_HIGH, LN2_LOW); }

/* Of a normal pair. */
INLINE exponent long_exponent(pair x) {
    exponent it = natural_exponent(x.high);
    it.rest.low += x.low;
    return it;
}

INLINE pair exp_row(vraw steps) {
    rows row = rows_at(isobit_exp_table, (steps & (STEPS - 1)) * 2);
    return pair_at(&row, 0);
}

/* The exponential without its whole power of two, so below 2. The tail is below 2^-20 and rounds
 * seven times; with the polynomial's error that makes 2^-69.4 of the result. */
#define EXP_ERROR 0x1p-68
INLINE pair exp_fraction(exponent x) {
    pair row = exp_row(x.steps);
    vec low = x.rest.low + row.low, r = x.rest.high + low;
    vec tail = mul_add(r * r, POLYNOMIAL(r, exp_tail), low);
    pair head = product_plus(row.high, x.rest.high, row.high);
    return (pair){head.high, mul_add(row.high, tail, head.low)};
}

/* For an exponent within `error`. */
INLINE estimate exp_within(exponent x, vec error, vec sign, mask valid, mask in_range) {
    vec total = error + error + EXP_ERROR;
    return scaled_by(x.steps, in_range, within_absolute(exp_fraction(x), total, sign, valid));
}

INLINE estimate estimate_exp(vec x) {
    ADMIT(estimate, size_below(x, 0x1p20))
    return exp_within(natural_exponent(x), N(0), N(1), valid, size_below(x, 708));
}

INLINE estimate estimate_exp2(vec x) {
    ADMIT(estimate, size_below(x, 0x1p20))
    vec shifted = x + WHOLE_SHIFT / STEPS, rest = x - (shifted - WHOLE_SHIFT / STEPS);
    exponent it = {raw_of(shifted), pair_times(PAIR(LN2), rest)};
    return exp_within(it, N(0), N(1), valid, size_below(x, 1021));
}

INLINE estimate estimate_exp10(vec x) {
    ADMIT(estimate, size_below(x, 0x1p18))
    exponent it = reduce_exponent(x, LOG10_2_HIGH, LOG10_2_LOW);
    it.rest = pair_product(it.rest, PAIR(LN10));
    return exp_within(it, N(0), N(1), valid, size_below(x, 307));
}

/* e^x - 1 for x from -64 to 600. Here r^2/2 is exact too, which leaves a tail of 2^-21.6 of the
 * result, and an error of 2^-71.5. */
INLINE pair long_expm1(vec x) {
    exponent it = natural_exponent(x);
    pair row = exp_row(it.steps), r = quick_sum(it.rest.high, it.rest.low + row.low);
    pair small = product_plus(r.high * 0.5, r.high, r.high);
    vec slope = mul_add(r.high * r.high, POLYNOMIAL(r.high, expm1_tail), r.low);
    small.low += mul_add(r.high, slope, r.low);
    vec power = scale(row.high, it.steps);
    pair base = exact_sum(power, N(-1)), head = product_plus(power, small.high, base.high);
    return (pair){head.high, mul_add(power, small.low, head.low + base.low)};
}

INLINE estimate estimate_expm1(vec x) {
    ADMIT(estimate, EITHER(zero_or_within(x, TINY, 600), within(-x, 600, INFINITY)))
    return within_relative(long_expm1(vgreater(x, N(-64))), 0x1p-70, sign_at_zero(x), valid);
}

INLINE pair plus_number(pair a, double number) {
    return plus_low(exact_sum(a.high, N(number)), a.low);
}

INLINE estimate estimate_sinh(vec x) {
    ADMIT(estimate, zero_or_within(x, TINY, 500))
    pair e = normal(long_expm1(magnitude(x)));
    pair twice = quick_pair_sum(e, pair_quotient(e, plus_number(e, 1)));
    return within_relative(times_exactly(twice, N(0.5)), 0x1p-70, sign_of(x), valid);
}

INLINE estimate estimate_cosh(vec x) {
    ADMIT(estimate, size_below(x, 500))
    exponent it = natural_exponent(magnitude(x));
    pair e = times_exactly(normal(exp_fraction(it)), scale(N(0.5), it.steps));
    pair sum = quick_pair_sum(e, pair_quotient((pair){N(0.25), N(-0.0)}, e));
    return within_relative(sum, EXP_ERROR / 2, N(1), valid);
}

INLINE estimate estimate_tanh(vec x) {
    ADMIT(estimate, zero_or_within(x, TINY, INFINITY))
    pair e = normal(long_expm1(vlesser(magnitude(x), N(32)) * 2));
    return within_relative(pair_quotient(e, plus_number(e, 2)), 0x1p-70, sign_of(x), valid);
}

#endif
