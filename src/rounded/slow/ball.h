/* Floating-point numbers of WORDS words that carry a bound on their own error: every operation
 * gives a ball that holds the exact result for all members of its operands. The includer defines
 * WORDS. The radii's own roundings are covered by a margin in round_ball. */
#ifndef ISOBIT_ROUNDED_SLOW_BALL_H
#define ISOBIT_ROUNDED_SLOW_BALL_H

#include <math.h>

#include "numerics/types.h"
#include "numerics/unroll.h"
#include "rounded/turns.h"

enum { BITS = 64 * WORDS, TOP = WORDS - 1, ZERO_EXPONENT = -(1 << 24) };

/* Its centre is a fraction, in [1/2, 1) or zero, times 2^exponent. */
typedef struct ball {
    uint64_t words[WORDS]; /* the least significant first */
    double radius;         /* in units of the last bit */
    int32_t exponent;
    bool negative;
} ball;

/* At least 2^exponent, or else so large that no ball with it can be rounded. */
INLINE double radius_factor(int exponent) {
    return isobit_power_of_two(exponent < -900 ? -900 : exponent > 900 ? 900 : exponent);
}

INLINE double fraction_of(ball a) { return (double)(int64_t)(a.words[TOP] >> 1) * 0x1p-63; }

INLINE ball normalized(ball a) {
    int shift = 0;
    for (; !a.words[TOP] && shift < BITS; shift += 64) {
        UNROLL(i, TOP) a.words[TOP - i] = a.words[TOP - i - 1];
        a.words[0] = 0;
    }
    if (!a.words[TOP]) {
        if (a.radius == 0) a.exponent = ZERO_EXPONENT;
        return a;
    }
    int bits = __builtin_clzll(a.words[TOP]);
    UNROLL(i, TOP) {
        a.words[TOP - i] = a.words[TOP - i] << bits | a.words[TOP - i - 1] >> 1 >> (63 - bits);
    }
    a.words[0] <<= bits;
    a.exponent -= shift + bits;
    a.radius *= isobit_power_of_two(shift + bits);
    return a;
}

/* The same number with a larger exponent. */
INLINE ball shifted(ball a, int shift) {
    uint64_t lost = 0;
    a.exponent += shift;
    a.radius *= radius_factor(-shift);
    for (shift = shift < BITS ? shift : BITS; shift >= 64; shift -= 64) {
        lost |= a.words[0];
        UNROLL(i, TOP) a.words[i] = a.words[i + 1];
        a.words[TOP] = 0;
    }
    lost |= a.words[0] << 1 << (63 - shift);
    UNROLL(i, TOP) a.words[i] = a.words[i] >> shift | a.words[i + 1] << 1 << (63 - shift);
    a.words[TOP] >>= shift;
    a.radius += lost != 0;
    return a;
}

/* Of a finite number, exactly. */
INLINE ball exactly(double x) {
    uint64_t bits = isobit_bits_of(x);
    int biased = (int)(bits >> 52 & 0x7FF);
    ball a = {.exponent = biased - 1022 + !biased, .negative = bits >> 63};
    a.words[TOP] = (bits << 12 >> 1) | (uint64_t)(biased != 0) << 63;
    return biased ? a : normalized(a);
}

INLINE ball constant(const isobit_long_number *it) {
    ball a = {.radius = 1, .exponent = it->exponent, .negative = it->negative};
    UNROLL(i, WORDS) a.words[TOP - i] = it->words[i];
    return a;
}

/* Roughly; for a centre in the range of doubles. */
INLINE double centre_of(ball a) {
    return (a.negative ? -1 : 1) * fraction_of(a) * radius_factor(a.exponent);
}

INLINE ball negated_if(bool negates, ball a) { return a.negative ^= negates, a; }
INLINE ball absolute(ball a) { return a.negative = false, a; }
INLINE ball times_two_to(int exponent, ball a) { return a.exponent += exponent, a; }
INLINE ball without_radius(ball a) { return a.radius = 0, a; }

/* Every member is below 2 to this power. */
INLINE int size_of(ball a) {
    double reach = fraction_of(a) * (1 + 0x1p-40) + a.radius * isobit_power_of_two(-BITS);
    return a.exponent + isobit_exponent_of(reach) + 1;
}

/* By 2^exponent. */
INLINE ball widened(ball a, int exponent) {
    return a.radius += radius_factor(exponent - a.exponent + BITS), a;
}

INLINE ball add(ball a, ball b) {
    if (a.exponent < b.exponent) {
        ball first = b;
        b = a, a = first;
    }
    b = shifted(b, a.exponent - b.exponent);
    a.radius += b.radius;
    bool subtracts = a.negative != b.negative;
    uint64_t carry = subtracts, flip = subtracts ? UINT64_MAX : 0;
    UNROLL(i, WORDS) {
        two_words sum = (two_words)a.words[i] + (b.words[i] ^ flip) + carry;
        a.words[i] = (uint64_t)sum, carry = (uint64_t)(sum >> 64);
    }
    if (!subtracts && carry) {
        a = shifted(a, 1);
        a.words[TOP] |= UINT64_C(1) << 63;
    } else if (subtracts && !carry) {
        carry = 1, a.negative = !a.negative;
        UNROLL(i, WORDS) a.words[i] = ~a.words[i] + carry, carry &= !a.words[i];
    }
    return a.words[TOP] >> 63 ? a : normalized(a);
}

