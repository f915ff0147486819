/* The minimum spanning forest by Boruvka's rounds: each component takes its first edge to another.
 * Which points search, and how far, depends on timing. The edges that win do not. */
#include "backends/simd/topology/distinct.h"
#include "backends/simd/topology/tree.h"

enum { TASK_POINTS = 256, MIXED = -1, NOBODY = -1 };

/* From this many leaves on, a node is worth an exact bound on its lengths. */
enum { EXACT_BOUND_LEAVES = 4 };

/* What is known of a point's nearest neighbour in another component: it is `partner` at `length`,
 * or, with no partner, it is further than `length`. */
typedef struct lead {
    double length;
    int32_t partner, root;
} lead;

typedef struct node_label {
    int32_t root, lowest_point; /* the root is MIXED if its points have several */
} node_label;

typedef struct forest_round {
    const isobit_edges_call *call;
    tree tree;
    double smallest; /* normal number of the precision */
    int32_t *forest;
    lead *leads; /* by place */
    int32_t *roots;
    node_label *labels;
    _Atomic uint64_t *shortest; /* by root: the bits of a length that its first edge is within */
    isobit_edge *firsts;        /* by root */
    int64_t task_share;
} forest_round;

static void shorten(const forest_round *it, const lead *found) {
    _Atomic uint64_t *bound = &it->shortest[found->root];
    uint64_t bits = length_bits(found->length), old = atomic_load(bound);
    while (bits < old && !atomic_compare_exchange_weak(bound, &old, bits)) {
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): the tree is balanced */
static node_label label_nodes(const forest_round *it, node at) {
    const tree *t = &it->tree;
    int64_t first = at.first * t->panel_points;
    int64_t parts = is_leaf(at) ? isobit_min(t->panel_points, t->cloud->count - first) : 2;
    node_label all = {0};
    for (int64_t k = 0; k < parts; k++) {
        node_label part = is_leaf(at) ? (node_label){it->roots[first + k], t->order[first + k]}
                                      : label_nodes(it, k ? right_of(at) : left_of(at));
        all.root = !k || all.root == part.root ? part.root : MIXED;
        if (!k || part.lowest_point < all.lowest_point) all.lowest_point = part.lowest_point;
    }
    return it->labels[at.index] = all;
}

/* Whether no point of a node can take a lead's place, by the exact length to the node's box. This
 * settles the ties that widest_gap leaves open, without which tight clusters would be compared
 * point by point. */
static bool is_ruled_out(const forest_round *it, const char *point, const lead *own, node at) {
    double least = isobit_least_length(&it->tree, point, at);
    return least > own->length || (least == own->length && own->partner != NOBODY &&
                                   it->labels[at.index].lowest_point >= own->partner);
}

/* The test of a zero length needs no box. */
static bool may_improve(const forest_round *it, const party *from, node at, double gap) {
    node_label label = it->labels[at.index];
    for (int64_t r = 0; r < from->count; r++) {
        const lead *own = &it->leads[from->places[r]];
        double widest = widest_gap(&it->call->points, own->length);
        if (label.root == own->root || gap > widest ||
            (own->length == 0 && own->partner != NOBODY && label.lowest_point >= own->partner))
            continue;
        bool is_close = it->tree.axes && at.end - at.first >= EXACT_BOUND_LEAVES &&
                        gap >= widest * (1 - 4 * GAP_MARGIN) - it->smallest;
        if (!is_close || !is_ruled_out(it, from->work.rows[r], own, at)) return true;
    }
    return false;
}

/* Among one point's edges of equal length, the filtration puts the lowest partner first. */
static void follow_hits(const forest_round *it, party *from, int64_t leaf) {
    int64_t first = leaf * it->tree.panel_points;
    for (int64_t r = 0; r < from->count; r++) {
        lead *own = &it->leads[from->places[r]];
        for (uint32_t hits = from->hits[r]; hits; hits &= hits - 1) {
            int lane = __builtin_ctz(hits);
            if (it->roots[first + lane] == own->root) continue;
            double length = hit_length(&it->tree, from, r, lane);
            int32_t partner = it->tree.order[first + lane];
            if (length < own->length ||
                (length == own->length && (own->partner == NOBODY || partner < own->partner)))
                *own = (lead){length, partner, own->root};
        }
        from->bounds[r] = own->length;
    }
}

static bool search_party(const forest_round *it, party *from, isobit_worker *worker) {
    const tree *t = &it->tree;
    isobit_gather_party(t, from);
    struct stop {
        node at;
        double gap;
    } waiting[MAX_TREE_DEPTH] = {{tree_root(t), 0}};
    for (int count = 1; count;) {
        struct stop next = waiting[--count];
        if (!may_improve(it, from, next.at, next.gap)) continue;
        if (is_leaf(next.at)) {
            visit_leaf(t, from, next.at.first);
            follow_hits(it, from, next.at.first);
            if (!isobit_advance(worker, t->panel_bytes + 64)) return false;
            continue;
        }
        struct stop left = {left_of(next.at), 0}, right = {right_of(next.at), 0};
        left.gap = gap_to(t, from, left.at);
        right.gap = gap_to(t, from, right.at);
        bool right_first = right.gap != left.gap ? right.gap < left.gap
                                                 : it->labels[right.at.index].lowest_point <
                                                       it->labels[left.at.index].lowest_point;
        waiting[count++] = right_first ? left : right;
        waiting[count++] = right_first ? right : left;
    }
    for (int64_t r = 0; r < from->count; r++)
        if (it->leads[from->places[r]].partner != NOBODY) shorten(it, &it->leads[from->places[r]]);
    from->count = 0;
    return true;
}

static void search_points(const void *erased, int64_t task, isobit_worker *worker) {
    const forest_round *it = erased;
    party from;
    from.count = 0;
    int64_t end = isobit_min((task + 1) * TASK_POINTS, it->tree.cloud->count);
    for (int64_t place = task * TASK_POINTS; place < end; place++) {
        lead *own = &it->leads[place];
        double bound = length_from_bits(atomic_load(&it->shortest[own->root]));
        if (own->partner != NOBODY || own->length >= bound) continue;
        bool strays = from.count && it->tree.axes && place - from.places[0] >= 32;
        if ((from.count == TILE_ROWS || strays) && !search_party(it, &from, worker)) return;
        own->length = from.bounds[from.count] = bound;
        from.places[from.count++] = place;
    }
    if (from.count) search_party(it, &from, worker);
    isobit_advance(worker, it->task_share);
}

/* A lead into what is now the point's own component still says that no other is nearer. */
static void begin_round(const forest_round *it) {
    int64_t n = it->tree.cloud->count;
    for (int64_t point = 0; point < n; point++) {
        atomic_store_explicit(&it->shortest[point], length_bits(it->call->threshold),
                              memory_order_relaxed);
        it->firsts[point] = make_edge(0, 0, INFINITY);
    }
    for (int64_t place = 0; place < n; place++) {
        lead *own = &it->leads[place];
        own->root = it->roots[place] = find_root(it->forest, it->tree.order[place]);
        if (own->partner == NOBODY) continue;
        if (find_root(it->forest, own->partner) != own->root)
            shorten(it, own);
        else
            *own = (lead){nextafter(own->length, -1), NOBODY, own->root};
    }
    label_nodes(it, tree_root(&it->tree));
}

/* Whether any components merged. */
static bool end_round(const forest_round *it) {
    int64_t n = it->tree.cloud->count, before = it->call->edges->count;
    for (int64_t place = 0; place < n; place++) {
        const lead *own = &it->leads[place];
        if (own->partner == NOBODY) continue;
        isobit_edge edge = make_ascending_edge(it->tree.order[place], own->partner, own->length);
        if (edge_precedes(&edge, &it->firsts[own->root], BY_LENGTH)) it->firsts[own->root] = edge;
    }
    for (int64_t root = 0; root < n; root++)
        if (join_ends(it->forest, it->firsts[root]) >= 0 &&
            !append_edge(it->call->budget, it->call->edges, it->firsts[root]))
            return false;
    return it->call->edges->count > before;
}

static bool span_forest(const isobit_edges_call *call, const tile_variant *tiles, int64_t share,
                        isobit_context *context) {
    const isobit_pairing *p = &call->points;
    isobit_budget *budget = call->budget;
    int64_t n = p->x.count;
    if (n < 2) return true;
    forest_round it = {.call = call, .smallest = isobit_type_of(p->precision)->smallest_normal};
    bool going = isobit_plant_tree(p, &p->x, tiles, budget, context, &it.tree);
    void *arrays[] = {it.forest = isobit_take(budget, n, sizeof *it.forest),
                      it.leads = isobit_take(budget, n, sizeof *it.leads),
                      it.roots = isobit_take(budget, n, sizeof *it.roots),
                      it.labels = isobit_take(budget, 2 * it.tree.leaves, sizeof *it.labels),
                      (void *)(it.shortest = isobit_take(budget, n, sizeof *it.shortest)),
                      it.firsts = isobit_take(budget, n, sizeof *it.firsts)};
    going = going && !isobit_stopped(context);
    for (int64_t place = 0; going && place < n; place++) it.leads[place] = (lead){-1, NOBODY, 0};
    int64_t tasks = isobit_divide_up(n, TASK_POINTS);
    int64_t threads = threads_for(context, (double)n * (double)(p->coordinates + 1) * 32);
    for (int64_t left = share; going && call->edges->count < n - 1; left -= left / 3) {
        begin_round(&it);
        it.task_share = left / 3 / tasks;
        going = !isobit_run_tasks(context, search_points, &it, tasks, threads, 0) && end_round(&it);
    }
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++) isobit_give(budget, arrays[i]);
    isobit_release_tree(budget, &it.tree);
    return !isobit_stopped(context);
}

