/* Vectors of 32-bit words, each holding four codes of one row of W. Shift and mask them with the
 * operators. Each instruction set provides:
 *
 *   - vlookup(table, codes): for each byte, one of the table's 16
 *   - vload_u8: LANES bytes, widened */
#ifndef ISOBIT_SIMD_LINEAR_WORDS_H
#define ISOBIT_SIMD_LINEAR_WORDS_H

#include <string.h>

#include "numerics/vector/half.h"

typedef uint32_t vword __attribute__((vector_size(sizeof(vec))));
typedef int32_t vint __attribute__((vector_size(sizeof(vec))));

#define BYTES_OF(byte) (0x01010101U * (byte))

INLINE vword vload_words(const void *p) { return (vword)vload(p); }
INLINE vec vfloat(vword v) { return __builtin_convertvector((vint)v, vec); }

INLINE vword vsplat_word(const void *p) {
    uint32_t word = 0;
    memcpy(&word, p, sizeof word);
    return (vword){0} + word;
}

#if defined(__AVX512F__)
#define INTEGER(name) _mm512_##name
typedef __m512i vnative;
INLINE vword vlookup(const void *table, vword codes) {
    return (vword)_mm512_shuffle_epi8(_mm512_broadcast_i32x4(_mm_loadu_si128(table)),
                                      (vnative)codes);
}
INLINE vword vload_u8(const void *p) { return (vword)_mm512_cvtepu8_epi32(_mm_loadu_si128(p)); }
#elif defined(__AVX2__)
#define INTEGER(name) _mm256_##name
typedef __m256i vnative;
INLINE vword vlookup(const void *table, vword codes) {
    return (vword)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128(table)),
                                      (vnative)codes);
}
INLINE vword vload_u8(const void *p) { return (vword)_mm256_cvtepu8_epi32(_mm_loadu_si64(p)); }
#else
INLINE vword vlookup(const void *table, vword codes) {
    return (vword)vqtbl1q_u8(vld1q_u8(table), (uint8x16_t)codes);
}
INLINE vword vload_u8(const void *p) {
    return (vword)vmovl_u16(vget_low_u16(vmovl_u8(vget_low_u8((uint8x16_t)vsplat_word(p)))));
}
#endif

#endif
