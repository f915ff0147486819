/* Trims the edges to the enclosing radius, the least at which some vertex is joined to all. The
 * complex is a cone from there on, so no bar depends on a longer edge. */
#include "backends/simd/topology/stages.h"
#include "topology/barcode.h"

enum { MOST_PARTS = 128 };

typedef struct reach {
    int64_t degree;
    uint64_t longest;
} reach;

typedef struct trimming {
    isobit_edge *edges;
    int64_t count, vertices, parts;
    reach *reaches; /* [part][vertex] */
    uint64_t radius;
    int64_t *kept, total; /* by each part, at its start; and by all */
} trimming;

static int64_t start_of(const trimming *it, int64_t part) { return it->count * part / it->parts; }

static inline void extend(reach *it, int64_t degree, uint64_t length) {
    *it = (reach){it->degree + degree, length > it->longest ? length : it->longest};
}

static void measure_reaches(const void *job, int64_t part, isobit_worker *worker) {
    const trimming *it = job;
    (void)worker;
    reach *of = it->reaches + part * it->vertices;
    const isobit_edge *end = it->edges + start_of(it, part + 1);
    for (const isobit_edge *edge = it->edges + start_of(it, part); edge < end; edge++) {
        extend(&of[edge_i(*edge)], 1, edge->word[BY_LENGTH]);
        extend(&of[edge_j(*edge)], 1, edge->word[BY_LENGTH]);
    }
}

/* UINT64_MAX if there is none. */
static uint64_t find_radius(trimming it, isobit_budget *budget, isobit_context *context) {
    it.parts = isobit_clamp(it.count / (4 * it.vertices + 1), 1, it.parts);
    it.reaches = isobit_take(budget, it.parts * it.vertices, sizeof *it.reaches);
    uint64_t radius = UINT64_MAX;
    if (it.reaches && !isobit_run_tasks(context, measure_reaches, &it, it.parts, it.parts, 0)) {
        for (reach *first = it.reaches; first < it.reaches + it.vertices; first++) {
            for (int64_t part = 1; part < it.parts; part++)
                extend(first, first[part * it.vertices].degree, first[part * it.vertices].longest);
            if (first->degree == it.vertices - 1 && first->longest < radius)
                radius = first->longest;
        }
    }
    isobit_give(budget, it.reaches);
    return radius;
}

static void keep_short_edges(const void *job, int64_t part, isobit_worker *worker) {
    const trimming *it = job;
    (void)worker;
    isobit_edge *own = it->edges + start_of(it, part);
    int64_t kept = 0, count = start_of(it, part + 1) - start_of(it, part);
    uint64_t radius = it->radius;
    for (int64_t k = 0; k < count; k++) {
        isobit_edge edge = own[k];
        own[kept] = edge;
        kept += edge.word[BY_LENGTH] <= radius;
    }
    it->kept[part] = kept;
}

static int64_t gap_of(const trimming *it, int64_t part) {
    return isobit_max(0, isobit_min(start_of(it, part + 1), it->total) - start_of(it, part) -
                             it->kept[part]);
}

/* The kept edges that lie past the total fill the gaps before it, in order. */
static void fill_gap(const void *job, int64_t part, isobit_worker *worker) {
    const trimming *it = job;
    (void)worker;
    isobit_edge *to = it->edges + start_of(it, part) + it->kept[part];
    int64_t skipped = 0, wanted = gap_of(it, part);
    for (int64_t earlier = 0; earlier < part; earlier++) skipped += gap_of(it, earlier);
    for (int64_t giver = part + 1; wanted; giver++) {
        int64_t from = isobit_max(start_of(it, giver), it->total);
        int64_t spare = isobit_max(0, start_of(it, giver) + it->kept[giver] - from);
        int64_t count = isobit_clamp(spare - skipped, 0, wanted);
        if (count) memcpy(to, it->edges + from + skipped, (size_t)count * sizeof *to);
        to += count, wanted -= count;
        skipped = isobit_max(0, skipped - spare);
    }
}

bool isobit_trim_to_cone(const isobit_rips_call *call, isobit_context *context) {
    isobit_list *edges = call->graph.edges;
    int64_t kept[MOST_PARTS];
    trimming it = {edges->items, edges->count, call->graph.points.x.count,
                   isobit_min(threads_for(context, 4 * (double)edges->count), MOST_PARTS),
                   .kept = kept};
    if (!isobit_pass_pays(it.count, it.parts)) it.parts = 1;
    if (it.vertices == 1) isobit_mark_complete(call);
    if (!it.count) return true;
    it.radius = find_radius(it, call->graph.budget, context);
    if (it.radius != UINT64_MAX) {
        isobit_mark_complete(call);
        if (isobit_run_tasks(context, keep_short_edges, &it, it.parts, it.parts, 0)) return false;
        for (int64_t part = 0; part < it.parts; part++) it.total += kept[part];
        isobit_run_tasks(context, fill_gap, &it, it.parts, it.parts, 0);
        edges->count = it.total;
    }
    return !isobit_stopped(context) &&
           isobit_resize(call->graph.budget, edges, edges->count, sizeof(isobit_edge));
}
