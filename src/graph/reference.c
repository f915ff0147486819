/* The definition of a graph's results. */
#include "graph/formulas.h"
#include "graph/plan.h"
#include "numerics/variant.h"

/* It cannot run a plan's fusions, so if a backend was elected it interprets the plan's nodes. */
isobit_status VARIANT(isobit_reference_graph)(const void *given, isobit_context *context) {
    const graph_call *call = given;
    return call->plan && !call->plan->elector ? isobit_run_plan(call, NULL, context)
                                              : isobit_interpret(call, context);
}
