/* Computes once, as a plan is compiled, what follows from constants alone. */
#include <stdlib.h>

#include "graph/plan.h"
#include "runtime/dispatch.h"
#include "runtime/float_mode.h"
#include "runtime/system.h"

#define SMALL_CONSTANT 4096 /* elements, up to which a constant may be larger than its operands */

typedef struct folding {
    isobit_plan *plan;
    int64_t *uses_left; /* of each home, through any of its views */
} folding;

/* Indices are checked by each run, so what reads them waits for it. */
static bool is_foldable(const isobit_plan *plan, const node *own) {
    int64_t largest = SMALL_CONSTANT;
    for (int i = 0; i < 2 && own->operands[i]; i++) {
        if (!plan->is_fixed[own->operands[i]]) return false;
        largest = isobit_max(largest, plan->program.nodes[own->operands[i]]->count);
    }
    return !is_leaf(own->op) && own->count <= largest && !has_trait(own->op, OP_INDEXED);
}

/* A constant's elements are its node's, and a view's are its home's. */
static void free_if_owned(isobit_plan *plan, int64_t value) {
    const node *own = plan->program.nodes[value];
    if (!own || is_leaf(own->op) || is_view(own->op)) return;
    free(plan->fixed_data[value]);
    plan->fixed_data[value] = NULL;
}

static isobit_status fold_node(isobit_worker *worker, const folding *job, int64_t value) {
    isobit_plan *plan = job->plan;
    const program *it = &plan->program;
    const node *own = it->nodes[value];
    void **data = plan->fixed_data;
    isobit_status status = ISOBIT_OK;
    if (is_view(own->op)) {
        plan->home[value] = plan->home[own->operands[0]];
        data[value] = data[own->operands[0]];
    } else {
        data[value] = isobit_allocate(bytes_of(it, value));
        if (!data[value]) return NO_MEMORY_FOR_PLAN;
        isobit_parent parent = {worker, isobit_node_work(it, value)};
        status = isobit_evaluate_node(parent, it, value, data, data[value]);
    }
    job->uses_left[plan->home[value]] += it->uses[value];
    for (int i = 0; i < 2 && own->operands[i]; i++) {
        int64_t home = plan->home[own->operands[i]];
        if (--job->uses_left[home] == 0) free_if_owned(plan, home);
    }
    return status;
}

static isobit_status fold_nodes(const void *given, isobit_context *context) {
    const folding *job = given;
    isobit_plan *plan = job->plan;
    const program *it = &plan->program;
    for (int64_t value = 1; value < it->count; value++) {
        const node *own = it->nodes[value];
        plan->is_fixed[value] = own && (is_constant(own->op) || is_foldable(plan, own));
        if (plan->is_fixed[value]) context->total_work += isobit_node_work(it, value);
    }
    isobit_worker worker = {.context = context};
    isobit_status status = ISOBIT_OK;
    for (int64_t value = 1; value < it->count && !status; value++) {
        if (!plan->is_fixed[value]) continue;
        if (is_constant(it->nodes[value]->op))
            plan->fixed_data[value] = (void *)it->nodes[value]->data;
        else
            status = fold_node(&worker, job, value);
    }
    return status;
}

/* A plan's constants must not depend on the settings of the thread that made it. */
isobit_status isobit_fold_constants(isobit_plan *plan) {
    folding job = {plan, calloc((size_t)plan->program.count, sizeof *job.uses_left)};
    if (!job.uses_left) return NO_MEMORY_FOR_PLAN;
    isobit_conditions conditions = isobit_this_thread()->conditions;
    conditions.settings.backend = ISOBIT_BACKEND_AUTO;
    conditions.settings.fidelity = ISOBIT_FIDELITY_IDENTICAL;
    isobit_float_mode mode = isobit_enter_float_mode();
    isobit_status status = isobit_run_under(&conditions, fold_nodes, &job);
    isobit_leave_float_mode(mode);
    free(job.uses_left);
    return status;
}

void isobit_free_folded(isobit_plan *plan) {
    for (int64_t value = 1; plan->fixed_data && value < plan->program.count; value++)
        free_if_owned(plan, value);
}
