#include "backends/simd/kernels.h"

#if ISOBIT_WITH_SIMD && defined(__x86_64__)
#define ON_X86(kernel) kernel
#else
#define ON_X86(kernel) NULL
#endif

#if ISOBIT_WITH_SIMD && defined(__aarch64__)
#define ON_ARM(kernel) kernel
#else
#define ON_ARM(kernel) NULL
#endif

#define ROW(formula, precisions, isa, fidelity, evidence, kernel)                                  \
    {                                                                                              \
        ISOBIT_FORMULA_##formula, precisions, ISOBIT_ISA_##isa, ISOBIT_FIDELITY_##fidelity,        \
            ISOBIT_EVIDENCE_##evidence, kernel, NULL                                               \
    }

#define ON_EACH_ISA(formula, precisions, name)                                                     \
    ROW(formula, precisions, AVX512, IDENTICAL, EMULATED, ON_X86(isobit_simd_##name##_avx512)),    \
        ROW(formula, precisions, AVX2, IDENTICAL, HARDWARE, ON_X86(isobit_simd_##name##_avx2)),    \
        ROW(formula, precisions, NEON, IDENTICAL, EMULATED, ON_ARM(isobit_simd_##name##_neon))

static const isobit_kernel kernels[] = {
    ON_EACH_ISA(GEMM, ISOBIT_BOTH_PRECISIONS, gemm),
    ROW(GEMM, ISOBIT_BOTH_PRECISIONS, AVX, ENVELOPE, HARDWARE, ON_X86(isobit_simd_gemm_avx)),
    ON_EACH_ISA(MAXWELL_TM, ISOBIT_BOTH_PRECISIONS, maxwell_tm),
    ON_EACH_ISA(MAXWELL_3D, ISOBIT_BOTH_PRECISIONS, maxwell_3d),
};

const isobit_backend_entry isobit_simd_backend = {
    .id = ISOBIT_BACKEND_SIMD,
    .name = "simd",
    .summary = "threaded kernels for AVX-512, AVX2, AVX and NEON",
    .claim = "AVX2 and AVX are verified and timed on AMD Zen 3. AVX-512 and NEON are verified "
             "under emulation, and not timed.",
    .dispatch = ISOBIT_DISPATCH_OFFERED,
    .compiled = ISOBIT_WITH_SIMD,
    .kernels = kernels,
    .kernel_count = ISOBIT_COUNT(kernels),
};
