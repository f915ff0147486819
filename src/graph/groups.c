#include "graph/groups.h"

#include <math.h>

/* The unfold that `value` reshapes, or 0. Notes a value on the way that has another use. */
static int64_t find_unfold(const program *it, int64_t value, int64_t *shared) {
    for (int depth = 0; depth < 4; depth++, value = it->nodes[value]->operands[0]) {
        if (it->uses[value] > 1) *shared = value;
        if (it->nodes[value]->op == ISOBIT_OP_UNFOLD) return value;
        if (it->nodes[value]->op != ISOBIT_OP_RESHAPE) break;
    }
    return 0;
}

static group window_group(const program *it, isobit_formula formula, int64_t unfold, int64_t shared,
                          int64_t outputs, int64_t groups) {
    if (shared) return (group){.shared = shared};
    const node *own = it->nodes[unfold];
    const int64_t *image = it->nodes[own->operands[0]]->shape.sizes;
    group found = {.formula = formula, .first = unfold, .x = own->operands[0]};
    found.window = (isobit_window_call){.precision = it->precision,
                                        .images = image[0],
                                        .channels = image[1],
                                        .height = image[2],
                                        .width = image[3],
                                        .window = own->window,
                                        .outputs = outputs,
                                        .groups = groups};
    isobit_window_places(&own->window, image[2], image[3], &found.window.rows,
                         &found.window.columns);
    return found;
}

/* Weights of outputs x terms by images x terms x places, or both with an axis of groups. */
static group find_product(const program *it, const node *own) {
    int64_t shared = 0, unfold = find_unfold(it, own->operands[1], &shared);
    if (!unfold || own->transposed[0] || own->transposed[1] || own->strong_zeros) return (group){0};
    const node *source = it->nodes[unfold];
    const shape *a = &it->nodes[own->operands[0]]->shape, *b = &it->nodes[own->operands[1]]->shape;
    int64_t groups = b->rank == 4 ? b->sizes[1] : 1;
    if (source->number != 0 || signbit(source->number) || b->rank < 3 || b->rank > 4 ||
        a->rank != b->rank - 1 || (a->rank == 3 && a->sizes[0] != groups) || !source->count ||
        !own->count || b->sizes[0] != source->shape.sizes[0] ||
        b->sizes[b->rank - 1] != source->shape.sizes[2] ||
        it->nodes[source->operands[0]]->shape.sizes[1] % groups)
        return (group){0};
    group found = window_group(it, ISOBIT_FORMULA_WINDOW_PRODUCT, unfold, shared,
                               product_of(a, 0, a->rank - 1), groups);
    found.weights = own->operands[0];
    return found;
}

/* Over exactly the taps of each channel. */
static group find_reduction(const program *it, const node *own) {
    int64_t shared = 0, unfold = find_unfold(it, own->operands[0], &shared);
    if (!unfold) return (group){0};
    const node *source = it->nodes[unfold];
    const shape *of = &it->nodes[own->operands[0]]->shape;
    bool padded = source->window.padding[0] || source->window.padding[1];
    if ((padded && source->number != (own->op == ISOBIT_OP_MAX ? -INFINITY : 0)) ||
        !source->count ||
        product_of(of, own->axes.first, own->axes.end) !=
            source->window.size[0] * source->window.size[1] ||
        product_of(of, own->axes.end, of->rank) != source->shape.sizes[2])
        return (group){0};
    int64_t channels = it->nodes[source->operands[0]]->shape.sizes[1];
    group found =
        window_group(it, ISOBIT_FORMULA_WINDOW_REDUCE, unfold, shared, channels, channels);
    found.window.pooling = own->op == ISOBIT_OP_MAX ? ISOBIT_POOLING_MAX : ISOBIT_POOLING_SUM;
    return found;
}

/* A node of the operation that ends at `last`, but not that one, which is used outside it; or 0. */
static int64_t shared_inside(const program *it, int64_t last) {
    for (int64_t value = it->nodes[last]->whole.first; value < last; value++) {
        int64_t uses = 0;
        for (int64_t user = value + 1; user <= last; user++)
            for (int i = 0; it->nodes[user] && i < 2; i++)
                uses += it->nodes[user]->operands[i] == value;
        if (uses != it->uses[value]) return value;
    }
    return 0;
}

/* It trains if its mean and variance are those of x, and were recorded just before it. */
static group find_batch_norm(const program *it, int64_t value) {
    const node *own = it->nodes[value];
    group found = {ISOBIT_FORMULA_BATCH_NORM, own->whole.first, own->whole.arguments[0],
                   .shared = shared_inside(it, value)};
    memcpy(found.arguments, own->whole.arguments, sizeof found.arguments);
    int64_t mean = found.arguments[3], variance = found.arguments[4];
    const node *means = it->nodes[mean], *variances = it->nodes[variance];
    if (found.shared || !own->count) return (group){.shared = found.shared};
    found.training =
        means->whole.op == ISOBIT_OP_BATCH_MEAN &&
        variances->whole.op == ISOBIT_OP_BATCH_VARIANCE && means->whole.arguments[0] == found.x &&
        variances->whole.arguments[0] == found.x && variances->whole.arguments[1] == mean &&
        variances->whole.first == mean + 1 && own->whole.first == variance + 1 &&
        isobit_max(found.arguments[1], found.arguments[2]) < means->whole.first &&
        !shared_inside(it, mean) && !shared_inside(it, variance);
    if (found.training) found.first = means->whole.first;
    return found;
}

group isobit_find_group(const program *it, int64_t value) {
    const node *own = it->nodes[value];
    if (own->op == ISOBIT_OP_MATMUL) return find_product(it, own);
    if (own->op == ISOBIT_OP_SUM || own->op == ISOBIT_OP_MAX) return find_reduction(it, own);
    return own->whole.op == ISOBIT_OP_BATCH_NORM ? find_batch_norm(it, value) : (group){0};
}

void isobit_mark_group(const program *it, int64_t value, const group *found, int64_t *member_of) {
    if (found->formula == ISOBIT_FORMULA_BATCH_NORM) {
        for (int64_t member = found->first; member <= value; member++) member_of[member] = value;
        return;
    }
    member_of[value] = value;
    int64_t member = it->nodes[value]->operands[found->formula == ISOBIT_FORMULA_WINDOW_PRODUCT];
    for (; member != found->x; member = it->nodes[member]->operands[0]) member_of[member] = value;
}
