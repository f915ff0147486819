/* Launches distances and threshold edges, a band of rows at a time. */
#include "backends/cuda/kernels/pairs.h"

#include <math.h>

#include "backends/cuda/job.h"
#include "backends/cuda/kernels.h"
#include "dense/product.h"
#include "topology/range.h"

_Static_assert(PAIRS_RUN == ISOBIT_RUN && PAIRS_EUCLIDEAN == (int)ISOBIT_METRIC_EUCLIDEAN &&
                   PAIRS_MANHATTAN == (int)ISOBIT_METRIC_MANHATTAN &&
                   PAIRS_COSINE == (int)ISOBIT_METRIC_COSINE && BY_LENGTH == 0,
               "one definition");

enum {
    PAIR_OVERHEAD = 8, /* what a pair costs beyond its terms, in terms */
    MOST_STACK_BITS = 3,
    MOST_TREE_COORDINATES = 12 /* up to here the CPU has a k-d tree, and skips most pairs */
};

/* Terms in one launch: some tens of milliseconds, by the count of instructions. */
#define BAND_WORK 0x1p37

/* The most for each of the sums of slices, the tallies, and the edges on their way to the host. */
#define WORKSPACE (32 * ISOBIT_MIB)

static bool pairs_pay(isobit_precision precision, double points, double pairs, double terms,
                      double results, const isobit_conditions *conditions) {
    double size = (double)isobit_element_size(precision), core_terms_per_second = 1e11 / size;
    return isobit_cuda_pays(size * (points * terms + results),
                            pairs * (terms + PAIR_OVERHEAD) / core_terms_per_second, conditions);
}

bool isobit_cuda_distances_pays(const isobit_request *request,
                                const isobit_conditions *conditions) {
    double n = (double)request->shape[0], m = (double)request->shape[1];
    return pairs_pay(request->precision, n + m, n * m, (double)request->shape[2], n * m,
                     conditions);
}

/* The shape has the count of x alone, so the kernel looks again if there is a y. */
bool isobit_cuda_edges_pays(const isobit_request *request, const isobit_conditions *conditions) {
    double n = (double)request->shape[0];
    return request->shape[1] > MOST_TREE_COORDINATES &&
           pairs_pay(request->precision, n, n * n / 2, (double)request->shape[1], 0, conditions);
}

typedef struct pairs_job {
    isobit_cuda_job job;
    isobit_precision precision;
    int64_t size; /* of an element */
    pairs_band band;
    int64_t band_rows, slices;
} pairs_job;

static pairs_job begin(isobit_context *context, isobit_precision precision) {
    return (pairs_job){.job = isobit_cuda_begin(context),
                       .precision = precision,
                       .size = isobit_element_size(precision)};
}

static void launch(pairs_job *it, const char *stem, int64_t blocks, const void *args, size_t size) {
    isobit_cuda_launch_typed(&it->job, "pairs", stem, it->precision, blocks, PAIRS_THREADS, args,
                             size);
}

/* A cloud is scaled here if it needs that, and a resident one is checked if there is a `flaw`. */
static pairs_cloud bring_cloud(pairs_job *it, const isobit_pairing *p, const isobit_cloud *cloud,
                               uint32_t *flaw) {
    if (!cloud->count || !p->coordinates) return (pairs_cloud){NULL, cloud->count, 0, 0};
    /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): the call's type was checked */
    isobit_strides strides = {cloud->step / it->size, cloud->column, 0};
    isobit_view view = {cloud->data, it->size, cloud->count, p->coordinates, 1, strides, 0, 0};
    isobit_cuda_input_view(&it->job, &view);
    survey_args args = {.from = {view.data, view.rows, view.strides.row, view.strides.column},
                        .terms = p->coordinates,
                        .to_row = isobit_round_up(p->coordinates, PAIRS_VECTOR_BYTES / it->size)};
    args.flaw = flaw;
    bool scales = cloud->unscaled;
    if (!scales && !(cloud->resident && flaw)) return args.from;
    if (scales)
        args.to = isobit_cuda_elements(&it->job, it->precision, cloud->count, args.to_row, 1);
    launch(it, "survey", isobit_divide_up(cloud->count, SURVEY_POINTS), &args, sizeof args);
    return scales ? (pairs_cloud){args.to, cloud->count, args.to_row, 1} : args.from;
}

