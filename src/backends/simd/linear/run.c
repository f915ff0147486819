/* Quantizes the activations, a round of rows at a time, and shares y among the threads. */
#include "backends/simd/linear/linear.h"
#include "runtime/profile.h"
#include "runtime/scratch.h"

#define VALUES_PER_THREAD 32768 /* to quantize; fewer do not pay for handing them over */

static void quantize_rows(const void *job, int64_t task, isobit_worker *worker) {
    const linear_round *round = job;
    const isobit_linear_call *call = round->call;
    int64_t end = isobit_min((task + 1) * round->cut.task_rows, round->rows);
    for (int64_t i = task * round->cut.task_rows; i < end && isobit_advance(worker, call->k); i++)
        round->variant->quantize(
            call->x + (round->first_row + i) * call->x_row * (int64_t)sizeof(float), call->k,
            round->rows, round->quantize_to + isobit_activation_index(round->rows, i, 0));
}

static isobit_status quantize_round(linear_round *round, isobit_context *context) {
    round->cut.task_rows = isobit_divide_up(VALUES_PER_THREAD, round->call->k);
    round->quantized = round->quantize_to;
    return isobit_run_tasks(context, quantize_rows, round,
                            isobit_divide_up(round->rows, round->cut.task_rows),
                            context->conditions->settings.threads, 0);
}

static void multiply_block(const void *job, int64_t task, isobit_worker *worker) {
    const linear_round *round = job;
    int64_t row = task / round->cut.column_tasks * round->cut.task_rows;
    int64_t column = round->call->begin / PANEL_ROWS * PANEL_ROWS +
                     task % round->cut.column_tasks * round->cut.task_columns;
    round->variant->multiply(round, row, isobit_min(round->cut.task_rows, round->rows - row),
                             column, isobit_min(column + round->cut.task_columns, round->call->end),
                             worker);
}

/* From beyond L2, AMD's cores with VNNI draw half as much again with two streams as with four. With
 * one they draw up to a fifth more still, if the kind is quick to unpack. */
static int64_t count_streams(const isobit_hardware *profile, const isobit_kind_entry *kind,
                             int64_t bytes) {
    if (!profile->byte_dot || !isobit_is_amd(profile) || bytes <= profile->l2_bytes) return STREAMS;
    return kind->block_values == 32 || kind->id == ISOBIT_KIND_Q8_K ? 1 : 2;
}

static isobit_status multiply_round(linear_round *round, isobit_context *context) {
    const isobit_linear_call *call = round->call;
    int64_t columns = call->end - call->begin / PANEL_ROWS * PANEL_ROWS;
    round->streams =
        count_streams(context->conditions->profile, call->kind, columns * call->row_bytes);
    round->cut = isobit_cut_linear(context, call->int8, round->rows, columns, call->k,
                                   round->variant->tile_columns);
    return isobit_run_tasks(context, multiply_block, round,
                            round->cut.row_tasks * round->cut.column_tasks, round->cut.threads,
                            LINEAR_SCRATCH_BYTES);
}

static isobit_status run_rounds(const isobit_linear_call *call, const linear_variant *variant,
                                isobit_context *context) {
    linear_round round = {call, variant, 0, call->m, call->quantize_to, call->quantized, {0}, 0};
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
