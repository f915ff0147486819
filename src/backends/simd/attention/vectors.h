/* Steps on vectors that the kernels share. */
#ifndef ISOBIT_SIMD_ATTENTION_VECTORS_H
#define ISOBIT_SIMD_ATTENTION_VECTORS_H

#include "attention/functions.h"

/* Up to LANES elements. A stored NaN is canonical. */
INLINE vec load_some(const real *p, int64_t count) {
    return count >= LANES ? vload(p) : vload_part(p, count);
}

INLINE void store_some(real *p, vec v, int64_t count) {
    if (count >= LANES)
        vstore(p, vcanonical(v));
    else
        vstore_part(p, vcanonical(v), count);
}

/* The chains of attention/functions.h, held in vectors. */
#define CHAIN_VECTORS (CHAINS / LANES)

INLINE void store_chains(real chains[CHAINS], const vec sums[CHAIN_VECTORS]) {
    UNROLL(v, CHAIN_VECTORS) {
        vstore(chains + v * LANES, sums[v]);
    }
}

#endif
