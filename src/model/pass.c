/* A pass's memory and its batch, and how it runs as a formula. */
#include "model/pass.h"

#include "model/formulas.h"
#include "quant/linear.h"
#include "runtime/dispatch.h"

static void *carve(char *memory, int64_t *used, int64_t bytes) {
    int64_t at = *used;
    *used += isobit_round_up(bytes, ISOBIT_CACHE_LINE);
    return memory ? memory + at : NULL;
}

/* An odd number of cache lines, so that a column's lines spread over all of a cache's sets. */
static int64_t spread_step(int64_t length) {
    const int64_t line = ISOBIT_CACHE_LINE / F32_BYTES;
    return (isobit_divide_up(length, line) | 1) * line;
}

int64_t isobit_lay_out_pass(isobit_pass *pass, int64_t rows, char *memory) {
    const isobit_model_config *it = &pass->model->config;
    const int64_t floats = rows * F32_BYTES,
                  inner_parts = 1 + pass->model->architecture->is_decoder;
    pass->heads_row = spread_step((it->heads + 2 * it->kv_heads) * it->head_size);
    pass->inner_row = spread_step(inner_parts * it->inner_width);
    int64_t used = 0;
    pass->tokens = carve(memory, &used, rows * (int64_t)sizeof *pass->tokens);
    pass->positions = carve(memory, &used, rows * (int64_t)sizeof *pass->positions);
    pass->chunks = carve(memory, &used, rows * (int64_t)sizeof *pass->chunks);
    pass->outputs = carve(memory, &used, rows * (int64_t)sizeof *pass->outputs);
    pass->state = carve(memory, &used, floats * it->width);
    pass->update = carve(memory, &used, floats * it->width);
    pass->normed = carve(memory, &used, floats * it->width);
    pass->quantized = carve(memory, &used, isobit_activation_bytes(rows, it->width));
    int64_t shared = used; /* attention and the network take turns in the rest */
    pass->inner = carve(memory, &shared, floats * pass->inner_row);
    pass->heads = carve(memory, &used, floats * pass->heads_row);
    pass->mixed = carve(memory, &used, floats * it->heads * it->head_size);
    return isobit_max(used, shared);
}

void isobit_add_chunk(isobit_pass *pass, const int32_t *tokens, int64_t begin, int64_t end,
                      int64_t outputs, char *const *pages) {
    pass->outputs[pass->chunk_count] = outputs;
    pass->chunks[pass->chunk_count++] =
        (isobit_attention_sequence){.length = end, .appended = end - begin, .pages = pages};
    for (int64_t position = begin; position < end; position++, pass->rows++)
        pass->tokens[pass->rows] = tokens[position], pass->positions[pass->rows] = position;
}

/* The multiply-adds of one token in the layers' matrices. */
static double token_work(const isobit_model *model) {
    const model_tensor *layer = isobit_layer(model, 0);
    int64_t work = 0;
    for (tensor_role role = FIRST_LAYER_ROLE; role < ROLES; role++)
        work += layer[role].rows * layer[role].columns;
    return (double)(work * model->config.layers);
}

typedef struct model_call {
    isobit_pass *pass;
    int64_t tokens, logit_rows;
    void (*function)(void *job);
    void *job;
} model_call;

/* A model is repeatable wholly or not at all, so no child takes an envelope kernel. */
isobit_status isobit_run_model(const void *call, isobit_context *context, int64_t threads) {
    const model_call *it = call;
    const isobit_model_config *config = &it->pass->model->config;
    const isobit_conditions *given = context->conditions;
    isobit_conditions own = *given;
    own.settings.fidelity = ISOBIT_FIDELITY_IDENTICAL;
    own.settings.threads = threads;
    context->conditions = &own;
    context->total_work = (double)it->tokens * token_work(it->pass->model) +
                          (double)it->logit_rows * (double)(config->vocabulary * config->width);
    isobit_worker worker = {.context = context};
    it->pass->worker = &worker;
    it->function(it->job);
    it->pass->worker = NULL;
    context->conditions = given;
    /* A refusal would send the half-done pass to another backend. */
    if (isobit_stopped(context) == ISOBIT_ERROR_MEMORY && !context->child_failed)
        return ISOBIT_FAIL(ISOBIT_ERROR_WORKSPACE, "no memory for a model's workspace");
    return isobit_stopped(context);
}

isobit_status isobit_reference_model_scalar_f32(const void *call, isobit_context *context) {
    return isobit_run_model(call, context, 1);
}

isobit_status isobit_dispatch_pass(isobit_pass *pass, int64_t tokens, int64_t logit_rows,
                                   void (*function)(void *job), void *job) {
    const isobit_model_config *it = &pass->model->config;
    return isobit_dispatch_checked(ISOBIT_FORMULA_MODEL, ISOBIT_F32,
                                   (int64_t[]){tokens, it->layers, it->width}, ISOBIT_ON_HOST,
                                   &(model_call){pass, tokens, logit_rows, function, job});
}
