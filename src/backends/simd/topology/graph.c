#include "backends/simd/topology/graph.h"

/* A matrix serves a graph that has at least this share of all pairs. */
enum { DENSE_ONE_IN = 8, ALWAYS_DENSE = 256, BAND_ROWS = 16, LEAST_HUB_DEGREE = 64 };

static void clear_band(const void *erased, int64_t task, isobit_worker *worker) {
    const graph *it = erased;
    (void)worker;
    int32_t *ranks = matrix_row(&it->matrix, task * BAND_ROWS);
    int64_t count = isobit_min(BAND_ROWS, it->vertices - task * BAND_ROWS) * it->matrix.stride;
    for (int64_t k = 0; k < count; k++) ranks[k] = NO_EDGE;
}

enum { TASK_EDGES = 1 << 12 };

static void enter_ranks(const void *erased, int64_t task, isobit_worker *worker) {
    const graph *it = erased;
    (void)worker;
    int64_t end = isobit_min((task + 1) * TASK_EDGES, it->edge_count);
    for (int64_t rank = task * TASK_EDGES; rank < end; rank++)
        matrix_row(&it->matrix, edge_i(it->edges[rank]))[edge_j(it->edges[rank])] = (int32_t)rank;
}

/* Copying blocks across the diagonal is cheaper than a second scattered store for each edge. */
static void mirror_band(const void *erased, int64_t task, isobit_worker *worker) {
    const graph *it = erased;
    (void)worker;
    int64_t top = task * BAND_ROWS, bottom = isobit_min(top + BAND_ROWS, it->vertices);
    for (int64_t left = 0; left < bottom; left += 16)
        for (int64_t i = top; i < bottom; i++)
            for (int64_t j = left; j < isobit_min(left + 16, i); j++)
                matrix_row(&it->matrix, i)[j] = matrix_row(&it->matrix, j)[i];
}

static bool build_matrix(isobit_budget *budget, isobit_context *context, graph *it) {
    it->matrix = shape_matrix(it->vertices);
    it->matrix.ranks = isobit_take(budget, it->vertices * it->matrix.stride, sizeof(int32_t));
    it->max_degree = it->vertices - 1;
    int64_t bands = isobit_divide_up(it->vertices, BAND_ROWS);
    int64_t threads = threads_for(context, 2 * (double)it->edge_count);
    return it->matrix.ranks && !isobit_run_tasks(context, clear_band, it, bands, threads, 0) &&
           !isobit_run_tasks(context, enter_ranks, it, isobit_divide_up(it->edge_count, TASK_EDGES),
                             threads, 0) &&
           !isobit_run_tasks(context, mirror_band, it, bands, threads, 0);
}

/* The slot that has an edge's rank, or else the empty one that would. */
static int32_t *hub_slot(const graph *it, uint64_t ends) {
    for (uint64_t slot = (ends ^ ends >> 29) * 0x9E3779B97F4A7C15U >> it->hub_shift;;
         slot = (slot + 1) & UINT64_MAX >> it->hub_shift)
        if (!it->hub_edges[slot] || it->edges[it->hub_edges[slot] - 1].word[BY_ENDS] == ends)
            return &it->hub_edges[slot];
}

static int32_t *row_slot(const graph *it, int64_t hub, int64_t vertex) {
    return &it->hub_rows[(it->row_numbers[hub] - 1) * it->vertices + vertex];
}

int32_t isobit_hub_rank(const graph *it, int32_t hub, int32_t vertex) {
    int32_t found = it->row_numbers[hub]
                        ? *row_slot(it, hub, vertex)
                        : *hub_slot(it, make_ascending_edge(hub, vertex, 0).word[BY_ENDS]);
    return found ? found - 1 : NO_EDGE;
}

