/* The check of an argument that is rows of f32, a step apart. */
#ifndef ISOBIT_RUNTIME_FLOAT_ROWS_H
#define ISOBIT_RUNTIME_FLOAT_ROWS_H

#include "runtime/check.h"

/* Sets the extent's size, and turns a step of 0 into the length of a row. */
static inline isobit_status isobit_measure_float_rows(isobit_extent *it, int64_t rows,
                                                      int64_t columns, int64_t *step) {
    if (*step == 0 || rows <= 1) *step = columns;
    if (*step < columns)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                           "the rows of %s are %" PRId64 " apart, but %" PRId64 " long", it->name,
                           *step, columns);
    int64_t span = 0;
    isobit_status status = isobit_count_elements(it->name, (int64_t[]){rows, *step}, 2, &span);
    if (status) return status;
    it->bytes = rows && columns ? ((rows - 1) * *step + columns) * (int64_t)sizeof(float) : 0;
    return ISOBIT_OK;
}

#endif