static bool are_same(const isobit_cloud *x, const isobit_cloud *y) {
    return x->data == y->data && x->count == y->count && x->step == y->step &&
           x->column == y->column;
}

static void bring_clouds(pairs_job *it, const isobit_pairing *p, uint32_t *flaws) {
    it->band =
        (pairs_band){.terms = p->coordinates, .metric = (int32_t)p->metric, .within = p->within};
    it->band.x = it->band.y = bring_cloud(it, p, &p->x, flaws);
    if (!are_same(&p->x, &p->y)) it->band.y = bring_cloud(it, p, &p->y, flaws ? flaws + 1 : NULL);
}

static int64_t tiles_of(int64_t points) { return isobit_divide_up(points, PAIRS_TILE); }

/* Sums past a group are split by groups. Tiles too few to fill the device are split by runs. */
static void plan_bands(pairs_job *it, int64_t workspace, int64_t most_rows) {
    if (it->job.status) return;
    pairs_band *band = &it->band;
    int64_t n = band->x.count, m = band->y.count, room = workspace / it->size;
    bool by_runs = band->terms > 2 * ISOBIT_RUN &&
                   tiles_of(n) * tiles_of(m) < isobit_cuda_processors(&it->job) &&
                   isobit_divide_up(band->terms, ISOBIT_RUN) <= room / (n * m);
    band->slice_terms = by_runs ? ISOBIT_RUN : ISOBIT_GROUP;
    it->slices = isobit_divide_up(band->terms, band->slice_terms);

    double row_work = (double)(tiles_of(m) * PAIRS_TILE) * (double)(band->terms + PAIR_OVERHEAD);
    int64_t rows = isobit_min(most_rows, (int64_t)(BAND_WORK / row_work));
    if (it->slices > 1) rows = isobit_min(rows, room / m / it->slices);
    it->band_rows = rows >= n ? n : isobit_max(rows / PAIRS_TILE, 1) * PAIRS_TILE;
    if (it->slices > 1)
        band->sums = isobit_cuda_elements(&it->job, it->precision, isobit_min(it->band_rows, n), m,
                                          it->slices);
    it->job.context->total_work = (double)n * (double)m / (band->within ? 2 : 1);
}

/* Moves on to the next band, if there is one, and makes its sums if they are split. */
static bool next_band(pairs_job *it) {
    pairs_band *band = &it->band;
    int64_t rows = band->end_row - band->first_row, columns = band->y.count - band->first_column;
    if (it->job.status || band->end_row == band->x.count ||
        (rows && !isobit_cuda_advance(&it->job, rows * (columns - (band->within ? rows / 2 : 0)))))
        return false;
    band->first_row = band->end_row;
    band->end_row = (uint32_t)isobit_min(band->first_row + it->band_rows, band->x.count);
    band->first_column = band->within ? band->first_row : 0;
    rows = band->end_row - band->first_row, columns = band->y.count - band->first_column;

    band->across = (uint32_t)tiles_of(columns);
    band->stack_bits = MOST_STACK_BITS;
    while (tiles_of(rows) < 1 << band->stack_bits) band->stack_bits--;
    band->tile_blocks =
        (uint32_t)isobit_round_up(tiles_of(rows), 1 << band->stack_bits) * band->across;
    if (band->sums) {
        launch(it, "slices", band->tile_blocks * it->slices, band, sizeof *band);
        launch(it, "combine", isobit_divide_up(rows * columns, PAIRS_THREADS), band, sizeof *band);
    }
    return true;
}

