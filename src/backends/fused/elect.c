/* Chooses a plan's fusions. No choice changes a bit: each node still rounds as it would alone. */
#include <stdlib.h>

#include "backends/fused/fused.h"

enum { SEVERAL = -1 };

/* What the later nodes say of a value. */
typedef struct claim {
    int64_t user;   /* the chain that all its uses are in; 0 for none yet, or SEVERAL */
    bool reshaped;  /* on the way there */
    int link_count; /* of the chain that it ends */
    int64_t head;   /* likewise */
} claim;

static bool covers(const program *it, isobit_formula formula) {
    return isobit_backend_serves(ISOBIT_BACKEND_FUSED, formula, it->precision);
}

static void note_use(claim *operand, int64_t user, bool reshaped) {
    operand->user = operand->user && operand->user != user ? SEVERAL : user;
    operand->reshaped |= reshaped;
}

/* A batch norm for inference is only elementwise nodes, so it goes into a chain. */
static group group_at(const election *plan, int64_t value) {
    group found = isobit_find_group(plan->program, value);
    bool wanted = found.formula && covers(plan->program, found.formula) &&
                  (found.training || found.formula != ISOBIT_FORMULA_BATCH_NORM);
    return wanted && !plan->is_fixed[found.first] && !plan->is_fixed[found.x] ? found : (group){0};
}

/* From the outputs back, so that a node joins the chain of its users. */
static void form_groups(const election *plan, claim *claims, int64_t *grouped) {
    const program *it = plan->program;
    for (int64_t i = 0; i < it->output_count; i++) claims[it->outputs[i]].user = SEVERAL;
    for (int64_t value = it->count - 1; value > 0; value--) {
        const node *own = it->nodes[value];
        if (!own || plan->is_fixed[value] || is_leaf(own->op)) continue;
        int64_t user = claims[value].user, passed_on = SEVERAL;
        bool fits = user > 0 && own->count == it->nodes[user]->count;
        group found = grouped[value] ? (group){0} : group_at(plan, value);
        if (found.formula) isobit_mark_group(it, value, &found, grouped);

        if (grouped[value] && grouped[value] != value) {
            plan->member_of[value] = plan->member_of[grouped[value]];
        } else if (found.formula || own->op == ISOBIT_OP_MATMUL) {
            bool ends = found.formula == ISOBIT_FORMULA_BATCH_NORM || !fits || claims[user].head ||
                        (!found.formula && !covers(it, ISOBIT_FORMULA_GEMM));
            if (!ends) claims[user].head = value, plan->member_of[value] = plan->home[value] = user;
            if (ends && found.formula) claims[value].head = value;
        } else if (is_elementwise(own->op) && covers(it, ISOBIT_FORMULA_GRAPH)) {
            bool joins = fits && !claims[value].reshaped &&
                         same_shape(&own->shape, &it->nodes[user]->shape) &&
                         claims[user].link_count < MOST_LINKS;
            passed_on = plan->member_of[value] = joins ? user : value;
            claims[passed_on].link_count++;
        } else if (is_view(own->op) && fits) {
            passed_on = user;
        }
        for (int i = 0; i < 2; i++)
            note_use(&claims[own->operands[i]], passed_on, is_view(own->op));
    }
}

static int operand_index(const program *it, fusion *own, int64_t operand, const shape *of) {
    chain *all = &own->chain;
    for (int i = 0; i < all->link_count; i++)
        if (own->link_values[i] == operand) return MOST_LEAVES + i;
    for (int i = 0; i < all->leaf_count; i++)
        if (all->leaves[i].value == operand) return i;
    all->leaves[all->leaf_count] =
        (leaf){operand, broadcast_layout(&it->nodes[operand]->shape, of)};
    return all->leaf_count++;
}

static void add_link(const program *it, fusion *own, int64_t value) {
    const node *link = it->nodes[value];
    int first = operand_index(it, own, link->operands[0], &link->shape);
    int second =
        link->operands[1] ? operand_index(it, own, link->operands[1], &link->shape) : first;
    own->link_values[own->chain.link_count] = value;
    own->chain.links[own->chain.link_count++] =
        (chain_link){link->op, link->strong_zeros, {first, second}};
    own->has_batch_norm |=
        link->whole.op == ISOBIT_OP_BATCH_NORM && isobit_find_group(it, value).formula;
}

static fusion *new_fusion(const election *plan, int64_t head) {
    fusion *own = malloc(sizeof *own);
    if (own) *own = (fusion){.head = head, .group = head ? group_at(plan, head) : (group){0}};
    return own;
}

static isobit_status elect(const election *plan) {
    fusion **fusions = plan->fusions;
    const program *it = plan->program;
    claim *claims = calloc((size_t)it->count, sizeof *claims);
    int64_t *grouped = calloc((size_t)it->count, sizeof *grouped);
    bool fine = claims && grouped;
    if (fine) form_groups(plan, claims, grouped);
    for (int64_t value = 1; fine && value < it->count; value++) {
        int64_t last = plan->member_of[value];
        if (!last || (!claims[last].head && !claims[last].link_count)) continue;
        if (!fusions[last]) fusions[last] = new_fusion(plan, claims[last].head);
        fine = fusions[last];
        if (fine && !grouped[value] && is_elementwise(it->nodes[value]->op))
            add_link(it, fusions[last], value);
    }
    free(claims), free(grouped);
    return fine ? ISOBIT_OK : ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for the plan");
}

static weight_matrices window_weights(const group *found) {
    const isobit_window_call *call = &found->window;
    int64_t outputs = call->outputs / call->groups;
    if (outputs < FEWEST_TILE_OUTPUTS) return (weight_matrices){0};
    return (weight_matrices){found->weights, call->groups, isobit_window_terms(call), outputs,
                             true};
}

static void describe_step(const program *it, plan_step *own) {
    const fusion *all = own->fusion;
    const group *found = &all->group;
    own->read_count = 0;
    own->work = (double)it->nodes[own->value]->count * 8 * all->chain.link_count +
                (all->head ? isobit_node_work(it, all->head) : 256);
    for (int i = 0; i < all->chain.leaf_count; i++)
        own->reads[own->read_count++] = all->chain.leaves[i].value;
    if (found->training) {
        for (int i = 0; i < 3; i++) own->reads[own->read_count++] = found->arguments[i];
        for (int i = 3; i < 5; i++) own->writes[own->write_count++] = found->arguments[i];
    } else if (found->formula) {
        own->reads[own->read_count++] = found->x;
        if (found->weights) own->reads[own->read_count++] = found->weights;
        own->weights = window_weights(found);
    } else if (all->head) {
        for (int i = 0; i < 2; i++)
            own->reads[own->read_count++] = it->nodes[all->head]->operands[i];
        own->weights = isobit_product_weights(it, all->head);
    }
}

static void write_election(text *to, const plan_step *own) {
    const fusion *all = own->fusion;
    isobit_formula formula = all->group.formula ? all->group.formula
                             : all->head        ? ISOBIT_FORMULA_GEMM
                                                : ISOBIT_FORMULA_GRAPH;
    const char *name = isobit_name(ISOBIT_NAMES_FORMULA, (int32_t)formula);
    isobit_write(to, "fused %s", all->head ? name : "chain");
    if (all->head && all->chain.link_count) isobit_write(to, " with an epilogue");
    if (all->has_batch_norm) isobit_write(to, " with batch_norm");
    isobit_write(to, ": it is compiled and covers %s", name);
}

const isobit_elector isobit_fused_elector = {elect, describe_step, write_election};
