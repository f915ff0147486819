#include "backends/cuda/device.h"
#include "backends/cuda/kernels.h"
#include "backends/rows.h"
#include "maps/formulas.h"

#define IS_COMPILED ISOBIT_WITH_CUDA

#define KERNEL(formula, precisions, name)                                                          \
    ROW(formula, precisions, AUTO, IDENTICAL, EMULATED, IF_COMPILED(isobit_cuda_##name),           \
        .pays = IF_COMPILED(isobit_cuda_##name##_pays))
#define MAP(formula, ...) KERNEL(formula, ISOBIT_REAL_TYPES, map),

/* clang-format off */
static const isobit_kernel kernels[] = {
    KERNEL(GEMM, ISOBIT_REAL_TYPES, gemm),
    KERNEL(LINEAR, ISOBIT_F32_ONLY, linear),
    ISOBIT_GPU_MAPS(MAP)
    KERNEL(POW, ISOBIT_REAL_TYPES, map),
    KERNEL(DISTANCES, ISOBIT_REAL_TYPES, distances),
    KERNEL(EDGES, ISOBIT_REAL_TYPES, edges),
    KERNEL(MAXWELL_TM, ISOBIT_REAL_TYPES, maxwell),
    KERNEL(MAXWELL_3D, ISOBIT_REAL_TYPES, maxwell),
};
/* clang-format on */

static const isobit_gpu_entry gpu = {
    .variable = "ISOBIT_CUDA",
    .setting = offsetof(isobit_settings, cuda),
    .reads_buffers = true,
    .identity = IF_COMPILED(isobit_cuda_identity),
    .describe = IF_COMPILED(isobit_cuda_describe),
    .operate = IF_COMPILED(isobit_cuda_operate),
    .release = IF_COMPILED(isobit_cuda_release),
};

const isobit_backend_entry isobit_cuda_backend = {
    .id = ISOBIT_BACKEND_CUDA,
    .name = "cuda",
    .summary = "our kernels for NVIDIA GPUs, compiled by NVRTC at first use",
    .claim = "The kernels' own text gives the reference's bits on the host, and NVRTC compiles it. "
             "Nothing has run on a GPU, and nothing is timed.",
    .needs = "Linux, an NVIDIA GPU from sm_75 on, a driver and NVRTC for CUDA 12 or 13, and a "
             "record or ISOBIT_CUDA=on",
    .verification = "isobit verify --record",
    .dispatch = ISOBIT_DISPATCH_OFFERED,
    .compiled = IS_COMPILED,
    .system = "linux",
    .gpu = &gpu,
    .kernels = kernels,
    .kernel_count = ISOBIT_COUNT(kernels),
    .set_up = IF_COMPILED(isobit_cuda_set_up),
};
