/* The circular functions and their inverses, in f64. */
#ifndef ISOBIT_ROUNDED_FAST_CIRCULAR_H
#define ISOBIT_ROUNDED_FAST_CIRCULAR_H

#include "rounded/fast/estimate.h"

enum { HALF_TURN_BITS = 9, HALF_TURN = 1 << HALF_TURN_BITS }; /* in steps of the table */
#define LARGEST_ANGLE 0x1p36

/* A whole number of half turns, which give the sign; a step of the table; and a rest within 2^-8.3.
 */
typedef struct angle {
    vec sign;
    pair sine, cosine, rest;
} angle;

INLINE angle angle_at(vraw steps, pair rest) {
    rows row = rows_at(isobit_sin_table, (steps & (HALF_TURN - 1)) * 2);
    return (angle){sign_of_bit(steps, HALF_TURN_BITS), pair_at(&row, 0), pair_at(&row, HALF_TURN),
                   rest};
}

/* The rest is within REDUCTION_ERROR of x. The first step and both sums are exact. */
#define REDUCTION_ERROR 0x1p-150
INLINE angle angle_of(vec x) {
    vec shifted = mul_add(x, N(HALF_TURN * INVERSE_PI_HIGH), N(WHOLE_SHIFT));
    vec steps = shifted - WHOLE_SHIFT;
    pair second = exact_product(steps, N(-PI_LOW / HALF_TURN));
    pair rest = quick_sum(residual(steps, N(-PI_HIGH / HALF_TURN), x), second.high);
    rest.low += mul_add(steps, N(-PI_LOWEST / HALF_TURN), second.low);
    return angle_at(raw_of(shifted), rest);
}

/* a cos(r) + b sin(r), where a^2 + b^2 = 1. The tail is at most 2^-16.7 of the result, next to a
 * root, and rounds up to eight times. */
#define SINE_ERROR 0x1.8p-67
INLINE pair turned(pair a, pair b, pair r) {
    vec square = r.high * r.high;
    vec bend = mul_add(a.high, POLYNOMIAL(square, cos_tail),
                       b.high * r.high * POLYNOMIAL(square, sin_tail));
    vec low = mul_add(r.low, mul_add(-a.high, r.high, b.high), mul_add(b.low, r.high, a.low));
    pair head = product_plus(b.high, r.high, a.high);
    return (pair){head.high, mul_add(square, bend, low + head.low)};
}

/* Without the sign of the half turns. */
INLINE pair sine_of(angle x) { return turned(x.sine, x.cosine, x.rest); }
INLINE pair cosine_of(angle x) { return turned(x.cosine, negative(x.sine), x.rest); }

/* For an angle within `error`. */
INLINE estimate sine_within(angle it, vec error, vec sign, mask valid) {
    pair value = sine_of(it);
    return within_absolute(value, mul_add(magnitude(value.high), N(SINE_ERROR), error),
                           it.sign * sign, valid);
}

INLINE estimate cosine_within(angle it, vec error, mask valid) {
    return sine_within((angle){it.sign, it.cosine, negative(it.sine), it.rest}, error, N(1), valid);
}

/* Only one of the two is near a root. The slope is 1 + tan^2. */
INLINE estimate tangent_within(angle it, vec error, vec sign, mask valid) {
    pair value = pair_quotient(sine_of(it), normal(cosine_of(it)));
    error *= mul_add(value.high, value.high, N(1));
    return within_absolute(value, mul_add(magnitude(value.high), N(2 * SINE_ERROR), error), sign,
                           valid);
}

INLINE estimate estimate_sin(vec x) {
    ADMIT(estimate, zero_or_within(x, TINY, LARGEST_ANGLE))
    return sine_within(angle_of(magnitude(x)), magnitude(x) * REDUCTION_ERROR, sign_of(x), valid);
}

INLINE estimate estimate_cos(vec x) {
    ADMIT(estimate, size_below(x, LARGEST_ANGLE))
    return cosine_within(angle_of(magnitude(x)), magnitude(x) * REDUCTION_ERROR, valid);
}

INLINE estimate estimate_tan(vec x) {
    ADMIT(estimate, zero_or_within(x, TINY, LARGEST_ANGLE))
    return tangent_within(angle_of(magnitude(x)), magnitude(x) * REDUCTION_ERROR, sign_of(x),
                          valid);
}

