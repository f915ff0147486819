/* The pool under concurrent callers, sleep, fork and cancellation. */
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "gemm_fixture.h"
#include "runtime/context.h"

enum { TASKS = 100, CALLERS = 5 };

static void count_task(const void *job, int64_t task, isobit_worker *worker) {
    int *counts = *(int *const *)job;
    memset(worker->scratch, (int)task, 64);
    counts[task]++;
}

/* Up to three threads draw tasks in order, and more have tasks of their own. */
static int32_t run_counted_tasks(int64_t threads) {
    int counts[TASKS] = {0}, *job = counts;
    isobit_context context = {.threads_used = 1};
    CHECK_OK(isobit_run_tasks(&context, count_task, &job, TASKS, threads, 64));
    for (int i = 0; i < TASKS; i++) CHECK(counts[i] == 1);
    return context.threads_used;
}

static void each_task_runs_once_awake_or_asleep(void) {
    for (int round = 0; round < scaled(3000); round++) {
        int64_t threads = random_between(1, 7);
        CHECK(run_counted_tasks(threads) == threads);
        if (round % 50 == 0) usleep((unsigned)random_between(300, 1500));
    }
}

typedef struct meeting {
    atomic_int arrived;
    int threads;
} meeting;

/* Each task waits for one on every other thread, so this hangs unless all sleeping helpers wake.
 * None is then free to take another's task. */
static void meet(const void *job, int64_t task, isobit_worker *worker) {
    meeting *it = *(meeting *const *)job;
    CHECK(task % it->threads == worker->index);
    int all = (atomic_fetch_add(&it->arrived, 1) / it->threads + 1) * it->threads;
    while (atomic_load(&it->arrived) < all) usleep(50);
}

static void helpers_take_part_with_their_own_tasks(void) {
    alarm(120);
    for (int round = 0; round < scaled(200); round++) {
        meeting it = {.threads = (int)random_between(2, 12)}, *job = &it;
        isobit_context context = {0};
        int64_t tasks = it.threads * random_between(1, 3);
        CHECK_OK(isobit_run_tasks(&context, meet, &job, tasks, it.threads, 0));
        usleep((unsigned)random_between(0, 1200));
    }
    alarm(0);
}

typedef struct shared_state {
    atomic_bool busy[7];
    atomic_int ran;
    int64_t threads;
    pthread_t caller;
} shared_state;

static void hold_index(const void *job, int64_t task, isobit_worker *worker) {
    shared_state *state = *(shared_state *const *)job;
    CHECK(worker->index >= 0 && worker->index < state->threads);
    CHECK((worker->index == 0) == (pthread_equal(pthread_self(), state->caller) != 0));
    CHECK(!atomic_exchange(&state->busy[worker->index], true));
    if (task % 10 == 0) usleep(50);
    atomic_store(&state->busy[worker->index], false);
    atomic_fetch_add(&state->ran, 1);
}

static void run_nested(const void *job, int64_t task, isobit_worker *worker) {
    (void)task;
    isobit_context own = isobit_task_context(worker);
    CHECK(isobit_max_threads(&own) == 1);
    CHECK_OK(isobit_run_tasks(&own, hold_index, job, 3, 4, 0));
}

static void running_tasks_have_distinct_indices(void) {
    for (int round = 0; round < 28; round++) {
        shared_state state = {.threads = 7 - round % 7, .caller = pthread_self()}, *job = &state;
        isobit_context context = {0};
        CHECK_OK(isobit_run_tasks(&context, round % 2 ? run_nested : hold_index, &job, TASKS,
                                  state.threads, 0));
        CHECK(state.ran == (round % 2 ? 3 : 1) * TASKS);
    }
}

static void fail_twice(const void *job, int64_t task, isobit_worker *worker) {
    (void)task;
    atomic_fetch_add(*(atomic_int *const *)job, 1);
    isobit_context own = isobit_task_context(worker);
    isobit_stop(&own, ISOBIT_ERROR_LIMIT);
    isobit_stop(worker->context, ISOBIT_ERROR_IO);
    CHECK(!isobit_advance(worker, 1) && isobit_stopped(&own) == ISOBIT_ERROR_LIMIT);
}

static void the_first_failure_stops_a_call(void) {
    for (int threads = 1; threads <= 3; threads++) {
        atomic_int ran = 0, *job = &ran;
        isobit_context context = {0};
        for (int again = 0; again < 2; again++)
            CHECK(isobit_run_tasks(&context, fail_twice, &job, TASKS, threads, 0) ==
                  ISOBIT_ERROR_LIMIT);
        CHECK(ran >= 1 && ran <= threads);
    }
}

