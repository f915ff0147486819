/* Greedy subsampling. Each node of the tree knows its point that is furthest from the sample, and a
 * new member visits only the nodes that it may bring nearer. Threads take the subtrees. */
#include "backends/simd/topology/tree.h"

enum { MOST_LEVELS = 6, TAKEN = -1 };

typedef struct furthest {
    double length;
    int32_t point, place;
} furthest;

typedef struct sampling {
    tree tree;
    double *lengths;    /* by place: to the sample, or TAKEN */
    furthest *furthest; /* by node */
    int64_t newest;     /* its place */
    int levels;         /* above the tasks' subtrees */
    _Atomic int64_t *visited;
} sampling;

static furthest further_of(furthest a, furthest b) {
    return a.length > b.length || (a.length == b.length && a.point < b.point) ? a : b;
}

static void update_leaf(const sampling *it, party *from, node at) {
    const tree *t = &it->tree;
    const int64_t first = at.first * t->panel_points;
    furthest best = {TAKEN, INT32_MAX, 0};
    from->bounds[0] = it->furthest[at.index].length;
    visit_leaf(t, from, at.first);
    if (!from->hits[0]) return;
    for (int lane = 0; lane < isobit_min(t->panel_points, t->cloud->count - first); lane++) {
        double *own = &it->lengths[first + lane], length = hit_length(t, from, 0, lane);
        if (from->hits[0] >> lane & 1 && length < *own) *own = length;
        best = further_of(best, (furthest){*own, t->order[first + lane], (int32_t)first + lane});
    }
    it->furthest[at.index] = best;
}

static void join_children(const sampling *it, node at) {
    it->furthest[at.index] =
        further_of(it->furthest[left_of(at).index], it->furthest[right_of(at).index]);
}

/* Returns the leaves that it visited. NOLINTNEXTLINE(misc-no-recursion): the tree is balanced */
static int64_t update(const sampling *it, party *from, node at) {
    const tree *t = &it->tree;
    double length = it->furthest[at.index].length;
    bool is_home =
        at.first * t->panel_points <= it->newest && it->newest < at.end * t->panel_points;
    if (!is_home && (length <= 0 || gap_to(t, from, at) > widest_gap(t->pairing, length))) return 0;
    if (is_leaf(at)) return update_leaf(it, from, at), 1;
    int64_t visited = update(it, from, left_of(at)) + update(it, from, right_of(at));
    join_children(it, at);
    return visited;
}

/* The bits of `task` are the path from the root. */
static void update_subtree(const void *job, int64_t task, isobit_worker *worker) {
    const sampling *it = job;
    node at = tree_root(&it->tree);
    for (int level = 0; level < it->levels; level++)
        at = task >> level & 1 ? right_of(at) : left_of(at);
    party from;
    from.count = 1, from.places[0] = it->newest;
    isobit_gather_party(&it->tree, &from);
    int64_t visited = update(it, &from, at);
    atomic_fetch_add_explicit(it->visited, visited, memory_order_relaxed);
    isobit_advance(worker, visited * it->tree.panel_bytes);
}

/* NOLINTNEXTLINE(misc-no-recursion): the tree is balanced */
static void join_levels(const sampling *it, node at, int levels) {
    if (!levels) return;
    join_levels(it, left_of(at), levels - 1);
    join_levels(it, right_of(at), levels - 1);
    join_children(it, at);
}

static void take_points(sampling *it, const isobit_selection_call *call, isobit_context *context) {
    const tree *t = &it->tree;
    isobit_worker worker = {.context = context};
    for (int64_t place = 0; place < t->cloud->count; place++) {
        it->lengths[place] = INFINITY;
        if (t->order[place] == call->first) it->newest = place;
    }
    for (int64_t index = 0; index < 2 * t->leaves; index++) it->furthest[index].length = INFINITY;
    for (int64_t k = 0; k < call->count && isobit_advance(&worker, WHOLE_CALL / call->count); k++) {
        int64_t visited = atomic_exchange(it->visited, 0);
        int64_t threads =
            threads_for(context, (double)visited * ((double)t->panel_bytes / 16 + 64));
        for (it->levels = 0; it->levels < MOST_LEVELS && 2 << it->levels <= t->leaves &&
                             1 << it->levels < 4 * (threads - 1);)
            it->levels++;
        it->lengths[it->newest] = TAKEN;
        if (isobit_run_tasks(context, update_subtree, it, 1 << it->levels, threads, 0)) return;
        join_levels(it, tree_root(t), it->levels);
        call->indices[k] = t->order[it->newest];
        store_real(call->points.precision, call->lengths, k, fmax(it->furthest[0].length, 0));
        it->newest = it->furthest[0].place;
    }
}

isobit_status isobit_sample_greedily(const isobit_selection_call *call, const tile_variant *tiles,
                                     isobit_context *context) {
    const isobit_pairing *p = &call->points;
    if (!call->count) return ISOBIT_OK;
    _Atomic int64_t visited = 0;
    sampling it = {.visited = &visited};
    begin_stages(call->budget, context);
    bool planted = isobit_plant_tree(p, &p->x, tiles, call->budget, context, &it.tree);
    it.lengths = isobit_take(call->budget, p->x.count, sizeof *it.lengths);
    it.furthest = isobit_take(call->budget, 2 * it.tree.leaves, sizeof *it.furthest);
    if (planted && it.lengths && it.furthest) take_points(&it, call, context);
    isobit_give(call->budget, it.lengths);
    isobit_give(call->budget, it.furthest);
    isobit_release_tree(call->budget, &it.tree);
    return end_stages(call->budget);
}