static bool index_hubs(isobit_budget *budget, graph *it) {
    it->hub_degree = LEAST_HUB_DEGREE + LOOKUP_COST * 2 * it->edge_count / it->vertices;
    if (it->max_degree < it->hub_degree) return true;
    it->row_numbers = isobit_take(budget, it->vertices, sizeof(int32_t));
    if (!it->row_numbers) return false;
    int64_t hashed = 1;
    int32_t rows = 0;
    for (int64_t v = 0; v < it->vertices; v++) {
        if (!is_hub(it, v)) continue;
        if (4 * degree(it, v) >= it->vertices)
            it->row_numbers[v] = ++rows;
        else
            hashed += degree(it, v);
    }
    it->hub_shift = __builtin_clzll((uint64_t)(2 * hashed));
    it->hub_edges = isobit_take(budget, INT64_C(1) << (64 - it->hub_shift), sizeof(int32_t));
    it->hub_rows = isobit_take(budget, rows * it->vertices + 1, sizeof(int32_t));
    if (!it->hub_edges || !it->hub_rows) return false;
    for (int32_t rank = 0; rank < it->edge_count; rank++) {
        const int32_t ends[] = {edge_i(it->edges[rank]), edge_j(it->edges[rank])};
        for (int end = 0; end < 2; end++) {
            if (it->row_numbers[ends[end]])
                *row_slot(it, ends[end], ends[!end]) = rank + 1;
            else if (is_hub(it, ends[end]))
                *hub_slot(it, it->edges[rank].word[BY_ENDS]) = rank + 1;
        }
    }
    return true;
}

/* A counting sort. Each part of the edges fills its own stretch of every list. */
typedef struct list_builder {
    graph *graph;
    int64_t parts;
    int32_t
        *places; /* [part][vertex]: the stretch's length, and then where in the list it goes on */
} list_builder;

static void count_ends(const void *erased, int64_t part, isobit_worker *worker) {
    const list_builder *job = erased;
    const graph *it = job->graph;
    (void)worker;
    int32_t *places = job->places + part * it->vertices;
    int64_t end = it->edge_count * (part + 1) / job->parts;
    for (int64_t rank = it->edge_count * part / job->parts; rank < end; rank++) {
        places[edge_i(it->edges[rank])]++;
        places[edge_j(it->edges[rank])]++;
    }
}

/* Leaves each vertex's degree in the next one's start. */
static void place_stretches(const void *erased, int64_t task, isobit_worker *worker) {
    const list_builder *job = erased;
    const graph *it = job->graph;
    (void)worker;
    int64_t first = it->vertices * task / job->parts, end = it->vertices * (task + 1) / job->parts;
    for (int64_t part = 0; part < job->parts; part++) {
        int32_t *places = job->places + part * it->vertices;
        for (int64_t v = first; v < end; v++) {
            int32_t length = places[v];
            places[v] = (int32_t)it->starts[v + 1];
            it->starts[v + 1] += length;
        }
    }
}

static void enter_neighbours(const void *erased, int64_t part, isobit_worker *worker) {
    const list_builder *job = erased;
    const graph *it = job->graph;
    (void)worker;
    int32_t *places = job->places + part * it->vertices;
    int64_t end = it->edge_count * (part + 1) / job->parts;
    for (int32_t rank = (int32_t)(it->edge_count * part / job->parts); rank < end; rank++) {
        int32_t i = edge_i(it->edges[rank]), j = edge_j(it->edges[rank]);
        it->neighbours[it->starts[i] + places[i]++] = (neighbour){j, rank};
        it->neighbours[it->starts[j] + places[j]++] = (neighbour){i, rank};
    }
}

static bool build_lists(isobit_budget *budget, isobit_context *context, graph *it) {
    int64_t parts = isobit_clamp(it->edge_count / it->vertices, 1,
                                 threads_for(context, 8 * (double)it->edge_count));
    list_builder job = {it, parts, isobit_take(budget, parts * it->vertices, sizeof *job.places)};
    it->starts = isobit_take(budget, it->vertices + 1, sizeof *it->starts);
    it->neighbours = isobit_take(budget, 2 * it->edge_count, sizeof *it->neighbours);
    bool going = job.places && it->starts && it->neighbours &&
                 !isobit_run_tasks(context, count_ends, &job, parts, parts, 0) &&
                 !isobit_run_tasks(context, place_stretches, &job, parts, parts, 0);
    for (int64_t v = 0; going && v < it->vertices; v++) {
        it->max_degree = isobit_max(it->max_degree, it->starts[v + 1]);
        it->starts[v + 1] += it->starts[v];
    }
    going = going && !isobit_run_tasks(context, enter_neighbours, &job, parts, parts, 0);
    isobit_give(budget, job.places);
    return going && index_hubs(budget, it);
}

