/* Edge collapse, by the backward algorithm of Glisse and Pritam ("Swap, shift and trim to edge
 * collapse a filtration", 2022).
 *
 * An edge is dominated while one of its ends' common neighbours is joined to all the others. It
 * may then wait, with no change to the bars, until it stops being dominated, or for ever. Edges are
 * settled from the last to the first, and time is counted in ranks.
 *
 * Threads judge a batch of edges at once, without knowing what becomes of the others in it. So they
 * assume the worst: such a pending edge makes common neighbours, but joins no dominator to
 * anything. That keeps a few more edges, and the same bars. */
#ifndef ISOBIT_SIMD_TOPOLOGY_COLLAPSE_H
#define ISOBIT_SIMD_TOPOLOGY_COLLAPSE_H

#include "backends/simd/topology/graph.h"

/* Removes or delays dominated edges of a sorted list, which keeps the bars but not their simplices.
 * It stops once it has spent more than `worth` operations for each edge removed. */
bool isobit_collapse_edges(const isobit_edges_call *call, double worth, isobit_context *context);

/* Whether a row of bits has no more words than an average list has neighbours. The collapse is then
 * about twice as fast. */
static inline bool suits_bits(int64_t vertices, int64_t edges) {
    return isobit_divide_up(vertices, 64) * vertices <= 2 * edges;
}

/* One worker's view of the graph. Each kind's state starts with this. */
typedef struct judge {
    char apart[ISOBIT_CACHE_LINE]; /* from what the judge before it writes */
    const struct collapser *sweep;
    int64_t operations;
} judge;

typedef struct collapser {
    isobit_context *context;
    isobit_budget *budget;
    isobit_list *edges;
    int64_t vertices, threads;
    double worth;
    int32_t first, end; /* the ranks of the batch */
    int32_t *times;     /* by rank: what the judges found */
    void *judges;       /* one for each thread */
    int64_t judge_bytes;
    void (*open_batch)(judge *first); /* optional */
    /* When the edge of rank `now` has to enter, or NO_EDGE. It changes only its judge. */
    int32_t (*entry_time)(judge *it, isobit_edge edge, int32_t now);
    void (*settle_batch)(judge *first);
    /* All three, for a batch of one. */
    int32_t (*settle_alone)(judge *first, isobit_edge edge, int32_t now);
} collapser;

void isobit_sweep_edges(collapser *it);

/* These set up their kind, and sweep. */
void isobit_collapse_with_bits(collapser base);
void isobit_collapse_with_lists(collapser base);

#endif
