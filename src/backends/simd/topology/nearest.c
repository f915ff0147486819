/* The k nearest points. With a tree, each party of neighbouring points takes the nearer child
 * first, and a node only if some member may gain. Without one, parties take turns on a block of
 * panels. */
#include "backends/simd/topology/panels.h"
#include "backends/simd/topology/tree.h"
#include "numerics/unroll.h"

enum { MOST_TASK_PARTIES = 64, MOST_INSERTED = 48, EXACT_BOUND_LEAVES = 4 };

#define TASK_CANDIDATES 65536
#define BLOCK_BYTES (128 * ISOBIT_KIB)

typedef struct search {
    const isobit_selection_call *call;
    const tree *y;
    tree x;          /* only its order and cloud are used */
    int32_t *lowest; /* by node: its lowest point */
    int64_t room, task_parties, party_share;
    int64_t block_leaves,
        block_offset; /* without a tree: the panels that a task packs in scratch */
} search;

/* A point's best so far, as edges to them. Few are kept in order. Many are appended, and cut back
 * whenever they fill the room. */
typedef struct shortlist {
    isobit_edge *edges, last; /* only what precedes `last` is wanted */
    int64_t count;
    int32_t own; /* the point that is not its neighbour, or -1 */
} shortlist;

typedef struct seekers {
    party party;
    shortlist lists[TILE_ROWS];
    /* Each member's, and the highest of the gaps across which one may gain. */
    double coordinates[MAX_AXES][TILE_ROWS], widest[TILE_ROWS], reach;
} seekers;

static void cut_back(shortlist *it, int64_t k) {
    isobit_select_lowest(it->edges, it->count, k);
    it->count = k;
    it->last = it->edges[0];
    for (int64_t i = 1; i < k; i++)
        if (edge_precedes(&it->last, &it->edges[i], BY_LENGTH)) it->last = it->edges[i];
}

static inline void offer(const search *it, shortlist *list, isobit_edge edge) {
    const int64_t k = it->call->count;
    if (!edge_precedes(&edge, &list->last, BY_LENGTH) || edge_j(edge) == list->own) return;
    if (k > MOST_INSERTED) {
        list->edges[list->count++] = edge;
        if (list->count == it->room) cut_back(list, k);
        return;
    }
    int64_t place = list->count < k ? list->count++ : k - 1;
    for (; place && edge_precedes(&edge, &list->edges[place - 1], BY_LENGTH); place--)
        list->edges[place] = list->edges[place - 1];
    list->edges[place] = edge;
    if (list->count == k) list->last = list->edges[k - 1];
}

static inline void take_leaf(const search *it, const tree *t, seekers *own, int64_t leaf) {
    party *from = &own->party;
    const int32_t *points = t->order + leaf * t->panel_points;
    visit_leaf(t, from, leaf);
    for (int64_t r = 0; r < from->count; r++) {
        if (!from->hits[r]) continue;
        for (uint32_t hits = from->hits[r]; hits; hits &= hits - 1) {
            int lane = __builtin_ctz(hits);
            offer(it, &own->lists[r], make_edge(0, points[lane], hit_length(t, from, r, lane)));
        }
        from->bounds[r] = edge_length(own->lists[r].last);
        own->widest[r] = widest_gap(t->pairing, from->bounds[r]);
    }
    own->reach = own->widest[0];
    for (int r = 1; r < TILE_ROWS; r++)
        own->reach = own->widest[r] > own->reach ? own->widest[r] : own->reach;
}

INLINE void sum_gaps(isobit_metric metric, const tree *t, const seekers *own, const double *box,
                     double gaps[restrict TILE_ROWS]) {
    for (int r = 0; r < TILE_ROWS; r++) gaps[r] = 0;
    for (int64_t c = 0; c < t->axes; c++) {
        const double low = box[c], high = box[t->axes + c];
        KEEP_ROLLED for (int r = 0; r < TILE_ROWS; r++) {
            double above = low - own->coordinates[c][r], below = own->coordinates[c][r] - high;
            gaps[r] = add_gap(metric, gaps[r], above > below ? above : below);
        }
    }
}

/* As gap_to, for each member. A constant metric lets compilers use vectors. */
static inline void find_gaps(const tree *t, const seekers *own, node at, double gaps[TILE_ROWS]) {
    const double *box = t->boxes + 2 * t->axes * at.index;
    if (t->pairing->metric == ISOBIT_METRIC_CHEBYSHEV)
        sum_gaps(ISOBIT_METRIC_CHEBYSHEV, t, own, box, gaps);
    else if (t->pairing->metric == ISOBIT_METRIC_MANHATTAN)
        sum_gaps(ISOBIT_METRIC_MANHATTAN, t, own, box, gaps);
    else
        sum_gaps(ISOBIT_METRIC_EUCLIDEAN, t, own, box, gaps);
}