bool isobit_build_graph(isobit_budget *budget, const isobit_list *edges, int64_t vertices,
                        const scan_variant *scans, isobit_context *context, graph *it) {
    *it = (graph){
        .vertices = vertices, .edge_count = edges->count, .edges = edges->items, .scans = scans};
    bool dense = vertices <= ALWAYS_DENSE || edges->count >= vertices * vertices / 2 / DENSE_ONE_IN;
    return scans && dense ? build_matrix(budget, context, it) : build_lists(budget, context, it);
}

void isobit_release_graph(isobit_budget *budget, graph *it) {
    isobit_give(budget, it->matrix.ranks);
    isobit_give(budget, it->starts);
    isobit_give(budget, it->neighbours);
    isobit_give(budget, it->hub_edges);
    isobit_give(budget, it->hub_rows);
    isobit_give(budget, it->row_numbers);
}

bool isobit_equip_finder(isobit_budget *budget, const graph *g, finder *it) {
    if (!it->found) it->found = isobit_take(budget, g->max_degree + 1, sizeof *it->found);
    if (!it->marks && g->starts) it->marks = isobit_take(budget, g->vertices, sizeof *it->marks);
    return it->found && (it->marks || !g->starts);
}

void isobit_release_finder(isobit_budget *budget, finder *it) {
    isobit_give(budget, it->found);
    isobit_give(budget, it->marks);
}

/* Starts from the shortest list. A stale mark does no harm: what it says is still true. */
static int64_t intersect_lists(const graph *g, finder *it, const int32_t *simplex, int32_t size,
                               int32_t high) {
    int32_t shortest = 0;
    for (int32_t k = 1; k < size; k++)
        if (degree(g, simplex[k]) < degree(g, simplex[shortest])) shortest = k;
    const neighbour *from = g->neighbours + g->starts[simplex[shortest]];
    int64_t count = degree(g, simplex[shortest]);
    neighbour *found = it->found, *marks = it->marks;
    for (int32_t k = 0; k < size && count; k++) {
        if (k == shortest) continue;
        int32_t tag = simplex[k] + 1;
        const neighbour *next = g->neighbours + g->starts[simplex[k]];
        if (prefers_lookups(g, simplex[k], count))
            for (int64_t i = 0; i < count && from[i].rank <= high; i++)
                marks[from[i].vertex] =
                    (neighbour){tag, isobit_hub_rank(g, simplex[k], from[i].vertex)};
        else
            for (const neighbour *end = next + degree(g, simplex[k]);
                 next < end && next->rank <= high; next++)
                marks[next->vertex] = (neighbour){tag, next->rank};
        int64_t kept = 0;
        for (int64_t i = 0; i < count && from[i].rank <= high; i++) {
            neighbour mark = marks[from[i].vertex];
            int32_t rank = mark.rank > from[i].rank ? mark.rank : from[i].rank;
            found[kept] = (neighbour){from[i].vertex, rank};
            kept += (mark.vertex == tag) & (rank <= high);
        }
        from = found;
        count = kept;
    }
    return count;
}

int64_t isobit_find_common(const graph *g, finder *it, const int32_t *simplex, int32_t size,
                           int32_t high) {
    if (g->starts) return intersect_lists(g, it, simplex, size, high);
    const int32_t *rows[ISOBIT_MAX_DIM + 1];
    for (int32_t k = 0; k < size; k++) rows[k] = matrix_row(&g->matrix, simplex[k]);
    return g->scans->common(rows, size, g->matrix.words, high, it->found);
}
