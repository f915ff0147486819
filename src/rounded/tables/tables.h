/* Written by tools/fit_rounded.py. */
#ifndef ISOBIT_ROUNDED_TABLES_H
#define ISOBIT_ROUNDED_TABLES_H

#include <stdbool.h>
#include <stdint.h>

enum { LONGEST_WORDS = 6, PIECE_TERMS = 12, PIECE_PAIRS = 4 };

/* A fraction in [1/2, 1), cut short and with its most significant word first, times 2^exponent. */
typedef struct isobit_long_number {
    uint64_t words[LONGEST_WORDS];
    int32_t exponent;
    bool negative;
} isobit_long_number;

#pragma GCC visibility push(hidden)

/* 2^(i/256) as h e^l: h, l */
extern const double isobit_exp_table[256 * 2];
/* For c near 1/m, with 9 bits: -log(c) to 2^-42, and c plus 2^32 times the rest of it */
extern const double isobit_log_table[256 * 2];
/* For c near 1/m: -log2(c), c */
extern const double isobit_single_log_table[256 * 2];
/* sin(i pi/512), as a pair */
extern const double isobit_sin_table[768 * 2];
/* 1/pi modulo 2^(24 - i), as a pair */
extern const double isobit_inverse_pi_table[128 * 2];
/* atan(i/128) to 2^-50, and the rest */
extern const double isobit_atan_table[129 * 2];
/* Pieces around i/8: twelve coefficients, and the low parts of the first four */
extern const double isobit_erf_table[57 * 16];
/* Such pieces of erfc(x) e^(x^2), sixteen a binade of x + 1 */
extern const double isobit_erfc_table[78 * 16];
/* Such pieces from 1/2 to 16, sixteen a binade */
extern const double isobit_lgamma_table[81 * 16];
extern const isobit_long_number isobit_long_pi;
extern const isobit_long_number isobit_long_ln2;
extern const isobit_long_number isobit_long_ln10;
extern const isobit_long_number isobit_long_inverse_root_pi;
extern const isobit_long_number isobit_long_log_root_two_pi;
/* The coefficients of Stirling's series */
extern const isobit_long_number isobit_long_stirling[40];
/* The fraction of 1 / (2 pi) */
extern const uint64_t isobit_turns_per_radian[29];

#pragma GCC visibility pop

#endif
