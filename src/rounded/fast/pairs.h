/* Arithmetic on pairs of doubles, with or without FMA. A pair is `normal` if its low part is below
 * the last place of its high part. Where nothing underflows, what is called exact is so. */
#ifndef ISOBIT_ROUNDED_FAST_PAIRS_H
#define ISOBIT_ROUNDED_FAST_PAIRS_H

#include "rounded/fast/lanes.h"

#define PAIR(NAME) ((pair){N(NAME##_HIGH), N(NAME##_LOW)})

/* Knuth's. */
INLINE pair exact_sum(vec a, vec b) {
    vec sum = a + b, from_b = sum - a;
    return (pair){sum, (a - (sum - from_b)) + (b - from_b)};
}

/* Dekker's. It is exact if |a| >= |b|, or if a is a multiple of the last place of b. */
INLINE pair quick_sum(vec a, vec b) {
    vec sum = a + b;
    return (pair){sum, (a - sum) + b};
}

INLINE pair normal(pair a) { return quick_sum(a.high, a.low); }

/* Two parts of 26 bits. */
INLINE pair halves_of(vec x) {
    vec high = real_of((raw_of(x) + (1 << 26)) >> 27 << 27);
    return (pair){high, x - high};
}

INLINE pair exact_product(vec a, vec b) {
    vec product = a * b;
    if (HAS_FMA) return (pair){product, vfma(a, b, -product)};
    pair x = halves_of(a), y = halves_of(b);
    vec rest = ((x.high * y.high - product) + x.high * y.low) + x.low * y.high;
    return (pair){product, rest + x.low * y.low};
}

/* a b + c, where that cancels: exact if the result fits a double. */
INLINE vec residual(vec a, vec b, vec c) {
    if (HAS_FMA) return vfma(a, b, c);
    pair product = exact_product(a, b), sum = exact_sum(product.high, c);
    return sum.high + (sum.low + product.low);
}

/* a b + c within 2^-104 of itself, if it lies between c/2 and 2c, or c is zero. */
INLINE pair product_plus(vec a, vec b, vec c) {
    if (HAS_FMA) {
        vec sum = vfma(a, b, c);
        return (pair){sum, vfma(a, b, c - sum)};
    }
    pair product = exact_product(a, b), sum = quick_sum(c, product.high);
    return (pair){sum.high, sum.low + product.low};
}

INLINE pair plus_low(pair a, vec small) { return (pair){a.high, a.low + small}; }
INLINE pair times_exactly(pair a, vec factor) { return (pair){a.high * factor, a.low * factor}; }
INLINE pair negative(pair a) { return (pair){-a.high, -a.low}; }

INLINE pair choose_pair(mask m, pair chosen, pair otherwise) {
    return (pair){choose(m, chosen.high, otherwise.high), choose(m, chosen.low, otherwise.low)};
}

INLINE pair pair_sum(pair a, pair b) { return plus_low(exact_sum(a.high, b.high), a.low + b.low); }

/* For |a| >= |b|. */
INLINE pair quick_pair_sum(pair a, pair b) {
    return plus_low(quick_sum(a.high, b.high), a.low + b.low);
}

INLINE pair pair_times(pair a, vec b) {
    pair product = exact_product(a.high, b);
    return (pair){product.high, mul_add(a.low, b, product.low)};
}

/* One of the two must be normal. */
INLINE pair pair_product(pair a, pair b) {
    pair product = pair_times(a, b.high);
    return (pair){product.high, mul_add(a.high, b.low, product.low)};
}

/* b must be normal. */
INLINE pair pair_quotient(pair a, pair b) {
    vec inverse = 1 / b.high, quotient = a.high * inverse;
    vec rest = residual(-quotient, b.high, a.high) + mul_add(-quotient, b.low, a.low);
    return (pair){quotient, rest * inverse};
}

/* Of a positive pair that is nearly normal. */
INLINE pair pair_sqrt(pair a) {
    vec root = vsqrt(a.high);
    return (pair){root, (residual(-root, root, a.high) + a.low) / (root + root)};
}

#endif
