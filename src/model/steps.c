/* The steps of a transformer's layer. What lies between two products is done a few rows at a time,
 * while those are in cache. */
#include <math.h>
#include <string.h>

#include "attention/rows.h"
#include "model/pass.h"
#include "quant/linear.h"
#include "runtime/dispatch.h"

enum { TASK_ELEMENTS = 8192 };

/* `step` is whatever the function needs beside the pass. */
typedef void rows_fn(const isobit_pass *pass, const void *step, int64_t first, int64_t rows,
                     isobit_worker *worker);

typedef struct rows_job {
    const isobit_pass *pass;
    rows_fn *function;
    const void *step;
    int64_t task_rows;
} rows_job;

static void run_rows(const void *job, int64_t task, isobit_worker *worker) {
    const rows_job *it = job;
    int64_t first = task * it->task_rows;
    it->function(it->pass, it->step, first, isobit_min(it->task_rows, it->pass->rows - first),
                 worker);
}

static void for_rows(isobit_pass *pass, int64_t columns, rows_fn *function, const void *step) {
    isobit_context *context = pass->worker->context;
    rows_job job = {pass, function, step, isobit_divide_up(TASK_ELEMENTS, columns)};
    if (isobit_stopped(context)) return;
    if (pass->rows <= job.task_rows)
        function(pass, step, 0, pass->rows, pass->worker);
    else
        isobit_run_tasks(context, run_rows, &job, isobit_divide_up(pass->rows, job.task_rows),
                         isobit_max_threads(context), 0);
}

static void add(float *restrict to, const float *restrict terms, int64_t count) {
    for (int64_t i = 0; terms && i < count; i++) to[i] += terms[i];
}

static void decode_row(const model_tensor *table, int64_t row, float *values) {
    const isobit_kind_entry *kind = table->kind;
    const int64_t row_bytes = isobit_kind_bytes(kind, table->columns);
    if (row >= table->rows_in_panels) {
        isobit_decode(kind, table->bytes + row * row_bytes, table->columns, values);
        return;
    }
    const uint8_t *panel = table->bytes + (row - row % PANEL_ROWS) * row_bytes;
    for (int64_t start = 0; start < table->columns; start += ISOBIT_RUN) {
        uint8_t stored[ISOBIT_RUN * F32_BYTES];
        int64_t count = isobit_min(ISOBIT_RUN, table->columns - start);
        isobit_unpack_row(kind, panel + PANEL_ROWS * isobit_kind_bytes(kind, start),
                          row % PANEL_ROWS, count / kind->block_values, stored);
        isobit_decode(kind, stored, count, values + start);
    }
}

/* Each token has the first type. */
static void look_up_rows(const isobit_pass *pass, const void *step, int64_t first, int64_t rows,
                         isobit_worker *worker) {
    (void)worker;
    const model_tensor *own = step;
    const int64_t width = pass->model->config.width;
    float *type = pass->normed + first * width;
    if (own[ROLE_TYPE_EMBEDDING].kind) decode_row(&own[ROLE_TYPE_EMBEDDING], 0, type);
    for (int64_t row = first; row < first + rows; row++) {
        float *state = pass->state + row * width, *update = pass->update + row * width;
        decode_row(&own[ROLE_TOKEN_EMBEDDING], pass->tokens[row], state);
        if (own[ROLE_TYPE_EMBEDDING].kind) add(state, type, width);
        if (own[ROLE_POSITION_EMBEDDING].kind)
            decode_row(&own[ROLE_POSITION_EMBEDDING], pass->positions[row], update);
        else
            memset(update, 0, (size_t)width * sizeof *update);
    }
}

void isobit_look_up(isobit_pass *pass) {
    for_rows(pass, pass->model->config.width, look_up_rows, pass->model->sets[0]);
}

static void normalize_rows(const isobit_pass *pass, const void *step, int64_t first, int64_t rows,
                           isobit_worker *worker) {
    const isobit_residual_norm *it = step;
    const int64_t width = pass->model->config.width;
    for (int64_t row = first; row < first + rows; row++) {
        add(pass->update + row * width, it->update_bias, width);
        add(pass->state + row * width, pass->update + row * width, width);
    }
    isobit_normalize_child(worker, &(isobit_normalize_args){.norm = it->norm,
                                                            .epsilon = pass->model->config.epsilon,
                                                            .rows = rows,
                                                            .columns = width,
                                                            .x = pass->state + first * width,
                                                            .x_row = width,
                                                            .weight = it->weight,
                                                            .bias = it->bias,
                                                            .y = it->to + first * width,
                                                            .y_row = width});
}

