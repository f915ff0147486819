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

/* `unfold` may be a fold too. */
static group window_group(const program *it, isobit_formula formula, int64_t unfold, int64_t shared,
                          int64_t outputs, int64_t groups) {
    const node *own = it->nodes[unfold];
    const int64_t *image =
        (own->op == ISOBIT_OP_FOLD ? own : it->nodes[own->operands[0]])->shape.sizes;
    group found = {.formula = formula, .first = unfold, .x = own->operands[0], .shared = shared};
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

/* The groups of windows that are shaped as images x terms x places, with or without an axis of
 * groups after the first; or 0. */
static int64_t count_groups(const shape *windows, const shape *unfolded, const shape *image) {
    int64_t groups = windows->rank == 4 ? windows->sizes[1] : 1;
    bool fits = (windows->rank == 3 || windows->rank == 4) && product_of(unfolded, 0, 3) &&
                windows->sizes[0] == unfolded->sizes[0] &&
                windows->sizes[windows->rank - 1] == unfolded->sizes[2];
    return fits && image->sizes[1] % groups == 0 ? groups : 0;
}

/* The same for a value that reshapes an unfold with zeros for padding. */
static int64_t groups_of_unfolded(const program *it, int64_t value, int64_t unfold) {
    const node *source = it->nodes[unfold];
    if (!unfold || source->number != 0 || signbit(source->number)) return 0;
    return count_groups(&it->nodes[value]->shape, &source->shape,
                        &it->nodes[source->operands[0]]->shape);
}

/* Whether these are outputs x terms, or that for each group, to go with such windows. */
static bool suit_as_weights(const shape *weights, const shape *windows) {
    return weights->rank == windows->rank - 1 &&
           (weights->rank == 2 || weights->sizes[0] == windows->sizes[1]);
}

static bool has_batch_of(const shape *it, const shape *windows) {
    return it->rank == windows->rank && it->sizes[0] == windows->sizes[0] &&
           (it->rank == 3 || it->sizes[1] == windows->sizes[1]);
}

static bool is_product(const node *own, bool first_transposed, bool second_transposed,
                       bool strong_zeros) {
    return own->op == ISOBIT_OP_MATMUL && own->count && own->transposed[0] == first_transposed &&
           own->transposed[1] == second_transposed && own->strong_zeros == strong_zeros;
}

/* Weights times windows. */
static group find_product(const program *it, int64_t value) {
    const node *own = it->nodes[value];
    if (!is_product(own, false, false, false)) return (group){0};
    int64_t shared = 0, unfold = find_unfold(it, own->operands[1], &shared);
    int64_t groups = groups_of_unfolded(it, own->operands[1], unfold);
    const shape *a = &it->nodes[own->operands[0]]->shape;
    if (!groups || !suit_as_weights(a, &it->nodes[own->operands[1]]->shape)) return (group){0};
    group found = window_group(it, ISOBIT_FORMULA_WINDOW_PRODUCT, unfold, shared,
                               product_of(a, 0, a->rank - 1), groups);
    found.weights = own->operands[0], found.product = value;
    return found;
}

/* What a node's first operand reshapes, if nothing else uses any of that; or 0. */
static int64_t own_operand(const program *it, int64_t value) {
    do value = it->nodes[value]->operands[0];
    while (it->uses[value] == 1 && it->nodes[value]->op == ISOBIT_OP_RESHAPE);
    return it->uses[value] == 1 ? value : 0;
}

/* A gradient times the transposed windows, summed over the images if there are several. */
static group find_weight_gradient(const program *it, int64_t value) {
    const node *last = it->nodes[value];
    const bool sums = last->op == ISOBIT_OP_SUM;
    const int64_t product = sums ? last->operands[0] : value;
    const node *own = it->nodes[product];
    if (!is_product(own, false, true, true) || sums != (own->shape.sizes[0] > 1) ||
        (sums && (it->uses[product] > 1 || last->axes.first != 0 || last->axes.end != 1)))
        return (group){0};
    int64_t shared = 0, unfold = find_unfold(it, own->operands[1], &shared);
    int64_t groups = groups_of_unfolded(it, own->operands[1], unfold);
    const shape *y = &it->nodes[own->operands[0]]->shape;
    if (!groups || !has_batch_of(y, &it->nodes[own->operands[1]]->shape)) return (group){0};
    group found = window_group(it, ISOBIT_FORMULA_WINDOW_GRADIENT, unfold, shared,
                               product_of(y, 1, y->rank - 1), groups);
    found.gradient = own->operands[0], found.product = product;
    return found;
}

/* The transposed weights times a gradient, folded. */
static group find_x_gradient(const program *it, int64_t value) {
    const node *fold = it->nodes[value];
    const int64_t product = own_operand(it, value);
    const node *own = it->nodes[product];
    if (!product || !is_product(own, true, false, true)) return (group){0};
    int64_t groups = count_groups(&own->shape, &it->nodes[fold->operands[0]]->shape, &fold->shape);
    const shape *a = &it->nodes[own->operands[0]]->shape;
    if (!groups || !suit_as_weights(a, &own->shape) ||
        !has_batch_of(&it->nodes[own->operands[1]]->shape, &own->shape))
        return (group){0};
    group found = window_group(it, ISOBIT_FORMULA_WINDOW_GRADIENT, value, 0,
                               product_of(a, 0, a->rank - 1), groups);
    found.x = 0, found.weights = own->operands[0], found.gradient = own->operands[1];
    found.first = found.product = product;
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
    group found = {0};
    if (own->op == ISOBIT_OP_MATMUL) found = find_product(it, value);
    if (own->op == ISOBIT_OP_SUM || own->op == ISOBIT_OP_MAX) found = find_reduction(it, own);
    if (own->whole.op == ISOBIT_OP_BATCH_NORM) found = find_batch_norm(it, value);
    return found.shared ? (group){.shared = found.shared} : found;
}

group isobit_find_convolution(const program *it, int64_t value) {
    group found = it->nodes[value]->op == ISOBIT_OP_FOLD ? find_x_gradient(it, value)
                                                         : find_weight_gradient(it, value);
    return found.formula && isobit_window_is_compact(&found.window) ? found
                                                                    : find_product(it, value);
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
