#include "backends/accelerate/accelerate.h"
#include "backends/rows.h"

#define IS_COMPILED ISOBIT_WITH_ACCELERATE

#define KERNEL(formula, name)                                                                      \
    ROW(formula, ISOBIT_REAL_TYPES, AUTO, ENVELOPE, COMPILED,                                      \
        IF_COMPILED(isobit_accelerate_##name),                                                     \
        .refuses = IF_COMPILED(isobit_accelerate_refuses_##name))
#define MAP(formula, ...) KERNEL(formula, map),

static const isobit_kernel kernels[] = {KERNEL(GEMM, gemm), VFORCE_MAPS(MAP)};

const isobit_backend_entry isobit_accelerate_backend = {
    .id = ISOBIT_BACKEND_ACCELERATE,
    .name = "accelerate",
    .summary = "Apple's Accelerate: its CBLAS for products, and vForce for maps",
    .claim = "Never run on Apple hardware: compiled for macOS, and tested against a stand-in "
             "library. It passes a known-answer check before it serves.",
    .needs = "macOS",
    .dispatch = ISOBIT_DISPATCH_OFFERED,
    .compiled = IS_COMPILED,
    .system = "macos",
    .kernels = kernels,
    .kernel_count = ISOBIT_COUNT(kernels),
    .set_up = IF_COMPILED(isobit_accelerate_set_up),
};
