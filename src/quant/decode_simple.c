/* Blocks with one scale, first, and for the _1 kinds an offset after it. */
#include "quant/decode.h"

DEFINE_KIND(Q1_0) { return scaled(half_at(block), 2 * bits(block + 2, i, 1) - 1); }

DEFINE_KIND(Q2_0) { return scaled(half_at(block), bits(block + 2, 2 * i, 2) - 1); }

DEFINE_KIND(Q4_0) { return scaled(half_at(block), dealt(block + 2, 4, 16, i) - 8); }

DEFINE_KIND(Q4_1) {
    return with_offset(half_at(block), dealt(block + 4, 4, 16, i), half_at(block + 2));
}

/* Four bytes of fifth bits, then the nibbles. */
static inline int five_bits(const uint8_t *codes, int i) {
    return dealt(codes + 4, 4, 16, i) + 16 * bits(codes, i, 1);
}

DEFINE_KIND(Q5_0) { return scaled(half_at(block), five_bits(block + 2, i) - 16); }

DEFINE_KIND(Q5_1) {
    return with_offset(half_at(block), five_bits(block + 4, i), half_at(block + 2));
}

DEFINE_KIND(Q8_0) { return scaled(half_at(block), signed_byte(block[2 + i])); }

/* Its second field is a cached sum, not an offset. */
DEFINE_KIND(Q8_1) { return scaled(half_at(block), signed_byte(block[4 + i])); }