static void *multiply_often(void *argument) {
    fixture *it = argument;
    CHECK(last_run().formula == 0);
    use(ISOBIT_BACKEND_AUTO, ISOBIT_ISA_AUTO, 3);
    for (int round = 0; round < scaled(40); round++) check_product(it);
    return NULL;
}

static void concurrent_callers_get_their_own_results(void) {
    fixture products[CALLERS];
    pthread_t callers[CALLERS];
    for (int i = 0; i < CALLERS; i++) {
        products[i] = random_product(ISOBIT_F64, 40 + i, 70, 300, 1, ROWS, COLUMNS, ROWS);
        compute_expected(&products[i]);
    }
    use(ISOBIT_BACKEND_REFERENCE, ISOBIT_ISA_SCALAR, 1);
    for (int i = 0; i < CALLERS; i++)
        CHECK(pthread_create(&callers[i], NULL, multiply_often, &products[i]) == 0);
    for (int i = 0; i < CALLERS; i++) {
        CHECK(pthread_join(callers[i], NULL) == 0);
        free_fixture(&products[i]);
    }
    CHECK(last_run().backend == ISOBIT_BACKEND_REFERENCE);
}

static fixture inherited;
static atomic_bool stop;

static void multiply_in_child(void) {
    check_paths(&inherited, 3);
    CHECK(run_counted_tasks(4) == 4);
}

static void *keep_pool_busy(void *argument) {
    while (!atomic_load(&stop)) run_counted_tasks(3);
    return argument;
}

/* Neither TSan nor QEMU 7.2 lets the child of a threaded program start threads, and both run the
 * reduced form. */
static void a_forked_child_has_its_own_pool(void) {
    if (is_reduced_run()) return;
    inherited = random_product(ISOBIT_F32, 100, 100, 100, 1, ROWS, ROWS, ROWS);
    compute_expected(&inherited);
    check_paths(&inherited, 3);
    check_in_child(multiply_in_child);
    pthread_t busy;
    CHECK(pthread_create(&busy, NULL, keep_pool_busy, NULL) == 0);
    usleep(20000); /* past its allocations: ASan's allocator is not safe across fork */
    for (int round = 0; round < 20; round++) check_in_child(multiply_in_child);
    atomic_store(&stop, true);
    CHECK(pthread_join(busy, NULL) == 0);
    check_paths(&inherited, 3);
    free_fixture(&inherited);
}

typedef struct watcher {
    pthread_t caller;
    double latest;
    int calls;
} watcher;

static int cancel_at_second_report(double fraction, void *user) {
    watcher *seen = user;
    CHECK(pthread_equal(seen->caller, pthread_self()));
    CHECK(fraction > 0 && fraction >= seen->latest && fraction < 1);
    float x = 3, y = 0; /* a callback may use the library */
    CHECK(isobit_dot_f32(1, &x, 1, &x, 1, &y) == ISOBIT_OK && y == 9);
    seen->latest = fraction;
    return ++seen->calls == 2;
}

/* Zero strides make a product that would take days out of almost no memory. */
static void a_long_call_reports_and_can_be_cancelled(void) {
    static const int64_t shapes[][2] = {{1, 1}, {8, 8}, {40, 300}};
    static float one = 1, c[40 * 300];
    for (int i = 0; i < 9; i++) {
        use(i % 3 ? ISOBIT_BACKEND_AUTO : ISOBIT_BACKEND_REFERENCE, ISOBIT_ISA_AUTO, 1 + i % 3);
        int64_t m = shapes[i / 3][0], n = shapes[i / 3][1];
        watcher seen = {.caller = pthread_self()};
        isobit_set_progress(cancel_at_second_report, &seen);
        CHECK_FAILS(isobit_gemm_f32(m, n, INT64_C(1) << 46, 1, &one, 0, 0, &one, 0, 0, 0, c, n, 1),
                    ISOBIT_CANCELLED, "cancelled");
        CHECK(seen.calls == 2);
    }
    isobit_set_progress(NULL, NULL);
}

TEST_MAIN(TEST(each_task_runs_once_awake_or_asleep), TEST(helpers_take_part_with_their_own_tasks),
          TEST(running_tasks_have_distinct_indices), TEST(the_first_failure_stops_a_call),
          TEST(concurrent_callers_get_their_own_results), TEST(a_forked_child_has_its_own_pool),
          TEST(a_long_call_reports_and_can_be_cancelled))
