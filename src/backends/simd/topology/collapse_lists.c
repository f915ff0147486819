/* The collapse of a sparse graph, over lists in which a rank is the time at which an edge enters.
 */
#include "backends/simd/topology/collapse.h"

enum { SETTLED_PER_THREAD = 64 };

typedef struct shared_neighbour {
    int32_t vertex;
    int32_t arrival, sure_arrival; /* which differ if one of its two edges is pending */
} shared_neighbour;

typedef struct list_collapse {
    judge base;
    graph graph;
    int32_t *lengths; /* of the lists, from which removed edges are dropped */
    neighbour *marks; /* for each vertex, a stamp and its time to the vertex that was marked then */
    int32_t *positions; /* by rank: where the edge is in the list of each end that is a hub */
    int32_t stamp;
    int32_t after, pending; /* the ranks of pending edges: from there, so many */
    int64_t count;
    shared_neighbour *shared;
    int32_t *candidates;
} list_collapse;

static neighbour *list_of(const list_collapse *it, int32_t vertex) {
    return it->graph.neighbours + it->graph.starts[vertex];
}

/* NULL if the graph never had the edge. */
static int32_t *position_in(const list_collapse *it, int32_t hub, int32_t other) {
    int64_t rank = isobit_hub_rank(&it->graph, hub, other);
    return rank == NO_EDGE ? NULL : &it->positions[2 * rank + (hub > other)];
}

static void set_entry(list_collapse *it, int32_t vertex, int32_t position, neighbour entry) {
    list_of(it, vertex)[position] = entry;
    int32_t *noted = is_hub(&it->graph, vertex) ? position_in(it, vertex, entry.vertex) : NULL;
    if (noted) *noted = position;
}

static void mark_shared(list_collapse *it, int32_t hub) {
    const neighbour *list = list_of(it, hub);
    for (int64_t k = 0; k < it->count; k++) {
        int32_t other = it->shared[k].vertex;
        const int32_t *position = position_in(it, hub, other);
        if (position && *position < it->lengths[hub] && list[*position].vertex == other)
            it->marks[other] = (neighbour){it->stamp, list[*position].rank};
    }
    it->base.operations += LOOKUP_COST * it->count;
}

/* A pending edge joins no dominator. Callers pass a constant 0 for none, so that this vanishes. */
static inline int32_t sure_time(int32_t rank, int32_t after, int32_t pending) {
    return rank | (NO_EDGE & -((uint32_t)(rank - after) < (uint32_t)pending));
}

/* Marks a vertex's neighbours, or at least those in `shared`. It is joined to itself from the
 * start. */
static void mark(list_collapse *it, int32_t vertex) {
    if (it->stamp == INT32_MAX) {
        memset(it->marks, 0, (size_t)it->graph.vertices * sizeof *it->marks);
        it->stamp = 0;
    }
    int32_t stamp = ++it->stamp, length = it->lengths[vertex];
    if (prefers_lookups(&it->graph, vertex, it->count)) {
        mark_shared(it, vertex);
        length = 0;
    }
    const neighbour *list = list_of(it, vertex);
    neighbour *marks = it->marks;
    for (int32_t k = 0; k < length; k++) marks[list[k].vertex] = (neighbour){stamp, list[k].rank};
    marks[vertex] = (neighbour){stamp, 0};
    it->base.operations += 16 + length / 2;
}

static inline int32_t time_to_marked(const list_collapse *it, int32_t vertex) {
    neighbour found = it->marks[vertex];
    return found.rank | (NO_EDGE & -(found.vertex != it->stamp));
}

/* The first time from `now` at which a shared neighbour is there that the marked vertex is not
 * joined to. If that is `now`, sets the witness. */
static inline int32_t end_of_reign(const list_collapse *it, int32_t now, int32_t pending,
                                   int32_t *witness) {
    int32_t end = NO_EDGE;
    for (int64_t k = 0; k < it->count && end > now; k++) {
        int32_t there = it->shared[k].arrival > now ? it->shared[k].arrival : now;
        int32_t joined = sure_time(time_to_marked(it, it->shared[k].vertex), it->after, pending);
        there |= NO_EDGE & -(joined <= there);
        end = there < end ? there : end;
        *witness = it->shared[k].vertex;
    }
    return end;
}

/* Until when some vertex dominates the edge: `now` if none does. */
static int32_t dominated_until(list_collapse *it, int32_t now) {
    int64_t left = 0;
    for (int64_t k = 0; k < it->count; k++) {
        it->candidates[left] = it->shared[k].vertex;
        left += it->shared[k].sure_arrival <= now;
    }
    while (left) {
        int32_t witness = 0;
        mark(it, it->candidates[--left]);
        int32_t end = it->pending ? end_of_reign(it, now, it->pending, &witness)
                                  : end_of_reign(it, now, 0, &witness);
        it->base.operations += it->count;
        if (end > now) return end;
        if (left < 2) continue;
        mark(it, witness);
        int64_t kept = 0;
        for (int64_t k = 0; k < left; k++) {
            it->candidates[kept] = it->candidates[k];
            kept += time_to_marked(it, it->candidates[k]) <= now;
        }
        left = kept;
    }
    return now;
}

/* Takes an edge out of one end's list. Its place stays free at the list's end. */
static void detach(list_collapse *it, int32_t vertex, int32_t other) {
    neighbour *list = list_of(it, vertex), *last = list + --it->lengths[vertex], *place = last;
    const int32_t *noted = is_hub(&it->graph, vertex) ? position_in(it, vertex, other) : NULL;
    if (noted) place = list + *noted;
    while (place->vertex != other) place--;
    set_entry(it, vertex, (int32_t)(place - list), *last);
}

