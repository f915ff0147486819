#include "backends/metal/kernels.h"
#include "backends/rows.h"
#include "maps/maps.h"

#define IS_COMPILED ISOBIT_WITH_METAL

#define KERNEL(formula, isa, evidence, kernel, kind, own_gates)                                    \
    ROW(formula, ISOBIT_F32_ONLY, isa, ENVELOPE, evidence, IF_COMPILED(isobit_metal_##kernel),     \
        .refuses = IF_COMPILED(isobit_metal_refuses_##kind),                                       \
        .pays = IF_COMPILED(isobit_metal_##kind##_pays), .gates = (own_gates))
#define MAP(formula, ...) KERNEL(formula, AUTO, EMULATED, map, map, NULL),

static const isobit_kernel_gates nax_gates = {offsetof(isobit_settings, nax),
                                              IF_COMPILED(isobit_metal_nax_gates)};

/* clang-format off */
static const isobit_kernel kernels[] = {
    KERNEL(GEMM, NAX, COMPILED, gemm_nax, gemm, &nax_gates),
    KERNEL(GEMM, AUTO, EMULATED, gemm, gemm, NULL),
    ISOBIT_GPU_MAPS(MAP)
    KERNEL(POW, AUTO, EMULATED, map, map, NULL),
};
/* clang-format on */

static const isobit_gpu_entry gpu = {
    .variable = "ISOBIT_METAL",
    .setting = offsetof(isobit_settings, metal),
    .identity = IF_COMPILED(isobit_metal_identity),
    .describe = IF_COMPILED(isobit_metal_describe),
};

const isobit_backend_entry isobit_metal_backend = {
    .id = ISOBIT_BACKEND_METAL,
    .name = "metal",
    .summary = "f32 kernels for Apple GPUs, with a tier for their Neural Accelerators (NAX)",
    .claim =
        "Never run on Apple hardware, nor through Metal's compiler. The kernels' text runs on the "
        "host, within the envelope; NAX's is compiled as C++ against a stand-in for matmul2d.",
    .needs = "macOS, an Apple GPU from the M1 on, and a record or ISOBIT_METAL=on",
    .verification = "isobit verify --record",
    .dispatch = ISOBIT_DISPATCH_OFFERED,
    .compiled = IS_COMPILED,
    .system = "macos",
    .gpu = &gpu,
    .kernels = kernels,
    .kernel_count = ISOBIT_COUNT(kernels),
    .set_up = IF_COMPILED(isobit_metal_set_up),
};