void isobit_add_and_normalize(isobit_pass *pass, isobit_residual_norm step) {
    for_rows(pass, pass->model->config.width, normalize_rows, &step);
}

static void run_linear(isobit_pass *pass, const isobit_linear_call *call) {
    isobit_request request = {ISOBIT_FORMULA_LINEAR, ISOBIT_F32,
                              (int64_t[]){call->m, call->end, call->k}, ISOBIT_ON_HOST};
    double work = (double)call->m * (double)call->end * (double)call->k;
    isobit_dispatch_child((isobit_parent){pass->worker, work}, &request, call);
}

/* Matrices of one kind run as one. If there are several kinds, x is quantized once for all. */
void isobit_project(isobit_pass *pass, const model_tensor *first, int64_t count, int64_t rows,
                    const float *x, int64_t x_row, float *y, int64_t y_row) {
    const model_tensor *end = first + count;
    isobit_linear_call call = {
        .m = rows, .k = first->columns, .x = (const char *)x, .x_row = x_row, .y_row = y_row};
    const isobit_activation *quantized = NULL;
    for (const model_tensor *it = first, *next = NULL; rows && it < end; it = next) {
        isobit_linear_call part = call;
        part.end = it->rows;
        for (next = it + 1; next < end && next->kind == it->kind && part.end % PANEL_ROWS == 0;
             next++)
            part.end += next->rows;
        part.int8 = it->kind->split;
        if (part.int8 && next < end && !quantized) {
            isobit_linear_call quantizing = call;
            quantized = quantizing.quantize_to = pass->quantized;
            run_linear(pass, &quantizing);
        }
        part.kind = it->kind;
        part.weights = it->bytes;
        part.row_bytes = isobit_kind_bytes(it->kind, it->columns);
        part.rows_in_panels = isobit_rows_in_panels(it->kind, part.end);
        part.quantized = part.int8 ? quantized : NULL;
        part.y = (char *)y;
        run_linear(pass, &part);
        y += part.end;
    }
}

static void normalize_heads(const isobit_model_config *config, const model_tensor *weight, float *x,
                            int64_t heads, isobit_worker *worker) {
    if (!weight->kind) return;
    isobit_normalize_child(worker, &(isobit_normalize_args){.norm = ISOBIT_ROW_NORM_RMS,
                                                            .epsilon = config->epsilon,
                                                            .rows = heads,
                                                            .columns = config->head_size,
                                                            .x = x,
                                                            .x_row = config->head_size,
                                                            .weight = isobit_vector_of(weight),
                                                            .y = x,
                                                            .y_row = config->head_size});
}

/* The biases, the heads' own norms, and rotary embedding, where the model has them. */
static void prepare_heads(const isobit_pass *pass, const void *step, int64_t first, int64_t rows,
                          isobit_worker *worker) {
    const model_tensor *layer = step;
    const isobit_model_config *it = &pass->model->config;
    const int64_t queries = layer[ROLE_QUERY].rows, keys = layer[ROLE_KEY].rows;
    const int64_t length = pass->heads_row;
    float *heads = pass->heads + first * length;
    for (float *q = heads; q < heads + rows * length; q += length) {
        add(q, isobit_vector_of(&layer[ROLE_QUERY_BIAS]), queries);
        add(q + queries, isobit_vector_of(&layer[ROLE_KEY_BIAS]), keys);
        add(q + queries + keys, isobit_vector_of(&layer[ROLE_VALUE_BIAS]), keys);
        normalize_heads(it, &layer[ROLE_QUERY_NORM], q, it->heads, worker);
        normalize_heads(it, &layer[ROLE_KEY_NORM], q + queries, it->kv_heads, worker);
    }
    if (!pass->model->architecture->is_decoder) return;
    isobit_rotary_child(worker, &(isobit_rotary_args){.rows = rows,
                                                      .heads = it->heads + it->kv_heads,
                                                      .head_size = it->head_size,
                                                      .pairing = ISOBIT_ROTARY_PAIRING_HALVES,
                                                      .pairs = (int32_t)(it->head_size / 2),
                                                      .positions = pass->positions + first,
                                                      .frequencies = pass->model->frequencies,
                                                      .x = heads,
                                                      .x_row = length,
                                                      .y = heads,
                                                      .y_row = length});
}

