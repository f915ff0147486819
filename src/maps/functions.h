/* The definitions of the maps, bit for bit. They work on vectors in a file that is compiled for an
 * instruction set, and else on single numbers. NVRTC compiles them too, as C++.
 *
 * Each operator and each vfma rounds once. A branch on vall only skips work that would change no
 * lane, so a result never depends on its neighbours. A NaN may have any bits until it is stored. */
#ifndef ISOBIT_MAPS_FUNCTIONS_H
#define ISOBIT_MAPS_FUNCTIONS_H

#include <float.h>

#include "maps/constants.h"

#if ISOBIT_IS_SCALAR
#include "numerics/vector/scalar.h"
#else
#include "numerics/vector/bits.h"
#endif

#define FRACTION_BITS BY_PRECISION(23, 52)
#define EXPONENT_BIAS BY_PRECISION(127, 1023)
#define ONE_BITS ((real_bits)EXPONENT_BIAS << FRACTION_BITS)
#define SIGN_BIT ((real_bits)1 << (ISOBIT_REAL_BITS - 1))
#define SMALLEST_NORMAL BY_PRECISION(FLT_MIN, DBL_MIN)
#define INTEGERS BY_PRECISION(0x1p23F, 0x1p52) /* from here on, every number is one */

/* Adding this rounds a small number to an integer, which then fills the sum's lowest bits. */
#define ROUNDER (INTEGERS + INTEGERS / 2)

#ifdef __clang__ /* & and | join comparisons here, since vectors have no && and || */
#pragma clang diagnostic ignored "-Wunknown-warning-option"
#pragma clang diagnostic ignored "-Wbitwise-instead-of-logical"
#endif

#define NUMBER(x) vsplat((real)(x))
#define POLYNOMIAL(x, terms) horner(x, terms, sizeof(terms) / sizeof *(terms))

INLINE vec horner(vec x, const real *terms, int64_t count) {
    vec sum = vsplat(terms[count - 1]);
    UNROLL(i, count - 1) {
        sum = vfma(sum, x, vsplat(terms[count - 2 - i]));
    }
    return sum;
}

INLINE vec copy_sign(vec magnitude, vec x) {
    return real_of(raw_of(magnitude) | (raw_of(x) & SIGN_BIT));
}

/* These keep a NaN. */
INLINE vec at_most(vec x, real limit) { return vlesser(vsplat(limit), x); }
INLINE vec at_least(vec x, real limit) { return vgreater(vsplat(limit), x); }

/* IEEE 754's maximum: a NaN wins, and +0 is above -0. So it gives the same in any order. */
INLINE vec maximum(vec a, vec b) {
    vec first = vgreater(a, b), second = vgreater(b, a);
    vraw differing = raw_of(first) ^ raw_of(second); /* only for two zeros, or with a NaN */
    return real_of((raw_of(first) | differing) & ~(differing & SIGN_BIT));
}

INLINE vec fold_max(vec a, vec b) { return maximum(a, b); }
INLINE vec empty_max(void) { return NUMBER(-INFINITY); }

/* IEEE 754's minimum. The two choices differ only for two zeros, or with a NaN. */
INLINE vec fold_min(vec a, vec b) { return real_of(raw_of(vlesser(a, b)) | raw_of(vlesser(b, a))); }
INLINE vec empty_min(void) { return NUMBER(INFINITY); }

/* What logsumexp and softmax take off before exp: the maximum, unless that is infinite. */
INLINE vec shift_for(vec peak) { return vselect(vabs(peak) == NUMBER(INFINITY), vzero(), peak); }

INLINE vec map_sqrt(vec x) { return vsqrt(x); }
INLINE vec map_square(vec x) { return x * x; }

/* x = n ln 2 + r, with |r| about ln 2 / 2 at most. */
typedef struct exponent_split {
    vec rounded; /* n + ROUNDER */
    vec r, r_low;
} exponent_split;

/* Splits x + low, where `low` is tiny. */
INLINE exponent_split split_exponent(vec x, vec low) {
    vec rounded = vfma(x, vsplat(LOG2_E[0]), vsplat(ROUNDER)), n = rounded - vsplat(ROUNDER);
    vec exact = vfma(n, vsplat(-LN2[0]), x), rest = vfma(n, vsplat(-LN2[1]), low);
    vec r = exact + rest;
    exponent_split split = {rounded, r, exact - r + rest};
    return split;
}

INLINE vec power_of_two(vec rounded) {
    return real_of((raw_of(rounded) << FRACTION_BITS) + ONE_BITS);
}

/* x 2^n, if that is a normal number. */
INLINE vec scale_normally(vec x, vec rounded) {
    return real_of(raw_of(x) + (raw_of(rounded) << FRACTION_BITS));
}

