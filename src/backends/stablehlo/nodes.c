/* The `translation` column of graph/ops.h. */
#include "backends/stablehlo/nodes.h"

#include <math.h>

/* Each takes a node and its operands. Those of an elementwise node have its shape already. */
typedef tensor translate_fn(module *m, const node *it, const tensor *operands);

/* As in graph/arithmetic.h. */
static tensor with_strong_zeros(module *m, const node *it, tensor a, tensor b, tensor result) {
    tensor zero = isobit_hlo_number(m, 0, it->shape), vanishing = zero;
    if (it->op == ISOBIT_OP_DIVIDE)
        b = isobit_hlo_unary(m, "abs", b), vanishing = isobit_hlo_number(m, INFINITY, it->shape);
    tensor mended = isobit_hlo_choose(m, b, "EQ", vanishing, zero, result);
    mended = isobit_hlo_choose(m, a, "EQ", zero, zero, mended);
    return isobit_hlo_choose(m, result, "NE", result, mended, result);
}

static tensor equal(module *m, const node *it, const tensor *operands) {
    tensor zero = isobit_hlo_number(m, 0, it->shape), one = isobit_hlo_number(m, 1, it->shape);
    return isobit_hlo_choose(m, operands[0], "EQ", operands[1], one, zero);
}

static tensor step(module *m, const node *it, const tensor *operands) {
    tensor zero = isobit_hlo_number(m, 0, it->shape), one = isobit_hlo_number(m, 1, it->shape);
    tensor tie = isobit_hlo_choose(m, operands[0], "EQ", operands[1],
                                   isobit_hlo_number(m, 0.5, it->shape), zero);
    return isobit_hlo_choose(m, operands[0], "GT", operands[1], one, tie);
}

static tensor reshape(module *m, const node *it, const tensor *operands) {
    return isobit_hlo_reshape(m, operands[0], it->shape);
}

static tensor slice(module *m, const node *it, const tensor *operands) {
    return isobit_hlo_slice(m, operands[0], it->shape, it->range.begin, it->range.step);
}

static tensor pad(module *m, const node *it, const tensor *operands) {
    return isobit_hlo_pad(m, operands[0], it->shape, it->range.begin, it->range.step, it->number);
}

static tensor sum(module *m, const node *it, const tensor *operands) {
    return isobit_hlo_reduce(m, "add", operands[0], it->axes.first, it->axes.end);
}

static tensor max(module *m, const node *it, const tensor *operands) {
    return isobit_hlo_reduce(m, "maximum", operands[0], it->axes.first, it->axes.end);
}

/* exp(x - shift), where the shift is the maximum unless that is infinite. */
static tensor shifted_exps(module *m, const node *it, tensor x, tensor *shift) {
    tensor peak = max(m, it, &x);
    tensor infinity = isobit_hlo_number(m, INFINITY, peak.shape),
           zero = isobit_hlo_number(m, 0, peak.shape);
    *shift = isobit_hlo_choose(m, isobit_hlo_unary(m, "abs", peak), "EQ", infinity, zero, peak);
    return isobit_hlo_unary(
        m, "exponential",
        isobit_hlo_binary(m, "subtract", x, isobit_hlo_broadcast(m, *shift, x.shape)));
}

static tensor logsumexp(module *m, const node *it, const tensor *operands) {
    tensor shift, exps = shifted_exps(m, it, operands[0], &shift);
    return isobit_hlo_binary(m, "add", isobit_hlo_unary(m, "log", sum(m, it, &exps)), shift);
}

static tensor softmax(module *m, const node *it, const tensor *operands) {
    tensor shift, exps = shifted_exps(m, it, operands[0], &shift);
    return isobit_hlo_binary(m, "divide", exps,
                             isobit_hlo_broadcast(m, sum(m, it, &exps), it->shape));
}

static const int64_t in_order[] = {0, 1, 2, 3, 4, 5, 6, 7};

static tensor product(module *m, const node *it, tensor a, tensor b) {
    tensor operands[] = {a, b};
    int64_t batch = it->shape.rank - 2;
    for (int i = 0; i < 2; i++) {
        shape to = it->shape;
        memcpy(to.sizes + batch, operands[i].shape.sizes + operands[i].shape.rank - 2,
               2 * sizeof *to.sizes);
        operands[i] = isobit_hlo_broadcast(m, operands[i], to);
    }
    tensor result = isobit_hlo_begin(m, "dot_general", operands, 2, it->shape);
    isobit_write(m->to, "{dot_dimension_numbers = #stablehlo.dot<lhs_batching_dimensions = ");
    isobit_write_list(m->to, in_order, batch);
    isobit_write(m->to, ", rhs_batching_dimensions = ");
    isobit_write_list(m->to, in_order, batch);
    isobit_write(m->to,
                 ", lhs_contracting_dimensions = [%" PRId64
                 "], rhs_contracting_dimensions = [%" PRId64 "]>, " PRECISION_CONFIG "}",
                 batch + !it->transposed[0], batch + it->transposed[1]);
    isobit_hlo_end(m, operands, 2, &result);
    return result;
}

