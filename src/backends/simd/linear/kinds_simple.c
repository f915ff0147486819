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
    EACH_WORD(j, i, segment) w->codes[j] = word_at(b, 2 + i);
}
