/* The ufunc loops whose bits or flags depend on NumPy's choice of instruction set. */
#include <fenv.h>
#include <float.h>
#include <isobit/isobit.h>
#include <math.h>
#include <stdio.h>

#include "exec/numpy/kernels.h"
#include "exec/numpy/layer.h"
#include "exec/tally.h"
#include "numerics/half.h"
#include "runtime/sizes.h"

/* The real type that each of NumPy's is computed in. */
#define REAL_e ISOBIT_F32
#define REAL_f ISOBIT_F32
#define REAL_d ISOBIT_F64
#define REAL_F ISOBIT_F32
#define REAL_D ISOBIT_F64

typedef struct loop {
    const char *description, *name;
    numpy_loop *entry;
    int types[3];
    isobit_precision real;
    int detail; /* a rounded function, or what `extreme` takes */
    numpy_loop *original;
    tally_counter *calls; /* NULL unless somebody watches */
    tally_counter trials;
} loop;

static bool takes_roots;

static void raise_flags(uint32_t exceptions) {
    if (!exceptions) return;
    feraiseexcept((exceptions & ISOBIT_EXCEPTION_DIVIDE_BY_ZERO ? FE_DIVBYZERO : 0) |
                  (exceptions & ISOBIT_EXCEPTION_OVERFLOW ? FE_OVERFLOW : 0) |
                  (exceptions & ISOBIT_EXCEPTION_UNDERFLOW ? FE_UNDERFLOW : 0) |
                  (exceptions & ISOBIT_EXCEPTION_INVALID ? FE_INVALID : 0));
}

static isobit_status try_run(const loop *it, isobit_precision type, strided_call call,
                             uint32_t *exceptions) {
    return isobit_rounded_run(it->detail, type, call.count, call.a, call.a_step, call.b,
                              call.b_step, call.y, call.y_step, exceptions);
}

/* A backend that the program has named may refuse, and NumPy cannot be told. */
static void run_rounded(const loop *it, isobit_precision type, strided_call call) {
    uint32_t exceptions = 0;
    if (try_run(it, type, call, &exceptions)) {
        isobit_settings saved = {.struct_size = sizeof saved};
        isobit_get_overrides(&saved);
        isobit_settings own = saved;
        own.backend = ISOBIT_BACKEND_AUTO;
        isobit_set_overrides(&own);
        if (try_run(it, type, call, &exceptions))
            fprintf(stderr, "isobit: numpy.%s failed: %s\n", it->name, isobit_last_error());
        isobit_set_overrides(&saved);
    }
    raise_flags(exceptions);
}

/* A call on one number costs a third of a run, but reports no exception. So it counts only if its
 * result is too far from zero and infinity to have raised one. */
#define DEFINE_TRY_ONE(type, suffix, least)                                                        \
    static bool try_one_##suffix(const loop *it, strided_call call) {                              \
        type second = call.b ? *(const type *)call.b : 0;                                          \
        type y = isobit_rounded_##suffix(it->detail, *(const type *)call.a, second);               \
        if (!isnormal(y) || y == (least) || y == -(least)) return false;                           \
        *(type *)call.y = y;                                                                       \
        return true;                                                                               \
    }
DEFINE_TRY_ONE(float, f32, FLT_MIN)
DEFINE_TRY_ONE(double, f64, DBL_MIN)

static void rounded(const loop *it, strided_call call, void *data) {
    enum { MOST_ONE_BY_ONE = 4 };
    (void)data;
    while (call.count <= MOST_ONE_BY_ONE &&
           (it->real == ISOBIT_F32 ? try_one_f32 : try_one_f64)(it, call)) {
        if (!--call.count) return;
        call.a += call.a_step, call.y += call.y_step;
        if (call.b) call.b += call.b_step;
    }
    run_rounded(it, it->real, call);
}

/* NumPy's own loops would get the same bits from the libm layer, a number at a time. */
static void rounded_complex(const loop *it, strided_call call, void *data) {
    (void)data;
    run_rounded(it, it->real == ISOBIT_F32 ? ISOBIT_C64 : ISOBIT_C128, call);
}

static void widen(const char *from, int64_t step, int64_t count, float *to) {
    for (int64_t i = 0; i < count; i++) to[i] = f16_to_float(*(const uint16_t *)(from + i * step));
}

