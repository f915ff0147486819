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
    int64_t reader; /* a convolution that has it for windows, and reads the image instead */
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
    group found = isobit_find_convolution(plan->program, value);
    if (!found.formula) found = isobit_find_group(plan->program, value);
    bool wanted = found.formula && covers(plan->program, found.formula) &&
                  (found.training || found.formula != ISOBIT_FORMULA_BATCH_NORM);
    return wanted && !plan->is_fixed[found.first] && !plan->is_fixed[found.x] ? found : (group){0};
}

/* The matmul that `value` is, or that it alone transposes; or 0. */
static int64_t product_at(const election *plan, int64_t value) {
    const program *it = plan->program;
    const node *own = it->nodes[value];
    if (own->op != ISOBIT_OP_PERMUTE) return own->op == ISOBIT_OP_MATMUL ? value : 0;
    const int64_t product = own->operands[0], last = own->shape.rank - 1;
    bool transposes = it->nodes[product]->op == ISOBIT_OP_MATMUL && it->uses[product] == 1 &&
                      own->order[last] == last - 1 && !group_at(plan, product).formula;
    for (int64_t axis = 0; axis < last - 1; axis++) transposes &= own->order[axis] == axis;
    return transposes ? product : 0;
}

/* The windows of a convolution join it later, if nothing else turns out to need them. */
static void mark_members(const program *it, int64_t value, const group *found, claim *claims,
                         int64_t *grouped) {
    if (!found->product) {
        isobit_mark_group(it, value, found, grouped);
        return;
    }
    for (int64_t member = value; !grouped[found->product]; member = it->nodes[member]->operands[0])
        grouped[member] = value;
    if (!found->x) return;
    claims[it->nodes[found->product]->operands[1]].reader = value;
    note_use(&claims[found->x], SEVERAL, false);
}

/* From the outputs back, so that a node joins the chain of its users. */
static void form_groups(const election *plan, claim *claims, int64_t *grouped) {
    const program *it = plan->program;
    for (int64_t i = 0; i < it->output_count; i++) claims[it->outputs[i]].user = SEVERAL;
    for (int64_t value = it->count - 1; value > 0; value--) {
        const node *own = it->nodes[value];
        if (!own || plan->is_fixed[value] || is_leaf(own->op)) continue;
        int64_t user = claims[value].user, passed_on = SEVERAL;
        if (!user && claims[value].reader) {
            plan->member_of[value] = plan->member_of[claims[value].reader];
            if (is_view(own->op)) claims[own->operands[0]].reader = claims[value].reader;
            continue;
        }
        bool fits = user > 0 && own->count == it->nodes[user]->count;
        group found = grouped[value] ? (group){0} : group_at(plan, value);
        if (found.formula) mark_members(it, value, &found, claims, grouped);
        int64_t product = found.formula || grouped[value] ? 0 : product_at(plan, value);
        if (product && product != value) grouped[product] = value;

        if (grouped[value] && grouped[value] != value) {
            plan->member_of[value] = plan->member_of[grouped[value]];
        } else if (found.formula || product) {
            bool ends = found.training || found.gradient || !fits || claims[user].head ||
                        (product && !covers(it, ISOBIT_FORMULA_GEMM));
            if (!ends) claims[user].head = value, plan->member_of[value] = plan->home[value] = user;
            if (ends && product != value) claims[value].head = value;
        } else if (is_elementwise(own->op) && covers(it, ISOBIT_FORMULA_GRAPH)) {
            bool joins = fits && !claims[value].reshaped &&
                         same_shape(&own->shape, &it->nodes[user]->shape) &&
                         claims[user].link_count < MOST_LINKS;
            passed_on = plan->member_of[value] = joins ? user : value;
            claims[passed_on].link_count++;
        } else if (is_view(own->op) && fits) {
            passed_on = user;
        }
        int64_t reader = claims[own->operands[1]].reader;
        note_use(&claims[own->operands[0]], passed_on, is_view(own->op));
        if (!reader || reader != grouped[value])
            note_use(&claims[own->operands[1]], passed_on, is_view(own->op));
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
    const int previous = MOST_LEAVES + own->chain.link_count - 1, operands[] = {first, second};
    chain_link *added = &own->chain.links[own->chain.link_count++];
    *added = (chain_link){link->op, link->strong_zeros, {first, second}, NONE_HELD, false};
    if (kind_of(link->op) == ARITHMETIC_OP && previous >= MOST_LEAVES)
        added->held = first == previous ? 0 : second == previous ? 1 : NONE_HELD;
    if (!link->operands[1] && added->held == 0) added->operands[1] = 0; /* any will do */
    for (int i = 0; i < 1 + !!link->operands[1]; i++)
        if (operands[i] >= MOST_LEAVES && i != added->held)
            own->chain.links[operands[i] - MOST_LEAVES].is_stored = true;
    own->chain.ends_layer = isobit_find_layer_parts(&own->chain);
    own->has_batch_norm |=
        link->whole.op == ISOBIT_OP_BATCH_NORM && isobit_find_group(it, value).formula;
}

/* The transpose of a product is that of the transposes, in the other order. */
static node transposed_product(const node *product, const node *transpose) {
    node own = *product;
    own.shape = transpose->shape;
    for (int i = 0; i < 2; i++)
        own.operands[i] = product->operands[!i], own.transposed[i] = !product->transposed[!i];
    return own;
}

static fusion *new_fusion(const election *plan, int64_t head) {
    const node **nodes = plan->program->nodes;
    fusion *own = malloc(sizeof *own);
    if (!own) return NULL;
    *own = (fusion){.head = head, .group = head ? group_at(plan, head) : (group){0}};
    int64_t product = own->group.formula || !head ? own->group.product : product_at(plan, head);
    if (head) own->head_work = isobit_node_work(plan->program, product ? product : head);
    if (head && !own->group.formula)
        own->product =
            product == head ? *nodes[head] : transposed_product(nodes[product], nodes[head]);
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
    if (found->gradient || outputs < FEWEST_TILE_OUTPUTS) return (weight_matrices){0};
    return (weight_matrices){found->weights, call->groups, isobit_window_terms(call), outputs,
                             true};
}

static void describe_step(const program *it, plan_step *own) {
    const fusion *all = own->fusion;
    const group *found = &all->group;
    own->read_count = 0;
    own->work = (double)it->nodes[own->value]->count * 8 * all->chain.link_count +
                (all->head ? all->head_work : 256);
    own->is_elementwise = !all->head;
    for (int i = 0; i < all->chain.leaf_count; i++)
        own->reads[own->read_count++] = all->chain.leaves[i].value;
    if (found->training) {
        for (int i = 0; i < 3; i++) own->reads[own->read_count++] = found->arguments[i];
        for (int i = 3; i < 5; i++) own->writes[own->write_count++] = found->arguments[i];
    } else if (found->formula) {
        const int64_t operands[] = {found->x, found->weights, found->gradient};
        for (int i = 0; i < ISOBIT_COUNT(operands); i++)
            if (operands[i]) own->reads[own->read_count++] = operands[i];
        own->weights = window_weights(found);
    } else if (all->head) {
        for (int i = 0; i < 2; i++) own->reads[own->read_count++] = all->product.operands[i];
        own->weights = isobit_product_weights(it, &all->product);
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
