/* The entry points of the formulas on rows. */
#include "attention/rows.h"

#include "runtime/check.h"
#include "runtime/dispatch.h"
#include "runtime/float_rows.h"
#include "runtime/sizes.h"

enum { TASK_ELEMENTS = 8192, ELEMENT_WORK = 16 };

typedef struct row_job {
    isobit_row_fn *function;
    const void *call;
    int64_t rows, columns, task_rows;
} row_job;

static void run_task(const void *job, int64_t task, isobit_worker *worker) {
    const row_job *it = job;
    int64_t begin = task * it->task_rows, end = isobit_min(begin + it->task_rows, it->rows);
    for (int64_t row = begin; row < end; row++) it->function(it->call, row);
    isobit_advance(worker, (end - begin) * it->columns * ELEMENT_WORK);
}

isobit_status isobit_run_rows(isobit_context *context, int64_t threads, isobit_row_fn *function,
                              const void *call, int64_t rows, int64_t columns) {
    if (columns == 0) return ISOBIT_OK;
    row_job job = {function, call, rows, columns, isobit_divide_up(TASK_ELEMENTS, columns)};
    context->total_work = (double)(rows * columns) * ELEMENT_WORK;
    return isobit_run_tasks(context, run_task, &job, isobit_divide_up(rows, job.task_rows),
                            isobit_min(threads, rows * columns / TASK_ELEMENTS), 0);
}

static isobit_status run_child(isobit_worker *worker, isobit_formula formula, int64_t rows,
                               int64_t columns, const void *call) {
    isobit_request request = {formula, ISOBIT_F32, (int64_t[]){rows, columns}, ISOBIT_ON_HOST};
    return isobit_dispatch_child((isobit_parent){worker, 0}, &request, call);
}

isobit_status isobit_normalize_child(isobit_worker *worker, const isobit_normalize_args *call) {
    return run_child(worker, ISOBIT_FORMULA_NORMALIZE, call->rows, call->columns, call);
}

isobit_status isobit_rotary_child(isobit_worker *worker, const isobit_rotary_args *call) {
    return run_child(worker, ISOBIT_FORMULA_ROTARY, call->rows, call->heads * call->head_size,
                     call);
}

isobit_status isobit_glu_child(isobit_worker *worker, const isobit_glu_args *call) {
    return run_child(worker, ISOBIT_FORMULA_GLU, call->rows, call->columns, call);
}

/* The first two extents are y and x, which this measures; the others are inputs. */
static isobit_status check_operands(isobit_extent *extents, int count, int64_t rows,
                                    int64_t columns, int64_t *y_row, int64_t *x_row) {
    isobit_status status = isobit_measure_float_rows(&extents[0], rows, columns, y_row);
    if (!status) status = isobit_measure_float_rows(&extents[1], rows, columns, x_row);
    if (status) return status;
    if (extents[0].first == extents[1].first && *y_row == *x_row) extents[1].bytes = 0;
    return isobit_check_extents(extents, count, 1, NULL);
}

static isobit_status check_shape(int64_t rows, int64_t columns) {
    isobit_status status = isobit_check_size("rows", rows);
    return status ? status : isobit_check_size("columns", columns);
}

static isobit_status dispatch(isobit_formula formula, int64_t rows, int64_t columns,
                              const void *call) {
    return isobit_dispatch_checked(formula, ISOBIT_F32, (int64_t[]){rows, columns}, ISOBIT_ON_HOST,
                                   call);
}

