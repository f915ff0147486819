/* Formulas that call formulas, from a kernel and from its tasks. */
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "check.h"
#include "dense/gemm.h"
#include "runtime/dispatch.h"

enum { SIDE = 96, TASKS = 2 };

static float a[SIDE * SIDE], results[TASKS][SIDE * SIDE];

/* A composite of products, each made from a task. With `meets`, they are on different threads. */
typedef struct composite {
    isobit_gemm_args products[TASKS];
    int64_t threads;
    bool meets;
    isobit_kernel_fn *instead; /* of the product, if it is set */
} composite;

static atomic_int arrived;
static isobit_status statuses[TASKS];
static int32_t threads_used;

static isobit_gemm_args square(float *c) {
    return (isobit_gemm_args){.struct_size = sizeof(isobit_gemm_args),
                              .precision = ISOBIT_F32,
                              .m = SIDE,
                              .n = SIDE,
                              .k = SIDE,
                              .batch = 1,
                              .alpha = 1,
                              .a = a,
                              .b = a,
                              .c = c,
                              .a_strides = {SIDE, 1, 0},
                              .b_strides = {SIDE, 1, 0},
                              .c_strides = {SIDE, 1, 0}};
}

/* Zero strides make a product that would take days. */
static isobit_gemm_args endless(float *c) {
    isobit_gemm_args args = square(c);
    args.k = INT64_C(1) << 40, args.a_strides = args.b_strides = (isobit_strides){0};
    return args;
}

static void run_task(const void *job, int64_t task, isobit_worker *worker) {
    const composite *it = job;
    for (arrived++; it->meets && arrived < TASKS;) usleep(100);
    int64_t own = it->meets ? worker->index : task;
    isobit_parent parent = {worker, 1e12};
    statuses[own] = it->instead ? isobit_run_child(parent, it->instead, job)
                                : isobit_gemm_child(parent, &it->products[own]);
}

/* It passes on no status, which must not hide one. */
static isobit_status run_composite(const void *call, isobit_context *context) {
    const composite *it = call;
    context->total_work = TASKS * 1e12;
    isobit_status status = isobit_run_tasks(context, run_task, it, TASKS, it->threads, 0);
    threads_used = context->threads_used;
    return status == ISOBIT_CANCELLED ? status : ISOBIT_OK;
}

static isobit_status run_with(isobit_backend backend, int64_t threads, const composite *it) {
    use(ISOBIT_BACKEND_AUTO, ISOBIT_ISA_AUTO, 1);
    isobit_conditions conditions = isobit_this_thread()->conditions;
    conditions.settings.backend = backend, conditions.settings.threads = threads;
    arrived = 0;
    return isobit_run_under(&conditions, run_composite, it);
}

static void a_child_has_a_direct_calls_bits_and_leaves_the_last_run(void) {
    static float expected[SIDE * SIDE];
    for (int i = 0; i < SIDE * SIDE; i++) a[i] = (float)random_between(-999, 999) / 7;
    isobit_gemm_args direct = square(expected);
    CHECK_OK(isobit_gemm(&direct));
    CHECK_OK(isobit_map(ISOBIT_FORMULA_EXP, ISOBIT_F32, 1, a, results));
    for (int64_t threads = 1; threads <= TASKS; threads++) {
        memset(results, 0, sizeof results);
        composite it = {{square(results[0]), square(results[1])}, threads, threads > 1, NULL};
        CHECK_OK(run_with(ISOBIT_BACKEND_AUTO, TASKS, &it));
        for (int i = 0; i < TASKS; i++)
            CHECK(memcmp((char *)results[i], (char *)expected, sizeof expected) == 0);
        CHECK(last_run().formula == ISOBIT_FORMULA_EXP);
    }
}

static void do_nothing(const void *job, int64_t task, isobit_worker *worker) {
    (void)job, (void)task, (void)worker;
}

static isobit_status use_all_threads(const void *call, isobit_context *context) {
    int64_t threads = isobit_max_threads(context);
    CHECK(threads == (((const composite *)call)->meets ? 1 : 3));
    CHECK(context->conditions->settings.backend == ISOBIT_BACKEND_REFERENCE);
    return isobit_run_tasks(context, do_nothing, NULL, threads, threads, 0);
}

static void a_child_has_the_parents_settings_and_idle_threads(void) {
    composite it = {.threads = 1, .instead = use_all_threads};
    CHECK(run_with(ISOBIT_BACKEND_REFERENCE, 3, &it) == ISOBIT_OK && threads_used == 3);
    it.threads = TASKS, it.meets = true;
    CHECK(run_with(ISOBIT_BACKEND_REFERENCE, 3, &it) == ISOBIT_OK && threads_used == TASKS);
}

static void a_failure_ends_the_parent_with_its_message(void) {
    composite it = {{square(results[0]), square(results[1])}, TASKS, true, NULL};
    it.products[1].m = -7; /* on the pool's thread */
    CHECK_FAILS(run_with(ISOBIT_BACKEND_AUTO, TASKS, &it), ISOBIT_ERROR_ARGUMENT, "-7");
    it.threads = 1, it.meets = false;
    CHECK_FAILS(run_with(ISOBIT_BACKEND_STABLEHLO, 1, &it), ISOBIT_ERROR_BACKEND, "was named");
    CHECK(arrived == 1);
}

static pthread_t caller;
static int reports;

static int cancel_at_second_report(double fraction, void *latest) {
    CHECK(pthread_equal(caller, pthread_self()));
    CHECK(fraction >= *(double *)latest && fraction < 0.5);
    *(double *)latest = fraction;
    return ++reports == 2;
}

static void children_report_to_the_parent_and_stop_with_it(void) {
    composite it = {{endless(results[0]), endless(results[1])}, TASKS, true, NULL};
    double latest = 0;
    caller = pthread_self();
    isobit_set_progress(cancel_at_second_report, &latest);
    CHECK_FAILS(run_with(ISOBIT_BACKEND_AUTO, TASKS, &it), ISOBIT_CANCELLED, "cancelled");
    isobit_set_progress(NULL, NULL);
    CHECK(reports == 2 && latest > 0);
    CHECK(statuses[0] == ISOBIT_CANCELLED && statuses[1] == ISOBIT_CANCELLED);
}

TEST_MAIN(TEST(a_child_has_a_direct_calls_bits_and_leaves_the_last_run),
          TEST(a_child_has_the_parents_settings_and_idle_threads),
          TEST(a_failure_ends_the_parent_with_its_message),
          TEST(children_report_to_the_parent_and_stop_with_it))
