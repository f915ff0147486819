/* The slow path, for the includer's WORDS. */
#ifndef ISOBIT_ROUNDED_SLOW_SLOW_H
#define ISOBIT_ROUNDED_SLOW_SLOW_H

#include "rounded/slow/series.h"

static ball circular(isobit_rounded_function function, double x) {
    int quarters = 0;
    ball r = reduced_angle(__builtin_fabs(x), &quarters);
    if (function == ISOBIT_ROUNDED_COS) return ball_sin(r, quarters + 1);
    ball sine = negated_if(x < 0, ball_sin(r, quarters));
    return function == ISOBIT_ROUNDED_SIN ? sine : divide(sine, ball_sin(r, quarters + 1));
}

/* A tiny angle is below y / x by a share too small to compute. Such a quotient is a tie, or is at
 * least 2^-108 of itself away from one, so that a share of 2^-200 rounds alike. */
static ball angle_of(double y, double x) {
    ball above = absolute(exactly(y)), along = exactly(x);
    if (x < 0 || above.exponent > along.exponent - 100)
        return negated_if(y < 0, ball_atan2(above, along));
    ball quotient = divide(exactly(y), along);
    return minus(quotient, times_two_to(-200, quotient));
}

/* sqrt(1 - x^2) */
static ball other_leg(ball x) {
    return square_root(times(minus(exactly(1), x), plus_number(x, 1)));
}

/* Those that are odd, for x > 0. */
static ball odd_function(isobit_rounded_function function, ball x) {
    switch (function) {
    case ISOBIT_ROUNDED_CBRT: return ball_cbrt(x);
    case ISOBIT_ROUNDED_ASIN: return ball_atan2(x, other_leg(x));
    case ISOBIT_ROUNDED_SINH: {
        ball e = ball_expm1(x);
        return times_two_to(-1, plus(e, divide(e, plus_number(e, 1))));
    }
    case ISOBIT_ROUNDED_TANH: {
        ball e = ball_expm1(times_two_to(1, x));
        return divide(e, plus_number(e, 2));
    }
    case ISOBIT_ROUNDED_ASINH: return ball_log(plus(x, square_root(plus_number(times(x, x), 1))));
    default: return times_two_to(-1, ball_log(divide(plus_number(x, 1), minus(exactly(1), x))));
    }
}

static ball evaluate(isobit_rounded_function function, double first, double second) {
    ball x = exactly(first);
    switch (function) {
    case ISOBIT_ROUNDED_EXP: return ball_exp(x);
    case ISOBIT_ROUNDED_EXP2: return ball_exp(times(x, LN2));
    case ISOBIT_ROUNDED_EXP10: return ball_pow(exactly(10), first);
    case ISOBIT_ROUNDED_EXPM1: return ball_expm1(x);
    case ISOBIT_ROUNDED_LOG: return ball_log(x);
    case ISOBIT_ROUNDED_LOG2: return divide(ball_log(x), LN2);
    case ISOBIT_ROUNDED_LOG10: return divide(ball_log(x), LN10);
    case ISOBIT_ROUNDED_LOG1P: return ball_log(plus_number(x, 1));
    case ISOBIT_ROUNDED_SQRT: return square_root(x);
    case ISOBIT_ROUNDED_SIN:
    case ISOBIT_ROUNDED_COS:
    case ISOBIT_ROUNDED_TAN: return circular(function, first);
    case ISOBIT_ROUNDED_ACOS: return ball_atan2(other_leg(x), x);
    case ISOBIT_ROUNDED_ATAN: return angle_of(first, 1);
    case ISOBIT_ROUNDED_ATAN2: return angle_of(first, second);
    case ISOBIT_ROUNDED_COSH: {
        ball e = ball_exp(x);
        return times_two_to(-1, plus(e, divide(exactly(1), e)));
    }
    case ISOBIT_ROUNDED_ACOSH: return ball_log(plus(x, square_root(plus_number(times(x, x), -1))));
    case ISOBIT_ROUNDED_ERF: return ball_erf(first, false);
    case ISOBIT_ROUNDED_ERFC: return ball_erf(first, true);
    case ISOBIT_ROUNDED_LGAMMA: return ball_lgamma(first);
    case ISOBIT_ROUNDED_TGAMMA:
        return negated_if(isobit_gamma_is_negative(first), ball_exp(ball_lgamma(first)));
    case ISOBIT_ROUNDED_POW:
        return negated_if(first < 0 && isobit_is_odd(second), ball_pow(absolute(x), second));
    case ISOBIT_ROUNDED_HYPOT:
        return square_root(plus(times(x, x), times_number(exactly(second), second)));
    default: return negated_if(first < 0, odd_function(function, absolute(x)));
    }
}

#define DEFINE_SLOW_PATH(name)                                                                     \
    bool name(isobit_rounded_function function, isobit_precision precision, double x, double y,    \
              double *result) {                                                                    \
        return round_ball(evaluate(function, x, y), isobit_type_of(precision), result);            \
    }

#endif
