/* The cases of graphs: a small network, or its gradient. The reference's path is the interpreter,
 * and the others are a plan. */
#include <stdlib.h>

#include "runtime/error.h"
#include "runtime/sizes.h"
#include "verify/cases.h"
#include "verify/seeded.h"

typedef struct parameters {
    int64_t images, channels, side;
    bool differentiates;
} parameters;

typedef struct operands {
    parameters of;
    isobit_precision precision;
    double *numbers, *output; /* every operand is a stretch of the same numbers */
    double storage[];
} operands;

enum { CLASSES = 5 };

static int64_t most_elements(const parameters *p) {
    return p->channels * isobit_max(p->images * p->side * p->side, 9 * p->channels) + 16;
}

static void *create(isobit_formula formula, isobit_precision precision, const void *given) {
    (void)formula;
    const parameters *p = given;
    int64_t count = most_elements(p);
    operands *own = malloc(sizeof *own + 2 * (size_t)count * sizeof(double));
    if (!own) return NULL;
    *own = (operands){*p, precision, own->storage, own->storage + count};
    fill_seeded(precision, own->numbers, count, 1, -1, 2);
    return own;
}

/* A failure gives 0, which each later node refuses. */
static int64_t add(isobit_graph *graph, isobit_node_args args) {
    int64_t value = 0;
    args.struct_size = sizeof args;
    isobit_graph_add(graph, &args, &value);
    return value;
}

#define ADD(OP, ...) add(graph, (isobit_node_args){.op = ISOBIT_OP_##OP, __VA_ARGS__})

static int64_t record_network(const operands *own, isobit_graph *graph, int64_t x) {
    int64_t c = own->of.channels;
    int64_t weights = ADD(CONSTANT, .rank = 4, .shape = {c, c, 3, 3}, .data = own->numbers + 1);
    int64_t scale = ADD(PARAMETER, .rank = 1, .shape = {c}, .data = own->numbers + 2);
    int64_t last = ADD(CONSTANT, .rank = 2, .shape = {c, CLASSES}, .data = own->numbers + 3);
    int64_t y = ADD(CONVOLUTION, .operands = {x, weights, scale}, .window.padding = {1, 1});
    int64_t mean = ADD(BATCH_MEAN, .operands = {y});
    y = ADD(BATCH_NORM,
            .operands = {y, scale, scale, mean, ADD(BATCH_VARIANCE, .operands = {y, mean})},
            .number = 1e-5);
    y = ADD(TANH, .operands = {ADD(MAXIMUM, .operands = {y, x})});
    y = ADD(POOL, .operands = {y}, .pooling = ISOBIT_POOLING_MAX,
            .window = {.size = {2, 2}, .stride = {2, 2}});
    y = ADD(SUM, .operands = {y}, .axis_count = 2, .axes = {2, 3});
    y = ADD(ERF, .operands = {ADD(MATMUL, .operands = {y, last})});
    return ADD(LOG_SOFTMAX, .operands = {y}, .axis_count = 1, .axes = {1});
}

static isobit_status run(void *state, case_output *result) {
    const operands *own = state;
    const parameters *p = &own->of;
    isobit_graph *graph = NULL;
    isobit_plan *plan = NULL;
    isobit_status status = isobit_graph_create(own->precision, &graph);
    if (status) return status;
    isobit_binding input = {
        ADD(INPUT, .rank = 4, .shape = {p->images, p->channels, p->side, p->side}), own->numbers};
    isobit_binding output = {record_network(own, graph, input.value), own->output};
    if (p->differentiates)
        status = isobit_graph_gradients(graph, output.value, output.value, &input.value, 1,
                                        &output.value);
    *result = (case_output){
        own->output, p->images * (p->differentiates ? p->channels * p->side * p->side : CLASSES) *
                         isobit_element_size(own->precision)};

    isobit_settings settings = {.struct_size = sizeof settings};
    isobit_get_settings(&settings);
    bool interprets = settings.backend == ISOBIT_BACKEND_REFERENCE;
    if (!status)
        status = interprets ? isobit_graph_evaluate(graph, &input, 1, &output, 1)
                            : isobit_plan_create(graph, &output.value, 1, &plan);
    if (plan) status = isobit_plan_run(plan, &input, 1, &output, 1);
    isobit_plan_free(plan);
    isobit_graph_free(graph);
    return status;
}

static const seeded_case cases[] = {
    CASE("network", 2, 4, 4, false),
    CASE("gradient", 2, 4, 4, true),
};

const case_suite graph_suites[] = {
    {.formula = ISOBIT_FORMULA_GRAPH,
     CASES(cases),
     .timed = CASE("network 8x32x16x16, with compiling", 8, 32, 16, false),
     .rate_unit = "GFLOP/s",
     .work = 2.0 * 8 * 32 * 16 * 16 * 32 * 9,
     .create = create,
     .run = run},
    {0},
};
