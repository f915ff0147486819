/* What the text of linear algebra is written with.
 *
 * A composite is compiled once for each type, and calls products and kernels. A kernel is an inner
 * loop, compiled also for each instruction set, and in plain C as its own reference. All variants
 * of a kernel give the same bits, so neither LANES nor an address may decide a rounding. Nor may
 * the threads, the caches or a leading dimension, anywhere. */
#ifndef ISOBIT_LINALG_COMPOSITE_H
#define ISOBIT_LINALG_COMPOSITE_H

#include <isobit/matrix.h>

#include "linalg/run.h"
#include "numerics/element.h"

/* The symbol of a composite in this type, and in the type of its parts. */
#define COMPOSITE(stem) VARIANT_FOR(stem, scalar)
#define REAL_COMPOSITE(stem) ISOBIT_EXPAND_VARIANT(stem, scalar, REAL_SUFFIX)
#if ISOBIT_REAL_BITS == 32
#define REAL_SUFFIX f32
#else
#define REAL_SUFFIX f64
#endif

/* A kernel is defined as VARIANT(stem), and called as KERNEL(run, stem)(arguments). The REAL_ forms
 * reach the kernel of the parts' type. */
#define DECLARE_KERNEL(result, stem, ...) DECLARE_IN(ISOBIT_SUFFIX, result, stem, __VA_ARGS__)
#define DECLARE_REAL_KERNEL(result, stem, ...) DECLARE_IN(REAL_SUFFIX, result, stem, __VA_ARGS__)
#define KERNEL(run, stem) KERNEL_IN(ISOBIT_SUFFIX, run, stem)
#define REAL_KERNEL(run, stem) KERNEL_IN(REAL_SUFFIX, run, stem)

#define DECLARE_IN(suffix, result, stem, ...)                                                      \
    result ISOBIT_JOIN_VARIANT(stem, scalar, suffix)(__VA_ARGS__);                                 \
    result ISOBIT_JOIN_VARIANT(stem, avx2, suffix)(__VA_ARGS__);                                   \
    result ISOBIT_JOIN_VARIANT(stem, avx512, suffix)(__VA_ARGS__);                                 \
    result ISOBIT_JOIN_VARIANT(stem, neon, suffix)(__VA_ARGS__)

#if ISOBIT_IS_SCALAR && ISOBIT_WITH_SIMD && defined(__x86_64__)
#define KERNEL_IN(suffix, run, stem)                                                               \
    ((run)->isa == ISOBIT_ISA_AVX512 ? ISOBIT_JOIN_VARIANT(stem, avx512, suffix)                   \
     : (run)->isa == ISOBIT_ISA_AVX2 ? ISOBIT_JOIN_VARIANT(stem, avx2, suffix)                     \
                                     : ISOBIT_JOIN_VARIANT(stem, scalar, suffix))
#elif ISOBIT_IS_SCALAR && ISOBIT_WITH_SIMD && defined(__aarch64__)
#define KERNEL_IN(suffix, run, stem)                                                               \
    ((run)->isa == ISOBIT_ISA_NEON ? ISOBIT_JOIN_VARIANT(stem, neon, suffix)                       \
                                   : ISOBIT_JOIN_VARIANT(stem, scalar, suffix))
#else
#define KERNEL_IN(suffix, run, stem)                                                               \
    ((void)(run), ISOBIT_EXPAND_VARIANT(stem, ISOBIT_VECTOR, suffix))
#endif

#if ISOBIT_IS_SCALAR
#define OWN_ISA ISOBIT_ISA_SCALAR
#elif defined(__AVX512F__)
#define OWN_ISA ISOBIT_ISA_AVX512
#elif defined(__AVX2__)
#define OWN_ISA ISOBIT_ISA_AVX2
#else
#define OWN_ISA ISOBIT_ISA_NEON
#endif

#endif
