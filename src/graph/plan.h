/* A plan: a program's steps, and where its values lie. */
#ifndef ISOBIT_GRAPH_PLAN_H
#define ISOBIT_GRAPH_PLAN_H

#include "dense/packed.h"
#include "graph/groups.h"

#define MOST_STEP_READS 20

/* Without a `fusion`, a step is the one node `value`. */
typedef struct plan_step {
    int64_t value;
    struct fusion *fusion;
    const isobit_packed *packed;                           /* a product's constant second operand */
    int64_t writes[3], read_count, reads[MOST_STEP_READS]; /* unused writes are 0 */
    double work;
} plan_step;

/* One allocation, with a matrix for each group after it. */
typedef struct packed_weights {
    struct packed_weights *next;
    const char *source;
    int64_t groups;
    bool by_outputs;
    isobit_packed packed;
} packed_weights;

struct isobit_plan {
    program program;
    void **known;       /* the memory of constants, and of what follows from them alone */
    int64_t *member_of; /* the value whose step computes this one, or 0 if it needs none */
    int64_t *home;      /* the value whose memory this one shares, which may be itself */
    int64_t *offset;    /* of a computed home, in the buffers */
    packed_weights *packs;
    plan_step *steps;
    int64_t step_count, buffer_bytes;
    int64_t
        *spares; /* for each output, its offset in the buffers if it cannot be written at once */
    int64_t all_bytes;
    char *memory; /* the tables of a run, then the buffers */
    atomic_bool running;
};

/* Constant weights as GEMM's packed B, packed once however many steps use them; NULL without
 * memory. `data` has `groups` matrices of terms x outputs, or with `by_outputs` their transposes.
 */
const isobit_packed *isobit_plan_pack(isobit_plan *plan, const char *data, int64_t groups,
                                      int64_t terms, int64_t outputs, bool by_outputs);

typedef isobit_status fusion_runner(const program *it, const plan_step *own, void *const *at,
                                    isobit_context *context);

isobit_status isobit_run_plan(const graph_call *call, fusion_runner *run_fusion,
                              isobit_context *context);

/* Gives each computed value its offset, and reuses the memory of those that are no longer needed.
 */
isobit_status isobit_place_values(isobit_plan *plan);

/* The bytes of a run's memory that come before the buffers. */
static inline int64_t table_bytes(const program *it) {
    return isobit_round_up(it->count * (int64_t)sizeof(void *) +
                               it->output_count * (int64_t)sizeof(isobit_extent),
                           ISOBIT_CACHE_LINE);
}

#endif