static double total_gap(const tree *t, const seekers *own, node at) {
    double gaps[TILE_ROWS], total = 0;
    find_gaps(t, own, at, gaps);
    for (int r = 0; r < TILE_ROWS; r++) total += gaps[r];
    return total;
}

/* Exact bounds settle the ties that widest_gap leaves open, as among many equal points. */
static inline bool may_gain(const search *it, const seekers *own, node at) {
    double gaps[TILE_ROWS];
    find_gaps(it->y, own, at, gaps);
    const double smallest = isobit_type_of(it->y->pairing->precision)->smallest_normal;
    unsigned near = 0;
    for (int r = 0; r < TILE_ROWS; r++) near |= (unsigned)(gaps[r] <= own->widest[r]) << r;
    if (!near || at.end - at.first < EXACT_BOUND_LEAVES) return near;
    for (; near; near &= near - 1) {
        int r = __builtin_ctz(near);
        if (gaps[r] < own->widest[r] * (1 - 4 * GAP_MARGIN) - smallest) return true;
        isobit_edge least = make_edge(0, it->lowest[at.index],
                                      isobit_least_length(it->y, own->party.work.rows[r], at));
        if (edge_precedes(&least, &own->lists[r].last, BY_LENGTH)) return true;
    }
    return false;
}

static bool search_tree(const search *it, seekers *own, isobit_worker *worker) {
    const tree *t = it->y;
    struct stop {
        node at;
        double gap; /* to the whole party */
    } waiting[MAX_TREE_DEPTH];
    waiting[0] = (struct stop){.at = tree_root(t)};
    for (int count = 1; count;) {
        node at = waiting[--count].at;
        if (own->reach < INFINITY && (waiting[count].gap > own->reach || !may_gain(it, own, at)))
            continue;
        if (is_leaf(at)) {
            take_leaf(it, t, own, at.first);
            if (!isobit_advance(worker, t->panel_bytes + 64)) return false;
            continue;
        }
        struct stop left = {.at = left_of(at)}, right = {.at = right_of(at)};
        double to_left = left.gap = gap_to(t, &own->party, left.at);
        double to_right = right.gap = gap_to(t, &own->party, right.at);
        if (to_left == to_right)
            to_left = total_gap(t, own, left.at), to_right = total_gap(t, own, right.at);
        bool right_first = to_right != to_left
                               ? to_right < to_left
                               : it->lowest[right.at.index] < it->lowest[left.at.index];
        waiting[count + !right_first] = left;
        waiting[count + right_first] = right;
        count += 2;
    }
    return isobit_advance(worker, it->party_share);
}

static void pack_block(const tree *block) {
    const isobit_cloud *cloud = block->cloud;
    const int64_t width = block->panel_points, coordinates = block->pairing->coordinates;
    if (!block->tiles->transpose) {
        ISOBIT_SCALAR_VARIANT(isobit_pack_panels, block->pairing->precision)
        (cloud, coordinates, NULL, 0, cloud->count, width, block->panels);
        return;
    }
    for (int64_t first = 0; coordinates && first < cloud->count; first += width)
        block->tiles->transpose(point_at(cloud, first), cloud->step,
                                isobit_min(width, cloud->count - first), coordinates,
                                block->panels + first / width * block->panel_bytes);
}

static bool search_blocks(const search *it, seekers *all, int64_t parties, isobit_worker *worker) {
    const tree *t = it->y;
    const int64_t step = it->block_leaves * t->panel_points;
    const int64_t share = it->party_share / isobit_divide_up(t->leaves, it->block_leaves);
    isobit_cloud part = *t->cloud;
    tree block = *t;
    block.cloud = &part, block.panels = (char *)worker->scratch + it->block_offset;
    for (int64_t first = 0; first < t->cloud->count; first += step) {
        part.data = point_at(t->cloud, first),
        part.count = isobit_min(step, t->cloud->count - first);
        block.order = t->order + first;
        pack_block(&block);
        for (seekers *own = all; own < all + parties; own++) {
            for (int64_t leaf = 0; leaf * t->panel_points < part.count; leaf++)
                take_leaf(it, &block, own, leaf);
            if (!isobit_advance(worker, share)) return false;
        }
    }
    return true;
}

static void gather(const search *it, int64_t first, isobit_edge *room, seekers *own) {
    const isobit_pairing *p = it->y->pairing;
    party *from = &own->party;
    from->count = isobit_min(TILE_ROWS, p->x.count - first);
    for (int64_t r = 0; r < from->count; r++) {
        from->places[r] = first + r, from->bounds[r] = INFINITY;
        own->lists[r] = (shortlist){room + r * it->room, make_edge(0, INT32_MAX, INFINITY), 0,
                                    p->within ? it->x.order[first + r] : -1};
    }
    isobit_gather_party(&it->x, from);
    own->reach = INFINITY;
    for (int64_t r = 0; r < TILE_ROWS; r++) {
        own->widest[r] = from->bounds[r];
        for (int64_t c = 0; c < it->y->axes; c++)
            own->coordinates[c][r] = load_real(p->precision, from->work.rows[r], c);
    }
}

