#include "backends/reference/kernels.h"
#include "backends/rows.h"

#define DEFINITION(formula, precisions, kernel)                                                    \
    ROW(formula, precisions, SCALAR, IDENTICAL, HARDWARE, kernel)

static const isobit_kernel kernels[] = {
    DEFINITION(GEMM, ISOBIT_REAL_TYPES, isobit_reference_gemm),
    DEFINITION(LINEAR, ISOBIT_BIT(ISOBIT_F32), isobit_reference_linear),
    DEFINITION(EXP, ISOBIT_REAL_TYPES, isobit_reference_map),
    DEFINITION(LOG, ISOBIT_REAL_TYPES, isobit_reference_map),
    DEFINITION(LOG1P, ISOBIT_REAL_TYPES, isobit_reference_map),
    DEFINITION(EXPM1, ISOBIT_REAL_TYPES, isobit_reference_map),
    DEFINITION(SQRT, ISOBIT_REAL_TYPES, isobit_reference_map),
    DEFINITION(TANH, ISOBIT_REAL_TYPES, isobit_reference_map),
    DEFINITION(SIN, ISOBIT_REAL_TYPES, isobit_reference_map),
    DEFINITION(COS, ISOBIT_REAL_TYPES, isobit_reference_map),
    DEFINITION(ERF, ISOBIT_REAL_TYPES, isobit_reference_map),
    DEFINITION(POW, ISOBIT_REAL_TYPES, isobit_reference_map),
    DEFINITION(SUM, ISOBIT_REAL_TYPES, isobit_reference_reduce),
    DEFINITION(MAX, ISOBIT_REAL_TYPES, isobit_reference_reduce),
    DEFINITION(LOGSUMEXP, ISOBIT_REAL_TYPES, isobit_reference_reduce),
    DEFINITION(SOFTMAX, ISOBIT_REAL_TYPES, isobit_reference_reduce),
    DEFINITION(WINDOW_PRODUCT, ISOBIT_REAL_TYPES, isobit_reference_window_product),
    DEFINITION(WINDOW_REDUCE, ISOBIT_REAL_TYPES, isobit_reference_window_reduce),
    DEFINITION(BATCH_NORM, ISOBIT_REAL_TYPES, isobit_reference_batch_norm),
    DEFINITION(GRAPH, ISOBIT_REAL_TYPES, isobit_reference_graph),
    DEFINITION(DISTANCES, ISOBIT_REAL_TYPES, isobit_reference_distances),
    DEFINITION(EDGES, ISOBIT_REAL_TYPES, isobit_reference_edges),
    DEFINITION(H0, ISOBIT_REAL_TYPES, isobit_reference_h0),
    DEFINITION(RIPS, ISOBIT_REAL_TYPES, isobit_reference_rips),
    DEFINITION(MAXWELL_TM, ISOBIT_REAL_TYPES, isobit_reference_maxwell),
    DEFINITION(MAXWELL_3D, ISOBIT_REAL_TYPES, isobit_reference_maxwell),
};

const isobit_backend_entry isobit_reference_backend = {
    .id = ISOBIT_BACKEND_REFERENCE,
    .name = "reference",
    .summary = "the definitions, in plain C on one thread",
    .claim = "Checked against exact arithmetic on x86-64 hardware, and under emulation on AArch64.",
    .needs = "Nothing",
    .dispatch = ISOBIT_DISPATCH_OFFERED,
    .compiled = true,
    .kernels = kernels,
    .kernel_count = ISOBIT_COUNT(kernels),
};
