/* Takes the pool's place, through the linker's --wrap. Tasks that threads would share run one by
 * one, as the workers that would take them first, and their times go to a log. One thread only. */
#include "runtime/context.h"
#include "runtime/sizes.h"
#include "runtime/system.h"

typedef struct timed_task {
    isobit_task_fn function;
    int64_t task, threads;
    double start, end;
} timed_task;

static struct {
    timed_task *entries;
    int64_t count, capacity;
} task_log;

/* Starts a new log. Returns the length of the last, which is more than it held if it ran over. */
ISOBIT_API int64_t isobit_log_tasks(timed_task *entries, int64_t capacity);

int64_t isobit_log_tasks(timed_task *entries, int64_t capacity) {
    int64_t count = task_log.count;
    task_log.entries = entries, task_log.count = 0, task_log.capacity = capacity;
    return count;
}

typedef struct shared_job {
    isobit_task_fn function;
    const void *job;
    int64_t threads;
} shared_job;

static void time_task(const void *given, int64_t task, isobit_worker *worker) {
    const shared_job *it = given;
    worker->index = (int32_t)(task % it->threads);
    worker->in_team = true;
    double start = isobit_now();
    it->function(it->job, task, worker);
    timed_task entry = {it->function, task, it->threads, start, isobit_now()};
    if (task_log.count++ < task_log.capacity) task_log.entries[task_log.count - 1] = entry;
    worker->index = 0;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
__typeof__(isobit_run_tasks) __real_isobit_run_tasks, __wrap_isobit_run_tasks;

isobit_status __wrap_isobit_run_tasks(isobit_context *context, isobit_task_fn function,
                                      const void *job, int64_t count, int64_t threads,
                                      int64_t scratch_bytes) {
    static bool pool_taken;
    shared_job shared = {function, job, isobit_min(threads, count)};
    if (context->within || pool_taken || shared.threads <= 1)
        return __real_isobit_run_tasks(context, function, job, count, 1, scratch_bytes);
    pool_taken = true;
    isobit_status status =
        __real_isobit_run_tasks(context, time_task, &shared, count, 1, scratch_bytes);
    pool_taken = false;
    return status;
}
/* NOLINTEND(bugprone-reserved-identifier) */
