/* Runs a plan. */
#include <stdlib.h>

#include "graph/plan.h"
#include "runtime/system.h"

#define COPY_BYTES (256 * ISOBIT_KIB)

static char *buffers_of(const graph_call *call) {
    return (char *)call->at + table_bytes(call->program);
}

/* Where each output is computed: a table after the extents. */
static void **targets_of(const graph_call *call) {
    return (void **)(call->extents + call->program->output_count);
}

static void choose_targets(const graph_call *call) {
    for (int64_t i = 0; i < call->program->output_count; i++) {
        bool direct =
            call->extents[i].bytes && (!call->outputs_overlap || isobit_updates_in_place(call, i));
        targets_of(call)[i] =
            direct ? call->outputs[i].data : buffers_of(call) + call->plan->spares[i];
    }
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
            call->at[plan->home[it->outputs[i]]] = targets_of(call)[i];
    for (int64_t value = 1; value < it->count; value++)
        if (!plan->is_fixed[value]) call->at[value] = call->at[plan->home[value]];
}

typedef struct copy {
    char *to;
    const char *from;
    int64_t bytes;
} copy;

static void copy_piece(const void *job, int64_t task, isobit_worker *worker) {
    const copy *it = job;
    const int64_t first = task * COPY_BYTES;
    (void)worker;
    memcpy(it->to + first, it->from + first, (size_t)isobit_min(COPY_BYTES, it->bytes - first));
}

static void copy_output(copy it, isobit_context *context) {
    if (it.to == it.from) return;
    isobit_run_tasks(context, copy_piece, &it, isobit_divide_up(it.bytes, COPY_BYTES),
                     isobit_useful_threads(context, (double)it.bytes, COPY_BYTES), 0);
}

static void deliver_outputs(const graph_call *call, isobit_context *context) {
    const program *it = call->program;
    void **targets = targets_of(call);
    context->progress = NULL, context->scratch = targets; /* nothing may stop it now */
    for (int64_t i = 0; i < it->output_count; i++)
        copy_output((copy){targets[i], call->at[it->outputs[i]], call->extents[i].bytes}, context);
    for (int64_t i = 0; i < it->output_count; i++)
        copy_output((copy){call->outputs[i].data, targets[i], call->extents[i].bytes}, context);
}

isobit_status isobit_run_plan(const graph_call *call, fusion_runner *run_fusion,
                              isobit_context *context) {
    const isobit_plan *plan = call->plan;
    const program *it = call->program;
    choose_targets(call);
    locate_values(call);
    isobit_worker worker = {.context = context};
    for (int64_t i = 0; i < plan->step_count; i++) context->total_work += plan->steps[i].work;
    isobit_status status = ISOBIT_OK;
    for (const plan_step *own = plan->steps; own < plan->steps + plan->step_count && !status;
         own += 1 + own->followers) {
        if (call->outputs_overlap && own == plan->steps + plan->closing_step)
            context->progress = NULL;
        isobit_parent parent = {&worker, 0};
        for (int64_t i = 0; i <= own->followers; i++) parent.work += own[i].work;
        void *result = call->at[own->value];
        if (own->fusion && run_fusion)
            status = run_fusion(parent, it, own, call->at);
        else if (own->packed)
            status = isobit_evaluate_product(parent, it, it->nodes[own->value], call->at,
                                             own->packed, result);
        else
            status = isobit_evaluate_node(parent, it, own->value, call->at, result);
    }
    if (!status) deliver_outputs(call, context);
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
