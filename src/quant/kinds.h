/* The one list of storage kinds. Each is defined in its format family's file. GPU kernels read the
 * lists and the constants. */
#ifndef ISOBIT_QUANT_KINDS_H
#define ISOBIT_QUANT_KINDS_H

#include <stdbool.h>

/* Kinds that store one number each. Name, bytes, and the word range of packed.h, or 0, 0. */
#define ISOBIT_PLAIN_KINDS(X)                                                                      \
    X(F32, 4, 0, 4)                                                                                \
    X(F16, 2, 2, 2)                                                                                \
    X(BF16, 2, 2, 2)                                                                               \
    X(F64, 8, 0, 0)                                                                                \
    X(I8, 1, 0, 0)                                                                                 \
    X(I16, 2, 0, 0)                                                                                \
    X(I32, 4, 0, 0)                                                                                \
    X(I64, 8, 0, 0)

/* Kinds of integer codes. Name; values and bytes in a block; values that share a scale, at most 32;
 * whether they also share an offset; the word range of packed.h. */
#define ISOBIT_CODED_KINDS(X)                                                                      \
    X(Q1_0, 128, 18, 32, false, 2, 18)                                                             \
    X(Q2_0, 64, 18, 32, false, 2, 18)                                                              \
    X(Q4_0, 32, 18, 32, false, 2, 18)                                                              \
    X(Q4_1, 32, 20, 32, true, 4, 20)                                                               \
    X(Q5_0, 32, 22, 32, false, 2, 22)                                                              \
    X(Q5_1, 32, 24, 32, true, 4, 24)                                                               \
    X(Q8_0, 32, 34, 32, false, 2, 34)                                                              \
    X(Q8_1, 32, 36, 32, false, 4, 36)                                                              \
    X(Q2_K, 256, 84, 16, true, 0, 80)                                                              \
    X(Q3_K, 256, 110, 16, false, 0, 108)                                                           \
    X(Q4_K, 256, 144, 32, true, 4, 144)                                                            \
    X(Q5_K, 256, 176, 32, true, 4, 176)                                                            \
    X(Q6_K, 256, 210, 16, false, 0, 208)                                                           \
    X(Q8_K, 256, 292, 32, false, 0, 292)                                                           \
    X(IQ4_NL, 32, 18, 32, false, 2, 18)                                                            \
    X(IQ4_XS, 256, 136, 32, false, 4, 136)                                                         \
    X(MXFP4, 32, 17, 32, false, 1, 17)                                                             \
    X(NVFP4, 64, 36, 16, false, 0, 36)                                                             \
    X(TQ1_0, 256, 54, 32, false, 0, 52)                                                            \
    X(TQ2_0, 256, 66, 32, false, 0, 64)                                                            \
    X(IQ1_S, 256, 50, 32, false, 2, 50)                                                            \
    X(IQ1_M, 256, 56, 16, false, 0, 56)                                                            \
    X(IQ2_XXS, 256, 66, 32, false, 2, 66)                                                          \
    X(IQ2_XS, 256, 74, 16, false, 2, 74)                                                           \
    X(IQ2_S, 256, 82, 16, false, 2, 82)                                                            \
    X(IQ3_XXS, 256, 98, 32, false, 2, 98)                                                          \
    X(IQ3_S, 256, 110, 32, false, 2, 110)

/* The coded kinds that have GPU kernels of their own, and so are packed to strips there. */
/* clang-format off */
#define ISOBIT_STRIP_KINDS(X) \
    X(Q4_0) X(Q4_1) X(Q5_0) X(Q5_1) X(Q8_0) X(Q2_K) X(Q3_K) X(Q4_K) X(Q5_K) X(Q6_K) X(IQ4_NL) \
    X(IQ4_XS) X(MXFP4)
/* clang-format on */

#define SEGMENT 32 /* values */

/* Activations whose segment has no magnitude this large count as zeros: 127 over it could overflow.
 */
#define SMALLEST_PEAK 0x1p-120F

#define PLAIN_CONSTANTS(kind, bytes, begin, end)                                                   \
    enum { kind##_BYTES = (bytes), kind##_BEGIN = (begin), kind##_END = (end) };
#define CODED_CONSTANTS(kind, values, bytes, group, offset, begin, end)                            \
    enum { kind##_VALUES = (values), kind##_BYTES = (bytes), kind##_GROUP = (group) };             \
    enum { kind##_HAS_OFFSET = (offset), kind##_BEGIN = (begin), kind##_END = (end) };
ISOBIT_PLAIN_KINDS(PLAIN_CONSTANTS)
ISOBIT_CODED_KINDS(CODED_CONSTANTS)
#undef PLAIN_CONSTANTS
#undef CODED_CONSTANTS

#ifndef ISOBIT_ON_GPU
#include <isobit/quant.h>

/* What every coded kind comes to: value i is scale * codes[i], plus the offset if the kind has one.
 * Scale and offset are those of group i / 16 if the kind's groups have 16 values, else the first.
 */
typedef struct isobit_segment {
    int8_t codes[SEGMENT];
    float scale[2], offset[2];
} isobit_segment;

/* These take `count` whole blocks. The float mode is set. */
typedef void isobit_widener(const uint8_t *blocks, int64_t count, float *values);
typedef void isobit_splitter(const uint8_t *blocks, int64_t count, isobit_segment *segments);

#define DECLARE_PLAIN(kind, ...) isobit_widener isobit_widen_##kind;
#define DECLARE_CODED(kind, ...) isobit_splitter isobit_split_##kind;
ISOBIT_PLAIN_KINDS(DECLARE_PLAIN)
ISOBIT_CODED_KINDS(DECLARE_CODED)
#undef DECLARE_PLAIN
#undef DECLARE_CODED

typedef struct isobit_kind_entry {
    isobit_kind id;
    const char *name;
    int64_t block_values, block_bytes;
    isobit_widener *widen;  /* for a plain kind */
    isobit_splitter *split; /* for a coded kind */
    int group;
    bool has_offset;
    int words_begin, words_end; /* both zero if packing leaves the kind as it is stored */
} isobit_kind_entry;

/* NULL for an unknown id. */
const isobit_kind_entry *isobit_find_kind(isobit_kind kind);

/* Refuses an unknown kind, a row that is not whole blocks, and a size that overflows. */
isobit_status isobit_measure_rows(isobit_kind kind, int64_t rows, int64_t columns,
                                  int64_t *row_bytes);

/* The same, for `count` matrices. */
isobit_status isobit_measure_matrices(isobit_kind kind, int64_t count, int64_t rows,
                                      int64_t columns, int64_t *row_bytes);

static inline int64_t isobit_kind_bytes(const isobit_kind_entry *kind, int64_t values) {
    return (values >> __builtin_ctzll((uint64_t)kind->block_values)) * kind->block_bytes;
}

/* Decodes `count` values, which are whole blocks. The float mode is set. */
void isobit_decode(const isobit_kind_entry *kind, const uint8_t *blocks, int64_t count,
                   float *values);

#endif
#endif
