/* The formulas on images, as rows that runtime/formula_row.h describes. */
#ifndef ISOBIT_WINDOW_FORMULAS_H
#define ISOBIT_WINDOW_FORMULAS_H

#include "runtime/formula_row.h"

/* clang-format off */
#define ISOBIT_WINDOW_FORMULAS(X) \
    X(WINDOW_PRODUCT, window_product, OWN, ISOBIT_REAL_TYPES, 4, "IMAGES OUTPUTS PIXELS TERMS", \
      isobit_reference_window_product, isobit_simd_window_product) \
    X(WINDOW_GRADIENT, window_gradient, OWN, ISOBIT_REAL_TYPES, 4, "IMAGES OUTPUTS PIXELS TERMS", \
      isobit_reference_window_gradient, isobit_simd_window_gradient) \
    X(WINDOW_REDUCE, window_reduce, OWN, ISOBIT_REAL_TYPES, 3, "PLANES PIXELS TAPS", \
      isobit_reference_window_reduce, isobit_simd_window_reduce) \
    X(BATCH_NORM, batch_norm, OWN, ISOBIT_REAL_TYPES, 3, "IMAGES CHANNELS PIXELS", \
      isobit_reference_batch_norm, isobit_simd_batch_norm)
/* clang-format on */

ISOBIT_WINDOW_FORMULAS(ISOBIT_DECLARE_REFERENCE)

#endif
