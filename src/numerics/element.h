/* For a file that is compiled for real and complex types alike. An `element` is one or the other,
 * and `real` is the type of its parts.
 *
 * Add, subtract, negate and test for equality with the operators. Multiply and divide with the
 * functions here: C's operators call helpers of the compiler's, whose roundings are not fixed. */
#ifndef ISOBIT_NUMERICS_ELEMENT_H
#define ISOBIT_NUMERICS_ELEMENT_H

#include <stdbool.h>

#include "numerics/real.h"

#define real_abs BY_PRECISION(fabsf, fabs)

/* By comparison, so that nothing depends on the sign of a NaN, which differs between CPUs. */
static inline real real_lesser(real a, real b) { return a < b ? a : b; }
static inline real real_greater(real a, real b) { return a > b ? a : b; }
static inline real with_sign_of(real x, real sign) { return sign < 0 ? -real_abs(x) : real_abs(x); }

/* sqrt(x^2 + y^2) within 2 ulp, with no needless overflow or underflow. */
static inline real real_hypot(real x, real y) {
    real squares = x * x + y * y;
    if (squares >= REAL_SMALLEST / REAL_EPSILON && squares <= REAL_LARGEST)
        return real_sqrt(squares);
    real scale = squares > 1 ? 1 / REAL_RESCALE : REAL_RESCALE;
    x *= scale, y *= scale;
    return real_sqrt(x * x + y * y) / scale;
}

#if ISOBIT_IS_COMPLEX

#if ISOBIT_REAL_BITS == 32
typedef float _Complex element ANY_ADDRESS;
#else
typedef double _Complex element ANY_ADDRESS;
#endif
#define ELEMENT_TYPE BY_PRECISION(ISOBIT_C64, ISOBIT_C128)
#define PARTS 2

static inline real real_part(element x) { return __real__ x; }
static inline real imaginary_part(element x) { return __imag__ x; }

static inline element make_element(real re, real im) {
    element x = 0;
    __real__ x = re, __imag__ x = im;
    return x;
}

/* Four products and two sums, each rounded. It commutes. */
static inline element times(element a, element b) {
    return make_element(__real__ a * __real__ b - __imag__ a * __imag__ b,
                        __real__ a * __imag__ b + __imag__ a * __real__ b);
}

/* Smith's division. Halving parts near the largest number keeps its sums finite. */
static inline element over(element a, element b) {
    real p = __real__ a, q = __imag__ a, c = __real__ b, d = __imag__ b, scale = 1;
    if (d == 0) return make_element(p / c, q / c);
    if (real_greater(real_abs(p), real_abs(q)) > REAL_LARGEST / 2) p /= 2, q /= 2, scale *= 2;
    if (real_greater(real_abs(c), real_abs(d)) > REAL_LARGEST / 2) c /= 2, d /= 2, scale /= 2;
    if (real_abs(d) <= real_abs(c)) {
        real ratio = d / c, divisor = c + d * ratio;
        return make_element((p + q * ratio) / divisor * scale, (q - p * ratio) / divisor * scale);
    }
    real ratio = c / d, divisor = c * ratio + d;
    return make_element((p * ratio + q) / divisor * scale, (q * ratio - p) / divisor * scale);
}

static inline real modulus(element x) { return real_hypot(__real__ x, __imag__ x); }

/* |re| + |im|, by which BLAS and LAPACK choose pivots. */
static inline real taxicab_modulus(element x) {
    return real_abs(__real__ x) + real_abs(__imag__ x);
}

static inline real squared_modulus(element x) {
    return __real__ x * __real__ x + __imag__ x * __imag__ x;
}

#else

typedef real element;
#define ELEMENT_TYPE REAL_TYPE
#define PARTS 1

static inline real real_part(element x) { return x; }
static inline real imaginary_part(element x) { return (void)x, (real)0; }
static inline element make_element(real re, real im) { return (void)im, re; }
static inline element times(element a, element b) { return a * b; }
static inline element over(element a, element b) { return a / b; }
static inline real modulus(element x) { return real_abs(x); }
static inline real taxicab_modulus(element x) { return real_abs(x); }
static inline real squared_modulus(element x) { return x * x; }

#endif

static inline element conjugate(element x) {
    return make_element(real_part(x), -imaginary_part(x));
}

static inline element times_real(element x, real factor) {
    return make_element(real_part(x) * factor, imaginary_part(x) * factor);
}

static inline element over_real(element x, real divisor) {
    return make_element(real_part(x) / divisor, imaginary_part(x) / divisor);
}

static inline bool is_finite(element x) {
    return isfinite(real_part(x)) && isfinite(imaginary_part(x));
}

#endif
