/* What a kernel gets from the runtime for one call: conditions, threads and progress. */
#ifndef ISOBIT_RUNTIME_CONTEXT_H
#define ISOBIT_RUNTIME_CONTEXT_H

#include <stdatomic.h>
#include <stdbool.h>

#include "runtime/resident.h"
#include "runtime/settings.h"

typedef struct isobit_worker isobit_worker;

/* Where a child call comes from: the worker that makes it, and how much of that worker's call it
 * stands for, in the units of that call's total_work. See isobit_dispatch_child. */
typedef struct isobit_parent {
    isobit_worker *worker;
    double work;
} isobit_parent;

typedef struct isobit_context {
    const isobit_conditions *conditions;
    isobit_place place;
    int32_t threads_used;
    void *scratch;              /* if a kernel sets it, the calling thread's for every task */
    const char *refusal;        /* set by a kernel that declines after all */
    isobit_worker *within;      /* set by isobit_task_context */
    struct isobit_child *child; /* set if this is a child call */

    isobit_progress_fn progress;
    void *progress_user;
    double total_work, next_report; /* the kernel sets total_work, in multiply-adds or the like */
    _Atomic int64_t work_done;
    _Atomic isobit_status stopped; /* see isobit_stop */
    bool child_failed;             /* whether that status is a child call's */
    char *child_error;             /* then its message, or NULL if there was no memory for it */
} isobit_context;

/* A running child call. */
typedef struct isobit_child {
    isobit_parent parent;
    double reported; /* of the parent's work */
} isobit_child;

/* One thread's place in a call. A kernel that runs no tasks makes its own: {.context = context}. */
struct isobit_worker {
    isobit_context *context;
    /* 0 for the calling thread, and below the `threads` given to isobit_run_tasks. No two running
     * tasks have the same, so a kernel can keep a workspace for each index. */
    int32_t index;
    bool in_team; /* whether other threads are taking tasks of the same call */
    void *scratch;
    int64_t unreported;
};

/* Lets a task call code that takes a context. That code's tasks run in turn on the task's own
 * worker, whose scratch must be enough for them, and count towards the same call. */
static inline isobit_context isobit_task_context(isobit_worker *worker) {
    const isobit_context *call = worker->context;
    return (isobit_context){.conditions = call->conditions, .place = call->place, .within = worker};
}

/* Ends the call early: no further task starts, and isobit_advance gives false. Any thread may do
 * it, and the first status sticks. ISOBIT_OK does nothing. True if no status had stuck before. */
static inline bool isobit_stop(isobit_context *context, isobit_status status) {
    isobit_status running = ISOBIT_OK;
    if (context->within) context = context->within->context;
    return atomic_compare_exchange_strong(&context->stopped, &running, status);
}

/* Why the call was stopped, such as ISOBIT_CANCELLED; or ISOBIT_OK while it runs. */
static inline isobit_status isobit_stopped(const isobit_context *context) {
    if (context->within) context = context->within->context;
    return atomic_load_explicit(&context->stopped, memory_order_relaxed);
}

/* Publishes the worker's work. On the calling thread, runs the progress callback if it is due, or
 * in a child call reports to the parent. */
void isobit_report(isobit_worker *worker);

/* Kernels call this at least every few milliseconds, and stop when it returns false. */
static inline bool isobit_advance(isobit_worker *worker, int64_t work) {
    if (worker->context->progress) {
        worker->unreported += work;
        if (worker->unreported >= 1 << 20) isobit_report(worker);
    }
    return !atomic_load_explicit(&worker->context->stopped, memory_order_relaxed);
}

/* The most threads that a call may use. */
static inline int64_t isobit_max_threads(const isobit_context *context) {
    return context->within ? 1 : context->conditions->settings.threads;
}

/* The threads that a call may use, if each must have `least` of its `work` to pay for itself. */
static inline int64_t isobit_useful_threads(const isobit_context *context, double work,
                                            double least) {
    int64_t threads = isobit_max_threads(context);
    return work >= least * (double)threads ? threads : work < least ? 1 : (int64_t)(work / least);
}

typedef void (*isobit_task_fn)(const void *job, int64_t task, isobit_worker *worker);

/* Runs tasks 0 to count - 1, in any order, on at most `threads` threads including this one, each
 * with `scratch_bytes` of its own. Tasks must not wait for each other, since any number of threads
 * may turn up. Returns isobit_stopped. Without scratch it stops the call with
 * ISOBIT_ERROR_MEMORY, before any task has run. */
isobit_status isobit_run_tasks(isobit_context *context, isobit_task_fn function, const void *job,
                               int64_t count, int64_t threads, int64_t scratch_bytes);

#endif
