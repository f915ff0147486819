/* The thread pool. One call owns it at a time; a call that finds it taken runs on its own thread,
 * so concurrent callers never oversubscribe the machine or wait for each other.
 *
 * The owner opens a round and starts on the tasks itself. Helpers join while it is open, and wake
 * each other as a tree. When no task is left the owner closes it and waits for those inside. So it
 * takes no step for each helper, and never waits for one to wake. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <time.h>

#include "runtime/affinity.h"
#include "runtime/context.h"
#include "runtime/error.h"
#include "runtime/float_mode.h"
#include "runtime/scratch.h"
#include "runtime/sizes.h"
#include "runtime/system.h"
#include "runtime/thread_locals.h"

/* Long enough to bridge the gap between calls in a loop, since waking a thread takes ~50 us. */
#define SPIN_SECONDS 500e-6

/* With up to this many tasks a thread, task t goes first to worker t % threads, whose cache may
 * still hold what the same task of the round before touched. */
enum { MOST_OWN_TASKS = 32 };
/* A word has a round's number above a count: of its threads, of helpers or of tasks. */
enum { COUNT_BITS = 11, COUNT_MASK = (1 << COUNT_BITS) - 1 };
_Static_assert(ISOBIT_MAX_THREADS <= COUNT_MASK, "a count holds any number of threads");

typedef struct task_list {
    isobit_context *context;
    isobit_task_fn function;
    const void *job;
    int64_t count, scratch_bytes;
} task_list;

/* What spinning helpers watch. It is apart from `door`, so that joining and leaving disturb none of
 * them. Only those inside may read the tasks. */
static struct {
    _Alignas(ISOBIT_CACHE_LINE) _Atomic uint64_t notice; /* the round, above its threads */
    atomic_int owner_cpu;
    task_list tasks;
} board;

static struct {
    /* The open round or none, above the number of helpers inside. */
    _Alignas(ISOBIT_CACHE_LINE) _Atomic uint64_t state;
    _Atomic int64_t tickets; /* one is drawn for each task */
    atomic_uint exceptions;  /* that the helpers raised, which become the owner's flags */
} door;

/* A worker's place. The owner's is the first. */
typedef struct seat {
    /* A round, above the number of this worker's own tasks that were taken in it. */
    _Alignas(ISOBIT_CACHE_LINE) _Atomic uint64_t taken;
    _Alignas(ISOBIT_CACHE_LINE) atomic_bool asleep;
    atomic_int waker_cpu;
    pthread_mutex_t lock;
    pthread_cond_t woken;
} seat;

static seat seats[ISOBIT_MAX_THREADS];
static _Alignas(ISOBIT_CACHE_LINE) atomic_bool pool_taken;
static int64_t helper_count; /* these two belong to the pool's owner */
static uint64_t rounds;
static bool survives_fork;

static int64_t threads_of(uint64_t notice) { return (int64_t)(notice & COUNT_MASK); }
static uint64_t round_of(uint64_t word) { return word & ~(uint64_t)COUNT_MASK; }

/* The next of a worker's own tasks, or -1. */
static int64_t take_own_task(int64_t index, uint64_t notice, int64_t count) {
    uint64_t none = round_of(notice);
    uint64_t seen = atomic_load_explicit(&seats[index].taken, memory_order_relaxed);
    for (;;) {
        uint64_t taken = seen < none ? none : seen;
        int64_t task = index + (int64_t)(taken - none) * threads_of(notice);
        if (task >= count) return -1;
        if (atomic_compare_exchange_weak_explicit(&seats[index].taken, &seen, taken + 1,
                                                  memory_order_relaxed, memory_order_relaxed))
            return task;
    }
}