/* Gives each chunk its arrays. With `only_wanted`, the other rows have no queries, and leave. */
static void point_chunks(isobit_pass *pass, bool only_wanted) {
    const isobit_model_config *it = &pass->model->config;
    const int64_t length = pass->heads_row, queries = it->heads * it->head_size;
    int64_t row = 0, kept = 0;
    for (int64_t i = 0; i < pass->chunk_count; i++) {
        isobit_attention_sequence *chunk = &pass->chunks[i];
        const float *k = pass->heads + row * length + queries;
        chunk->k = (const char *)k;
        chunk->v = (const char *)(k + it->kv_heads * it->head_size);
        chunk->queries = only_wanted ? pass->outputs[i] : chunk->appended;
        int64_t first = row + chunk->appended - chunk->queries;
        chunk->q = pass->heads + first * length;
        chunk->y = pass->mixed + kept * queries;
        if (kept != first)
            memmove(pass->state + kept * it->width, pass->state + first * it->width,
                    (size_t)(chunk->queries * it->width) * sizeof(float));
        row += chunk->appended, kept += chunk->queries;
    }
    pass->rows = kept;
}

/* 1 / sqrt(head_size) in f64, and then rounded. */
static float attention_scale(int64_t head_size) { return (float)(1 / sqrt((double)head_size)); }

void isobit_attend(isobit_pass *pass, int64_t layer, const float *x) {
    const isobit_model_config *it = &pass->model->config;
    const model_tensor *own = isobit_layer(pass->model, layer);
    const isobit_head_steps steps = {0, pass->heads_row, it->head_size};
    isobit_project(pass, &own[ROLE_QUERY], 3, pass->rows, x, it->width, pass->heads,
                   pass->heads_row);
    for_rows(pass, steps.position, prepare_heads, own);
    point_chunks(pass, layer == it->layers - 1);
    isobit_attention_call call = {.sequences = pass->chunks,
                                  .count = pass->chunk_count,
                                  .heads = it->heads,
                                  .kv_heads = it->kv_heads,
                                  .head_size = it->head_size,
                                  .window = layer < it->full_layers ? 0 : it->window,
                                  .causal = pass->model->architecture->is_decoder,
                                  .scale = attention_scale(it->head_size),
                                  .given_type = ISOBIT_F32,
                                  .page_type = pass->page_type,
                                  .first_head = pass->keeps_layers ? layer * it->kv_heads : 0,
                                  .q_steps = steps,
                                  .k_steps = steps,
                                  .v_steps = steps,
                                  .y_steps = {0, it->heads * it->head_size, it->head_size}};
    isobit_attention_child((isobit_parent){pass->worker, 0}, &call);
    isobit_project(pass, &own[ROLE_MIXER], 1, pass->rows, pass->mixed, call.y_steps.position,
                   pass->update, it->width);
}

static void activate_rows(const isobit_pass *pass, const void *step, int64_t first, int64_t rows,
                          isobit_worker *worker) {
    const model_tensor *layer = step;
    const int64_t gates = layer[ROLE_GATE].rows, ups = layer[ROLE_UP].rows,
                  length = pass->inner_row;
    float *inner = pass->inner + first * length;
    for (float *row = inner; row < inner + rows * length; row += length) {
        add(row, isobit_vector_of(&layer[ROLE_GATE_BIAS]), gates);
        add(row + gates, isobit_vector_of(&layer[ROLE_UP_BIAS]), ups);
    }
    isobit_glu_child(worker, &(isobit_glu_args){.nonlinearity = pass->model->config.nonlinearity,
                                                .rows = rows,
                                                .columns = ups,
                                                .x = inner,
                                                .x_row = length,
                                                .up = gates ? inner + gates : NULL,
                                                .up_row = length,
                                                .y = inner,
                                                .y_row = length});
}

void isobit_feed_forward(isobit_pass *pass, int64_t layer, const float *x) {
    const model_tensor *own = isobit_layer(pass->model, layer);
    const bool gated = own[ROLE_GATE].kind;
    isobit_project(pass, &own[gated ? ROLE_GATE : ROLE_UP], 1 + gated, pass->rows, x,
                   pass->model->config.width, pass->inner, pass->inner_row);
    for_rows(pass, pass->inner_row, activate_rows, own);
    isobit_project(pass, &own[ROLE_DOWN], 1, pass->rows, pass->inner, pass->inner_row, pass->update,
                   pass->model->config.width);
}
