/* Looks up rows of a grid. Each instruction set provides:
 *
 *   - find_rows(rows, count, pairs): replaces each half of each word of two vectors, which is below
 *     `count`, by that row
 *   - vnegate_bytes(v, signs, bits): negates the bytes for which `signs` has the byte of `bits` */
#ifndef ISOBIT_SIMD_LINEAR_GRID_H
#define ISOBIT_SIMD_LINEAR_GRID_H

#include "backends/simd/linear/words.h"

#if defined(__AVX512F__)
/* Gathers are slower than permuting the whole table. Two masked permutations cover 128 rows, the
 * second taking its indices from where the first left them; the higher bits choose among those. */
INLINE void find_rows(const uint16_t *rows, int64_t count, vword pairs[2]) {
    enum { PART = 128, MOST_LEVELS = 5 };
    vnative waiting[MOST_LEVELS][2];
    __mmask32 upper[2];
    UNROLL(p, 2) {
        upper[p] = _mm512_test_epi16_mask((vnative)pairs[p], _mm512_set1_epi16(PART / 2));
    }
    UNROLL(part, count / PART) {
        vnative table[4];
        UNROLL(i, 4) {
            table[i] = (vnative)vload_words(rows + part * PART + i * PART / 4);
            PIN(table[i]);
        }
        int64_t levels = __builtin_ctzll(~(uint64_t)part);
        UNROLL(p, 2) {
            vnative found = (vnative)pairs[p];
            found = _mm512_mask2_permutex2var_epi16(table[0], found, ~upper[p], table[1]);
            found = _mm512_mask2_permutex2var_epi16(table[2], found, upper[p], table[3]);
            UNROLL(level, MOST_LEVELS - 1) {
                if (level >= levels) continue;
                vnative later =
                    _mm512_srai_epi16((vnative)((vhalves)pairs[p] << (int)(8 - level)), 15);
                found = _mm512_ternarylogic_epi32(found, later, waiting[level][p], 0xE2);
            }
            waiting[levels][p] = found;
        }
    }
    UNROLL(p, 2) {
        pairs[p] = (vword)waiting[__builtin_ctzll((uint64_t)count / PART)][p];
    }
}

INLINE vword vnegate_bytes(vword v, vword signs, uint32_t bits) {
    __mmask64 negative = _mm512_test_epi8_mask((vnative)signs, (vnative)((vword){0} + bits));
    return (vword)_mm512_mask_sub_epi8((vnative)v, negative, _mm512_setzero_si512(), (vnative)v);
}
#elif defined(__AVX2__)
/* Gathers are slow on AMD, and on Intel with its later microcode. */
INLINE void find_rows(const uint16_t *rows, int64_t count, vword pairs[2]) {
    (void)count;
    uint16_t indices[4][8];
    memcpy(indices, pairs, sizeof indices);
    __asm__("" : "+m"(indices)); /* loading an index is faster than extracting it */
    __m128i found[4];
    UNROLL(i, 4) {
        found[i] = _mm_loadu_si32(rows + indices[i][0]);
#define INSERT(j) found[i] = _mm_insert_epi16(found[i], (short)rows[indices[i][j]], j)
        INSERT(1), INSERT(2), INSERT(3), INSERT(4), INSERT(5), INSERT(6), INSERT(7);
#undef INSERT
    }
    UNROLL(p, 2) {
        pairs[p] = (vword)_mm256_set_m128i(found[2 * p + 1], found[2 * p]);
    }
}

/* Adding 127 to a lone bit makes a byte negative. */
INLINE vword vnegate_bytes(vword v, vword signs, uint32_t bits) {
    return (vword)_mm256_sign_epi8((vnative)v, (vnative)((signs & bits) + BYTES_OF(127)));
}
#else
INLINE void find_rows(const uint16_t *rows, int64_t count, vword pairs[2]) {
    (void)count;
    UNROLL(p, 2) {
        vhalves found = (vhalves)pairs[p];
        UNROLL(i, 2 * LANES) {
            found[i] = rows[((vhalves)pairs[p])[i]];
        }
        pairs[p] = (vword)found;
    }
}

INLINE vword vnegate_bytes(vword v, vword signs, uint32_t bits) {
    uint8x16_t negative = vtstq_u8((uint8x16_t)signs, (uint8x16_t)vdupq_n_u32(bits));
    return (vword)vbslq_s8(negative, vnegq_s8((int8x16_t)v), (int8x16_t)v);
}
#endif

#endif
