/* The nodes that graphs are made of, and the shapes that they take. */
#include "graph/record.h"

#include <stdlib.h>

#include "numerics/elements.h"
#include "runtime/check.h"
#include "runtime/system.h"
#include "window/window.h"

const node *isobit_node(const recorder *r, int64_t value) {
    static const node scalar = {.count = 1};
    return value ? r->graph->nodes[value] : &scalar;
}

static int64_t out_of_memory(recorder *r) {
    r->status = ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for the node");
    return 0;
}

static int64_t append(recorder *r, node it) {
    if (!r->status)
        r->status = isobit_count_elements("the result", it.shape.sizes, it.shape.rank, &it.count);
    if (r->status) return 0;
    isobit_graph *graph = r->graph;
    if (graph->count >= graph->capacity) {
        node **grown = realloc(graph->nodes, 2 * (size_t)graph->count * sizeof(node *));
        if (!grown) return out_of_memory(r);
        graph->nodes = grown, graph->capacity = 2 * graph->count;
    }
    node *own = malloc(sizeof *own);
    if (!own) return out_of_memory(r);
    *own = it;
    graph->nodes[graph->count] = own;
    return graph->count++;
}

int64_t isobit_record_leaf(recorder *r, isobit_op op, shape of, const void *data) {
    int64_t value = append(r, (node){.op = op, .shape = of});
    if (!value || is_input(op)) return value;
    node *it = r->graph->nodes[value];
    int64_t bytes = node_bytes(it, r->graph->precision);
    if (bytes && !data) return REFUSE(r, "data is a null pointer");
    void *copy = is_constant(op) ? isobit_allocate(bytes) : NULL;
    if (is_constant(op) && !copy) return out_of_memory(r);
    if (copy && bytes) memcpy(copy, data, (size_t)bytes);
    it->data = copy ? copy : data;
    if (copy && !is_index(op) && of.rank == 0) it->number = load_real(r->graph->precision, copy, 0);
    return value;
}

int64_t isobit_record_number(recorder *r, double number) {
    double element = 0; /* room for any real type */
    store_real(r->graph->precision, &element, 0, number);
    return isobit_record_leaf(r, ISOBIT_OP_CONSTANT, (shape){0}, &element);
}

/* Of all but the last `kept` axes of each. */
static bool broadcast_shapes(const shape *a, const shape *b, int64_t kept, shape *both) {
    *both = (shape){isobit_max(a->rank, b->rank), {0}};
    for (int64_t axis = 0; axis < both->rank - kept; axis++) {
        int64_t x = aligned_size(a, both->rank, axis), y = aligned_size(b, both->rank, axis);
        if (x != y && x != 1 && y != 1) return false;
        both->sizes[axis] = x == 1 ? y : x;
    }
    return true;
}

int64_t isobit_record_apply(recorder *r, isobit_op op, int64_t a, int64_t b) {
    node it = {.op = op, .operands = {a, b}};
    if (!broadcast_shapes(SHAPE_OF(r, a), SHAPE_OF(r, b), 0, &it.shape))
        return REFUSE(r, "the shapes %s and %s do not broadcast", SHAPE_TEXT(SHAPE_OF(r, a)),
                      SHAPE_TEXT(SHAPE_OF(r, b)));
    return append(r, it);
}

int64_t isobit_record_broadcast(recorder *r, int64_t x, shape to) {
    shape both;
    if (!broadcast_shapes(SHAPE_OF(r, x), &to, 0, &both) || !same_shape(&both, &to))
        return REFUSE(r, "the shape %s does not broadcast to %s", SHAPE_TEXT(SHAPE_OF(r, x)),
                      SHAPE_TEXT(&to));
    return same_shape(SHAPE_OF(r, x), &to)
               ? x
               : append(r, (node){.op = ISOBIT_OP_BROADCAST, .operands = {x}, .shape = to});
}

int64_t isobit_record_reshape(recorder *r, int64_t x, shape to) {
    if (same_shape(SHAPE_OF(r, x), &to)) return x;
    int64_t value = append(r, (node){.op = ISOBIT_OP_RESHAPE, .operands = {x}, .shape = to});
    if (isobit_node(r, value)->count == isobit_node(r, x)->count) return value;
    return REFUSE(r, "the shape %s cannot become %s", SHAPE_TEXT(SHAPE_OF(r, x)), SHAPE_TEXT(&to));
}