/* A ticket proves that some task is left, so a worker leaves without searching the seats. */
static void take_tasks(const task_list *tasks, uint64_t notice, isobit_worker *worker) {
    int64_t threads = threads_of(notice), from = worker->index;
    while (!isobit_stopped(tasks->context)) {
        int64_t task = atomic_fetch_add_explicit(&door.tickets, 1, memory_order_relaxed);
        if (task >= tasks->count) return;
        if (tasks->count <= MOST_OWN_TASKS * threads)
            while ((task = take_own_task(from, notice, tasks->count)) < 0)
                from = from + 1 < threads ? from + 1 : 0;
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

typedef struct spin {
    int turns;
    double deadline;
} spin;

/* One turn of a wait, or false after SPIN_SECONDS. Yields now and then, in case the thread that it
 * waits for needs this core. */
static bool keep_spinning(spin *it) {
    relax();
    if (++it->turns % 256) return true;
    double now = isobit_now();
    if (it->deadline == 0) it->deadline = now + SPIN_SECONDS;
    if (now > it->deadline) return false;
    sched_yield();
    return true;
}

static void wake_children(int64_t index, int64_t threads) {
    for (int64_t child = 2 * index + 1; child <= 2 * index + 2 && child < threads; child++) {
        seat *it = &seats[child];
        if (!atomic_load(&it->asleep)) continue;
        atomic_store_explicit(&it->waker_cpu, isobit_current_cpu(), memory_order_relaxed);
        pthread_mutex_lock(&it->lock);
        atomic_store(&it->asleep, false);
        pthread_mutex_unlock(&it->lock);
        pthread_cond_signal(&it->woken);
    }
}

static bool invites(uint64_t notice, uint64_t served, int64_t index) {
    return notice != served && index < threads_of(notice);
}

static void sleep_until_woken(int64_t index, uint64_t served) {
    seat *own = &seats[index];
    pthread_mutex_lock(&own->lock);
    atomic_store(&own->asleep, true);
    if (invites(atomic_load(&board.notice), served, index)) atomic_store(&own->asleep, false);
    while (atomic_load(&own->asleep)) pthread_cond_wait(&own->woken, &own->lock);
    pthread_mutex_unlock(&own->lock);
    /* Linux in a virtual machine often wakes a thread on its waker's CPU, and leaves it. */
    isobit_leave_cpu(atomic_load_explicit(&own->waker_cpu, memory_order_relaxed));
}

/* Returns the next notice for this helper, even of a round that is over: more should follow. */
static uint64_t await_notice(int64_t index, uint64_t served) {
    for (spin wait = {0};;) {
        uint64_t notice = atomic_load(&board.notice);
        if (invites(notice, served, index)) return notice;
        if (keep_spinning(&wait)) continue;
        sleep_until_woken(index, served);
        wait = (spin){0};
    }
}

static void help(int64_t index, uint64_t notice, isobit_float_mode unflagged) {
    task_list tasks = board.tasks;
    isobit_worker worker = {.context = tasks.context,
                            .in_team = true,
                            .index = (int32_t)index,
                            .scratch = isobit_scratch_take(tasks.scratch_bytes)};
    if (!worker.scratch) return; /* leave the tasks to the others */
    take_tasks(&tasks, notice, &worker);
    uint32_t raised = isobit_leave_float_mode(unflagged);
    if (raised) atomic_fetch_or(&door.exceptions, raised);
    isobit_scratch_give(worker.scratch);
}

static void *helper_main(void *argument) {
    int64_t index = (seat *)argument - seats;
    const isobit_float_mode unflagged = isobit_reset_float_mode();
    for (uint64_t notice = 0;;) {
        notice = await_notice(index, notice);
        wake_children(index, threads_of(notice));
        isobit_leave_cpu(atomic_load_explicit(&board.owner_cpu, memory_order_relaxed));
        if (round_of(atomic_fetch_add(&door.state, 1)) == round_of(notice))
            help(index, notice, unflagged);
        atomic_fetch_sub_explicit(&door.state, 1, memory_order_release);
    }
    return NULL;
}

/* Helpers block all signals, so that handlers run on the program's own threads. */
static bool start_helper(seat *it) {
    atomic_store(&it->asleep, false);
    atomic_store(&it->waker_cpu, -1);
    it->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    it->woken = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    sigset_t all, saved;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &saved);
    pthread_t thread;
    bool started = pthread_create(&thread, NULL, helper_main, it) == 0;
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    if (started) isobit_give_process_affinity(thread), pthread_detach(thread);
    return started;
}

/* The forking thread may be the owner, in a progress callback: it must not wait for them. */
static void forget_helpers(void) {
    helper_count = 0;
    atomic_store(&board.notice, 0);
    atomic_store(&door.state, 0);
    atomic_store(&door.exceptions, 0);
    atomic_store(&pool_taken, false);
}

static void watch_forks(void) { survives_fork = pthread_atfork(NULL, NULL, forget_helpers) == 0; }

static bool take_pool(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    return survives_fork && !atomic_exchange_explicit(&pool_taken, true, memory_order_acquire);
}

/* After the spin it naps instead of blocking, so that progress and cancellation go on. */
static void close_round(isobit_worker *caller) {
    atomic_fetch_and(&door.state, COUNT_MASK);
    for (spin wait = {0}; atomic_load(&door.state) && keep_spinning(&wait);) continue;
    while (atomic_load(&door.state)) {
        nanosleep(&(struct timespec){.tv_nsec = 20000}, NULL);
        isobit_report(caller);
    }
}

static void share_tasks(task_list tasks, int64_t threads, isobit_worker *caller) {
    while (helper_count + 1 < threads && start_helper(&seats[helper_count + 1])) helper_count++;
    threads = isobit_min(threads, helper_count + 1);
    uint64_t notice = ++rounds << COUNT_BITS | (uint64_t)threads;
    int cpu = isobit_current_cpu();
    atomic_store_explicit(&door.tickets, 0, memory_order_relaxed);
    atomic_fetch_add(&door.state, round_of(notice));
    board.tasks = tasks;
    atomic_store_explicit(&board.owner_cpu, cpu, memory_order_relaxed);
    atomic_store(&board.notice, notice);
    wake_children(0, threads);
    caller->in_team = true;
    take_tasks(&tasks, notice, caller);
    close_round(caller);
    if (atomic_load(&door.exceptions))
        isobit_raise_exceptions(atomic_exchange(&door.exceptions, 0));
    tasks.context->threads_used = (int32_t)isobit_max(tasks.context->threads_used, threads);
}

isobit_status isobit_borrow_team(isobit_team_fn team) {
    isobit_thread_locals *locals = isobit_locals();
    if (locals) locals->team = team;
    return locals || !team ? ISOBIT_OK : ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "out of memory");
}

