/* Vectors as their bits, and what else maps/functions.h needs beyond vector.h. */
#ifndef ISOBIT_SIMD_VECTOR_BITS_H
#define ISOBIT_SIMD_VECTOR_BITS_H

#include <stdbool.h>

#include "backends/simd/vector/vector.h"

#define LANE(v, i) (v)[i]

typedef real_bits vraw __attribute__((vector_size(sizeof(vec))));

INLINE vraw raw_of(vec v) { return (vraw)v; }
INLINE vec real_of(vraw raw) { return (vec)raw; }

INLINE bool vall(vmask where) {
#if defined(__AVX512F__)
    return _mm512_movepi32_mask((__m512i)where) == 0xFFFF;
#elif defined(__AVX__)
    return X86(movemask)((vec)where) == (1 << LANES) - 1;
#else
    return vminvq_u32((uint32x4_t)where) != 0;
#endif
}

#endif
