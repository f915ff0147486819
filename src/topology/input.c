#include "topology/input.h"

#include <math.h>

#include "runtime/check.h"
#include "runtime/system.h"

/* How far apart the two entries of a sparse pair may be, as a share of the larger. */
#define ROUNDING_SLACK 0x1p-10
#define TASK_COORDINATES 16384

isobit_status isobit_view_points(const char *name, isobit_points points, int64_t columns,
                                 isobit_precision precision, isobit_view *view) {
    if (points.count < 0 || points.count > ISOBIT_MAX_POINTS)
        return ISOBIT_FAIL(points.count < 0 ? ISOBIT_ERROR_ARGUMENT : ISOBIT_ERROR_LIMIT,
                           "%s has %" PRId64 " points, outside 0 to 2^31 - 1", name, points.count);
    isobit_strides strides = {points.count > 1 ? points.row : 0, columns > 1 ? points.column : 1,
                              0};
    *view = (isobit_view){
        points.data, isobit_element_size(precision), points.count, columns, 1, strides, 0, 0};
    return points.count && columns ? isobit_measure_view(view, name) : ISOBIT_OK;
}

typedef struct cloud_copy {
    const isobit_pairing *pairing;
    const isobit_cloud *from;
    char *rows;
    int64_t task_points;
    bool centres, scales;
} cloud_copy;

static void copy_points(const void *job, int64_t task, isobit_worker *worker) {
    const cloud_copy *it = job;
    const isobit_pairing *p = it->pairing;
    const int64_t size = isobit_element_size(p->precision), first = task * it->task_points;
    (void)worker;
    for (int64_t i = first; i < isobit_min(first + it->task_points, it->from->count); i++) {
        char *row = it->rows + i * p->coordinates * size;
        isobit_gather(row, point_at(it->from, i), it->from->column, p->coordinates, size);
        if (it->centres) definition_in(p->precision)->centre(row, p->coordinates);
        if (it->scales) definition_in(p->precision)->scale_to_unit(row, p->coordinates);
    }
}

static void *copy_cloud(const isobit_pairing *p, isobit_cloud *cloud, bool centres, bool scales) {
    int64_t step = p->coordinates * isobit_element_size(p->precision), bytes = 0;
    char *rows = __builtin_mul_overflow(step, cloud->count, &bytes) ? NULL : isobit_allocate(bytes);
    if (!rows) return NULL;
    cloud_copy it = {p,       cloud, rows, isobit_divide_up(TASK_COORDINATES, p->coordinates),
                     centres, scales};
    isobit_context context = {.conditions = &isobit_this_thread()->conditions, .scratch = rows};
    bool alone = context.conditions->settings.backend == ISOBIT_BACKEND_REFERENCE;
    isobit_run_tasks(&context, copy_points, &it, isobit_divide_up(cloud->count, it.task_points),
                     alone ? 1 : isobit_max_threads(&context), 0);
    *cloud = (isobit_cloud){rows, cloud->count, step, 1, false, cloud->unscaled && !scales};
    return rows;
}

void *isobit_copy_cloud(const isobit_pairing *p, isobit_cloud *cloud, bool scales) {
    return copy_cloud(p, cloud, false, scales);
}

static isobit_status make_cloud(const isobit_pairing *p, const char *name, isobit_points points,
                                isobit_cloud *cloud, void **copy, isobit_place *place) {
    isobit_view view;
    isobit_status status = isobit_view_points(name, points, p->coordinates, p->precision, &view);
    if (status) return status;
    *cloud = (isobit_cloud){"", points.count, 0, 1, false, false};
    if (!points.count || !p->coordinates) return ISOBIT_OK;
    int64_t size = view.element_size;
    *cloud = (isobit_cloud){points.data,
                            points.count,
                            view.strides.row * size,
                            view.strides.column,
                            isobit_is_resident(points.data),
                            p->metric == ISOBIT_METRIC_COSINE};
    if (cloud->resident) return isobit_locate_view(&view, name, place);
    bool scales = cloud->unscaled && !p->defers_scaling;
    if (cloud->column == 1 && !scales && !p->centred) return ISOBIT_OK;
    *copy = copy_cloud(p, cloud, p->centred, scales);
    return *copy ? ISOBIT_OK : ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for a copy of %s", name);
}

isobit_status isobit_pair_points(isobit_pairing *p, isobit_points x, isobit_points y,
                                 isobit_pairs pairs, void *copies[2], isobit_place *place) {
    if (p->metric < ISOBIT_METRIC_EUCLIDEAN || p->metric > ISOBIT_METRIC_CORRELATION)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "metric %d is unknown", (int)p->metric);
    if (pairs != ISOBIT_PAIRS_ACROSS && pairs != ISOBIT_PAIRS_WITHIN)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "pairs is %d, neither ACROSS nor WITHIN",
                           (int)pairs);
    p->centred = p->metric == ISOBIT_METRIC_CORRELATION;
    if (p->centred) p->metric = ISOBIT_METRIC_COSINE;
    isobit_status status = isobit_check_size("coordinates", p->coordinates);
    if (!status) status = make_cloud(p, "x", x, &p->x, &copies[0], place);
    p->within = pairs == ISOBIT_PAIRS_WITHIN;
    p->y = p->x;
    if (status || p->within || memcmp(&x, &y, sizeof x) == 0) return status;
    return make_cloud(p, "y", y, &p->y, &copies[1], place);
}

