/* The dense formulas, as rows that runtime/formula_row.h describes. */
#ifndef ISOBIT_DENSE_FORMULAS_H
#define ISOBIT_DENSE_FORMULAS_H

#include "runtime/formula_row.h"

/* clang-format off */
#define ISOBIT_DENSE_FORMULAS(X) \
    X(GEMM, gemm, OWN, ISOBIT_ALL_TYPES, 3, "M N K", isobit_reference_gemm, isobit_simd_gemm)
/* clang-format on */

ISOBIT_DENSE_FORMULAS(ISOBIT_DECLARE_REFERENCE)

#endif