static void narrow(const float *from, int64_t count, char *to, int64_t step) {
    uint32_t exceptions = 0;
    for (int64_t i = 0; i < count; i++) {
        uint16_t half = *(uint16_t *)(to + i * step) = float_to_f16(from[i]);
        if (!isfinite(from[i])) continue;
        if (fabsf(from[i]) >= ISOBIT_F16_OVERFLOW) exceptions |= ISOBIT_EXCEPTION_OVERFLOW;
        if (fabsf(from[i]) < 0x1p-14F && f16_to_float(half) != from[i])
            exceptions |= ISOBIT_EXCEPTION_UNDERFLOW;
    }
    raise_flags(exceptions);
}

/* As in NumPy's plain loops, an f16 is the f32 result rounded again. */
static void rounded_half(const loop *it, strided_call call, void *data) {
    enum { STRETCH = 512 };
    float values[STRETCH];
    strided_call wide = {
        .a = (char *)values, .y = (char *)values, .a_step = sizeof(float), .y_step = sizeof(float)};
    for (int64_t done = 0; done < call.count; done += STRETCH) {
        wide.count = isobit_min(STRETCH, call.count - done);
        widen(call.a + done * call.a_step, call.a_step, wide.count, values);
        rounded(it, wide, data);
        narrow(values, wide.count, call.y + done * call.y_step, call.y_step);
    }
}

static void power(const loop *it, strided_call call, void *data) {
    const numpy_kernels *kernels = numpy_kernels_for(it->real);
    double exponent = call.b_step              ? 0
                      : it->real == ISOBIT_F32 ? *(const float *)call.b
                                               : *(const double *)call.b;
    if (exponent == 2)
        kernels->square(call);
    else if (exponent == -1)
        kernels->reciprocal(call);
    else if (exponent == 0.5 && takes_roots)
        kernels->root(call);
    else
        rounded(it, call, data);
}

static void absolute(const loop *it, strided_call call, void *data) {
    call.b = call.a + isobit_element_size(it->real);
    call.b_step = call.a_step;
    rounded(it, call, data);
}

static void multiply(const loop *it, strided_call call, void *data) {
    (void)data;
    if (!call.b) call.b = call.a, call.b_step = call.a_step;
    numpy_kernels_for(it->real)->multiply_complex(call);
}

static void divide(const loop *it, strided_call call, void *data) {
    (void)data;
    numpy_kernels_for(it->real)->divide_complex(call);
}

enum { LARGEST = 1, SKIPS_NAN = 2 };

/* NumPy's loops find the right number. Which zero or NaN they give depends on the vector's width,
 * except in maximum and minimum of two arrays. */
static void extreme(const loop *it, strided_call call, void *data) {
    const numpy_kernels *kernels = numpy_kernels_for(it->real);
    bool reduces = call.a == call.y && !call.a_step && !call.y_step;
    if (!reduces && it->detail & SKIPS_NAN) {
        (it->detail & LARGEST ? kernels->fmax : kernels->fmin)(call);
        return;
    }
    char first[sizeof(double)];
    if (reduces) memcpy(first, call.a, isobit_element_size(it->real));
    it->original((char *[]){(char *)call.a, (char *)call.b, call.y}, &(intptr_t){call.count},
                 (intptr_t[]){call.a_step, call.b_step, call.y_step}, data);
    if (reduces) kernels->settle_extreme(call.y, first, call, it->detail & LARGEST);
}

