#include "backends/simd/topology/collapse.h"

/* The sweep starts with the credit for removing this share of the edges. */
#define TRIAL_SHARE 0.0625
/* The operations that other threads must take off an edge, to pay for fetching its rows. */
#define SHARING_COST 100

/* A batch is a small share of the edges that are left, so that few are pending. */
enum { BATCH_ONE_IN = 16, EDGES_PER_THREAD = 64, LEAST_TASK_EDGES = 4, LEAST_SHARED_EDGES = 4096 };

/* An edge's time is never before its rank, so going up reads each length before it changes. */
static void apply_times(isobit_list *edges, int64_t first, const int32_t *times) {
    isobit_edge *all = edges->items;
    int64_t kept = first;
    for (int64_t rank = first; rank < edges->count; rank++)
        if (times[rank] != NO_EDGE)
            all[kept++] =
                (isobit_edge){{all[times[rank]].word[BY_LENGTH], all[rank].word[BY_ENDS]}};
    edges->count = kept;
}

typedef struct batch {
    const collapser *sweep;
    int64_t tasks;
    _Atomic int64_t *operations;
} batch;

static void judge_edges(const void *job, int64_t task, isobit_worker *worker) {
    const batch *of = job;
    const collapser *it = of->sweep;
    const isobit_edge *all = it->edges->items;
    judge *own = (judge *)((char *)it->judges + worker->index * it->judge_bytes);
    int64_t count = it->end - it->first, end = it->first + count * (task + 1) / of->tasks;
    own->operations = 0;
    for (int64_t rank = it->first + count * task / of->tasks; rank < end; rank++)
        it->times[rank] = it->entry_time(own, all[rank], (int32_t)rank);
    atomic_fetch_add_explicit(of->operations, own->operations, memory_order_relaxed);
}

static int32_t size_batch(const collapser *it, int64_t end, int64_t spent) {
    if (spent * (it->threads - 1) <= SHARING_COST * (it->edges->count - end)) return 1;
    int64_t count = isobit_min(end / BATCH_ONE_IN, EDGES_PER_THREAD * it->threads);
    return count < 8 * LEAST_TASK_EDGES ? 1 : (int32_t)count;
}

/* Returns the operations. */
static int64_t settle_together(const collapser *it) {
    _Atomic int64_t operations = 0;
    batch job = {it, isobit_min((it->end - it->first) / LEAST_TASK_EDGES, 4 * it->threads),
                 &operations};
    if (it->open_batch) it->open_batch(it->judges);
    if (!isobit_run_tasks(it->context, judge_edges, &job, job.tasks, it->threads, 0))
        it->settle_batch(it->judges);
    return atomic_load(&operations);
}

void isobit_sweep_edges(collapser *it) {
    const isobit_edge *all = it->edges->items;
    int64_t total = it->edges->count, first = total, removed = 0;
    int32_t *times = it->times = isobit_take(it->budget, total, sizeof *times);
    isobit_worker worker = {.context = it->context};
    judge *own = it->judges;
    for (int64_t spent = 0, operations = 0; first && isobit_advance(&worker, operations);
         spent += operations) {
        if ((double)spent > it->worth * ((double)removed + (double)total * TRIAL_SHARE)) break;
        int32_t count = size_batch(it, first, spent);
        it->end = (int32_t)first, it->first = it->end - count;
        if (count > 1) {
            operations = settle_together(it);
            while (first > it->first) removed += times[--first] == NO_EDGE;
        } else {
            own->operations = 0;
            first--;
            times[first] = it->settle_alone(own, all[first], (int32_t)first);
            removed += times[first] == NO_EDGE;
            operations = own->operations;
        }
    }
    /* Delays alone can make the reduction longer. */
    if (!isobit_stopped(it->context) && removed > (total - first) / 8) {
        apply_times(it->edges, first, times);
        isobit_sort_edges(it->edges->items, it->edges->count, BY_LENGTH, it->context);
    }
    isobit_give(it->budget, times);
}

bool isobit_collapse_edges(const isobit_edges_call *call, double worth, isobit_context *context) {
    isobit_list *edges = call->edges;
    int64_t vertices = call->points.x.count;
    /* Each judge has arrays by vertex, which must not outgrow the edges. */
    int64_t threads = isobit_clamp(2 * edges->count / vertices, 1,
                                   threads_for(context, 64 * (double)edges->count));
    if (edges->count < LEAST_SHARED_EDGES) threads = 1;
    collapser base = {context, call->budget, edges, vertices, threads, .worth = worth};
    if (suits_bits(vertices, edges->count))
        isobit_collapse_with_bits(base);
    else
        isobit_collapse_with_lists(base);
    return !isobit_stopped(context) &&
           isobit_resize(call->budget, edges, edges->count, sizeof(isobit_edge));
}
