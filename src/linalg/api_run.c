/* The parts of linalg/run.h that are the same in every type. */
#include <inttypes.h>
#include <stdlib.h>

#include "linalg/run.h"
#include "runtime/dispatch.h"
#include "runtime/scratch.h"
#include "runtime/system.h"

#define SCRATCH_BYTES ISOBIT_HUGE_PAGE

/* The first cache line of an allocation. */
typedef struct workspace_block {
    struct workspace_block *previous;
} workspace_block;

void *isobit_take_workspace_block(linalg_run *run, int64_t bytes) {
    workspace_block *block = isobit_allocate(bytes + ISOBIT_CACHE_LINE);
    if (!block) {
        isobit_set_error("no memory for %" PRId64 " more bytes of workspace", bytes);
        isobit_fail_parent(run->worker, ISOBIT_ERROR_WORKSPACE);
        siglongjmp(*run->escape, 1);
    }
    block->previous = run->workspace.blocks;
    run->workspace.blocks = block;
    return (char *)block + ISOBIT_CACHE_LINE;
}

void isobit_free_workspace_blocks(linalg_run *run, const workspace_block *keep) {
    while (run->workspace.blocks != keep) {
        workspace_block *block = run->workspace.blocks;
        run->workspace.blocks = block->previous;
        free(block);
    }
}

typedef struct shared_tasks {
    linalg_task_fn *function;
    const void *job;
    isobit_isa isa;
} shared_tasks;

/* `run` is the caller's, since a local that changes after sigsetjmp is lost in the jump. */
__attribute__((noinline)) static void run_or_escape(linalg_run *run, const shared_tasks *tasks,
                                                    int64_t task) {
    sigjmp_buf escape;
    run->escape = &escape;
    if (!sigsetjmp(escape, 0)) tasks->function(run, tasks->job, task);
    run->escape = NULL;
}

static void run_task(const void *job, int64_t task, isobit_worker *worker) {
    const shared_tasks *tasks = job;
    char *scratch = worker->scratch;
    linalg_run run = {worker, tasks->isa, {scratch, NULL}, scratch + SCRATCH_BYTES, NULL};
    run_or_escape(&run, tasks, task);
    isobit_free_workspace_blocks(&run, NULL);
}

/* Without scratch for the team, the tasks still run here: the outputs are half written by now. */
void isobit_share_linalg_tasks(linalg_run *run, linalg_task_fn *function, const void *job,
                               int64_t count, int64_t threads) {
    isobit_context *context = run->worker->context;
    void *scratch = isobit_scratch_take(SCRATCH_BYTES);
    if (!scratch) {
        for (int64_t task = 0; task < count; task++) {
            workspace_mark mark = run->workspace;
            function(run, job, task);
            release(run, mark);
        }
        return;
    }
    isobit_scratch_give(scratch);
    isobit_run_tasks(context, run_task, &(shared_tasks){function, job, run->isa}, count, threads,
                     SCRATCH_BYTES);
    advance(run, 0);
}

isobit_status isobit_start_linalg_run(isobit_context *context, isobit_isa isa,
                                      linalg_task_fn *function, const void *job) {
    isobit_worker worker = {.context = context, .scratch = isobit_scratch_take(SCRATCH_BYTES)};
    if (!worker.scratch) return ISOBIT_ERROR_MEMORY;
    /* A composite is identical only if the products within it are. */
    const isobit_conditions *given = context->conditions;
    isobit_conditions identical;
    if (given->settings.fidelity != ISOBIT_FIDELITY_IDENTICAL) {
        identical = *given;
        identical.settings.fidelity = ISOBIT_FIDELITY_IDENTICAL;
        context->conditions = &identical;
    }
    run_task(&(shared_tasks){function, job, isa}, 0, &worker);
    context->conditions = given;
    isobit_scratch_give(worker.scratch);
    return isobit_stopped(context);
}
