/* The formulas on quantized weights, as rows that runtime/formula_row.h describes. */
#ifndef ISOBIT_QUANT_FORMULAS_H
#define ISOBIT_QUANT_FORMULAS_H

#include "runtime/formula_row.h"

/* clang-format off */
#define ISOBIT_QUANT_FORMULAS(X) \
    X(LINEAR, linear, OWN, ISOBIT_F32_ONLY, 3, "M N K", isobit_reference_linear, isobit_simd_linear)
/* clang-format on */

ISOBIT_QUANT_FORMULAS(ISOBIT_DECLARE_REFERENCE)

#endif
