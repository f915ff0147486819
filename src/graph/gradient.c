/* Reverse-mode differentiation. It records ordinary nodes, so a gradient can be planned, emitted
 * and differentiated like any value. Each call that records is a statement or an only argument,
 * since C leaves the order of arguments open, and the order of nodes is the order of sums. */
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

static int64_t binary_rule(recorder *r, const node *it, int64_t y, int64_t g, int which) {
    int64_t own = it->operands[which], other = it->operands[!which];
    switch (it->op) {
    case ISOBIT_OP_ADD: return g;
    case ISOBIT_OP_SUBTRACT: return which ? APPLY(NEGATE, unbroadcast(r, g, own), 0) : g;
    case ISOBIT_OP_MULTIPLY: return TIMES(g, other);
    case ISOBIT_OP_DIVIDE: return which ? APPLY(NEGATE, TIMES(OVER(g, own), y), 0) : OVER(g, other);
    case ISOBIT_OP_MAXIMUM: return TIMES(g, APPLY(STEP, own, other));
    default: break;
    }
    if (which) return TIMES(g, TIMES(y, APPLY(LOG, one_for_zero(r, other, other), 0)));
    int64_t lowered = one_for_zero(r, APPLY(SUBTRACT, other, NUMBER(1)), other);
    return TIMES(g, APPLY(MULTIPLY, other, APPLY(POW, own, lowered)));
}

static int64_t unary_rule(recorder *r, isobit_op op, int64_t x, int64_t y, int64_t g) {
    switch (op) {
    case ISOBIT_OP_NEGATE: return APPLY(NEGATE, g, 0);
    case ISOBIT_OP_EXP: return TIMES(g, y);
    case ISOBIT_OP_LOG: return OVER(g, x);
    case ISOBIT_OP_LOG1P: return OVER(g, APPLY(ADD, x, NUMBER(1)));
    case ISOBIT_OP_EXPM1: return TIMES(g, APPLY(EXP, x, 0));
    case ISOBIT_OP_SQRT: return OVER(g, APPLY(ADD, y, y));
    case ISOBIT_OP_SIN: return TIMES(g, APPLY(COS, x, 0));
    case ISOBIT_OP_COS: return APPLY(NEGATE, TIMES(g, APPLY(SIN, x, 0)), 0);
    case ISOBIT_OP_TANH: {
        int64_t square = APPLY(MULTIPLY, y, y);
        return TIMES(g, APPLY(SUBTRACT, NUMBER(1), square));
    }
    case ISOBIT_OP_ERF: {
        int64_t bell = APPLY(EXP, APPLY(NEGATE, APPLY(MULTIPLY, x, x), 0), 0);
        return TIMES(g, APPLY(MULTIPLY, bell, NUMBER(TWO_OVER_ROOT_PI)));
    }
    default: return g; /* a broadcast */
    }
}

static int64_t as_matrix(recorder *r, int64_t x) {
    const shape *of = SHAPE_OF(r, x);
    return r->status ? 0
                     : isobit_record_reshape(
                           r, x, SHAPE(product_of(of, 0, of->rank - 1), of->sizes[of->rank - 1]));
}

static int64_t matmul_rule(recorder *r, const node *it, int64_t g, int which) {
    int64_t a = it->given[0], b = it->given[1];
    bool ta = it->transposed[0] != (a != it->operands[0]),
         tb = it->transposed[1] != (b != it->operands[1]);
    if (!which)
        return ta ? isobit_record_matmul(r, b, tb, g, true)
                  : isobit_record_matmul(r, g, false, b, !tb);
    if (SHAPE_OF(r, b)->rank == 2 &&
        !ta) { /* one long sum, with no product for each of the batch */
        a = as_matrix(r, a);
        g = as_matrix(r, g);
    }
    return tb ? isobit_record_matmul(r, g, true, a, ta) : isobit_record_matmul(r, a, !ta, g, false);
}

/* Elements that tie for a maximum share its gradient. None equals a NaN, and then 0 / 0 ties pass
 * that NaN on. */
