/* Kinds whose values are -1, 0 or 1 times a scale, which comes last. */
#include "quant/decode.h"

DEFINE_KIND(TQ2_0) { return scaled(half_at(block + 64), dealt(block, 2, 32, i) - 1); }

/* A byte is a fraction in base 3. Digits are dealt across runs of 32, 16 and 4 bytes. */
DEFINE_KIND(TQ1_0) {
    static const int powers[] = {1, 3, 9, 27, 81};
    int first_byte = i < 160 ? 0 : i < 240 ? 32 : 48, run = i < 160 ? 32 : i < 240 ? 16 : 4;
    int place = i - 5 * first_byte;
    int digit = block[first_byte + place % run] * powers[place / run] % 256 * 3 / 256;
    return scaled(half_at(block + 52), digit - 1);
}
