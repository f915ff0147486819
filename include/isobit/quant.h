/* Tensors in ggml's storage kinds. A row is a whole number of blocks, and rows follow each other
 * with no padding. Blocks may lie at any address, in a file or not, but these functions
 * refuse one on a GPU. */
#ifndef ISOBIT_QUANT_H
#define ISOBIT_QUANT_H

#include <isobit/core.h>

/* The values are GGUF's type ids, so an engine's own can be cast to this. */
typedef enum isobit_kind {
    ISOBIT_KIND_F32 = 0,
    ISOBIT_KIND_F16 = 1,
    ISOBIT_KIND_Q4_0 = 2,
    ISOBIT_KIND_Q4_1 = 3,
    ISOBIT_KIND_Q5_0 = 6,
    ISOBIT_KIND_Q5_1 = 7,
    ISOBIT_KIND_Q8_0 = 8,
    ISOBIT_KIND_Q8_1 = 9,
    ISOBIT_KIND_Q2_K = 10,
    ISOBIT_KIND_Q3_K = 11,
    ISOBIT_KIND_Q4_K = 12,
    ISOBIT_KIND_Q5_K = 13,
    ISOBIT_KIND_Q6_K = 14,
    ISOBIT_KIND_Q8_K = 15,
    ISOBIT_KIND_IQ2_XXS = 16,
    ISOBIT_KIND_IQ2_XS = 17,
    ISOBIT_KIND_IQ3_XXS = 18,
    ISOBIT_KIND_IQ1_S = 19,
    ISOBIT_KIND_IQ4_NL = 20,
    ISOBIT_KIND_IQ3_S = 21,
    ISOBIT_KIND_IQ2_S = 22,
    ISOBIT_KIND_IQ4_XS = 23,
    ISOBIT_KIND_I8 = 24,
    ISOBIT_KIND_I16 = 25,
    ISOBIT_KIND_I32 = 26,
    ISOBIT_KIND_I64 = 27,
    ISOBIT_KIND_F64 = 28,
    ISOBIT_KIND_IQ1_M = 29,
    ISOBIT_KIND_BF16 = 30,
    ISOBIT_KIND_TQ1_0 = 34,
    ISOBIT_KIND_TQ2_0 = 35,
    ISOBIT_KIND_MXFP4 = 39,
    ISOBIT_KIND_NVFP4 = 40,
    ISOBIT_KIND_Q1_0 = 41,
    ISOBIT_KIND_Q2_0 = 42
} isobit_kind;

typedef struct isobit_kind_info {
    size_t struct_size;
    const char *name; /* such as "Q4_K" */
    int64_t block_values, block_bytes;
} isobit_kind_info;

/* Fails with ISOBIT_ERROR_FORMAT for an id that this version does not know. */
ISOBIT_API isobit_status isobit_get_kind(isobit_kind kind, isobit_kind_info *info);

/* The kind called `name`, in any letter case. */
ISOBIT_API isobit_status isobit_parse_kind(const char *name, isobit_kind *kind);

/* Decodes rows x columns values, to the bits that ggml gives where it has a decoder, but with
 * canonical NaNs. `values` must not overlap the blocks. */
ISOBIT_API isobit_status isobit_dequantize(isobit_kind kind, const void *blocks, int64_t rows,
                                           int64_t columns, float *values);

/* Decodes the `count` rows that `indices` names, as for an embedding look-up. */
ISOBIT_API isobit_status isobit_dequantize_rows(isobit_kind kind, const void *blocks, int64_t rows,
                                                int64_t columns, const int64_t *indices,
                                                int64_t count, float *values);

/* Encodes rows x columns values. Only Q8_0 can be written. A value that is not finite, or too large
 * for the kind, is refused. */
ISOBIT_API isobit_status isobit_quantize(isobit_kind kind, const float *values, int64_t rows,
                                         int64_t columns, void *blocks);

#endif