/* Lists and counts the neighbours of a vertex that are marked. */
static inline int64_t list_shared(const list_collapse *it, int32_t vertex, int32_t pending) {
    const neighbour *list = list_of(it, vertex);
    int64_t count = 0;
    for (int32_t k = 0, length = it->lengths[vertex], after = it->after; k < length; k++) {
        int32_t a = list[k].rank, b = time_to_marked(it, list[k].vertex);
        int32_t sure =
            (int32_t)isobit_max(sure_time(a, after, pending), sure_time(b, after, pending));
        it->shared[count] = (shared_neighbour){list[k].vertex, a > b ? a : b, sure};
        count += b != NO_EDGE;
    }
    return count;
}

static int32_t entry_time(judge *base, isobit_edge edge, int32_t now) {
    list_collapse *it = (list_collapse *)base;
    int32_t i = edge_i(edge), j = edge_j(edge);
    it->after = now + 1, it->pending = base->sweep->end - it->after;
    if (is_hub(&it->graph, j) && it->lengths[j] > it->lengths[i])
        i = edge_j(edge), j = edge_i(edge);
    const neighbour *list = list_of(it, j);
    it->count = it->lengths[j];
    if (prefers_lookups(&it->graph, i, it->count))
        for (int64_t k = 0; k < it->count; k++) it->shared[k].vertex = list[k].vertex;
    mark(it, i);
    it->marks[i].rank = NO_EDGE; /* which leaves out the edge itself */
    it->count = it->pending ? list_shared(it, j, it->pending) : list_shared(it, j, 0);
    it->base.operations += 2 * it->lengths[j];
    for (int32_t end; now != NO_EDGE && (end = dominated_until(it, now)) > now;) now = end;
    return now;
}

typedef struct settling {
    list_collapse *collapse;
    int64_t parts;
} settling;

/* Each part sees to the lists of its own vertices. */
static void settle_ends(const void *given, int64_t part, isobit_worker *worker) {
    const settling *job = given;
    list_collapse *it = job->collapse;
    const collapser *sweep = it->base.sweep;
    (void)worker;
    uint32_t low = 0, count = UINT32_MAX;
    if (job->parts > 1) {
        low = (uint32_t)(sweep->vertices * part / job->parts);
        count = (uint32_t)(sweep->vertices * (part + 1) / job->parts) - low;
    }
    for (int32_t rank = sweep->end - 1; rank >= sweep->first; rank--) {
        int32_t ends[] = {edge_i(it->graph.edges[rank]), edge_j(it->graph.edges[rank])};
        for (int side = 0; side < 2; side++) {
            int32_t vertex = ends[side];
            if ((uint32_t)vertex - low >= count) continue;
            detach(it, vertex, ends[!side]);
            if (sweep->times[rank] != NO_EDGE)
                set_entry(it, vertex, it->lengths[vertex]++,
                          (neighbour){ends[!side], sweep->times[rank]});
        }
    }
}

static void settle_batch(judge *base) {
    const collapser *sweep = base->sweep;
    settling job = {(list_collapse *)base,
                    isobit_min((sweep->end - sweep->first) / SETTLED_PER_THREAD, sweep->threads)};
    if (job.parts > 1)
        isobit_run_tasks(sweep->context, settle_ends, &job, job.parts, job.parts, 0);
    else
        settle_ends(&job, 0, NULL);
}

static int32_t settle_alone(judge *base, isobit_edge edge, int32_t now) {
    base->sweep->times[now] = entry_time(base, edge, now);
    settle_ends(&(settling){(list_collapse *)base, 1}, 0, NULL);
    return base->sweep->times[now];
}

void isobit_collapse_with_lists(collapser base) {
    isobit_budget *budget = base.budget;
    list_collapse it = {.base.sweep = &base}, *judges;
    isobit_build_graph(budget, base.edges, base.vertices, NULL, base.context, &it.graph);
    int64_t most = it.graph.max_degree + 17; /* with a cache line to spare */
    int64_t ends = it.graph.hub_edges ? 2 * base.edges->count : 0;
    void *arrays[] = {
        it.positions = isobit_take(budget, ends, sizeof *it.positions),
        it.lengths = isobit_take(budget, base.vertices, sizeof *it.lengths),
        it.marks = isobit_take(budget, base.threads * base.vertices, sizeof *it.marks),
        it.shared = isobit_take(budget, base.threads * most, sizeof *it.shared),
        it.candidates = isobit_take(budget, base.threads * most, sizeof *it.candidates),
        base.judges = judges = isobit_take(budget, base.threads, sizeof *judges)};
    if (!isobit_stopped(base.context)) {
        for (int32_t v = 0; v < base.vertices; v++) {
            it.lengths[v] = (int32_t)degree(&it.graph, v);
            for (int32_t k = 0; is_hub(&it.graph, v) && k < it.lengths[v]; k++)
                set_entry(&it, v, k, list_of(&it, v)[k]);
        }
        for (int64_t index = 0; index < base.threads; index++) {
            judges[index] = it;
            it.marks += base.vertices, it.shared += most, it.candidates += most;
        }
        base.judge_bytes = sizeof it, base.entry_time = entry_time,
        base.settle_batch = settle_batch;
        base.settle_alone = settle_alone;
        isobit_sweep_edges(&base);
    }
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++) isobit_give(budget, arrays[i]);
    isobit_release_graph(budget, &it.graph);
}
