/* Blocks of one segment, as quant/decode_simple.c defines them. */
#include "backends/cuda/kernels/linear_coded.cuh"

template <int STRIDE>
INLINE segment four_bits(run_reader<STRIDE> run, int field, float scale, float offset) {
    segment it = {{}, {{{scale, offset}}}};
    EACH(w, 8) it.word(w) = run.dealt(field, 4, 16, 4 * w);
    return it;
}

/* The product moves each of four bits to bit 4 of a byte of its own. */
template <int STRIDE>
INLINE segment five_bits(run_reader<STRIDE> run, int field, float scale, float offset) {
    segment it = four_bits(run, field + 4, scale, offset);
    uint32_t fifths = run.word(field);
    EACH(w, 8) it.word(w) |= (fifths >> 4 * w & 15) * 0x02040810 & EACH_BYTE * 16;
    return it;
}

TUNE_KIND(Q4_0, 8) { return four_bits(run, s * Q4_0_BYTES + 2, run.half(s * Q4_0_BYTES), 0); }

TUNE_KIND(Q4_1, 0) {
    int block = s * Q4_1_BYTES;
    return four_bits(run, block + 4, run.half(block), run.half(block + 2));
}

TUNE_KIND(Q5_0, 16) { return five_bits(run, s * Q5_0_BYTES + 2, run.half(s * Q5_0_BYTES), 0); }

TUNE_KIND(Q5_1, 0) {
    int block = s * Q5_1_BYTES;
    return five_bits(run, block + 4, run.half(block), run.half(block + 2));
}

TUNE_KIND(Q8_0, 0) {
    segment it = {{}, {{{run.half(s * Q8_0_BYTES), 0}}}};
    EACH(w, 8) it.word(w) = run.word(s * Q8_0_BYTES + 2 + 4 * w);
    return it;
}
