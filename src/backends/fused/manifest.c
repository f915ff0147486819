#include "backends/fused/fused.h"
#include "backends/rows.h"

#define IS_COMPILED ISOBIT_WITH_FUSED

/* The graph rows run a plan and its chains. The others say which heads can be elected. */
static const isobit_kernel kernels[] = {
    VARIANT_ROW(GRAPH, ISOBIT_REAL_TYPES, AVX512, avx512, IDENTICAL, HARDWARE, isobit_fused),
    VARIANT_ROW(GRAPH, ISOBIT_REAL_TYPES, AVX2, avx2, IDENTICAL, HARDWARE, isobit_fused),
    VARIANT_ROW(GRAPH, ISOBIT_REAL_TYPES, NEON, neon, IDENTICAL, EMULATED, isobit_fused),
    VARIANT_ROW(GRAPH, ISOBIT_REAL_TYPES, SCALAR, scalar, IDENTICAL, HARDWARE, isobit_fused),
    ROW(GEMM, ISOBIT_REAL_TYPES, AUTO, IDENTICAL, HARDWARE, NULL),
    ROW(WINDOW_PRODUCT, ISOBIT_REAL_TYPES, AUTO, IDENTICAL, HARDWARE, NULL),
    ROW(WINDOW_GRADIENT, ISOBIT_REAL_TYPES, AUTO, IDENTICAL, HARDWARE, NULL),
    ROW(WINDOW_REDUCE, ISOBIT_REAL_TYPES, AUTO, IDENTICAL, HARDWARE, NULL),
    ROW(BATCH_NORM, ISOBIT_REAL_TYPES, AUTO, IDENTICAL, HARDWARE, NULL),
};

const isobit_backend_entry isobit_fused_backend = {
    .id = ISOBIT_BACKEND_FUSED,
    .name = "fused",
    .summary = "groups of a plan's nodes, run as one step",
    .claim =
        "Plans give the interpreter's bits on Intel Ice Lake and AMD Zen 3 and 5, where they are "
        "timed, and under emulation with NEON.",
    .needs = "Nothing",
    .dispatch = ISOBIT_DISPATCH_ELECTED,
    .compiled = IS_COMPILED,
    .elector = IF_COMPILED(&isobit_fused_elector),
    .kernels = kernels,
    .kernel_count = ISOBIT_COUNT(kernels),
};
