/* What manifests write their rows with. A manifest defines IS_COMPILED, as its ISOBIT_WITH_NAME. A
 * function that the build leaves out is then only declared, and its place holds NULL. */
#ifndef ISOBIT_BACKENDS_ROWS_H
#define ISOBIT_BACKENDS_ROWS_H

#include "runtime/registry.h"

#define IF_COMPILED(function) (IS_COMPILED ? (function) : NULL)

#if ISOBIT_WITH_SIMD && defined(__x86_64__)
#define ON_X86 IF_COMPILED
#else
#define ON_X86(kernel) NULL
#endif

#if ISOBIT_WITH_SIMD && defined(__aarch64__)
#define ON_ARM IF_COMPILED
#else
#define ON_ARM(kernel) NULL
#endif

/* The kernel comes last, and `.refuses` and `.pays` may follow it. */
#define ROW(FORMULA, PRECISIONS, ISA, FIDELITY, EVIDENCE, ...)                                     \
    {                                                                                              \
        .formula = ISOBIT_FORMULA_##FORMULA, .precisions = (PRECISIONS), .isa = ISOBIT_ISA_##ISA,  \
        .fidelity = ISOBIT_FIDELITY_##FIDELITY, .evidence = ISOBIT_EVIDENCE_##EVIDENCE,            \
        .run = __VA_ARGS__                                                                         \
    }

#endif
