/* What the steps of one call share: variants, threads, memory and progress. */
#ifndef ISOBIT_SIMD_TOPOLOGY_TEAM_H
#define ISOBIT_SIMD_TOPOLOGY_TEAM_H

#include "backends/simd/topology/variant.h"

/* A call's work is not known in advance, so each step is given a share of this. Inside a task,
 * steps also count their real operations: too few to move the share, but enough to let the caller
 * cancel. */
#define WHOLE_CALL (INT64_C(1) << 56)

typedef struct team {
    isobit_context *context;
    isobit_budget *budget;
    const tile_variant *tiles;
    const scan_variant *scans;
    int64_t threads;
} team;

static inline bool carry_on(const team *it, isobit_worker *worker, int64_t operations) {
    return isobit_advance(worker, operations) &&
           !atomic_load_explicit(&it->budget->exhausted, memory_order_relaxed);
}

/* Steps return false when the call cannot go on, and this says why. */
static inline isobit_status team_status(const team *it) {
    if (isobit_stopped(it->context)) return ISOBIT_CANCELLED;
    return atomic_load(&it->budget->exhausted) ? ISOBIT_ERROR_LIMIT : ISOBIT_OK;
}

/* `seat` is under team.threads, and no two running tasks have the same. So a step can keep a
 * workspace for each seat from one task to the next. */
typedef void step_fn(void *step, int64_t task, int64_t seat, isobit_worker *worker);

/* Runs tasks that together make `share` of the call. `operations` estimates their cost, so that a
 * small step stays on one thread. */
bool isobit_run_step(const team *it, step_fn *function, void *step, int64_t tasks,
                     double operations, int64_t share);

/* Copies points into panels, in the given order or their own. The last panel repeats its last
 * point. */
void isobit_pack_panels(const isobit_pairing *p, const isobit_cloud *cloud, const int32_t *order,
                        int64_t first, int64_t count, int64_t panel_points, char *panels);

isobit_status isobit_fill_distances(const team *it, const isobit_distances_call *call);

/* In no particular order. */
bool isobit_find_edges(const team *it, const isobit_edges_call *call, int64_t share);
bool isobit_find_merges(const team *it, const isobit_edges_call *call, int64_t share);

isobit_status isobit_find_bars(const team *it, const isobit_rips_call *call);

#endif
