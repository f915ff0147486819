/* Blocks with one scale, first, and for the _1 kinds an offset after it. */
#include "backends/simd/linear/unpack.h"

INLINE void unpack_nibbles(blocks b, int64_t field, int64_t segment, unpacked *w) {
    w->scale[0] = f16_at(b, 0);
    EACH_WORD(j, i, segment) w->codes[j] = vdealt(b, field, 4, 16, i, 0);
}

/* The multiplication copies four neighbouring bits to bit 4 of the four bytes. */
INLINE void unpack_five_bits(blocks b, int64_t field, int64_t segment, unpacked *w) {
    unpack_nibbles(b, field + 4, segment, w);
    EACH_WORD(j, i, segment)
    w->codes[j] |= vbits(word_at(b, field), i, 4) * 0x02040810U & BYTES_OF(16);
}

TUNE_KIND(Q1_0, centred_2) {
    static const uint8_t levels[16] = {[1] = 2, [2] = 2, [4] = 2, [8] = 2};
    w->scale[0] = f16_at(b, 0);
    EACH_WORD(j, i, segment) {
        vword nibbles = word_at(b, 2 + 4 * segment) >> (int)(j % 2 * 4);
        w->codes[j] =
            vlookup(vtable(levels), vpick_bytes(nibbles, BYTES_OF((uint32_t)j / 2)) & 0x08040201);
    }
}

TUNE_KIND(Q2_0, centred_2) {
    static const uint8_t levels[16] = {0, 1, 2, 3};
    w->scale[0] = f16_at(b, 0);
    EACH_WORD(j, i, segment)
    w->codes[j] = two_bit_levels(vtable(levels), word_at(b, 2 + i / 16 * 4), j % 4);
}

TUNE_KIND(Q4_0, centred_4) { unpack_nibbles(b, 2, segment, w); }

TUNE_KIND(Q4_1, offset_4) {
    unpack_nibbles(b, 4, segment, w);
    w->offset[0] = f16_at(b, 2);
}

TUNE_KIND(Q5_0, centred_5) { unpack_five_bits(b, 2, segment, w); }

TUNE_KIND(Q5_1, offset_5) {
    unpack_five_bits(b, 4, segment, w);
    w->offset[0] = f16_at(b, 2);
}

TUNE_KIND(Q8_0, wide) {
    w->scale[0] = f16_at(b, 0);
    EACH_WORD(j, i, segment) w->codes[j] = word_at(b, 2 + i) ^ WIDE_FLIP;
}

TUNE_KIND(Q8_1, wide) {
    w->scale[0] = f16_at(b, 0);
    EACH_WORD(j, i, segment) w->codes[j] = word_at(b, 4 + i) ^ WIDE_FLIP;
}
