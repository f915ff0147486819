#include "backends/reference/kernels.h"

#define ROW(formula, precisions, kernel)                                                           \
    {                                                                                              \
        ISOBIT_FORMULA_##formula, precisions, ISOBIT_ISA_SCALAR, ISOBIT_FIDELITY_IDENTICAL,        \
            ISOBIT_EVIDENCE_HARDWARE, kernel, NULL                                                 \
    }

static const isobit_kernel kernels[] = {
    ROW(GEMM, ISOBIT_BOTH_PRECISIONS, isobit_reference_gemm),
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
