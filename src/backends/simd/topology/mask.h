/* Turns a comparison of vectors into a bit for each lane. */
#ifndef ISOBIT_SIMD_TOPOLOGY_MASK_H
#define ISOBIT_SIMD_TOPOLOGY_MASK_H

#include "backends/simd/vector/vector.h"

INLINE uint32_t lane_bits(vmask mask) {
#if defined(__AVX512F__) && ISOBIT_REAL_BITS == 32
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

#endif