static int64_t max_rule(recorder *r, const node *it, int64_t y, int64_t g) {
    int64_t wins = APPLY(EQUAL, it->operands[0], y);
    int64_t ties = isobit_record_reduction(r, ISOBIT_OP_SUM, wins, it->axes.first, it->axes.end);
    int64_t share = OVER(g, ties);
    return TIMES(APPLY(MULTIPLY, wins, APPLY(DIVIDE, ties, ties)), share);
}

static int64_t reduction_rule(recorder *r, const node *it, int64_t y, int64_t g) {
    int64_t x = it->operands[0], first = it->axes.first, end = it->axes.end;
    if (it->op == ISOBIT_OP_SUM) return isobit_record_broadcast(r, g, *SHAPE_OF(r, x));
    if (it->op == ISOBIT_OP_MAX) return max_rule(r, it, y, g);
    if (it->op == ISOBIT_OP_LOGSUMEXP)
        return TIMES(g, isobit_record_reduction(r, ISOBIT_OP_SOFTMAX, x, first, end));
    int64_t sum = isobit_record_reduction(r, ISOBIT_OP_SUM, TIMES(g, y), first, end);
    return TIMES(y, APPLY(SUBTRACT, g, sum));
}

/* The part of operand `which`'s gradient that comes through node y, whose own is g. */
static int64_t rule(recorder *r, int64_t y, int64_t g, int which) {
    const node *it = isobit_node(r, y);
    int64_t x = operand_of(it, which), inverse[MAX_RANK] = {0};
    shape from = *SHAPE_OF(r, x);
    if (is_binary(it->op)) return unbroadcast(r, binary_rule(r, it, y, g, which), x);
    if (is_elementwise(it->op)) return unbroadcast(r, unary_rule(r, it->op, x, y, g), x);
    if (is_reduction(it->op)) return reduction_rule(r, it, y, g);
    switch (it->op) {
    case ISOBIT_OP_MATMUL:
        return unbroadcast(r, with_strong_zeros(r, matmul_rule(r, it, g, which)), x);
    case ISOBIT_OP_PERMUTE:
        for (int64_t axis = 0; axis < from.rank; axis++) inverse[it->order[axis]] = axis;
        return isobit_record_permute(r, g, inverse);
    case ISOBIT_OP_SLICE:
        return isobit_record_range(r, ISOBIT_OP_PAD, g, from, it->range.begin, it->range.step, 0);
    case ISOBIT_OP_PAD:
        return isobit_record_range(r, ISOBIT_OP_SLICE, g, from, it->range.begin, it->range.step, 0);
    case ISOBIT_OP_UNFOLD: return isobit_record_fold(r, g, it->window, from);
    case ISOBIT_OP_FOLD: return isobit_record_unfold(r, g, it->window, 0, NULL);
    case ISOBIT_OP_GATHER:
        return isobit_record_scatter(r, g, it->operands[1], it->axes.first, from);
    case ISOBIT_OP_SCATTER: return isobit_record_gather(r, g, it->operands[1], it->axes.first);
    default: return isobit_record_reshape(r, g, from);
    }
}

typedef struct adjoint {
    int64_t gradient; /* so far; 0 for none */
    bool varies;      /* with the values that were asked for */
} adjoint;

static bool is_flat(isobit_op op) {
    return op == ISOBIT_OP_EQUAL || op == ISOBIT_OP_STEP || op == ISOBIT_OP_STOP_GRADIENT;
}

/* Later uses of a value add to its gradient first. */
static void sweep(recorder *r, adjoint *all, int64_t output) {
    for (int64_t value = 1; value <= output; value++) {
        const node *it = isobit_node(r, value);
        all[value].varies |=
            !is_flat(it->op) && (all[operand_of(it, 0)].varies || all[operand_of(it, 1)].varies);
    }
    for (int64_t value = output; value > 0 && !r->status; value--) {
        const node *it = isobit_node(r, value);
        for (int which = 0; which < 2 && all[value].gradient && !is_flat(it->op); which++) {
            adjoint *operand = &all[operand_of(it, which)];
            if (!operand->varies) continue;
            int64_t part = rule(r, value, all[value].gradient, which);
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
