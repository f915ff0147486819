#include "wave/values.h"

#include "numerics/real.h"
#include "wave/scheme.h"

void VARIANT(isobit_wave_round_values)(const double *values, int64_t count, void *rounded) {
    for (int64_t i = 0; i < count; i++) ((real *)rounded)[i] = (real)values[i];
}

void VARIANT(isobit_wave_rescale_values)(void *values, int64_t from, int64_t to, double factor) {
    real *all = values;
    for (int64_t i = from; i < to; i++) {
        real value = (real)(factor * all[i]);
        all[i] = (real)fabs(value) < TYPED(WAVE_TINY) ? 0 : value;
    }
}
