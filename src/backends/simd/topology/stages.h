/* The stages of edges, h0 and rips, and how they share a call's progress. A stage that returns
 * false has found the call stopped, and isobit_stopped says why. */
#ifndef ISOBIT_SIMD_TOPOLOGY_STAGES_H
#define ISOBIT_SIMD_TOPOLOGY_STAGES_H

#include "backends/simd/topology/variant.h"

/* A call's work is not known in advance, so each stage is given a share of this. Inside a task,
 * stages also count their real operations: too few to move the share, but enough to let the caller
 * cancel. */
#define WHOLE_CALL (INT64_C(1) << 56)

#define OPERATIONS_PER_THREAD 3e4

/* For tasks that together cost about this much. */
static inline int64_t threads_for(const isobit_context *context, double operations) {
    return isobit_useful_threads(context, OPERATIONS_PER_THREAD + operations,
                                 OPERATIONS_PER_THREAD);
}

/* From here to end_stages, running out of memory stops the call. */
static inline void begin_stages(isobit_budget *budget, isobit_context *context) {
    context->total_work = (double)WHOLE_CALL;
    budget->context = context;
}

/* The kernel's status. A lack of scratch must not pass the call on, since its lists have changed.
 */
static inline isobit_status end_stages(isobit_budget *budget) {
    isobit_status status = isobit_stopped(budget->context);
    budget->context = NULL;
    if (status != ISOBIT_ERROR_MEMORY) return status;
    isobit_exhaust_budget(budget);
    return ISOBIT_ERROR_LIMIT;
}

/* These add to the call's edges, in no particular order. */
typedef bool edges_stage(const isobit_edges_call *call, const tile_variant *tiles, int64_t share,
                         isobit_context *context);
edges_stage isobit_find_edges, isobit_find_merges;

/* Drops the edges past the enclosing radius, and leaves the rest in no particular order. */
bool isobit_trim_to_cone(const isobit_rips_call *call, isobit_context *context);

/* A kernel that is one stage of edges, and a sort by the word `order`. */
static inline isobit_status list_sorted(edges_stage *stage, int order,
                                        const isobit_edges_call *call, const tile_variant *tiles,
                                        isobit_context *context) {
    begin_stages(call->budget, context);
    if (stage(call, tiles, WHOLE_CALL, context))
        isobit_sort_edges(call->edges->items, call->edges->count, order, context);
    return end_stages(call->budget);
}

/* The other two kernels. */
isobit_status isobit_fill_distances(const isobit_distances_call *call, const tile_variant *tiles,
                                    isobit_context *context);
isobit_status isobit_find_bars(const isobit_rips_call *call, const tile_variant *tiles,
                               const scan_variant *scans, isobit_context *context);

#endif
