/* The digest of weights and logits, which users store and compare: it must never change. It reads
 * at the speed of a cache, unlike runtime/digest.h, and guards against accidents, not attackers. */
#ifndef ISOBIT_MODEL_DIGEST_H
#define ISOBIT_MODEL_DIGEST_H

#include <stdint.h>
#include <string.h>

#include "numerics/unroll.h"

#define GOLDEN_GAMMA UINT64_C(0x9E3779B97F4A7C15)

/* Output `index` of SplitMix64 from a state. Either argument alone maps one to one. */
static inline uint64_t isobit_mix(uint64_t state, uint64_t index) {
    uint64_t z = state + (index + 1) * GOLDEN_GAMMA;
    z = (z ^ z >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    z = (z ^ z >> 27) * UINT64_C(0x94D049BB133111EB);
    return z ^ z >> 31;
}

enum { DIGEST_LANES = 8, DIGEST_STRIPE = 8 * DIGEST_LANES };

INLINE void isobit_digest_stripe(uint64_t lanes[DIGEST_LANES], const uint8_t *stripe) {
    UNROLL(i, DIGEST_LANES) {
        uint64_t word = 0;
        memcpy(&word, stripe + 8 * i, sizeof word);
        lanes[i] = (lanes[i] ^ word) * GOLDEN_GAMMA;
        lanes[i] ^= lanes[i] >> 29;
    }
}

static inline uint64_t isobit_extend_digest(uint64_t digest, const void *data, int64_t bytes) {
    uint64_t lanes[DIGEST_LANES] = {1, 2, 3, 4, 5, 6, 7, 8};
    uint8_t padded[DIGEST_STRIPE] = {0};
    int64_t whole = bytes - bytes % DIGEST_STRIPE;
    for (int64_t at = 0; at < whole; at += DIGEST_STRIPE)
        isobit_digest_stripe(lanes, (const uint8_t *)data + at);
    memcpy(padded, (const uint8_t *)data + whole, (size_t)(bytes - whole));
    isobit_digest_stripe(lanes, padded);
    UNROLL(i, DIGEST_LANES) {
        digest = isobit_mix(digest, lanes[i]);
    }
    return isobit_mix(digest, (uint64_t)bytes);
}

#endif
