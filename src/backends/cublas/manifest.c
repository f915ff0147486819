#include "backends/cublas/cublas.h"
#include "backends/cuda/kernels.h"
#include "backends/rows.h"

#define IS_COMPILED ISOBIT_WITH_CUBLAS

static const isobit_kernel kernels[] = {
    ROW(GEMM, ISOBIT_REAL_TYPES, AUTO, ENVELOPE, COMPILED, IF_COMPILED(isobit_cublas_gemm),
        .refuses = IF_COMPILED(isobit_cublas_refuses), .pays = IF_COMPILED(isobit_cuda_gemm_pays)),
};

static const isobit_gpu_entry gpu = {
    .variable = "ISOBIT_CUDA",
    .setting = offsetof(isobit_settings, cuda),
    .reads_buffers = true,
    .identity = IF_COMPILED(isobit_cublas_identity),
};

const isobit_backend_entry isobit_cublas_backend = {
    .id = ISOBIT_BACKEND_CUBLAS,
    .name = "cublas",
    .summary = "NVIDIA's cuBLAS, with TF32 off",
    .claim =
        "Its calls match NVIDIA's headers, and are tested against a stand-in. cuBLAS itself has "
        "not run them.",
    .needs = "What cuda needs, and cuBLAS",
    .verification = "isobit verify --record",
    .dispatch = ISOBIT_DISPATCH_OFFERED,
    .compiled = IS_COMPILED,
    .system = "linux",
    .gpu = &gpu,
    .kernels = kernels,
    .kernel_count = ISOBIT_COUNT(kernels),
    .set_up = IF_COMPILED(isobit_cublas_set_up),
};
