/* The K kinds. */
#include "backends/simd/linear/unpack.h"

TUNE_KIND(Q2_K, offset_halves) {
    EACH_WORD(j, i, segment) w->codes[j] = vdealt(b, 16, 2, 32, i, 0);
    vword scales = word_at(b, segment / 2 * 4);
    UNROLL(g, 2) {
        int64_t bit = (2 * segment + g) % 4 * 8;
        w->scale[g] = f16_at(b, 80) * vfloat(vbits(scales, bit, 4));
        w->offset[g] = -(f16_at(b, 82) * vfloat(vbits(scales, bit + 4, 4)));
    }
}

/* Its codes are raised by 28, to share a form with Q6_K. */
TUNE_KIND(Q3_K, centred_halves) {
    EACH_WORD(j, i, segment)
    w->codes[j] = (vdealt(b, 32, 2, 32, i, 0) | vdealt(b, 0, 1, 32, i, 2)) + BYTES_OF(28);
    vword scales =
        vdealt(b, 96, 4, 8, segment / 2 * 4, 0) | vdealt(b, 104, 2, 4, segment / 2 * 4, 4);
    UNROLL(g, 2) {
        w->scale[g] = f16_at(b, 108) * vfloat(vbits(scales, (2 * segment + g) % 4 * 8, 8) - 32);
    }
}

INLINE vec six_bits(blocks b, int64_t segment, int64_t is_minimum) {
    vword own = word_at(b, 4 + 4 * is_minimum);
    if (segment < 4) return vfloat(vbits(own, 8 * segment, 6));
    int64_t bit = 8 * (segment - 4);
    return vfloat(vbits(word_at(b, 12), bit + 4 * is_minimum, 4) | (own >> (int)(bit + 2) & 0x30));
}

INLINE void unpack_scale_and_minimum(blocks b, int64_t segment, unpacked *w) {
    w->scale[0] = f16_at(b, 0) * six_bits(b, segment, 0);
    w->offset[0] = -f16_at(b, 2) * six_bits(b, segment, 1);
}

TUNE_KIND(Q4_K, offset_4) {
    EACH_WORD(j, i, segment) w->codes[j] = vdealt(b, 16, 4, 32, i, 0);
    unpack_scale_and_minimum(b, segment, w);
}

TUNE_KIND(Q5_K, offset_5) {
    EACH_WORD(j, i, segment) w->codes[j] = vdealt(b, 48, 4, 32, i, 0) | vdealt(b, 16, 1, 32, i, 4);
    unpack_scale_and_minimum(b, segment, w);
}

TUNE_KIND(Q6_K, centred_halves) {
    EACH_WORD(j, i, segment) w->codes[j] = vdealt(b, 0, 4, 64, i, 0) | vdealt(b, 128, 2, 32, i, 4);
    UNROLL(g, 2) {
        vword top = word_at(b, 192 + segment / 2 * 4) << (int)(24 - (2 * segment + g) % 4 * 8);
        w->scale[g] = f16_at(b, 208) * vfloat((vword)((vint)top >> 24));
    }
}

TUNE_LONG_KIND(Q8_K, wide) {
    w->scale[0] = (vec)word_at(b, 0);
    EACH_WORD(j, i, segment) w->codes[j] = word_at(b, 4 + i) ^ WIDE_FLIP;
}
