#include "backends/blas/cblas.h"
#include "backends/rows.h"

#define IS_COMPILED ISOBIT_WITH_BLAS

static const isobit_kernel kernels[] = {
    ROW(GEMM, ISOBIT_REAL_TYPES, AUTO, ENVELOPE, HARDWARE, IF_COMPILED(isobit_blas_gemm),
        .refuses = IF_COMPILED(isobit_blas_refuses)),
};

const isobit_backend_entry isobit_blas_backend = {
    .id = ISOBIT_BACKEND_BLAS,
    .name = "blas",
    .summary = "the system's CBLAS: OpenBLAS, MKL, BLIS, or the one in ISOBIT_BLAS_LIBRARY",
    .claim = "Verified and timed with OpenBLAS on x86-64. Any library passes a known-answer check "
             "before it serves.",
    .needs = "A CBLAS library",
    .dispatch = ISOBIT_DISPATCH_OFFERED,
    .compiled = IS_COMPILED,
    .kernels = kernels,
    .kernel_count = ISOBIT_COUNT(kernels),
    .set_up = IF_COMPILED(isobit_blas_set_up),
};
