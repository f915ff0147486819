/* Edges in a form that serves both precisions, their orders, and the components that they make. */
#ifndef ISOBIT_TOPOLOGY_EDGE_H
#define ISOBIT_TOPOLOGY_EDGE_H

#include <string.h>

#include "runtime/context.h"
#include "topology/budget.h"

#define ISOBIT_MAX_POINTS INT64_C(0x7FFFFFFF)

/* word[BY_LENGTH] is the bits of the length as a double, which order as it does since it is not
 * negative. word[BY_ENDS] is i above j. */
enum { BY_LENGTH, BY_ENDS };
typedef struct isobit_edge {
    uint64_t word[2];
} isobit_edge;

static inline uint64_t length_bits(double length) {
    uint64_t bits;
    memcpy(&bits, &length, sizeof bits);
    return bits;
}

static inline double length_from_bits(uint64_t bits) {
    double length;
    memcpy(&length, &bits, sizeof length);
    return length;
}

/* Bits that order as the values do, of either sign, with -0 before +0. */
static inline uint64_t order_bits(double value) {
    uint64_t bits = length_bits(value);
    return bits ^ ((uint64_t)((int64_t)bits >> 63) | UINT64_C(1) << 63);
}

static inline double value_from_order(uint64_t bits) {
    return length_from_bits(bits ^ ((uint64_t)((int64_t)~bits >> 63) | UINT64_C(1) << 63));
}

static inline isobit_edge make_edge(int64_t i, int64_t j, double length) {
    return (isobit_edge){{length_bits(length), (uint64_t)i << 32 | (uint64_t)j}};
}

static inline isobit_edge make_ascending_edge(int64_t a, int64_t b, double length) {
    return make_edge(a < b ? a : b, a < b ? b : a, length);
}

static inline int32_t edge_i(isobit_edge edge) { return (int32_t)(edge.word[BY_ENDS] >> 32); }
static inline int32_t edge_j(isobit_edge edge) { return (int32_t)(uint32_t)edge.word[BY_ENDS]; }
static inline double edge_length(isobit_edge edge) {
    return length_from_bits(edge.word[BY_LENGTH]);
}

/* By the word `first`, and then by the other. */
static inline bool edge_precedes(const isobit_edge *a, const isobit_edge *b, int first) {
    return a->word[first] != b->word[first] ? a->word[first] < b->word[first]
                                            : a->word[!first] < b->word[!first];
}

static inline bool append_edge(isobit_budget *budget, isobit_list *edges, isobit_edge edge) {
    isobit_edge *place = isobit_extend(budget, edges, 1, sizeof edge);
    if (place) *place = edge;
    return place != NULL;
}

/* Whether threads gain by sharing a light pass over edges, which also moves them between caches. */
static inline bool isobit_pass_pays(int64_t edges, int64_t threads) {
    return edges * (threads - 1) >= 1 << 16;
}

/* The order of the filtration, for qsort. */
int isobit_compare_edges(const void *a, const void *b);

/* Sorts in place. With a context it uses threads, and ends early if the call is stopped. */
void isobit_sort_edges(isobit_edge *edges, int64_t count, int first, isobit_context *context);

/* In a forest, each vertex holds how far below it its parent is. So zeros are single vertices, and
 * a component's root is its lowest vertex. */
static inline int32_t find_root(int32_t *forest, int32_t vertex) {
    while (forest[vertex]) {
        forest[vertex] += forest[vertex - forest[vertex]];
        vertex -= forest[vertex];
    }
    return vertex;
}

/* Returns the root that stops being one, or -1 if the ends were connected already. */
static inline int32_t join_ends(int32_t *forest, isobit_edge edge) {
    int32_t a = find_root(forest, edge_i(edge)), b = find_root(forest, edge_j(edge));
    if (a == b) return -1;
    int32_t high = a > b ? a : b;
    forest[high] = a > b ? a - b : b - a;
    return high;
}

#endif
