/* Kinds whose 4-bit codes index a table of values. */
#include "backends/simd/linear/unpack.h"
#include "quant/codebooks.h"

TUNE_KIND(IQ4_NL, wide) {
    w->scale[0] = f16_at(b, 0);
    EACH_WORD(j, i, segment)
    w->codes[j] = vlookup(vtable(isobit_iq4_values) ^ WIDE_FLIP, vdealt(b, 2, 4, 16, i, 0));
}

TUNE_KIND(IQ4_XS, wide) {
    vword high = vbits(vload_u16(halves_at(b, 2)), 2 * segment, 2);
    w->scale[0] = f16_at(b, 0) * vfloat(vbits(word_at(b, 4), 4 * segment, 4) + (high << 4) - 32);
    EACH_WORD(j, i, segment)
    w->codes[j] = vlookup(vtable(isobit_iq4_values) ^ WIDE_FLIP, vdealt(b, 8, 4, 16, i, 0));
}

/* The scale is 2^(E - 128), which is subnormal for 0 and 1. */
TUNE_KIND(MXFP4, centred_5) {
    vword raised = (vword)((vbytes)vtable(isobit_fp4_values) + 16);
    vword exponent = vload_u8(b.bytes + b.lane);
    w->scale[0] =
        vselect((vmask)(exponent < 2), (vec)((exponent + 1) << 21), (vec)((exponent - 1) << 23));
    EACH_WORD(j, i, segment) w->codes[j] = vlookup(raised, vdealt(b, 1, 4, 16, i, 0));
}

/* A scale is half of an unsigned E4M3 number, whose NaN reads as zero. */
TUNE_KIND(NVFP4, centred_halves) {
    vword raised = (vword)((vbytes)vtable(isobit_fp4_values) + 32);
    UNROLL(g, 2) {
        vword byte = vbits(word_at(b, 0), 16 * segment + 8 * g, 8), number = byte & 0x7F;
        vec scale = vselect((vmask)(number < 8), vfloat(number) * vsplat(0x1p-10F),
                            (vec)((number << 20) + (119U << 23)));
        w->scale[g] = (vec)((vword)scale & (vword)(byte != 0x7F));
    }
    EACH_WORD(j, i, segment) w->codes[j] = vlookup(raised, vdealt(b, 4, 4, 8, i, 0));
}
