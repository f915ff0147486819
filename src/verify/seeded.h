/* Seeded numbers, for the cases and the tests. They are part of the pinned digests. */
#ifndef ISOBIT_VERIFY_SEEDED_H
#define ISOBIT_VERIFY_SEEDED_H

#include "numerics/elements.h"

/* Output number `index` of the SplitMix64 generator. */
uint64_t seeded_bits(uint64_t seed, int64_t index);

/* Fills an array with numbers in [low, low + span) that use every bit of the precision. `low` and
 * `span` are small integers or powers of two. */
void fill_seeded(isobit_precision precision, void *array, int64_t count, uint64_t seed, double low,
                 double span);

/* A power of two whose square is subnormal, with most of its digits left. */
double underflowing_scale(isobit_precision precision);

#endif
