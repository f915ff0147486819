#include "backends/reference/kernels.h"

#define ROW(formula, precisions, kernel)                                                           \
    {                                                                                              \
        ISOBIT_FORMULA_##formula, precisions, ISOBIT_ISA_SCALAR, ISOBIT_FIDELITY_IDENTICAL,        \
            ISOBIT_EVIDENCE_HARDWARE, kernel, NULL                                                 \
    }

static const isobit_kernel kernels[] = {
    ROW(GEMM, ISOBIT_BOTH_PRECISIONS, isobit_reference_gemm),
    ROW(LINEAR, ISOBIT_BIT(ISOBIT_F32), isobit_reference_linear),
    ROW(EXP, ISOBIT_BOTH_PRECISIONS, isobit_reference_map),
    ROW(LOG, ISOBIT_BOTH_PRECISIONS, isobit_reference_map),
    ROW(LOG1P, ISOBIT_BOTH_PRECISIONS, isobit_reference_map),
    ROW(EXPM1, ISOBIT_BOTH_PRECISIONS, isobit_reference_map),
    ROW(SQRT, ISOBIT_BOTH_PRECISIONS, isobit_reference_map),
    ROW(TANH, ISOBIT_BOTH_PRECISIONS, isobit_reference_map),
    ROW(SIN, ISOBIT_BOTH_PRECISIONS, isobit_reference_map),
    ROW(COS, ISOBIT_BOTH_PRECISIONS, isobit_reference_map),
    ROW(ERF, ISOBIT_BOTH_PRECISIONS, isobit_reference_map),
    ROW(POW, ISOBIT_BOTH_PRECISIONS, isobit_reference_map),
    ROW(SUM, ISOBIT_BOTH_PRECISIONS, isobit_reference_reduce),
    ROW(MAX, ISOBIT_BOTH_PRECISIONS, isobit_reference_reduce),
    ROW(LOGSUMEXP, ISOBIT_BOTH_PRECISIONS, isobit_reference_reduce),
    ROW(SOFTMAX, ISOBIT_BOTH_PRECISIONS, isobit_reference_reduce),
    ROW(WINDOW_PRODUCT, ISOBIT_BOTH_PRECISIONS, isobit_reference_window_product),
    ROW(WINDOW_REDUCE, ISOBIT_BOTH_PRECISIONS, isobit_reference_window_reduce),
    ROW(BATCH_NORM, ISOBIT_BOTH_PRECISIONS, isobit_reference_batch_norm),
    ROW(GRAPH, ISOBIT_BOTH_PRECISIONS, isobit_reference_graph),
    ROW(DISTANCES, ISOBIT_BOTH_PRECISIONS, isobit_reference_distances),
    ROW(EDGES, ISOBIT_BOTH_PRECISIONS, isobit_reference_edges),
    ROW(H0, ISOBIT_BOTH_PRECISIONS, isobit_reference_h0),
    ROW(RIPS, ISOBIT_BOTH_PRECISIONS, isobit_reference_rips),
    ROW(MAXWELL_TM, ISOBIT_BOTH_PRECISIONS, isobit_reference_maxwell_tm),
    ROW(MAXWELL_3D, ISOBIT_BOTH_PRECISIONS, isobit_reference_maxwell_3d),
};

const isobit_backend_entry isobit_reference_backend = {
    .id = ISOBIT_BACKEND_REFERENCE,
    .name = "reference",
    .summary = "the definitions, in plain C on one thread",
    .claim = "Checked against exact arithmetic on x86-64 hardware, and under emulation on AArch64.",
    .dispatch = ISOBIT_DISPATCH_OFFERED,
    .compiled = true,
    .kernels = kernels,
    .kernel_count = ISOBIT_COUNT(kernels),
};
