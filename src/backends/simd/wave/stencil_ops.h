/* The operations that stencils need beyond the vector layer:
 *
 *   - vfms(a, b, c): c - a b, rounded once
 *   - vbehind(before, v): the last lane of `before`, then all but the last of v
 *   - vload_near(aligned, cells): the vector at most two cells either side of an aligned one */
#ifndef ISOBIT_SIMD_WAVE_STENCIL_OPS_H
#define ISOBIT_SIMD_WAVE_STENCIL_OPS_H

#include "numerics/vector/vector.h"

#if defined(__AVX512F__)

INLINE vec vfms(vec a, vec b, vec c) { return X86(fnmadd)(a, b, c); }

INLINE vec vbehind(vec before, vec v) {
    return (vec)_mm512_alignr_epi32((__m512i)v, (__m512i)before, 16 - sizeof(real) / 4);
}

#define JOIN(low, high, lanes)                                                                     \
    (vec) _mm512_alignr_epi32((__m512i)(high), (__m512i)(low), (lanes) * sizeof(real) / 4)

/* Every unaligned load would cross a cache line. */
INLINE vec vload_near(const real *aligned, int64_t cells) {
    vec v = vload(aligned);
    if (cells == 0) return v;
    vec other = vload(aligned + (cells < 0 ? -LANES : LANES));
    if (cells < 0) return cells == -1 ? JOIN(other, v, LANES - 1) : JOIN(other, v, LANES - 2);
    return cells == 1 ? JOIN(v, other, 1) : JOIN(v, other, 2);
}

#elif defined(__AVX2__)

INLINE vec vfms(vec a, vec b, vec c) { return X86(fnmadd)(a, b, c); }

INLINE vec vbehind(vec before, vec v) {
    __m256i middle = _mm256_permute2x128_si256((__m256i)before, (__m256i)v, 0x21);
    return (vec)_mm256_alignr_epi8((__m256i)v, middle, 16 - sizeof(real));
}

#else

INLINE vec vfms(vec a, vec b, vec c) { return TYPED(vfmsq)(c, a, b); }
INLINE vec vbehind(vec before, vec v) { return TYPED(vextq)(before, v, LANES - 1); }

#endif

#ifndef __AVX512F__
INLINE vec vload_near(const real *aligned, int64_t cells) { return vload(aligned + cells); }
#endif

#endif
