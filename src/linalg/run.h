/* One thread's run of a composite: its workspace, progress and tasks.
 *
 * A composite never checks for failure. If memory runs out or the call is cancelled, the function
 * that finds it out does not return, and the runner frees the workspace. So a composite owns
 * nothing but what it takes here. */
#ifndef ISOBIT_LINALG_RUN_H
#define ISOBIT_LINALG_RUN_H

#include <setjmp.h>

#include "runtime/context.h"
#include "runtime/sizes.h"

/* How much of the workspace is in use. It is a stack: in the thread's scratch while that lasts, and
 * in a block of its own for each request that does not fit. */
typedef struct workspace_mark {
    char *next;
    struct workspace_block *blocks;
} workspace_mark;

typedef struct linalg_run {
    isobit_worker *worker;
    isobit_isa isa; /* of the kernels */
    workspace_mark workspace;
    char *scratch_end;
    sigjmp_buf *escape;
} linalg_run;

void *isobit_take_workspace_block(linalg_run *run, int64_t bytes);
void isobit_free_workspace_blocks(linalg_run *run, const struct workspace_block *keep);

/* Not initialized, and aligned to a cache line. */
static inline void *take_bytes(linalg_run *run, int64_t bytes) {
    char *memory = run->workspace.next;
    if (bytes > run->scratch_end - memory) return isobit_take_workspace_block(run, bytes);
    run->workspace.next += (bytes + ISOBIT_CACHE_LINE - 1) & -ISOBIT_CACHE_LINE;
    return memory;
}

#define TAKE(run, type, count) ((type *)take_bytes(run, (int64_t)sizeof(type) * (count)))

/* Gives back all that was taken since `mark` was copied from run->workspace. */
static inline void release(linalg_run *run, workspace_mark mark) {
    if (run->workspace.blocks != mark.blocks) isobit_free_workspace_blocks(run, mark.blocks);
    run->workspace.next = mark.next;
}

/* Counts multiply-adds that no product has counted. Call it at least every few milliseconds. */
static inline void advance(linalg_run *run, int64_t work) {
    if (!isobit_advance(run->worker, work)) siglongjmp(*run->escape, 1);
}

/* The threads that pay for themselves, if each must have `least` of the `work`. Within a task that
 * other threads share, that is 1. It must never decide a rounding. */
static inline int64_t useful_threads(const linalg_run *run, double work, double least) {
    return run->worker->in_team ? 1 : isobit_useful_threads(run->worker->context, work, least);
}

typedef void linalg_task_fn(linalg_run *run, const void *job, int64_t task);

void isobit_share_linalg_tasks(linalg_run *run, linalg_task_fn *function, const void *job,
                               int64_t count, int64_t threads);

/* Runs independent tasks in any order, on up to `threads` from useful_threads. What a task takes of
 * the workspace is given back when it ends. Products within shared tasks stay on their thread. */
static inline void run_tasks(linalg_run *run, linalg_task_fn *function, const void *job,
                             int64_t count, int64_t threads) {
    if (threads > 1 && count > 1) {
        isobit_share_linalg_tasks(run, function, job, count, threads);
        return;
    }
    for (int64_t task = 0; task < count; task++) {
        workspace_mark mark = run->workspace;
        function(run, job, task);
        release(run, mark);
    }
}

/* Starts a run on the calling thread, and gives the status that it ends with. */
isobit_status isobit_start_linalg_run(isobit_context *context, isobit_isa isa,
                                      linalg_task_fn *function, const void *job);

#endif
