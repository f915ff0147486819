/* The part of a graph that some outputs need, and what running it takes. Values keep their numbers.
 */
#ifndef ISOBIT_GRAPH_PROGRAM_H
#define ISOBIT_GRAPH_PROGRAM_H

#include <isobit/gemm.h>

#include "graph/node.h"
#include "runtime/check.h"
#include "runtime/context.h"

typedef struct program {
    isobit_graph *graph; /* which it shares in owning */
    isobit_precision precision;
    int64_t count;      /* of values, with the unused 0 */
    const node **nodes; /* NULL where a value is not needed */
    int64_t *uses;      /* as an operand or an output */
    int64_t *outputs, output_count, node_count;
    int64_t *arguments, argument_count; /* inputs and parameters */
    int64_t *indexed, indexed_count;    /* gathers and scatters */
} program;

/* The outputs lie `stride` numbers apart. It must be released even after a failure. */
isobit_status isobit_start_program(program *it, isobit_graph *graph, const int64_t *outputs,
                                   int64_t count, int64_t stride);
void isobit_release_program(program *it);

static inline int64_t bytes_of(const program *it, int64_t value) {
    return node_bytes(it->nodes[value], it->precision);
}

/* One run of the interpreter, or of a plan. */
typedef struct graph_call {
    const program *program;
    const isobit_plan *plan;
    const isobit_binding *outputs;
    void **at;              /* the memory of each value */
    isobit_extent *extents; /* room for the outputs */
    bool outputs_overlap;   /* an argument */
} graph_call;

/* Points `at` to the arguments, and checks them, the outputs and all indices. Constants are there.
 */
isobit_status isobit_bind(graph_call *call, const isobit_binding *inputs, int64_t input_count,
                          int64_t output_count);

isobit_status isobit_dispatch_graph(isobit_backend backend, const graph_call *call);

/* Computes a node that is neither a leaf nor a view. */
isobit_status isobit_evaluate_node(isobit_parent parent, const program *it, int64_t value,
                                   void *const *at, void *result);

/* A product, with its second operand packed if that is set. */
isobit_status isobit_evaluate_product(isobit_parent parent, const program *it, const node *own,
                                      void *const *at, const isobit_packed *packed, void *result);

/* Roughly in multiply-adds. */
double isobit_node_work(const program *it, int64_t value);

isobit_status isobit_interpret(const graph_call *call, isobit_context *context);

#endif
