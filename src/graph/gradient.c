/* Reverse-mode differentiation. It records ordinary nodes, so a gradient can be planned, emitted
 * and differentiated like any value. Here and in the rows of ops.h, no two arguments of a call
 * record, since C leaves the order of arguments open, and the order of nodes is the order of sums.
 */
#include <stdlib.h>

#include "graph/record.h"

#define NUMBER(x) isobit_record_number(r, x)
#define TWO_OVER_ROOT_PI 0x1.20dd750429b6dp+0

/* Whatever carries a gradient has strong zeros: where the gradient or the derivative that it meets
 * is zero, the output does not depend on the element, however large or undefined the other is. */
static int64_t with_strong_zeros(recorder *r, int64_t product) {
    if (product) r->graph->nodes[product]->strong_zeros = true;
    return product;
}

#define TIMES(a, b) with_strong_zeros(r, APPLY(MULTIPLY, a, b))
#define OVER(a, b) with_strong_zeros(r, APPLY(DIVIDE, a, b))
#define NEGATED(x) APPLY(NEGATE, x, 0)
/* Over the axes of the node `own`. */
#define REDUCED(OP, x) isobit_record_reduction(r, ISOBIT_OP_##OP, x, own->axes.first, own->axes.end)

/* Gradients also pass through a permutation that a product looks past. */
static int64_t operand_of(const node *it, int which) {
    return it->op == ISOBIT_OP_MATMUL ? it->given[which] : it->operands[which];
}

/* Sums a gradient over the axes along which `x` was broadcast. */
static int64_t unbroadcast(recorder *r, int64_t gradient, int64_t x) {
    const shape *from = SHAPE_OF(r, gradient);
    unsigned axes = 0;
    for (int64_t axis = 0; axis < from->rank; axis++)
        axes |= (unsigned)(aligned_size(SHAPE_OF(r, x), from->rank, axis) != from->sizes[axis])
                << axis;
    return isobit_record_reshape(r, isobit_record_reductions(r, ISOBIT_OP_SUM, gradient, axes),
                                 *SHAPE_OF(r, x));
}

/* Adding 1 where x is 0 keeps a zero factor from meeting an infinite one. */
static int64_t one_for_zero(recorder *r, int64_t x, int64_t tested) {
    return APPLY(ADD, x, APPLY(EQUAL, tested, NUMBER(0)));
}

static int64_t one_minus(recorder *r, int64_t x) { return APPLY(SUBTRACT, NUMBER(1), x); }

static int64_t erf_slope(recorder *r, int64_t x) {
    int64_t bell = APPLY(EXP, NEGATED(APPLY(MULTIPLY, x, x)), 0);
    return APPLY(MULTIPLY, bell, NUMBER(TWO_OVER_ROOT_PI));
}

static int64_t base_slope(recorder *r, int64_t base, int64_t exponent) {
    int64_t lowered = one_for_zero(r, APPLY(SUBTRACT, exponent, NUMBER(1)), exponent);
    return APPLY(MULTIPLY, exponent, APPLY(POW, base, lowered));
}

static int64_t exponent_slope(recorder *r, int64_t base, int64_t power) {
    return TIMES(power, APPLY(LOG, one_for_zero(r, base, base), 0));
}

static int64_t as_matrix(recorder *r, int64_t x) {
    const shape *of = SHAPE_OF(r, x);
    return r->status ? 0
                     : isobit_record_reshape(
                           r, x, SHAPE(product_of(of, 0, of->rank - 1), of->sizes[of->rank - 1]));
}

static int64_t product_for(recorder *r, const node *it, int64_t g, bool second) {
    int64_t a = it->given[0], b = it->given[1];
    bool ta = it->transposed[0] != (a != it->operands[0]),
         tb = it->transposed[1] != (b != it->operands[1]);
    if (!second)
        return ta ? isobit_record_matmul(r, b, tb, g, true)
                  : isobit_record_matmul(r, g, false, b, !tb);
    if (SHAPE_OF(r, b)->rank == 2 &&
        !ta) { /* one long sum, with no product for each of the batch */
        a = as_matrix(r, a);
        g = as_matrix(r, g);
    }
    return tb ? isobit_record_matmul(r, g, true, a, ta) : isobit_record_matmul(r, a, !ta, g, false);
}

static int64_t matmul_rule(recorder *r, const node *own, int64_t g, bool second) {
    return with_strong_zeros(r, product_for(r, own, g, second));
}

