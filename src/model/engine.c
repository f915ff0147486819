/* An engine's life, its requests and its events. */
#include "model/engine.h"

#include <stdlib.h>
#include <string.h>

#include "model/sampler.h"
#include "runtime/check.h"
#include "runtime/float_mode.h"
#include "runtime/profile.h"
#include "runtime/system.h"

enum { USUAL_BATCH_TOKENS = 256, MOST_BATCH_TOKENS = 1 << 16, USUAL_CACHE_TOKENS = 16384 };

static isobit_status settle_options(const isobit_model *model, isobit_engine_options *it) {
    if (!model->architecture->is_decoder)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "a %s model only embeds: it has no logits",
                           model->architecture->name);
    if (!it->cache_type) it->cache_type = ISOBIT_F16;
    if (it->cache_type != ISOBIT_F16 && it->cache_type != ISOBIT_F32) {
        isobit_refuse_type(it->cache_type, ISOBIT_BIT(ISOBIT_F32) | ISOBIT_BIT(ISOBIT_F16));
        return ISOBIT_ERROR_ARGUMENT;
    }
    if (it->batch_tokens < 0 || it->batch_tokens > MOST_BATCH_TOKENS)
        return ISOBIT_FAIL(ISOBIT_ERROR_LIMIT, "batch_tokens is %d, outside 1 to %d",
                           it->batch_tokens, MOST_BATCH_TOKENS);
    if (!it->batch_tokens) it->batch_tokens = USUAL_BATCH_TOKENS;
    return isobit_check_size("cache_tokens", it->cache_tokens);
}

static int64_t count_pages(const isobit_pass *pass, int64_t tokens) {
    if (tokens) return isobit_divide_up(tokens, PAGE_POSITIONS);
    int64_t wanted = isobit_max(pass->model->config.context, USUAL_CACHE_TOKENS);
    int64_t slabs = isobit_profile()->memory_bytes / 4 / isobit_slabs_for(pass).slab_bytes;
    return isobit_min(isobit_divide_up(wanted, PAGE_POSITIONS),
                      slabs ? slabs * SLAB_PAGES : INT64_MAX);
}

static isobit_status equip(isobit_engine *it, const isobit_engine_options *options) {
    const isobit_model_config *config = &it->model->config;
    const int64_t rows = options->batch_tokens;
    it->pass = (isobit_pass){it->model, .page_type = options->cache_type, .keeps_layers = true};
    const int64_t pages = count_pages(&it->pass, options->cache_tokens);
    it->info.batch_tokens = rows;
    it->info.cache_tokens = pages * PAGE_POSITIONS;
    it->info.context = isobit_min(config->context, it->info.cache_tokens);
    isobit_status status = isobit_start_cache(&it->cache, pages, isobit_slabs_for(&it->pass));
    if (status) return status;
    it->pass_memory = isobit_allocate(isobit_lay_out_pass(&it->pass, rows, NULL));
    isobit_lay_out_pass(&it->pass, rows, it->pass_memory);
    it->events = calloc(2 * (size_t)rows, sizeof *it->events);
    it->batch = calloc((size_t)rows, sizeof(sequence *));
    it->outputs = calloc((size_t)rows, sizeof *it->outputs);
    it->logits = isobit_allocate(isobit_min(rows, LOGIT_ROWS) * config->vocabulary * F32_BYTES);
    if (it->pass_memory && it->events && it->batch && it->outputs && it->logits) return ISOBIT_OK;
    return ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for an engine");
}

isobit_status isobit_engine_create(const isobit_model *model, const isobit_engine_options *options,
                                   isobit_engine **engine) {
    isobit_engine_options own = {0};
    isobit_status status = isobit_require_ready(model);
    if (!status && options) status = isobit_import_struct(&own, sizeof own, options);
    if (!status) status = settle_options(model, &own);
    if (status) return status;
    if (!engine) return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "engine is a null pointer");
    isobit_engine *it = calloc(1, sizeof *it);
    if (!it) return ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for an engine");
    it->model = model;
    pthread_mutex_init(&it->stepping, NULL);
    pthread_mutex_init(&it->lock, NULL);
    status = equip(it, &own);
    if (status)
        isobit_engine_free(it);
    else
        *engine = it;
    return status;
}

void isobit_engine_free(isobit_engine *engine) {
    if (!engine) return;
    for (sequence *it = engine->oldest, *next = NULL; it; it = next) next = it->newer, free(it);
    isobit_end_cache(&engine->cache);
    free(engine->pass_memory);
    free(engine->events);
    free(engine->batch);
    free(engine->outputs);
    free(engine->logits);
    pthread_mutex_destroy(&engine->stepping);
    pthread_mutex_destroy(&engine->lock);
    free(engine);
}

static isobit_status check_prompt(const isobit_engine *engine, const isobit_prompt *it) {
    const int64_t context = engine->info.context;
    if (it->length < 1) return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "the prompt has no tokens");
    if (it->length > context - (it->max_tokens > 0))
        return ISOBIT_FAIL(ISOBIT_ERROR_LIMIT,
                           "the prompt has %" PRId64 " tokens, but the context%s is %" PRId64,
                           it->length, it->max_tokens > 0 ? ", with the output," : "", context);
    if (it->max_tokens < 0 || it->score_from < 0)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "max_tokens or score_from is negative");
    if (it->top_count < 0 || it->top_count > ISOBIT_MAX_TOP_TOKENS)
        return ISOBIT_FAIL(ISOBIT_ERROR_LIMIT,
                           "%" PRId64 " likeliest tokens were asked for, but the limit is %d",
                           it->top_count, ISOBIT_MAX_TOP_TOKENS);
    isobit_status status = isobit_check_tokens(engine->model, "the prompt", it->tokens, it->length);
    if (!status)
        status = isobit_check_tokens(engine->model, "stop_tokens", it->stop_tokens, it->stop_count);
    return status ? status : isobit_require_host("logits", it->logits);
}

