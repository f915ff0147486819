/* What manifests write their rows with. A kernel that the build leaves out becomes NULL. */
#ifndef ISOBIT_BACKENDS_ROWS_H
#define ISOBIT_BACKENDS_ROWS_H

#include "runtime/registry.h"

#if ISOBIT_WITH_SIMD && defined(__x86_64__)
#define ON_X86(kernel) kernel
#else
#define ON_X86(kernel) NULL
#endif

#if ISOBIT_WITH_SIMD && defined(__aarch64__)
#define ON_ARM(kernel) kernel
#else
#define ON_ARM(kernel) NULL
#endif

#define ROW(formula, precisions, isa, fidelity, evidence, kernel)                                  \
    {                                                                                              \
        ISOBIT_FORMULA_##formula, precisions, ISOBIT_ISA_##isa, ISOBIT_FIDELITY_##fidelity,        \
            ISOBIT_EVIDENCE_##evidence, kernel, NULL, NULL                                         \
    }

#endif
