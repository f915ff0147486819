#include "topology/matching/matching.h"

enum { SMALLEST_CELL = 8 };

/* Sorts along the wider axis, unless that is `sorted_by` already, and cuts at a power of two.
 * NOLINTNEXTLINE(misc-no-recursion): the tree is balanced */
static void split(const plane_point *bars, isobit_edge *keyed, int32_t count, int sorted_by) {
    if (count <= SMALLEST_CELL) return;
    plane_point low = {INFINITY, INFINITY}, high = {-INFINITY, -INFINITY};
    for (int32_t k = 0; k < count; k++) {
        plane_point bar = bars[edge_j(keyed[k])];
        low.birth = bar.birth < low.birth ? bar.birth : low.birth;
        low.death = bar.death < low.death ? bar.death : low.death;
        high.birth = bar.birth > high.birth ? bar.birth : high.birth;
        high.death = bar.death > high.death ? bar.death : high.death;
    }
    int axis = high.death - low.death > high.birth - low.birth;
    if (axis != sorted_by) {
        for (int32_t k = 0; k < count; k++) {
            plane_point bar = bars[edge_j(keyed[k])];
            keyed[k].word[0] = order_bits(axis ? bar.death : bar.birth);
        }
        isobit_sort_edges(keyed, count, BY_LENGTH, NULL);
    }
    int32_t left = 1 << (31 - __builtin_clz((uint32_t)count - 1));
    split(bars, keyed, left, axis);
    split(bars, keyed + left, count - left, axis);
}

bool isobit_arrange_in_cells(const plane_point *bars, int32_t *places, int32_t count,
                             plane_point *arranged, isobit_budget *budget) {
    isobit_edge *keyed = isobit_take(budget, count, sizeof *keyed);
    if (!keyed) return false;
    for (int32_t k = 0; k < count; k++) keyed[k] = make_edge(0, places[k], 0);
    split(bars, keyed, count, 0);
    for (int32_t k = 0; k < count; k++) places[k] = edge_j(keyed[k]), arranged[k] = bars[places[k]];
    isobit_give(budget, keyed);
    return true;
}