/* Of `count` words, to the end of a sequence's block. */
static void *append_copy(int32_t **end, const void *words, int64_t count) {
    void *copy = *end;
    if (count) memcpy(copy, words, (size_t)count * sizeof **end);
    *end += count;
    return copy;
}

static sequence *make_sequence(isobit_prompt prompt, isobit_sampling sampling, int64_t context) {
    prompt.max_tokens = isobit_min(prompt.max_tokens, context - prompt.length);
    const int64_t most = prompt.length + prompt.max_tokens;
    const int64_t pages = isobit_divide_up(most, PAGE_POSITIONS);
    const int64_t words = prompt.stop_count + 2 * sampling.bias_count + most;
    sequence *it =
        malloc(sizeof *it + (size_t)pages * sizeof(char *) + (size_t)words * sizeof(int32_t));
    if (!it) return NULL;
    *it = (sequence){.length = prompt.length, .table.pages = (char **)(it + 1)};
    int32_t *end = (int32_t *)(it->table.pages + pages);
    prompt.stop_tokens = append_copy(&end, prompt.stop_tokens, prompt.stop_count);
    sampling.bias_tokens = append_copy(&end, sampling.bias_tokens, sampling.bias_count);
    sampling.biases = append_copy(&end, sampling.biases, sampling.bias_count);
    prompt.tokens = it->tokens = append_copy(&end, prompt.tokens, prompt.length);
    it->sampling = sampling;
    it->prompt = prompt;
    it->prompt.sampling = &it->sampling;
    int64_t first_token =
        prompt.score_from ? isobit_min(prompt.score_from, prompt.length) : prompt.length;
    it->next_output = prompt.logits ? 0 : first_token - 1;
    it->end_output = isobit_max(most - 1, prompt.logits ? prompt.length : 0);
    return it;
}

isobit_status isobit_engine_add(isobit_engine *engine, const isobit_prompt *prompt,
                                int64_t *request) {
    if (!engine || !request)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "engine or request is a null pointer");
    isobit_prompt own;
    isobit_sampling sampling = {0};
    isobit_status status = isobit_import_struct(&own, sizeof own, prompt);
    if (!status) status = check_prompt(engine, &own);
    if (!status && own.sampling)
        status = isobit_import_struct(&sampling, sizeof sampling, own.sampling);
    if (status) return status;
    isobit_float_mode mode = isobit_enter_float_mode();
    status = isobit_check_sampling(engine->model, &sampling);
    isobit_leave_float_mode(mode);
    if (status) return status;
    sequence *it = make_sequence(own, sampling, engine->info.context);
    if (!it) return ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for a request");

    pthread_mutex_lock(&engine->lock);
    *request = it->id = ++engine->requests_added;
    it->older = engine->newest;
    *(it->older ? &it->older->newer : &engine->oldest) = it;
    engine->newest = it;
    engine->info.requests++;
    pthread_mutex_unlock(&engine->lock);
    return ISOBIT_OK;
}

void isobit_drop_sequence(isobit_engine *engine, sequence *it) {
    isobit_release_pages(&engine->cache, &it->table);
    *(it->older ? &it->older->newer : &engine->oldest) = it->newer;
    *(it->newer ? &it->newer->older : &engine->newest) = it->older;
    engine->info.requests--;
    free(it);
}

isobit_status isobit_engine_cancel(isobit_engine *engine, int64_t request) {
    if (!engine) return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "engine is a null pointer");
    pthread_mutex_lock(&engine->lock);
    sequence *it = engine->oldest;
    while (it && it->id < request) it = it->newer;
    if (it && it->id == request) {
        it->cancelled = true;
        if (!it->in_batch) isobit_drop_sequence(engine, it);
    }
    int64_t kept = engine->events_read;
    for (int64_t i = kept; i < engine->event_count; i++)
        if (engine->events[i].request != request) engine->events[kept++] = engine->events[i];
    engine->event_count = kept;
    pthread_mutex_unlock(&engine->lock);
    return ISOBIT_OK;
}

isobit_status isobit_engine_next_event(isobit_engine *engine, isobit_event *event) {
    static const isobit_event none = {0};
    if (!engine) return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "engine is a null pointer");
    pthread_mutex_lock(&engine->lock);
    bool any = engine->events_read < engine->event_count;
    isobit_status status = isobit_export_struct(
        event, any ? &engine->events[engine->events_read] : &none, sizeof none);
    engine->events_read += any && !status;
    pthread_mutex_unlock(&engine->lock);
    return status;
}

isobit_status isobit_engine_get_info(isobit_engine *engine, isobit_engine_info *info) {
    if (!engine) return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "engine is a null pointer");
    pthread_mutex_lock(&engine->lock);
    isobit_engine_info own = engine->info;
    own.held_tokens = engine->cache.held * PAGE_POSITIONS;
    pthread_mutex_unlock(&engine->lock);
    return isobit_export_struct(info, &own, sizeof own);
}
