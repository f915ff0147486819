/* Vectors of 32-bit words, each holding four codes of one row of W. Shift and mask them with the
 * operators. Each instruction set provides:
 *
 *   - vtable(p): 16 bytes, as a table
 *   - vlookup(table, codes): for each byte, one of the table's 16
 *   - vload_u8: LANES bytes, widened */
#ifndef ISOBIT_SIMD_LINEAR_WORDS_H
#define ISOBIT_SIMD_LINEAR_WORDS_H

#include <string.h>

#include "numerics/vector/half.h"

typedef uint32_t vword __attribute__((vector_size(sizeof(vec))));
typedef int32_t vint __attribute__((vector_size(sizeof(vec))));
typedef uint16_t vhalves __attribute__((vector_size(sizeof(vec))));
typedef uint8_t vbytes __attribute__((vector_size(sizeof(vec))));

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
INLINE vword vtable(const void *p) { return (vword)_mm512_broadcast_i32x4(_mm_loadu_si128(p)); }
INLINE vword vlookup(vword table, vword codes) {
    return (vword)_mm512_shuffle_epi8((vnative)table, (vnative)codes);
}
INLINE vword vload_u8(const void *p) { return (vword)_mm512_cvtepu8_epi32(_mm_loadu_si128(p)); }
#elif defined(__AVX2__)
#define INTEGER(name) _mm256_##name
typedef __m256i vnative;
INLINE vword vtable(const void *p) {
    return (vword)_mm256_broadcastsi128_si256(_mm_loadu_si128(p));
}
INLINE vword vlookup(vword table, vword codes) {
    return (vword)_mm256_shuffle_epi8((vnative)table, (vnative)codes);
}
INLINE vword vload_u8(const void *p) { return (vword)_mm256_cvtepu8_epi32(_mm_loadu_si64(p)); }
#else
INLINE vword vtable(const void *p) { return (vword)vld1q_u8(p); }
INLINE vword vlookup(vword table, vword codes) {
    return (vword)vqtbl1q_u8((uint8x16_t)table, (uint8x16_t)codes);
}
INLINE vword vload_u8(const void *p) {
    return (vword)vmovl_u16(vget_low_u16(vmovl_u8(vget_low_u8((uint8x16_t)vsplat_word(p)))));
}
#endif

/* Byte i of each word becomes that one of its four which byte i of `picks` names. */
INLINE vword vpick_bytes(vword v, uint32_t picks) {
    vword firsts = {0};
    UNROLL(i, LANES) {
        firsts[i] = BYTES_OF((uint32_t)i % 4 * 4);
    }
    return vlookup(v, firsts + picks);
}

/* The bits of `mask` from a, and the others from b. */
INLINE vword vchoose(uint32_t mask, vword a, vword b) { return (a & mask) | (b & ~mask); }

/* The f16 in the low half of each word. */
INLINE vec vwiden_f16(vword v) {
    typedef uint16_t narrow __attribute__((vector_size(sizeof(vec) / 2)));
    narrow halves = __builtin_convertvector(v, narrow);
    return vload_f16(&halves);
}

#endif
