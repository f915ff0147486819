/* A transformer's formulas, as rows that runtime/formula_row.h describes. */
#ifndef ISOBIT_ATTENTION_FORMULAS_H
#define ISOBIT_ATTENTION_FORMULAS_H

#include "runtime/formula_row.h"

/* clang-format off */
#define ISOBIT_ATTENTION_FORMULAS(X) \
    X(NORMALIZE, normalize, OWN, ISOBIT_F32_ONLY, 2, "ROWS COLUMNS", isobit_reference_normalize, isobit_simd_normalize) \
    X(ROTARY, rotary, OWN, ISOBIT_F32_ONLY, 2, "ROWS COLUMNS", isobit_reference_rotary, isobit_simd_rotary) \
    X(GLU, glu, OWN, ISOBIT_F32_ONLY, 2, "ROWS COLUMNS", isobit_reference_glu, isobit_simd_glu) \
    X(ATTENTION, attention, OWN, ISOBIT_F32_ONLY, 4, "SEQUENCES HEADS KV_HEADS SIZE", isobit_reference_attention, isobit_simd_attention)
/* clang-format on */

ISOBIT_ATTENTION_FORMULAS(ISOBIT_DECLARE_REFERENCE)

#endif
