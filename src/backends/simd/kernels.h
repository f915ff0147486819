/* The simd backend's kernels. Those of other architectures are declared but never defined. */
#ifndef ISOBIT_SIMD_KERNELS_H
#define ISOBIT_SIMD_KERNELS_H

#include "backends/formulas.h"

#define DECLARE_TUNED(MEMBER, name, FORM, TYPES, count, sizes, reference, simd)                    \
    ISOBIT_DECLARE_VARIANTS(isobit_kernel_fn, simd, avx512, TYPES)                                 \
    ISOBIT_DECLARE_VARIANTS(isobit_kernel_fn, simd, avx2, TYPES)                                   \
    ISOBIT_DECLARE_VARIANTS(isobit_kernel_fn, simd, neon, TYPES)
ISOBIT_TUNED_FORMULAS(DECLARE_TUNED)
#undef DECLARE_TUNED

ISOBIT_DECLARE_VARIANTS(isobit_kernel_fn, isobit_simd_gemm, avx, ISOBIT_REAL_TYPES)
ISOBIT_DECLARE_VARIANTS(isobit_kernel_fn, isobit_simd_rips, scalar, ISOBIT_REAL_TYPES)
ISOBIT_DECLARE_VARIANTS(isobit_kernel_fn, isobit_simd_nearest, scalar, ISOBIT_REAL_TYPES)
ISOBIT_DECLARE_VARIANTS(isobit_kernel_fn, isobit_simd_greedy, scalar, ISOBIT_REAL_TYPES)
ISOBIT_DECLARE_VARIANTS(isobit_kernel_fn, isobit_simd_cubical, scalar, ISOBIT_REAL_TYPES)
ISOBIT_DECLARE_VARIANTS(isobit_kernel_fn, isobit_simd_matching, scalar, ISOBIT_REAL_TYPES)

#endif
