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
    return is_single ? 4 : 2;
}
enum { MOST_ABREAST = 4, GRAIN = MOST_ABREAST * LANES };
_Static_assert(ROUNDED_BLOCK % GRAIN == 0 && ROUNDED_COMPLEX_BLOCK % GRAIN == 0, "whole grains");

/* A vector with lanes that the fast path left, and its arguments, which may be overwritten. */
typedef struct doubt {
    vec x, y;
    int64_t index;
    uint32_t lanes;
} doubt;

/* The bits of an argument, made the same for all that are known to share a result. */
INLINE vraw class_of(vec x, isobit_plateaus plateaus) {
    vec clamped = vlesser(N(plateaus.above), vgreater(N(plateaus.below), x));
    return raw_of(vcanonical(choose(below(magnitude(x), N(INFINITY)), clamped, x)));
}

/* Each settled result also serves the later lanes of its class, until one of another class comes.
 * So arrays that abound in zeros, NaN or underflows keep nearly the speed of vectors. */
#define DEFINE_SETTLE(suffix, PRECISION, type, argument, load, store)                              \
    __attribute__((noinline)) static void settle_##suffix(isobit_rounded_function function,        \
                                                          const doubt *it, const doubt *end,       \
                                                          type(*y), uint32_t *exceptions) {        \
        isobit_plateaus plateaus = isobit_plateaus_of(function, PRECISION);                        \
        uint64_t known_x = UINT64_MAX, known_y = 0; /* which is no class */                        \
        double known = 0;                                                                          \
        for (; it < end; it++) {                                                                   \
            vraw classes = class_of(it->x, plateaus);                                              \
            vec results = load(y + it->index);                                                     \
            for (uint32_t left = it->lanes;;) {                                                    \
                vmask same = (vmask)((classes == known_x) & (raw_of(it->y) == known_y));           \
                results = vselect(same, N(known), results);                                        \
                if (!(left &= ~lane_bits(same))) break;                                            \
                int lane = __builtin_ctz(left);                                                    \
                known_x = classes[lane], known_y = raw_of(it->y)[lane];                            \
                known = real_canonical(SCALARS.suffix[function](                                   \
                    (argument)it->x[lane], (argument)it->y[lane], exceptions));                    \
            }                                                                                      \
            store(y + it->index, results);                                                         \
        }                                                                                          \
    }
DEFINE_SETTLE(f64, ISOBIT_F64, real, double, vload, vstore)
DEFINE_SETTLE(f32, ISOBIT_F32, single_real, float, load_singles, store_singles)

#define SECOND_VECTOR_1(y) vzero()
#define SECOND_VECTOR_2(y) y

/* Its loop makes no call, so that the constants stay in their registers. */
#define DEFINE_BLOCK(suffix, type, load, store, decide, estimate, abreast, MEMBER, name,           \
                     arguments)                                                                    \
    static void name##_##suffix(const void *a, const void *b, void *y, int64_t count,              \
                                uint32_t *exceptions) {                                            \
        __attribute__((unused)) const type *first = a, *second = b;                                \
        doubt doubts[ROUNDED_BLOCK / LANES], *next = doubts;                                       \
        for (int64_t i = 0; i < count; i += LANES * (int64_t)(abreast)) {                          \
            vec results[MOST_ABREAST];                                                             \
            mask decided[MOST_ABREAST], in_all = equal(N(0), N(0));                                \
            UNROLL(v, abreast) {                                                                   \
                int64_t at = i + v * LANES;                                                        \
                decided[v] =                                                                       \
                    decide(estimate(ARGUMENTS_##arguments(load(first + at), load(second + at))),   \
                           &results[v]);                                                           \
                in_all = BOTH(in_all, decided[v]);                                                 \
            }                                                                                      \
            if (__builtin_expect(mask_bits(in_all) != EVERY_LANE, 0))                              \
                UNROLL(v, abreast) {                                                               \
                    int64_t at = i + v * LANES;                                                    \
                    *next =                                                                        \
                        (doubt){load(first + at), SECOND_VECTOR_##arguments(load(second + at)),    \
                                at, mask_bits(decided[v]) ^ EVERY_LANE};                           \
                    next += next->lanes != 0;                                                      \
                }                                                                                  \
            UNROLL(v, abreast) store((type *)y + i + v * LANES, results[v]);                       \
        }                                                                                          \
        if (next > doubts) settle_##suffix(ISOBIT_ROUNDED_##MEMBER, doubts, next, y, exceptions);  \
    }

#define DEFINE_BLOCKS(MEMBER, name, arguments)                                                     \
    DEFINE_BLOCK(f64, real, vload, vstore, decide, estimate_##name,                                \
                 abreast_of(ISOBIT_ROUNDED_##MEMBER, false), MEMBER, name, arguments)              \
    DEFINE_BLOCK(f32, single_real, load_singles, store_singles, decide_single, single_##name,      \
                 abreast_of(ISOBIT_ROUNDED_##MEMBER, true), MEMBER, name, arguments)
ISOBIT_ROUNDED_FUNCTIONS(DEFINE_BLOCKS)

#define F64_BLOCK(MEMBER, name, arguments) [ISOBIT_ROUNDED_##MEMBER] = name##_f64,
#define F32_BLOCK(MEMBER, name, arguments) [ISOBIT_ROUNDED_##MEMBER] = name##_f32,

static const isobit_rounded_kernels kernels = {
    &SCALARS,
    {ISOBIT_ROUNDED_FUNCTIONS(F64_BLOCK)},
    {ISOBIT_ROUNDED_FUNCTIONS(F32_BLOCK)},
    GRAIN,
};

ISOBIT_ALL_TYPES(DEFINE_ROUNDED_KERNEL, ISOBIT_VECTOR, kernels, isobit_max_threads(context))
