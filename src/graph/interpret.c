/* The interpreter: one node at a time, each into memory of its own. */
#include <stdlib.h>

#include "graph/program.h"
#include "runtime/system.h"

/* A view is copied, which keeps each value's life its own. */
static isobit_status compute(isobit_worker *worker, const program *it, int64_t value, void **at) {
    int64_t bytes = bytes_of(it, value);
    at[value] = isobit_allocate(bytes);
    if (!at[value])
        return ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for the %" PRId64 " bytes of %%%" PRId64,
                           bytes, value);
    if (!is_view(it->nodes[value]->op))
        return isobit_evaluate_node((isobit_parent){worker, isobit_node_work(it, value)}, it, value,
                                    at, at[value]);
    memcpy(at[value], at[it->nodes[value]->operands[0]], (size_t)bytes);
    return ISOBIT_OK;
}

/* An output that is an argument is copied too, before any output is written. */
static isobit_status copy_leaf(const program *it, int64_t value, void **at) {
    void *copy = isobit_allocate(bytes_of(it, value));
    if (!copy) return ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for a copy of %%%" PRId64, value);
    at[value] = memcpy(copy, at[value], (size_t)bytes_of(it, value));
    return ISOBIT_OK;
}

static isobit_status run_nodes(const graph_call *call, int64_t *uses, bool *owned,
                               isobit_context *context) {
    const program *it = call->program;
    isobit_worker worker = {.context = context};
    for (int64_t value = 1; value < it->count; value++)
        context->total_work += it->nodes[value] ? isobit_node_work(it, value) : 0;
    isobit_status status = ISOBIT_OK;
    for (int64_t value = 1; value < it->count && !status; value++) {
        if (!it->nodes[value] || is_leaf(it->nodes[value]->op)) continue;
        status = compute(&worker, it, value, call->at);
        owned[value] = true;
        for (int i = 0; i < 2; i++) {
            int64_t operand = it->nodes[value]->operands[i];
            if (--uses[operand] == 0 && owned[operand])
                free(call->at[operand]), owned[operand] = false;
        }
    }
    for (int64_t i = 0; i < it->output_count && !status && call->outputs_overlap; i++) {
        if (!owned[it->outputs[i]]) status = copy_leaf(it, it->outputs[i], call->at);
        owned[it->outputs[i]] = !status;
    }
    for (int64_t i = 0; i < it->output_count && !status; i++)
        if (call->extents[i].bytes)
            memcpy(call->outputs[i].data, call->at[it->outputs[i]], (size_t)call->extents[i].bytes);
    return status;
}

isobit_status isobit_interpret(const graph_call *call, isobit_context *context) {
    const program *it = call->program;
    int64_t *uses = calloc((size_t)it->count, sizeof *uses + sizeof(bool));
    if (!uses) return ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for the graph's tables");
    bool *owned = (bool *)(uses + it->count);
    memcpy(uses, it->uses, (size_t)it->count * sizeof *uses);
    isobit_status status = run_nodes(call, uses, owned, context);
    for (int64_t value = 1; value < it->count; value++)
        if (owned[value]) free(call->at[value]);
    free(uses);
    return status;
}

isobit_status isobit_graph_evaluate(isobit_graph *graph, const isobit_binding *inputs,
                                    int64_t input_count, const isobit_binding *outputs,
                                    int64_t output_count) {
    program it;
    isobit_status status = isobit_start_program(&it, graph, outputs ? &outputs->value : NULL,
                                                output_count, sizeof *outputs / sizeof(int64_t));
    graph_call call = {&it, NULL, outputs, NULL, NULL, false};
    if (!status) {
        call.at = calloc((size_t)it.count, sizeof *call.at);
        call.extents = calloc((size_t)output_count + 1, sizeof *call.extents);
        if (!call.at || !call.extents)
            status = ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for the graph's tables");
    }
    for (int64_t value = 1; !status && value < it.count; value++)
        call.at[value] = it.nodes[value] ? (void *)it.nodes[value]->data : NULL;
    if (!status) status = isobit_bind(&call, inputs, input_count, output_count);
    if (!status) status = isobit_dispatch_graph(ISOBIT_BACKEND_REFERENCE, &call);
    free(call.at), free(call.extents);
    isobit_release_program(&it);
    return status;
}
