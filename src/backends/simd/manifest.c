#include "backends/rows.h"
#include "backends/simd/kernels.h"

#define IS_COMPILED ISOBIT_WITH_SIMD

#define ON_EACH_ISA(formula, precisions, name)                                                     \
    ROW(formula, precisions, AVX512, IDENTICAL, HARDWARE, ON_X86(isobit_simd_##name##_avx512)),    \
        ROW(formula, precisions, AVX2, IDENTICAL, HARDWARE, ON_X86(isobit_simd_##name##_avx2)),    \
        ROW(formula, precisions, NEON, IDENTICAL, EMULATED, ON_ARM(isobit_simd_##name##_neon))

static const isobit_kernel kernels[] = {
    ON_EACH_ISA(GEMM, ISOBIT_REAL_TYPES, gemm),
    ROW(GEMM, ISOBIT_REAL_TYPES, AVX, ENVELOPE, HARDWARE, ON_X86(isobit_simd_gemm_avx)),
    ON_EACH_ISA(LINEAR, ISOBIT_BIT(ISOBIT_F32), linear),
    ON_EACH_ISA(EXP, ISOBIT_REAL_TYPES, map),
    ON_EACH_ISA(LOG, ISOBIT_REAL_TYPES, map),
    ON_EACH_ISA(LOG1P, ISOBIT_REAL_TYPES, map),
    ON_EACH_ISA(EXPM1, ISOBIT_REAL_TYPES, map),
    ON_EACH_ISA(SQRT, ISOBIT_REAL_TYPES, map),
    ON_EACH_ISA(TANH, ISOBIT_REAL_TYPES, map),
    ON_EACH_ISA(SIN, ISOBIT_REAL_TYPES, map),
    ON_EACH_ISA(COS, ISOBIT_REAL_TYPES, map),
    ON_EACH_ISA(ERF, ISOBIT_REAL_TYPES, map),
    ON_EACH_ISA(POW, ISOBIT_REAL_TYPES, map),
    ON_EACH_ISA(SUM, ISOBIT_REAL_TYPES, reduce),
    ON_EACH_ISA(MAX, ISOBIT_REAL_TYPES, reduce),
    ON_EACH_ISA(LOGSUMEXP, ISOBIT_REAL_TYPES, reduce),
    ON_EACH_ISA(SOFTMAX, ISOBIT_REAL_TYPES, reduce),
    ON_EACH_ISA(WINDOW_PRODUCT, ISOBIT_REAL_TYPES, window_product),
    ON_EACH_ISA(WINDOW_REDUCE, ISOBIT_REAL_TYPES, window_reduce),
    ON_EACH_ISA(BATCH_NORM, ISOBIT_REAL_TYPES, batch_norm),
    ON_EACH_ISA(DISTANCES, ISOBIT_REAL_TYPES, distances),
    ON_EACH_ISA(EDGES, ISOBIT_REAL_TYPES, edges),
    ON_EACH_ISA(H0, ISOBIT_REAL_TYPES, h0),
    ON_EACH_ISA(RIPS, ISOBIT_REAL_TYPES, rips),
    ROW(RIPS, ISOBIT_REAL_TYPES, SCALAR, IDENTICAL, HARDWARE, IF_COMPILED(isobit_simd_rips_scalar)),
    ON_EACH_ISA(MAXWELL_TM, ISOBIT_REAL_TYPES, maxwell_tm),
    ON_EACH_ISA(MAXWELL_3D, ISOBIT_REAL_TYPES, maxwell_3d),
};

const isobit_backend_entry isobit_simd_backend = {
    .id = ISOBIT_BACKEND_SIMD,
    .name = "simd",
    .summary = "threaded kernels for AVX-512, AVX2, AVX and NEON",
    .claim = "AVX-512 with VNNI is verified and timed on Intel Ice Lake, and AVX2 and AVX on AMD "
             "Zen 3. NEON, and the quantized product without VNNI on AVX-512, are verified under "
             "emulation, and not timed.",
    .needs = "AVX2 with FMA, AVX-512 or NEON; or AVX, for envelope GEMM",
    .dispatch = ISOBIT_DISPATCH_OFFERED,
    .compiled = IS_COMPILED,
    .kernels = kernels,
    .kernel_count = ISOBIT_COUNT(kernels),
};
