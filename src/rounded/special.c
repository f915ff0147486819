/* The special cases of C's Annex F, and the arguments whose result is plain without computing it.
 */
#include <math.h>

#include "rounded/functions.h"
#include "rounded/tables/constants.h"

#define EXACT(value) (*result = (value), ISOBIT_EXACT)
#define INEXACT(value) (*result = (value), ISOBIT_INEXACT)
/* The limit at an argument, which is exact if the argument is zero or infinite. */
#define LIMIT(value) (x == 0 || isinf(x) ? EXACT(value) : INEXACT(value))

/* Below these, a next term that is x or x^2 times the first cannot change a rounding. */
#define NO_LINEAR_TERM 0x1p-60
#define NO_SQUARE_TERM 0x1p-27

static isobit_special exponential(double x, double *result) {
    if (fabs(x) < NO_LINEAR_TERM) return LIMIT(1);
    return fabs(x) > 1100 ? LIMIT(x > 0 ? INFINITY : 0) : ISOBIT_NOT_SPECIAL;
}

/* For a domain that starts with a pole at `edge`, and a root at edge + 1. */
static isobit_special logarithm(double x, double edge, double *result) {
    if (x <= edge) return EXACT(x == edge ? -INFINITY : NAN);
    if (x == edge + 1) return EXACT(x == 0 ? x : 0);
    return isinf(x) ? EXACT(x) : ISOBIT_NOT_SPECIAL;
}

static isobit_special gamma_function(double x, bool is_logarithm, double *result) {
    if (x == 0) return EXACT(is_logarithm ? INFINITY : copysign(INFINITY, x));
    if (x < 0 && (isinf(x) || isobit_is_whole(x))) return EXACT(is_logarithm ? INFINITY : NAN);
    if (x == 1 || x == 2) return EXACT(is_logarithm ? 0 : 1);
    if (x > (is_logarithm ? 0x1p1020 : 172)) return LIMIT(INFINITY);
    if (x < -190 && !is_logarithm) return INEXACT(isobit_gamma_is_negative(x) ? -0.0 : 0);
    return ISOBIT_NOT_SPECIAL;
}

static isobit_special power(double x, double y, double *result) {
    if (x == 1 || y == 0) return EXACT(1);
    if (isnan(x) || isnan(y)) return EXACT(NAN);
    double size = fabs(x), extreme = (size > 1) == (y > 0) ? INFINITY : 0;
    if (isinf(y)) return EXACT(size == 1 ? 1 : extreme);
    double sign = signbit(x) && isobit_is_odd(y) ? -1 : 1;
    if (x == 0 || isinf(x)) return EXACT(sign * extreme);
    if (x < 0 && !isobit_is_whole(y)) return EXACT(NAN);
    if (size == 1) return EXACT(sign);
    if (y == 1) return EXACT(x);
    if (fabs(y) < 0x1p-70) return INEXACT(1);
    double least_log = size < 1 ? 1 - size : (size - 1) / size;
    return fabs(y) * least_log > 800 ? INEXACT(sign * extreme) : ISOBIT_NOT_SPECIAL;
}

static isobit_special hypotenuse(double x, double y, double *result) {
    if (isinf(x) || isinf(y)) return EXACT(INFINITY);
    if (isnan(x) || isnan(y)) return EXACT(NAN);
    double longer = x > y ? x : y, shorter = x > y ? y : x;
    if (shorter == 0) return EXACT(longer);
    return shorter * 0x1p27 < longer ? INEXACT(longer) : ISOBIT_NOT_SPECIAL;
}

static isobit_special angle(double y, double x, double *result) {
    if (isinf(y) && isinf(x)) return INEXACT(copysign(PI_HIGH * (x < 0 ? 0.75 : 0.25), y));
    if (y == 0 || isinf(x) || (x < 0 && fabs(y) * 0x1p60 < -x))
        return EXACT(copysign(signbit(x) ? PI_HIGH : 0, y));
    if (isinf(y) || fabs(x) * 0x1p60 < fabs(y)) return INEXACT(copysign(PI_HIGH / 2, y));
    return ISOBIT_NOT_SPECIAL;
}

/* Those that are x plus a cubic term near zero. */
static isobit_special odd_function(isobit_rounded_function function, double x, double *result) {
    double size = fabs(x);
    if (size < NO_SQUARE_TERM) return LIMIT(x);
    switch (function) {
    case ISOBIT_ROUNDED_ASIN:
        return size < 1 ? ISOBIT_NOT_SPECIAL : INEXACT(size > 1 ? NAN : x * PI_HIGH / 2);
    case ISOBIT_ROUNDED_ATAN: return angle(x, 1, result);
    case ISOBIT_ROUNDED_SINH: return size > 720 ? LIMIT(x * INFINITY) : ISOBIT_NOT_SPECIAL;
    case ISOBIT_ROUNDED_TANH: return size > 20 ? LIMIT(copysign(1, x)) : ISOBIT_NOT_SPECIAL;
    case ISOBIT_ROUNDED_ASINH: return isinf(x) ? EXACT(x) : ISOBIT_NOT_SPECIAL;
    case ISOBIT_ROUNDED_ATANH:
        return size < 1 ? ISOBIT_NOT_SPECIAL : EXACT(size > 1 ? NAN : x * INFINITY);
    default: return isinf(x) ? EXACT(NAN) : ISOBIT_NOT_SPECIAL;
    }
}

