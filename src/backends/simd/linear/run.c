/* Quantizes the activations, a round of rows at a time, and shares y among the threads. */
#include "backends/simd/linear/linear.h"
#include "runtime/scratch.h"

#define VALUES_PER_THREAD 32768 /* to quantize; fewer do not pay for handing them over */
#define WORK_PER_THREAD 400000  /* multiply-adds, likewise */
#define UNPACKING_ROWS 2        /* reading a weight costs about as much as this many rows */

static void quantize_rows(const void *job, int64_t task, isobit_worker *worker) {
    const linear_round *round = job;
    const isobit_linear_call *call = round->call;
    int64_t end = isobit_min((task + 1) * round->task_rows, round->rows);
    for (int64_t i = task * round->task_rows; i < end && isobit_advance(worker, call->k); i++)
        round->variant->quantize(
            call->x + (round->first_row + i) * call->x_row * (int64_t)sizeof(float), call->k,
            round->rows, round->quantize_to + isobit_activation_index(round->rows, i, 0));
}

static isobit_status quantize_round(linear_round *round, isobit_context *context) {
    round->task_rows = isobit_divide_up(VALUES_PER_THREAD, round->call->k);
    round->quantized = round->quantize_to;
    return isobit_run_tasks(context, quantize_rows, round,
                            isobit_divide_up(round->rows, round->task_rows),
                            context->conditions->settings.threads, 0);
}

static void multiply_block(const void *job, int64_t task, isobit_worker *worker) {
    const linear_round *round = job;
    int64_t row = task / round->column_tasks * round->task_rows;
    int64_t column = round->call->begin / PANEL_ROWS * PANEL_ROWS +
                     task % round->column_tasks * round->task_columns;
    round->variant->multiply(round, row, isobit_min(round->task_rows, round->rows - row), column,
                             isobit_min(column + round->task_columns, round->call->end), worker);
}

/* Threads take different rows of W where they can, so that each weight is read once. Several tasks
 * to a thread let a fast core make up for a slow one. */
static isobit_status multiply_round(linear_round *round, isobit_context *context) {
    const isobit_linear_call *call = round->call;
    int64_t columns = call->end - call->begin / PANEL_ROWS * PANEL_ROWS;
    double work = (double)(round->rows + UNPACKING_ROWS) * (double)columns * (double)call->k;
    int64_t threads = isobit_useful_threads(context, work, WORK_PER_THREAD);
    int64_t tasks =
        threads == 1 ? 1 : threads * (work > (double)threads * 32 * WORK_PER_THREAD ? 16 : 4);

    int64_t most_rows = call->int8 ? INT8_PASS_ROWS : F32_PASS_ROWS;
    int64_t unit = round->rows > 16 || round->rows == 1
                       ? INT8_PASS_COLUMNS
                       : isobit_max(2 * PANEL_ROWS, round->variant->tile_columns);
    int64_t units = isobit_divide_up(columns, unit);
    int64_t for_threads = isobit_min(isobit_divide_up(2 * (threads - 1), units), round->rows / 16);
    int64_t row_tasks =
        isobit_max(1, isobit_max(isobit_divide_up(round->rows, most_rows), for_threads));
    round->task_rows = isobit_round_up(isobit_divide_up(round->rows, row_tasks), 8);
    row_tasks = isobit_divide_up(round->rows, round->task_rows);
    round->task_columns = isobit_divide_up(units, isobit_divide_up(tasks, row_tasks)) * unit;
    if (!call->int8 && round->task_columns > F32_PASS_COLUMNS / 2)
        round->task_columns = isobit_round_up(round->task_columns, F32_PASS_COLUMNS);
    round->column_tasks = isobit_divide_up(columns, round->task_columns);
    return isobit_run_tasks(context, multiply_block, round, row_tasks * round->column_tasks,
                            threads, LINEAR_SCRATCH_BYTES);
}

static isobit_status run_rounds(const isobit_linear_call *call, const linear_variant *variant,
                                isobit_context *context) {
    linear_round round = {call, variant, 0, call->m, call->quantize_to, call->quantized, 0, 0, 0};
    if (call->quantize_to) return quantize_round(&round, context);
    if (!call->int8 || call->quantized) return multiply_round(&round, context);

    round.quantize_to = (isobit_activation *)((char *)context->scratch + LINEAR_SCRATCH_BYTES);
    int64_t most_rows = isobit_round_bytes(call->m, call->k) / isobit_activation_bytes(1, call->k);
    int64_t even_rows = isobit_divide_up(call->m, isobit_divide_up(call->m, most_rows));
    isobit_status status = ISOBIT_OK;
    for (; round.first_row < call->m && !status; round.first_row += round.rows) {
        round.rows = isobit_min(even_rows, call->m - round.first_row);
        status = quantize_round(&round, context);
        if (!status) status = multiply_round(&round, context);
    }
    return status;
}

isobit_status isobit_run_linear(const isobit_linear_call *call, const linear_variant *variant,
                                isobit_context *context) {
    bool quantizes = call->int8 && !call->quantized;
    context->total_work = (double)call->m * (double)call->k *
                          (double)(call->end - call->begin + (quantizes || call->quantize_to));
    if (call->quantize_to) { /* it needs no scratch, and so must allocate none */
        context->scratch = call->quantize_to;
        return run_rounds(call, variant, context);
    }
    context->scratch =
        call->workspace
            ? call->workspace
            : isobit_scratch_take(isobit_linear_bytes(quantizes ? call->m : 0, call->k));
    if (!context->scratch) return ISOBIT_ERROR_MEMORY;
    isobit_status status = run_rounds(call, variant, context);
    if (!call->workspace) isobit_scratch_give(context->scratch);
    return status;
}
