/* The tuned quantized product. run.c shares the work among threads; the rest is compiled once per
 * instruction set, with and without its 8-bit dot product. */
#ifndef ISOBIT_SIMD_LINEAR_H
#define ISOBIT_SIMD_LINEAR_H

#include "backends/simd/gemm/gemm.h"
#include "quant/cut.h"
#include "quant/linear.h"

#define STREAMS 4 /* draw a third more from memory than one does */

/* The rows of x that are quantized together, and how they are cut into tasks. */
typedef struct linear_round {
    const isobit_linear_call *call;
    const struct linear_variant *variant;
    int64_t first_row, rows;
    isobit_activation *quantize_to;
    const isobit_activation *quantized;
    isobit_linear_cut cut;
    int64_t streams; /* the panels that one row of x reads side by side */
} linear_round;

typedef struct linear_variant {
    int64_t tile_columns;
    /* One row's segments, from term 0 on. `to` is its first; `m` sets the distance between runs. */
    void (*quantize)(const char *x, int64_t k, int64_t m, isobit_activation *to);
    /* A block of y. `row` counts from the round's first, and `column` starts a panel. */
    void (*multiply)(const linear_round *round, int64_t row, int64_t rows, int64_t column,
                     int64_t end, isobit_worker *worker);
} linear_variant;

/* What each variant's kernel calls, with its own table. There must be sums or rows to quantize. */
isobit_status isobit_run_linear(const isobit_linear_call *call, const linear_variant *variant,
                                isobit_context *context);

#endif
