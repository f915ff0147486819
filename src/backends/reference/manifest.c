#include "backends/formulas.h"
#include "backends/rows.h"

#define IS_COMPILED 1

#define DEFINITION(MEMBER, name, FORM, TYPES, count, sizes, reference, simd)                       \
    VARIANT_ROW(MEMBER, TYPES, SCALAR, scalar, IDENTICAL, HARDWARE, reference),

static const isobit_kernel kernels[] = {ISOBIT_ALL_FORMULAS(DEFINITION)};

const isobit_backend_entry isobit_reference_backend = {
    .id = ISOBIT_BACKEND_REFERENCE,
    .name = "reference",
    .summary = "the definitions, in plain C on one thread",
    .claim = "Checked against exact arithmetic on x86-64 hardware, and under emulation on AArch64.",
    .needs = "Nothing",
    .dispatch = ISOBIT_DISPATCH_OFFERED,
    .compiled = true,
    .reads_strides = true,
    .kernels = kernels,
    .kernel_count = ISOBIT_COUNT(kernels),
};