/* An operand of a product with strong zeros, in parts that are all finite. */
typedef struct factor_parts {
    tensor finite;              /* its finite elements, and 0 elsewhere */
    tensor nonzero, nonfinite;  /* 1 or 0 */
    tensor sign, infinite_sign; /* 1 or -1; 0 for a NaN, and in the second for what is finite */
} factor_parts;

static factor_parts parts_of(module *m, tensor x) {
    tensor zero = isobit_hlo_number(m, 0, x.shape), one = isobit_hlo_number(m, 1, x.shape);
    tensor infinity = isobit_hlo_number(m, INFINITY, x.shape), size = isobit_hlo_unary(m, "abs", x);
    factor_parts it;
    it.finite = isobit_hlo_choose(m, size, "LT", infinity, x, zero);
    it.nonzero = isobit_hlo_choose(m, x, "EQ", zero, zero, one);
    it.nonfinite = isobit_hlo_choose(m, size, "LT", infinity, zero, one);
    it.sign = isobit_hlo_choose(m, x, "EQ", x, isobit_hlo_unary(m, "sign", x), zero);
    it.infinite_sign = isobit_hlo_binary(m, "multiply", it.sign, it.nonfinite);
    return it;
}

static tensor sum_of_products(module *m, const node *it, tensor a, tensor b, tensor c, tensor d) {
    tensor first = product(m, it, a, b);
    return isobit_hlo_binary(m, "add", first, product(m, it, c, d));
}

/* Counts the terms that are not finite and have no zero factor. With none, the finite elements give
 * the sum. If all are infinities of one sign, that is the sum; and otherwise it is NaN. */
static tensor product_by_parts(module *m, const node *it, tensor left, tensor right) {
    factor_parts a = parts_of(m, left), b = parts_of(m, right);
    tensor count = sum_of_products(m, it, a.nonfinite, b.nonzero, a.nonzero, b.nonfinite);
    tensor balance = sum_of_products(m, it, a.infinite_sign, b.sign, a.sign, b.infinite_sign);
    tensor zero = isobit_hlo_number(m, 0, it->shape), nan = isobit_hlo_number(m, NAN, it->shape);
    tensor infinite =
        isobit_hlo_binary(m, "multiply", balance, isobit_hlo_number(m, INFINITY, it->shape));
    infinite =
        isobit_hlo_choose(m, isobit_hlo_unary(m, "abs", balance), "EQ", count, infinite, nan);
    return isobit_hlo_choose(m, count, "EQ", zero, product(m, it, a.finite, b.finite), infinite);
}

/* The ordinary product will do unless it has a NaN. */
static tensor strong_product(module *m, const node *it, tensor a, tensor b) {
    tensor ordinary = product(m, it, a, b);
    tensor total =
        isobit_hlo_reshape(m, isobit_hlo_reduce(m, "add", ordinary, 0, it->shape.rank), (shape){0});
    tensor has_nan = isobit_hlo_compare(m, total, "NE", total);
    tensor result = isobit_hlo_begin(m, "if", &has_nan, 1, it->shape);
    isobit_write(m->to, "({\n");
    isobit_hlo_return(m, product_by_parts(m, it, a, b));
    isobit_write(m->to, "    }, {\n");
    isobit_hlo_return(m, ordinary);
    isobit_write(m->to, "    })");
    isobit_hlo_end(m, &has_nan, 1, &result);
    return result;
}

static tensor matmul(module *m, const node *it, const tensor *operands) {
    return (it->strong_zeros ? strong_product : product)(m, it, operands[0], operands[1]);
}

static tensor permute(module *m, const node *it, const tensor *operands) {
    tensor x = operands[0];
    tensor result = isobit_hlo_begin(m, "transpose", &x, 1, it->shape);
    isobit_hlo_array(m, "{permutation", it->order, it->shape.rank);
    isobit_write(m->to, "}");
    isobit_hlo_end(m, &x, 1, &result);
    return result;
}

