/* The functions on balls, from their series. Each truncation widens the ball by its remainder. */
#ifndef ISOBIT_ROUNDED_SLOW_SERIES_H
#define ISOBIT_ROUNDED_SLOW_SERIES_H

#include "rounded/slow/ball.h"
#include "runtime/error.h"

#define PI constant(&isobit_long_pi)
#define LN2 constant(&isobit_long_ln2)
#define LN10 constant(&isobit_long_ln10)

typedef enum series_kind { EXPONENTIAL, SINE, COSINE, ERROR_FUNCTION, ARCTANGENT } series_kind;

/* 1 + t(1) + t(2) + ..., where t(k) is t(k - 1) z over a whole number; or z^k / (2k + 1) for the
 * arctangent. Once the terms are negligible, each is less than half of the one before. */
static ball series(series_kind kind, ball z) {
    ball sum = exactly(1), power = sum;
    for (uint64_t k = 1; k < 4 * BITS; k++) {
        uint64_t divisor = kind == EXPONENTIAL ? k + 1
                           : kind == SINE      ? 2 * k * (2 * k + 1)
                           : kind == COSINE    ? 2 * k * (2 * k - 1)
                                               : 2 * k + 1;
        power = multiply(power, z);
        ball term = divide_small(power, divisor);
        if (kind != ARCTANGENT) power = term;
        if (term.exponent < sum.exponent - BITS + 8) return widened(sum, size_of(term) + 1);
        sum = add(sum, term);
    }
    return widened(sum, 1 << 20);
}

static double nearest_whole(double x) {
    double shift = __builtin_copysign(0x1p52, x);
    return x + shift - shift;
}

/* e^x / 2^power - 1, which keeps its relative accuracy near x = 0. */
static ball reduced_expm1(ball x, int *power) {
    enum { HALVINGS = 3 };
    *power = (int)nearest_whole(centre_of(x) / centre_of(LN2));
    ball r = times_two_to(-HALVINGS, minus(x, times_number(LN2, *power)));
    ball e = times(r, series(EXPONENTIAL, r));
    for (int i = 0; i < HALVINGS; i++) e = times(e, plus_number(e, 2));
    return e;
}

/* Far outside the range of every type, another such number stands for the result. */
static ball ball_exp(ball x) {
    if (x.exponent > 12 && x.words[TOP]) return times_two_to(x.negative ? -4096 : 4096, exactly(1));
    int power = 0;
    ball e = plus_number(reduced_expm1(x, &power), 1);
    return times_two_to(power, e);
}

static ball ball_expm1(ball x) {
    int power = 0;
    ball e = reduced_expm1(x, &power);
    return power ? plus_number(times_two_to(power, plus_number(e, 1)), -1) : e;
}

static ball ball_log(ball x) {
    int power = x.exponent - (fraction_of(x) < 0.7071);
    ball m = times_two_to(-power, x), s = divide(plus_number(m, -1), plus_number(m, 1));
    ball of_m = times_two_to(1, times(s, series(ARCTANGENT, times(s, s))));
    return plus(times_number(LN2, power), of_m);
}

/* x less a whole number of quarter turns; for x >= 0. */
static ball reduced_angle(double x, int *quarters) {
    *quarters = 0;
    if (x < 0.75) return exactly(x);
    uint64_t fraction[2 * WORDS];
    fraction_of_turn(x, fraction, 2 * WORDS);
    ball high = {.radius = 0}, low = {.radius = 0x1p53, .exponent = -BITS};
    UNROLL(i, WORDS) low.words[i] = fraction[i], high.words[i] = fraction[WORDS + i];
    *quarters = (int)((high.words[TOP] >> 61) + 1) / 2;
    ball turns = plus(plus_number(normalized(high), *quarters * -0.25), normalized(low));
    return times(turns, times_two_to(1, PI));
}

/* Of r plus some quarter turns. */
static ball ball_sin(ball r, int quarters) {
    ball z = negated_if(true, times(r, r));
    return negated_if(quarters & 2, quarters & 1 ? series(COSINE, z) : times(r, series(SINE, z)));
}

