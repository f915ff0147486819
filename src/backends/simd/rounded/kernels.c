/* The fast paths of the correctly rounded functions, a vector at a time. */
#include "backends/simd/kernels.h"

#include "rounded/call.h"
#include "rounded/fast/fast.h"

typedef float single_real ANY_ADDRESS;

#if defined(__AVX512F__)
INLINE vec load_singles(const single_real *p) { return _mm512_cvtps_pd(_mm256_loadu_ps(p)); }
INLINE void store_singles(single_real *p, vec v) { _mm256_storeu_ps(p, _mm512_cvtpd_ps(v)); }
#define SCALARS isobit_scalars_avx2_f64
#elif defined(__AVX__)
INLINE vec load_singles(const single_real *p) { return _mm256_cvtps_pd(_mm_loadu_ps(p)); }
INLINE void store_singles(single_real *p, vec v) { _mm_storeu_ps(p, _mm256_cvtpd_ps(v)); }
#define SCALARS isobit_scalars_avx2_f64
#else
INLINE vec load_singles(const single_real *p) { return vcvt_f64_f32(vld1_f32(p)); }
INLINE void store_singles(single_real *p, vec v) { vst1_f32(p, vcvt_f32_f64(v)); }
#define SCALARS isobit_scalars_scalar_f64
#endif

/* With no call, so that the constants stay in their registers. */
#define NOTE_DOUBTS(decided, arguments)                                                            \
    for (uint32_t left = mask_bits(decided) ^ EVERY_LANE; __builtin_expect(left, 0);               \
         left &= left - 1) {                                                                       \
        int64_t at = i + __builtin_ctz(left);                                                      \
        *next++ = (isobit_doubt){at, first[at], SECOND_##arguments(second[at])};                   \
    }

#define DEFINE_BLOCKS(MEMBER, name, arguments)                                                     \
    static int64_t name##_f64(const void *a, const void *b, void *y, int64_t count,                \
                              isobit_doubt *doubts) {                                              \
        __attribute__((unused)) const real *first = a, *second = b;                                \
        isobit_doubt *next = doubts;                                                               \
        for (int64_t i = 0; i < count; i += LANES) {                                               \
            vec result = vzero();                                                                  \
            mask decided = decide(                                                                 \
                estimate_##name(ARGUMENTS_##arguments(vload(first + i), vload(second + i))),       \
                &result);                                                                          \
            NOTE_DOUBTS(decided, arguments)                                                        \
            vstore((real *)y + i, result);                                                         \
        }                                                                                          \
        return next - doubts;                                                                      \
    }                                                                                              \
    static int64_t name##_f32(const void *a, const void *b, void *y, int64_t count,                \
                              isobit_doubt *doubts) {                                              \
        __attribute__((unused)) const single_real *first = a, *second = b;                         \
        isobit_doubt *next = doubts;                                                               \
        for (int64_t i = 0; i < count; i += LANES) {                                               \
            single it = single_##name(                                                             \
                ARGUMENTS_##arguments(load_singles(first + i), load_singles(second + i)));         \
            NOTE_DOUBTS(decide_single(it), arguments)                                              \
            store_singles((single_real *)y + i, it.value);                                         \
        }                                                                                          \
        return next - doubts;                                                                      \
    }
ISOBIT_ROUNDED_FUNCTIONS(DEFINE_BLOCKS)

#define F64_BLOCK(MEMBER, name, arguments) [ISOBIT_ROUNDED_##MEMBER] = name##_f64,
#define F32_BLOCK(MEMBER, name, arguments) [ISOBIT_ROUNDED_##MEMBER] = name##_f32,

static const isobit_rounded_kernels kernels = {
    &SCALARS,
    {ISOBIT_ROUNDED_FUNCTIONS(F64_BLOCK)},
    {ISOBIT_ROUNDED_FUNCTIONS(F32_BLOCK)},
};

ISOBIT_ALL_TYPES(DEFINE_ROUNDED_KERNEL, ISOBIT_VECTOR, kernels, isobit_max_threads(context))
