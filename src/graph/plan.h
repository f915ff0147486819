/* A plan: a program's steps, and where its values lie. */
#ifndef ISOBIT_GRAPH_PLAN_H
#define ISOBIT_GRAPH_PLAN_H

#include "graph/backend.h"

struct isobit_plan {
    program program;
    const isobit_elector *elector; /* NULL if the build has none */

    /* For each value */
    bool *is_fixed;     /* whether it is a constant, or was computed from constants alone */
    void **fixed_data;  /* then its elements, if a step or an output needs them */
    int64_t *member_of; /* the value whose step computes it, or 0 if it needs none */
    int64_t *home;      /* the value whose memory it shares, which may be itself */
    int64_t *offset;    /* of a computed home, in the buffers */

    plan_step *steps;
    int64_t step_count;
    packed_weights *packs;

    /* From this step on all are elementwise and brief, so they can update arguments in place. */
    int64_t closing_step;
    int64_t
        *last_step; /* for each home, the last that reads it as an argument, or that writes it */

    int64_t
        *spares; /* for each output, its offset in the buffers if it cannot be written at once */
    int64_t buffer_bytes, all_bytes; /* without the spares, and with them */
    char *memory;                    /* the tables of a run, then the buffers */
    atomic_bool running;             /* whether a run has that memory */
};

#define NO_MEMORY_FOR_PLAN ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for the plan")

/* Sets `is_fixed` and `fixed_data`, and the `home` of a fixed value. */
isobit_status isobit_fold_constants(isobit_plan *plan);
void isobit_free_folded(isobit_plan *plan);

/* Gives each computed value its offset, and reuses the memory of those that are no longer needed.
 */
isobit_status isobit_place_values(isobit_plan *plan);

/* Sets `closing_step`, `last_step` and the steps' followers. */
void isobit_plan_updates(isobit_plan *plan);

/* Whether a run may write an output where the caller wants it, although arguments overlap some. */
bool isobit_updates_in_place(const graph_call *call, int64_t output);

/* The bytes of a run's memory that come before the buffers. */
static inline int64_t table_bytes(const program *it) {
    return isobit_round_up(it->count * (int64_t)sizeof(void *) +
                               it->output_count * (int64_t)(sizeof(isobit_extent) + sizeof(void *)),
                           ISOBIT_CACHE_LINE);
}

#endif