/* Each tap is a slice of the padded image. Unfolding joins them, and folding adds them in place. */
static tensor fold_or_unfold(module *m, const node *it, const tensor *operands) {
    tensor x = operands[0];
    const isobit_window *window = &it->window;
    bool folds = it->op == ISOBIT_OP_FOLD;
    shape image = folds ? it->shape : x.shape, padded = image, places = image;
    isobit_window_places(window, image.sizes[2], image.sizes[3], &places.sizes[2],
                         &places.sizes[3]);
    for (int axis = 0; axis < 2; axis++) padded.sizes[2 + axis] += 2 * window->padding[axis];
    const int64_t ones[] = {1, 1, 1, 1}, margin[] = {0, 0, window->padding[0], window->padding[1]},
                  strides[] = {1, 1, window->stride[0], window->stride[1]};
    int64_t taps = window->size[0] * window->size[1], count = places.sizes[2] * places.sizes[3];
    shape one_tap = SHAPE(image.sizes[0], image.sizes[1], 1, count),
          all_taps = SHAPE(image.sizes[0], image.sizes[1], taps, count);

    x = folds ? isobit_hlo_reshape(m, x, all_taps)
              : isobit_hlo_pad(m, x, padded, margin, ones, it->number);
    tensor so_far = folds ? isobit_hlo_number(m, 0, padded) : x;
    for (int64_t tap = 0; tap < taps; tap++) {
        const int64_t corner[] = {0, 0, tap / window->size[1] * window->dilation[0],
                                  tap % window->size[1] * window->dilation[1]};
        if (folds) {
            tensor part = isobit_hlo_reshape(
                m, isobit_hlo_slice(m, x, one_tap, (int64_t[]){0, 0, tap, 0}, ones), places);
            so_far = isobit_hlo_binary(m, "add", so_far,
                                       isobit_hlo_pad(m, part, padded, corner, strides, 0));
            continue;
        }
        tensor parts[] = {so_far, isobit_hlo_reshape(
                                      m, isobit_hlo_slice(m, x, places, corner, strides), one_tap)};
        so_far = tap ? isobit_hlo_begin(m, "concatenate", parts, 2,
                                        SHAPE(image.sizes[0], image.sizes[1], tap + 1, count))
                     : parts[1];
        if (tap) isobit_write(m->to, "{dimension = 2 : i64}"), isobit_hlo_end(m, parts, 2, &so_far);
    }
    return folds ? isobit_hlo_slice(m, so_far, image, margin, ones)
                 : isobit_hlo_reshape(m, so_far, it->shape);
}

static tensor gather_or_scatter(module *m, const node *it, const tensor *given) {
    tensor x = given[0], indices = given[1];
    bool gathers = it->op == ISOBIT_OP_GATHER;
    const shape *listed = gathers ? &it->shape : &x.shape;
    int64_t axis = it->axes.first, others[MAX_RANK], count = 0;
    for (int64_t i = 0; i < listed->rank; i++)
        if (i < axis || i >= axis + indices.shape.rank) others[count++] = i;
    tensor operands[] = {gathers ? x : isobit_hlo_number(m, 0, it->shape), indices, x};
    tensor result =
        isobit_hlo_begin(m, gathers ? "gather" : "scatter", operands, gathers ? 2 : 3, it->shape);
    if (!gathers) isobit_hlo_region(m, "add");
    isobit_write(m->to,
                 gathers ? "{dimension_numbers = #stablehlo.gather<offset_dims = "
                         : "{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = ");
    isobit_write_list(m->to, others, count);
    isobit_write(m->to, ", %s = [%" PRId64 "], %s = [%" PRId64 "], index_vector_dim = %" PRId64 ">",
                 gathers ? "collapsed_slice_dims" : "inserted_window_dims", axis,
                 gathers ? "start_index_map" : "scatter_dims_to_operand_dims", axis,
                 indices.shape.rank);
    shape slice = x.shape;
    slice.sizes[axis] = 1;
    if (gathers) isobit_hlo_array(m, ", slice_sizes", slice.sizes, slice.rank);
    isobit_write(m->to, "}");
    isobit_hlo_end(m, operands, gathers ? 2 : 3, &result);
    return result;
}

typedef struct translation {
    const char *name; /* of an elementwise operation that StableHLO has */
    translate_fn *function;
} translation;

#define NAMED(operation)                                                                           \
    { .name = (operation) }
#define BY(own)                                                                                    \
    { .function = (own) }
/* NOLINTNEXTLINE(bugprone-macro-parentheses): it is an initializer */
#define ENTRY(MEMBER, name, operands, traits, record, gradient, how, ...)                          \
    [ISOBIT_OP_##MEMBER] = how,

static const translation translations[] = {COMPUTED_OPS(ENTRY)};

tensor isobit_hlo_node(module *m, const node *it, const tensor *values) {
    if (is_constant(it->op))
        return isobit_hlo_constant(m, is_index(it->op) ? "i64" : m->real, it->shape, it->data,
                                   node_bytes(it, m->precision));
    if (it->count == 0) return isobit_hlo_number(m, 0, it->shape);
    tensor operands[] = {values[it->operands[0]], values[it->operands[1]]};
    for (int i = 0; i < 2 && it->operands[i] && is_elementwise(it->op); i++)
        operands[i] = isobit_hlo_broadcast(m, operands[i], it->shape);
    const translation *how = &translations[it->op];
    if (how->function) return how->function(m, it, operands);
    if (!it->operands[1]) return isobit_hlo_unary(m, how->name, operands[0]);
    tensor result = isobit_hlo_binary(m, how->name, operands[0], operands[1]);
    return it->strong_zeros ? with_strong_zeros(m, it, operands[0], operands[1], result) : result;
}
