/* The kernels of the nodes that no formula serves. */
#ifndef ISOBIT_GRAPH_NODE_KERNELS_H
#define ISOBIT_GRAPH_NODE_KERNELS_H

#include "graph/node.h"
#include "numerics/variant.h"
#include "runtime/registry.h"

/* The result has at least one element. A single operand is given as both. */
typedef struct node_call {
    const node *own, *first, *second;
    const void *a, *b;
    void *y;
} node_call;

ISOBIT_DECLARE_VARIANTS(isobit_kernel_fn, isobit_compute_arithmetic, scalar, ISOBIT_REAL_TYPES)
ISOBIT_DECLARE_VARIANTS(isobit_kernel_fn, isobit_move_elements, scalar, ISOBIT_REAL_TYPES)

/* Corrects the NaNs that GEMM left in a product with strong zeros. */
ISOBIT_DECLARE_VARIANTS(isobit_kernel_fn, isobit_restore_strong_zeros, scalar, ISOBIT_REAL_TYPES)

#define PIECE 65536 /* elements between two looks at a call's progress */

typedef void piece_fn(const void *job, int64_t begin, int64_t end);

/* A named reference keeps to one thread. */
static inline int64_t threads_for_elements(const isobit_context *context, int64_t count) {
    if (context->conditions->settings.backend == ISOBIT_BACKEND_REFERENCE) return 1;
    return isobit_useful_threads(context, (double)count, PIECE);
}

typedef struct pieces {
    piece_fn *run;
    const void *job;
    int64_t count;
} pieces;

static inline void run_one_piece(const void *given, int64_t task, isobit_worker *worker) {
    const pieces *it = given;
    int64_t end = isobit_min((task + 1) * PIECE, it->count);
    it->run(it->job, task * PIECE, end);
    isobit_advance(worker, end - task * PIECE);
}

/* Tasks that need no scratch. False if the call was cancelled. */
static inline bool run_node_tasks(isobit_context *context, isobit_task_fn run, const void *job,
                                  int64_t tasks, int64_t elements) {
    context->scratch = context;
    return !isobit_run_tasks(context, run, job, tasks, threads_for_elements(context, elements), 0);
}

/* Goes through elements 0 to `count`, in any order. */
static inline bool in_pieces(isobit_context *context, piece_fn *run, const void *job,
                             int64_t count) {
    return run_node_tasks(context, run_one_piece, &(pieces){run, job, count},
                          isobit_divide_up(count, PIECE), count);
}

#endif
