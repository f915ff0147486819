#include "backends/rows.h"
#include "backends/simd/kernels.h"

#define IS_COMPILED ISOBIT_WITH_SIMD

#define ON_EACH_ISA(formula, precisions, name)                                                     \
    ROW(formula, precisions, AVX512, IDENTICAL, HARDWARE, ON_X86(isobit_simd_##name##_avx512)),    \
        ROW(formula, precisions, AVX2, IDENTICAL, HARDWARE, ON_X86(isobit_simd_##name##_avx2)),    \
        ROW(formula, precisions, NEON, IDENTICAL, EMULATED, ON_ARM(isobit_simd_##name##_neon))

static const isobit_kernel kernels[] = {
    ON_EACH_ISA(GEMM, ISOBIT_BOTH_PRECISIONS, gemm),
    ROW(GEMM, ISOBIT_BOTH_PRECISIONS, AVX, ENVELOPE, HARDWARE, ON_X86(isobit_simd_gemm_avx)),
    ON_EACH_ISA(LINEAR, ISOBIT_BIT(ISOBIT_F32), linear),
    ON_EACH_ISA(EXP, ISOBIT_BOTH_PRECISIONS, map),
    ON_EACH_ISA(LOG, ISOBIT_BOTH_PRECISIONS, map),
    ON_EACH_ISA(LOG1P, ISOBIT_BOTH_PRECISIONS, map),
    ON_EACH_ISA(EXPM1, ISOBIT_BOTH_PRECISIONS, map),
    ON_EACH_ISA(SQRT, ISOBIT_BOTH_PRECISIONS, map),
    ON_EACH_ISA(TANH, ISOBIT_BOTH_PRECISIONS, map),
    ON_EACH_ISA(SIN, ISOBIT_BOTH_PRECISIONS, map),
    ON_EACH_ISA(COS, ISOBIT_BOTH_PRECISIONS, map),
    ON_EACH_ISA(ERF, ISOBIT_BOTH_PRECISIONS, map),
    ON_EACH_ISA(POW, ISOBIT_BOTH_PRECISIONS, map),
    ON_EACH_ISA(SUM, ISOBIT_BOTH_PRECISIONS, reduce),
    ON_EACH_ISA(MAX, ISOBIT_BOTH_PRECISIONS, reduce),
    ON_EACH_ISA(LOGSUMEXP, ISOBIT_BOTH_PRECISIONS, reduce),
    ON_EACH_ISA(SOFTMAX, ISOBIT_BOTH_PRECISIONS, reduce),
    ON_EACH_ISA(WINDOW_PRODUCT, ISOBIT_BOTH_PRECISIONS, window_product),
    ON_EACH_ISA(WINDOW_REDUCE, ISOBIT_BOTH_PRECISIONS, window_reduce),
    ON_EACH_ISA(BATCH_NORM, ISOBIT_BOTH_PRECISIONS, batch_norm),
    ON_EACH_ISA(DISTANCES, ISOBIT_BOTH_PRECISIONS, distances),
    ON_EACH_ISA(EDGES, ISOBIT_BOTH_PRECISIONS, edges),
    ON_EACH_ISA(H0, ISOBIT_BOTH_PRECISIONS, h0),
    ON_EACH_ISA(RIPS, ISOBIT_BOTH_PRECISIONS, rips),
    ROW(RIPS, ISOBIT_BOTH_PRECISIONS, SCALAR, IDENTICAL, HARDWARE,
        IF_COMPILED(isobit_simd_rips_scalar)),
    ON_EACH_ISA(MAXWELL_TM, ISOBIT_BOTH_PRECISIONS, maxwell_tm),
    ON_EACH_ISA(MAXWELL_3D, ISOBIT_BOTH_PRECISIONS, maxwell_3d),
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
