/* Kinds whose codes index 16 values, as quant/decode_table.c defines them. */
#include "backends/cuda/kernels/linear_coded.cuh"
#include "quant/codebooks.c" /* NOLINT(bugprone-suspicious-include) */

INLINE uint32_t table_word(const int8_t *table, int w) {
    uint32_t word = 0;
    EACH(i, 4) word |= (uint32_t)(uint8_t)table[4 * w + i] << 8 * i;
    return word;
}

/* The values of the four lowest nibbles: from both halves of the table, and then the right one. */
INLINE uint32_t look_up(const int8_t *table, uint32_t nibbles) {
    uint32_t low = __byte_perm(table_word(table, 0), table_word(table, 1), nibbles & 0x7777);
    uint32_t high = __byte_perm(table_word(table, 2), table_word(table, 3), nibbles & 0x7777);
    return __byte_perm(low, high, 0x3210 | (nibbles >> 1 & 0x4444));
}

template <int STRIDE>
INLINE segment looked_up(run_reader<STRIDE> run, int field, const int8_t *table, float scale) {
    segment it = {{}, {{{scale, 0}}}};
    EACH(w, 4) {
        uint32_t nibbles = run.word(field + 4 * w);
        uint32_t first = look_up(table, nibbles), second = look_up(table, nibbles >> 16);
        it.word(w) = __byte_perm(first, second, 0x6420);
        it.word(w + 4) = __byte_perm(first, second, 0x7531);
    }
    return it;
}

TUNE_KIND(IQ4_NL, 0) {
    return looked_up(run, s * IQ4_NL_BYTES + 2, isobit_iq4_values, run.half(s * IQ4_NL_BYTES));
}

TUNE_KIND(IQ4_XS, 0) {
    int scale = (int)((run.word(4) >> 4 * s & 15) + 16 * (run.word(0) >> (16 + 2 * s) & 3)) - 32;
    return looked_up(run, 8 + 16 * s, isobit_iq4_values, run.half(0) * (float)scale);
}

TUNE_KIND(MXFP4, 0) {
    uint32_t exponent = run.byte(s * MXFP4_BYTES);
    float scale = __uint_as_float(exponent < 2 ? 1U << (21 + exponent) : (exponent - 1) << 23);
    return looked_up(run, s * MXFP4_BYTES + 1, isobit_fp4_values, scale);
}
