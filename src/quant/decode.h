/* What the kinds are defined with: a function that gives the parts of value i of a block. Integer
 * factors of a scale are worked out as integers first, which fixes the sign of a zero. */
#ifndef ISOBIT_QUANT_DECODE_H
#define ISOBIT_QUANT_DECODE_H

#include <string.h>

#include "numerics/half.h"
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

static inline float half_at(const uint8_t *field) {
    return f16_to_float((uint32_t)(field[0] | field[1] << 8));
}

typedef struct weight {
    float scale;
    int code;
    float offset;
} weight;

static inline weight with_offset(float scale, int code, float offset) {
    weight it = {scale, code, offset};
    return it;
}

static inline weight scaled(float scale, int code) { return with_offset(scale, code, 0); }

/* Follow it with the body of `weight (const uint8_t *block, int i)`. The host splits eight codes at
 * a time, so that a compiler sees their shifts as constants. */
#ifdef ISOBIT_ON_GPU
#define DEFINE_KIND(kind) static inline weight weight_##kind(const uint8_t *block, int i)
#else
#define DEFINE_KIND(kind)                                                                          \
    static inline __attribute__((always_inline))                                                   \
    weight weight_##kind(const uint8_t *block, int i);                                             \
    void isobit_split_##kind(const uint8_t *restrict blocks, int64_t count,                        \
                             isobit_segment *restrict to) {                                        \
        for (; count > 0; count--, blocks += kind##_BYTES) {                                       \
            for (int first = 0; first < kind##_VALUES; first += SEGMENT, to++) {                   \
                for (int g = 0; g < SEGMENT / kind##_GROUP; g++) {                                 \
                    weight shared = weight_##kind(blocks, first + g * kind##_GROUP);               \
                    to->scale[g] = shared.scale, to->offset[g] = shared.offset;                    \
                }                                                                                  \
                for (int eighth = first / 8; eighth < (first + SEGMENT) / 8; eighth++) {           \
                    _Pragma("GCC unroll 8") for (int i = 0; i < 8; i++)                            \
                        to->codes[eighth % 4 * 8 + i] =                                            \
                        (int8_t)weight_##kind(blocks, (eighth & 31) << 3 | i).code;                \
                }                                                                                  \
            }                                                                                      \
        }                                                                                          \
    }                                                                                              \
    static inline weight weight_##kind(const uint8_t *block, int i)
#endif

#endif
