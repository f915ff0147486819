/* The `record` column of ops.h: the API's operations, in terms of the nodes of record.c. */
#include <math.h>

#include "graph/record.h"

static shape given_shape(const isobit_node_args *args) {
    shape given = {args->rank, {0}};
    memcpy(given.sizes, args->shape, (size_t)given.rank * sizeof *given.sizes);
    return given;
}

/* Counts a negative axis from the end. */
static int64_t axis_at(recorder *r, const isobit_node_args *args, int64_t index, const shape *of) {
    int64_t axis = args->axes[index];
    if (axis >= -of->rank && axis < of->rank) return axis < 0 ? axis + of->rank : axis;
    return REFUSE(r, "the shape %s has no axis %" PRId64, SHAPE_TEXT(of), axis);
}

static int64_t only_axis(recorder *r, const isobit_node_args *args, const shape *of) {
    return args->axis_count == 1 ? axis_at(r, args, 0, of)
                                 : REFUSE(r, "it takes one axis, not %d", args->axis_count);
}

static unsigned axis_set(recorder *r, const isobit_node_args *args, const shape *of,
                         int64_t *in_order) {
    unsigned set = 0;
    for (int64_t i = 0; i < args->axis_count; i++) {
        in_order[i] = axis_at(r, args, i, of);
        if (set >> in_order[i] & 1) (void)REFUSE(r, "axis %" PRId64 " is given twice", in_order[i]);
        set |= 1U << in_order[i];
    }
    return set;
}

static int64_t leaf(recorder *r, const isobit_node_args *args) {
    return isobit_record_leaf(r, args->op, given_shape(args), args->data);
}

static int64_t constant(recorder *r, const isobit_node_args *args) {
    return args->data || args->rank ? leaf(r, args) : isobit_record_number(r, args->number);
}

static int64_t apply(recorder *r, const isobit_node_args *args) {
    return isobit_record_apply(r, args->op, args->operands[0], args->operands[1]);
}

static int64_t broadcast(recorder *r, const isobit_node_args *args) {
    return isobit_record_broadcast(r, args->operands[0], given_shape(args));
}

static int64_t reshape(recorder *r, const isobit_node_args *args) {
    return isobit_record_reshape(r, args->operands[0], given_shape(args));
}

static int64_t range(recorder *r, const isobit_node_args *args) {
    return isobit_record_range(r, args->op, args->operands[0], given_shape(args), args->begin,
                               args->step, args->number);
}

static int64_t unfold(recorder *r, const isobit_node_args *args) {
    return isobit_record_unfold(r, args->operands[0], args->window, args->number, NULL);
}

static int64_t fold(recorder *r, const isobit_node_args *args) {
    return isobit_record_fold(r, args->operands[0], args->window, given_shape(args));
}

static int64_t gather(recorder *r, const isobit_node_args *args) {
    int64_t x = args->operands[0];
    return isobit_record_gather(r, x, args->operands[1], only_axis(r, args, SHAPE_OF(r, x)));
}

static int64_t scatter(recorder *r, const isobit_node_args *args) {
    shape to = given_shape(args);
    return isobit_record_scatter(r, args->operands[0], args->operands[1], only_axis(r, args, &to),
                                 to);
}

static int64_t permute(recorder *r, const isobit_node_args *args) {
    int64_t x = args->operands[0];
    int64_t order[MAX_RANK] = {0};
    axis_set(r, args, SHAPE_OF(r, x), order);
    if (args->axis_count != SHAPE_OF(r, x)->rank)
        return REFUSE(r, "%d axes cannot order the shape %s", args->axis_count,
                      SHAPE_TEXT(SHAPE_OF(r, x)));
    return isobit_record_permute(r, x, order);
}

static int64_t without_axes(recorder *r, int64_t x, unsigned axes) {
    shape to = {0};
    for (int64_t axis = 0; axis < SHAPE_OF(r, x)->rank; axis++)
        if (!(axes >> axis & 1)) to.sizes[to.rank++] = SHAPE_OF(r, x)->sizes[axis];
    return isobit_record_reshape(r, x, to);
}

static int64_t reduce(recorder *r, const isobit_node_args *args) {
    int64_t x = args->operands[0];
    unsigned axes = axis_set(r, args, SHAPE_OF(r, x), (int64_t[MAX_RANK]){0});
    int64_t kept = axes ? isobit_record_reductions(r, args->op, x, axes)
                        : isobit_record_reduction(r, args->op, x, 0, 0);
    return args->keep_axes ? kept : without_axes(r, kept, axes);
}

