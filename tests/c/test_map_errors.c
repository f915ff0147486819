/* The maps' errors in f32, against libm in f64. At 100 percent it takes every 1009th input; from
 * 100,900 percent, which is for make test-long, every one. */
#include <math.h>
#include <pthread.h>
#include <stdio.h>

#include "check.h"
#include "runtime/sizes.h"

enum { PIECE = 4096 };

typedef struct sweep {
    isobit_formula formula;
    int parity; /* f(-x) / f(x) where that is constant, else 0 */
    double (*exact)(double);
    double bound, least; /* the second is of its domain */
} sweep;

/* In units of the last place of the exact value. Infinity counts as 2^128. */
static double error_of(float got, double exact) {
    if (isnan(exact) || isnan(got)) return isnan(exact) && isnan(got) ? 0 : INFINITY;
    if (!signbit(got) != !signbit(exact) || (isinf(exact) && !isinf(got))) return INFINITY;
    double have = isinf(got) ? 0x1p128 : fabsf(got),
           want = fabs(exact) > 0x1p128 ? 0x1p128 : fabs(exact);
    uint64_t bits = 0;
    double binade = want < 0x1p-126 ? 0x1p-126 : want > 0x1p127 ? 0x1p127 : want;
    memcpy(&bits, &binade, sizeof bits);
    bits &= UINT64_C(0x7FF) << 52;
    memcpy(&binade, &bits, sizeof bits);
    return fabs(have - want) * 0x1p23 / binade;
}

/* Takes each input with its negative, which saves half of the calls to libm. */
static void *check_sweep(void *given) {
    const sweep *it = given;
    int64_t stride = isobit_max(1, INT64_C(1009) * 100 / scaled(100));
    double worst = 0;
    float worst_at = 0;
    for (int64_t first = 0; first < INT64_C(1) << 31; first += PIECE * stride) {
        uint32_t inputs[2 * PIECE];
        float x[2 * PIECE], y[2 * PIECE];
        for (int64_t i = 0; i < 2 * PIECE; i++)
            inputs[i] = (uint32_t)(first + i / 2 * stride) ^ (uint32_t)i << 31;
        memcpy(x, inputs, sizeof x);
        CHECK_OK(isobit_map(it->formula, ISOBIT_F32, 2 * PIECE, x, y));
        double exact = 0;
        for (int i = 0; i < 2 * PIECE; i++) {
            exact = i % 2 && it->parity ? it->parity * exact
                    : x[i] < it->least  ? NAN
                                        : it->exact(x[i]);
            double error = error_of(y[i], exact);
            if (error > worst) worst = error, worst_at = x[i];
        }
    }
    printf("  %s: %.3f ulp at %a\n", isobit_name(ISOBIT_NAMES_FORMULA, (int32_t)it->formula), worst,
           worst_at);
    CHECK(worst > 0.4 && worst <= it->bound);
    return NULL;
}

static double sigmoid(double x) { return 1 / (1 + exp(-x)); }

static void each_is_within_its_bound(void) {
    static sweep sweeps[] = {{ISOBIT_FORMULA_EXP, 0, exp, 1, -INFINITY},
                             {ISOBIT_FORMULA_LOG, 0, log, 1, 0},
                             {ISOBIT_FORMULA_LOG1P, 0, log1p, 2, -1},
                             {ISOBIT_FORMULA_EXPM1, 0, expm1, 2, -INFINITY},
                             {ISOBIT_FORMULA_SQRT, 0, sqrt, 0.5, 0},
                             {ISOBIT_FORMULA_TANH, -1, tanh, 2, -INFINITY},
                             {ISOBIT_FORMULA_SIN, -1, sin, 2, -INFINITY},
                             {ISOBIT_FORMULA_COS, 1, cos, 2, -INFINITY},
                             {ISOBIT_FORMULA_ERF, -1, erf, 2, -INFINITY},
                             {ISOBIT_FORMULA_SIGMOID, 0, sigmoid, 2, -INFINITY}};
    pthread_t threads[ISOBIT_COUNT(sweeps)];
    for (int i = 0; i < ISOBIT_COUNT(sweeps); i++)
        CHECK(pthread_create(&threads[i], NULL, check_sweep, &sweeps[i]) == 0);
    for (int i = 0; i < ISOBIT_COUNT(sweeps); i++) pthread_join(threads[i], NULL);
}

TEST_MAIN(TEST(each_is_within_its_bound))
