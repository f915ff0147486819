/* A k-d tree whose leaves are panels. With many coordinates, boxes exclude too little to pay: the
 * points then keep their order, the boxes have no axes, and a search visits every leaf. */
#ifndef ISOBIT_SIMD_TOPOLOGY_TREE_H
#define ISOBIT_SIMD_TOPOLOGY_TREE_H

#include <math.h>

#include "backends/simd/topology/stages.h"

enum { MAX_AXES = 12, MAX_TREE_DEPTH = 32 };

/* A "place" is a position in `order`. */
typedef struct tree {
    const isobit_pairing *pairing;
    const isobit_cloud *cloud;
    const tile_variant *tiles;
    int64_t axes, panel_points, panel_bytes, leaves;
    int32_t *order;
    double *boxes; /* for each node, its low corner and then its high one */
    char *panels;
} tree;

/* The leaves from `first` up to `end`. Nodes are numbered in preorder. */
typedef struct node {
    int64_t index, first, end;
} node;

static inline node tree_root(const tree *it) { return (node){0, 0, it->leaves}; }
static inline bool is_leaf(node it) { return it.end - it.first == 1; }
static inline node left_of(node it) {
    return (node){it.index + 1, it.first, (it.first + it.end) / 2};
}
static inline node right_of(node it) {
    int64_t middle = (it.first + it.end) / 2;
    return (node){it.index + 2 * (middle - it.first), middle, it.end};
}

/* The cloud is not empty. Release the tree also after a failure. */
typedef bool planting_fn(const isobit_pairing *pairing, const isobit_cloud *cloud,
                         const tile_variant *tiles, isobit_budget *budget, isobit_context *context,
                         tree *it);
planting_fn isobit_plant_tree;
planting_fn isobit_order_points; /* leaves out the boxes and panels, for points that only search */

/* Moves the `wanted` lowest by length to the front. */
void isobit_select_lowest(isobit_edge *keyed, int64_t count, int64_t wanted);
void isobit_release_tree(isobit_budget *budget, tree *it);

/* Up to TILE_ROWS points that search together. */
typedef struct party {
    int64_t count, places[TILE_ROWS];
    double bounds[TILE_ROWS], box[2 * MAX_AXES];
    tile work;
    uint32_t hits[TILE_ROWS];
    char lengths[TILE_ROWS * MAX_PANEL_ROW_BYTES];
} party;

/* Completes a party that has its count, places and bounds. */
void isobit_gather_party(const tree *home, party *it);

/* Adds one axis to a sum of terms. A negative gap is none. */
static inline double add_gap(isobit_metric metric, double sum, double gap) {
    if (metric == ISOBIT_METRIC_CHEBYSHEV) return gap > sum ? gap : sum;
    gap = 0.5 * (gap + fabs(gap)); /* or zero, without a branch */
    return sum + (metric == ISOBIT_METRIC_MANHATTAN ? gap : gap * gap);
}

/* The sum of terms across the gap between a party and a node. */
static inline double gap_to(const tree *it, const party *from, node to) {
    const double *box = it->boxes + 2 * it->axes * to.index;
    double sum = 0;
    for (int64_t c = 0; c < it->axes; c++) {
        double above = box[c] - from->box[it->axes + c], below = from->box[c] - box[it->axes + c];
        sum = add_gap(it->pairing->metric, sum, above > below ? above : below);
    }
    return sum;
}

/* The share of a gap that covers the rounding of MAX_AXES terms, in f32. */
#define GAP_MARGIN 0x1p-16

/* No pair within `length` lies across a larger gap, even if its terms underflow. */
static inline double widest_gap(const isobit_pairing *p, double length) {
    if (p->metric == ISOBIT_METRIC_EUCLIDEAN) length *= length;
    if (p->metric == ISOBIT_METRIC_COSINE) length *= 2;
    return length * (1 + GAP_MARGIN) + isobit_type_of(p->precision)->smallest_normal;
}

/* No length from a point to those of a node is less. Mostly some point of the box has just that. */
double isobit_least_length(const tree *it, const char *point, node to);

/* As the variant's `select`, for points whose sums may leave the normal range. */
void isobit_select_rescaled(const tree *it, party *from);

/* Sets the party's lengths and hits. */
static inline void visit_leaf(const tree *it, party *from, int64_t leaf) {
    from->work.panel = it->panels + leaf * it->panel_bytes;
    if (may_rescale(it->pairing))
        isobit_select_rescaled(it, from);
    else
        it->tiles->select(&from->work, from->bounds, from->lengths, from->hits);
    int64_t present = it->cloud->count - leaf * it->panel_points;
    for (int r = 0; present < it->panel_points && r < TILE_ROWS; r++)
        from->hits[r] &= (1U << present) - 1;
}

static inline double hit_length(const tree *it, const party *from, int64_t row, int lane) {
    return load_real(it->pairing->precision, from->lengths, row * it->panel_points + lane);
}

#endif
