/* Runs a batch, and turns its logits into events. */
#include <math.h>
#include <string.h>

#include "model/digest.h"
#include "model/engine.h"
#include "model/sampler.h"
#include "runtime/error.h"

/* Leaves the kind at NONE for a row that is only copied. */
static void read_logits(batch_output *it, const float *logits, int64_t vocabulary,
                        isobit_worker *worker) {
    const sequence *owner = it->owner;
    const isobit_prompt *prompt = &owner->prompt;
    const int64_t next = it->position + 1, bytes = vocabulary * (int64_t)sizeof *logits;
    const bool is_scored =
        prompt->score_from && next >= prompt->score_from && next < prompt->length;
    if (prompt->logits && next <= prompt->length)
        memcpy(prompt->logits + it->position * vocabulary, logits, (size_t)bytes);
    if (!is_scored && (next < prompt->length || !prompt->max_tokens)) return;

    isobit_event *event = &it->event;
    const logit_row row = {logits, vocabulary, owner->tokens, next, prompt->length};
    const float partition = isobit_log_partition(worker, &row);
    event->kind = ISOBIT_EVENT_KIND_NOT_FINITE;
    if (!isfinite(partition)) return;
    event->token = is_scored ? owner->tokens[next] : isobit_sample(worker, &owner->sampling, &row);
    if (event->token < 0) return;
    event->kind = is_scored ? ISOBIT_EVENT_KIND_SCORED : ISOBIT_EVENT_KIND_GENERATED;
    event->position = next;
    event->digest = isobit_extend_digest(0, logits, bytes);
    event->logprob = logits[event->token] - partition;
    event->top_count = (int32_t)isobit_min(prompt->top_count, vocabulary);
    isobit_find_likeliest(&row, event->top_count, event->top_tokens);
    for (int32_t i = 0; i < event->top_count; i++)
        event->top_logprobs[i] = logits[event->top_tokens[i]] - partition;
}

typedef struct logit_round {
    const isobit_engine *engine;
    batch_output *outputs;
} logit_round;

static void read_row(const void *job, int64_t row, isobit_worker *worker) {
    const logit_round *it = job;
    const int64_t vocabulary = it->engine->model->config.vocabulary;
    read_logits(&it->outputs[row], it->engine->logits + row * vocabulary, vocabulary, worker);
}

/* A model without an output matrix uses its embeddings. */
static void compute(void *job) {
    isobit_engine *engine = job;
    isobit_pass *pass = &engine->pass;
    isobit_context *context = pass->worker->context;
    const model_tensor *own = engine->model->sets[0];
    const model_tensor *output = &own[own[ROLE_OUTPUT].kind ? ROLE_OUTPUT : ROLE_TOKEN_EMBEDDING];
    engine->model->architecture->forward(pass);
    for (int64_t first = 0; first < engine->output_count; first += LOGIT_ROWS) {
        int64_t rows = isobit_min(LOGIT_ROWS, engine->output_count - first);
        isobit_project(pass, output, 1, rows, pass->normed + first * output->columns,
                       output->columns, engine->logits, output->rows);
        isobit_run_tasks(context, read_row, &(logit_round){engine, engine->outputs + first}, rows,
                         isobit_max_threads(context), isobit_sampler_scratch_bytes(output->rows));
    }
}

static void emit(isobit_engine *engine, const sequence *owner, const isobit_event *given) {
    isobit_event *event = &engine->events[engine->event_count++];
    *event = *given;
    event->request = owner->id;
    event->digest = owner->digest;
    event->cached_tokens = owner->cached_tokens;
}

static void commit_output(isobit_engine *engine, const batch_output *it) {
    sequence *owner = it->owner;
    const isobit_event *event = &it->event;
    if (owner->cancelled || owner->ending) return;
    owner->next_output++;
    if (event->kind == ISOBIT_EVENT_KIND_NOT_FINITE) owner->ending = event->kind;
    if (!event->kind || owner->ending) return;
    owner->digest = isobit_mix(owner->digest, event->digest);
    emit(engine, owner, event);
    if (event->kind != ISOBIT_EVENT_KIND_GENERATED) return;
    owner->tokens[owner->length++] = event->token;
    for (int64_t i = 0; i < owner->prompt.stop_count; i++)
        if (owner->prompt.stop_tokens[i] == event->token) owner->ending = ISOBIT_EVENT_KIND_STOP;
}

/* After a failure, some published pages were never computed. */
static void end_batch(isobit_engine *engine, bool failed) {
    if (failed) {
        isobit_forget_pages(&engine->cache);
        for (sequence *it = engine->oldest; it; it = it->newer) isobit_evict(engine, it);
    }
    for (int64_t i = 0; !failed && i < engine->output_count; i++)
        commit_output(engine, &engine->outputs[i]);
    for (int64_t i = 0; i < engine->batch_count; i++) {
        sequence *it = engine->batch[i];
        it->in_batch = false;
        if (!it->ending && it->next_output >= it->end_output) it->ending = ISOBIT_EVENT_KIND_LENGTH;
        if (it->ending && !it->cancelled)
            emit(engine, it,
                 &(isobit_event){.kind = it->ending, .token = -1, .position = it->length});
        if (it->ending || it->cancelled) isobit_drop_sequence(engine, it);
    }
}

static isobit_status run_batch(isobit_engine *engine) {
    engine->events_read = engine->event_count = 0;
    isobit_schedule(engine);
    const int64_t rows = engine->pass.rows;
    pthread_mutex_unlock(&engine->lock);
    isobit_status status = ISOBIT_OK;
    if (rows)
        status = isobit_dispatch_pass(&engine->pass, rows, engine->output_count, compute, engine);
    pthread_mutex_lock(&engine->lock);
    if (!status) engine->info.computed_tokens += rows;
    end_batch(engine, status);
    return status;
}

isobit_status isobit_engine_step(isobit_engine *engine) {
    if (!engine) return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "engine is a null pointer");
    pthread_mutex_lock(&engine->stepping);
    pthread_mutex_lock(&engine->lock);
    isobit_status status =
        engine->events_read < engine->event_count ? ISOBIT_OK : run_batch(engine);
    pthread_mutex_unlock(&engine->lock);
    pthread_mutex_unlock(&engine->stepping);
    return status;
}
