/* Compiles a plan: works out what is constant, elects groups, packs weights and places values. */
#include "graph/plan.h"

#include <stdlib.h>

#include "runtime/registry.h"
#include "runtime/system.h"

static isobit_status allocate_tables(isobit_plan *plan) {
    const size_t count = (size_t)plan->program.count;
    plan->is_fixed = calloc(count, sizeof *plan->is_fixed);
    plan->fixed_data = calloc(count, sizeof *plan->fixed_data);
    plan->member_of = calloc(count, sizeof *plan->member_of);
    plan->home = calloc(count, sizeof *plan->home);
    plan->offset = calloc(count, sizeof *plan->offset);
    plan->last_step = calloc(count, sizeof *plan->last_step);
    plan->spares = calloc((size_t)plan->program.output_count + 1, sizeof *plan->spares);
    if (!plan->is_fixed || !plan->fixed_data || !plan->member_of || !plan->home || !plan->offset ||
        !plan->last_step || !plan->spares)
        return NO_MEMORY_FOR_PLAN;
    for (int64_t value = 1; value < plan->program.count; value++) plan->home[value] = value;
    return ISOBIT_OK;
}

/* Each node that a run computes is a step of its own, unless it is elected into a fusion. */
static isobit_status assign_nodes(isobit_plan *plan, fusion **fusions) {
    const program *it = &plan->program;
    for (int64_t value = 1; value < it->count; value++) {
        const node *own = it->nodes[value];
        if (own && !plan->is_fixed[value] && !is_leaf(own->op) && !is_view(own->op))
            plan->member_of[value] = value;
    }
    election groups = {it, plan->is_fixed, plan->member_of, plan->home, fusions};
    isobit_status status = plan->elector ? plan->elector->elect(&groups) : ISOBIT_OK;
    for (int64_t value = 1; value < it->count; value++)
        if (it->nodes[value] && is_view(it->nodes[value]->op))
            plan->home[value] = plan->home[it->nodes[value]->operands[0]];
    return status;
}

static plan_step step_of_node(const program *it, int64_t value) {
    const node *own = it->nodes[value];
    plan_step step = {.value = value,
                      .read_count = own->operands[1] ? 2 : 1,
                      .reads = {own->operands[0], own->operands[1]},
                      .write_count = 1,
                      .writes = {value},
                      .work = isobit_node_work(it, value)};
    if (kind_of(own->op) == PRODUCT_OP) step.weights = isobit_product_weights(it, own);
    return step;
}

/* The steps take over the fusions. */
static isobit_status list_steps(isobit_plan *plan, fusion **fusions) {
    const program *it = &plan->program;
    int64_t count = 0;
    for (int64_t value = 1; value < it->count; value++) count += plan->member_of[value] == value;
    plan->steps = calloc((size_t)count + 1, sizeof *plan->steps);
    if (!plan->steps) return NO_MEMORY_FOR_PLAN;
    for (int64_t value = 1; value < it->count; value++) {
        if (!it->nodes[value] || plan->member_of[value] != value) continue;
        plan_step *own = &plan->steps[plan->step_count++];
        *own = step_of_node(it, value);
        own->fusion = fusions[value], fusions[value] = NULL;
        if (own->fusion) plan->elector->describe_step(it, own);
    }
    return ISOBIT_OK;
}

static isobit_status form_steps(isobit_plan *plan) {
    fusion **fusions = calloc((size_t)plan->program.count, sizeof(fusion *));
    if (!fusions) return NO_MEMORY_FOR_PLAN;
    isobit_status status = assign_nodes(plan, fusions);
    if (!status) status = list_steps(plan, fusions);
    for (int64_t value = 1; value < plan->program.count; value++) free(fusions[value]);
    free(fusions);
    return status;
}

static isobit_status pack_weights(isobit_plan *plan) {
    for (plan_step *own = plan->steps; own < plan->steps + plan->step_count; own++) {
        if (!plan->is_fixed[own->weights.value]) continue;
        own->packed = isobit_pack_once(&plan->packs, plan->program.precision, &own->weights,
                                       plan->fixed_data[own->weights.value]);
        if (!own->packed) return NO_MEMORY_FOR_PLAN;
    }
    return ISOBIT_OK;
}

static isobit_status compile(isobit_plan *plan) {
    plan->elector = isobit_find_backend(ISOBIT_BACKEND_FUSED)->elector;
    isobit_status status = allocate_tables(plan);
    if (!status) status = isobit_fold_constants(plan);
    if (!status) status = form_steps(plan);
    if (!status) status = pack_weights(plan);
    if (!status) status = isobit_place_values(plan);
    if (status) return status;
    isobit_plan_updates(plan);
    plan->memory = isobit_allocate(table_bytes(&plan->program) + plan->all_bytes);
    return plan->memory ? ISOBIT_OK : NO_MEMORY_FOR_PLAN;
}

isobit_status isobit_plan_create(isobit_graph *graph, const int64_t *outputs, int64_t count,
                                 isobit_plan **plan) {
    if (!plan) return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "plan is a null pointer");
    isobit_plan *it = calloc(1, sizeof *it);
    if (!it) return NO_MEMORY_FOR_PLAN;
    isobit_status status = isobit_start_program(&it->program, graph, outputs, count, 1);
    if (!status) status = compile(it);
    if (status)
        isobit_plan_free(it);
    else
        *plan = it;
    return status;
}

void isobit_plan_free(isobit_plan *plan) {
    if (!plan) return;
    for (int64_t i = 0; i < plan->step_count; i++) free(plan->steps[i].fusion);
    isobit_free_packs(plan->packs);
    isobit_free_folded(plan);
    free(plan->is_fixed), free(plan->fixed_data), free(plan->member_of), free(plan->home);
    free(plan->last_step);
    free(plan->offset), free(plan->spares), free(plan->steps), free(plan->memory);
    isobit_release_program(&plan->program);
    free(plan);
}

isobit_status isobit_plan_get_info(const isobit_plan *plan, isobit_plan_info *info) {
    if (!plan) return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "plan is a null pointer");
    const program *it = &plan->program;
    isobit_plan_info answer = {
        0, it->node_count, plan->step_count, plan->buffer_bytes, it->argument_count, it->arguments};
    return isobit_export_struct(info, &answer, sizeof answer);
}
