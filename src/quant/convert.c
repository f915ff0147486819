/* The checked entry points that decode and encode rows. */
#include <math.h>
#include <string.h>

#include "numerics/half.h"
#include "quant/kinds.h"
#include "runtime/check.h"
#include "runtime/dispatch.h"
#include "runtime/float_mode.h"
#include "runtime/sizes.h"

#define TASK_VALUES 32768 /* whole blocks of every kind, and enough to pay for a thread */

static isobit_status check_buffers(const void *blocks, int64_t bytes, const float *values,
                                   int64_t count) {
    if (count == 0) return ISOBIT_OK;
    if ((uintptr_t)values % sizeof *values)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "values is not aligned");
    isobit_extent extents[] = {{"values", values, count * (int64_t)sizeof *values},
                               {"blocks", blocks, bytes}};
    return isobit_check_extents(extents, ISOBIT_COUNT(extents), 1, NULL);
}

/* Without `indices`, the first `count` rows. */
typedef struct decoding {
    const isobit_kind_entry *kind;
    const uint8_t *blocks;
    const int64_t *indices;
    int64_t count, columns, row_bytes;
    float *values;
} decoding;

static void decode_stretch(const void *job, int64_t task, isobit_worker *worker) {
    (void)worker;
    const decoding *it = job;
    int64_t at = task * TASK_VALUES, end = isobit_min(at + TASK_VALUES, it->count * it->columns);
    for (int64_t i = at / it->columns, column = at % it->columns; at < end; i++, column = 0) {
        const uint8_t *row = it->blocks + (it->indices ? it->indices[i] : i) * it->row_bytes;
        int64_t length = isobit_min(it->columns - column, end - at);
        isobit_decode(it->kind, row + isobit_kind_bytes(it->kind, column), length, it->values + at);
        at += length;
    }
}

/* It takes no scratch and cannot be cancelled, so it cannot fail. */
static isobit_status decode_on_threads(const void *job, isobit_context *context) {
    const decoding *it = job;
    int64_t values = it->count * it->columns;
    context->progress = NULL, context->scratch = it->values;
    return isobit_run_tasks(context, decode_stretch, it, isobit_divide_up(values, TASK_VALUES),
                            isobit_useful_threads(context, (double)values, TASK_VALUES), 0);
}

static isobit_status decode(isobit_kind kind, const uint8_t *blocks, int64_t rows, int64_t columns,
                            const int64_t *indices, int64_t count, float *values) {
    int64_t row_bytes = 0;
    isobit_status status = isobit_measure_rows(kind, rows, columns, &row_bytes);
    if (!status) status = isobit_measure_rows(kind, count, columns, &row_bytes);
    if (!status) status = check_buffers(blocks, rows * row_bytes, values, count * columns);
    if (!status) status = isobit_require_host("indices", indices);
    for (int64_t i = 0; !status && indices && i < count; i++)
        if (indices[i] < 0 || indices[i] >= rows)
            status = ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                                 "there is no row %" PRId64 " among %" PRId64, indices[i], rows);
    if (status || columns == 0) return status;

    decoding job = {isobit_find_kind(kind), blocks, indices, count, columns, row_bytes, values};
    isobit_float_mode mode = isobit_enter_float_mode();
    if (count * columns <= TASK_VALUES)
        decode_stretch(&job, 0, NULL);
    else
        status = isobit_run_under(&isobit_this_thread()->conditions, decode_on_threads, &job);
    isobit_leave_float_mode(mode);
    return status;
}

isobit_status isobit_dequantize(isobit_kind kind, const void *blocks, int64_t rows, int64_t columns,
                                float *values) {
    return decode(kind, blocks, rows, columns, NULL, rows, values);
}

isobit_status isobit_dequantize_rows(isobit_kind kind, const void *blocks, int64_t rows,
                                     int64_t columns, const int64_t *indices, int64_t count,
                                     float *values) {
    if (!indices && count) return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "indices is a null pointer");
    return decode(kind, blocks, rows, columns, indices, count, values);
}

/* As ggml's own definition: multiply by the reciprocal, and round halves away from zero. */
static void encode_q8_0(const float *values, uint8_t *block) {
    float largest = 0;
    for (int i = 0; i < Q8_0_VALUES; i++) largest = fmaxf(largest, fabsf(values[i]));
    float scale = largest / 127, reciprocal = isinf(1 / scale) ? 0 : 1 / scale;
    uint16_t half = float_to_f16(scale);
    memcpy(block, &half, sizeof half);
    for (int i = 0; i < Q8_0_VALUES; i++)
        block[2 + i] = (uint8_t)(int)roundf(values[i] * reciprocal);
}

isobit_status isobit_quantize(isobit_kind kind, const float *values, int64_t rows, int64_t columns,
                              void *blocks) {
    int64_t row_bytes = 0;
    isobit_status status = isobit_measure_rows(kind, rows, columns, &row_bytes);
    if (!status && kind != ISOBIT_KIND_Q8_0)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "only Q8_0 can be written, not %s",
                           isobit_find_kind(kind)->name);
    if (!status) status = check_buffers(blocks, rows * row_bytes, values, rows * columns);
    if (status) return status;

    isobit_float_mode mode = isobit_enter_float_mode();
    for (int64_t i = 0; !status && i < rows * columns; i++)
        if (!(fabsf(values[i]) / 127 < ISOBIT_F16_OVERFLOW))
            status = ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                                 "Q8_0 cannot hold %g, at row %" PRId64 ", column %" PRId64,
                                 values[i], i / columns, i % columns);
    for (int64_t i = 0; !status && i < rows * columns / Q8_0_VALUES; i++)
        encode_q8_0(values + i * Q8_0_VALUES, (uint8_t *)blocks + i * Q8_0_BYTES);
    isobit_leave_float_mode(mode);
    return status;
}
