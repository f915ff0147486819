/* The elementary functions in f32, computed in doubles. Their errors are those of the polynomials,
 * which tables/constants.h states. */
#ifndef ISOBIT_ROUNDED_FAST_SINGLE_H
#define ISOBIT_ROUNDED_FAST_SINGLE_H

#include "rounded/fast/circular.h"
#include "rounded/fast/logarithm.h"

/* A power of two as that of `steps` times 1 + rest slope. One lane can afford the table. The
 * product is accurate relative to itself if `is_long`, and otherwise to 1. */
typedef struct exponential {
    vraw steps;
    vec rest, slope;
} exponential;

/* For 2^(a b), with |a b| < 1000. */
INLINE exponential exponential_of(vec a, vec b, bool is_long) {
    const double shift = LANES == 1 ? WHOLE_SHIFT / STEPS : WHOLE_SHIFT;
    vec shifted = mul_add(a, b, N(shift)), r = mul_add(a, b, shift - shifted);
    vec slope = LANES > 1 ? POLYNOMIAL(r, single_exp2_whole)
                : is_long ? POLYNOMIAL(r, single_exp2_step_long)
                          : POLYNOMIAL(r, single_exp2_step);
    return (exponential){raw_of(shifted), r, slope};
}

INLINE vec times_power(vec x, vraw steps) {
    if (LANES == 1) return x * scale(exp_row(steps).high, steps);
    return real_of(raw_of(x) + (steps << 52));
}

INLINE vec short_exp2(vec a, vec b) {
    exponential it = exponential_of(a, b, false);
    return times_power(mul_add(it.rest, it.slope, N(1)), it.steps);
}

INLINE vec short_expm1(vec x) {
    exponential it = exponential_of(x, N(LOG2_E_HIGH), true);
    vec power = times_power(N(1), it.steps);
    return mul_add(power * it.rest, it.slope, power - 1);
}

INLINE single single_exp(vec x) {
    ADMIT(single, size_below(x, 87))
    return (single){short_exp2(x, N(LOG2_E_HIGH)), valid};
}

INLINE single single_exp2(vec x) {
    ADMIT(single, size_below(x, 126))
    return (single){short_exp2(x, N(1)), valid};
}

INLINE single single_exp10(vec x) {
    ADMIT(single, size_below(x, 37.5))
    return (single){short_exp2(x, N(LN10_HIGH / LN2_HIGH)), valid};
}

INLINE single single_expm1(vec x) {
    ADMIT(single, zero_or_within(x, LEAST_SINGLE, 88))
    return (single){magnitude(short_expm1(x)) * sign_of(x), valid};
}

INLINE single single_sinh(vec x) {
    ADMIT(single, zero_or_within(x, LEAST_SINGLE, 88))
    vec e = short_expm1(magnitude(x));
    return (single){(e + e / (e + 1)) * with_sign(0.5, x), valid};
}

INLINE single single_cosh(vec x) {
    ADMIT(single, size_below(x, 88))
    vec e = short_exp2(x, N(LOG2_E_HIGH));
    return (single){mul_add(e, N(0.5), 0.5 / e), valid};
}

INLINE single single_tanh(vec x) {
    ADMIT(single, zero_or_within(x, LEAST_SINGLE, INFINITY))
    vec e = short_expm1(vlesser(magnitude(x), N(32)) * 2);
    return (single){e * sign_of(x) / (e + 2), valid};
}

/* log2(one + x), where `one` is 0 or 1: within 2^-37.5 of itself, or 2^-44 if `is_long`. */
INLINE vec short_log2(double one, vec x, bool is_long) {
    vec whole = x + (one != 0 ? one : -0.0);
    if (LANES == 1) {
        factors it = factors_of(whole);
        rows at = rows_at(isobit_single_log_table, it.row);
        pair row = pair_at(&at, 0);
        vec r = mul_add(it.m, row.low, N(-1));
        if (one != 0) r = choose(below(magnitude(x), N(0x1p-10)), x, r);
        return mul_add(r, POLYNOMIAL(r, single_log2_step), it.power + row.high);
    }
    vraw biased = (raw_of(whole) + (ONE_BITS - raw_of(N(0x1.6A09E667F3BCDp-1)))) >> 52;
    vec power = real_of(biased << 52);
    vec above = x - power;
    if (one != 0) above = x + (one - power);
    vec s = above / (whole + power), square = s * s;
    vec slope = is_long ? POLYNOMIAL(square, single_log2_long) : POLYNOMIAL(square, single_log2_of);
    return mul_add(s, slope, whole_number(biased) - 1023);
}

