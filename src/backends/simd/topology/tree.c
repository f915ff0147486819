#include "backends/simd/topology/tree.h"

#include "backends/simd/topology/panels.h"

/* The top of the tree is split a level at a time, so that threads can take the subtrees. */
enum { TOP_LEVELS = 6, SAMPLED_POINTS = 24 };

typedef struct planting {
    tree *tree;
    isobit_edge *keyed; /* by place: a coordinate and the point, which order as an edge does */
    int level;
} planting;

static double coordinate(const tree *it, int64_t place, int64_t axis) {
    return load_real(it->pairing->precision, point_at(it->cloud, it->order[place]), axis);
}

static void enclose(const tree *it, int64_t place, bool first, double *box) {
    double *high = box + it->axes;
    for (int64_t c = 0; first && c < it->axes; c++) box[c] = INFINITY, high[c] = -INFINITY;
    for (int64_t c = 0; c < it->axes; c++) {
        double value = coordinate(it, place, c);
        box[c] = value < box[c] ? value : box[c];
        high[c] = value > high[c] ? value : high[c];
    }
}

/* After too many poor pivots it sorts instead. */
void isobit_select_lowest(isobit_edge *keyed, int64_t count, int64_t wanted) {
    for (int tries = 0; count > 1; tries++) {
        if (tries == 64) {
            isobit_sort_edges(keyed, count, BY_LENGTH, NULL);
            return;
        }
        isobit_edge *middle = &keyed[count / 2], pivot = *middle;
        *middle = keyed[--count];
        int64_t lower = 0;
        for (int64_t i = 0; i < count; i++) {
            isobit_edge moved = keyed[i];
            keyed[i] = keyed[lower];
            keyed[lower] = moved;
            lower += (moved.word[0] < pivot.word[0]) |
                     ((moved.word[0] == pivot.word[0]) & (moved.word[1] < pivot.word[1]));
        }
        keyed[count] = keyed[lower];
        keyed[lower] = pivot;
        if (wanted == lower || wanted == lower + 1) return;
        if (wanted < lower) {
            count = lower;
        } else {
            keyed += lower + 1;
            wanted -= lower + 1;
            count -= lower;
        }
    }
}

/* By a sample of the places, or by all of them if the sample is one point. */
static int64_t widest_axis(const tree *it, int64_t first, int64_t end) {
    for (int64_t step = isobit_divide_up(end - first, SAMPLED_POINTS);; step = 1) {
        double box[2 * MAX_AXES] = {0};
        int64_t axis = 0;
        for (int64_t place = first; place < end; place += step)
            enclose(it, place, place == first, box);
        for (int64_t c = 1; c < it->axes; c++)
            if (box[it->axes + c] - box[c] > box[it->axes + axis] - box[axis]) axis = c;
        if (step == 1 || box[it->axes + axis] > box[axis]) return axis;
    }
}

static int64_t end_of(const tree *it, node at) {
    return isobit_min(at.end * it->panel_points, it->cloud->count);
}

/* Parts a node's points along their widest axis. A leaf's points are parted too, so that parties
 * are compact. */
static void split(const planting *job, node at) {
    tree *it = job->tree;
    int64_t first = at.first * it->panel_points, end = end_of(it, at);
    int64_t axis = widest_axis(it, first, end);
    for (int64_t place = first; place < end; place++)
        job->keyed[place] = (isobit_edge){
            {order_bits(coordinate(it, place, axis) + 0.0), (uint64_t)it->order[place]}};
    int64_t middle = is_leaf(at) ? (first + end) / 2 : left_of(at).end * it->panel_points;
    isobit_select_lowest(job->keyed + first, end - first, middle - first);
    for (int64_t place = first; place < end; place++) it->order[place] = edge_j(job->keyed[place]);
}

/* NOLINTNEXTLINE(misc-no-recursion): the tree is balanced */
static const double *fit_boxes(const tree *it, node at) {
    double *box = it->boxes + 2 * it->axes * at.index;
    if (is_leaf(at)) {
        for (int64_t first = at.first * it->panel_points, place = first; place < end_of(it, at);
             place++)
            enclose(it, place, place == first, box);
        return box;
    }
    const double *left = fit_boxes(it, left_of(at)), *right = fit_boxes(it, right_of(at));
    for (int64_t c = 0, high = it->axes; c < it->axes; c++, high++) {
        box[c] = left[c] < right[c] ? left[c] : right[c];
        box[high] = left[high] > right[high] ? left[high] : right[high];
    }
    return box;
}

/* NOLINTNEXTLINE(misc-no-recursion): the tree is balanced */
static void split_all(const planting *job, node at) {
    split(job, at);
    if (is_leaf(at)) return;
    split_all(job, left_of(at));
    split_all(job, right_of(at));
}

/* The bits of `task` are the path from the root. */
static void split_level(const void *erased, int64_t task, isobit_worker *worker) {
    const planting *job = erased;
    (void)worker;
    node at = tree_root(job->tree);
    for (int level = 0; level < job->level; level++) {
        if (is_leaf(at)) return;
        at = task >> level & 1 ? right_of(at) : left_of(at);
    }
    (job->level == TOP_LEVELS ? split_all : split)(job, at);
}

