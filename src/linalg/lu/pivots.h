/* What the kernels that search for pivots share. */
#ifndef ISOBIT_LINALG_LU_PIVOTS_H
#define ISOBIT_LINALG_LU_PIVOTS_H

#include "linalg/triangular/division.h"
#include "numerics/vector/bits.h"

/* Each element's taxicab_modulus, in all its lanes. */
INLINE vec vpivot_sizes(vec candidates) {
    vec sizes = vabs(candidates);
    if (PARTS == 2) sizes += vswap_pairs(sizes);
    return sizes;
}

/* The largest of such sizes among the first `count` elements, in all of their lanes. */
INLINE vec vlargest_size(vec sizes, int64_t count) {
    UNROLL(level, __builtin_ctz(PER_VECTOR)) {
        if (level > 1 && count <= 1 << level) break;
        vmask places = (vmask)vzero();
        vec others = sizes;
        UNROLL(i, LANES) {
            places[i] = (int)(i ^ PARTS << level);
            others[i] = sizes[i ^ PARTS << level];
        }
#ifndef __clang__ /* which finds the shuffle by itself */
        others = __builtin_shuffle(sizes, places);
#endif
        sizes = vgreater(sizes, others);
    }
    return sizes;
}

/* lane_bits of a == b. GCC would take the mask through a vector, which a search has to wait for. */
INLINE uint32_t equal_lanes(vec a, vec b) {
#if defined(__AVX512F__) && !ISOBIT_IS_SCALAR
    return COMPARE(a, b, _CMP_EQ_OQ);
#else
    return lane_bits(a == b);
#endif
}

/* Of lane_bits, those of the elements' first lanes. */
#define FIRST_PARTS (PARTS == 1 ? UINT32_MAX : UINT32_MAX / 3)

/* A zero pivot leaves its column as it is. */
INLINE divisor vpivot(const element *pivot) {
    if (__builtin_expect(*pivot == 0, false)) return vdivisor(1);
    return vdivisor(*pivot);
}

#endif
