/* What every kernel starts with. A kernel keeps these rules:
 * - Each operator rounds once, as in the reference. Write every fma out.
 * - Every lane of a warp takes part in a shuffle, a vote or a matrix instruction.
 * - No floating-point atomics, and no block waits for another. */
#ifndef ISOBIT_KERNELS_COMMON_CUH
#define ISOBIT_KERNELS_COMMON_CUH

#define ISOBIT_ON_GPU

#ifdef __CUDACC_RTC__
#include "backends/cuda/kernels/instructions.cuh"
#endif

#include "numerics/half.h"

#define EACH(i, end)                                                                               \
    FULL_UNROLL for (int i = 0; (i) < (end); (i)++) /* NOLINT(bugprone-macro-parentheses) */

enum { WARP = 32 };
constexpr unsigned ALL_LANES = 0xFFFFFFFF;

/* 16 bytes, moved by one instruction. */
template <typename T> struct alignas(16) vector_of {
    static constexpr int WIDTH = 16 / sizeof(T);
    T at[WIDTH];
};

template <typename T> INLINE T smaller(T a, T b) { return a < b ? a : b; }
template <typename T> INLINE T larger(T a, T b) { return a > b ? a : b; }
template <typename T> INLINE T divide_up(T a, int b) { return (a + b - 1) / b; }

INLINE float fused(float a, float b, float c) { return fmaf(a, b, c); }
INLINE double fused(double a, double b, double c) { return fma(a, b, c); }

/* Selected as integers, since a compiler may take one NaN for another. */
INLINE float canonical(float x) {
    return __uint_as_float(isnan(x) ? 0x7FC00000U : __float_as_uint(x));
}
INLINE double canonical(double x) {
    return __longlong_as_double(isnan(x) ? 0x7FF8000000000000LL : __double_as_longlong(x));
}

/* C += A B for 16 rows, 8 columns and 16 or 32 terms of signed bytes, on any of the GPUs. */
INLINE void multiply_bytes(int32_t (&c)[4], uint32_t a0, uint32_t a1, uint32_t b) {
    if (ARCHITECTURE >= 80) return mma_m16n8k16(c, a0, a1, b);
    mma_m8n8k16(c[0], c[1], a0, b);
    mma_m8n8k16(c[2], c[3], a1, b);
}

INLINE void multiply_bytes(int32_t (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
    if (ARCHITECTURE >= 80) return mma_m16n8k32(c, a, b0, b1);
    multiply_bytes(c, a[0], a[1], b0);
    multiply_bytes(c, a[2], a[3], b1);
}

#endif
