#include "dense/packed.h"

#include <stdlib.h>
#include <string.h>

#include "dense/product.h"
#include "dense/view.h"
#include "runtime/check.h"
#include "runtime/system.h"

void isobit_fill_panels(const isobit_view *b, char *to) {
    int64_t size = b->element_size, width = ISOBIT_PANEL_BYTES / size;
    for (int64_t start = 0; start < b->rows; start += ISOBIT_RUN) {
        int64_t end = isobit_min(start + ISOBIT_RUN, b->rows);
        for (int64_t j = 0; j < b->columns; j += width) {
            int64_t count = isobit_min(width, b->columns - j);
            for (int64_t l = start; l < end; l++, to += ISOBIT_PANEL_BYTES) {
                memset(to, 0, ISOBIT_PANEL_BYTES);
                isobit_gather(to, b->data + size * (l * b->strides.row + j * b->strides.column),
                              b->strides.column, count, size);
            }
        }
    }
}

isobit_status isobit_pack(isobit_precision precision, isobit_operand operand, int64_t rows,
                          int64_t columns, const void *data, int64_t row_stride,
                          int64_t column_stride, isobit_packed **packed) {
    if (!packed) return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "packed is a null pointer");
    if (operand != ISOBIT_OPERAND_A && operand != ISOBIT_OPERAND_B)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "the operand is neither A nor B");
    isobit_status status = isobit_check_precision(precision);
    if (!status) status = isobit_check_size("rows", rows);
    if (!status) status = isobit_check_size("columns", columns);
    if (status) return status;

    int64_t size = isobit_element_size(precision), bytes = 0;
    isobit_view b = {data, size, rows, columns, 1, {row_stride, column_stride, 0}, 0, 0};
    if (operand == ISOBIT_OPERAND_A)
        b = (isobit_view){data, size, columns, rows, 1, isobit_transposed(b.strides), 0, 0};
    status = rows && columns ? isobit_measure_view(&b, "the operand") : ISOBIT_OK;
    if (!status) status = isobit_require_host("the operand", data);
    if (status) return status;
    int64_t packed_columns = isobit_round_up(isobit_max(b.columns, 1), ISOBIT_PANEL_BYTES / size);
    if (__builtin_mul_overflow(packed_columns * size, b.rows, &bytes))
        return ISOBIT_FAIL(ISOBIT_ERROR_LIMIT, "the packed operand's size overflows");

    isobit_packed *handle = malloc(sizeof *handle);
    char *panels = handle ? isobit_allocate(bytes) : NULL;
    if (!panels) {
        free(handle);
        return ISOBIT_FAIL(ISOBIT_ERROR_MEMORY,
                           "no memory for a packed operand of %" PRId64 " bytes", bytes);
    }
    isobit_fill_panels(&b, panels);
    *handle = (isobit_packed){precision, operand, rows, columns, packed_columns, panels};
    *packed = handle;
    return ISOBIT_OK;
}

void isobit_packed_free(isobit_packed *packed) {
    if (packed) free(packed->data);
    free(packed);
}