/* X(ufunc, first input, second input, output, what runs it, its detail) */
/* clang-format off */
#define FUNCTION(X, name, NAME)                                                                    \
    X(name, e, , e, rounded_half, ISOBIT_ROUNDED_##NAME)                                           \
    X(name, f, , f, rounded, ISOBIT_ROUNDED_##NAME) X(name, d, , d, rounded, ISOBIT_ROUNDED_##NAME)
#define COMPLEX(X, name, NAME)                                                                     \
    X(name, F, , F, rounded_complex, ISOBIT_ROUNDED_##NAME)                                        \
    X(name, D, , D, rounded_complex, ISOBIT_ROUNDED_##NAME)
#define BINARY(X, name, run, detail) X(name, f, f, f, run, detail) X(name, d, d, d, run, detail)
#define LOOPS(X)                                                                                   \
    FUNCTION(X, exp, EXP)       FUNCTION(X, exp2, EXP2)     FUNCTION(X, expm1, EXPM1)              \
    FUNCTION(X, log, LOG)       FUNCTION(X, log2, LOG2)     FUNCTION(X, log1p, LOG1P)              \
    FUNCTION(X, log10, LOG10)   FUNCTION(X, cbrt, CBRT)                                            \
    FUNCTION(X, sin, SIN)       FUNCTION(X, cos, COS)       FUNCTION(X, tan, TAN)                  \
    FUNCTION(X, arcsin, ASIN)   FUNCTION(X, arccos, ACOS)   FUNCTION(X, arctan, ATAN)              \
    FUNCTION(X, sinh, SINH)     FUNCTION(X, cosh, COSH)     FUNCTION(X, tanh, TANH)                \
    FUNCTION(X, arcsinh, ASINH) FUNCTION(X, arccosh, ACOSH) FUNCTION(X, arctanh, ATANH)            \
    COMPLEX(X, exp, EXP)        COMPLEX(X, log, LOG)        COMPLEX(X, sqrt, SQRT)                 \
    BINARY(X, arctan2, rounded, ISOBIT_ROUNDED_ATAN2)                                              \
    BINARY(X, hypot, rounded, ISOBIT_ROUNDED_HYPOT)                                                \
    BINARY(X, power, power, ISOBIT_ROUNDED_POW)                                                    \
    X(float_power, d, d, d, rounded, ISOBIT_ROUNDED_POW)                                           \
    BINARY(X, maximum, extreme, LARGEST)          BINARY(X, minimum, extreme, 0)                   \
    BINARY(X, fmax, extreme, LARGEST | SKIPS_NAN) BINARY(X, fmin, extreme, SKIPS_NAN)              \
    X(multiply, F, F, F, multiply, 0)             X(multiply, D, D, D, multiply, 0)                \
    X(divide, F, F, F, divide, 0)                 X(divide, D, D, D, divide, 0)                    \
    X(square, F, , F, multiply, 0)                X(square, D, , D, multiply, 0)                   \
    X(absolute, F, , f, absolute, ISOBIT_ROUNDED_HYPOT)                                            \
    X(absolute, D, , d, absolute, ISOBIT_ROUNDED_HYPOT)
/* clang-format on */

static inline strided_call begin(const loop *it, int inputs, char **operands, int64_t count,
                                 const intptr_t *steps) {
    if (it->calls) ++*it->calls;
    strided_call call = {.count = count, .a = operands[0], .a_step = steps[0]};
    call.y = operands[inputs], call.y_step = steps[inputs];
    if (inputs == 2) call.b = operands[1], call.b_step = steps[1];
    return call;
}

/* A replaced loop keeps the old one's `data`, so each needs an entry of its own. */
#define DEFINE_LOOP(ufunc, a, b, y, run, what)                                                     \
    static numpy_loop enter_##ufunc##_##a;                                                         \
    static loop ufunc##_##a = {.description = #ufunc " " #a #b "->" #y,                            \
                               .name = #ufunc,                                                     \
                               .entry = enter_##ufunc##_##a,                                       \
                               .types = {NUMBER_##a, NUMBER_##y, NUMBER_##y},                      \
                               .real = REAL_##a,                                                   \
                               .detail = (what)};                                                  \
    static void enter_##ufunc##_##a(char **operands, const intptr_t *count, const intptr_t *steps, \
                                    void *data) {                                                  \
        if (*count)                                                                                \
            run(&ufunc##_##a, begin(&ufunc##_##a, sizeof #b, operands, *count, steps), data);      \
    }
#define LIST_LOOP(ufunc, a, ...) &ufunc##_##a,

LOOPS(DEFINE_LOOP)

static loop *const loops[] = {LOOPS(LIST_LOOP) NULL};

const char *isobit_numpy_describe(int index) {
    return loops[index] ? loops[index]->description : NULL;
}

bool isobit_numpy_replace(int index, numpy_replace *replace, void *ufunc) {
    loop *it = loops[index];
    it->calls = &it->trials;
    return replace(ufunc, it->entry, it->types, &it->original) == 0;
}

const char *isobit_numpy_finish(bool power_takes_roots) {
    takes_roots = power_takes_roots;
    tally *counts = tally_open();
    const char *missed = NULL;
    for (loop *const *it = loops; *it; it++) {
        if (!(*it)->trials) missed = (*it)->description;
        (*it)->calls =
            counts ? tally_find(counts, (tally_group){true, "numpy"}, (*it)->name) : NULL;
    }
    return missed;
}
