/* The formulas of tensor.h, as rows that runtime/formula_row.h describes. One text is both the
 * reference, on single numbers, and the simd kernel. */
#ifndef ISOBIT_TENSOR_FORMULAS_H
#define ISOBIT_TENSOR_FORMULAS_H

#include "runtime/formula_row.h"

/* clang-format off */
#define ISOBIT_TENSOR_FORMULAS(X) \
    X(EXPRESSION, expression, OWN, ISOBIT_REAL_TYPES, 1, "N", \
      isobit_run_expression, isobit_run_expression) \
    X(MASKED_ATTENTION, masked_attention, OWN, ISOBIT_REAL_TYPES, 4, "HEADS QUERIES KEYS WIDTH", \
      isobit_run_masked_attention, isobit_run_masked_attention) \
    X(WINDOW_ARGMAX, window_argmax, OWN, ISOBIT_REAL_TYPES, 2, "RESULTS WINDOW", \
      isobit_run_window_argmax, isobit_run_window_argmax) \
    X(RESAMPLE, resample, OWN, ISOBIT_REAL_TYPES, 2, "RESULTS TAPS", \
      isobit_run_resample, isobit_run_resample)
/* clang-format on */

ISOBIT_TENSOR_FORMULAS(ISOBIT_DECLARE_REFERENCE)

#endif
