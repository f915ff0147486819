/* What the host and the quantized product's kernels share.
 *
 * The kernels read weights as strips. A strip is 16 rows of W, run after run. A row's run is its
 * stored bytes, padded to whole words, and each word lies beside the same word of the other rows.
 * So half a warp loads 64 adjacent, aligned bytes, and each lane gets its own row's field. Zeros
 * fill the last strip and the last run. */
#ifndef ISOBIT_KERNELS_LINEAR_H
#define ISOBIT_KERNELS_LINEAR_H

#include <stdint.h>

#include "quant/kinds.h"

enum {
    LINEAR_RUN = 256,
    LINEAR_THREADS = 256,
    STRIP_ROWS = 16,
    MATVEC_ROWS = 8, /* of x, at most */
    PLAIN_MATVEC_ROWS = 4,
    MUL_MM_THREADS = 128,
    MUL_MM_X_ROWS = 64,
    MUL_MM_W_ROWS = 64,
    STRIP_PACK_WORDS = 128,
    WIDEN_SIDE = 32,
    /* A kind without kernels is split into a byte for each code and an f32 scale for each 16. */
    SPLIT_RUN_WORDS = LINEAR_RUN / 4 + LINEAR_RUN / 16
};

/* The kinds, numbered as their lists have them. */
#define LISTED_KIND(kind, ...) LISTED_##kind,
enum { ISOBIT_PLAIN_KINDS(LISTED_KIND) ISOBIT_CODED_KINDS(LISTED_KIND) };
#undef LISTED_KIND

/* An m x n result. Rows are `row_stride` elements apart. */
typedef struct linear_result {
    float *y;
    int64_t m, n, row_stride;
} linear_result;

/* The product with the n rows that follow the first `skipped` of the strips. A plain kind's rows
 * are as stored, and its x is f32, with rows `x_row` apart. Otherwise x is quantized.
 *
 * mul_mm cuts the runs into slices. The sums of slice s go to rows s m and on of the result. */
typedef struct linear_args {
    linear_result result;
    const void *weights, *x;
    int64_t skipped, k, x_row, slice_runs;
} linear_args;

/* Adds `count` slices of m x n sums in order. None gives +0. */
typedef struct linear_add_args {
    linear_result result;
    const float *sums;
    int64_t count;
} linear_add_args;

/* Writes isobit_activation's layout, and before it the `header` if its first word is not 0. */
typedef struct linear_quantize_args {
    const float *x;
    void *to;
    int64_t m, k, x_row;
    uint64_t header[8];
} linear_quantize_args;

/* Turns n rows into another form: strips, or f32 as [term][n rounded up to whole strips]. */
typedef struct linear_convert_args {
    const void *from;
    void *to;
    int64_t listed_kind, n, k, row_bytes, run_bytes;
} linear_convert_args;

#endif
