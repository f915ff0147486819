/* Compiles a plan: works out what is constant, elects groups, packs weights and places values. */
#include "graph/plan.h"

#include <stdlib.h>

#include "backends/fused/fused.h"
#include "runtime/float_mode.h"
#include "runtime/system.h"

#define SMALL_CONSTANT 4096 /* elements, up to which a constant may be larger than its operands */

static isobit_status no_memory(void) {
    return ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for the plan");
}

static bool is_foldable(const isobit_plan *plan, const node *own) {
    int64_t largest = SMALL_CONSTANT;
    for (int i = 0; i < 2 && own->operands[i]; i++) {
        if (!plan->known[own->operands[i]]) return false;
        largest = isobit_max(largest, plan->program.nodes[own->operands[i]]->count);
    }
    return !is_leaf(own->op) && own->count <= largest && own->op != ISOBIT_OP_GATHER &&
           own->op != ISOBIT_OP_SCATTER;
}

/* A constant that was only needed on the way to others is known as the plan's own address. */
static bool owns_known(const isobit_plan *plan, int64_t value) {
    return plan->known[value] && plan->known[value] != plan && plan->home[value] == value &&
           !is_leaf(plan->program.nodes[value]->op);
}

/* `uses` counts those that are left of each home. */
static isobit_status fold_node(isobit_plan *plan, int64_t value, int64_t *uses) {
    const program *it = &plan->program;
    const node *own = it->nodes[value];
    bool view = is_view(own->op);
    if (view) plan->home[value] = plan->home[own->operands[0]];
    uses[plan->home[value]] += it->uses[value];
    plan->known[value] =
        view ? plan->known[own->operands[0]] : isobit_allocate(bytes_of(it, value));
    if (!plan->known[value]) return no_memory();
    isobit_status status =
        view ? ISOBIT_OK : isobit_evaluate_node(it, value, plan->known, plan->known[value]);
    for (int i = 0; i < 2; i++) {
        int64_t home = plan->home[own->operands[i]];
        if (--uses[home] == 0 && owns_known(plan, home))
            free(plan->known[home]), plan->known[home] = plan;
    }
    return status;
}

/* A plan's constants must not depend on the settings of the thread that made it. */
static isobit_status fold_constants(isobit_plan *plan) {
    const program *it = &plan->program;
    isobit_thread_state *thread = isobit_this_thread(), saved = *thread;
    thread->conditions.settings.backend = ISOBIT_BACKEND_AUTO,
    thread->conditions.settings.fidelity = ISOBIT_FIDELITY_IDENTICAL;
    isobit_float_mode mode = isobit_enter_float_mode();
    isobit_status status = ISOBIT_OK;
    for (int64_t value = 1; value < it->count && !status; value++) {
        const node *own = it->nodes[value];
        if (own && is_constant(own->op)) plan->known[value] = (void *)own->data;
        if (own && is_foldable(plan, own))
            status = fold_node(plan, value, plan->offset); /* unused so far */
    }
    isobit_leave_float_mode(mode);
    *thread = saved;
    return status;
}

const isobit_packed *isobit_plan_pack(isobit_plan *plan, const char *data, int64_t groups,
                                      int64_t terms, int64_t outputs, bool by_outputs) {
    for (const packed_weights *it = plan->packs; it; it = it->next)
        if (it->source == data && it->groups == groups && it->packed.rows == terms &&
            it->packed.columns == outputs && it->by_outputs == by_outputs)
            return &it->packed;
    int64_t size = isobit_element_size(plan->program.precision),
            columns = isobit_round_up(outputs, ISOBIT_PANEL_BYTES / size);
    int64_t head = isobit_round_up(sizeof(packed_weights), ISOBIT_CACHE_LINE),
            each = terms * columns * size;
    packed_weights *it = isobit_allocate(head + groups * each);
    if (!it) return NULL;
    *it = (packed_weights){
        plan->packs,
        data,
        groups,
        by_outputs,
        {plan->program.precision, ISOBIT_OPERAND_B, terms, outputs, columns, (char *)it + head}};
    for (int64_t g = 0; g < groups; g++) {
        isobit_view matrix = {data + g * terms * outputs * size,
                              size,
                              terms,
                              outputs,
                              1,
                              {by_outputs ? 1 : outputs, by_outputs ? terms : 1, 0},
                              0,
                              0};
        isobit_fill_panels(&matrix, it->packed.data + g * each);
    }
    plan->packs = it;
    return &it->packed;
}