INLINE single single_log2(vec x) {
    ADMIT(single, within(x, LEAST_NORMAL, INFINITY))
    return (single){short_log2(0, x, false), valid};
}

INLINE single times_constant(single it, double factor) {
    return (single){it.value * factor, it.valid};
}

INLINE single single_log(vec x) { return times_constant(single_log2(x), LN2_HIGH); }
INLINE single single_log10(vec x) { return times_constant(single_log2(x), LOG10_2_HIGH); }

INLINE single single_log1p(vec x) {
    ADMIT(single, EITHER(zero_or_within(x, LEAST_SINGLE, 1), within(x, 1, INFINITY)))
    return (single){magnitude(short_log2(1, x, false)) * with_sign(LN2_HIGH, x), valid};
}

/* Below 2^-12 the sum with the root would lose too much, and two terms of the series serve. */
INLINE single single_asinh(vec x) {
    ADMIT(single, zero_or_within(x, LEAST_SINGLE, INFINITY))
    vec size = magnitude(x), sum = size + vsqrt(mul_add(x, x, N(1)));
    vec value = short_log2(0, sum, false) * with_sign(LN2_HIGH, x);
    return (single){choose(below(size, N(0x1p-12)), x * mul_add(x * x, N(-1.0 / 6), N(1)), value),
                    valid};
}

INLINE single single_acosh(vec x) {
    ADMIT(single, within(x, 1, INFINITY))
    return (single){short_log2(0, x + vsqrt(mul_add(x, x, N(-1))), false) * LN2_HIGH, valid};
}

INLINE single single_atanh(vec x) {
    ADMIT(single, zero_or_within(x, LEAST_SINGLE, 1))
    vec size = magnitude(x), twice = short_log2(1, (size + size) / (1 - size), false);
    return (single){twice * with_sign(LN2_HIGH / 2, x), valid};
}

INLINE single single_pow(vec x, vec y) {
    ADMIT(single, BOTH(size_within(x, LEAST_NORMAL, INFINITY), size_below(y, 0x1p51)))
    vec sign = sign_of_power(x, y, &valid);
    vec t = reducible(y * short_log2(0, magnitude(x), true), 125.5, &valid);
    return (single){short_exp2(t, N(1)) * sign, valid};
}

/* Vectors leave huge angles to scalar code, since a branch would keep them from interleaving. */
#define LARGEST_SINGLE_ANGLE (LANES == 1 ? INFINITY : LARGEST_ANGLE)

/* 1 / pi, less any part whose product with this f32 is an even number. */
INLINE pair inverse_pi_for(vec size) {
    if (LANES > 1 || __builtin_expect(any(below(size, N(LARGEST_ANGLE))), 1))
        return PAIR(INVERSE_PI);
    rows at = rows_at(isobit_inverse_pi_table, ((raw_of(size) >> 52) - 1023) * 2);
    return pair_at(&at, 0);
}

/* |x| parts / pi + offset, as a whole number in the low bits of `count`, and a rest. */
typedef struct turns {
    vraw count;
    vec rest;
} turns;

INLINE turns turns_of(vec x, double parts, double offset) {
    vec size = magnitude(x);
    pair factor = times_exactly(inverse_pi_for(size), N(parts));
    vec shifted = mul_add(size, factor.high, N(WHOLE_SHIFT));
    if (offset != 0) shifted = mul_add(size, factor.high, N(offset)) + WHOLE_SHIFT;
    vec rest = residual(size, factor.high, -((shifted - WHOLE_SHIFT) - offset));
    return (turns){raw_of(shifted), mul_add(size, factor.low, rest)};
}