static bool lacks_metric(const isobit_pairing *p, isobit_context *context) {
    if (p->metric != ISOBIT_METRIC_CHEBYSHEV && !p->centred) return false;
    context->refusal = p->centred ? "feature: no kernel for the correlation metric"
                                  : "feature: no kernel for the chebyshev metric";
    return true;
}

isobit_status isobit_cuda_distances(const void *erased, isobit_context *context) {
    const isobit_distances_call *call = erased;
    const isobit_pairing *p = &call->points;
    if (lacks_metric(p, context)) return ISOBIT_ERROR_BACKEND;
    if (!count_pairs(p)) return ISOBIT_OK;
    pairs_job it = begin(context, p->precision);
    int64_t rows = p->within ? 1 : p->x.count, columns = count_pairs(p) / rows;
    isobit_strides strides = {rows > 1 ? call->out_row : columns, 1, 0};
    isobit_view out = {call->out, it.size, rows, columns, 1, strides, 0, 0};
    isobit_cuda_output_view(&it.job, &out, false, -ISOBIT_UNBOUNDED, ISOBIT_UNBOUNDED);
    bring_clouds(&it, p, NULL);
    plan_bands(&it, WORKSPACE, p->x.count);
    while (next_band(&it)) {
        distances_args args = {it.band, (char *)out.data, out.strides.row};
        launch(&it, "distances", it.band.tile_blocks, &args, sizeof args);
    }
    return isobit_cuda_end(&it.job);
}

static void bring_finite_clouds(pairs_job *it, const isobit_pairing *p) {
    const int64_t bytes = 2 * sizeof(uint32_t);
    if (!p->x.resident && !p->y.resident) {
        bring_clouds(it, p, NULL);
        return;
    }
    uint32_t *found = isobit_cuda_scratch(&it->job, bytes);
    isobit_cuda_clear(&it->job, found, bytes);
    bring_clouds(it, p, found);
    uint32_t *fetched = isobit_cuda_host_scratch(&it->job, bytes);
    isobit_cuda_copy(&it->job, fetched, found, bytes);
    if (!isobit_cuda_sync(&it->job)) return;
    if (fetched[0])
        it->job.status = isobit_refuse_point(p, "x", p->x.count - fetched[0]);
    else if (fetched[1])
        it->job.status = isobit_refuse_point(p, "y", p->y.count - fetched[1]);
}

/* The largest sum whose length is within the threshold, which spares the count its roots. Lengths
 * never fall as sums rise, and doubles order as their bits do. */
static double largest_sum(const isobit_pairing *p, double threshold) {
    uint64_t within = 0, beyond = length_bits(INFINITY);
    while (beyond - within > 1) {
        uint64_t middle = within + (beyond - within) / 2;
        double length = round_real(p->precision, length_from_bits(middle));
        if (p->metric == ISOBIT_METRIC_EUCLIDEAN) length = sqrt(length);
        if (p->metric == ISOBIT_METRIC_COSINE) length *= 0.5;
        *(round_real(p->precision, length) <= threshold ? &within : &beyond) = middle;
    }
    return round_real(p->precision, length_from_bits(within));
}

/* The workspace of edges. `starts` is on the device, and `host_starts` mirrors it. */
typedef struct edge_search {
    edges_args args;
    int64_t *starts, *host_starts;
    int64_t window; /* edges that the device holds at once */
} edge_search;

static int64_t chunks_of(int64_t rows, int64_t across) {
    return isobit_divide_up(rows * across, TALLY_CHUNK);
}

