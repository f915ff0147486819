/* The simd backend's kernels. Those of other architectures are declared but never defined. */
#ifndef ISOBIT_SIMD_KERNELS_H
#define ISOBIT_SIMD_KERNELS_H

#include "runtime/registry.h"

#define DECLARE_SIMD_KERNELS(name)                                                                 \
    isobit_kernel_fn isobit_simd_##name##_avx512, isobit_simd_##name##_avx2,                       \
        isobit_simd_##name##_neon

DECLARE_SIMD_KERNELS(gemm);
isobit_kernel_fn isobit_simd_gemm_avx;
DECLARE_SIMD_KERNELS(maxwell_tm);
DECLARE_SIMD_KERNELS(maxwell_3d);

#endif