/* x 2^n, in two steps, so that it can overflow or become subnormal. */
INLINE vec scale_widely(vec x, vec rounded) {
    vec half = vfma(rounded - vsplat(ROUNDER), NUMBER(0.5), vsplat(ROUNDER));
    return x * power_of_two(half) * power_of_two(rounded - half + vsplat(ROUNDER));
}

#define EXP_NORMAL BY_PRECISION(86, 707)  /* within this of 0, e^x is a normal number */
#define EXP_BEYOND BY_PRECISION(105, 747) /* and past this, 0 or infinite */

INLINE vec exp_near_zero(vec r) {
    return vfma(vfma(POLYNOMIAL(r, EXP), r, NUMBER(1)), r, NUMBER(1));
}

INLINE vec normal_exp(vec x) {
    exponent_split it = split_exponent(x, vzero());
    return scale_normally(exp_near_zero(it.r), it.rounded);
}

/* A result of 0 is selected, since many CPUs are slow to underflow. */
INLINE vec map_exp(vec x) {
    if (vall(vabs(x) < NUMBER(EXP_NORMAL))) return normal_exp(x);
    vmask vanishes = x < NUMBER(-EXP_BEYOND);
    exponent_split it = split_exponent(vselect(vanishes, vzero(), at_most(x, EXP_BEYOND)), vzero());
    return vselect(vanishes, vzero(), scale_widely(exp_near_zero(it.r), it.rounded));
}

/* 2 (h (e^r - 1) + h - 1/2), with h = 2^(n - 1), which is finite for the largest n. */
INLINE vec map_expm1(vec x) {
    exponent_split it = split_exponent(at_least(at_most(x, BY_PRECISION(89, 710)), -40), vzero());
    vec h = power_of_two(it.rounded - NUMBER(1));
    vec tail = vfma(it.r * it.r, POLYNOMIAL(it.r, EXP), it.r_low);
    vec half = vfma(h, tail, vfma(h, it.r, h - NUMBER(0.5)));
    return vselect(vabs(x) < NUMBER(0x1p-60), x, half + half);
}

INLINE vec map_tanh(vec x) {
    vec a = at_most(vabs(x), 20), z = a * a;
    vec near = vfma(POLYNOMIAL(z, TANH) * z, a, a);
    vec far = NUMBER(1) - NUMBER(2) / (normal_exp(a + a) + NUMBER(1));
    return copy_sign(vselect(a >= NUMBER(0.625), far, near), x);
}

/* 1 / (1 + e) or e / (1 + e), with e = exp(-|x|), which cannot overflow. What the sum and the
 * division lose comes back through the remainder. */
INLINE vec map_sigmoid(vec x) {
    vmask negative = x < vzero();
    vec e = map_exp(-vabs(x)), top = vselect(negative, e, NUMBER(1));
    vec sum = NUMBER(1) + e, sum_low = NUMBER(1) - sum + e, quotient = top / sum;
    vec remainder = vfma(-quotient, sum_low, vfma(-quotient, sum, top));
    return vfma(remainder, vselect(negative, NUMBER(1) - quotient, quotient), quotient);
}

INLINE vec map_erf(vec x) {
    vec a = at_most(vabs(x), BY_PRECISION(4, 6));
    vec near = vfma(POLYNOMIAL(a * a, ERF), a, a);
    if (vall(a < NUMBER(1))) return copy_sign(near, x);
    vec far = NUMBER(1) - normal_exp(POLYNOMIAL(at_least(a, 1) - NUMBER(1), LOG_ERFC));
    return copy_sign(vselect(a >= NUMBER(1), far, near), x);
}

/* A positive, finite x = 2^e (1 + f), with 1 + f between sqrt(1/2) and sqrt(2). */
typedef struct fraction_split {
    vec e, f;
} fraction_split;

INLINE vmask is_positive_normal(vec x) {
    return (x >= vsplat(SMALLEST_NORMAL)) & (x < NUMBER(INFINITY));
}

INLINE fraction_split split_fraction(vec x, bool all_normal) {
    const real_bits root_half = BY_PRECISION(0x3F3504F3U, 0x3FE6A09E667F3BCDU);
    vec bias = vsplat(INTEGERS + EXPONENT_BIAS);
    if (!all_normal) {
        vmask tiny = x < vsplat(SMALLEST_NORMAL);
        x = vselect(tiny, x * vsplat(INTEGERS), x);
        bias = vselect(tiny, bias + NUMBER(FRACTION_BITS), bias);
    }
    vraw raw = raw_of(x) + (ONE_BITS - root_half);
    vec e = real_of(raw >> FRACTION_BITS | raw_of(vsplat(INTEGERS))) - bias;
    vec fraction = real_of((raw & (((real_bits)1 << FRACTION_BITS) - 1)) + root_half);
    fraction_split split = {e, fraction - NUMBER(1)};
    return split;
}

