/* Vectors and comparisons as their bits. */
#ifndef ISOBIT_NUMERICS_VECTOR_BITS_H
#define ISOBIT_NUMERICS_VECTOR_BITS_H

#include <stdbool.h>

#include "numerics/vector/vector.h"

#define LANE(v, i) (v)[i]

typedef real_bits vraw __attribute__((vector_size(sizeof(vec))));

INLINE vraw raw_of(vec v) { return (vraw)v; }
INLINE vec real_of(vraw raw) { return (vec)raw; }

/* A bit for each lane of a comparison. */
INLINE uint32_t lane_bits(vmask mask) {
#if ISOBIT_IS_SCALAR
    uint32_t bits = 0;
    for (int i = 0; i < LANES; i++) bits |= (uint32_t)(mask[i] & 1) << i;
    return bits;
#elif defined(__AVX512F__) && ISOBIT_REAL_BITS == 32
    return _mm512_movepi32_mask((__m512i)mask);
#elif defined(__AVX512F__)
    return _mm512_movepi64_mask((__m512i)mask);
#elif defined(__AVX__)
    return (uint32_t)X86(movemask)((vec)mask);
#elif ISOBIT_REAL_BITS == 32
    return vaddvq_u32((uint32x4_t)mask & (uint32x4_t){1, 2, 4, 8});
#else
    return (uint32_t)vaddvq_u64((uint64x2_t)mask & (uint64x2_t){1, 2});
#endif
}

INLINE bool vall(vmask where) { return lane_bits(where) == (1U << LANES) - 1; }

#endif