INLINE vec short_sine(turns it) {
    vec signed_rest = real_of(raw_of(it.rest) ^ (it.count << 63));
    return signed_rest * POLYNOMIAL(it.rest * it.rest, single_sine);
}

INLINE single single_sin(vec x) {
    ADMIT(single, zero_or_within(x, LEAST_SINGLE, LARGEST_SINGLE_ANGLE))
    return (single){short_sine(turns_of(x, 1, 0)) * sign_of(x), valid};
}

INLINE single single_cos(vec x) {
    ADMIT(single, size_below(x, LARGEST_SINGLE_ANGLE))
    return (single){short_sine(turns_of(x, 1, 0.5)), valid};
}

INLINE single single_tan(vec x) {
    ADMIT(single, zero_or_within(x, LEAST_SINGLE, LARGEST_SINGLE_ANGLE))
    turns it = turns_of(x, 2, 0);
    vec square = it.rest * it.rest;
    vec sine = it.rest * POLYNOMIAL(square, single_tan_above);
    vec cosine = POLYNOMIAL(square, single_tan_below);
    vraw exchange = (raw_of(sine) ^ raw_of(cosine)) & -(it.count & 1);
    vec quotient = real_of(raw_of(sine) ^ exchange) / real_of(raw_of(cosine) ^ exchange);
    return (single){quotient * (sign_of_bit(it.count, 0) * sign_of(x)), valid};
}

/* As in f64, with c either 0 or 1. */
INLINE vec short_atan2(vec y_size, vec x_size, vec x_sign) {
    octant place = octant_of(y_size, x_size, x_sign);
    vec n = vlesser(y_size, x_size), d = vgreater(y_size, x_size);
    vec c = step_of(mul_add(d, N(-0.41421356), n)), u = mul_add(-c, d, n) / mul_add(c, n, d);
    vec base = mul_add(c * (PI_HIGH / 4), place.sign, place.quarters * (PI_HIGH / 2));
    return mul_add(u * place.sign, POLYNOMIAL(u * u, single_arctangent), base);
}

INLINE single single_atan(vec x) {
    ADMIT(single, zero_or_within(x, LEAST_SINGLE, INFINITY))
    return (single){short_atan2(magnitude(x), N(1), N(1)) * sign_of(x), valid};
}

INLINE single single_atan2(vec y, vec x) {
    ADMIT(single, BOTH(zero_or_within(y, 0x1p-60, 0x1p60), size_within(x, 0x1p-60, 0x1p60)))
    return (single){short_atan2(magnitude(y), magnitude(x), sign_of(x)) * sign_of(y), valid};
}

/* asin |x|, less a quarter turn from 1/2 on, where it is pi/2 - 2 asin(sqrt((1 - |x|) / 2)). */
INLINE vec short_asin(vec size, vec quarters) {
    vec square = vlesser(size * size, mul_add(size, N(-0.5), N(0.5)));
    return vsqrt(square) * mul_add(quarters, N(-3), N(1)) * POLYNOMIAL(square, single_arcsine);
}

INLINE single single_asin(vec x) {
    ADMIT(single, zero_or_within(x, LEAST_SINGLE, 1 + 0x1p-30))
    vec quarters = step_of(magnitude(x) - 0.5), rest = short_asin(magnitude(x), quarters);
    return (single){mul_add(quarters, N(PI_HIGH / 2), rest) * sign_of(x), valid};
}

INLINE single single_acos(vec x) {
    ADMIT(single, size_below(x, 1 + 0x1p-30))
    vec quarters = step_of(magnitude(x) - 0.5), rest = short_asin(magnitude(x), quarters);
    vec base = mul_add(quarters, with_sign(PI_HIGH / 2, -x), N(PI_HIGH / 2));
    return (single){mul_add(rest, sign_of(-x), base), valid};
}

#endif
