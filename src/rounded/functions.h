/* The list of the correctly rounded functions, and the stages that compute one.
 *
 * 1. A fast path (fast/) estimates the value with a bound on its error, and gives the result if
 *    both ends of that interval round alike. It declines unusual arguments.
 * 2. isobit_settle takes the rest: special cases, and results that are not normal numbers.
 * 3. What is still in doubt goes to the slow path (slow/), at rising precision, after Ziv.
 *
 * Every stage gives the one correct result or none, so a fast path's own roundings are free: they
 * differ with and without FMA. Nothing here calls a function that libisobit_libm replaces. */
#ifndef ISOBIT_ROUNDED_FUNCTIONS_H
#define ISOBIT_ROUNDED_FUNCTIONS_H

#include <isobit/rounded.h>
#include <stdbool.h>
#include <string.h>

/* X(MEMBER, name, count of arguments) */
/* clang-format off */
#define ISOBIT_ROUNDED_FUNCTIONS(X) ISOBIT_INTERPOSED_FUNCTIONS(X) X(SQRT, sqrt, 1) X(LGAMMA, lgamma, 1)

/* Those that differ between one libm and another, and have no effect but their result. */
#define ISOBIT_INTERPOSED_FUNCTIONS(X) \
    X(EXP, exp, 1) X(EXP2, exp2, 1) X(EXP10, exp10, 1) X(EXPM1, expm1, 1) \
    X(LOG, log, 1) X(LOG2, log2, 1) X(LOG10, log10, 1) X(LOG1P, log1p, 1) \
    X(SIN, sin, 1) X(COS, cos, 1) X(TAN, tan, 1) \
    X(ASIN, asin, 1) X(ACOS, acos, 1) X(ATAN, atan, 1) \
    X(SINH, sinh, 1) X(COSH, cosh, 1) X(TANH, tanh, 1) \
    X(ASINH, asinh, 1) X(ACOSH, acosh, 1) X(ATANH, atanh, 1) \
    X(CBRT, cbrt, 1) X(ERF, erf, 1) X(ERFC, erfc, 1) X(TGAMMA, tgamma, 1) \
    X(POW, pow, 2) X(HYPOT, hypot, 2) X(ATAN2, atan2, 2)

#define ISOBIT_COMPLEX_FUNCTIONS(X) \
    X(EXP, exp, 1) X(LOG, log, 1) X(LOG10, log10, 1) X(SQRT, sqrt, 1) X(POW, pow, 2) \
    X(SIN, sin, 1) X(COS, cos, 1) X(TAN, tan, 1) \
    X(ASIN, asin, 1) X(ACOS, acos, 1) X(ATAN, atan, 1) \
    X(SINH, sinh, 1) X(COSH, cosh, 1) X(TANH, tanh, 1) \
    X(ASINH, asinh, 1) X(ACOSH, acosh, 1) X(ATANH, atanh, 1)
/* clang-format on */

/* By the count of arguments: a list of them, and the second or zero. */
#define ARGUMENTS_1(x, y) x
#define ARGUMENTS_2(x, y) x, y
#define SECOND_1(y) 0
#define SECOND_2(y) y

enum { ISOBIT_ROUNDED_SLOTS = ISOBIT_ROUNDED_ATAN2 + 1 };

typedef struct isobit_function_facts {
    const char *name; /* NULL for a value that is no function */
    int arguments;
} isobit_function_facts;

static inline isobit_function_facts isobit_facts_of(isobit_rounded_function function) {
#define FACTS(MEMBER, name, count) [ISOBIT_ROUNDED_##MEMBER] = {#name, count},
    static const isobit_function_facts facts[] = {ISOBIT_ROUNDED_FUNCTIONS(FACTS)};
#undef FACTS
    return facts[(unsigned)function < ISOBIT_ROUNDED_SLOTS ? function : 0];
}

static inline bool isobit_takes_complex(isobit_rounded_function function) {
#define OR_IS(MEMBER, ...) || function == ISOBIT_ROUNDED_##MEMBER
    return false ISOBIT_COMPLEX_FUNCTIONS(OR_IS);
#undef OR_IS
}

