/* Edge collapse, by the backward algorithm of Glisse and Pritam ("Swap, shift and trim to edge
 * collapse a filtration", 2022).
 *
 * An edge is dominated while one of its ends' common neighbours is joined to all the others. It
 * may then wait, with no change to the bars, until it stops being dominated, or for ever. Edges are
 * settled from the last to the first, and time is counted in ranks. */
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

/* What the graph is held as. Each kind's state starts with this. */
typedef struct collapser {
    isobit_context *context;
    isobit_budget *budget;
    isobit_list *edges;
    int64_t vertices, operations;
    double worth;
    /* Takes out the edge of rank `now`, and returns when it has to enter, or NO_EDGE. */
    int32_t (*entry_time)(struct collapser *it, isobit_edge edge, int32_t now);
} collapser;

void isobit_sweep_edges(collapser *it);

/* These set up their kind, and sweep. */
void isobit_collapse_with_bits(collapser base);
void isobit_collapse_with_lists(collapser base);

#endif