/* Gives each tally of the band its place, and returns the number of edges. */
static int64_t count_edges(pairs_job *it, edge_search *search) {
    int64_t chunks = chunks_of(it->band.end_row - it->band.first_row, it->band.across), total = 0;
    int64_t bytes = chunks * (int64_t)sizeof(int64_t);
    scan_args scan = {search->args.tallies, search->starts};
    isobit_cuda_clear(&it->job, scan.tallies, chunks * TALLY_CHUNK * (int64_t)sizeof(uint32_t));
    launch(it, "count", it->band.tile_blocks, &search->args, sizeof search->args);
    launch(it, "scan", chunks, &scan, sizeof scan);
    isobit_cuda_copy(&it->job, search->host_starts, search->starts, bytes);
    if (!isobit_cuda_sync(&it->job)) return 0;
    for (int64_t chunk = 0; chunk < chunks; chunk++) {
        int64_t count = search->host_starts[chunk];
        search->host_starts[chunk] = total;
        total += count;
    }
    if (total) isobit_cuda_copy(&it->job, search->starts, search->host_starts, bytes);
    return total;
}

/* The list may move, which is safe since the count has waited for the last band's copies. */
static void fetch_edges(pairs_job *it, edge_search *search, const isobit_edges_call *call,
                        int64_t count) {
    isobit_list *list = call->edges;
    if (!isobit_resize(call->budget, list, list->count + count, sizeof(isobit_edge))) {
        it->job.status = ISOBIT_ERROR_LIMIT;
        return;
    }
    edges_args *args = &search->args;
    for (args->first_edge = 0; args->first_edge < count; args->first_edge = args->end_edge) {
        args->end_edge = isobit_min(args->first_edge + search->window, count);
        int64_t more = args->end_edge - args->first_edge;
        launch(it, "write", it->band.tile_blocks, args, sizeof *args);
        isobit_cuda_copy(&it->job, (isobit_edge *)list->items + list->count, args->edges,
                         more * (int64_t)sizeof(isobit_edge));
        list->count += more;
        if (!isobit_cuda_advance(&it->job, 0)) return;
    }
}

/* Each of the three workspaces gets a quarter of the limit, but at least one row of tiles. */
static void find_edges(pairs_job *it, const isobit_edges_call *call) {
    const isobit_pairing *p = &call->points;
    int64_t workspace = isobit_min(WORKSPACE, call->budget->limit / 4);
    int64_t across = tiles_of(p->y.count), edge_size = sizeof(isobit_edge);
    plan_bands(it, workspace, workspace / (int64_t)sizeof(uint32_t) / isobit_max(across, 1));

    int64_t chunks = chunks_of(it->band_rows, across), bytes = chunks * (int64_t)sizeof(int64_t);
    edge_search search = {
        .args = {.bound = largest_sum(p, call->threshold), .threshold = call->threshold},
        .window = isobit_clamp(workspace / edge_size, 1, count_pairs(p))};
    search.args.tallies =
        isobit_cuda_scratch(&it->job, chunks * TALLY_CHUNK * (int64_t)sizeof(uint32_t));
    search.args.edges = isobit_cuda_scratch(&it->job, search.window * edge_size);
    search.args.starts = search.starts = isobit_cuda_scratch(&it->job, bytes);
    search.host_starts = isobit_cuda_host_scratch(&it->job, bytes);
    while (next_band(it)) {
        search.args.band = it->band;
        int64_t count = count_edges(it, &search);
        if (count) fetch_edges(it, &search, call, count);
    }
}

isobit_status isobit_cuda_edges(const void *erased, isobit_context *context) {
    const isobit_edges_call *call = erased;
    const isobit_pairing *p = &call->points;
    if (lacks_metric(p, context)) return ISOBIT_ERROR_BACKEND;
    if (!context->place.resident && context->conditions->settings.backend == ISOBIT_BACKEND_AUTO &&
        !p->within &&
        !pairs_pay(p->precision, (double)(p->x.count + p->y.count), (double)count_pairs(p),
                   (double)p->coordinates, 0, context->conditions)) {
        context->refusal = "size: y has too few points to pay for the copies";
        return ISOBIT_ERROR_BACKEND;
    }
    pairs_job it = begin(context, p->precision);
    bring_finite_clouds(&it, p);
    if (count_pairs(p)) find_edges(&it, call);
    isobit_status status = isobit_cuda_end(&it.job);
    if (status) isobit_release(call->budget, call->edges);
    return status;
}
