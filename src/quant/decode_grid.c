/* Kinds whose codes choose 4 or 8 values at once, as a row of a grid. Scales are odd integers. */
#include "quant/codebooks.h"
#include "quant/decode.h"

/* Seven stored signs get an eighth that makes the number of minus signs even. */
static inline int with_parity(int signs) {
    const int odd_nibbles = 0x6996;
    return signs | (odd_nibbles >> ((signs ^ signs >> 4) & 15) & 1) << 7;
}

static inline weight signed_value(const uint8_t *block, int scale, float unit, int level, int signs,
                                  int i) {
    return scaled(half_at(block) * (float)(2 * scale + 1) * unit,
                  (1 - 2 * (signs >> i % 8 & 1)) * level);
}

/* Each 32 values have four row bytes, then a word of four sign fields and the scale. */
DEFINE_KIND(IQ2_XXS) {
    const uint8_t *rows = block + 2 + i / 32 * 8, *word = rows + 4;
    int level = grid_value(&isobit_iq2_xxs_grid, rows[i / 8 % 4], i % 8);
    int signs = with_parity(bits(word, i / 8 % 4 * 7, 7));
    return signed_value(block, bits(word, 28, 4), 0.125F, level, signs, i);
}

DEFINE_KIND(IQ2_XS) {
    const uint8_t *code = block + 2 + i / 8 * 2;
    int level = grid_value(&isobit_iq2_xs_grid, bits(code, 0, 9), i % 8);
    int signs = with_parity(bits(code, 9, 7));
    return signed_value(block, bits(block + 66, i / 16 * 4, 4), 0.125F, level, signs, i);
}

DEFINE_KIND(IQ2_S) {
    int row = block[2 + i / 8] + 256 * bits(block + 66, i / 8 * 2, 2);
    int level = grid_value(&isobit_iq2_s_grid, row, i % 8);
    return signed_value(block, bits(block + 74, i / 16 * 4, 4), 0.125F, level, block[34 + i / 8],
                        i);
}

DEFINE_KIND(IQ3_XXS) {
    const uint8_t *word = block + 66 + i / 32 * 4;
    int level = grid_value(&isobit_iq3_xxs_grid, block[2 + i / 4], i % 4);
    int signs = with_parity(bits(word, i / 8 % 4 * 7, 7));
    return signed_value(block, bits(word, 28, 4), 0.25F, level, signs, i);
}

DEFINE_KIND(IQ3_S) {
    int row = block[2 + i / 4] + 256 * bits(block + 66, i / 4, 1);
    int level = grid_value(&isobit_iq3_s_grid, row, i % 4);
    return signed_value(block, bits(block + 106, i / 32 * 4, 4), 1, level, block[74 + i / 8], i);
}

/* The IQ1 kinds shift their levels by an eighth, up or down, so their codes count eighths. */
static inline weight shifted_value(float unit, int scale, int row, int down, int i) {
    return scaled(unit * (float)(2 * scale + 1) * 0.125F,
                  8 * grid_value(&isobit_iq1_grid, row, i % 8) + 1 - 2 * down);
}

DEFINE_KIND(IQ1_S) {
    const uint8_t *word = block + 34 + i / 32 * 2;
    int row = block[2 + i / 8] + 256 * bits(word, i / 8 % 4 * 3, 3);
    return shifted_value(half_at(block), bits(word, 12, 3), row, bits(word, 15, 1), i);
}

/* The block's f16 is spread over the top nibbles of the four words of scales. */
DEFINE_KIND(IQ1_M) {
    const uint8_t *scales = block + 48;
    uint32_t half = 0;
    for (int word = 0; word < 4; word++) half |= (uint32_t)(scales[2 * word + 1] >> 4) << 4 * word;
    int nibble = bits(block + 32, i / 8 * 4, 4);
    int scale = bits(scales + i / 64 * 2, i / 16 % 4 * 3, 3);
    return shifted_value(f16_to_float(half), scale, block[i / 8] + 256 * (nibble & 7), nibble >> 3,
                         i);
}
