/* Seeded weights, for the pinned cases and the tests. */
#ifndef ISOBIT_VERIFY_SEEDED_WEIGHTS_H
#define ISOBIT_VERIFY_SEEDED_WEIGHTS_H

#include "quant/kinds.h"

/* Random bytes for `values` weights, so with codes that no quantizer emits. A block is drawn again
 * until its values are finite and of moderate size. The bytes are part of the pinned digests. */
void seeded_weights(isobit_kind kind, uint64_t seed, int64_t values, uint8_t *blocks);

#endif