int64_t isobit_record_permute(recorder *r, int64_t x, const int64_t *order) {
    node it = {.op = ISOBIT_OP_PERMUTE, .operands = {x}, .shape = *SHAPE_OF(r, x)};
    for (int64_t axis = 0; axis < it.shape.rank; axis++) {
        it.order[axis] = order[axis];
        it.shape.sizes[axis] = SHAPE_OF(r, x)->sizes[order[axis]];
    }
    return append(r, it);
}

static bool lies_within(int64_t begin, int64_t step, int64_t count, int64_t size) {
    if (count <= 0) return true;
    if (begin < 0 || begin >= size) return false;
    return count == 1 ||
           (step > 0 ? step <= (size - 1 - begin) / (count - 1) : step >= -(begin / (count - 1)));
}

int64_t isobit_record_range(recorder *r, isobit_op op, int64_t x, shape to, const int64_t *begin,
                            const int64_t *step, double fill) {
    const shape *from = SHAPE_OF(r, x), *part = op == ISOBIT_OP_SLICE ? &to : from,
                *whole = op == ISOBIT_OP_SLICE ? from : &to;
    if (from->rank != to.rank)
        return REFUSE(r, "the shapes %s and %s differ in rank", SHAPE_TEXT(from), SHAPE_TEXT(&to));
    node it = {
        .op = op, .operands = {x}, .shape = to, .number = round_real(r->graph->precision, fill)};
    for (int64_t axis = 0; axis < to.rank; axis++) {
        int64_t count = part->sizes[axis];
        it.range.begin[axis] = count ? begin[axis] : 0,
        it.range.step[axis] = step[axis] && count > 1 ? step[axis] : 1;
        if (!lies_within(begin[axis], it.range.step[axis], count, whole->sizes[axis]))
            return REFUSE(r,
                          "along axis %" PRId64 ", %" PRId64 " elements from %" PRId64
                          " in steps of %" PRId64 " do not lie within %s",
                          axis, count, begin[axis], it.range.step[axis], SHAPE_TEXT(whole));
    }
    return append(r, it);
}

/* A product reads a transposed operand in place, so it looks through such a permutation. */
static int64_t untransposed(const recorder *r, int64_t x, bool *transposed) {
    const node *it = isobit_node(r, x);
    if (it->op != ISOBIT_OP_PERMUTE || it->order[it->shape.rank - 1] == it->shape.rank - 1)
        return x;
    for (int64_t axis = 0; axis < it->shape.rank - 2; axis++)
        if (it->order[axis] != axis) return x;
    *transposed = !*transposed;
    return it->operands[0];
}

int64_t isobit_record_matmul(recorder *r, int64_t a, bool a_transposed, int64_t b,
                             bool b_transposed) {
    if (r->status) return 0;
    const shape *left = SHAPE_OF(r, a), *right = SHAPE_OF(r, b);
    node it = {.op = ISOBIT_OP_MATMUL,
               .operands = {a, b},
               .transposed = {a_transposed, b_transposed},
               .given = {a, b}};
    for (int i = 0; i < 2; i++) it.operands[i] = untransposed(r, it.given[i], &it.transposed[i]);
    if (left->sizes[left->rank - 1 - a_transposed] != right->sizes[right->rank - 2 + b_transposed])
        return REFUSE(r, "the shapes %s and %s differ in their inner size", SHAPE_TEXT(left),
                      SHAPE_TEXT(right));
    if (!broadcast_shapes(left, right, 2, &it.shape))
        return REFUSE(r, "the shapes %s and %s do not broadcast", SHAPE_TEXT(left),
                      SHAPE_TEXT(right));
    it.shape.sizes[it.shape.rank - 2] = left->sizes[left->rank - 2 + a_transposed];
    it.shape.sizes[it.shape.rank - 1] = right->sizes[right->rank - 1 - b_transposed];
    return append(r, it);
}

