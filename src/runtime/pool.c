/* The thread pool. One call owns it at a time; a call that finds it taken runs on its own thread,
 * so concurrent callers never oversubscribe the machine or wait for each other.
 *
 * The owner posts the job in each helper's mailbox and starts on the tasks itself. When none are
 * left it takes back the posts that were not picked up, so it never waits for a helper to wake. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <time.h>

#include "runtime/affinity.h"
#include "runtime/context.h"
#include "runtime/float_mode.h"
#include "runtime/scratch.h"
#include "runtime/sizes.h"
#include "runtime/system.h"

/* Long enough to bridge the gap between calls in a loop, since waking a thread takes ~50 us. */
#define SPIN_SECONDS 500e-6

typedef struct task_list {
    _Alignas(ISOBIT_CACHE_LINE) _Atomic int64_t next;
    isobit_context *context;
    isobit_task_fn function;
    const void *job;
    int64_t count, scratch_bytes;
} task_list;

enum { IDLE, POSTED, WORKING };

typedef struct mailbox {
    _Alignas(ISOBIT_CACHE_LINE) atomic_int state;
    atomic_bool asleep;
    atomic_int owner_cpu;
    task_list *tasks;
    pthread_mutex_t lock;
    pthread_cond_t posted;
} mailbox;

static mailbox mailboxes[ISOBIT_MAX_THREADS - 1];
static int64_t helper_count; /* belongs to the pool's owner */
static atomic_bool pool_taken;
static bool survives_fork;

static void take_tasks(task_list *tasks, isobit_worker *worker) {
    while (!isobit_stopped(tasks->context)) {
        int64_t task = atomic_fetch_add_explicit(&tasks->next, 1, memory_order_relaxed);
        if (task >= tasks->count) return;
        tasks->function(tasks->job, task, worker);
    }
}

static void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

/* True if the mailbox reached `wanted` within SPIN_SECONDS. Yields now and then, in case the thread
 * that it waits for needs this core. */
static bool spin_until(mailbox *box, int wanted) {
    for (double deadline = 0;;) {
        for (int i = 0; i < 256; i++) {
            if (atomic_load_explicit(&box->state, memory_order_acquire) == wanted) return true;
            relax();
        }
        double now = isobit_now();
        if (deadline == 0) deadline = now + SPIN_SECONDS;
        if (now > deadline) return false;
        sched_yield();
    }
}

/* Returns at the next post, even one that was taken back: more are likely to follow. */
static void sleep_until_posted(mailbox *box) {
    pthread_mutex_lock(&box->lock);
    atomic_store(&box->asleep, true);
    if (atomic_load(&box->state) != POSTED) pthread_cond_wait(&box->posted, &box->lock);
    atomic_store(&box->asleep, false);
    pthread_mutex_unlock(&box->lock);
}

static void *helper_main(void *argument) {
    mailbox *box = argument;
    isobit_enter_float_mode();
    for (;;) {
        if (!spin_until(box, POSTED)) sleep_until_posted(box);
        /* Linux in a virtual machine often wakes a thread on its waker's CPU, and leaves it. */
        isobit_leave_cpu(atomic_load_explicit(&box->owner_cpu, memory_order_relaxed));
        int expected = POSTED;
        if (!atomic_compare_exchange_strong(&box->state, &expected, WORKING)) continue;
        task_list *tasks = box->tasks;
        isobit_worker worker = {.context = tasks->context,
                                .in_team = true,
                                .index = (int32_t)(box - mailboxes) + 1,
                                .scratch = isobit_scratch_take(tasks->scratch_bytes)};
        if (worker.scratch) { /* without it, leave the tasks to the others */
            take_tasks(tasks, &worker);
            isobit_scratch_give(worker.scratch);
        }
        atomic_store_explicit(&box->state, IDLE, memory_order_release);
    }
    return NULL;
}

