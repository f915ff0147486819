/* The complex functions, with the special cases of C's Annex G. This text defines their bits: it
 * uses correctly rounded functions and single operations on doubles, and c64 is rounded from that.
 * The inverses follow Kahan, "Branch cuts for complex elementary functions" (1987). */
#include "rounded/complex.h"

#include "rounded/tables/constants.h"

/* The real functions. What they raise is ignored: the result tells what is due. */
typedef struct reals {
    const isobit_scalars *scalars;
    uint32_t ignored;
} reals;

#define REAL(MEMBER, x) REAL2(MEMBER, x, 0)
#define REAL2(MEMBER, x, y) use->scalars->f64[ISOBIT_ROUNDED_##MEMBER](x, y, &use->ignored)

#define HUGE_PART 0x1p500 /* past which 1 is nothing beside |z|, and a square may overflow */

static const number not_a_number = {NAN, NAN};

static number swapped(number z) { return (number){z.im, z.re}; }
static bool has_nan(number z) { return isnan(z.re) || isnan(z.im); }
static bool has_infinity(number z) { return isinf(z.re) || isinf(z.im); }

/* A NaN counts as positive. */
static double signed_as(double size, double x) { return isnan(x) ? size : copysign(size, x); }

static number on_circle(reals *use, double angle) {
    number z = {0, 0};
    use->scalars->sincos_f64(angle, &z.im, &z.re, &use->ignored);
    return z;
}

/* z e^x times `share`, which is 1 unless x > 709. It overflows only if the result does. */
static number times_exp(reals *use, number z, double x, double share) {
    for (int i = 0; i < 2 && x > 709; i++, x -= 709, share = 1) z = times_real(z, share * EXP_709);
    return times_real(z, REAL(EXP, x));
}

static number complex_exp(reals *use, number z) {
    if (z.im == 0) return (number){REAL(EXP, z.re), z.im};
    if (isfinite(z.im)) return times_exp(use, on_circle(use, z.im), z.re, 1);
    if (!isinf(z.re)) return not_a_number;
    return z.re > 0 ? (number){z.re, NAN} : (number){0, signed_as(0, z.im)};
}

static number complex_sinh(reals *use, number z) {
    if (z.im == 0) return (number){REAL(SINH, z.re), z.im};
    if (!isfinite(z.im)) return (number){z.re == 0 ? z.re : isinf(z.re) ? INFINITY : NAN, NAN};
    number unit = on_circle(use, z.im);
    if (fabs(z.re) > 709)
        return times_exp(use, (number){unit.re * sign_of(z.re), unit.im}, fabs(z.re), 0.5);
    return (number){REAL(SINH, z.re) * unit.re, REAL(COSH, z.re) * unit.im};
}

static number complex_cosh(reals *use, number z) {
    if (z.im == 0) return (number){REAL(COSH, z.re), z.im * signed_as(1, z.re)};
    if (!isfinite(z.im)) return (number){isinf(z.re) ? INFINITY : NAN, z.re == 0 ? 0 : NAN};
    number unit = on_circle(use, z.im);
    if (fabs(z.re) > 709)
        return times_exp(use, (number){unit.re, unit.im * sign_of(z.re)}, fabs(z.re), 0.5);
    return (number){REAL(COSH, z.re) * unit.re, REAL(SINH, z.re) * unit.im};
}

static number complex_tanh(reals *use, number z) {
    if (z.im == 0) return (number){REAL(TANH, z.re), z.im};
    if (!isfinite(z.im) && isinf(z.re)) return (number){sign_of(z.re), signed_as(0, z.im)};
    if (!isfinite(z.im)) return (number){z.re == 0 ? z.re : NAN, NAN};
    number unit = on_circle(use, z.im);
    double mixed = unit.re * unit.im;
    if (fabs(z.re) > 22) return (number){sign_of(z.re), 4 * mixed * REAL(EXP, -2 * fabs(z.re))};
    double sine = REAL(SINH, z.re), divisor = sine * sine + unit.re * unit.re;
    return (number){sine * REAL(COSH, z.re) / divisor, mixed / divisor};
}

static number complex_sin(reals *use, number z) { return swapped(complex_sinh(use, swapped(z))); }
static number complex_tan(reals *use, number z) { return swapped(complex_tanh(use, swapped(z))); }
static number complex_cos(reals *use, number z) { return complex_cosh(use, (number){-z.im, z.re}); }

static double log_of_size(reals *use, number z) {
    if (has_infinity(z) || has_nan(z)) return has_infinity(z) ? INFINITY : NAN;
    double larger = larger_part(z);
    if (is_near_unit_circle(z)) return REAL(LOG1P, norm_less_one(z)) / 2;
    if (z.re == 0 || z.im == 0) return REAL(LOG, larger);
    int power = larger > 0x1p1000 ? 2 : larger < 0x1p-1000 ? -64 : 0;
    z = times_real(z, isobit_power_of_two(-power));
    return REAL(LOG, REAL2(HYPOT, z.re, z.im)) + power * LN2_HIGH;
}

static number complex_log(reals *use, number z) {
    return (number){log_of_size(use, z), REAL2(ATAN2, z.im, z.re)};
}

static number complex_log10(reals *use, number z) {
    number w = times_real(complex_log(use, z), LOG10_E_HIGH);
    if (z.im == 0) w.re = REAL(LOG10, fabs(z.re));
    return w;
}

