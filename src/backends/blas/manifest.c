#include "backends/blas/cblas.h"

#if ISOBIT_WITH_BLAS
#define IF_COMPILED(function) function
#else
#define IF_COMPILED(function) NULL
#endif

static const isobit_kernel kernels[] = {
    {ISOBIT_FORMULA_GEMM, ISOBIT_BOTH_PRECISIONS, ISOBIT_ISA_AUTO, ISOBIT_FIDELITY_ENVELOPE,
     ISOBIT_EVIDENCE_HARDWARE, IF_COMPILED(isobit_blas_gemm), IF_COMPILED(isobit_blas_refuses),
     NULL},
};

const isobit_backend_entry isobit_blas_backend = {
    .id = ISOBIT_BACKEND_BLAS,
    .name = "blas",
    .summary = "the system's CBLAS: OpenBLAS, MKL, BLIS, or the one in ISOBIT_BLAS_LIBRARY",
    .claim = "Verified and timed with OpenBLAS on x86-64. Any library passes a known-answer check "
             "before it serves.",
    .needs = "A CBLAS library",
    .dispatch = ISOBIT_DISPATCH_OFFERED,
    .compiled = ISOBIT_WITH_BLAS,
    .kernels = kernels,
    .kernel_count = ISOBIT_COUNT(kernels),
    .set_up = IF_COMPILED(isobit_blas_set_up),
};