bool isobit_order_points(const isobit_pairing *pairing, const isobit_cloud *cloud,
                         const tile_variant *tiles, isobit_budget *budget, isobit_context *context,
                         tree *it) {
    int64_t width = tiles->panel_points, n = cloud->count;
    *it = (tree){.pairing = pairing,
                 .cloud = cloud,
                 .tiles = tiles,
                 .axes = pairing->coordinates <= MAX_AXES ? pairing->coordinates : 0,
                 .panel_points = width,
                 .panel_bytes =
                     width * pairing->coordinates * isobit_element_size(pairing->precision),
                 .leaves = isobit_divide_up(n, width)};
    it->order = isobit_take(budget, n, sizeof *it->order);
    planting job = {it, isobit_take(budget, it->axes ? n : 0, sizeof *job.keyed), 0};
    bool going = !isobit_stopped(context);
    for (int32_t place = 0; going && place < n; place++) it->order[place] = place;
    for (; going && it->axes && job.level <= TOP_LEVELS; job.level++)
        going = !isobit_run_tasks(context, split_level, &job, 1 << job.level,
                                  threads_for(context, 8 * (double)n), 0);
    isobit_give(budget, job.keyed);
    return going;
}

bool isobit_plant_tree(const isobit_pairing *pairing, const isobit_cloud *cloud,
                       const tile_variant *tiles, isobit_budget *budget, isobit_context *context,
                       tree *it) {
    if (!isobit_order_points(pairing, cloud, tiles, budget, context, it)) return false;
    it->boxes = isobit_take(budget, 4 * it->leaves * it->axes, sizeof *it->boxes);
    it->panels = isobit_take(budget, it->leaves, it->panel_bytes);
    if (!it->boxes || !it->panels) return false;
    if (it->axes) fit_boxes(it, tree_root(it));
    pack_panels_fn *pack = ISOBIT_SCALAR_VARIANT(isobit_pack_panels, pairing->precision);
    pack(cloud, pairing->coordinates, it->order, 0, cloud->count, it->panel_points, it->panels);
    return true;
}

void isobit_release_tree(isobit_budget *budget, tree *it) {
    isobit_give(budget, it->order);
    isobit_give(budget, it->boxes);
    isobit_give(budget, it->panels);
}

void isobit_gather_party(const tree *home, party *it) {
    it->work.metric = home->pairing->metric;
    it->work.coordinates = home->pairing->coordinates;
    for (int64_t r = 0; r < TILE_ROWS; r++) {
        bool present = r < it->count;
        it->work.rows[r] = point_at(home->cloud, home->order[it->places[present ? r : 0]]);
        if (present)
            enclose(home, it->places[r], r == 0, it->box);
        else
            it->bounds[r] = -1;
    }
}

/* The bounds are first widened to take in every such pair that may be within them. */
void isobit_select_rescaled(const tree *it, party *from) {
    const isobit_pairing *p = it->pairing;
    const isobit_type *type = isobit_type_of(p->precision);
    double low = sqrt(type->smallest_normal), high = sqrt(type->largest) / 2, wide[TILE_ROWS];
    for (int r = 0; r < TILE_ROWS; r++) {
        double bound = from->bounds[r];
        wide[r] = bound < 0 ? bound : bound < low ? low : bound < high ? bound : INFINITY;
    }
    it->tiles->select(&from->work, wide, from->lengths, from->hits);
    for (int r = 0; r < TILE_ROWS; r++) {
        for (uint32_t hits = from->hits[r]; hits; hits &= hits - 1) {
            int lane = __builtin_ctz(hits);
            double length = hit_length(it, from, r, lane);
            if (length < low || length == INFINITY) {
                const char *point = from->work.panel + lane * isobit_element_size(p->precision);
                length = definition_in(p->precision)
                             ->distance(p->metric, from->work.rows[r], point, it->panel_points,
                                        p->coordinates);
                store_real(p->precision, from->lengths, r * it->panel_points + lane, length);
            }
            if (length > from->bounds[r]) from->hits[r] &= ~(1U << lane);
        }
    }
}

/* Every step of the definition is monotonic in the differences, so the box's nearest point gives
 * the bound. Only between a plain sum and a rescaled one may the order fail, by their rounding. */
double isobit_least_length(const tree *it, const char *point, node to) {
    const isobit_pairing *p = it->pairing;
    const isobit_type *type = isobit_type_of(p->precision);
    const double *box = it->boxes + 2 * it->axes * to.index;
    double nearest[MAX_AXES];
    for (int64_t c = 0; c < it->axes; c++) {
        double own = load_real(p->precision, point, c), high = box[it->axes + c];
        store_real(p->precision, nearest, c, own < box[c] ? box[c] : own > high ? high : own);
    }
    double length = definition_in(p->precision)->distance(p->metric, point, nearest, 1, it->axes);
    bool at_a_seam =
        may_rescale(p) && (fabs(length / sqrt(type->smallest_normal) - 1) < GAP_MARGIN ||
                           fabs(length / sqrt(type->largest) - 1) < GAP_MARGIN);
    return at_a_seam ? length / 2 : length;
}