isobit_status isobit_round_threshold(double given, isobit_precision precision, double *threshold) {
    if (!(given >= 0))
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "the threshold is %g: it must be 0 or more",
                           given);
    double largest = isobit_type_of(precision)->largest;
    given = given < largest ? fabs(given) : largest;
    *threshold = round_real(precision, given);
    return ISOBIT_OK;
}

static isobit_status refuse_distance(int64_t i, int64_t j, double length, const char *rule) {
    return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                       "the distance of (%" PRId64 ", %" PRId64 ") is %.9g: %s", i, j, length,
                       rule);
}

static inline isobit_status admit(const isobit_edges_call *graph, const void *births, int64_t i,
                                  int64_t j, double length, double threshold, bool *cut) {
    if (births && isnan(length)) return refuse_distance(i, j, length, "it must be a number");
    if (births)
        length = fmax(length, fmax(load_real(graph->points.precision, births, i),
                                   load_real(graph->points.precision, births, j))) +
                 0.0;
    else if (!(length >= 0))
        return refuse_distance(i, j, length, "it must be 0 or more");
    if (length > threshold) {
        *cut |= length < INFINITY;
        return ISOBIT_OK;
    }
    isobit_edge edge = make_ascending_edge(i, j, fabs(length));
    if (births) edge.word[BY_LENGTH] = order_bits(length);
    return append_edge(graph->budget, graph->edges, edge) ? ISOBIT_OK : ISOBIT_ERROR_LIMIT;
}

static isobit_status list_dense(const isobit_rips_args *args, const isobit_edges_call *graph,
                                bool *cut) {
    int64_t n = args->x.count, next = 0;
    bool square = args->input == ISOBIT_RIPS_INPUT_MATRIX;
    bool upper = args->input == ISOBIT_RIPS_INPUT_UPPER;
    isobit_points flat = {args->x.data, 1, 0, 1};
    isobit_view view;
    isobit_status status = isobit_view_points("x", square ? args->x : flat,
                                              square ? n : n * (n - 1) / 2, args->precision, &view);
    for (int64_t i = 0; i < n && !status; i++) {
        for (int64_t j = upper ? i + 1 : 0; j < (upper ? n : i) && !status; j++) {
            int64_t place = square ? i * args->x.row + j * args->x.column : next++;
            status = admit(graph, args->births, i, j,
                           load_real(args->precision, args->x.data, place), graph->threshold, cut);
        }
    }
    return status;
}

/* A pair may be listed in both directions, as in a symmetric matrix. The shorter entry counts. */
static isobit_status merge_repeats(const isobit_edges_call *graph, bool has_births, bool *cut) {
    double (*length_of)(uint64_t) = has_births ? value_from_order : length_from_bits;
    isobit_edge *edges = graph->edges->items, first = {0};
    isobit_sort_edges(edges, graph->edges->count, BY_ENDS, NULL);
    int64_t kept = 0;
    for (int64_t k = 0; k < graph->edges->count; k++) {
        double own = length_of(edges[k].word[BY_LENGTH]), least = length_of(first.word[BY_LENGTH]);
        if (edges[k].word[BY_ENDS] != first.word[BY_ENDS]) {
            first = edges[k];
            if (own <= graph->threshold)
                edges[kept++] = first;
            else
                *cut |= own < INFINITY;
        } else if (least < own * (1 - copysign(ROUNDING_SLACK, own))) {
            return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                               "the pair (%d, %d) is listed with two distances, %.9g and %.9g",
                               edge_i(first), edge_j(first), least, own);
        }
    }
    graph->edges->count = kept;
    return ISOBIT_OK;
}

static isobit_status list_sparse(const isobit_rips_args *args, const isobit_edges_call *graph,
                                 bool *cut) {
    isobit_status status = isobit_check_size("entries", args->entries);
    if (!status && args->entries && (!args->ends || !args->x.data))
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "ends or x is a null pointer");
    for (int64_t k = 0; k < args->entries && !status; k++) {
        int64_t i = args->ends[2 * k], j = args->ends[2 * k + 1];
        double length = load_real(args->precision, args->x.data, k);
        if (isobit_min(i, j) < 0 || isobit_max(i, j) >= args->x.count)
            return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                               "the pair (%" PRId64 ", %" PRId64 ") is outside the %" PRId64
                               " points",
                               i, j, args->x.count);
        if (i != j)
            status = admit(graph, args->births, i, j, length, INFINITY, cut);
        else if (length != 0 && !args->births)
            status = refuse_distance(i, j, length, "a point must be at 0 from itself");
    }
    return status ? status : merge_repeats(graph, args->births != NULL, cut);
}

isobit_status isobit_list_given_edges(const isobit_rips_args *args, const isobit_edges_call *graph,
                                      bool *cut) {
    return (args->input == ISOBIT_RIPS_INPUT_SPARSE ? list_sparse : list_dense)(args, graph, cut);
}