INLINE ball multiply(ball a, ball b) {
    uint64_t whole[2 * WORDS] = {0}, lost = 0;
    UNROLL(i, WORDS) {
        uint64_t carry = 0;
        UNROLL(j, WORDS) {
            two_words sum = (two_words)a.words[i] * b.words[j] + whole[i + j] + carry;
            whole[i + j] = (uint64_t)sum, carry = (uint64_t)(sum >> 64);
        }
        whole[i + WORDS] = carry;
    }
    ball c = {.exponent = a.exponent + b.exponent, .negative = a.negative != b.negative};
    UNROLL(i, WORDS) c.words[i] = whole[WORDS + i], lost |= whole[i];
    c.radius = a.radius * (fraction_of(b) + b.radius * isobit_power_of_two(-BITS)) +
               (b.radius * fraction_of(a) + (lost != 0));
    return normalized(c);
}

/* By a number below 2^32. */
INLINE ball divide_small(ball a, uint64_t divisor) {
    uint64_t rest = 0;
    UNROLL(i, WORDS) {
        uint64_t high = rest << 32 | a.words[TOP - i] >> 32;
        uint64_t low = (high % divisor) << 32 | (uint32_t)a.words[TOP - i];
        a.words[TOP - i] = (high / divisor) << 32 | low / divisor, rest = low % divisor;
    }
    a.radius = a.radius / (double)(int64_t)divisor + (rest != 0);
    return normalized(a);
}

/* The same two out of line, for all but the innermost loops. */
__attribute__((noinline)) static ball plus(ball a, ball b) { return add(a, b); }
__attribute__((noinline)) static ball times(ball a, ball b) { return multiply(a, b); }

static ball minus(ball a, ball b) { return plus(a, negated_if(true, b)); }
static ball plus_number(ball a, double x) { return plus(a, exactly(x)); }
static ball times_number(ball a, double x) { return times(a, exactly(x)); }

/* a^(-1/n) for n of 1, 2 or 3, by Newton's rule from a guess with 48 bits. With e = 1 - a y^n, the
 * root is y (1 + e/n) within e^2 |y| for |e| <= 1/4. */
static ball inverse_root(ball a, int n, ball y) {
    for (int bits = 48;; bits *= 2) {
        ball power = a;
        for (int i = 0; i < n; i++) power = times(power, y);
        ball e = minus(exactly(1), power);
        ball step = times(y, n == 3 ? divide_small(e, 3) : times_two_to(1 - n, e));
        ball better = plus(y, step);
        if (2 * bits >= BITS)
            return widened(better, size_of(e) > -2 ? 1 << 20 : 2 * size_of(e) + y.exponent);
        y = without_radius(better);
    }
}

static ball divide(ball a, ball b) {
    ball guess = times_two_to(-b.exponent, exactly(1 / fraction_of(b)));
    return times(a, inverse_root(b, 1, negated_if(b.negative, guess)));
}

static ball square_root(ball a) {
    int odd = a.exponent & 1;
    ball guess = exactly(1 / __builtin_sqrt(fraction_of(a) * (1 + odd)));
    return times(a, inverse_root(a, 2, times_two_to((odd - a.exponent) / 2, guess)));
}

/* The centre, to nearest even. A result past the range of f32 is left for narrowing to overflow. */
static double round_centre(ball a, const isobit_type *type) {
    int lowest = isobit_exponent_of(type->smallest_normal) + 1;
    int digits = type->significand_bits - (a.exponent < lowest ? lowest - a.exponent : 0);
    double size = 0;
    if (a.words[TOP] && a.exponent > 1024) {
        size = INFINITY;
    } else if (a.words[TOP] && digits >= 0) {
        uint64_t kept = a.words[TOP] >> 1 >> (63 - digits), dropped = a.words[TOP] << digits;
        UNROLL(i, TOP) dropped |= a.words[i] != 0;
        kept += (dropped | (kept & 1)) > UINT64_C(1) << 63;
        size = isobit_scaled((double)(int64_t)kept, a.exponent - digits);
    }
    return a.negative ? -size : size;
}

/* As isobit_slow_fn. */
static bool round_ball(ball a, const isobit_type *type, double *result) {
    *result = round_centre(a, type);
    if (a.radius == 0) return true;
    if (!(a.radius < isobit_power_of_two(BITS - 2))) return false;
    ball reach = times_two_to(a.exponent - BITS, exactly(a.radius * (1 + 0x1p-20) + 4));
    double low = round_centre(minus(a, reach), type), high = round_centre(plus(a, reach), type);
    if (low == high) return true;
    if (isfinite(low) && isfinite(high))
        *result = round_centre(times_two_to(-1, plus(exactly(low), exactly(high))), type);
    else
        *result = low + high;
    return false;
}

#endif
