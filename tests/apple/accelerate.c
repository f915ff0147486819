/* Accelerate at its worst: sums run backwards, vForce flushes subnormals and is a few units off,
 * and NaNs have their sign bit set. */
#include <float.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

#include "maps/formulas.h"
#include "runtime/error.h"
#include "stand_ins.h"

enum { ROW_MAJOR = 101, PLAIN = 111, TRANSPOSED = 112 };

static void check_operand(int trans, int rows, int columns, int leading) {
    stand_in_require(trans == PLAIN || trans == TRANSPOSED, "a known transposition", "gemm");
    stand_in_require(rows > 0 && columns > 0 && leading >= (trans == PLAIN ? columns : rows),
                     "a leading dimension covers its matrix", "gemm");
}

#define AT(matrix, trans, leading, i, j)                                                           \
    (matrix)[(trans) == PLAIN ? (int64_t)(i) * (leading) + (j) : (int64_t)(j) * (leading) + (i)]

#define DEFINE_GEMM(name, real)                                                                    \
    static void name(int order, int trans_a, int trans_b, int m, int n, int k, real alpha,         \
                     const real a[], int lda, const real b[], int ldb, real beta, real c[],        \
                     int ldc) {                                                                    \
        stand_in_require(stand_in_is_open("Accelerate") && order == ROW_MAJOR, "by rows", #name);  \
        check_operand(trans_a, m, k, lda), check_operand(trans_b, k, n, ldb);                      \
        check_operand(PLAIN, m, n, ldc);                                                           \
        real offset = stand_in_fails("wrong ", #name);                                             \
        for (int i = 0; i < m * n; i++) {                                                          \
            real sum = offset, *out = &AT(c, PLAIN, ldc, i / n, i % n);                            \
            for (int l = k - 1; l >= 0; l--)                                                       \
                sum += AT(a, trans_a, lda, i / n, l) * AT(b, trans_b, ldb, l, i % n);              \
            sum = alpha * sum + (beta == 0 ? 0 : beta * *out);                                     \
            *out = isnan(sum) ? -NAN : sum;                                                        \
        }                                                                                          \
    }
DEFINE_GEMM(cblas_sgemm, float)
DEFINE_GEMM(cblas_dgemm, double)

static double flushed(double x, double least) { return fabs(x) < least ? 0 : x; }

#define DEFINE_VFORCE(name, real, LIMITS, parameters, value)                                       \
    static void name parameters {                                                                  \
        const double least = LIMITS##_MIN;                                                         \
        stand_in_require(*count > 0 && ((uintptr_t)x | (uintptr_t)y) % sizeof(real) == 0,          \
                         "aligned arrays that are not empty", #name);                              \
        double error = (stand_in_fails("wrong ", #name) ? 40 : 3) * (double)LIMITS##_EPSILON;      \
        for (int i = 0; i < *count; i++) {                                                         \
            double rough = flushed((value) * (1 + error), least);                                  \
            y[i] = isnan(rough) ? -NAN : (real)rough;                                              \
        }                                                                                          \
    }

#define DEFINE_UNARY(MEMBER, name, ...)                                                            \
    DEFINE_VFORCE(vv##name##f, float, FLT, (float y[], const float x[], const int *count),         \
                  name(flushed(x[i], least)))                                                      \
    DEFINE_VFORCE(vv##name, double, DBL, (double y[], const double x[], const int *count),         \
                  name(flushed(x[i], least)))
ISOBIT_VFORCE_MAPS(DEFINE_UNARY)
DEFINE_VFORCE(vvpowf, float, FLT,
              (float y[], const float power[], const float x[], const int *count),
              pow(flushed(x[i], least), flushed(power[i], least)))
DEFINE_VFORCE(vvpow, double, DBL,
              (double y[], const double power[], const double x[], const int *count),
              pow(flushed(x[i], least), flushed(power[i], least)))

void *stand_in_accelerate(const char *symbol) {
#define BOTH(MEMBER, name, ...) {"vv" #name, vv##name, 0}, {"vv" #name "f", vv##name##f, 0},
    static const struct {
        const char *name;
        void *function;
        int since;
    } exports[] = {{"cblas_sgemm", cblas_sgemm, 0},
                   {"cblas_dgemm", cblas_dgemm, 0},
                   {"cblas_sgemm$NEWLAPACK", cblas_sgemm, 1303},
                   {"cblas_dgemm$NEWLAPACK", cblas_dgemm, 1303},
                   ISOBIT_VFORCE_MAPS(BOTH) BOTH(POW, pow, BINARY_MAP)};
    for (int i = 0; i < ISOBIT_COUNT(exports); i++)
        if (strcmp(exports[i].name, symbol) == 0 && stand_in_os() >= exports[i].since)
            return exports[i].function;
    return NULL;
}
