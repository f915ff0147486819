/* What a fast path gives, and the tests of whether that decides the rounding. */
#ifndef ISOBIT_ROUNDED_FAST_ESTIMATE_H
#define ISOBIT_ROUNDED_FAST_ESTIMATE_H

#include "rounded/fast/pairs.h"
#include "rounded/tables/constants.h"
#include "rounded/tables/tables.h"

enum { STEP_BITS = 8, STEPS = 1 << STEP_BITS }; /* in a binade, for the exponential's table */

/* For f64: the exact result is sign * 2^floor(steps / STEPS) * (value within |error|). Only the low
 * 32 bits of `steps` count. The error covers the roundings of the test below, too. */
typedef struct estimate {
    pair value;
    vec error, sign;
    vraw steps;
    mask valid;
    mask in_range; /* of normal numbers */
} estimate;

/* For f32: a double within SINGLE_ERROR of the exact result, which is zero or a normal f32. */
typedef struct single {
    vec value;
    mask valid;
} single;

#define LEAST_NORMAL 0x1p-1022
#define LEAST_SINGLE 0x1p-126

#define SINGLE_ERROR_BITS 36
#define SINGLE_ERROR (1.0 / (UINT64_C(1) << SINGLE_ERROR_BITS)) /* relative */

/* Starts a fast path with the arguments that it takes. Scalar code leaves at once for any other, so
 * that it raises no flag. Vectors go on, so any bits at all must index a table safely. */
#define ADMIT(type, condition)                                                                     \
    mask valid = (condition);                                                                      \
    if (LANES == 1 && __builtin_expect(!any(valid), 0)) return (type){.valid = valid};

INLINE estimate within_absolute(pair value, vec error, vec sign, mask valid) {
    return (estimate){value, error, sign, raw_of(vzero()), valid, valid};
}

INLINE estimate within_relative(pair value, double error, vec sign, mask valid) {
    return within_absolute(value, value.high * error, sign, valid);
}

INLINE estimate scaled_by(vraw steps, mask in_range, estimate it) {
    it.steps = steps, it.in_range = BOTH(it.valid, in_range);
    return it;
}

/* x 2^floor(steps / STEPS), if both are normal numbers. */
INLINE vec scale(vec x, vraw steps) { return real_of(raw_of(x) + (steps >> STEP_BITS << 52)); }

/* Gives the lanes in which `result` is the correctly rounded one. */
INLINE mask decide(estimate it, vec *result) {
    if (LANES == 1 && !any(it.in_range)) return it.in_range;
    vec one_end = it.value.high + (it.value.low + it.error);
    vec other_end = it.value.high + (it.value.low - it.error);
    *result = scale(one_end, it.steps) * it.sign;
    return BOTH(it.in_range, equal(one_end, other_end));
}

/* The lanes in which the 29 bits that narrowing drops are far enough from a half. */
INLINE mask decide_single(single it, vec *result) {
    *result = it.value;
    const uint64_t reach = UINT64_C(1) << (53 - SINGLE_ERROR_BITS);
    const uint64_t far_bits = (UINT64_C(1) << 29) - 2 * reach;
    vraw moved = raw_of(it.value) + ((UINT64_C(1) << 28) + reach);
#if LANES == 1
    return it.valid && (moved & far_bits);
#elif defined(__AVX512F__)
    return _mm512_mask_test_epi64_mask(it.valid, (__m512i)moved,
                                       _mm512_set1_epi64((int64_t)far_bits));
#else
    return it.valid & ((mask)(moved & far_bits) > 0);
#endif
}

/* The sign that gives -0 for -0, to a function that computes +0 there and needs no other. */
INLINE vec sign_at_zero(vec x) { return choose(is_zero(x), sign_of(x), N(1)); }

#endif
