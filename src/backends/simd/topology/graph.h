/* The filtered graph, from which every simplex and cofacet is derived when it is needed.
 *
 * No two edges share a rank. So a simplex is its last edge and some "other" vertices, which lie in
 * that edge's lune: the vertices that earlier edges join to both of its ends. */
#ifndef ISOBIT_SIMD_TOPOLOGY_GRAPH_H
#define ISOBIT_SIMD_TOPOLOGY_GRAPH_H

#include "backends/simd/topology/stages.h"

/* A square of ranks, for the scans. */
typedef struct rank_matrix {
    int32_t *ranks;
    int64_t words, stride;
} rank_matrix;

/* The extra line keeps the starts of the rows out of each other's cache sets. */
static inline rank_matrix shape_matrix(int64_t vertices) {
    int64_t words = isobit_divide_up(vertices, 64);
    return (rank_matrix){NULL, words, 64 * words + (words > 2 ? 16 : 0)};
}

static inline int32_t *matrix_row(const rank_matrix *it, int64_t row) {
    return it->ranks + row * it->stride;
}

/* A dense graph has the matrix. A sparse one has each vertex's neighbours, by rank.
 *
 * A hub has far more neighbours than the average vertex. Walking its list for each of them would
 * take quadratic time, so the edges at hubs are also in a hash table. */
typedef struct graph {
    int64_t vertices, edge_count, max_degree;
    const isobit_edge *edges; /* by rank */
    rank_matrix matrix;
    const scan_variant *scans;
    int64_t *starts;
    neighbour *neighbours;
    int64_t hub_degree; /* the least */
    int32_t *hub_edges; /* ranks, counted from 1 */
    int hub_shift;
    /* A hub that is joined to much of the graph has a row of ranks instead, which is faster. */
    int32_t *hub_rows, *row_numbers; /* both count from 1 */
} graph;

static inline int64_t degree(const graph *it, int64_t vertex) {
    return it->starts[vertex + 1] - it->starts[vertex];
}

static inline bool is_hub(const graph *it, int64_t vertex) {
    return degree(it, vertex) >= it->hub_degree;
}

/* What looking an edge up costs, in steps along a list. */
enum { LOOKUP_COST = 8 };

/* Whether some edges of a vertex are sooner looked up than found in its list. */
static inline bool prefers_lookups(const graph *it, int64_t vertex, int64_t edges) {
    return is_hub(it, vertex) && degree(it, vertex) > LOOKUP_COST * edges;
}

/* The rank of a hub's edge to a vertex, or NO_EDGE. The hub comes first. */
int32_t isobit_hub_rank(const graph *it, int32_t hub, int32_t vertex);

/* The edges are sorted. Without `scans` it has lists, however dense it is. Release the graph also
 * after a failure. */
bool isobit_build_graph(isobit_budget *budget, const isobit_list *edges, int64_t vertices,
                        const scan_variant *scans, isobit_context *context, graph *it);
void isobit_release_graph(isobit_budget *budget, graph *it);

/* One thread's means to find common neighbours. */
typedef struct finder {
    neighbour *found;
    neighbour *marks; /* with lists: for each vertex, some vertex plus 1 that it is joined to */
} finder;

bool isobit_equip_finder(isobit_budget *budget, const graph *g, finder *it);
void isobit_release_finder(isobit_budget *budget, finder *it);

/* Lists in `found` the vertices joined to all of a simplex, by ranks up to `high`, each with the
 * highest of them. In a dense graph they ascend. Returns their number. */
int64_t isobit_find_common(const graph *g, finder *it, const int32_t *simplex, int32_t size,
                           int32_t high);

#endif