static isobit_status pack_weights(isobit_plan *plan, plan_step *own, int64_t product) {
    const node *it = plan->program.nodes[product], *b = plan->program.nodes[it->operands[1]];
    if (b->shape.rank != 2 || !b->count || !plan->known[it->operands[1]]) return ISOBIT_OK;
    bool turned = it->transposed[1];
    own->packed = isobit_plan_pack(plan, plan->known[it->operands[1]], 1, b->shape.sizes[turned],
                                   b->shape.sizes[!turned], turned);
    return own->packed ? ISOBIT_OK : no_memory();
}

static isobit_status list_steps(isobit_plan *plan, struct fusion **fusions) {
    const program *it = &plan->program;
    int64_t count = 0;
    for (int64_t value = 1; value < it->count; value++) count += plan->member_of[value] == value;
    plan->steps = calloc((size_t)count + 1, sizeof *plan->steps);
    if (!plan->steps) return no_memory();
    isobit_status status = ISOBIT_OK;
    for (int64_t value = 1; value < it->count && !status; value++) {
        if (!it->nodes[value] || plan->member_of[value] != value) continue;
        const int64_t *operands = it->nodes[value]->operands;
        plan_step *own = &plan->steps[plan->step_count++];
        *own = (plan_step){value,
                           fusions[value],
                           NULL,
                           {value},
                           1 + (operands[1] != 0),
                           {operands[0], operands[1]},
                           isobit_node_work(it, value)};
        fusions[value] = NULL;
        int64_t product = it->nodes[value]->op == ISOBIT_OP_MATMUL ? value : 0;
#if ISOBIT_WITH_FUSED
        if (own->fusion) product = isobit_fused_describe_step(it, own);
#endif
        if (product) status = pack_weights(plan, own, product);
    }
    return status;
}

static isobit_status compile(isobit_plan *plan) {
    const program *it = &plan->program;
    plan->known = calloc(2 * (size_t)it->count, sizeof(void *));
    plan->member_of = calloc(3 * (size_t)it->count + (size_t)it->output_count, sizeof(int64_t));
    if (!plan->known || !plan->member_of) return no_memory();
    plan->home = plan->member_of + it->count, plan->offset = plan->home + it->count,
    plan->spares = plan->offset + it->count;
    struct fusion **fusions = (struct fusion **)(plan->known + it->count);

    for (int64_t value = 1; value < it->count; value++) plan->home[value] = value;
    isobit_status status = fold_constants(plan);
    for (int64_t value = 1; value < it->count; value++) {
        const node *own = it->nodes[value];
        plan->member_of[value] =
            own && !plan->known[value] && !is_leaf(own->op) && !is_view(own->op) ? value : 0;
    }
#if ISOBIT_WITH_FUSED
    if (!status) status = isobit_fused_elect(plan, fusions);
#endif
    for (int64_t value = 1; value < it->count; value++)
        if (it->nodes[value] && is_view(it->nodes[value]->op))
            plan->home[value] = plan->home[it->nodes[value]->operands[0]];
    if (!status) status = list_steps(plan, fusions);
    for (int64_t value = 1; value < it->count; value++) free(fusions[value]); /* after a failure */
    if (!status) status = isobit_place_values(plan);
    if (!status) plan->memory = isobit_allocate(table_bytes(it) + plan->all_bytes);
    return status ? status : plan->memory ? ISOBIT_OK : no_memory();
}

isobit_status isobit_plan_create(isobit_graph *graph, const int64_t *outputs, int64_t count,
                                 isobit_plan **plan) {
    if (!plan) return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "plan is a null pointer");
    isobit_plan *it = calloc(1, sizeof *it);
    if (!it) return no_memory();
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
    for (packed_weights *it = plan->packs, *next = NULL; it; it = next) next = it->next, free(it);
    for (int64_t value = 1; plan->known && plan->home && value < plan->program.count; value++)
        if (owns_known(plan, value)) free(plan->known[value]);
    free(plan->known), free(plan->member_of), free(plan->steps), free(plan->memory);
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