/* Replaces the logarithm of what is not positive and finite. */
INLINE vec special_log(vec x, vec ordinary) {
    vec special =
        vselect(x == vzero(), NUMBER(-INFINITY), vselect(x < vzero(), vsplat(REAL_NAN), x));
    return vselect((x > vzero()) & (x < NUMBER(INFINITY)), ordinary, special);
}

/* log x + low. With s = f / (2 + f), log(1 + f) = 2 atanh s = f - f^2/2 + s (f^2/2 + s^2 LOG(s^2)).
 */
INLINE vec log_plus(vec x, vec low) {
    bool all_normal = vall(is_positive_normal(x));
    fraction_split it = split_fraction(x, all_normal);
    vec s = it.f / (it.f + NUMBER(2)), z = s * s, half = it.f * NUMBER(0.5);
    vec whole = it.e * vsplat(LN2[0]), high = whole + it.f;
    low = vfma(it.e, vsplat(LN2[1]), low) + (whole - high + it.f);
    low = vfma(s, vfma(z, POLYNOMIAL(z, LOG), half * it.f), low);
    vec result = high + vfma(-half, it.f, low);
    return all_normal ? result : special_log(x, result);
}

INLINE vec map_log(vec x) { return log_plus(x, vzero()); }

/* What 1 + x loses comes back through the derivative. */
INLINE vec map_log1p(vec x) {
    vec u = x + NUMBER(1);
    return vselect(u == NUMBER(1), x, log_plus(u, (x - (u - NUMBER(1))) / u));
}

/* The logarithm of a positive x as a sum of two numbers, with about 11 more bits than one has. */
INLINE vec long_log(vec x, bool all_normal, vec *low) {
    fraction_split it = split_fraction(x, all_normal);
    vec divisor = it.f + NUMBER(2), divisor_low = NUMBER(2) - divisor + it.f;
    vec reciprocal = NUMBER(1) / divisor, s = it.f * reciprocal;
    vec s_low = vfma(-s, divisor_low, vfma(-s, divisor, it.f)) * reciprocal;

    vec z = s * s, cube = z * s;
    vec cube_low = vfma(vfma(s, s, -z), s, vfma(z, s, -cube));
    vec third = cube * vsplat(THIRD[0]);
    vec rest = vfma(cube, vsplat(THIRD[1]),
                    vfma(cube_low, vsplat(THIRD[0]), vfma(cube, vsplat(THIRD[0]), -third)));
    rest = vfma(cube * z, POLYNOMIAL(z, POW_LOG), vfma(s_low, vfma(z, z, z) + NUMBER(1), rest));
    vec atanh = s + third;
    rest = rest + (s - atanh + third);

    vec whole = it.e * vsplat(LN2[0]), twice = atanh + atanh, sum = whole + twice;
    rest = vfma(it.e, vsplat(LN2[1]), rest + rest) + (whole - sum + twice);
    vec high = sum + rest;
    *low = sum - high + rest;
    return high;
}

/* e^(r + r_low). Its last sum starts from well within half a unit, so exact powers are exact. */
INLINE vec long_exp_near_zero(exponent_split it) {
    vec sum = it.r + NUMBER(1);
    return sum +
           vfma(it.r * it.r, POLYNOMIAL(it.r, EXP), vfma(it.r_low, sum, NUMBER(1) - sum + it.r));
}

/* e^(y (high + low)). */
INLINE vec long_exp(vec y, vec high, vec low) {
    vec product = y * high, rest = vfma(y, low, vfma(y, high, -product));
    if (vall(vabs(product) < NUMBER(EXP_NORMAL))) {
        exponent_split it = split_exponent(product, rest);
        return scale_normally(long_exp_near_zero(it), it.rounded);
    }
    rest = vselect(vabs(product) < NUMBER(EXP_BEYOND), rest, vzero());
    exponent_split it = split_exponent(at_least(at_most(product, EXP_BEYOND), -EXP_BEYOND), rest);
    return scale_widely(long_exp_near_zero(it), it.rounded);
}

INLINE vmask is_whole(vec magnitude) {
    return (magnitude >= vsplat(INTEGERS)) |
           (magnitude + vsplat(INTEGERS) - vsplat(INTEGERS) == magnitude);
}

