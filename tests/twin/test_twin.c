/* The twin's scheduler shows the faults that it is there to show. */
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "block.h"
#include "c/check.h"

enum { THREADS = 64 };

static bool with_barrier, with_wait;
static int results[THREADS];

static void run(void (*body)(const void *), bool descending) {
    twin_run_block(&(twin_block){body, NULL, THREADS, descending, 1024});
}

/* Every thread reads what one wrote: the first, or the last. */
static void broadcast(int writer) {
    int *value = twin_shared(results, sizeof *value);
    if ((int)twin_thread == writer) *value = 7;
    if (with_barrier) twin_barrier(1);
    results[twin_thread] = *value;
}

static void from_first(const void *args) { (void)args, broadcast(0); }
static void from_last(const void *args) { (void)args, broadcast(THREADS - 1); }

static bool is_right(void (*body)(const void *), bool descending) {
    run(body, descending);
    for (int i = 0; i < THREADS; i++)
        if (results[i] != 7) return false;
    return true;
}

static void a_missing_barrier_shows_in_one_order(void) {
    with_barrier = false;
    CHECK(is_right(from_first, false) && !is_right(from_first, true));
    CHECK(is_right(from_last, true) && !is_right(from_last, false));
    with_barrier = true;
    CHECK(is_right(from_first, true) && is_right(from_last, false));
}

static void copy_ahead(const void *args) {
    static _Alignas(16) const int sevens[4] = {7, 7, 7, 7};
    int(*own)[4] = (int(*)[4])twin_shared(args, sizeof sevens * THREADS) + twin_thread;
    twin_start_copy(own, sevens);
    twin_commit_copies();
    twin_await_copies(with_wait ? 0 : 1);
    results[twin_thread] = (*own)[3];
    twin_await_copies(0);
}

static void a_copy_arrives_only_when_it_is_awaited(void) {
    with_wait = false;
    CHECK(!is_right(copy_ahead, false));
    with_wait = true;
    CHECK(is_right(copy_ahead, false));
}

static void skip_a_barrier(const void *args) {
    if (twin_thread != 40 || args) twin_barrier(1);
}
static void diverge(const void *args) { twin_exchange((int)twin_thread % 2, args, 0); }
static void hoard(const void *args) { twin_shared(args, 1025); }

static void what_a_gpu_would_hang_on_ends_the_program(void) {
    void (*const bodies[])(const void *) = {skip_a_barrier, diverge, hoard};
    for (int i = 0; i < ISOBIT_COUNT(bodies); i++) {
        pid_t child = fork();
        if (child == 0) {
            fclose(stderr);
            run(bodies[i], false);
            _exit(0);
        }
        int status = 0;
        CHECK(waitpid(child, &status, 0) == child && WIFSIGNALED(status) &&
              WTERMSIG(status) == SIGABRT);
    }
}

TEST_MAIN(TEST(a_missing_barrier_shows_in_one_order), TEST(a_copy_arrives_only_when_it_is_awaited),
          TEST(what_a_gpu_would_hang_on_ends_the_program))
