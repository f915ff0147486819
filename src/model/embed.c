/* Embeddings. A sequence goes through the model whole, so its pages serve each layer in turn. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "model/pass.h"
#include "numerics/nan.h"
#include "runtime/check.h"
#include "runtime/scratch.h"
#include "runtime/system.h"

enum { BATCH_TOKENS = 256, MOST_KEPT_BYTES = 32 << 20 };

typedef struct embedding {
    isobit_embed_args args;
    isobit_pass pass;
    int64_t tokens, most_rows, most_pages;
    char **pages;
} embedding;

/* The squares are exact in f64, and are added in order. */
static void scale_to_unit_length(float *values, int64_t count) {
    double squares = 0;
    for (int64_t i = 0; i < count; i++) squares += (double)values[i] * values[i];
    double length = sqrt(squares);
    for (int64_t i = 0; length != 0 && i < count; i++) values[i] = (float)(values[i] / length);
}

/* Writes the embeddings of one sequence's states, and returns their end. */
static float *pool(const embedding *it, const float *states, int64_t rows, float *to) {
    const int64_t width = it->pass.model->config.width;
    float *end = to + (it->args.pooling == ISOBIT_EMBEDDING_POOLING_NONE ? rows : 1) * width;
    memcpy(to, states, (size_t)(end - to) * sizeof *to);
    if (it->args.pooling == ISOBIT_EMBEDDING_POOLING_MEAN) {
        for (int64_t row = 1; row < rows; row++)
            for (int64_t i = 0; i < width; i++) to[i] += states[row * width + i];
        for (int64_t i = 0; i < width; i++) to[i] /= (float)rows;
    }
    for (float *row = to; it->args.normalize && row < end; row += width)
        scale_to_unit_length(row, width);
    for (; to < end; to++) *to = isnan(*to) ? ISOBIT_NAN_F32 : *to;
    return end;
}

static void embed_batches(void *job) {
    embedding *it = job;
    isobit_pass *pass = &it->pass;
    const int32_t *tokens = it->args.tokens;
    const int64_t *length = it->args.lengths, *end = length + it->args.count;
    float *to = it->args.embeddings;
    while (length < end) {
        pass->rows = pass->chunk_count = 0;
        for (int64_t used = 0; length < end; tokens += *length++) {
            int64_t pages = isobit_divide_up(*length, PAGE_POSITIONS);
            if (pass->rows + *length > it->most_rows || used + pages > it->most_pages) break;
            int64_t outputs = it->args.pooling == ISOBIT_EMBEDDING_POOLING_LAST ? 1 : *length;
            isobit_add_chunk(pass, tokens, 0, *length, outputs, it->pages + used);
            used += pages;
        }
        pass->model->architecture->forward(pass);
        if (isobit_stopped(pass->worker->context)) return;
        for (int64_t i = 0, row = 0; i < pass->chunk_count; row += pass->outputs[i++])
            to = pool(it, pass->normed + row * pass->model->config.width, pass->outputs[i], to);
    }
}

/* Also sizes the batches. */
static isobit_status check_sequences(const isobit_model *model, embedding *it) {
    const isobit_embed_args *args = &it->args;
    isobit_status status = isobit_check_size("count", args->count);
    if (status) return status;
    isobit_extent all[] = {{"embeddings", args->embeddings, 0},
                           {"lengths", args->lengths, args->count * (int64_t)sizeof(int64_t)},
                           {"tokens", args->tokens, 0}};
    status = isobit_check_extents(&all[1], 1, 0, NULL);
    int64_t longest = 0, pages = 0;
    for (int64_t i = 0; !status && i < args->count; i++) {
        int64_t length = args->lengths[i];
        if (length < 1 || length > model->config.context)
            return ISOBIT_FAIL(length < 1 ? ISOBIT_ERROR_ARGUMENT : ISOBIT_ERROR_LIMIT,
                               "sequence %" PRId64 " has %" PRId64
                               " tokens, but the model takes 1 to %" PRId64,
                               i, length, model->config.context);
        it->tokens += length, pages += isobit_divide_up(length, PAGE_POSITIONS);
        longest = isobit_max(longest, length);
    }
    if (!status) status = isobit_check_tokens(model, "tokens", args->tokens, it->tokens);
    if (status) return status;
    it->most_rows = isobit_min(it->tokens, isobit_max(longest, BATCH_TOKENS));
    it->most_pages = isobit_min(pages, isobit_divide_up(it->most_rows, PAGE_POSITIONS) + 32);
    all[0].bytes = (args->pooling == ISOBIT_EMBEDDING_POOLING_NONE ? it->tokens : args->count) *
                   model->config.width * (int64_t)sizeof(float);
    all[2].bytes = it->tokens * (int64_t)sizeof(int32_t);
    return isobit_check_extents(all, ISOBIT_COUNT(all), 1, NULL);
}

/* The thread keeps a workspace of the usual size: touching new memory costs a twelfth of a batch.
 */
static isobit_status run(embedding *it) {
    const isobit_slabs slabs = isobit_slabs_for(&it->pass);
    const int64_t pages_at = isobit_lay_out_pass(&it->pass, it->most_rows, NULL);
    const int64_t table_at = pages_at + isobit_slabs_bytes(slabs, it->most_pages);
    const int64_t bytes = table_at + it->most_pages * (int64_t)sizeof(char *);
    const bool is_kept = bytes <= MOST_KEPT_BYTES;
    char *memory = is_kept ? isobit_scratch_take(bytes) : isobit_allocate(bytes);
    if (!memory)
        return ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for a batch of %" PRId64 " tokens",
                           it->most_rows);
    isobit_lay_out_pass(&it->pass, it->most_rows, memory);
    it->pages = (char **)(memory + table_at);
    for (int64_t i = 0; i < it->most_pages; i++)
        it->pages[i] = memory + pages_at + isobit_page_offset(slabs, i);
    isobit_status status = isobit_dispatch_pass(&it->pass, it->tokens, 0, embed_batches, it);
    (is_kept ? isobit_scratch_give : free)(memory);
    return status;
}

isobit_status isobit_model_embed(const isobit_model *model, const isobit_embed_args *args) {
    embedding it = {.pass = {.model = model, .page_type = ISOBIT_F32}};
    isobit_status status = isobit_require_ready(model);
    if (!status) status = isobit_import_struct(&it.args, sizeof it.args, args);
    if (!status) status = isobit_check_pooling(it.args.pooling);
    if (status) return status;
    if (!it.args.pooling) it.args.pooling = model->config.pooling;
    status = check_sequences(model, &it);
    return status ? status : run(&it);
}
