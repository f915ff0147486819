/* How a quantized product is cut into tasks. Packing follows the cut of one row of x, so that each
 * thread first touches the weights that it will read. */
#ifndef ISOBIT_QUANT_CUT_H
#define ISOBIT_QUANT_CUT_H

#include "quant/packed.h"
#include "runtime/context.h"

/* The most rows of x, and of W, that a task takes through the weights at once. */
#define INT8_PASS_ROWS 256
#define INT8_PASS_COLUMNS 64
#define F32_PASS_ROWS 512
#define F32_PASS_COLUMNS 192

/* A task is a block of y. They are numbered along its rows. */
typedef struct isobit_linear_cut {
    int64_t threads, task_rows, task_columns, row_tasks, column_tasks;
} isobit_linear_cut;

/* No size is zero. `tile_columns` matters only from 2 to 16 rows. */
isobit_linear_cut isobit_cut_linear(const isobit_context *context, bool int8, int64_t rows,
                                    int64_t columns, int64_t k, int64_t tile_columns);

#endif
