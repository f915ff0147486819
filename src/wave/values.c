#include "wave/values.h"

#include "numerics/real.h"

void VARIANT(isobit_wave_round_values)(const double *values, int64_t count, void *rounded) {
    for (int64_t i = 0; i < count; i++) ((real *)rounded)[i] = (real)values[i];
}

/* Most blocks change neither extreme, and the test for that vectorizes. */
wave_range VARIANT(isobit_wave_find_extremes)(const void *values, int64_t count) {
    enum { BLOCK = 256 };
    const real *all = values;
    real low = INFINITY, high = -INFINITY;
    for (int64_t from = 0; from < count; from += BLOCK) {
        int64_t to = count - from < BLOCK ? count : from + BLOCK;
        int outside = 0;
        for (int64_t i = from; i < to; i++) outside |= (all[i] < low) | !(all[i] <= high);
        for (int64_t i = from; outside && i < to; i++) {
            if (all[i] < low) low = all[i];
            if (!(all[i] <= high)) high = isnan(all[i]) ? INFINITY : all[i];
        }
    }
    return (wave_range){low, high};
}

void VARIANT(isobit_wave_rescale_values)(void *values, int64_t from, int64_t to, double factor) {
    real *all = values;
    for (int64_t i = from; i < to; i++) {
        real value = (real)(factor * all[i]);
        all[i] = (real)fabs(value) < TYPED(WAVE_TINY) ? 0 : value;
    }
}
