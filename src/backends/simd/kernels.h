/* The simd backend's kernels. Those of other architectures are declared but never defined. */
#ifndef ISOBIT_SIMD_KERNELS_H
#define ISOBIT_SIMD_KERNELS_H

#include "runtime/registry.h"

#define DECLARE_SIMD_KERNELS(name)                                                                 \
    isobit_kernel_fn isobit_simd_##name##_avx512, isobit_simd_##name##_avx2,                       \
        isobit_simd_##name##_neon

DECLARE_SIMD_KERNELS(gemm);
isobit_kernel_fn isobit_simd_gemm_avx;
DECLARE_SIMD_KERNELS(linear);
DECLARE_SIMD_KERNELS(map);
DECLARE_SIMD_KERNELS(reduce);
DECLARE_SIMD_KERNELS(window_product);
DECLARE_SIMD_KERNELS(window_reduce);
DECLARE_SIMD_KERNELS(batch_norm);
DECLARE_SIMD_KERNELS(distances);
DECLARE_SIMD_KERNELS(edges);
DECLARE_SIMD_KERNELS(h0);
DECLARE_SIMD_KERNELS(rips);
isobit_kernel_fn isobit_simd_rips_scalar;
DECLARE_SIMD_KERNELS(maxwell_tm);
DECLARE_SIMD_KERNELS(maxwell_3d);

/* In a file that is compiled for each precision, defines the kernel of its instruction set once.
 * It passes the call to VARIANT(isobit_simd_NAME); `type` is the call's, and has a `precision`. */
#define DEFINE_SIMD_KERNEL(name, type) DEFINE_KERNEL_FOR(isobit_simd_##name, type, ISOBIT_VECTOR)
#define DEFINE_KERNEL_FOR(stem, type, isa) DEFINE_KERNEL_EXPANDED(stem, type, isa)
#define DEFINE_KERNEL_EXPANDED(stem, type, isa) ISOBIT_DEFINE_TYPED_KERNEL(stem##_##isa, type)

#endif
