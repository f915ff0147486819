#include "graph/program.h"

#include <stdlib.h>

#include "graph/text.h"
#include "runtime/dispatch.h"
#include "runtime/float_mode.h"

static isobit_status select_nodes(program *it, const isobit_graph *graph) {
    for (int64_t i = 0; i < it->output_count; i++) {
        if (it->outputs[i] < 1 || it->outputs[i] >= graph->count ||
            is_index(graph->nodes[it->outputs[i]]->op))
            return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                               "the graph has no numbers %%%" PRId64 " to output", it->outputs[i]);
        it->count = isobit_max(it->count, it->outputs[i] + 1);
    }
    it->nodes = calloc((size_t)it->count, sizeof(node *));
    it->uses = calloc(3 * (size_t)it->count, sizeof *it->uses);
    if (!it->nodes || !it->uses)
        return ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for the graph's tables");
    it->arguments = it->uses + it->count, it->indexed = it->arguments + it->count;
    for (int64_t i = 0; i < it->output_count; i++) it->uses[it->outputs[i]]++;
    for (int64_t value = it->count - 1; value > 0; value--) {
        if (!it->uses[value]) continue;
        it->nodes[value] = graph->nodes[value], it->node_count++;
        for (int i = 0; i < 2; i++) it->uses[graph->nodes[value]->operands[i]]++;
    }
    for (int64_t value = 1; value < it->count; value++) {
        if (!it->nodes[value]) continue;
        isobit_op op = it->nodes[value]->op;
        if (is_leaf(op) && !is_constant(op)) it->arguments[it->argument_count++] = value;
        if (has_trait(op, OP_INDEXED)) it->indexed[it->indexed_count++] = value;
    }
    return ISOBIT_OK;
}

isobit_status isobit_start_program(program *it, isobit_graph *graph, const int64_t *outputs,
                                   int64_t count, int64_t stride) {
    *it = (program){.count = 1};
    if (!graph || count < 0 || count > INT32_MAX / 2 || (count && !outputs))
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                           "graph or outputs is null, or their count is wild");
    atomic_fetch_add(&graph->owners, 1);
    it->graph = graph, it->precision = graph->precision, it->output_count = count;
    it->outputs = calloc((size_t)count + 1, sizeof *it->outputs);
    if (!it->outputs) return ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for the graph's tables");
    for (int64_t i = 0; i < count; i++) it->outputs[i] = outputs[i * stride];
    pthread_mutex_lock(graph->lock);
    isobit_status status = select_nodes(it, graph);
    pthread_mutex_unlock(graph->lock);
    return status;
}

void isobit_release_program(program *it) {
    isobit_graph_free(it->graph);
    free(it->nodes), free(it->uses), free(it->outputs);
}

static isobit_status bind_arguments(const program *it, const isobit_binding *inputs, int64_t count,
                                    void **at) {
    if (count < 0 || (count && !inputs))
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "inputs is null, or their count is negative");
    for (int64_t i = 0; i < it->argument_count; i++)
        at[it->arguments[i]] = (void *)it->nodes[it->arguments[i]]->data;
    for (int64_t i = 0; i < count; i++) {
        int64_t value = inputs[i].value;
        const node *needed = value >= 1 && value < it->count ? it->nodes[value] : NULL;
        if (value < 1 || (needed && !is_input(needed->op)))
            return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "%%%" PRId64 " is not an input", value);
        if (needed) at[value] = inputs[i].data;
    }
    for (int64_t i = 0; i < it->argument_count; i++) {
        int64_t value = it->arguments[i];
        const node *argument = it->nodes[value];
        if (!argument->count) at[value] = at; /* any address will do */
        if (!at[value])
            return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "input %%%" PRId64 " (%s) was not given",
                               value, argument->name ? argument->name : "unnamed");
        if (isobit_require_host("an input", at[value])) return ISOBIT_ERROR_ARGUMENT;
    }
    return ISOBIT_OK;
}

static isobit_status check_indices(const program *it, int64_t value, void *const *at) {
    const node *user = it->nodes[value];
    int64_t size = (user->op == ISOBIT_OP_GATHER ? it->nodes[user->operands[0]] : user)
                       ->shape.sizes[user->axes.first];
    for (int64_t i = 0, index = 0; i < it->nodes[user->operands[1]]->count; i++) {
        memcpy(&index, (const char *)at[user->operands[1]] + i * (int64_t)sizeof index,
               sizeof index);
        if (index < 0 || index >= size)
            return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                               "node %%%" PRId64 " (%s): index %" PRId64
                               " is outside an axis of %" PRId64,
                               value, isobit_op_name(user->op), index, size);
    }
    return ISOBIT_OK;
}

isobit_status isobit_bind(graph_call *call, const isobit_binding *inputs, int64_t input_count,
                          int64_t output_count) {
    const program *it = call->program;
    if (output_count != it->output_count || (output_count && !call->outputs))
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "the plan has %" PRId64 " outputs",
                           it->output_count);
    for (int64_t i = 0; i < output_count; i++) {
        if (call->outputs[i].value != it->outputs[i])
            return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "the plan's output %" PRId64 " is %%%" PRId64,
                               i, it->outputs[i]);
        call->extents[i] =
            (isobit_extent){"an output", call->outputs[i].data, bytes_of(it, it->outputs[i])};
    }
    isobit_status status =
        isobit_check_extents(call->extents, (int)output_count, (int)output_count, NULL);
    if (!status) status = bind_arguments(it, inputs, input_count, call->at);
    for (int64_t i = 0; !status && i < it->indexed_count; i++)
        status = check_indices(it, it->indexed[i], call->at);
    for (int64_t i = 0; !status && i < it->argument_count && !call->outputs_overlap; i++) {
        isobit_extent argument = {"", call->at[it->arguments[i]], bytes_of(it, it->arguments[i])};
        for (int64_t j = 0; j < output_count; j++)
            call->outputs_overlap |= isobit_extents_overlap(&argument, &call->extents[j]);
    }
    return status;
}

isobit_status isobit_dispatch_graph(isobit_backend backend, const graph_call *call) {
    isobit_request request = {ISOBIT_FORMULA_GRAPH, call->program->precision,
                              &call->program->node_count, ISOBIT_ON_HOST};
    isobit_float_mode mode = isobit_enter_float_mode();
    isobit_status status = isobit_dispatch_to(backend, &request, call);
    isobit_leave_float_mode(mode);
    return status;
}

double isobit_node_work(const program *it, int64_t value) {
    const node *own = it->nodes[value], *first = it->nodes[own->operands[0]];
    if (own->op == ISOBIT_OP_MATMUL)
        return (double)own->count *
               (double)(first->shape.sizes[first->shape.rank - 1 - own->transposed[0]] + 1);
    return is_leaf(own->op) || is_view(own->op)
               ? 0
               : 8 * (double)isobit_max(own->count, first->count) + 256;
}
