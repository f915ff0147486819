/* The loops over a grid's values that are too long for load_real and store_real. */
#ifndef ISOBIT_WAVE_VALUES_H
#define ISOBIT_WAVE_VALUES_H

#include "numerics/variant.h"

typedef void wave_round_fn(const double *values, int64_t count, void *rounded);
ISOBIT_DECLARE_VARIANTS(wave_round_fn, isobit_wave_round_values, scalar, ISOBIT_REAL_TYPES)

/* Multiplies values `from` to `to` in place, and flushes the products as a step does. */
typedef void wave_rescale_fn(void *values, int64_t from, int64_t to, double factor);
ISOBIT_DECLARE_VARIANTS(wave_rescale_fn, isobit_wave_rescale_values, scalar, ISOBIT_REAL_TYPES)

#endif
