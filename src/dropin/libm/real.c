/* The real functions. They are picked by a test in each call: the loader would run an ifunc's
 * resolver before a preloaded library is relocated. */
#include <stdlib.h>
#include <strings.h>

#include "dropin/libm/libm.h"
#include "numerics/unroll.h"
#include "rounded/scalars.h"
#include "runtime/float_mode.h"

const isobit_scalars *isobit_libm_scalars = &isobit_scalars_scalar_f64;

/* rounding_mark gives NEAREST just when the mode is to nearest. */
#if defined(__x86_64__)
#include <cpuid.h>

#define NEAREST UINT64_C(0xFFFFFFFF00000001)

/* Rounding 3/4 and -3/4 takes far less time than reading MXCSR. */
INLINE uint64_t rounding_mark(void) {
    static _Alignas(16) const float probes[4] = {0.75F, -0.75F};
    uint64_t mark = 0;
    __asm__ volatile("cvtps2dq %1, %%xmm15\n\tmovq %%xmm15, %0"
                     : "=r"(mark)
                     : "m"(probes)
                     : "xmm15");
    return mark;
}

static bool runs_avx2(void) {
    const unsigned needed = bit_FMA | bit_F16C | bit_AVX | bit_OSXSAVE, saves_vectors = 6;
    unsigned a = 0, b = 0, c = 0, d = 0;
    __cpuid(1, a, b, c, d);
    if ((c & needed) != needed) return false;
    __asm__ volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    if ((a & saves_vectors) != saves_vectors) return false;
    __cpuid_count(7, 0, a, b, c, d);
    const char *cap = getenv("ISOBIT_ISA");
    return (b & bit_AVX2) && !(cap && (!strcasecmp(cap, "scalar") || !strcasecmp(cap, "avx")));
}
#elif defined(__aarch64__)
#define NEAREST 0

INLINE uint64_t rounding_mark(void) {
    uint64_t control = 0;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    return control >> 22 & 3;
}
#else
#define NEAREST FE_TONEAREST

INLINE uint64_t rounding_mark(void) { return (uint64_t)fegetround(); }
#endif

/* NEAREST if SCALAR_F64 and SCALAR_F32 can run here; until that is known, what no mode gives. */
static uint64_t direct_mark = UINT64_MAX - 1;

__attribute__((constructor)) static void choose_scalars(void) {
#if defined(__x86_64__)
    if (!ISOBIT_IS_SCALAR && !runs_avx2()) return;
#endif
    isobit_libm_scalars = &VARIANT(isobit_scalars);
    direct_mark = NEAREST;
}

#define IS_DIRECT __builtin_expect(rounding_mark() == direct_mark, 1)

#define DEFINE_TYPE(type, suffix, SCALAR, MEMBER, name, count)                                     \
    static type name##_##suffix(ARGUMENTS_##count(type x, type y)) {                               \
        if (IS_DIRECT) return SCALAR(name)(x, SECOND_##count(y), NULL);                            \
        return indirect_##suffix(x, SECOND_##count(y), ISOBIT_ROUNDED_##MEMBER);                   \
    }

#define DEFINE_INDIRECT(type, suffix)                                                              \
    __attribute__((noinline)) static type indirect_##suffix(type x, type y,                        \
                                                            isobit_rounded_function function) {    \
        if (rounding_mark() == NEAREST) return isobit_libm_scalars->suffix[function](x, y, NULL);  \
        return isobit_settle_##suffix(x, y, NULL, function);                                       \
    }                                                                                              \
    static void sincos_##suffix(type x, type(*sine), type(*cosine)) {                              \
        if (rounding_mark() == NEAREST) {                                                          \
            isobit_libm_scalars->sincos_##suffix(x, sine, cosine, NULL);                           \
        } else {                                                                                   \
            *sine = indirect_##suffix(x, 0, ISOBIT_ROUNDED_SIN);                                   \
            *cosine = indirect_##suffix(x, 0, ISOBIT_ROUNDED_COS);                                 \
        }                                                                                          \
    }
DEFINE_INDIRECT(double, f64)
DEFINE_INDIRECT(float, f32)
EXPORT_BOTH(sincos, sincos_f64, sincos_f32)

#define DEFINE(MEMBER, name, count)                                                                \
    DEFINE_TYPE(double, f64, SCALAR_F64, MEMBER, name, count)                                      \
    DEFINE_TYPE(float, f32, SCALAR_F32, MEMBER, name, count)
#define DEFINE_AND_EXPORT(MEMBER, name, count)                                                     \
    DEFINE(MEMBER, name, count) EXPORT_BOTH(name, name##_f64, name##_f32)
ISOBIT_INTERPOSED_FUNCTIONS(DEFINE_AND_EXPORT)
DEFINE(LGAMMA, lgamma, 1)

/* A program's own copy, or this one, comes before libm's. */
ISOBIT_API int signgam;
int signgam;

#define DEFINE_GAMMAS(type, suffix)                                                                \
    static type lgamma_r_##suffix(type x, int *sign) {                                             \
        *sign = __builtin_isfinite(x) && isobit_gamma_is_negative(x) ? -1 : 1;                     \
        return lgamma_##suffix(x);                                                                 \
    }                                                                                              \
    static type lgamma_with_global_##suffix(type x) { return lgamma_r_##suffix(x, &signgam); }     \
    static type tgamma_r_##suffix(type x, int *sign) { return *sign = 0, tgamma_##suffix(x); }
DEFINE_GAMMAS(double, f64)
DEFINE_GAMMAS(float, f32)

EXPORT_BOTH(lgamma, lgamma_with_global_f64, lgamma_with_global_f32)
EXPORT(lgamma_r, lgamma_r_f64)
EXPORT(lgammaf64_r, lgamma_r_f64)
EXPORT(lgammaf32x_r, lgamma_r_f64)
EXPORT(lgammaf_r, lgamma_r_f32)
EXPORT(lgammaf32_r, lgamma_r_f32)

/* Older names. */
EXPORT(gamma, lgamma_with_global_f64)
EXPORT(gammaf, lgamma_with_global_f32)
EXPORT(pow10, exp10_f64)
EXPORT(pow10f, exp10_f32)

/* What -ffinite-math-only called before glibc 2.31. Its tgamma negates the result if the sign that
 * it gets is negative. */
#define EXPORT_FINITE(name)                                                                        \
    EXPORT(__##name##_finite, name##_f64) EXPORT(__##name##f_finite, name##_f32)
/* clang-format off */
EXPORT_FINITE(exp) EXPORT_FINITE(exp2) EXPORT_FINITE(exp10) EXPORT_FINITE(pow)
EXPORT_FINITE(log) EXPORT_FINITE(log2) EXPORT_FINITE(log10) EXPORT_FINITE(hypot)
EXPORT_FINITE(asin) EXPORT_FINITE(acos) EXPORT_FINITE(atan2)
EXPORT_FINITE(sinh) EXPORT_FINITE(cosh) EXPORT_FINITE(acosh) EXPORT_FINITE(atanh)
EXPORT(__lgamma_r_finite, lgamma_r_f64) EXPORT(__lgammaf_r_finite, lgamma_r_f32)
EXPORT(__gamma_r_finite, tgamma_r_f64) EXPORT(__gammaf_r_finite, tgamma_r_f32)
    /* clang-format on */
