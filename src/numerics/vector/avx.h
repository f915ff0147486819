/* 256-bit vectors, with FMA (AVX2) or without. Parts move in pieces, since masked stores are slow
 * on AMD, and masked loads are slow beside an unmapped page. */
#ifndef ISOBIT_NUMERICS_VECTOR_AVX_H
#define ISOBIT_NUMERICS_VECTOR_AVX_H

#include <immintrin.h>

#define LANES (256 / ISOBIT_REAL_BITS)
#define REGISTERS 16

#if ISOBIT_REAL_BITS == 32
typedef __m256 vec;
typedef __m128 chunk;
#define X86(name) _mm256_##name##_ps
#define SSE(name) _mm_##name##_ps

INLINE vec vjoin(chunk low, chunk high) { return _mm256_set_m128(high, low); }

INLINE chunk load_chunk_part(const real *p, int64_t count) {
    if (count == 4) return _mm_loadu_ps(p);
    if (count == 1) return _mm_load_ss(p);
    chunk pair = _mm_castsi128_ps(_mm_loadu_si64(p));
    return count == 2 ? pair : _mm_movelh_ps(pair, _mm_load_ss(p + 2));
}

INLINE void store_chunk_part(real *p, chunk v, int64_t count) {
    if (count == 4) {
        _mm_storeu_ps(p, v);
        return;
    }
    if (count & 2) _mm_storeu_si64(p, _mm_castps_si128(v));
    if (count & 1) _mm_store_ss(p + (count & 2), count & 2 ? _mm_movehl_ps(v, v) : v);
}
#else
typedef __m256d vec;
typedef __m128d chunk;
#define X86(name) _mm256_##name##_pd
#define SSE(name) _mm_##name##_pd

INLINE vec vjoin(chunk low, chunk high) { return _mm256_set_m128d(high, low); }

INLINE chunk load_chunk_part(const real *p, int64_t count) {
    return count == 2 ? _mm_loadu_pd(p) : _mm_load_sd(p);
}

INLINE void store_chunk_part(real *p, chunk v, int64_t count) {
    if (count == 2)
        _mm_storeu_pd(p, v);
    else
        _mm_store_sd(p, v);
}
#endif

#include "numerics/vector/x86.h"

INLINE vec vload_part(const real *p, int64_t count) {
    if (count <= CHUNK) return vjoin(load_chunk_part(p, count), SSE(setzero)());
    return vjoin(SSE(loadu)(p), load_chunk_part(p + CHUNK, count - CHUNK));
}

INLINE void vstore_part(real *p, vec v, int64_t count) {
    store_chunk_part(p, X86(extractf128)(v, 0), count < CHUNK ? count : CHUNK);
    if (count > CHUNK) store_chunk_part(p + CHUNK, X86(extractf128)(v, 1), count - CHUNK);
}

INLINE vec vcanonical(vec v) {
    return X86(blendv)(v, vsplat(REAL_NAN), X86(cmp)(v, v, _CMP_UNORD_Q));
}

INLINE vec vload_chunks(const real *const from[], int64_t at) {
    return vjoin(SSE(loadu)(from[0] + at), SSE(loadu)(from[1] + at));
}

INLINE vec low_chunks(vec a, vec b) { return X86(permute2f128)(a, b, 0x20); }
INLINE vec high_chunks(vec a, vec b) { return X86(permute2f128)(a, b, 0x31); }

INLINE vec veven(vec a, vec b) {
    return X86(shuffle)(low_chunks(a, b), high_chunks(a, b), BY_PRECISION(0x88, 0));
}

INLINE vec vodd(vec a, vec b) {
    return X86(shuffle)(low_chunks(a, b), high_chunks(a, b), BY_PRECISION(0xDD, 0xF));
}

INLINE vec vzip_low(vec a, vec b) { return low_chunks(X86(unpacklo)(a, b), X86(unpackhi)(a, b)); }
INLINE vec vzip_high(vec a, vec b) { return high_chunks(X86(unpacklo)(a, b), X86(unpackhi)(a, b)); }

#endif
