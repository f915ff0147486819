/* The steps that the complex functions take alike for one number and for a block of them. */
#ifndef ISOBIT_ROUNDED_COMPLEX_H
#define ISOBIT_ROUNDED_COMPLEX_H

#define ONE_LANE

#include "numerics/elements.h"
#include "rounded/fast/pairs.h"

typedef struct number {
    double re, im;
} number;

static inline double larger_part(number z) { return vgreater(fabs(z.re), fabs(z.im)); }
static inline bool is_origin(number z) { return z.re == 0 && z.im == 0; }
static inline number times_real(number z, double x) { return (number){z.re * x, z.im * x}; }

/* Exact, unless it is so small that only a CPU with FMA could make it so. */
static inline pair square_of(double x) {
    return fabs(x) < 0x1p-400 ? (pair){x * x, 0} : exact_product(x, x);
}

/* |z|^2 - 1, whatever cancels. */
static inline double norm_less_one(number z) {
    pair larger = square_of(larger_part(z)), lesser = square_of(vlesser(fabs(z.re), fabs(z.im)));
    pair first = exact_sum(larger.high, -1), second = exact_sum(first.high, lesser.high);
    pair lows = exact_sum(larger.low, lesser.low), third = exact_sum(second.high, lows.high);
    return third.high + ((third.low + second.low) + (first.low + lows.low));
}

/* Whether the logarithm of |z| needs norm_less_one. */
static inline bool is_near_unit_circle(number z) {
    double larger = larger_part(z); /* no branch, since such numbers come in any order */
    return (z.re != 0) & (z.im != 0) & (larger >= 0.5) & (larger < 2);
}

/* The square root of z, given the size of its larger part. */
static inline number root_with_larger_part(number z, double larger) {
    double sizes[] = {larger, fabs(z.im) / (2 * larger)};
    return (number){sizes[z.re < 0], copysign(sizes[z.re >= 0], z.im)};
}

static inline bool is_real_power(number z, number w) { return z.im == 0 && w.im == 0 && z.re > 0; }

/* A part of w that is zero multiplies nothing, not even an infinity. */
static inline number times_exponent(number log_z, number w) {
    if (w.im == 0) return times_real(log_z, w.re);
    if (w.re == 0) return (number){-w.im * log_z.im, w.im * log_z.re};
    return (number){w.re * log_z.re - w.im * log_z.im, w.re * log_z.im + w.im * log_z.re};
}

static inline number load_number(isobit_precision part, const void *element) {
    return (number){load_real(part, element, 0), load_real(part, element, 1)};
}

#endif
