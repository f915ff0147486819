/* What the host and gemm.cuh share. Strides count elements. */
#ifndef ISOBIT_KERNELS_GEMM_H
#define ISOBIT_KERNELS_GEMM_H

#include <stdint.h>

enum {
    GEMM_RUN = 256,
    GEMM_PANEL_BYTES = 64,
    GEMM_VECTOR_BYTES = 16,
    GEMM_THREADS = 256,
    PACK_SIDE = 32,
    SMALL_TILE = 64,
    LARGE_TILE_ROWS = 128,
    LARGE_TILE_ROW_BYTES = 512,
    TILE_DEPTH_BYTES = 64,
    THIN_THREADS = 128,
    THIN_ROWS = 4
};

/* A's rows or B's columns, each a line of k terms. */
typedef struct gemm_operand {
    const char *data;
    int64_t lines, term_stride, line_stride, member_stride;
} gemm_operand;

/* C(i, j) takes part if low <= j - i <= high. */
typedef struct gemm_result {
    char *data;
    int64_t m, n, row_stride, column_stride, member_stride, low, high;
    double alpha, beta;
} gemm_result;

/* The terms are cut into slices, which are runs or groups. Their sums go to `sums` as
 * [slice][member][i][j]; if that is NULL there is one slice, and it goes to C. */
typedef struct gemm_args {
    gemm_result result;
    gemm_operand a, b;
    int64_t k, batch, slices, slice_terms;
    char *sums;
} gemm_args;

/* Adds `count` slices of `outputs` sums, `per_sum` at a time, into fewer slices or else into C. */
typedef struct combine_args {
    gemm_result result;
    const char *from;
    char *to;
    int64_t outputs, count, per_sum;
} combine_args;

/* Copies an operand of k terms to [member][terms][lines]. With `packed_columns`, it is read in the
 * layout of an isobit_packed. */
typedef struct pack_args {
    gemm_operand from;
    int64_t k, packed_columns;
    char *to;
    int64_t terms, lines;
    double padding;
} pack_args;

#endif