static inline uint64_t isobit_bits_of(double x) {
    uint64_t bits = 0;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

/* Of a normal number: the floor of its binary logarithm. */
static inline int isobit_exponent_of(double x) {
    return (int)(isobit_bits_of(x) >> 52 & 0x7FF) - 1023;
}

/* For an exponent of a normal number. */
static inline double isobit_power_of_two(int exponent) {
    uint64_t bits = (uint64_t)(exponent + 1023) << 52;
    double x = 0;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* Exact if the result can be held; for an exponent of up to twice that of a normal number. */
static inline double isobit_scaled(double x, int exponent) {
    return x * isobit_power_of_two(exponent / 2) * isobit_power_of_two(exponent - exponent / 2);
}

/* The next three take a finite number, and work in any rounding mode. */
static inline bool isobit_is_whole(double x) {
    return __builtin_fabs(x) >= 0x1p52 || x == (double)(int64_t)x;
}

static inline bool isobit_is_odd(double x) {
    return __builtin_fabs(x) < 0x1p53 && isobit_is_whole(x) && ((int64_t)x & 1);
}

static inline bool isobit_gamma_is_negative(double x) {
    return x == 0 ? isobit_bits_of(x) != 0 : x < 0 && !isobit_is_whole(x) && !((int64_t)x & 1);
}

#pragma GCC visibility push(hidden)

/* The functions of one number. They need rounding to nearest, and add to `exceptions`; the CPU's
 * flags are then left in any state. If that is NULL they act as C's functions do: they raise just
 * the flags that are due (and inexact), set errno, and pass a NaN's payload on. */
typedef double isobit_f64_fn(double x, double y, uint32_t *exceptions);
typedef float isobit_f32_fn(float x, float y, uint32_t *exceptions);

typedef struct isobit_scalars {
    isobit_f64_fn *f64[ISOBIT_ROUNDED_SLOTS];
    isobit_f32_fn *f32[ISOBIT_ROUNDED_SLOTS];
    void (*sincos_f64)(double x, double *sine, double *cosine, uint32_t *exceptions);
    void (*sincos_f32)(float x, float *sine, float *cosine, uint32_t *exceptions);
} isobit_scalars;

/* The first is plain C, with FMA where the architecture's baseline has it. The second is for
 * x86-64.
 */
extern const isobit_scalars isobit_scalars_scalar_f64, isobit_scalars_avx2_f64;

/* The same for any function and arguments. With NULL for `exceptions` they take any float mode. */
double isobit_settle_f64(double x, double y, uint32_t *exceptions,
                         isobit_rounded_function function);
float isobit_settle_f32(float x, float y, uint32_t *exceptions, isobit_rounded_function function);

/* Raises the flags and sets errno, as C's functions do. */
void isobit_signal(uint32_t exceptions, bool result_is_zero);

typedef enum isobit_special {
    ISOBIT_NOT_SPECIAL,
    ISOBIT_EXACT,  /* if it is infinite and the arguments are not, this is a pole */
    ISOBIT_INEXACT /* but correctly rounded, and again if it is narrowed to f32 */
} isobit_special;

/* y is zero for a function of one argument. */
isobit_special isobit_special_case(isobit_rounded_function function, double x, double y,
                                   double *result);

/* All finite x up to `below` have one result and raise the same, and so have those from `above` on.
 */
typedef struct isobit_plateaus {
    double below, above;
} isobit_plateaus;

isobit_plateaus isobit_plateaus_of(isobit_rounded_function function, isobit_precision precision);

/* The slow path at its two precisions, for what is no special case. It gives whether the result is
 * certain. If not, that is the even one of the two that it could be. */
typedef bool isobit_slow_fn(isobit_rounded_function function, isobit_precision precision, double x,
                            double y, double *result);
isobit_slow_fn isobit_slow_128, isobit_slow_384;

/* y = f(a) or f(a, b), on elements of c64 or c128. It needs the standard float mode. */
void isobit_complex_function(const isobit_scalars *scalars, isobit_rounded_function function,
                             isobit_precision precision, const void *a, const void *b, void *y,
                             uint32_t *exceptions);

#pragma GCC visibility pop

#endif