int64_t isobit_record_reduction(recorder *r, isobit_op op, int64_t x, int64_t first, int64_t end) {
    node it = {.op = op, .operands = {x}, .shape = *SHAPE_OF(r, x), .axes = {first, end}};
    bool shrinks = isobit_formula_form(formula_of(op)) == ISOBIT_FORM_REDUCTION;
    for (int64_t axis = first; axis < end && shrinks; axis++) it.shape.sizes[axis] = 1;
    return append(r, it);
}

int64_t isobit_record_reductions(recorder *r, isobit_op op, int64_t x, unsigned axes) {
    for (int64_t end = MAX_RANK; end > 0; end--) {
        int64_t first = end;
        while (first > 0 && axes >> (first - 1) & 1) first--;
        if (first < end) x = isobit_record_reduction(r, op, x, first, end), end = first + 1;
    }
    return x;
}

/* The shape that unfolding `image` gives. */
static shape unfolded_shape(recorder *r, const shape *image, isobit_window *window,
                            int64_t places[2]) {
    places[0] = places[1] = 0;
    if (image->rank != 4)
        (void)REFUSE(r, "images need four axes, not the shape %s", SHAPE_TEXT(image));
    if (!r->status)
        r->status = isobit_check_window(window, image->sizes[2], image->sizes[3], places);
    int64_t factors[] = {image->sizes[1], window->size[0], window->size[1], places[0], places[1]},
            count = 0;
    if (!r->status)
        r->status =
            isobit_count_elements("the unfolded image", factors, ISOBIT_COUNT(factors), &count);
    return r->status ? (shape){0}
                     : SHAPE(image->sizes[0], factors[0] * factors[1] * factors[2],
                             places[0] * places[1]);
}

int64_t isobit_record_unfold(recorder *r, int64_t x, isobit_window window, double fill,
                             int64_t places[2]) {
    shape to = unfolded_shape(r, SHAPE_OF(r, x), &window, places ? places : (int64_t[2]){0});
    return append(r, (node){.op = ISOBIT_OP_UNFOLD,
                            .operands = {x},
                            .shape = to,
                            .window = window,
                            .number = round_real(r->graph->precision, fill)});
}

int64_t isobit_record_fold(recorder *r, int64_t x, isobit_window window, shape to) {
    shape from = unfolded_shape(r, &to, &window, (int64_t[2]){0});
    if (!same_shape(&from, SHAPE_OF(r, x)))
        return REFUSE(r, "folding to %s takes the shape %s, not %s", SHAPE_TEXT(&to),
                      SHAPE_TEXT(&from), SHAPE_TEXT(SHAPE_OF(r, x)));
    return append(r, (node){.op = ISOBIT_OP_FOLD, .operands = {x}, .shape = to, .window = window});
}

static shape gathered_shape(recorder *r, const shape *x, const shape *indices, int64_t axis) {
    shape result = {0};
    if (x->rank - 1 + indices->rank > MAX_RANK)
        (void)REFUSE(r, "the result would have more than %d axes", MAX_RANK);
    for (int64_t i = 0; !r->status && i < x->rank; i++)
        for (int64_t j = 0; j < (i == axis ? indices->rank : 1); j++)
            result.sizes[result.rank++] = i == axis ? indices->sizes[j] : x->sizes[i];
    return result;
}

int64_t isobit_record_gather(recorder *r, int64_t x, int64_t indices, int64_t axis) {
    shape to = gathered_shape(r, SHAPE_OF(r, x), SHAPE_OF(r, indices), axis);
    return append(r, (node){.op = ISOBIT_OP_GATHER,
                            .operands = {x, indices},
                            .shape = to,
                            .axes = {axis, axis + 1}});
}

int64_t isobit_record_scatter(recorder *r, int64_t updates, int64_t indices, int64_t axis,
                              shape to) {
    shape from = gathered_shape(r, &to, SHAPE_OF(r, indices), axis);
    if (!same_shape(&from, SHAPE_OF(r, updates)))
        return REFUSE(r, "the updates need the shape %s, not %s", SHAPE_TEXT(&from),
                      SHAPE_TEXT(SHAPE_OF(r, updates)));
    return append(r, (node){.op = ISOBIT_OP_SCATTER,
                            .operands = {updates, indices},
                            .shape = to,
                            .axes = {axis, axis + 1}});
}
