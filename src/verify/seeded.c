#include "verify/seeded.h"

#include <math.h>

uint64_t seeded_bits(uint64_t seed, int64_t index) {
    uint64_t z = seed + ((uint64_t)index + 1) * 0x9E3779B97F4A7C15U;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9U;
    z = (z ^ z >> 27) * 0x94D049BB133111EBU;
    return z ^ z >> 31;
}

void fill_seeded(isobit_precision precision, void *array, int64_t count, uint64_t seed, double low,
                 double span) {
    for (int64_t i = 0; i < count; i++)
        store_real(precision, array, i,
                   low + span * ((double)(seeded_bits(seed, i) >> 11) * 0x1p-53));
}

double underflowing_scale(isobit_precision precision) {
    return sqrt(isobit_type_of(precision)->smallest_normal) / 16;
}
