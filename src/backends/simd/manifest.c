#include "backends/simd/gemm/gemm.h"
#include "runtime/registry.h"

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

static const isobit_kernel kernels[] = {
    {ISOBIT_FORMULA_GEMM, ISOBIT_BOTH_PRECISIONS, ISOBIT_ISA_AVX512, ISOBIT_FIDELITY_IDENTICAL,
     ISOBIT_EVIDENCE_EMULATED, ON_X86(isobit_simd_gemm_avx512), NULL},
    {ISOBIT_FORMULA_GEMM, ISOBIT_BOTH_PRECISIONS, ISOBIT_ISA_AVX2, ISOBIT_FIDELITY_IDENTICAL,
     ISOBIT_EVIDENCE_HARDWARE, ON_X86(isobit_simd_gemm_avx2), NULL},
    {ISOBIT_FORMULA_GEMM, ISOBIT_BOTH_PRECISIONS, ISOBIT_ISA_AVX, ISOBIT_FIDELITY_ENVELOPE,
     ISOBIT_EVIDENCE_HARDWARE, ON_X86(isobit_simd_gemm_avx), NULL},
    {ISOBIT_FORMULA_GEMM, ISOBIT_BOTH_PRECISIONS, ISOBIT_ISA_NEON, ISOBIT_FIDELITY_IDENTICAL,
     ISOBIT_EVIDENCE_EMULATED, ON_ARM(isobit_simd_gemm_neon), NULL},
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