/* Renumbers the forest of the distinct points, and adds the repeats. Each is a leaf, whose edge
 * goes to the lowest point at a length of 0. Where lengths underflow, that need not be an equal
 * one. */
static bool attach_repeats(const isobit_edges_call *call, const distinct_points *distinct,
                           int64_t count) {
    int32_t *lowest = isobit_take(call->budget, count, sizeof *lowest);
    if (!lowest) return false;
    memcpy(lowest, distinct->origins, (size_t)count * sizeof *lowest);
    isobit_edge *edges = call->edges->items;
    for (int64_t k = 0; k < call->edges->count; k++) {
        int32_t i = distinct->origins[edge_i(edges[k])], j = edge_j(edges[k]);
        if (edge_length(edges[k]) == 0 && i < lowest[j]) lowest[j] = i;
        edges[k] = make_edge(i, distinct->origins[j], edge_length(edges[k]));
    }
    bool fits = true;
    for (int64_t point = 0; point < call->points.x.count && fits; point++) {
        int32_t kept = distinct->kept_as[point];
        if (distinct->origins[kept] != point)
            fits = append_edge(call->budget, call->edges, make_edge(lowest[kept], point, 0));
    }
    isobit_give(call->budget, lowest);
    return fits;
}

bool isobit_find_merges(const isobit_edges_call *call, const tile_variant *tiles, int64_t share,
                        isobit_context *context) {
    isobit_edges_call reduced = *call;
    distinct_points distinct;
    bool done = isobit_drop_repeats(call->budget, &reduced.points, &distinct) &&
                span_forest(&reduced, tiles, share, context) &&
                (!distinct.origins || attach_repeats(call, &distinct, reduced.points.x.count));
    isobit_release_distinct(call->budget, &distinct);
    return done;
}
