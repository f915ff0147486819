/* What the real and the complex small products share. */
#ifndef ISOBIT_SIMD_GEMM_SMALL_H
#define ISOBIT_SIMD_GEMM_SMALL_H

#include "backends/simd/gemm/tile.h"

/* Whether a tile of B, whose last vector has `last` reals, is copied first. A narrow one that many
 * strips read gains by that: in place, its rows straddle lines or crowd a few of L1's sets. */
INLINE bool small_packs_b(const isobit_product *p, int64_t last) {
    return p->b_strides.column != 1 ||
           (!READS_PARTS && (last != LANES || (PARTS * p->m >= 96 && p->k >= 32)));
}

#endif
