#include "backends/accelerate/accelerate.h"

#if ISOBIT_WITH_ACCELERATE
#define IF_COMPILED(function) function
#else
#define IF_COMPILED(function) NULL
#endif

#define KERNEL(FORMULA, ...)                                                                       \
    {.formula = ISOBIT_FORMULA_##FORMULA,                                                          \
     .precisions = ISOBIT_BOTH_PRECISIONS,                                                         \
     .isa = ISOBIT_ISA_AUTO,                                                                       \
     .fidelity = ISOBIT_FIDELITY_ENVELOPE,                                                         \
     .evidence = ISOBIT_EVIDENCE_COMPILED,                                                         \
     __VA_ARGS__},
#define MAP(FORMULA)                                                                               \
    KERNEL(FORMULA, .run = IF_COMPILED(isobit_accelerate_map),                                     \
           .refuses = IF_COMPILED(isobit_accelerate_refuses_map))

static const isobit_kernel kernels[] = {
    KERNEL(GEMM, .run = IF_COMPILED(isobit_accelerate_gemm),
           .refuses = IF_COMPILED(isobit_accelerate_refuses_gemm)) VFORCE_MAPS(MAP)};

const isobit_backend_entry isobit_accelerate_backend = {
    .id = ISOBIT_BACKEND_ACCELERATE,
    .name = "accelerate",
    .summary = "Apple's Accelerate: its CBLAS for products, and vForce for maps",
    .claim = "Never run on Apple hardware: compiled for macOS, and tested against a stand-in "
             "library. It passes a known-answer check before it serves.",
    .needs = "macOS",
    .dispatch = ISOBIT_DISPATCH_OFFERED,
    .compiled = ISOBIT_WITH_ACCELERATE,
    .system = "macos",
    .kernels = kernels,
    .kernel_count = ISOBIT_COUNT(kernels),
    .set_up = IF_COMPILED(isobit_accelerate_set_up),
};
