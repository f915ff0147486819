/* Kinds whose values are -1, 0 or 1 times a scale, which comes last. */
#include "backends/simd/linear/unpack.h"

TUNE_KIND(TQ2_0, centred_2) {
    w->scale[0] = f16_at(b, 64);
    EACH_WORD(j, i, segment) w->codes[j] = vdealt(b, 0, 2, 32, i, 0);
}

/* The first base-3 digit of each byte times `power`, modulo 256. */
INLINE vword leading_digits(vword fractions, uint16_t power) {
#ifdef __aarch64__
    vbytes moved = (vbytes)fractions * (uint8_t)power;
    return (vword)(-(moved > 85) - (moved > 170));
#else /* x86 multiplies no bytes, so each takes the top of a half in turn */
    vnative three = INTEGER(set1_epi16)(3);
    vhalves even = (vhalves)fractions * (uint16_t)(power << 8);
    vhalves odd = (vhalves)(fractions & 0xFF00FF00) * power;
    return (vword)INTEGER(mulhi_epu16)((vnative)even, three) |
           (vword)INTEGER(mulhi_epu16)((vnative)odd, three) << 8;
#endif
}

TUNE_KIND(TQ1_0, centred_2) {
    static const uint16_t powers[] = {1, 3, 9, 27, 81};
    w->scale[0] = f16_at(b, 52);
    EACH_WORD(j, i, segment) {
        int64_t first_byte = i < 160 ? 0 : i < 240 ? 32 : 48, run = i < 160 ? 32 : i < 240 ? 16 : 4;
        int64_t place = i - 5 * first_byte;
        w->codes[j] = leading_digits(word_at(b, first_byte + place % run), powers[place / run]);
    }
}
