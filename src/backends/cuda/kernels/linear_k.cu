/* The K kinds, as quant/decode_k.c defines them. A run is one block. */
#include "backends/cuda/kernels/linear_coded.cuh"

INLINE int byte_of(uint32_t word, int index) { return (int)(word >> 8 * (index & 3) & 0xFF); }

TUNE_KIND(Q2_K, 0) {
    segment it;
    EACH(w, 8) it.word(w) = run.dealt(16, 2, 32, SEGMENT * s + 4 * w);
    EACH(g, 2) {
        uint32_t scales = run.byte(2 * s + g);
        it.of.group[g] = {run.half(80) * (float)(scales & 15),
                          -(run.half(82) * (float)(scales >> 4))};
    }
    return it;
}

TUNE_KIND(Q3_K, 4) {
    segment it;
    EACH(w, 8) {
        int i = SEGMENT * s + 4 * w;
        it.word(w) = run.dealt(32, 2, 32, i) | run.dealt(0, 1, 32, i) << 2;
    }
    int first = 2 * s & 12;
    uint32_t scales = run.dealt(96, 4, 8, first) | run.dealt(104, 2, 4, first) << 4;
    EACH(g, 2) it.of.group[g] = {run.half(108) * (float)(byte_of(scales, 2 * s + g) - 32), 0};
    return it;
}

/* Sub-block s's scale or minimum. Four of them are put together at a time. */
template <int STRIDE> INLINE float six_bits(run_reader<STRIDE> run, int s, int is_minimum) {
    uint32_t own = run.word(4 + 4 * is_minimum);
    uint32_t late = (run.word(12) >> 4 * is_minimum & EACH_BYTE * 15) | (own >> 2 & EACH_BYTE * 48);
    return (float)byte_of(s < 4 ? own & EACH_BYTE * 63 : late, s);
}

template <int STRIDE> INLINE segment less_minimum(run_reader<STRIDE> run, int s, int nibbles) {
    segment it = {{},
                  {{{run.half(0) * six_bits(run, s, 0), -(run.half(2) * six_bits(run, s, 1))}}}};
    EACH(w, 8) it.word(w) = run.dealt(nibbles, 4, 32, SEGMENT * s + 4 * w);
    return it;
}

TUNE_KIND(Q4_K, 0) { return less_minimum(run, s, 16); }

TUNE_KIND(Q5_K, 0) {
    segment it = less_minimum(run, s, 48);
    EACH(w, 8) it.word(w) |= run.dealt(16, 1, 32, SEGMENT * s + 4 * w) << 4;
    return it;
}

TUNE_KIND(Q6_K, 32) {
    segment it;
    EACH(w, 8) {
        int i = SEGMENT * s + 4 * w;
        it.word(w) = run.dealt(0, 4, 64, i) | run.dealt(128, 2, 32, i) << 4;
    }
    EACH(g, 2) it.of.group[g] = {run.half(208) * (float)(int8_t)run.byte(192 + 2 * s + g), 0};
    return it;
}
