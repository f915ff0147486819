/* The error and gamma functions, in both types, from tables of polynomials. */
#ifndef ISOBIT_ROUNDED_FAST_PIECEWISE_H
#define ISOBIT_ROUNDED_FAST_PIECEWISE_H

#include "rounded/fast/single.h"

enum { PIECE_LENGTH = PIECE_TERMS + PIECE_PAIRS };
#define STIRLING_FROM 16

/* A row of coefficients, and the exact distance from its centre. */
typedef struct piece {
    rows row;
    vec z;
} piece;

/* Terms `first` to `end`, over z^first. Both are even. */
INLINE vec piece_terms(const piece *it, int first, int end) {
    pair top = pair_at(&it->row, end - 2);
    vec sum = mul_add(top.low, it->z, top.high), square = it->z * it->z;
    UNROLL(i, (end - first) / 2 - 1) {
        pair next = pair_at(&it->row, end - 4 - 2 * i);
        sum = mul_add(sum, square, mul_add(next.low, it->z, next.high));
    }
    return sum;
}

/* Within 2^-37 of itself, with 8 terms; erf needs 10 near its root. */
INLINE vec short_piece(piece it, int terms) { return piece_terms(&it, 0, terms); }

/* The terms in doubles are at most 2^-16 of the result, and round about five times. */
INLINE pair long_piece(piece it) {
    pair sum = {piece_terms(&it, PIECE_PAIRS, PIECE_TERMS), N(0)};
    UNROLL(i, PIECE_PAIRS / 2) {
        pair highs = pair_at(&it.row, PIECE_PAIRS - 2 - 2 * i);
        pair lows = pair_at(&it.row, PIECE_LENGTH - 2 - 2 * i);
        sum = quick_pair_sum((pair){highs.low, lows.low}, pair_times(sum, it.z));
        sum = quick_pair_sum((pair){highs.high, lows.high}, pair_times(sum, it.z));
    }
    return sum;
}

/* In a table of sixteen rows a binade of x + shift, from `first` on. Ties go down, since the sum
 * may have been rounded up to one. */
INLINE piece binade_piece(const double *table, double first, vec x, vec shift) {
    vraw step = (raw_of(x + shift) + ((UINT64_C(1) << 47) - 1)) >> 48;
    rows row = rows_at(table, (step - (raw_of(N(first)) >> 48)) * PIECE_LENGTH);
    return (piece){row, x - (real_of(step << 48) - shift)};
}

INLINE piece erf_piece(vec x) {
    vec size = vlesser(magnitude(x), N(7)), shifted = size + WHOLE_SHIFT / 8;
    rows row = rows_at(isobit_erf_table, (raw_of(shifted) & 63) * PIECE_LENGTH);
    return (piece){row, size - (shifted - WHOLE_SHIFT / 8)};
}

INLINE single single_erf(vec x) {
    ADMIT(single, zero_or_within(x, LEAST_SINGLE, INFINITY))
    return (single){short_piece(erf_piece(x), 10) * sign_of(x), valid};
}

INLINE estimate estimate_erf(vec x) {
    ADMIT(estimate, zero_or_within(x, TINY, INFINITY))
    return within_relative(long_piece(erf_piece(x)), 0x1p-66, sign_of(x), valid);
}

/* |x|, as far as it can change the result and the table goes. */
INLINE vec erfc_size(vec x) { return vlesser(magnitude(vgreater(x, N(-7))), N(28)); }

INLINE single single_erfc(vec x) {
    ADMIT(single, EITHER(size_below(x, 9), within(-x, 9, INFINITY)))
    vec size = erfc_size(x),
        scaled = short_piece(binade_piece(isobit_erfc_table, 1, size, N(1)), 8);
    vec gaussian = short_exp2(size * size, N(-LOG2_E_HIGH));
    return (single){mul_add(scaled * sign_of(x), gaussian, 1 - sign_of(x)), valid};
}

/* For x < 0 the power of two is applied here, and the result is 2 less that for |x|. */
INLINE estimate estimate_erfc(vec x) {
    ADMIT(estimate, EITHER(size_below(x, 28), within(-x, 28, INFINITY)))
    vec size = erfc_size(x), sign = sign_of(x);
    exponent it = long_exponent(exact_product(size, -size));
    pair scaled = long_piece(binade_piece(isobit_erfc_table, 1, size, N(1)));
    vraw is_negative = -(raw_of(x) >> 63);
    pair tail = pair_product(exp_fraction(it), scaled);
    tail = times_exactly(tail, scale(sign, it.steps & is_negative));
    pair value = plus_low(quick_sum(1 - sign, tail.high), tail.low);
    return scaled_by(it.steps & ~is_negative, below(x, N(26)),
                     within_relative(value, 0x1p-67, N(1), valid));
}

/* lgamma(x) from 1/2 to STIRLING_FROM, and lgamma(x + 1) below that. */
INLINE piece lgamma_piece(vec x) {
    vec shift = choose(below(x, N(0.5)), N(1), N(0));
    return binade_piece(isobit_lgamma_table, 0.5, vlesser(x, N(STIRLING_FROM)), shift);
}

