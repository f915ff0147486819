/* The one list of storage kinds. Each has a decoder in its format family's file. */
#ifndef ISOBIT_QUANT_KINDS_H
#define ISOBIT_QUANT_KINDS_H

#include <isobit/quant.h>

/* Name, values in a block, bytes in a block. */
#define ISOBIT_KINDS(X)                                                                            \
    X(F32, 1, 4)                                                                                   \
    X(F16, 1, 2)                                                                                   \
    X(Q4_0, 32, 18)                                                                                \
    X(Q4_1, 32, 20)                                                                                \
    X(Q5_0, 32, 22)                                                                                \
    X(Q5_1, 32, 24)                                                                                \
    X(Q8_0, 32, 34)                                                                                \
    X(Q8_1, 32, 36)                                                                                \
    X(Q2_K, 256, 84)                                                                               \
    X(Q3_K, 256, 110)                                                                              \
    X(Q4_K, 256, 144)                                                                              \
    X(Q5_K, 256, 176)                                                                              \
    X(Q6_K, 256, 210)                                                                              \
    X(Q8_K, 256, 292)                                                                              \
    X(IQ2_XXS, 256, 66)                                                                            \
    X(IQ2_XS, 256, 74)                                                                             \
    X(IQ3_XXS, 256, 98)                                                                            \
    X(IQ1_S, 256, 50)                                                                              \
    X(IQ4_NL, 32, 18)                                                                              \
    X(IQ3_S, 256, 110)                                                                             \
    X(IQ2_S, 256, 82)                                                                              \
    X(IQ4_XS, 256, 136)                                                                            \
    X(I8, 1, 1)                                                                                    \
    X(I16, 1, 2)                                                                                   \
    X(I32, 1, 4)                                                                                   \
    X(I64, 1, 8)                                                                                   \
    X(F64, 1, 8)                                                                                   \
    X(IQ1_M, 256, 56)                                                                              \
    X(BF16, 1, 2)                                                                                  \
    X(TQ1_0, 256, 54)                                                                              \
    X(TQ2_0, 256, 66)                                                                              \
    X(MXFP4, 32, 17)                                                                               \
    X(NVFP4, 64, 36)                                                                               \
    X(Q1_0, 128, 18)                                                                               \
    X(Q2_0, 64, 18)

/* Decodes `count` blocks. The float mode is set. */
typedef void isobit_decoder(const uint8_t *blocks, int64_t count, float *values);

#define DECLARE_KIND(kind, values, bytes)                                                          \
    enum { kind##_VALUES = (values), kind##_BYTES = (bytes) };                                     \
    isobit_decoder isobit_decode_##kind;
ISOBIT_KINDS(DECLARE_KIND)
#undef DECLARE_KIND

typedef struct isobit_kind_entry {
    const char *name;
    int64_t block_values, block_bytes;
    isobit_decoder *decode;
} isobit_kind_entry;

/* NULL for an unknown id. */
const isobit_kind_entry *isobit_find_kind(isobit_kind kind);

/* Refuses an unknown kind, a row that is not whole blocks, and a size that overflows. */
isobit_status isobit_measure_rows(isobit_kind kind, int64_t rows, int64_t columns,
                                  int64_t *row_bytes);

#endif
