/* What a kernel gets from the runtime for one call: conditions, threads and progress. */
#ifndef ISOBIT_RUNTIME_CONTEXT_H
#define ISOBIT_RUNTIME_CONTEXT_H

#include <stdatomic.h>
#include <stdbool.h>

#include "runtime/resident.h"
#include "runtime/settings.h"

typedef struct isobit_context {
    const isobit_conditions *conditions;
    isobit_place place;
    int32_t threads_used;
    void *scratch;       /* if a kernel sets it, the calling thread's for every task */
    const char *refusal; /* set by a kernel that declines after all */

    isobit_progress_fn progress;
    void *progress_user;
    double total_work, next_report; /* the kernel sets total_work, in multiply-adds or the like */
    _Atomic int64_t work_done;
    atomic_bool cancelled;
} isobit_context;

/* One thread's place in a call. */
typedef struct isobit_worker {
    isobit_context *context;
    void *scratch;
    bool is_caller;
    int64_t unreported;
} isobit_worker;

/* Publishes the worker's work. On the calling thread, runs the progress callback if it is due. */
void isobit_report(isobit_worker *worker);

/* Kernels call this at least every few milliseconds, and stop when it returns false. */
static inline bool isobit_advance(isobit_worker *worker, int64_t work) {
    if (!worker->context->progress) return true;
    worker->unreported += work;
    if (worker->unreported >= 1 << 20) isobit_report(worker);
    return !atomic_load_explicit(&worker->context->cancelled, memory_order_relaxed);
}

/* The threads that a call may use, if each must have `least` of its `work` to pay for itself. */
static inline int64_t isobit_useful_threads(const isobit_context *context, double work,
                                            double least) {
    int64_t threads = context->conditions->settings.threads;
    return work >= least * (double)threads ? threads : work < least ? 1 : (int64_t)(work / least);
}

typedef void (*isobit_task_fn)(const void *job, int64_t task, isobit_worker *worker);

/* Runs tasks 0 to count - 1, in any order, on at most `threads` threads including this one, each
 * with `scratch_bytes` of its own. Tasks must not wait for each other, since any number of threads
 * may turn up. Returns ISOBIT_ERROR_MEMORY, before any task has run, or ISOBIT_CANCELLED. */
isobit_status isobit_run_tasks(isobit_context *context, isobit_task_fn function, const void *job,
                               int64_t count, int64_t threads, int64_t scratch_bytes);

#endif
