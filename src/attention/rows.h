/* The formulas that take one row at a time. A kernel's call is the public struct, checked, and with
 * no step of 0. */
#ifndef ISOBIT_ATTENTION_ROWS_H
#define ISOBIT_ATTENTION_ROWS_H

#include <isobit/attention.h>

#include "numerics/half.h"
#include "runtime/context.h"

#define MAX_POSITION (INT64_C(1) << 24) /* up to here, a position is exact in f32 */

isobit_status isobit_check_nonlinearity(isobit_nonlinearity it);

/* By its bits, so that it needs no float mode. */
static inline bool isobit_is_finite_and_not_negative(float value) {
    return bits_of_float(value) < 0x7F800000U;
}

typedef void isobit_row_fn(const void *call, int64_t row);

/* Calls a function for each row, on as many threads as pay, up to `threads`. */
isobit_status isobit_run_rows(isobit_context *context, int64_t threads, isobit_row_fn *function,
                              const void *call, int64_t rows, int64_t columns);

/* As isobit_dispatch_child. */
isobit_status isobit_normalize_child(isobit_worker *worker, const isobit_normalize_args *call);
isobit_status isobit_rotary_child(isobit_worker *worker, const isobit_rotary_args *call);
isobit_status isobit_glu_child(isobit_worker *worker, const isobit_glu_args *call);

#endif
