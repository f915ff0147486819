/* What the decoders are written with. A kind is defined by a function that gives value i of a
 * block. Each integer factor is worked out as an integer and then multiplied in f32, from the left,
 * which fixes the sign of a zero. */
#ifndef ISOBIT_QUANT_DECODE_H
#define ISOBIT_QUANT_DECODE_H

#include <math.h>
#include <string.h>

#include "quant/kinds.h"

/* The `count` bits, at most 9, from bit `first` of a little-endian field. */
static inline int bits(const uint8_t *field, int first, int count) {
    int word = field[first / 8];
    if (first % 8 + count > 8) word |= field[first / 8 + 1] << 8;
    return word >> first % 8 & ((1 << count) - 1);
}

/* Code i, where codes of `width` bits are dealt across runs of `run` bytes: the lowest bits of a
 * run's bytes hold its first codes, the next bits the next, and so on. */
static inline int dealt(const uint8_t *field, int width, int run, int i) {
    int per_byte = 8 / width;
    return bits(field + i / (run * per_byte) * run + i % run, i / run % per_byte * width, width);
}

static inline int signed_byte(uint8_t byte) { return byte - 2 * (byte & 0x80); }

static inline float float_from_bits(uint32_t word) {
    float value = 0;
    memcpy(&value, &word, sizeof value);
    return value;
}

/* Moved into an f32, an f16's exponent is 112 too low; that holds for subnormals too. */
static inline float half_from_bits(uint32_t half) {
    uint32_t moved = (half & 0x8000) << 16 | (half & 0x7FFF) << 13;
    if ((half & 0x7C00) == 0x7C00) return float_from_bits(moved | 0x7F800000);
    return float_from_bits(moved) * 0x1p112F;
}

static inline float half_at(const uint8_t *field) {
    return half_from_bits((uint32_t)(field[0] | field[1] << 8));
}

/* Follow it with the body of `float (const uint8_t *block, int i)`. */
#define DEFINE_KIND(kind)                                                                          \
    static inline float value_##kind(const uint8_t *block, int i);                                 \
    void isobit_decode_##kind(const uint8_t *restrict blocks, int64_t count,                       \
                              float *restrict values) {                                            \
        for (; count > 0; count--, blocks += kind##_BYTES) {                                       \
            for (int i = 0; i < kind##_VALUES; i++) {                                              \
                float value = value_##kind(blocks, i);                                             \
                *values++ = isnan(value) ? __builtin_nanf("") : value;                             \
            }                                                                                      \
        }                                                                                          \
    }                                                                                              \
    static inline float value_##kind(const uint8_t *block, __attribute__((unused)) int i)

#endif
