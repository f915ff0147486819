/* The functions of one number: a fast path, and isobit_settle if that does not decide. */
#define ONE_LANE

#include "rounded/scalars.h"

#include "rounded/fast/fast.h"

#define DEFINE(MEMBER, name, count)                                                                \
    double SCALAR_F64(name)(double x, double y, uint32_t *exceptions) {                            \
        double result = 0;                                                                         \
        if (__builtin_expect(decide(estimate_##name(ARGUMENTS_##count(x, y)), &result), 1))        \
            return result;                                                                         \
        return isobit_settle_f64(x, ((void)y, SECOND_##count(y)), exceptions,                      \
                                 ISOBIT_ROUNDED_##MEMBER);                                         \
    }                                                                                              \
    float SCALAR_F32(name)(float x, float y, uint32_t *exceptions) {                               \
        double result = 0;                                                                         \
        if (__builtin_expect(decide_single(single_##name(ARGUMENTS_##count(x, y)), &result), 1))   \
            return (float)result;                                                                  \
        return isobit_settle_f32(x, ((void)y, SECOND_##count(y)), exceptions,                      \
                                 ISOBIT_ROUNDED_##MEMBER);                                         \
    }
ISOBIT_ROUNDED_FUNCTIONS(DEFINE)

/* The two share their reduction. */
static void sincos_f64(double x, double *sine, double *cosine, uint32_t *exceptions) {
    if (zero_or_within(x, 0x1p-60, LARGEST_ANGLE)) {
        estimate first = estimate_sin(x), second = estimate_cos(x);
        if (decide(first, sine) && decide(second, cosine)) return;
    }
    *sine = SCALAR_F64(sin)(x, 0, exceptions), *cosine = SCALAR_F64(cos)(x, 0, exceptions);
}

static void sincos_f32(float x, float *sine, float *cosine, uint32_t *exceptions) {
    double first = 0, second = 0;
    if (decide_single(single_sin(x), &first) && decide_single(single_cos(x), &second))
        *sine = (float)first, *cosine = (float)second;
    else
        *sine = SCALAR_F32(sin)(x, 0, exceptions), *cosine = SCALAR_F32(cos)(x, 0, exceptions);
}

#define F64_ENTRY(MEMBER, name, count) [ISOBIT_ROUNDED_##MEMBER] = SCALAR_F64(name),
#define F32_ENTRY(MEMBER, name, count) [ISOBIT_ROUNDED_##MEMBER] = SCALAR_F32(name),

const isobit_scalars VARIANT(isobit_scalars) = {
    {ISOBIT_ROUNDED_FUNCTIONS(F64_ENTRY)},
    {ISOBIT_ROUNDED_FUNCTIONS(F32_ENTRY)},
    sincos_f64,
    sincos_f32,
};