/* For x > 0. Each of its ranges is computed only if some lane lies in it. */
INLINE vec short_lgamma(vec x) {
    mask is_small = below(x, N(0.5)), is_large = at_least(x, N(STIRLING_FROM));
    vec value = N(0);
    if (mask_bits(is_large) != EVERY_LANE) value = short_piece(lgamma_piece(x), 8);
    if (!any(EITHER(is_small, is_large))) return value;
    vec log_x = short_log2(0, x, true) * LN2_HIGH;
    value = choose(is_small, value - log_x, value);
    if (!any(is_large)) return value;
    vec inverse = 1 / x, square = inverse * inverse;
    vec series = mul_add(square, polynomial(square, stirling_tail, 3), N(TWELFTH_HIGH));
    vec rest = mul_add(inverse, series, LOG_ROOT_TWO_PI_HIGH - x);
    return choose(is_large, mul_add(x - 0.5, log_x, rest), value);
}

/* Whether x is positive, or is no whole number and not too large to reflect. */
INLINE mask is_no_pole(vec x) {
    vec nearest = (x + WHOLE_SHIFT) - WHOLE_SHIFT;
    return EITHER(below(N(0), x), BOTH(below(N(-0x1p42), x), below(N(0), magnitude(x - nearest))));
}

/* gamma(x) gamma(-x) */
INLINE vec short_reflection(vec x) {
    vec shifted = x + WHOLE_SHIFT;
    return -PI_HIGH / (x * short_sine((turns){raw_of(shifted), x - (shifted - WHOLE_SHIFT)}));
}

/* For x < 0 the error is 2^-41 or so, which leaves out the neighbourhoods of the roots. */
INLINE single single_lgamma(vec x) {
    ADMIT(single, BOTH(size_within(x, TINY, 0x1p120), is_no_pole(x)))
    vec value = short_lgamma(magnitude(x));
    mask reflects = below(x, N(0));
    if (!any(reflects)) return (single){value, valid};
    vec reflected =
        mul_add(short_log2(0, magnitude(short_reflection(x)), true), N(LN2_HIGH), -value);
    mask is_accurate = EITHER(below(N(0), x), below(N(0.125), magnitude(reflected)));
    return (single){choose(reflects, reflected, value), BOTH(valid, is_accurate)};
}

INLINE single single_tgamma(vec x) {
    ADMIT(single, BOTH(size_within(x, LEAST_SINGLE, 33), is_no_pole(x)))
    vec value = short_exp2(short_lgamma(magnitude(x)), N(LOG2_E_HIGH));
    mask reflects = below(x, N(0));
    if (any(reflects)) value = choose(reflects, short_reflection(x) / value, value);
    return (single){value, valid};
}

INLINE pair long_stirling(vec x, pair log_x) {
    pair inverse = pair_quotient((pair){N(1), N(-0.0)}, (pair){x, N(0)});
    vec square = inverse.high * inverse.high;
    pair series = pair_product(inverse, PAIR(TWELFTH));
    series.low = mul_add(square * inverse.high, POLYNOMIAL(square, stirling_tail), series.low);
    pair factor = quick_sum(x, N(-0.5)), head = pair_product(log_x, factor);
    head = plus_low(quick_sum(head.high, -x), head.low);
    return quick_pair_sum(head, quick_pair_sum(PAIR(LOG_ROOT_TWO_PI), series));
}

INLINE pair long_lgamma(vec x) {
    mask is_small = below(x, N(0.5)), is_large = at_least(x, N(STIRLING_FROM));
    pair value = {N(0), N(0)};
    if (mask_bits(is_large) != EVERY_LANE) value = long_piece(lgamma_piece(x));
    if (!any(EITHER(is_small, is_large))) return value;
    pair log_x = long_log(x);
    value = choose_pair(is_small, quick_pair_sum(negative(log_x), value), value);
    return any(is_large) ? choose_pair(is_large, long_stirling(x, log_x), value) : value;
}

/* With the sign of the gamma function, which for x < 0 is -pi / (|x| sin(pi |x|) gamma(|x|)).
 * The pieces and Stirling's tail are within 2^-70; less next to the roots at 1 and 2. */
INLINE estimate signed_lgamma(vec x) {
    ADMIT(estimate, BOTH(size_within(x, TINY, 0x1p200), is_no_pole(x)))
    vec size = magnitude(x), sign = N(1);
    pair value = long_lgamma(size);
    vec reach = magnitude(value.high);
    vec error = mul_add(reach, N(0x1p-74), vlesser(reach * 0x1p-64, N(0x1p-70)));
    mask reflects = below(x, N(0));
    if (any(reflects)) {
        vec shifted = size + WHOLE_SHIFT / HALF_TURN;
        pair rest = pair_times(PAIR(PI), size - (shifted - WHOLE_SHIFT / HALF_TURN));
        angle turn = angle_at(raw_of(shifted), rest);
        pair sine = normal(sine_of(turn));
        pair log_part = pair_log(pair_times(sine, size * sign_of(sine.high)));
        pair reflected = pair_sum(PAIR(LOG_PI), negative(pair_sum(log_part, value)));
        vec added = mul_add(magnitude(log_part.high), N(0x1p-74), N(1.25 * SINE_ERROR));
        value = choose_pair(reflects, exact_sum(reflected.high, reflected.low), value);
        error = choose(reflects, error + added, error);
        sign = choose(reflects, -turn.sign * sign_of(sine.high), sign);
    }
    return within_absolute(value, error, sign, valid);
}

INLINE estimate estimate_lgamma(vec x) {
    estimate it = signed_lgamma(x);
    it.sign = N(1);
    return it;
}

INLINE estimate estimate_tgamma(vec x) {
    ADMIT(estimate, size_within(x, TINY, 200))
    estimate it = signed_lgamma(x);
    pair power = normal(it.value);
    return exp_within(long_exponent(power), it.error, it.sign, BOTH(valid, it.valid),
                      below(magnitude(power.high), N(708)));
}

#endif
