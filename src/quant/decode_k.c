/* The K kinds: 256 values in sub-blocks of 16 or 32, each with a small integer scale of its own. */
#include "quant/decode.h"

DEFINE_KIND(Q2_K) {
    int scales = block[i / 16];
    return with_offset(half_at(block + 80) * (float)(scales & 15), dealt(block + 16, 2, 32, i),
                       -(half_at(block + 82) * (float)(scales >> 4)));
}

DEFINE_KIND(Q3_K) {
    int scale = dealt(block + 96, 4, 8, i / 16) + 16 * dealt(block + 104, 2, 4, i / 16) - 32;
    int code = dealt(block + 32, 2, 32, i) + 4 * dealt(block, 1, 32, i) - 4;
    return scaled(half_at(block + 108) * (float)scale, code);
}

/* Twelve bytes hold eight 6-bit scales and eight 6-bit minimums. The first four of each are whole.
 * The others have a nibble in the last four bytes, and their top bits above the first four. */
static inline int six_bits(const uint8_t *field, int sub_block, int is_minimum) {
    const uint8_t *own = field + 4 * is_minimum;
    if (sub_block < 4) return own[sub_block] & 63;
    return bits(field + 4 + sub_block, 4 * is_minimum, 4) + 16 * (own[sub_block - 4] >> 6);
}

static inline weight scaled_less_minimum(const uint8_t *block, int i, int code) {
    return with_offset(half_at(block) * (float)six_bits(block + 4, i / 32, 0), code,
                       -(half_at(block + 2) * (float)six_bits(block + 4, i / 32, 1)));
}

DEFINE_KIND(Q4_K) { return scaled_less_minimum(block, i, dealt(block + 16, 4, 32, i)); }

DEFINE_KIND(Q5_K) {
    int code = dealt(block + 48, 4, 32, i) + 16 * dealt(block + 16, 1, 32, i);
    return scaled_less_minimum(block, i, code);
}

DEFINE_KIND(Q6_K) {
    int code = dealt(block, 4, 64, i) + 16 * dealt(block + 128, 2, 32, i) - 32;
    return scaled(half_at(block + 208) * (float)signed_byte(block[192 + i / 16]), code);
}

DEFINE_KIND(Q8_K) {
    float scale = 0;
    memcpy(&scale, block, sizeof scale);
    return scaled(scale, signed_byte(block[4 + i]));
}
