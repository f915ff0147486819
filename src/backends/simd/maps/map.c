/* The maps, a vector at a time, in pieces that threads share. */
#define ANY_FMA_FORM

#include "backends/simd/kernels.h"
#include "maps/range.h"

enum { PIECE = 8192, MAP_WORK = 32 };

DEFINE_MAP_RANGE(VARIANT(isobit_map_range))

typedef struct map_job {
    const isobit_map_call *call;
    int64_t piece;
} map_job;

static void map_piece(const void *job, int64_t task, isobit_worker *worker) {
    const map_job *it = job;
    int64_t begin = task * it->piece, end = isobit_min(begin + it->piece, it->call->count);
    map_any_range(VARIANT(isobit_map_range), it->call, begin, end);
    isobit_advance(worker, (end - begin) * MAP_WORK);
}

isobit_status VARIANT(isobit_simd_map)(const void *given, isobit_context *context) {
    const isobit_map_call *call = given;
    int64_t threads = context->conditions->settings.threads;
    /* Long pieces keep threads out of each other's pages. */
    map_job job = {call, PIECE * isobit_clamp(call->count / (8 * threads * PIECE), 1, 64)};
    context->total_work = (double)call->count * MAP_WORK;
    return isobit_run_tasks(context, map_piece, &job, isobit_divide_up(call->count, job.piece),
                            isobit_min(threads, call->count / PIECE), 0);
}