/* Helpers block all signals, so that handlers run on the program's own threads. */
static bool start_helper(mailbox *box) {
    atomic_store(&box->state, IDLE);
    atomic_store(&box->asleep, false);
    box->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    box->posted = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    sigset_t all, saved;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &saved);
    pthread_t thread;
    bool started = pthread_create(&thread, NULL, helper_main, box) == 0;
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    if (started) isobit_give_process_affinity(thread), pthread_detach(thread);
    return started;
}

/* The forking thread may be the owner, in a progress callback: it must not wait for them. */
static void forget_helpers(void) {
    while (helper_count > 0) atomic_store(&mailboxes[--helper_count].state, IDLE);
    atomic_store(&pool_taken, false);
}

static void watch_forks(void) { survives_fork = pthread_atfork(NULL, NULL, forget_helpers) == 0; }

static bool take_pool(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    return survives_fork && !atomic_exchange_explicit(&pool_taken, true, memory_order_acquire);
}

static void post(mailbox *box, task_list *tasks) {
    box->tasks = tasks;
    atomic_store_explicit(&box->owner_cpu, isobit_current_cpu(), memory_order_relaxed);
    atomic_store(&box->state, POSTED);
    if (!atomic_load(&box->asleep)) return;
    pthread_mutex_lock(&box->lock);
    pthread_mutex_unlock(&box->lock); /* now it is waiting, or has seen the post */
    pthread_cond_signal(&box->posted);
}

/* After the spin it naps instead of blocking, so that progress and cancellation go on. */
static void collect(mailbox *box, isobit_worker *caller) {
    int expected = POSTED;
    if (atomic_compare_exchange_strong(&box->state, &expected, IDLE) || spin_until(box, IDLE))
        return;
    while (atomic_load_explicit(&box->state, memory_order_acquire) != IDLE) {
        nanosleep(&(struct timespec){.tv_nsec = 20000}, NULL);
        isobit_report(caller);
    }
}

static void share_tasks(task_list *tasks, int64_t wanted_helpers, isobit_worker *caller) {
    while (helper_count < wanted_helpers && start_helper(&mailboxes[helper_count])) helper_count++;
    int64_t helpers = isobit_min(wanted_helpers, helper_count);
    for (int64_t i = 0; i < helpers; i++) post(&mailboxes[i], tasks);
    caller->in_team = true;
    take_tasks(tasks, caller);
    for (int64_t i = 0; i < helpers; i++) collect(&mailboxes[i], caller);
    isobit_context *context = caller->context;
    context->threads_used = (int32_t)isobit_max(context->threads_used, helpers + 1);
}

static isobit_status run_in_turn(isobit_task_fn function, const void *job, int64_t count,
                                 isobit_worker *worker) {
    for (int64_t task = 0; task < count && !isobit_stopped(worker->context); task++)
        function(job, task, worker);
    return isobit_stopped(worker->context);
}

isobit_status isobit_run_tasks(isobit_context *context, isobit_task_fn function, const void *job,
                               int64_t count, int64_t threads, int64_t scratch_bytes) {
    if (context->within) return run_in_turn(function, job, count, context->within);
    void *scratch = context->scratch ? context->scratch : isobit_scratch_take(scratch_bytes);
    if (!scratch) {
        isobit_stop(context, ISOBIT_ERROR_MEMORY);
        return isobit_stopped(context);
    }
    isobit_worker caller = {.context = context, .scratch = scratch};
    threads = isobit_min(threads, count);
    if (threads > 1 && take_pool()) {
        task_list tasks = {0, context, function, job, count, scratch_bytes};
        share_tasks(&tasks, threads - 1, &caller);
        atomic_store_explicit(&pool_taken, false, memory_order_release);
    } else {
        run_in_turn(function, job, count, &caller);
    }
    if (context->progress) isobit_report(&caller);
    if (!context->scratch) isobit_scratch_give(scratch);
    return isobit_stopped(context);
}
