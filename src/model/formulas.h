/* The formula of a model's forward pass, as a row that runtime/formula_row.h describes. It is a
 * composite: its kernels differ only in the kernels that they call. */
#ifndef ISOBIT_MODEL_FORMULAS_H
#define ISOBIT_MODEL_FORMULAS_H

#include "runtime/formula_row.h"

/* clang-format off */
#define ISOBIT_MODEL_FORMULAS(X) \
    X(MODEL, model, OWN, ISOBIT_F32_ONLY, 3, "TOKENS LAYERS WIDTH", isobit_reference_model, isobit_simd_model)
/* clang-format on */

ISOBIT_MODEL_FORMULAS(ISOBIT_DECLARE_REFERENCE)

/* What each kernel calls. */
isobit_status isobit_run_model(const void *call, isobit_context *context, int64_t threads);

#endif
