/* An engine's state. engine.c takes requests, schedule.c chooses each batch, and step.c runs it. */
#ifndef ISOBIT_MODEL_ENGINE_H
#define ISOBIT_MODEL_ENGINE_H

#include <isobit/engine.h>
#include <pthread.h>

#include "model/cache.h"
#include "model/pass.h"

/* A request, in one block with its arrays. The logits of position p are about token p + 1. */
typedef struct sequence {
    struct sequence *older, *newer;
    int64_t id;
    isobit_prompt prompt; /* which points to copies */
    isobit_sampling sampling;
    int32_t *tokens;
    int64_t length;   /* of the prompt and the output so far */
    int64_t computed; /* positions whose keys and values are in `table` */
    /* The positions whose logits are yet to be used. Eviction keeps these, and so repeats no event.
     */
    int64_t next_output, end_output;
    page_table table;
    int64_t cached_tokens;
    uint64_t digest;
    bool started, in_batch, cancelled;
    isobit_event_kind ending; /* NONE until it is over */
} sequence;

/* A row of logits in the current batch, and what came of it. */
typedef struct batch_output {
    sequence *owner;
    int64_t position;
    isobit_event event; /* whose digest is that of the row alone */
} batch_output;

struct isobit_engine {
    const isobit_model *model;
    isobit_engine_info info; /* less `held_tokens` */

    /* A step holds the first throughout, and the second except while it computes. Then it touches
     * only the batch, and the sequences in that. */
    pthread_mutex_t stepping, lock;
    sequence *oldest, *newest;
    int64_t requests_added;
    page_cache cache;
    isobit_event *events;
    int64_t events_read, event_count;

    isobit_pass pass;
    char *pass_memory;
    sequence **batch; /* the owner of each chunk, and those that need none */
    int64_t batch_count;
    batch_output *outputs;
    int64_t output_count;
    float *logits; /* of LOGIT_ROWS outputs at a time */
};

enum { LOGIT_ROWS = 64 };

/* These need the lock. */
void isobit_schedule(isobit_engine *engine);
void isobit_evict(isobit_engine *engine, sequence *it);
void isobit_drop_sequence(isobit_engine *engine, sequence *it);

#endif
