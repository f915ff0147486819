/* What the fast paths add to the vector layer. Their lanes hold doubles, for f32 too. A file that
 * defines ONE_LANE gets them as scalar code, whatever its instruction set. */
#ifndef ISOBIT_ROUNDED_FAST_LANES_H
#define ISOBIT_ROUNDED_FAST_LANES_H

#include "rounded/functions.h"
#include "runtime/error.h"

#ifdef ONE_LANE
#include "numerics/vector/scalar.h"
#else
#define ANY_FMA_FORM
#include "numerics/vector/bits.h"
#endif

#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
#define HAS_FMA 1
#else
#define HAS_FMA 0
#endif

#define N(number) vsplat(number)
#define WHOLE_SHIFT                                                                                \
    0x1.8p52          /* added to a number, it leaves the nearest whole one in the low bits */
#define TINY 0x1p-200 /* whose fourth power is far from underflow */
#define ONE_BITS UINT64_C(0x3FF0000000000000)

/* Conditions. In scalar code only `within` may meet a NaN, since the others would raise a flag. */
#if LANES == 1
typedef bool mask;
INLINE mask below(vec a, vec b) { return a < b; }
INLINE mask at_least(vec a, vec b) { return a >= b; }
INLINE mask equal(vec a, vec b) { return a == b; }
INLINE uint32_t mask_bits(mask m) { return m; }
INLINE vec choose(mask m, vec chosen, vec otherwise) { return m ? chosen : otherwise; }
#define BOTH(a, b) ((a) && (b))
#define EITHER(a, b) ((a) || (b))
#elif defined(__AVX512F__)
typedef lane_mask mask;
INLINE mask below(vec a, vec b) { return COMPARE(a, b, _CMP_LT_OQ); }
INLINE mask at_least(vec a, vec b) { return COMPARE(a, b, _CMP_GE_OQ); }
INLINE mask equal(vec a, vec b) { return COMPARE(a, b, _CMP_EQ_OQ); }
INLINE uint32_t mask_bits(mask m) { return m; }
INLINE vec choose(mask m, vec chosen, vec otherwise) { return X86(mask_mov)(otherwise, m, chosen); }
#define BOTH(a, b) _kand_mask8(a, b)
#define EITHER(a, b) _kor_mask8(a, b)
#else
typedef vmask mask;
INLINE mask below(vec a, vec b) { return a < b; }
INLINE mask at_least(vec a, vec b) { return a >= b; }
INLINE mask equal(vec a, vec b) { return a == b; }
INLINE uint32_t mask_bits(mask m) { return lane_bits(m); }
INLINE vec choose(mask m, vec chosen, vec otherwise) { return vselect(m, chosen, otherwise); }
#define BOTH(a, b) ((a) & (b))
#define EITHER(a, b) ((a) | (b))
#endif

enum { EVERY_LANE = (1 << LANES) - 1 };

INLINE bool any(mask m) { return mask_bits(m) != 0; }

#if LANES == 1
INLINE vec magnitude(vec x) { return __builtin_fabs(x); }
INLINE vec with_sign(double size, vec x) { return __builtin_copysign(size, x); }
INLINE vec whole_number(vraw small) { return (double)(int64_t)small; }

/* low <= x < high, for positive bounds. */
INLINE mask within(vec x, double low, double high) {
    return raw_of(x) - raw_of(low) < raw_of(high) - raw_of(low);
}

INLINE mask size_within(vec x, double low, double high) {
    return 2 * raw_of(x) - 2 * raw_of(low) < 2 * (raw_of(high) - raw_of(low));
}

INLINE mask is_zero(vec x) { return 2 * raw_of(x) == 0; }
#else
INLINE vec magnitude(vec x) { return vabs(x); }
INLINE vec with_sign(double size, vec x) {
    return real_of((raw_of(x) & raw_of(N(-0.0))) | raw_of(N(size)));
}
INLINE vec whole_number(vraw small) { return real_of(small | raw_of(N(0x1p52))) - 0x1p52; }

INLINE mask within(vec x, double low, double high) {
    return BOTH(at_least(x, N(low)), below(x, N(high)));
}

INLINE mask size_within(vec x, double low, double high) { return within(vabs(x), low, high); }
INLINE mask is_zero(vec x) { return equal(x, vzero()); }
#endif

INLINE mask zero_or_within(vec x, double low, double high) {
    return EITHER(size_within(x, low, high), is_zero(x));
}

/* |x| < high, for a function that is right however small x is. Scalar code must also keep the
 * powers of x from raising the underflow flag. */
INLINE mask size_below(vec x, double high) {
    return LANES == 1 ? zero_or_within(x, TINY, high) : below(magnitude(x), N(high));
}

/* A sign is 1 or -1. */
INLINE vec sign_of(vec x) { return with_sign(1, x); }
INLINE vec sign_of_bit(vraw bits, int bit) { return real_of((bits >> bit << 63) | ONE_BITS); }

/* 0 if x has its sign set, and otherwise 1. */
INLINE vec step_of(vec x) { return with_sign(0.5, x) + 0.5; }

/* a b + c, with one rounding or two. */
INLINE vec mul_add(vec a, vec b, vec c) {
    if (HAS_FMA) return vfma(a, b, c);
    return a * b + c;
}

/* By Horner's rule; a long one in even and odd halves, to shorten the chain. */
INLINE vec polynomial(vec x, const double *terms, int count) {
    int step = count < 6 ? 1 : 2;
    vec power = x, sums[2] = {N(terms[count - 1]), N(terms[count - step])};
    if (step == 2) power *= x;
    UNROLL(i, count - step) {
        sums[i % step] = mul_add(sums[i % step], power, N(terms[count - 1 - step - i]));
    }
    return step == 1 ? sums[0] : mul_add(sums[count % 2], x, sums[1 - count % 2]);
}
#define POLYNOMIAL(x, terms) polynomial(x, terms, ISOBIT_COUNT(terms))

/* A number as the sum of two. */
typedef struct pair {
    vec high, low;
} pair;

/* Each lane's row of a table, from the place of its first element. */
typedef struct rows {
    const real *at[LANES];
} rows;

INLINE rows rows_at(const double *table, vraw first) {
    rows it;
#if LANES == 1
    it.at[0] = table + first;
#else
    vraw addresses = first * sizeof(double) + (uintptr_t)table;
    __asm__("" : "+m"(addresses)); /* loading the lanes back is cheaper than extracting them */
    UNROLL(i, LANES) memcpy(&it.at[i], (const char *)&addresses + i * sizeof table, sizeof table);
#endif
    return it;
}

/* Two neighbours in each row. Such loads beat gathers on most CPUs. */
INLINE pair pair_at(const rows *it, int64_t column) {
#if LANES == 1
    return (pair){it->at[0][column], it->at[0][column + 1]};
#else
    vec columns[CHUNK];
    vload_columns(it->at, column, columns);
    return (pair){columns[0], columns[1]};
#endif
}

#endif