enum { MOST_SHARES = 32 };

typedef struct lent_tasks {
    task_list tasks;
    isobit_worker *caller;
    int64_t share_count;
    atomic_uint exceptions;
    struct {
        _Alignas(ISOBIT_CACHE_LINE) _Atomic int64_t taken;
    } shares[MOST_SHARES];
} lent_tasks;

/* A member starts on a stretch of its own, as in the team's other loops, whose data its cache may
 * still hold. Then it helps with the others. */
static void take_lent_tasks(lent_tasks *lent, isobit_worker *worker) {
    const int64_t count = lent->tasks.count, shares = lent->share_count;
    for (int64_t turn = 0; turn < shares; turn++) {
        const int64_t share = (worker->index + turn) % shares, end = count * (share + 1) / shares;
        while (!isobit_stopped(lent->tasks.context)) {
            int64_t task =
                count * share / shares +
                atomic_fetch_add_explicit(&lent->shares[share].taken, 1, memory_order_relaxed);
            if (task >= end) break;
            lent->tasks.function(lent->tasks.job, task, worker);
        }
    }
}

static void serve_as_member(int64_t index, void *work) {
    lent_tasks *lent = work;
    if (index == 0) {
        take_lent_tasks(lent, lent->caller);
        return;
    }
    isobit_worker worker = {.context = lent->tasks.context,
                            .in_team = true,
                            .index = (int32_t)index,
                            .scratch = isobit_scratch_take(lent->tasks.scratch_bytes)};
    if (!worker.scratch) return; /* leave the tasks to the others */
    isobit_float_mode mode = isobit_enter_float_mode();
    take_lent_tasks(lent, &worker);
    atomic_fetch_or(&lent->exceptions, isobit_leave_float_mode(mode));
    isobit_scratch_give(worker.scratch);
}

static void lend_tasks(isobit_team_fn team, task_list tasks, int64_t threads,
                       isobit_worker *caller) {
    lent_tasks lent = {
        .tasks = tasks, .caller = caller, .share_count = isobit_min(threads, MOST_SHARES)};
    caller->in_team = true;
    team(threads, serve_as_member, &lent);
    isobit_raise_exceptions(lent.exceptions);
    tasks.context->threads_used = (int32_t)isobit_max(tasks.context->threads_used, threads);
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
    task_list tasks = {context, function, job, count, scratch_bytes};
    const isobit_thread_locals *locals = threads > 1 ? isobit_locals() : NULL;
    if (locals && locals->team) {
        lend_tasks(locals->team, tasks, threads, &caller);
    } else if (threads > 1 && take_pool()) {
        share_tasks(tasks, threads, &caller);
        atomic_store_explicit(&pool_taken, false, memory_order_release);
    } else {
        run_in_turn(function, job, count, &caller);
    }
    if (context->progress) isobit_report(&caller);
    if (!context->scratch) isobit_scratch_give(scratch);
    return isobit_stopped(context);
}
