/* A graph in a child that was forked while another thread was using it. */
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "check.h"
#include "graph/record.h"

static isobit_graph *graph;
static int64_t two;
static atomic_bool locked;

static void use_the_graph(void) {
    float result = 0;
    isobit_binding output = {0, &result};
    isobit_plan *plan = NULL;
    CHECK_OK(isobit_graph_apply(graph, ISOBIT_OP_ADD, two, two, &output.value));
    CHECK(isobit_graph_evaluate(graph, NULL, 0, &output, 1) == ISOBIT_OK && result == 4);
    CHECK_OK(isobit_plan_create(graph, &output.value, 1, &plan));
    isobit_plan_free(plan);
}

/* Evaluating, compiling and printing take the same lock, but hold it only briefly. */
static void *record_slowly(void *unused) {
    recorder r = isobit_start_recording(graph);
    locked = true;
    usleep(100000);
    CHECK_OK(isobit_end_recording(&r));
    return unused;
}

static void a_child_finds_the_graph_unlocked(void) {
    if (is_reduced_run()) return; /* TSan and QEMU limit what a threaded program's child may do */
    CHECK_OK(isobit_graph_create(ISOBIT_F32, &graph));
    CHECK_OK(isobit_graph_add(
        graph, &(isobit_node_args){sizeof(isobit_node_args), ISOBIT_OP_CONSTANT, .number = 2},
        &two));
    pthread_t other;
    CHECK(pthread_create(&other, NULL, record_slowly, NULL) == 0);
    while (!locked) usleep(1000);
    check_in_child(use_the_graph);
    CHECK(pthread_join(other, NULL) == 0);
    use_the_graph();
    isobit_graph_free(graph);
}

TEST_MAIN(TEST(a_child_finds_the_graph_unlocked))