static void write_lists(const search *it, seekers *own) {
    const isobit_selection_call *call = it->call;
    for (int64_t r = 0, k = call->count; r < own->party.count; r++) {
        shortlist *list = &own->lists[r];
        if (k > MOST_INSERTED) isobit_sort_edges(list->edges, list->count, BY_LENGTH, NULL);
        for (int64_t i = 0, first = it->x.order[own->party.places[r]] * k; i < k; i++) {
            call->indices[first + i] = edge_j(list->edges[i]);
            store_real(call->points.precision, call->lengths, first + i,
                       edge_length(list->edges[i]));
        }
    }
}

static void search_points(const void *erased, int64_t task, isobit_worker *worker) {
    const search *it = erased;
    const int64_t first = task * it->task_parties * TILE_ROWS;
    const int64_t parties =
        isobit_min(it->task_parties, isobit_divide_up(it->call->points.x.count - first, TILE_ROWS));
    const int64_t together = it->y->axes ? 1 : parties;
    seekers *all = worker->scratch;
    isobit_edge *room = (isobit_edge *)(all + it->task_parties);
    for (int64_t done = 0; done < parties; done += together) {
        for (int64_t k = 0; k < together; k++)
            gather(it, first + (done + k) * TILE_ROWS, room + k * TILE_ROWS * it->room, &all[k]);
        if (!(it->y->axes ? search_tree(it, all, worker) : search_blocks(it, all, parties, worker)))
            return;
        for (int64_t k = 0; k < together; k++) write_lists(it, &all[k]);
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): the tree is balanced */
static int32_t find_lowest(const search *it, node at) {
    const tree *t = it->y;
    int64_t lowest = INT32_MAX, end = isobit_min(at.end * t->panel_points, t->cloud->count);
    if (!is_leaf(at))
        lowest = isobit_min(find_lowest(it, left_of(at)), find_lowest(it, right_of(at)));
    for (int64_t place = at.first * t->panel_points; is_leaf(at) && place < end; place++)
        lowest = isobit_min(lowest, t->order[place]);
    return it->lowest[at.index] = (int32_t)lowest;
}

isobit_status isobit_find_nearest(const isobit_selection_call *call, const tile_variant *tiles,
                                  isobit_context *context) {
    const isobit_pairing *p = &call->points;
    const int64_t parties = isobit_divide_up(p->x.count, TILE_ROWS), k = call->count;
    if (!parties || !k) return ISOBIT_OK;
    tree x = {0}, y = {0};
    search it = {.call = call, .y = &y, .room = k + k / 2, .party_share = WHOLE_CALL / parties};
    begin_stages(call->budget, context);
    planting_fn *plant =
        p->coordinates && p->coordinates <= MAX_AXES ? isobit_plant_tree : isobit_order_points;
    if (plant(p, &p->y, tiles, call->budget, context, &y) &&
        (p->within || isobit_order_points(p, &p->x, tiles, call->budget, context, &x)) &&
        (it.lowest = isobit_take(call->budget, 2 * y.leaves, sizeof *it.lowest))) {
        it.x = p->within ? y : x;
        find_lowest(&it, tree_root(&y));
        double visited = (double)(y.axes ? isobit_min(p->y.count, 64 * k) : p->y.count);
        int64_t threads =
            threads_for(context, (double)parties * visited * (double)(p->coordinates + 8) / 4);
        int64_t most = isobit_clamp(TASK_CANDIDATES / (TILE_ROWS * it.room), 1, MOST_TASK_PARTIES);
        it.task_parties = isobit_clamp(parties / (4 * threads), 1, most);
        it.block_leaves = y.axes ? 0 : isobit_divide_up(BLOCK_BYTES, y.panel_bytes + 64);
        it.block_offset =
            isobit_round_up(it.task_parties * ((int64_t)sizeof(seekers) +
                                               TILE_ROWS * it.room * (int64_t)sizeof(isobit_edge)),
                            ISOBIT_CACHE_LINE);
        isobit_run_tasks(context, search_points, &it, isobit_divide_up(parties, it.task_parties),
                         threads, it.block_offset + it.block_leaves * y.panel_bytes);
    }
    isobit_give(call->budget, it.lowest);
    isobit_release_tree(call->budget, &x);
    isobit_release_tree(call->budget, &y);
    return end_stages(call->budget);
}
