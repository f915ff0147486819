/* The stages of edges, h0 and rips. A stage that returns
 * false has found the call stopped, and isobit_stopped says why. */
#ifndef ISOBIT_SIMD_TOPOLOGY_STAGES_H
#define ISOBIT_SIMD_TOPOLOGY_STAGES_H

#include "backends/simd/topology/variant.h"
#include "topology/stages.h"

#define OPERATIONS_PER_THREAD 3e4

/* For tasks that together cost about this much. */
static inline int64_t threads_for(const isobit_context *context, double operations) {
    return isobit_useful_threads(context, OPERATIONS_PER_THREAD + operations,
                                 OPERATIONS_PER_THREAD);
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

/* The other kernels. */
isobit_status isobit_find_nearest(const isobit_selection_call *call, const tile_variant *tiles,
                                  isobit_context *context);
isobit_status isobit_sample_greedily(const isobit_selection_call *call, const tile_variant *tiles,
                                     isobit_context *context);
isobit_status isobit_fill_distances(const isobit_distances_call *call, const tile_variant *tiles,
                                    isobit_context *context);
isobit_status isobit_find_bars(const isobit_rips_call *call, const tile_variant *tiles,
                               const scan_variant *scans, isobit_context *context);

#endif
