#include "dense/product.h"
#include "runtime/registry.h"

static const isobit_kernel kernels[] = {
    {ISOBIT_FORMULA_GEMM, ISOBIT_BOTH_PRECISIONS, ISOBIT_ISA_SCALAR, ISOBIT_FIDELITY_IDENTICAL,
     ISOBIT_EVIDENCE_HARDWARE, isobit_reference_gemm, NULL},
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
