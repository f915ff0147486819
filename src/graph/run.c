/* Runs a plan. */
#include <stdlib.h>

#include "graph/plan.h"
#include "runtime/system.h"

static char *buffers_of(const graph_call *call) {
    return (char *)call->at + table_bytes(call->program);
}

static void *target_of(const graph_call *call, int64_t output) {
    bool direct = !call->outputs_overlap && call->extents[output].bytes;
    return direct ? call->outputs[output].data : buffers_of(call) + call->plan->spares[output];
}

/* Arguments and constants are there already. */
static void locate_values(const graph_call *call) {
    const isobit_plan *plan = call->plan;
    const program *it = call->program;
    for (int64_t i = 0; i < plan->step_count; i++)
        for (int64_t k = 0; k < plan->steps[i].write_count; k++)
            call->at[plan->steps[i].writes[k]] =
                buffers_of(call) + plan->offset[plan->steps[i].writes[k]];
    for (int64_t i = 0; i < it->output_count; i++)
        if (plan->member_of[plan->home[it->outputs[i]]])
            call->at[plan->home[it->outputs[i]]] = target_of(call, i);
    for (int64_t value = 1; value < it->count; value++)
        if (!plan->is_fixed[value]) call->at[value] = call->at[plan->home[value]];
}

static void deliver_outputs(const graph_call *call) {
    const program *it = call->program;
    for (int64_t i = 0; i < it->output_count; i++)
        if (call->at[it->outputs[i]] != target_of(call, i))
            memcpy(target_of(call, i), call->at[it->outputs[i]], (size_t)call->extents[i].bytes);
    for (int64_t i = 0; i < it->output_count && call->outputs_overlap; i++)
        if (call->extents[i].bytes)
            memcpy(call->outputs[i].data, target_of(call, i), (size_t)call->extents[i].bytes);
}

isobit_status isobit_run_plan(const graph_call *call, fusion_runner *run_fusion,
                              isobit_context *context) {
    const isobit_plan *plan = call->plan;
    const program *it = call->program;
    locate_values(call);
    isobit_worker worker = {.context = context};
    for (int64_t i = 0; i < plan->step_count; i++) context->total_work += plan->steps[i].work;
    isobit_status status = ISOBIT_OK;
    for (const plan_step *own = plan->steps; own < plan->steps + plan->step_count && !status;
         own++) {
        isobit_parent parent = {&worker, own->work};
        void *result = call->at[own->value];
        if (own->fusion && run_fusion)
            status = run_fusion(parent, it, own, call->at);
        else if (own->packed)
            status = isobit_evaluate_product(parent, it, own->value, call->at, own->packed, result);
        else
            status = isobit_evaluate_node(parent, it, own->value, call->at, result);
    }
    if (!status) deliver_outputs(call);
    return status;
}

isobit_status isobit_plan_run(isobit_plan *plan, const isobit_binding *inputs, int64_t input_count,
                              const isobit_binding *outputs, int64_t output_count) {
    if (!plan) return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "plan is a null pointer");
    const program *it = &plan->program;
    bool taken = atomic_exchange(&plan->running, true);
    void **at = taken ? isobit_allocate(table_bytes(it) + plan->all_bytes) : (void *)plan->memory;
    if (!at)
        return ISOBIT_FAIL(
            ISOBIT_ERROR_MEMORY,
            "another thread is running the plan, and there is no memory for a second run");
    memcpy(at, plan->fixed_data, (size_t)it->count * sizeof *at);
    graph_call call = {it, plan, outputs, at, (isobit_extent *)(at + it->count), false};
    isobit_status status = isobit_bind(&call, inputs, input_count, output_count);
    bool fuses = plan->elector &&
                 isobit_this_thread()->conditions.settings.backend != ISOBIT_BACKEND_REFERENCE;
    if (!status)
        status =
            isobit_dispatch_graph(fuses ? ISOBIT_BACKEND_FUSED : ISOBIT_BACKEND_REFERENCE, &call);
    if (taken)
        free(at);
    else
        atomic_store(&plan->running, false);
    return status;
}