static int64_t normalize(recorder *r, const isobit_node_args *args) {
    int64_t x = args->operands[0], axis = only_axis(r, args, SHAPE_OF(r, x));
    return isobit_record_reduction(r, args->op, x, axis, axis + 1);
}

/* Taking off the maximum first keeps large inputs accurate. It changes no derivative. */
static int64_t log_softmax(recorder *r, const isobit_node_args *args) {
    int64_t x = args->operands[0], axis = only_axis(r, args, SHAPE_OF(r, x));
    int64_t peak = isobit_record_reduction(r, ISOBIT_OP_MAX, x, axis, axis + 1);
    int64_t shifted = APPLY(SUBTRACT, x, APPLY(STOP_GRADIENT, peak, 0));
    return APPLY(SUBTRACT, shifted,
                 isobit_record_reduction(r, ISOBIT_OP_LOGSUMEXP, shifted, axis, axis + 1));
}

static int64_t matmul(recorder *r, const isobit_node_args *args) {
    int64_t a = args->operands[0], b = args->operands[1];
    const shape *left = SHAPE_OF(r, a), *right = SHAPE_OF(r, b);
    if (left->rank == 0 || right->rank == 0)
        return REFUSE(r, "a scalar has no axis to multiply along");
    if (left->sizes[left->rank - 1] != right->sizes[isobit_max(right->rank - 2, 0)])
        return REFUSE(r, "the shapes %s and %s differ in their inner size", SHAPE_TEXT(left),
                      SHAPE_TEXT(right));
    if (left->rank == 1) a = isobit_record_reshape(r, a, SHAPE(1, left->sizes[0]));
    if (right->rank == 1) b = isobit_record_reshape(r, b, SHAPE(right->sizes[0], 1));
    int64_t product = isobit_record_matmul(r, a, false, b, false);
    unsigned added = (left->rank == 1) | (right->rank == 1) << 1;
    return product ? without_axes(r, product, added << (SHAPE_OF(r, product)->rank - 2)) : 0;
}

/* A vector with an element for each channel of x, shaped to broadcast against it. */
static int64_t per_channel(recorder *r, const char *name, int64_t vector, int64_t x) {
    shape to = SHAPE(SHAPE_OF(r, x)->sizes[1]);
    if (!same_shape(SHAPE_OF(r, vector), &to))
        return REFUSE(r, "the %s needs the shape %s, not %s", name, SHAPE_TEXT(&to),
                      SHAPE_TEXT(SHAPE_OF(r, vector)));
    while (to.rank < SHAPE_OF(r, x)->rank - 1) to.sizes[to.rank++] = 1;
    return isobit_record_reshape(r, vector, to);
}

static int64_t convolution(recorder *r, const isobit_node_args *args) {
    int64_t x = args->operands[0], weights = args->operands[1], bias = args->operands[2];
    const shape *image = SHAPE_OF(r, x), *filter = SHAPE_OF(r, weights);
    int64_t groups = args->groups ? args->groups : 1, outputs = filter->sizes[0], places[2];
    if (image->rank != 4 || filter->rank != 4 || groups < 0 || outputs % groups ||
        image->sizes[1] % groups || image->sizes[1] / groups != filter->sizes[1])
        return REFUSE(
            r, "images of the shape %s do not suit weights of the shape %s in %" PRId64 " groups",
            SHAPE_TEXT(image), SHAPE_TEXT(filter), groups);
    isobit_window window = args->window;
    window.size[0] = filter->sizes[2], window.size[1] = filter->sizes[3];
    int64_t unfolded = isobit_record_unfold(r, x, window, 0, places),
            terms = product_of(filter, 1, 4);
    if (r->status) return 0;
    if (groups > 1)
        unfolded = isobit_record_reshape(
            r, unfolded, SHAPE(image->sizes[0], groups, terms, places[0] * places[1]));
    int64_t matrix = isobit_record_reshape(
        r, weights, groups > 1 ? SHAPE(groups, outputs / groups, terms) : SHAPE(outputs, terms));
    int64_t product = isobit_record_matmul(r, matrix, false, unfolded, false);
    int64_t y =
        isobit_record_reshape(r, product, SHAPE(image->sizes[0], outputs, places[0], places[1]));
    return bias ? APPLY(ADD, y, per_channel(r, "bias", bias, y)) : y;
}

