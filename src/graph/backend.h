/* What plans ask of backends, which they find through the registry. */
#ifndef ISOBIT_GRAPH_BACKEND_H
#define ISOBIT_GRAPH_BACKEND_H

#include "graph/program.h"
#include "graph/text.h"
#include "graph/weights.h"

#define MOST_STEP_READS 20
#define MOST_STEP_WRITES 3

/* A group of nodes that an elected backend runs as one step. It is one allocation. */
typedef struct fusion fusion;

/* Without a `fusion`, a step is the one node `value`. */
typedef struct plan_step {
    int64_t value;
    fusion *fusion;
    int64_t read_count, reads[MOST_STEP_READS];
    int64_t write_count, writes[MOST_STEP_WRITES];
    double work;
    bool is_elementwise;     /* a fusion that cannot fail, and may write over what it reads */
    int64_t followers;       /* the steps after it that its runner takes along, block by block */
    weight_matrices weights; /* what it would like packed, if that is constant */
    const isobit_packed *packed; /* and those weights, if it is */
} plan_step;

/* Each array has an element for each value. */
typedef struct election {
    const program *program;
    const bool *is_fixed; /* whether it follows from constants alone */
    int64_t *member_of,
        *home;        /* as in a plan. The backend sets those of the nodes that it takes, */
    fusion **fusions; /* and this for the last node of each group. */
} election;

typedef struct isobit_elector {
    isobit_status (*elect)(const election *it);
    /* For a step with a fusion. It comes described as its last node alone would be. */
    void (*describe_step)(const program *it, plan_step *own);
    void (*write_election)(text *to, const plan_step *own);
} isobit_elector;

/* The elected backend's kernel passes isobit_run_plan its own way to run a fusion. */
typedef isobit_status fusion_runner(isobit_parent parent, const program *it, const plan_step *own,
                                    void *const *at);

isobit_status isobit_run_plan(const graph_call *call, fusion_runner *run_fusion,
                              isobit_context *context);

typedef struct isobit_translator {
    isobit_status (*write)(text *to, const program *it);
} isobit_translator;

#endif
