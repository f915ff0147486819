/* The loops over a grid's values that are too long for load_real and store_real. */
#ifndef ISOBIT_WAVE_VALUES_H
#define ISOBIT_WAVE_VALUES_H

#include "numerics/variant.h"
#include "wave/scheme.h"

typedef void wave_round_fn(const double *values, int64_t count, void *rounded);
ISOBIT_DECLARE_VARIANTS(wave_round_fn, isobit_wave_round_values, scalar, ISOBIT_REAL_TYPES)

/* The extremes of some values. NaN counts as infinity. */
typedef wave_range wave_extremes_fn(const void *values, int64_t count);
ISOBIT_DECLARE_VARIANTS(wave_extremes_fn, isobit_wave_find_extremes, scalar, ISOBIT_REAL_TYPES)

/* Multiplies values `from` to `to` in place, and flushes the products as a step does. */
typedef void wave_rescale_fn(void *values, int64_t from, int64_t to, double factor);
ISOBIT_DECLARE_VARIANTS(wave_rescale_fn, isobit_wave_rescale_values, scalar, ISOBIT_REAL_TYPES)

#endif