isobit_status isobit_normalize(const isobit_normalize_args *args) {
    isobit_normalize_args it;
    isobit_status status = isobit_import_struct(&it, sizeof it, args);
    if (!status) status = check_shape(it.rows, it.columns);
    if (status) return status;
    if (it.norm != ISOBIT_ROW_NORM_RMS && it.norm != ISOBIT_ROW_NORM_LAYER)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "norm is %d, neither RMS nor layer",
                           (int)it.norm);
    if (!isobit_is_finite_and_not_negative(it.epsilon))
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "epsilon is negative or not finite");
    int64_t row_bytes = it.columns * (int64_t)sizeof(float);
    isobit_extent extents[] = {{"y", it.y, 0},
                               {"x", it.x, 0},
                               {"weight", it.weight, it.weight ? row_bytes : 0},
                               {"bias", it.bias, it.bias ? row_bytes : 0}};
    status =
        check_operands(extents, ISOBIT_COUNT(extents), it.rows, it.columns, &it.y_row, &it.x_row);
    return status ? status : dispatch(ISOBIT_FORMULA_NORMALIZE, it.rows, it.columns, &it);
}

static isobit_status check_pairs(const isobit_rotary_args *it) {
    if (it->pairing != ISOBIT_ROTARY_PAIRING_HALVES &&
        it->pairing != ISOBIT_ROTARY_PAIRING_ADJACENT)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "pairing is %d, neither halves nor adjacent",
                           (int)it->pairing);
    if (it->pairs < 0 || it->pairs > it->head_size / 2)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "a head of %" PRId64 " has no %d pairs",
                           it->head_size, it->pairs);
    if (it->pairs > ISOBIT_MAX_HEAD_SIZE / 2)
        return ISOBIT_FAIL(ISOBIT_ERROR_LIMIT, "pairs is %d, past the limit of %d", it->pairs,
                           ISOBIT_MAX_HEAD_SIZE / 2);
    return ISOBIT_OK;
}

isobit_status isobit_rotary(const isobit_rotary_args *args) {
    isobit_rotary_args it;
    int64_t columns = 0;
    isobit_status status = isobit_import_struct(&it, sizeof it, args);
    if (status) return status;
    status = isobit_count_elements("a row", (int64_t[]){it.heads, it.head_size}, 2, &columns);
    if (!status) status = check_shape(it.rows, columns);
    if (!status) status = check_pairs(&it);
    if (status) return status;
    isobit_extent extents[] = {{"y", it.y, 0},
                               {"x", it.x, 0},
                               {"positions", it.positions, it.rows * (int64_t)sizeof(int64_t)},
                               {"frequencies", it.frequencies, it.pairs * (int64_t)sizeof(float)}};
    status = check_operands(extents, ISOBIT_COUNT(extents), it.rows, columns, &it.y_row, &it.x_row);
    for (int64_t i = 0; !status && i < it.rows; i++)
        if (it.positions[i] < -MAX_POSITION || it.positions[i] > MAX_POSITION)
            return ISOBIT_FAIL(ISOBIT_ERROR_LIMIT, "position %" PRId64 " is past the limit of 2^24",
                               it.positions[i]);
    return status ? status : dispatch(ISOBIT_FORMULA_ROTARY, it.rows, columns, &it);
}

isobit_status isobit_glu(const isobit_glu_args *args) {
    isobit_glu_args it;
    isobit_status status = isobit_import_struct(&it, sizeof it, args);
    if (!status) status = check_shape(it.rows, it.columns);
    if (!status) status = isobit_check_nonlinearity(it.nonlinearity);
    if (status) return status;
    isobit_extent extents[] = {{"y", it.y, 0}, {"x", it.x, 0}, {"up", it.up, 0}};
    if (it.up) status = isobit_measure_float_rows(&extents[2], it.rows, it.columns, &it.up_row);
    if (!status)
        status = check_operands(extents, ISOBIT_COUNT(extents), it.rows, it.columns, &it.y_row,
                                &it.x_row);
    return status ? status : dispatch(ISOBIT_FORMULA_GLU, it.rows, it.columns, &it);
}

isobit_status isobit_check_nonlinearity(isobit_nonlinearity it) {
    if (it == ISOBIT_NONLINEARITY_SILU || it == ISOBIT_NONLINEARITY_GELU ||
        it == ISOBIT_NONLINEARITY_GELU_TANH)
        return ISOBIT_OK;
    return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "nonlinearity is %d, which names none", (int)it);
}
