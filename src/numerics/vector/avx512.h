#ifndef ISOBIT_NUMERICS_VECTOR_AVX512_H
#define ISOBIT_NUMERICS_VECTOR_AVX512_H

#include <immintrin.h>

#define LANES (512 / ISOBIT_REAL_BITS)
#define REGISTERS 32

#if ISOBIT_REAL_BITS == 32
typedef __m512 vec;
typedef __mmask16 lane_mask;
#define X86(name) _mm512_##name##_ps
#define COMPARE _mm512_cmp_ps_mask
#define FIRST_CHUNK(p) _mm512_castps128_ps512(_mm_loadu_ps(p))
#define MERGE_CHUNK(v, index, p) _mm512_mask_broadcast_f32x4(v, 0xF << 4 * (index), _mm_loadu_ps(p))
#else
typedef __m512d vec;
typedef __mmask8 lane_mask;
#define X86(name) _mm512_##name##_pd
#define COMPARE _mm512_cmp_pd_mask
#define FIRST_CHUNK(p) _mm512_castpd128_pd512(_mm_loadu_pd(p))
#define MERGE_CHUNK(v, index, p) _mm512_mask_broadcast_f64x2(v, 0x3 << 2 * (index), _mm_loadu_pd(p))
#endif

#include "numerics/vector/x86.h"

INLINE lane_mask first_lanes(int64_t count) { return (lane_mask)((1U << count) - 1); }

INLINE vec vload_part(const real *p, int64_t count) {
    return X86(maskz_loadu)(first_lanes(count), p);
}

INLINE void vstore_part(real *p, vec v, int64_t count) {
    X86(mask_storeu)(p, first_lanes(count), v);
}

INLINE vec vcanonical(vec v) {
    return X86(mask_mov)(v, COMPARE(v, v, _CMP_UNORD_Q), vsplat(REAL_NAN));
}

INLINE vec vload_chunks(const real *const from[], int64_t at) {
    vec v = MERGE_CHUNK(FIRST_CHUNK(from[0] + at), 1, from[1] + at);
    v = MERGE_CHUNK(v, 2, from[2] + at);
    return MERGE_CHUNK(v, 3, from[3] + at);
}

/* Lane i is lane first + i / 2 * pair_step + i % 2 * step of a and then b. */
INLINE vec pick_lanes(vec a, vec b, int first, int step, int pair_step) {
    real_bits __attribute__((vector_size(64))) places = {0};
    UNROLL(i, LANES) {
        places[i] = (real_bits)(first + i / 2 * pair_step + i % 2 * step);
    }
    return X86(permutex2var)(a, (__m512i)places, b);
}

INLINE vec veven(vec a, vec b) { return pick_lanes(a, b, 0, 2, 4); }
INLINE vec vodd(vec a, vec b) { return pick_lanes(a, b, 1, 2, 4); }
INLINE vec vzip_low(vec a, vec b) { return pick_lanes(a, b, 0, LANES, 1); }
INLINE vec vzip_high(vec a, vec b) { return pick_lanes(a, b, LANES / 2, LANES, 1); }

#endif
