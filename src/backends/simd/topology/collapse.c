#include "backends/simd/topology/collapse.h"

/* The sweep starts with the credit for removing this share of the edges. */
#define TRIAL_SHARE 0.0625

/* An edge's time is never before its rank, so going up reads each length before it changes. */
static void apply_times(isobit_list *edges, int64_t first, const int32_t *times) {
    isobit_edge *all = edges->items;
    int64_t kept = first;
    for (int64_t rank = first; rank < edges->count; rank++)
        if (times[rank] != NO_EDGE)
            all[kept++] =
                (isobit_edge){{all[times[rank]].word[BY_LENGTH], all[rank].word[BY_ENDS]}};
    edges->count = kept;
}

void isobit_sweep_edges(collapser *it) {
    const isobit_edge *all = it->edges->items;
    int64_t total = it->edges->count, first = total, removed = 0;
    int32_t *times = isobit_take(it->budget, total, sizeof *times);
    isobit_worker worker = {.context = it->context};
    for (int64_t reported = 0; first && isobit_advance(&worker, it->operations - reported);) {
        if ((double)it->operations > it->worth * ((double)removed + (double)total * TRIAL_SHARE))
            break;
        reported = it->operations;
        first--;
        times[first] = it->entry_time(it, all[first], (int32_t)first);
        removed += times[first] == NO_EDGE;
    }
    /* Delays alone can make the reduction longer. */
    if (!isobit_stopped(it->context) && removed > (total - first) / 8) {
        apply_times(it->edges, first, times);
        isobit_sort_edges(it->edges->items, it->edges->count, BY_LENGTH, it->context);
    }
    isobit_give(it->budget, times);
}

bool isobit_collapse_edges(const isobit_edges_call *call, double worth, isobit_context *context) {
    isobit_list *edges = call->edges;
    int64_t vertices = call->points.x.count;
    collapser base = {context, call->budget, edges, vertices, 0, worth, NULL};
    if (suits_bits(vertices, edges->count))
        isobit_collapse_with_bits(base);
    else
        isobit_collapse_with_lists(base);
    return !isobit_stopped(context) &&
           isobit_resize(call->budget, edges, edges->count, sizeof(isobit_edge));
}
