/* The reduction of any angle, after Payne and Hanek. */
#ifndef ISOBIT_ROUNDED_TURNS_H
#define ISOBIT_ROUNDED_TURNS_H

#include "rounded/functions.h"
#include "rounded/tables/tables.h"

__extension__ typedef unsigned __int128 two_words;

/* The 64 bits of 1 / (2 pi) that follow the first `skipped` after the point. */
static inline uint64_t turn_bits(int skipped) {
    if (skipped < 0) return skipped <= -64 ? 0 : isobit_turns_per_radian[0] >> -skipped;
    const uint64_t *at = &isobit_turns_per_radian[skipped / 64];
    return at[0] << skipped % 64 | at[1] >> 1 >> (63 - skipped % 64);
}

/* The fraction of |x| / (2 pi) for a normal x, with its least significant word first. It falls
 * short by less than 2^53 of the last bit. */
static inline void fraction_of_turn(double x, uint64_t *words, int count) {
    uint64_t digits = (isobit_bits_of(x) << 12 >> 12) | UINT64_C(1) << 52, carry = 0;
    for (int i = 0; i < count; i++) {
        int skipped = isobit_exponent_of(x) - 52 + 64 * (count - 1 - i);
        two_words product = (two_words)digits * turn_bits(skipped) + carry;
        words[i] = (uint64_t)product, carry = (uint64_t)(product >> 64);
    }
}

#endif
