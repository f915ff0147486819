/* Threshold edges: each party of neighbouring points visits the leaves within its reach. */
#include "backends/simd/topology/locked_append.h"
#include "backends/simd/topology/tree.h"

enum { MOST_TASK_PARTIES = 16, BATCH_EDGES = 2048 };

typedef struct search {
    const isobit_edges_call *call;
    const tree *x, *y;
    int64_t task_points, task_share;
    pthread_mutex_t *lock;
    _Atomic int64_t *filled; /* replaces the lock, if the list has room for all pairs */
} search;

typedef struct batch {
    int64_t count;
    isobit_edge edges[BATCH_EDGES + TILE_ROWS * MAX_PANEL_POINTS];
} batch;

static void hand_in(const search *it, batch *found) {
    isobit_list *edges = it->call->edges;
    if (it->filled)
        memcpy((isobit_edge *)edges->items + atomic_fetch_add(it->filled, found->count),
               found->edges, (size_t)found->count * sizeof(isobit_edge));
    else
        append_locked(it->call->budget, it->lock, edges, found->edges, found->count,
                      sizeof(isobit_edge));
    found->count = 0;
}

/* Within one cloud, a pair is found from its earlier place. */
static void collect_hits(const search *it, const party *from, int64_t leaf, batch *found) {
    bool within = it->call->points.within;
    int64_t first = leaf * it->y->panel_points;
    isobit_edge *next = found->edges + found->count;
    for (int64_t r = 0; r < from->count; r++) {
        int64_t skipped = within ? isobit_clamp(from->places[r] + 1 - first, 0, 32) : 0;
        int32_t i = it->x->order[from->places[r]];
        for (uint64_t hits = (uint64_t)from->hits[r] >> skipped << skipped; hits;
             hits &= hits - 1) {
            int lane = __builtin_ctzll(hits);
            int32_t j = it->y->order[first + lane];
            double length = hit_length(it->y, from, r, lane);
            *next++ = within ? make_ascending_edge(i, j, length) : make_edge(i, j, length);
        }
    }
    found->count = next - found->edges;
    if (found->count >= BATCH_EDGES) hand_in(it, found);
}

static bool search_party(const search *it, party *from, batch *found, isobit_worker *worker) {
    const isobit_pairing *p = &it->call->points;
    double reach = widest_gap(p, it->call->threshold);
    int64_t first_leaf = p->within ? from->places[0] / it->y->panel_points : 0;
    node waiting[MAX_TREE_DEPTH] = {tree_root(it->y)};
    for (int count = 1; count;) {
        node at = waiting[--count];
        if (at.end <= first_leaf || gap_to(it->y, from, at) > reach) continue;
        if (!is_leaf(at)) {
            waiting[count++] = right_of(at);
            waiting[count++] = left_of(at);
            continue;
        }
        visit_leaf(it->y, from, at.first);
        collect_hits(it, from, at.first, found);
        if (!isobit_advance(worker, it->y->panel_bytes + 64)) return false;
    }
    return true;
}

static void search_points(const void *erased, int64_t task, isobit_worker *worker) {
    const search *it = erased;
    batch found;
    found.count = 0;
    int64_t end = isobit_min((task + 1) * it->task_points, it->x->cloud->count);
    for (int64_t place = task * it->task_points; place < end;) {
        party from;
        for (from.count = 0; from.count < TILE_ROWS && place < end; from.count++) {
            from.places[from.count] = place++;
            from.bounds[from.count] = it->call->threshold;
        }
        isobit_gather_party(it->x, &from);
        if (!search_party(it, &from, &found, worker)) return;
    }
    hand_in(it, &found);
    isobit_advance(worker, it->task_share);
}

bool isobit_find_edges(const isobit_edges_call *call, const tile_variant *tiles, int64_t share,
                       isobit_context *context) {
    const isobit_pairing *p = &call->points;
    int64_t n = p->x.count, pairs = count_pairs(p);
    if (!pairs) return true;
    /* With no threshold the size is known, so too large a call is refused at once. */
    if (joins_all(call) && !isobit_resize(call->budget, call->edges, pairs, sizeof(isobit_edge)))
        return false;
    tree x = {0}, y = {0};
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    int64_t threads = threads_for(context, (double)pairs * (double)(p->coordinates + 16) / 8);
    int64_t task_points =
        TILE_ROWS * isobit_clamp(n / (8 * threads * TILE_ROWS), 1, MOST_TASK_PARTIES);
    int64_t tasks = isobit_divide_up(n, task_points);
    _Atomic int64_t filled = 0;
    search it = {call,
                 &x,
                 p->within ? &x : &y,
                 task_points,
                 share / tasks,
                 &lock,
                 joins_all(call) ? &filled : NULL};
    bool done = isobit_plant_tree(p, &p->x, tiles, call->budget, context, &x) &&
                (p->within || isobit_plant_tree(p, &p->y, tiles, call->budget, context, &y)) &&
                !isobit_run_tasks(context, search_points, &it, tasks, threads, 0);
    call->edges->count += atomic_load(&filled);
    isobit_release_tree(call->budget, &x);
    isobit_release_tree(call->budget, &y);
    return done;
}