/* For y > 0. Each step halves the angle. */
static ball ball_atan2(ball y, ball x) {
    enum { HALVINGS = 3 };
    bool is_obtuse = x.negative;
    ball square = times(y, y);
    x = absolute(x);
    for (int i = 0; i < HALVINGS; i++) x = plus(x, square_root(plus(times(x, x), square)));
    ball t = divide(y, x);
    ball angle = times(t, series(ARCTANGENT, negated_if(true, times(t, t))));
    angle = times_two_to(HALVINGS, angle);
    return is_obtuse ? minus(PI, angle) : angle;
}

/* e^(-x^2) / sqrt(pi) */
static ball gaussian(ball x) {
    return times(ball_exp(negated_if(true, times(x, x))), constant(&isobit_long_inverse_root_pi));
}

/* For x >= 3, by Laplace's continued fraction, which lies between any two successive convergents.
 */
static ball large_erfc(double size) {
    ball x = exactly(size), above[2] = {exactly(0), exactly(1)}, below[2] = {exactly(1), x};
    int last = (int)(BITS * BITS / (16 * size * size)) + BITS / 4;
    for (int n = 1; n <= last; n++) {
        int older = (n + 1) % 2, newer = n % 2;
        above[older] = plus(times(x, above[newer]), times_number(above[older], n / 2.0));
        below[older] = plus(times(x, below[newer]), times_number(below[older], n / 2.0));
    }
    ball one = divide(above[0], below[0]), other = divide(above[1], below[1]);
    return times(gaussian(x), widened(one, size_of(minus(one, other))));
}

/* erf, or erfc as its complement. */
static ball ball_erf(double x, bool is_complement) {
    double size = __builtin_fabs(x);
    if (size >= 3) {
        ball tail = negated_if((x > 0) != is_complement, large_erfc(size));
        return plus_number(tail, is_complement ? 2 * (x < 0) : __builtin_copysign(1, x));
    }
    ball twice = exactly(2 * x), sum = series(ERROR_FUNCTION, times_number(twice, x));
    ball value = times(times(twice, gaussian(exactly(x))), sum);
    return is_complement ? minus(exactly(1), value) : value;
}

/* For x > 0. The remainder of Stirling's series is less than the first term left out. */
static ball positive_lgamma(ball x) {
    ball product = exactly(1);
    for (; centre_of(x) < 24 * WORDS; x = plus_number(x, 1)) product = times(product, x);
    ball sum = minus(times(plus_number(x, -0.5), ball_log(x)), x);
    sum = plus(sum, constant(&isobit_long_log_root_two_pi));
    ball power = divide(exactly(1), x), step = times(power, power);
    for (int k = 0;; k++, power = times(power, step)) {
        ball term = times(power, constant(&isobit_long_stirling[k]));
        if (term.exponent < sum.exponent - BITS || k + 1 == ISOBIT_COUNT(isobit_long_stirling))
            return minus(widened(sum, size_of(term)), ball_log(product));
        sum = plus(sum, term);
    }
}

static ball ball_lgamma(double x) {
    ball size = absolute(exactly(x)), positive = positive_lgamma(size);
    if (x > 0) return positive;
    ball sine = ball_sin(times_number(PI, __builtin_fabs(x - nearest_whole(x))), 0);
    return minus(ball_log(divide(PI, times(size, sine))), positive);
}

static ball ball_cbrt(ball x) {
    int power = (x.exponent + 3000) / 3 - 1000;
    double m = centre_of(times_two_to(-3 * power, x)), guess = 0.8;
    for (int i = 0; i < 8; i++) guess += guess * (1 - m * guess * guess * guess) / 3;
    ball inverse = inverse_root(x, 3, times_two_to(-power, exactly(guess)));
    return times(x, times(inverse, inverse));
}

/* For x > 0. Small whole powers are multiplied out, so that a tie is known at once. */
static ball ball_pow(ball x, double y) {
    if (y < 0 || y > 64 || !isobit_is_whole(y)) return ball_exp(times_number(ball_log(x), y));
    ball product = exactly(1);
    for (int n = (int)y; n; n /= 2, x = times(x, x))
        if (n % 2) product = times(product, x);
    return product;
}

#endif
