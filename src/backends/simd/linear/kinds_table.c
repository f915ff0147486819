/* Kinds whose 4-bit codes index a table of values. */
#include "backends/simd/linear/unpack.h"
#include "quant/codebooks.h"

TUNE_KIND(IQ4_NL, wide) {
    w->scale[0] = f16_at(b, 0);
    EACH_WORD(j, i, segment) w->codes[j] = vlookup(isobit_iq4_values, vdealt(b, 2, 4, 16, i, 0));
}

TUNE_KIND(IQ4_XS, wide) {
    vword high = vbits(vload_u16(halves_at(b, 2)), 2 * segment, 2);
    w->scale[0] = f16_at(b, 0) * vfloat(vbits(word_at(b, 4), 4 * segment, 4) + (high << 4) - 32);
    EACH_WORD(j, i, segment) w->codes[j] = vlookup(isobit_iq4_values, vdealt(b, 8, 4, 16, i, 0));
}

/* The scale is 2^(E - 128), which is subnormal for 0 and 1. */
TUNE_KIND(MXFP4, centred_5) {
    typedef int8_t table __attribute__((vector_size(16)));
    table raised;
    memcpy(&raised, isobit_fp4_values, sizeof raised);
    raised += 16;
    vword exponent = vload_u8(b.bytes + b.lane);
    w->scale[0] =
        vselect((vmask)(exponent < 2), (vec)((exponent + 1) << 21), (vec)((exponent - 1) << 23));
    EACH_WORD(j, i, segment) w->codes[j] = vlookup(&raised, vdealt(b, 1, 4, 16, i, 0));
}