/* Whether a power is the long_exp of its long_log, and no more. */
INLINE bool is_plain_power(vec x, vec y) {
    return vall(is_positive_normal(x) & (vabs(y) < NUMBER(INFINITY)));
}

INLINE vec map_pow(vec x, vec y) {
    bool plain = is_plain_power(x, y);
    vec a = vabs(x), low, high = long_log(a, plain, &low);
    if (!plain) high = special_log(a, high);
    vec result = long_exp(y, high, low);
    if (plain) return result;

    vec b = vabs(y);
    result = vselect((a == NUMBER(1)) & (b <= NUMBER(INFINITY)), NUMBER(1), result);
    vec with_odd_power = vselect(is_whole(b * NUMBER(0.5)), result, copy_sign(result, x));
    vec with_fraction = vselect((x < vzero()) & (a < NUMBER(INFINITY)), vsplat(REAL_NAN), result);
    result = vselect(is_whole(b), with_odd_power, with_fraction);
    return vselect((x == NUMBER(1)) | (y == vzero()), NUMBER(1), result);
}

__extension__ typedef unsigned __int128 double_word;

/* For a finite a >= 2: a = (4 j + quadrant) pi/2 + the result. This is Payne and Hanek's reduction,
 * which takes only the 192 bits of 2 / pi that matter at a's exponent. */
static inline double reduce_large_angle(double a, unsigned *quadrant) {
    uint64_t raw = 0, window[3];
    __builtin_memcpy(&raw, &a, sizeof raw);
    uint64_t digits = (raw & ((UINT64_C(1) << 52) - 1)) | UINT64_C(1) << 52;
    int first = (int)(raw >> 52) - 1075 + 62; /* the bit of 2 / pi that is worth two quadrants */
    for (int i = 0; i < 3; i++) {
        const uint64_t *words = TWO_OVER_PI_BITS + first / 64 + i;
        window[i] = (uint64_t)(((double_word)words[0] << 64 | words[1]) >> (64 - first % 64));
    }
    double_word turns = (double_word)digits * window[1] + ((double_word)digits * window[2] >> 64) +
                        ((double_word)(digits * window[0]) << 64);
    bool negative = turns >> 125 & 1;
    *quadrant = (unsigned)(turns >> 126) + negative;
    double_word fraction = negative ? -(turns << 2) : turns << 2;

    const uint64_t limb = (UINT64_C(1) << 43) - 1; /* each converts exactly */
    double top = (double)(uint64_t)(fraction >> 86) * 0x1p-42,
           middle = (double)((uint64_t)(fraction >> 43) & limb) * 0x1p-85;
    double high = top + middle,
           low = top - high + middle + (double)((uint64_t)fraction & limb) * 0x1p-128;
    const double half_pi = 0x1.921fb54442d18p+0, half_pi_low = 0x1.1a62633145c07p-54;
    double r = fma(high, half_pi, fma(high, half_pi_low, low * half_pi));
    return negative ? -r : r;
}

#define LARGE_ANGLE                                                                                \
    BY_PRECISION(0x1p16F, 0x1p40) /* below it, three pieces of pi / 2 are enough                   \
                                   */

/* sin(a + turn pi/2), for a >= 0. */
INLINE vec turned_sine(vec a, unsigned turn) {
    vec rounded = vfma(a, vsplat(TWO_OVER_PI[0]), vsplat(ROUNDER)), k = rounded - vsplat(ROUNDER);
    vec r = a;
    UNROLL(i, 3) {
        r = vfma(k, vsplat(-HALF_PI[i]), r);
    }
    vraw quadrant = raw_of(rounded);
    if (!vall(a < vsplat(LARGE_ANGLE))) {
        KEEP_ROLLED
        for (int i = 0; i < LANES; i++) {
            if (LANE(a, i) < LARGE_ANGLE) continue;
            unsigned own = 0;
            LANE(r, i) =
                isfinite(LANE(a, i)) ? (real)reduce_large_angle(LANE(a, i), &own) : REAL_NAN;
            LANE(quadrant, i) = own;
        }
    }
    quadrant += turn;
    vec z = r * r, sine = vfma(POLYNOMIAL(z, SIN) * z, r, r),
        cosine = vfma(POLYNOMIAL(z, COS), z, NUMBER(1));
    vec result = vselect((quadrant & 1) == 0, sine, cosine);
    return real_of(raw_of(result) ^ (quadrant >> 1 << (ISOBIT_REAL_BITS - 1)));
}

INLINE vec map_sin(vec x) {
    return real_of(raw_of(turned_sine(vabs(x), 0)) ^ (raw_of(x) & SIGN_BIT));
}
INLINE vec map_cos(vec x) { return turned_sine(vabs(x), 1); }

#endif