static number complex_sqrt(reals *use, number z) {
    if (isinf(z.im)) return (number){INFINITY, z.im};
    if (isinf(z.re)) {
        double other = isnan(z.im) ? NAN : 0;
        return z.re > 0 ? (number){z.re, signed_as(other, z.im)}
                        : (number){other, signed_as(INFINITY, z.im)};
    }
    if (has_nan(z)) return not_a_number;
    if (is_origin(z)) return (number){0, z.im};
    int power = larger_part(z) > 0x1p1000 ? 1 : larger_part(z) < 0x1p-900 ? -64 : 0;
    number w = times_real(z, isobit_power_of_two(-2 * power));
    double larger = vsqrt((fabs(w.re) + REAL2(HYPOT, w.re, w.im)) / 2);
    return root_with_larger_part(z, larger * isobit_power_of_two(power));
}

static number complex_pow(reals *use, number z, number w) {
    if (is_origin(w)) return (number){1, 0};
    if (is_real_power(z, w)) return (number){REAL2(POW, z.re, w.re), z.im * signed_as(1, w.re)};
    return complex_exp(use, times_exponent(complex_log(use, z), w));
}

/* acos if `is_cosine`, and otherwise asin. Their imaginary parts differ only in sign. */
static number inverse_sine(reals *use, number z, bool is_cosine) {
    double along = 0, across = 0, height = 0;
    if (has_nan(z)) {
        double re = z.re != 0 ? NAN : is_cosine ? PI_HIGH / 2 : z.re;
        return (number){re, has_infinity(z) ? signed_as(INFINITY, is_cosine ? -z.im : z.im) : NAN};
    }
    if (larger_part(z) > HUGE_PART) {
        along = z.re, across = fabs(z.im);
        height = copysign(log_of_size(use, z) + LN2_HIGH, z.im);
    } else {
        number less = complex_sqrt(use, (number){1 - z.re, -z.im});
        number more = complex_sqrt(use, (number){1 + z.re, z.im});
        height = REAL(ASINH, less.re * more.im - less.im * more.re);
        if (is_cosine) return (number){2 * REAL2(ATAN2, less.re, more.re), -height};
        along = z.re, across = less.re * more.re - less.im * more.im;
    }
    return is_cosine ? (number){REAL2(ATAN2, across, along), -height}
                     : (number){REAL2(ATAN2, along, across), height};
}

static number complex_asin(reals *use, number z) { return inverse_sine(use, z, false); }
static number complex_acos(reals *use, number z) { return inverse_sine(use, z, true); }
static number complex_asinh(reals *use, number z) { return swapped(complex_asin(use, swapped(z))); }

static number complex_acosh(reals *use, number z) {
    number w = complex_acos(use, z);
    return (number){fabs(w.im), signed_as(w.re, z.im)};
}

static number complex_atanh(reals *use, number z) {
    double x = fabs(z.re), y = z.im;
    if (has_infinity(z))
        return (number){signed_as(0, z.re), isnan(y) ? y : copysign(PI_HIGH / 2, y)};
    if (has_nan(z)) return (number){x == 0 ? z.re : NAN, NAN};
    if (larger_part(z) > HUGE_PART) {
        double half = REAL2(HYPOT, x / 2, y / 2);
        return (number){z.re / 4 / half / half, copysign(PI_HIGH / 2, y)};
    }
    if (x == 1 && fabs(y) < 1 / HUGE_PART)
        return (number){z.re * (LN2_HIGH - REAL(LOG, fabs(y))) / 2,
                        y == 0 ? y : copysign(PI_HIGH / 4, y)};
    double re = REAL(LOG1P, 4 * x / ((1 - x) * (1 - x) + y * y)) / 4;
    return (number){copysign(re, z.re), REAL2(ATAN2, 2 * y, -norm_less_one(z)) / 2};
}

static number complex_atan(reals *use, number z) { return swapped(complex_atanh(use, swapped(z))); }

static bool is_pole(isobit_rounded_function function, number z) {
    if (function == ISOBIT_ROUNDED_ATAN || function == ISOBIT_ROUNDED_ATANH) return true;
    return is_origin(z);
}

static uint32_t exceptions_of(isobit_rounded_function function, const isobit_type *type, number z,
                              number w, number result) {
    if (has_nan(z) || has_nan(w)) return 0;
    uint32_t raised = has_nan(result) ? ISOBIT_EXCEPTION_INVALID : 0;
    if (has_infinity(z) || has_infinity(w)) return raised;
    if (has_infinity(result))
        raised |=
            is_pole(function, z) ? ISOBIT_EXCEPTION_DIVIDE_BY_ZERO : ISOBIT_EXCEPTION_OVERFLOW;
    bool has_no_root = function == ISOBIT_ROUNDED_EXP || function == ISOBIT_ROUNDED_POW;
    if (!raised && larger_part(result) < type->smallest_normal && !is_origin(z) &&
        (has_no_root || !is_origin(result)))
        raised |= ISOBIT_EXCEPTION_UNDERFLOW;
    return raised;
}

void isobit_complex_function(const isobit_scalars *scalars, isobit_rounded_function function,
                             isobit_precision precision, const void *a, const void *b, void *y,
                             uint32_t *exceptions) {
    isobit_precision part = isobit_part_type(precision);
    number z = load_number(part, a), w = {0, 0}, result = not_a_number;
    if (function == ISOBIT_ROUNDED_POW) w = load_number(part, b);
    reals use = {scalars, 0};
#define CASE(MEMBER, name, count)                                                                  \
    case ISOBIT_ROUNDED_##MEMBER: result = complex_##name(&use, ARGUMENTS_##count(z, w)); break;
    switch (function) {
        ISOBIT_COMPLEX_FUNCTIONS(CASE)
    default: break;
    }
    result = (number){round_real(part, result.re), round_real(part, result.im)};
    *exceptions |= exceptions_of(function, isobit_type_of(part), z, w, result);
    store_real(part, y, 0, result.re);
    store_real(part, y, 1, result.im);
}
