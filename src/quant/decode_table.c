/* Kinds whose 4-bit codes index a table of values. */
#include "quant/codebooks.h"
#include "quant/decode.h"

DEFINE_KIND(IQ4_NL) {
    return scaled(half_at(block), isobit_iq4_values[dealt(block + 2, 4, 16, i)]);
}

DEFINE_KIND(IQ4_XS) {
    int scale = bits(block + 4, i / 32 * 4, 4) + 16 * bits(block + 2, i / 32 * 2, 2) - 32;
    return scaled(half_at(block) * (float)scale, isobit_iq4_values[dealt(block + 8, 4, 16, i)]);
}

/* The scale is 2^(E - 128): subnormal for 0 and 1, and as in ggml no NaN for 255. */
DEFINE_KIND(MXFP4) {
    uint32_t exponent = block[0];
    float scale = float_from_bits(exponent < 2 ? 1U << (21 + exponent) : (exponent - 1) << 23);
    return scaled(scale, isobit_fp4_values[dealt(block + 1, 4, 16, i)]);
}

/* Each 16 values have an unsigned E4M3 scale, whose NaN reads as zero. */
DEFINE_KIND(NVFP4) {
    int byte = block[i / 16], exponent = byte >> 3 & 15, fraction = byte & 7;
    int steps = byte == 0x7F ? 0 : exponent ? (8 + fraction) << (exponent - 1) : fraction;
    return scaled((float)steps * 0x1p-10F, isobit_fp4_values[dealt(block + 4, 4, 8, i)]);
}
