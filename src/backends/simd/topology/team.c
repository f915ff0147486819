/* The kernels that the manifest lists, and how their steps use threads. */
#include "backends/simd/topology/team.h"

#define OPERATIONS_PER_THREAD 3e4

typedef struct seated_step {
    const team *team;
    step_fn *function;
    void *step;
    int64_t task_share;
    atomic_bool *taken;
} seated_step;

/* There are no more threads than seats, so a task that arrives finds one free. */
static void run_seated(const void *job, int64_t task, isobit_worker *worker) {
    const seated_step *it = job;
    if (team_status(it->team)) return;
    int64_t seat = worker->index ? 1 : 0;
    while (seat && atomic_exchange(&it->taken[seat], true))
        seat = seat % (it->team->threads - 1) + 1;
    it->function(it->step, task, seat, worker);
    if (seat) atomic_store(&it->taken[seat], false);
    isobit_advance(worker, it->task_share);
}

bool isobit_run_step(const team *it, step_fn *function, void *step, int64_t tasks,
                     double operations, int64_t share) {
    atomic_bool taken[ISOBIT_MAX_THREADS];
    double useful = 1 + operations / OPERATIONS_PER_THREAD;
    int64_t threads = useful < (double)it->threads ? (int64_t)useful : it->threads;
    for (int64_t seat = 0; seat < it->threads; seat++) atomic_init(&taken[seat], false);
    seated_step job = {it, function, step, share / isobit_max(tasks, 1), taken};
    if (isobit_run_tasks(it->context, run_seated, &job, tasks, threads, 0) == ISOBIT_ERROR_MEMORY)
        atomic_store(&it->budget->exhausted, true);
    return !team_status(it);
}

static isobit_status distances(team it, const void *call) {
    return isobit_fill_distances(&it, call);
}

static isobit_status sorted(const team *it, const isobit_list *edges, bool found, int order) {
    if (found) isobit_sort_edges(edges->items, edges->count, order, it->context);
    return team_status(it);
}

static isobit_status edges(team it, const isobit_edges_call *call) {
    it.budget = call->budget;
    return sorted(&it, call->edges, isobit_find_edges(&it, call, WHOLE_CALL), BY_ENDS);
}

static isobit_status h0(team it, const isobit_edges_call *call) {
    it.budget = call->budget;
    return sorted(&it, call->edges, isobit_find_merges(&it, call, WHOLE_CALL), BY_LENGTH);
}

static isobit_status rips(team it, const isobit_rips_call *call) {
    it.budget = call->graph.budget;
    return isobit_find_bars(&it, call);
}

static team gather(const tile_variant *tiles, const scan_variant *scans, isobit_context *context) {
    context->total_work = (double)WHOLE_CALL;
    return (team){context, NULL, tiles, scans, context->conditions->settings.threads};
}

isobit_status isobit_run_distances(const void *call, const tile_variant *tiles,
                                   const scan_variant *scans, isobit_context *context) {
    return distances(gather(tiles, scans, context), call);
}

isobit_status isobit_run_edges(const void *call, const tile_variant *tiles,
                               const scan_variant *scans, isobit_context *context) {
    return edges(gather(tiles, scans, context), call);
}

isobit_status isobit_run_h0(const void *call, const tile_variant *tiles, const scan_variant *scans,
                            isobit_context *context) {
    return h0(gather(tiles, scans, context), call);
}

isobit_status isobit_run_rips(const void *call, const tile_variant *tiles,
                              const scan_variant *scans, isobit_context *context) {
    return rips(gather(tiles, scans, context), call);
}
