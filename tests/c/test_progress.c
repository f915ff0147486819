/* Long calls on images and graphs report often, and stop when they are told to. The clock is
 * replaced by one that makes every report due, so the counts do not depend on the machine. */
#include "check.h"

enum { REPORTS = 2, SIDE = 2304 };

static float x[SIDE * SIDE], y[SIDE * SIDE];

typedef struct watcher {
    int calls;
    double latest;
} watcher;

static int cancel_soon(double fraction, void *user) {
    watcher *seen = user;
    CHECK(fraction >= seen->latest && seen->calls < REPORTS);
    seen->latest = fraction;
    return ++seen->calls == REPORTS;
}

static void check_cancelled(isobit_status status, const watcher *seen, double before) {
    isobit_set_progress(NULL, NULL);
    CHECK_FAILS(status, ISOBIT_CANCELLED, "cancelled");
    CHECK(seen->calls == REPORTS && seen->latest > 0 && seen->latest < before);
}

/* All of y lies under the height of one window. */
static void large_windows(void) {
    for (int round = 0; round < 8; round++) {
        isobit_window_args args = {.struct_size = sizeof args,
                                   .precision = ISOBIT_F32,
                                   .pooling = (isobit_pooling)(round % 4),
                                   .images = 1,
                                   .channels = 1,
                                   .height = 399,
                                   .width = SIDE,
                                   .window = {.size = {200, 200}},
                                   .x = x,
                                   .y = y,
                                   .outputs = 1,
                                   .weights = x};
        note("round %d", round);
        use(round < 4 ? ISOBIT_BACKEND_AUTO : ISOBIT_BACKEND_REFERENCE, ISOBIT_ISA_AUTO, 1);
        watcher seen = {0};
        isobit_set_progress(cancel_soon, &seen);
        check_cancelled((args.pooling ? isobit_window_reduce : isobit_window_product)(&args), &seen,
                        0.001);
    }
}

static int64_t add(isobit_graph *graph, isobit_node_args args) {
    int64_t value = 0;
    args.struct_size = sizeof args;
    CHECK_OK(isobit_graph_add(graph, &args, &value));
    return value;
}

#define ADD(OP, ...) add(graph, (isobit_node_args){.op = ISOBIT_OP_##OP, __VA_ARGS__})

/* Each graph is one node, so a report before its end comes from within that. */
static void single_nodes(void) {
    if (is_reduced_run()) return;
    static const int64_t zeros[SIDE];
    use(ISOBIT_BACKEND_AUTO, ISOBIT_ISA_AUTO, 1);
    isobit_graph *graph = NULL;
    CHECK_OK(isobit_graph_create(ISOBIT_F32, &graph));
    int64_t square = ADD(PARAMETER, .rank = 2, .shape = {SIDE, SIDE}, .data = x);
    int64_t image = ADD(PARAMETER, .rank = 4, .shape = {1, 1, 95, 95}, .data = x);
    int64_t windows = ADD(PARAMETER, .rank = 3, .shape = {1, SIDE, SIDE}, .data = x);
    int64_t one = ADD(PARAMETER, .rank = 2, .shape = {1, 1}, .data = x);
    int64_t indices = ADD(INDEX_CONSTANT, .rank = 1, .shape = {SIDE}, .data = zeros);
    const int64_t values[] = {
        ADD(PERMUTE, .operands = {square}, .axis_count = 2, .axes = {1, 0}),
        ADD(SLICE, .operands = {square}, .rank = 2, .shape = {SIDE - 1, SIDE}),
        ADD(PAD, .operands = {one}, .rank = 2, .shape = {SIDE, SIDE}),
        ADD(BROADCAST, .operands = {one}, .rank = 2, .shape = {SIDE, SIDE}),
        ADD(POW, .operands = {square, one}),
        ADD(UNFOLD, .operands = {image}, .window.size = {48, 48}),
        ADD(FOLD, .operands = {windows}, .window.size = {48, 48}, .rank = 4,
            .shape = {1, 1, 95, 95}),
        ADD(GATHER, .operands = {square, indices}, .axis_count = 1),
        ADD(SCATTER, .operands = {square, indices}, .axis_count = 1, .rank = 2, .shape = {1, SIDE}),
    };
    for (int i = 0; i < 2 * ISOBIT_COUNT(values); i++) {
        isobit_binding output = {values[i / 2], y};
        isobit_plan *plan = NULL;
        note("round %d", i);
        if (i % 2) CHECK_OK(isobit_plan_create(graph, &output.value, 1, &plan));
        watcher seen = {0};
        isobit_set_progress(cancel_soon, &seen);
        check_cancelled(plan ? isobit_plan_run(plan, NULL, 0, &output, 1)
                             : isobit_graph_evaluate(graph, NULL, 0, &output, 1),
                        &seen, 0.9);
        isobit_plan_free(plan);
    }
    isobit_graph_free(graph);
}

TEST_MAIN(TEST(large_windows), TEST(single_nodes))
