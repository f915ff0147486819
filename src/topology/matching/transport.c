#include "topology/matching/transport.h"

#include "runtime/sizes.h"

enum { BLOCK_ARCS = 64 };

bool isobit_open_transport(transport *it, int32_t sources, int32_t sinks, isobit_budget *budget) {
    int32_t n = 1 + sources + sinks;
    *it = (transport){.sources = sources, .nodes = n};
    it->potentials =
        isobit_take(budget, n, sizeof(int64_t) + sizeof(basis_node) + 3 * sizeof(int32_t));
    if (!it->potentials) return false;
    it->basis = (basis_node *)(it->potentials + n);
    it->next = (int32_t *)(it->basis + n), it->walked = it->next + n, it->step = it->walked + n;
    for (int32_t node = 0; node < n; node++) {
        it->basis[node] = (basis_node){ROOT, node ? 1 : n, 0, (node ? node : n) - 1};
        it->next[node] = node + 1 < n ? node + 1 : ROOT;
    }
    return true;
}

void isobit_close_transport(transport *it, isobit_budget *budget) {
    isobit_give(budget, it->potentials);
    isobit_release(budget, &it->arcs);
}

static void link_in_order(transport *it, int32_t first, int32_t second) {
    it->next[first] = second;
    it->basis[second].previous = first;
}

/* Cuts off the subtree of `top`, makes its node `inner` the new top, and hangs it from `outer`. */
static void move_subtree(transport *it, int32_t top, int32_t inner, int32_t outer, int32_t flow,
                         int64_t shift) {
    basis_node *basis = it->basis;
    const int32_t size = basis[top].size, *next = it->next;
    int32_t *walked = it->walked, *step = it->step, node = top;
    int64_t *potentials = it->potentials;
    for (int32_t k = 0; k < size; k++, node = next[node])
        potentials[node] += shift, walked[k] = node, step[node] = k;
    link_in_order(it, basis[top].previous, node);

    /* Each node from `inner` up to `top` follows with what is left of its old subtree. */
    int32_t last = outer, after = next[outer], parent = outer;
    int32_t done_from = step[inner] + basis[inner].size, done_to = done_from;
    for (node = inner; parent != top;) {
        basis_node old = basis[node];
        int32_t from = step[node], to = from + old.size;
        link_in_order(it, last, node);
        last = walked[done_from - 1];
        if (done_to < to) link_in_order(it, last, walked[done_to]), last = walked[to - 1];
        basis[node].parent = parent, basis[node].flow = flow;
        basis[node].size = size - (done_to - done_from);
        done_from = from, done_to = to, flow = old.flow;
        parent = node, node = old.parent;
    }
    link_in_order(it, last, after);
}

/* Of the arcs that block the cycle, the last from its apex leaves. That keeps the basis strongly
 * feasible (Cunningham, 1976), so that no sequence of pivots repeats. Returns the nodes moved. */
static int64_t pivot(transport *it, arc entering, int64_t reduced) {
    basis_node *basis = it->basis;
    const int32_t sources = it->sources;
    int32_t down = entering.tail, up = entering.head;
    int32_t down_flow = INT32_MAX, up_flow = INT32_MAX, down_block = ROOT, up_block = ROOT;
    while (down != up) {
        if (basis[down].size < basis[up].size) {
            if (down <= sources && basis[down].flow < down_flow)
                down_flow = basis[down].flow, down_block = down;
            down = basis[down].parent;
        } else {
            if (up > sources && basis[up].flow <= up_flow) up_flow = basis[up].flow, up_block = up;
            up = basis[up].parent;
        }
    }
    const bool on_way_up = up_flow <= down_flow;
    const int32_t apex = up, flow = on_way_up ? up_flow : down_flow;
    const int32_t top = on_way_up ? up_block : down_block, size = basis[top].size;
    const int32_t inner = on_way_up ? entering.head : entering.tail;
    const int32_t outer = on_way_up ? entering.tail : entering.head;
    for (int32_t node = entering.tail; flow && node != apex; node = basis[node].parent)
        basis[node].flow += node <= sources ? -flow : flow;
    for (int32_t node = entering.head; flow && node != apex; node = basis[node].parent)
        basis[node].flow += node <= sources ? flow : -flow;
    for (int32_t node = basis[top].parent; node != apex; node = basis[node].parent)
        basis[node].size -= size;
    for (int32_t node = outer; node != apex; node = basis[node].parent) basis[node].size += size;
    move_subtree(it, top, inner, outer, flow, on_way_up ? -reduced : reduced);
    return size;
}

/* The best arc of each block enters, and the blocks take turns. */
bool isobit_improve_transport(transport *it, isobit_worker *worker) {
    const arc *arcs = it->arcs.items;
    const int64_t count = it->arcs.count;
    for (int64_t first = 0, idle = 0; idle < count;) {
        int64_t end = isobit_min(first + BLOCK_ARCS, count), best = 0, least = 0;
        for (int64_t k = first; k < end; k++) {
            int64_t reduced = reduced_cost(it, arcs[k]);
            best = reduced < least ? k : best;
            least = reduced < least ? reduced : least;
        }
        idle = least ? 0 : idle + end - first;
        first = end < count ? end : 0;
        if (least && !isobit_advance(worker, 8 * (BLOCK_ARCS + pivot(it, arcs[best], least))))
            return false;
    }
    return true;
}
