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

/* Vectors that go through a function together, so that each fills the waits of the others. The
 * piecewise functions wait for their loads instead. */
INLINE int abreast_of(isobit_rounded_function function, bool is_single) {
    if (function == ISOBIT_ROUNDED_ERF || function == ISOBIT_ROUNDED_ERFC ||
        function == ISOBIT_ROUNDED_LGAMMA || function == ISOBIT_ROUNDED_TGAMMA)
        return 1;
    return is_single && REGISTERS == 32 ? 4 : 2;
}
enum { MOST_ABREAST = 4 };
_Static_assert(ROUNDED_GRAIN % (MOST_ABREAST * LANES) == 0, "a block has whole groups");

#define F64_STEP(name, arguments, result)                                                          \
    decide(estimate_##name(ARGUMENTS_##arguments(vload(first + at), vload(second + at))), result)
#define F32_STEP(name, arguments, result)                                                          \
    decide_single(single_##name(                                                                   \
        ARGUMENTS_##arguments(load_singles(first + at), load_singles(second + at))), result)

/* It makes no call, so that the constants stay in their registers. */
#define DEFINE_BLOCK(block, type, STEP, store, abreast, name, arguments)                           \
    static int64_t block(const void *a, const void *b, void *y, int64_t count,                     \
                         isobit_doubt *doubts) {                                                   \
        __attribute__((unused)) const type *first = a, *second = b;                                \
        isobit_doubt *next = doubts;                                                               \
        for (int64_t i = 0; i < count; i += LANES * (int64_t)(abreast)) {                          \
            vec results[MOST_ABREAST];                                                             \
            uint64_t left = (UINT64_C(1) << LANES * (abreast)) - 1;                                \
            UNROLL(v, abreast) {                                                                   \
                int64_t at = i + v * LANES;                                                        \
                left ^= (uint64_t)mask_bits(STEP(name, arguments, &results[v])) << v * LANES;      \
            }                                                                                      \
            for (; __builtin_expect(left != 0, 0); left &= left - 1) {                             \
                int64_t at = i + __builtin_ctzll(left);                                            \
                *next++ = (isobit_doubt){at, first[at], SECOND_##arguments(second[at])};           \
            }                                                                                      \
            UNROLL(v, abreast) store((type *)y + i + v * LANES, results[v]);                       \
        }                                                                                          \
        return next - doubts;                                                                      \
    }

#define DEFINE_BLOCKS(MEMBER, name, arguments)                                                     \
    DEFINE_BLOCK(name##_f64, real, F64_STEP, vstore, abreast_of(ISOBIT_ROUNDED_##MEMBER, false),   \
                 name, arguments)                                                                  \
    DEFINE_BLOCK(name##_f32, single_real, F32_STEP, store_singles,                                 \
                 abreast_of(ISOBIT_ROUNDED_##MEMBER, true), name, arguments)
ISOBIT_ROUNDED_FUNCTIONS(DEFINE_BLOCKS)

#define F64_BLOCK(MEMBER, name, arguments) [ISOBIT_ROUNDED_##MEMBER] = name##_f64,
#define F32_BLOCK(MEMBER, name, arguments) [ISOBIT_ROUNDED_##MEMBER] = name##_f32,

static const isobit_rounded_kernels kernels = {
    &SCALARS,
    {ISOBIT_ROUNDED_FUNCTIONS(F64_BLOCK)},
    {ISOBIT_ROUNDED_FUNCTIONS(F32_BLOCK)},
};

ISOBIT_ALL_TYPES(DEFINE_ROUNDED_KERNEL, ISOBIT_VECTOR, kernels, isobit_max_threads(context))
