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
    int32_t *times = isobit_take(it->crew->budget, total, sizeof *times);
    isobit_worker worker = {.context = it->crew->context};
    for (int64_t reported = 0; first && carry_on(it->crew, &worker, it->operations - reported);) {
        if ((double)it->operations > it->worth * ((double)removed + (double)total * TRIAL_SHARE))
            break;
        reported = it->operations;
        first--;
        times[first] = it->settle(it, all[first], (int32_t)first);
        removed += times[first] == NO_EDGE;
    }
    /* Delays alone can make the reduction longer. */
    if (!team_status(it->crew) && removed > (total - first) / 8) {
        apply_times(it->edges, first, times);
        isobit_sort_edges(it->edges->items, it->edges->count, BY_LENGTH, it->crew->context);
    }
    isobit_give(it->crew->budget, times);
}

bool isobit_collapse_edges(const team *crew, isobit_list *edges, int64_t vertices, double worth) {
    collapser base = {crew, edges, vertices, 0, worth, NULL};
    if (suits_bits(vertices, edges->count))
        isobit_collapse_with_bits(base);
    else
        isobit_collapse_with_lists(base);
    return !team_status(crew) &&
           isobit_resize(crew->budget, edges, edges->count, sizeof(isobit_edge));
}