/* An angle of the upper half plane, as quarter turns plus or minus one of at most pi/4. */
typedef struct octant {
    vec quarters, sign;
    vec is_flat; /* 1 if |y| <= |x|, or else 0 */
} octant;

INLINE octant octant_of(vec y_size, vec x_size, vec x_sign) {
    vec is_flat = step_of(x_size - y_size);
    return (octant){mul_add(-is_flat, x_sign, N(1)), sign_of(x_size - y_size) * x_sign, is_flat};
}

/* atan(n / d) = atan(c) + atan(u), for c the nearest multiple of 1/128 and u = (n - c d) / (d + c
 * n) within 2^-8. The tail is 2^-17.6 of u, and rounds six times. Low parts count if `is_long`. */
#define ATAN_ERROR 0x1p-67
INLINE pair long_atan(pair n, pair d, bool is_long, octant place) {
    vec shifted = vlesser(n.high / d.high, N(1)) + WHOLE_SHIFT / 128;
    vec c = shifted - WHOLE_SHIFT / 128;
    rows at = rows_at(isobit_atan_table, (raw_of(shifted) & 255) * 2);
    pair row = pair_at(&at, 0);
    pair above = {residual(-c, d.high, n.high), N(-0.0)}, under = product_plus(c, n.high, d.high);
    if (is_long) above.low = mul_add(-c, d.low, n.low), under.low += mul_add(c, n.low, d.low);
    pair u = pair_quotient(above, under);
    vec square = u.high * u.high;
    vec tail = mul_add(square, mul_add(u.high, POLYNOMIAL(square, atan_tail), -u.low), u.low);
    vec base = mul_add(row.high, place.sign, place.quarters * HALF_PI_SHORT_HIGH); /* exact */
    pair sum = quick_sum(base, u.high * place.sign);
    vec low = mul_add(place.quarters, N(HALF_PI_SHORT_LOW), sum.low);
    return (pair){sum.high, mul_add(row.low + tail, place.sign, low)};
}

INLINE pair long_atan2(vec y_size, vec x_size, vec x_sign) {
    pair n = {vlesser(y_size, x_size), N(0)}, d = {vgreater(y_size, x_size), N(0)};
    return long_atan(n, d, false, octant_of(y_size, x_size, x_sign));
}

INLINE estimate estimate_atan(vec x) {
    ADMIT(estimate, zero_or_within(x, TINY, 0x1p200))
    return within_relative(long_atan2(magnitude(x), N(1), N(1)), ATAN_ERROR, sign_of(x), valid);
}

INLINE estimate estimate_atan2(vec y, vec x) {
    ADMIT(estimate, BOTH(zero_or_within(y, 0x1p-150, 0x1p150), size_within(x, 0x1p-150, 0x1p150)))
    pair value = long_atan2(magnitude(y), magnitude(x), sign_of(x));
    return within_relative(value, ATAN_ERROR, sign_of(y), valid);
}

/* The angle of a point on the unit circle, from its |y| if `is_sine`, or else its x. */
INLINE pair on_unit_circle(vec given, bool is_sine) {
    vec size = magnitude(given);
    pair square = exact_product(size, size);
    pair leg = pair_sqrt(normal(plus_low(quick_sum(N(1), -square.high), -square.low)));
    octant place =
        is_sine ? octant_of(size, leg.high, N(1)) : octant_of(leg.high, size, sign_of(given));
    vec if_flat = leg.low * place.is_flat, if_steep = leg.low - if_flat;
    pair n = {vlesser(size, leg.high), is_sine ? if_steep : if_flat};
    pair d = {vgreater(size, leg.high), is_sine ? if_flat : if_steep};
    return long_atan(n, d, true, place);
}

INLINE estimate estimate_asin(vec x) {
    ADMIT(estimate, zero_or_within(x, TINY, 1))
    return within_relative(on_unit_circle(x, true), ATAN_ERROR, sign_of(x), valid);
}

INLINE estimate estimate_acos(vec x) {
    ADMIT(estimate, size_below(x, 1))
    return within_relative(on_unit_circle(x, false), ATAN_ERROR, N(1), valid);
}

#endif
