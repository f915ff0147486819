/* Screens the f32 results of a function on consecutive inputs against the system's libm in f64, and
 * lists those that this does not prove right, for MPFR to judge.
 *
 * Calling libm for each input would take an hour. Where a function is smooth on a block, a cubic
 * through four of its values stands in; sines of large angles come from the rule for a sum. */
#include <math.h>
#include <stdbool.h>
#include <string.h>

#include "probe.h"

enum { BLOCK = 2048 }; /* inputs, which lie evenly in one binade */

#if defined(__x86_64__)
#define WIDEST __attribute__((target_clones("avx2", "default")))
#else
#define WIDEST
#endif

#define FIT 0x1p-44    /* relative, of a cubic where its error peaks */
#define MARGIN 0x1p-41 /* relative, of a screen's value */

/* A block's exact results are within MARGIN |value| + slack of the values. */
typedef struct screen {
    double values[BLOCK], slack;
} screen;

/* The sines and cosines of multiples of a step. */
typedef struct turns {
    double step, sines[BLOCK], cosines[BLOCK];
} turns;

static float float_of(uint32_t bits) {
    float x = 0;
    memcpy(&x, &bits, sizeof x);
    return x;
}

static uint32_t bits_of(float x) {
    uint32_t bits = 0;
    memcpy(&bits, &x, sizeof bits);
    return x == x ? bits : UINT32_MAX;
}

static double cubic_at(const double *terms, double i) {
    return terms[0] + i * (terms[1] + (i - 512) * (terms[2] + (i - 1536) * terms[3]));
}

/* In Newton's form, on nodes near Chebyshev's. */
WIDEST static bool by_cubic(double (*exact)(double), const float *x, screen *it) {
    static const int nodes[] = {0, 512, 1536, BLOCK - 1}, checks[] = {223, 1023, 1825};
    double terms[4];
    for (int i = 0; i < 4; i++) terms[i] = exact(x[nodes[i]]);
    for (int order = 1; order < 4; order++)
        for (int i = 3; i >= order; i--)
            terms[i] = (terms[i] - terms[i - 1]) / (nodes[i] - nodes[i - order]);
    double last = exact(x[BLOCK - 1]);
    if (!(terms[0] / last > 0.5 && terms[0] / last < 2)) return false;
    for (int i = 0; i < 3; i++)
        if (!(fabs(cubic_at(terms, checks[i]) / exact(x[checks[i]]) - 1) < FIT)) return false;
    for (int i = 0; i < BLOCK; i++) it->values[i] = cubic_at(terms, i);
    return true;
}

/* Outside a domain or a range. Only the gamma functions leave theirs and return within a block, and
 * then their results at the second input differ from those at the first. */
static bool by_constant(double (*exact)(double), const float *x, screen *it) {
    double value = exact(x[0]);
    float narrow = (float)value;
    if (isfinite(narrow) && narrow != 0) return false;
    static const int checks[] = {1, BLOCK / 2, BLOCK - 1};
    for (int i = 0; i < 3; i++)
        if (bits_of((float)exact(x[checks[i]])) != bits_of(narrow)) return false;
    for (int i = 0; i < BLOCK; i++) it->values[i] = value;
    return true;
}

static bool by_sum_of_angles(isobit_rounded_function function, const float *x, turns *table,
                             screen *it) {
    bool is_tangent = function == ISOBIT_ROUNDED_TAN;
    if (function != ISOBIT_ROUNDED_SIN && function != ISOBIT_ROUNDED_COS && !is_tangent)
        return false;
    if (!(fabsf(x[0]) >= 1 && isfinite(x[0]))) return false;
    double first = x[0], step = x[1] - first, sine = sin(first), cosine = cos(first);
    for (int i = 0; i < BLOCK && step != table->step; i++)
        table->sines[i] = sin(i * step), table->cosines[i] = cos(i * step);
    table->step = step, it->slack = 0x1p-50;
    double a = function == ISOBIT_ROUNDED_COS ? cosine : sine;
    double b = function == ISOBIT_ROUNDED_COS ? -sine : cosine;
    for (int i = 0; i < BLOCK; i++) it->values[i] = a * table->cosines[i] + b * table->sines[i];
    if (!is_tangent) return true;
    for (int i = 0; i < BLOCK; i++)
        it->values[i] /= cosine * table->cosines[i] - sine * table->sines[i];
    for (int i = 0; i < BLOCK; i++) /* next to a pole, the divisor's error is past the margin */
        if (fabs(it->values[i]) > 256) it->values[i] = tan((double)x[i]);
    return true;
}

static inline bool is_proved(double value, double slack, float result) {
    float one_end = (float)copysign(fabs(value) * (1 - MARGIN) - slack, value);
    float other_end = (float)copysign(fabs(value) * (1 + MARGIN) + slack, value);
    return !((bits_of(one_end) ^ bits_of(result)) | (bits_of(other_end) ^ bits_of(result)));
}

WIDEST static bool all_are_proved(const screen *it, const float *y) {
    int proved = 0;
    for (int i = 0; i < BLOCK; i++) proved += is_proved(it->values[i], it->slack, y[i]);
    return proved == BLOCK;
}

PROBE(probe_inputs, uint32_t first, int64_t count, float *x) {
    for (int64_t i = 0; i < count; i++) x[i] = float_of(first + (uint32_t)i);
}

PROBE(probe_results, float (*function)(float), int64_t count, const float *x, float *y) {
    for (int64_t i = 0; i < count; i++) y[i] = function(x[i]);
}

/* For whole blocks. It lists the places of the doubts, and gives their count. */
PROBE(probe_screen, isobit_rounded_function function, double (*exact)(double), int64_t count,
      const float *x, const float *y, int64_t *doubts, int64_t *doubt_count) {
    static _Thread_local turns table;
    *doubt_count = 0;
    for (int64_t first = 0; first < count; first += BLOCK, x += BLOCK, y += BLOCK) {
        screen it;
        it.slack = 0;
        if (!by_constant(exact, x, &it) && !by_sum_of_angles(function, x, &table, &it) &&
            !by_cubic(exact, x, &it))
            for (int i = 0; i < BLOCK; i++) it.values[i] = exact(x[i]);
        if (all_are_proved(&it, y)) continue;
        for (int i = 0; i < BLOCK; i++)
            if (!is_proved(it.values[i], it.slack, y[i])) doubts[(*doubt_count)++] = first + i;
    }
}