static int64_t pool(recorder *r, const isobit_node_args *args) {
    int64_t x = args->operands[0];
    if (args->pooling < ISOBIT_POOLING_MAX || args->pooling > ISOBIT_POOLING_SUM)
        return REFUSE(r, "pooling %d is unknown", (int)args->pooling);
    bool is_max = args->pooling == ISOBIT_POOLING_MAX;
    int64_t places[2],
        unfolded = isobit_record_unfold(r, x, args->window, is_max ? -INFINITY : 0, places);
    if (r->status) return 0;
    const int64_t *sizes = SHAPE_OF(r, x)->sizes,
                  taps = args->window.size[0] * args->window.size[1];
    int64_t windows =
        isobit_record_reshape(r, unfolded, SHAPE(sizes[0], sizes[1], taps, places[0] * places[1]));
    int64_t reduced =
        isobit_record_reduction(r, is_max ? ISOBIT_OP_MAX : ISOBIT_OP_SUM, windows, 2, 3);
    int64_t y = isobit_record_reshape(r, reduced, SHAPE(sizes[0], sizes[1], places[0], places[1]));
    return args->pooling == ISOBIT_POOLING_MEAN
               ? APPLY(DIVIDE, y, isobit_record_number(r, (double)taps))
               : y;
}

/* These follow the definition in window/reference.c, step by step. */
static int64_t channel_means(recorder *r, int64_t x) {
    const shape *of = SHAPE_OF(r, x);
    int64_t sums = isobit_record_reductions(r, ISOBIT_OP_SUM, x, ((1U << of->rank) - 1) & ~2U);
    sums = isobit_record_reshape(r, sums, SHAPE(of->sizes[1]));
    return APPLY(DIVIDE, sums,
                 isobit_record_number(r, (double)(of->sizes[0] * product_of(of, 2, of->rank))));
}

static bool has_channels(recorder *r, int64_t x) {
    return SHAPE_OF(r, x)->rank >= 2 ||
           REFUSE(r, "a batch needs an axis of channels, not the shape %s",
                  SHAPE_TEXT(SHAPE_OF(r, x)));
}

/* Notes on its last node what the operation was, for groups.c. */
static int64_t as_whole(recorder *r, const isobit_node_args *args, int64_t value) {
    if (r->status) return 0;
    node *last = r->graph->nodes[value];
    last->whole.op = args->op, last->whole.first = r->first, last->whole.number = args->number;
    memcpy(last->whole.arguments, args->operands, sizeof args->operands);
    return value;
}

static int64_t batch_mean(recorder *r, const isobit_node_args *args) {
    int64_t x = args->operands[0];
    return has_channels(r, x) ? as_whole(r, args, channel_means(r, x)) : 0;
}

static int64_t batch_variance(recorder *r, const isobit_node_args *args) {
    int64_t x = args->operands[0];
    if (!has_channels(r, x)) return 0;
    int64_t centred = APPLY(SUBTRACT, x, per_channel(r, "mean", args->operands[1], x));
    return as_whole(r, args, channel_means(r, APPLY(MULTIPLY, centred, centred)));
}

static int64_t batch_norm(recorder *r, const isobit_node_args *args) {
    static const char *const names[] = {"scale", "bias", "mean", "variance"};
    int64_t x = args->operands[0], shaped[4];
    if (!has_channels(r, x)) return 0;
    for (int i = 0; i < 4; i++) shaped[i] = per_channel(r, names[i], args->operands[1 + i], x);
    int64_t spread = APPLY(SQRT, APPLY(ADD, shaped[3], isobit_record_number(r, args->number)), 0);
    int64_t factor = APPLY(DIVIDE, shaped[0], spread);
    return as_whole(r, args,
                    APPLY(ADD, APPLY(MULTIPLY, APPLY(SUBTRACT, x, shaped[2]), factor), shaped[1]));
}

#define RECORD_ENTRY(MEMBER, name, operands, traits, record, ...) [ISOBIT_OP_##MEMBER] = (record),

int64_t isobit_record_operation(recorder *r, const isobit_node_args *args) {
    static int64_t (*const functions[])(recorder *,
                                        const isobit_node_args *) = {ALL_OPS(RECORD_ENTRY)};
    return functions[args->op](r, args);
}
