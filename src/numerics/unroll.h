/* Control over inlining and unrolling. */
#ifndef ISOBIT_NUMERICS_UNROLL_H
#define ISOBIT_NUMERICS_UNROLL_H

#include <stdint.h>

#ifdef ISOBIT_KEEP_LOOPS /* one body then serves every shape of a kernel */
#define INLINE static inline
#else
#define INLINE static inline __attribute__((always_inline))
#endif

/* Loops with a constant count, unrolled so that arrays of vectors stay in registers. */
#if defined(ISOBIT_KEEP_LOOPS) /* for sanitizers, which take minutes to compile them unrolled */
#define FULL_UNROLL
#elif defined(__CUDACC_RTC__)
#define FULL_UNROLL _Pragma("unroll")
#elif defined(__clang__)
#define FULL_UNROLL _Pragma("clang loop unroll(full)")
#else
#define FULL_UNROLL _Pragma("GCC unroll 32")
#endif
#define UNROLL_BY(i, end, step) FULL_UNROLL for (int64_t i = 0; (i) < (end); (i) += (step))
#define UNROLL(i, end) UNROLL_BY(i, end, 1)

#if defined(ISOBIT_KEEP_LOOPS)
#define KEEP_ROLLED
#elif defined(__CUDACC_RTC__)
#define KEEP_ROLLED _Pragma("unroll 1")
#else
#define KEEP_ROLLED _Pragma("GCC unroll 1")
#endif

#endif
