/* What manifests write their rows with. A manifest defines IS_COMPILED, as its ISOBIT_WITH_NAME. A
 * function that the build leaves out is then only declared, and its place holds NULL. */
#ifndef ISOBIT_BACKENDS_ROWS_H
#define ISOBIT_BACKENDS_ROWS_H

#include "numerics/variant.h"
#include "runtime/registry.h"

#define IF_COMPILED(function) (IS_COMPILED ? (function) : NULL)

/* Whether the build has an instruction set's variants. */
#if ISOBIT_WITH_SIMD && defined(__x86_64__)
enum { HAS_SCALAR = 1, HAS_AVX = 1, HAS_AVX2 = 1, HAS_AVX512 = 1, HAS_NEON = 0 };
#elif ISOBIT_WITH_SIMD && defined(__aarch64__)
enum { HAS_SCALAR = 1, HAS_AVX = 0, HAS_AVX2 = 0, HAS_AVX512 = 0, HAS_NEON = 1 };
#else
enum { HAS_SCALAR = 1, HAS_AVX = 0, HAS_AVX2 = 0, HAS_AVX512 = 0, HAS_NEON = 0 };
#endif

#define ROW_FIELDS(FORMULA, TYPES, ISA, FIDELITY, EVIDENCE)                                        \
    .formula = ISOBIT_FORMULA_##FORMULA, .precisions = ISOBIT_TYPE_SET(TYPES),                     \
    .isa = ISOBIT_ISA_##ISA, .fidelity = ISOBIT_FIDELITY_##FIDELITY,                               \
    .evidence = ISOBIT_EVIDENCE_##EVIDENCE

/* A kernel that is one function for all its TYPES. More fields, such as `.pays`, may follow it. */
#define ROW(FORMULA, TYPES, ISA, FIDELITY, EVIDENCE, kernel, ...)                                  \
    {                                                                                              \
        ROW_FIELDS(FORMULA, TYPES, ISA, FIDELITY, EVIDENCE),                                       \
            .run = (isobit_kernel_fn *const[ISOBIT_TYPE_SLOTS]){TYPES(SAME_KERNEL, kernel)},       \
            __VA_ARGS__                                                                            \
    }
#define SAME_KERNEL(TYPE, suffix, kernel) [TYPE] = (kernel),

/* A kernel that is compiled in variants. `isa` is ISA in lower case. */
#define VARIANT_ROW(FORMULA, TYPES, ISA, isa, FIDELITY, EVIDENCE, stem)                            \
    {                                                                                              \
        ROW_FIELDS(FORMULA, TYPES, ISA, FIDELITY, EVIDENCE),                                       \
            .run = (isobit_kernel_fn *const[ISOBIT_TYPE_SLOTS]) {                                  \
            TYPES(KERNEL_IF_BUILT, stem, isa, IS_COMPILED &&HAS_##ISA)                             \
        }                                                                                          \
    }
#define KERNEL_IF_BUILT(TYPE, suffix, stem, isa, built)                                            \
    [TYPE] = (built) ? stem##_##isa##_##suffix : NULL,

#endif