/* Elements that tie for a maximum share its gradient. None equals a NaN, and then 0 / 0 ties pass
 * that NaN on. */
static int64_t max_rule(recorder *r, int64_t y, int64_t g) {
    const node *own = isobit_node(r, y);
    int64_t wins = APPLY(EQUAL, own->operands[0], y);
    int64_t ties = REDUCED(SUM, wins);
    int64_t share = OVER(g, ties);
    return TIMES(APPLY(MULTIPLY, wins, APPLY(DIVIDE, ties, ties)), share);
}

static int64_t permute_rule(recorder *r, const node *own, int64_t g) {
    int64_t inverse[MAX_RANK] = {0};
    for (int64_t axis = 0; axis < own->shape.rank; axis++) inverse[own->order[axis]] = axis;
    return isobit_record_permute(r, g, inverse);
}

/* A slice and a pad each take the other's gradient back. */
static int64_t range_rule(recorder *r, isobit_op reverse, const node *own, int64_t g) {
    return isobit_record_range(r, reverse, g, *SHAPE_OF(r, own->operands[0]), own->range.begin,
                               own->range.step, 0);
}

#define RULE_CASE(MEMBER, name, operands, traits, record, gradient, ...)                           \
    case ISOBIT_OP_##MEMBER: return gradient;

/* The part of an operand's gradient that comes through node y, before any broadcasting is undone.
 */
static int64_t rule(recorder *r, int64_t y, int64_t g, bool second) {
    const node *own = isobit_node(r, y);
    const int64_t a = own->operands[0], b = own->operands[1];
    switch (own->op) {
        COMPUTED_OPS(RULE_CASE)
    default: return 0;
    }
}

typedef struct adjoint {
    int64_t gradient; /* so far; 0 for none */
    bool varies;      /* with the values that were asked for */
} adjoint;

/* Later uses of a value add to its gradient first. */
static void sweep(recorder *r, adjoint *all, int64_t output) {
    for (int64_t value = 1; value <= output; value++) {
        const node *it = isobit_node(r, value);
        all[value].varies |= !has_trait(it->op, OP_FLAT) &&
                             (all[operand_of(it, 0)].varies || all[operand_of(it, 1)].varies);
    }
    for (int64_t value = output; value > 0 && !r->status; value--) {
        const node *it = isobit_node(r, value);
        for (int which = 0; which < 2 && all[value].gradient && !has_trait(it->op, OP_FLAT);
             which++) {
            adjoint *operand = &all[operand_of(it, which)];
            if (!operand->varies) continue;
            int64_t part =
                unbroadcast(r, rule(r, value, all[value].gradient, which), operand_of(it, which));
            operand->gradient = operand->gradient ? APPLY(ADD, operand->gradient, part) : part;
        }
    }
}

static void differentiate(recorder *r, adjoint *all, int64_t output, int64_t seed,
                          const int64_t *values, int64_t count) {
    for (int64_t i = 0; i < count && isobit_check_value(r, values[i], false); i++)
        all[values[i]].varies = true;
    if (!isobit_check_value(r, output, false) || (seed && !isobit_check_value(r, seed, false)))
        return;
    const shape *of = SHAPE_OF(r, output);
    if (!seed && isobit_node(r, output)->count != 1)
        (void)REFUSE(r, "the output has the shape %s: sum it, or give a seed", SHAPE_TEXT(of));
    all[output].gradient = isobit_record_broadcast(r, seed ? seed : NUMBER(1), *of);
    sweep(r, all, output);
    for (int64_t i = 0; i < count && !r->status; i++)
        if (!all[values[i]].gradient)
            all[values[i]].gradient =
                isobit_record_broadcast(r, NUMBER(0), *SHAPE_OF(r, values[i]));
}

isobit_status isobit_graph_gradients(isobit_graph *graph, int64_t output, int64_t seed,
                                     const int64_t *values, int64_t count, int64_t *gradients) {
    if (!graph || count < 0 || (count && (!values || !gradients)))
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "a pointer is null, or count is negative");
    recorder r = isobit_start_recording(graph);
    adjoint *all = calloc((size_t)graph->count, sizeof *all);
    if (!all) r.status = ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for the gradients");
    if (all) differentiate(&r, all, output, seed, values, count);
    for (int64_t i = 0; all && !r.status && i < count; i++) gradients[i] = all[values[i]].gradient;
    free(all);
    return isobit_end_recording(&r);
}
