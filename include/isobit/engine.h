/* Generates and scores text with a model, as token ids, many requests at a time.
 *
 * A request's logits depend on the model, the cache's type and its own tokens alone: not on the
 * other requests, the engine's sizes, what was cached or evicted, the threads or the machine.
 *
 * Any thread may call any function. Adding and cancelling do not wait for a step that is running.
 * An engine that was in a call during a fork must not be used in the child. */
#ifndef ISOBIT_ENGINE_H
#define ISOBIT_ENGINE_H

#include <isobit/model.h>

#define ISOBIT_MAX_TOP_TOKENS 32

typedef struct isobit_engine isobit_engine;

typedef struct isobit_engine_options {
    size_t struct_size;
    isobit_precision cache_type; /* ISOBIT_F16, which 0 stands for, or ISOBIT_F32 */
    int32_t batch_tokens;        /* the most that one step computes; 0 stands for 256 */
    /* The positions that the cache holds for all requests, rounded up to pages of 32. 0 stands for
     * the model's context or 16,384, whichever is more, within a quarter of the machine's memory.
     * Memory is touched as the cache fills. */
    int64_t cache_tokens;
} isobit_engine_options;

/* `options` may be NULL. The model must outlast the engine. */
ISOBIT_API isobit_status isobit_engine_create(const isobit_model *model,
                                              const isobit_engine_options *options,
                                              isobit_engine **engine);
ISOBIT_API void isobit_engine_free(isobit_engine *engine);

/* How a token is drawn, by these steps in order. Zero switches each off, so all zeros is greedy. */
typedef struct isobit_sampling {
    size_t struct_size;
    /* A token of the prompt or the output has its logit divided by this if positive, and else
     * multiplied. */
    float repetition_penalty;
    /* Taken off the logit of a token of the output: for each time that it came, and once. */
    float frequency_penalty, presence_penalty;
    float temperature;
    int64_t bias_count; /* tokens, and what is added to their logits after the penalties */
    const int32_t *bias_tokens;
    const float *biases;
    int64_t top_k; /* keeps this many of the likeliest tokens */
    float top_p;   /* then the fewest that have this share of the remaining probability */
    float min_p;   /* then those with at least this share of the likeliest one's */
    uint64_t seed; /* the draw is a function of this and the token's position */
} isobit_sampling;

/* All of it is copied, but for `logits`. */
typedef struct isobit_prompt {
    size_t struct_size;
    const int32_t *tokens;
    int64_t length;
    int64_t max_tokens; /* to generate, within the engine's context; may be 0 */
    int64_t score_from; /* if not 0, each token of the prompt from this position on is scored */
    int64_t top_count;  /* of likeliest tokens to report at each position */
    const isobit_sampling *sampling; /* or NULL */
    const int32_t *stop_tokens;      /* generating ends after any of these */
    int64_t stop_count;
    /* If set, row i gets the logits that follow token i of the prompt. It must last until the
     * request finishes; or, if that is cancelled, until no step is running. */
    float *logits;
} isobit_prompt;

/* Queues a request. Ids count from 1. */
ISOBIT_API isobit_status isobit_engine_add(isobit_engine *engine, const isobit_prompt *prompt,
                                           int64_t *request);

/* Drops a request with its unread events, and frees its pages. One that is over is no error. */
ISOBIT_API isobit_status isobit_engine_cancel(isobit_engine *engine, int64_t request);

/* Takes one batch through the model: the oldest requests first, a token for each that is generating
 * and a chunk of each prompt. It does nothing while there are unread events. A step that fails or
 * is interrupted loses no request, but empties the cache. */
ISOBIT_API isobit_status isobit_engine_step(isobit_engine *engine);

typedef enum isobit_event_kind {
    ISOBIT_EVENT_KIND_NONE = 0, /* all events have been read */
    ISOBIT_EVENT_KIND_SCORED = 1,
    ISOBIT_EVENT_KIND_GENERATED = 2,
    /* Each of the rest is a request's last. */
    ISOBIT_EVENT_KIND_LENGTH = 3,    /* it has all that it asked for, or fills the context */
    ISOBIT_EVENT_KIND_STOP = 4,      /* its latest token is a stop token */
    ISOBIT_EVENT_KIND_NOT_FINITE = 5 /* its logits overflowed, or are NaN */
} isobit_event_kind;

/* Log-probabilities are the model's own, before any step of sampling. */
typedef struct isobit_event {
    size_t struct_size;
    isobit_event_kind kind;
    int32_t token;
    int64_t request;
    int64_t position; /* of the token; in a last event, the number of tokens with the prompt's */
    /* Of the rows of logits behind the request's scored and generated tokens so far. So scoring a
     * text from where generating it began gives the same. */
    uint64_t digest;
    int64_t cached_tokens; /* of the prompt, that were found in the cache */
    float logprob;
    int32_t top_count; /* the likeliest first; of equals, the lowest id */
    int32_t top_tokens[ISOBIT_MAX_TOP_TOKENS];
    float top_logprobs[ISOBIT_MAX_TOP_TOKENS];
} isobit_event;

/* Takes the next event. Those of one request come in order. */
ISOBIT_API isobit_status isobit_engine_next_event(isobit_engine *engine, isobit_event *event);

typedef struct isobit_engine_info {
    size_t struct_size;
    int64_t context; /* the most tokens in a request, with its output */
    int64_t cache_tokens, batch_tokens;
    int64_t requests;    /* that are not over */
    int64_t held_tokens; /* the room in the cache that those hold */
    /* Since the start: tokens taken through the model, tokens found in the cache instead, and the
     * times that a request gave its pages up to an older one. */
    int64_t computed_tokens, reused_tokens, evictions;
} isobit_engine_info;

ISOBIT_API isobit_status isobit_engine_get_info(isobit_engine *engine, isobit_engine_info *info);

#endif