static isobit_special of_one_argument(isobit_rounded_function function, double x, double *result) {
    double size = fabs(x);
    switch (function) {
    case ISOBIT_ROUNDED_EXP:
    case ISOBIT_ROUNDED_EXP2:
    case ISOBIT_ROUNDED_EXP10: return exponential(x, result);
    case ISOBIT_ROUNDED_EXPM1:
        if (x < -40 || x > 710) return LIMIT(x < 0 ? -1 : INFINITY);
        return size < NO_LINEAR_TERM ? LIMIT(x) : ISOBIT_NOT_SPECIAL;
    case ISOBIT_ROUNDED_LOG:
    case ISOBIT_ROUNDED_LOG2:
    case ISOBIT_ROUNDED_LOG10: return logarithm(x, 0, result);
    case ISOBIT_ROUNDED_LOG1P: return size < NO_LINEAR_TERM ? LIMIT(x) : logarithm(x, -1, result);
    case ISOBIT_ROUNDED_SQRT: return EXACT(x < 0 ? NAN : __builtin_sqrt(x));
    case ISOBIT_ROUNDED_CBRT: return x == 0 || isinf(x) ? EXACT(x) : ISOBIT_NOT_SPECIAL;
    case ISOBIT_ROUNDED_COS:
        return size < NO_SQUARE_TERM ? LIMIT(1) : isinf(x) ? EXACT(NAN) : ISOBIT_NOT_SPECIAL;
    case ISOBIT_ROUNDED_ACOS:
        if (size >= 1) return EXACT(size > 1 ? NAN : x < 0 ? PI_HIGH : 0);
        return size < NO_LINEAR_TERM ? INEXACT(PI_HIGH / 2) : ISOBIT_NOT_SPECIAL;
    case ISOBIT_ROUNDED_COSH:
        return size < NO_SQUARE_TERM ? LIMIT(1) : size > 720 ? LIMIT(INFINITY) : ISOBIT_NOT_SPECIAL;
    case ISOBIT_ROUNDED_ACOSH: return x < 1 ? EXACT(NAN) : logarithm(x, 0, result);
    case ISOBIT_ROUNDED_ERF:
        return x == 0 ? EXACT(x) : size > 6 ? LIMIT(copysign(1, x)) : ISOBIT_NOT_SPECIAL;
    case ISOBIT_ROUNDED_ERFC:
        if (x < -6 || x > 27.5) return LIMIT(x < 0 ? 2 : 0);
        return size < NO_LINEAR_TERM ? LIMIT(1) : ISOBIT_NOT_SPECIAL;
    case ISOBIT_ROUNDED_LGAMMA: return gamma_function(x, true, result);
    case ISOBIT_ROUNDED_TGAMMA: return gamma_function(x, false, result);
    default: return odd_function(function, x, result);
    }
}

isobit_special isobit_special_case(isobit_rounded_function function, double x, double y,
                                   double *result) {
    if (function == ISOBIT_ROUNDED_POW) return power(x, y, result);
    if (function == ISOBIT_ROUNDED_HYPOT) return hypotenuse(fabs(x), fabs(y), result);
    if (isnan(x) || isnan(y)) return EXACT(NAN);
    if (function == ISOBIT_ROUNDED_ATAN2) return angle(x, y, result);
    return of_one_argument(function, x, result);
}

#define PLATEAUS(f32_below, f32_above, f64_below, f64_above)                                       \
    (const isobit_plateaus[]){                                                                     \
        [ISOBIT_F32] = {f32_below, f32_above}, [ISOBIT_F64] = {f64_below, f64_above}}[precision]

isobit_plateaus isobit_plateaus_of(isobit_rounded_function function, isobit_precision precision) {
    const double past_one = 1 + 0x1p-52;
    switch (function) {
    case ISOBIT_ROUNDED_EXP: return PLATEAUS(-104, 89, -746, 710);
    case ISOBIT_ROUNDED_EXP2: return PLATEAUS(-150, 128, -1075, 1024);
    case ISOBIT_ROUNDED_EXP10: return PLATEAUS(-46, 39, -324, 309);
    case ISOBIT_ROUNDED_EXPM1: return PLATEAUS(-40, 89, -40, 710);
    case ISOBIT_ROUNDED_SINH:
    case ISOBIT_ROUNDED_COSH: return PLATEAUS(-90, 90, -711, 711);
    case ISOBIT_ROUNDED_ERFC: return PLATEAUS(-6, 10.1, -6, 27.3);
    case ISOBIT_ROUNDED_LGAMMA: return PLATEAUS(-0x1p23, 0x1p122, -0x1p52, 0x1p1015);
    case ISOBIT_ROUNDED_TGAMMA: return PLATEAUS(-0x1p23, 36, -0x1p52, 172);
    case ISOBIT_ROUNDED_LOG:
    case ISOBIT_ROUNDED_LOG2:
    case ISOBIT_ROUNDED_LOG10:
    case ISOBIT_ROUNDED_SQRT: return (isobit_plateaus){-0x1p-1022, INFINITY};
    case ISOBIT_ROUNDED_LOG1P: return (isobit_plateaus){-past_one, INFINITY};
    case ISOBIT_ROUNDED_ACOSH: return (isobit_plateaus){1 - 0x1p-53, INFINITY};
    case ISOBIT_ROUNDED_ASIN:
    case ISOBIT_ROUNDED_ACOS:
    case ISOBIT_ROUNDED_ATANH: return (isobit_plateaus){-past_one, past_one};
    default: return (isobit_plateaus){-INFINITY, INFINITY};
    }
}
