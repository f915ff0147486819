/* Translates each node, or each group as a whole. Names stay out of the text. */
#include "backends/stablehlo/module.h"

#include <isobit/backends.h>
#include <math.h>
#include <stdlib.h>

#include "backends/stablehlo/ops.h"
#include "graph/groups.h"
#include "runtime/float_mode.h"

#define MOST_TAPS 65536 /* of a window outside a group, since each is a few operations */

#define PRECISION_CONFIG                                                                           \
    "precision_config = [#stablehlo<precision HIGHEST>, #stablehlo<precision HIGHEST>]"

/* NULL where StableHLO has no such operation. */
static const char *name_of(isobit_op op) {
    switch (op) {
    case ISOBIT_OP_ADD: return "add";
    case ISOBIT_OP_SUBTRACT: return "subtract";
    case ISOBIT_OP_MULTIPLY: return "multiply";
    case ISOBIT_OP_DIVIDE: return "divide";
    case ISOBIT_OP_MAXIMUM: return "maximum";
    case ISOBIT_OP_POW: return "power";
    case ISOBIT_OP_NEGATE: return "negate";
    case ISOBIT_OP_EXP: return "exponential";
    case ISOBIT_OP_LOG: return "log";
    case ISOBIT_OP_LOG1P: return "log_plus_one";
    case ISOBIT_OP_EXPM1: return "exponential_minus_one";
    case ISOBIT_OP_SQRT: return "sqrt";
    case ISOBIT_OP_TANH: return "tanh";
    case ISOBIT_OP_SIN: return "sine";
    case ISOBIT_OP_COS: return "cosine";
    case ISOBIT_OP_ERF: return "chlo.erf";
    default: return NULL;
    }
}

/* As in graph/arithmetic.h. */
static tensor strong_arithmetic(module *m, const node *it, tensor a, tensor b) {
    tensor result = isobit_hlo_binary(m, name_of(it->op), a, b);
    tensor zero = isobit_hlo_number(m, 0, it->shape), vanishing = zero;
    if (it->op == ISOBIT_OP_DIVIDE)
        b = isobit_hlo_unary(m, "abs", b), vanishing = isobit_hlo_number(m, INFINITY, it->shape);
    tensor mended = isobit_hlo_choose(m, b, "EQ", vanishing, zero, result);
    mended = isobit_hlo_choose(m, a, "EQ", zero, zero, mended);
    return isobit_hlo_choose(m, result, "NE", result, mended, result);
}

static tensor elementwise(module *m, const node *it, tensor a, tensor b) {
    const char *name = name_of(it->op);
    a = isobit_hlo_broadcast(m, a, it->shape);
    if (it->op == ISOBIT_OP_BROADCAST) return a;
    if (!is_binary(it->op)) return isobit_hlo_unary(m, name, a);
    b = isobit_hlo_broadcast(m, b, it->shape);
    if (it->strong_zeros) return strong_arithmetic(m, it, a, b);
    if (name) return isobit_hlo_binary(m, name, a, b);
    tensor zero = isobit_hlo_number(m, 0, it->shape), one = isobit_hlo_number(m, 1, it->shape);
    if (it->op == ISOBIT_OP_EQUAL) return isobit_hlo_choose(m, a, "EQ", b, one, zero);
    return isobit_hlo_choose(
        m, a, "GT", b, one,
        isobit_hlo_choose(m, a, "EQ", b, isobit_hlo_number(m, 0.5, it->shape), zero));
}

static tensor reduction(module *m, const node *it, tensor x) {
    tensor first = isobit_hlo_reduce(m, it->op == ISOBIT_OP_SUM ? "add" : "maximum", x,
                                     it->axes.first, it->axes.end);
    if (it->op == ISOBIT_OP_SUM || it->op == ISOBIT_OP_MAX) return first;
    tensor infinity = isobit_hlo_number(m, INFINITY, first.shape),
           zero = isobit_hlo_number(m, 0, first.shape);
    tensor shift =
        isobit_hlo_choose(m, isobit_hlo_unary(m, "abs", first), "EQ", infinity, zero, first);
    tensor exps = isobit_hlo_unary(
        m, "exponential",
        isobit_hlo_binary(m, "subtract", x, isobit_hlo_broadcast(m, shift, x.shape)));
    tensor sum = isobit_hlo_reduce(m, "add", exps, it->axes.first, it->axes.end);
    if (it->op == ISOBIT_OP_LOGSUMEXP)
        return isobit_hlo_binary(m, "add", isobit_hlo_unary(m, "log", sum), shift);
    return isobit_hlo_binary(m, "divide", exps, isobit_hlo_broadcast(m, sum, x.shape));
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

static tensor permute(module *m, const node *it, tensor x) {
    tensor result = isobit_hlo_begin(m, "transpose", &x, 1, it->shape);
    isobit_hlo_array(m, "{permutation", it->order, it->shape.rank);
    isobit_write(m->to, "}");
    isobit_hlo_end(m, &x, 1, &result);
    return result;
}

/* Each tap is a slice of the padded image. Unfolding joins them, and folding adds them in place. */
static tensor fold_or_unfold(module *m, const node *it, tensor x) {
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

static tensor gather_or_scatter(module *m, const node *it, tensor x, tensor indices) {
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

static tensor single_node(module *m, const program *all, const node *it, const tensor *values) {
    tensor a = values[it->operands[0]], b = values[it->operands[1]];
    if (is_constant(it->op))
        return isobit_hlo_constant(m, is_index(it->op) ? "i64" : m->real, it->shape, it->data,
                                   node_bytes(it, all->precision));
    if (it->count == 0) return isobit_hlo_number(m, 0, it->shape);
    if (is_elementwise(it->op)) return elementwise(m, it, a, b);
    if (is_reduction(it->op)) return reduction(m, it, a);
    switch (it->op) {
    case ISOBIT_OP_MATMUL: return (it->strong_zeros ? strong_product : product)(m, it, a, b);
    case ISOBIT_OP_PERMUTE: return permute(m, it, a);
    case ISOBIT_OP_SLICE: return isobit_hlo_slice(m, a, it->shape, it->range.begin, it->range.step);
    case ISOBIT_OP_PAD:
        return isobit_hlo_pad(m, a, it->shape, it->range.begin, it->range.step, it->number);
    case ISOBIT_OP_UNFOLD:
    case ISOBIT_OP_FOLD: return fold_or_unfold(m, it, a);
    case ISOBIT_OP_GATHER:
    case ISOBIT_OP_SCATTER: return gather_or_scatter(m, it, a, b);
    default: return isobit_hlo_reshape(m, a, it->shape);
    }
}

static tensor window_group(module *m, const group *found, const tensor *values) {
    const isobit_window_call *call = &found->window;
    const isobit_window *w = &call->window;
    bool is_max = call->pooling == ISOBIT_POOLING_MAX;
    tensor operands[2] = {values[found->x]};
    operands[1] = found->weights
                      ? isobit_hlo_reshape(m, values[found->weights],
                                           SHAPE(call->outputs, call->channels / call->groups,
                                                 w->size[0], w->size[1]))
                      : isobit_hlo_number(m, is_max ? -INFINITY : 0, (shape){0});
    tensor result =
        isobit_hlo_begin(m, found->weights ? "convolution" : "reduce_window", operands, 2,
                         SHAPE(call->images, call->outputs, call->rows, call->columns));
    if (found->weights) {
        isobit_write(m->to,
                     "{dimension_numbers = #stablehlo.conv<[b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, "
                     "1]>, batch_group_count = 1 : i64, feature_group_count = %" PRId64
                     " : i64, " PRECISION_CONFIG,
                     call->groups);
        isobit_hlo_array(m, ", window_strides", w->stride, 2);
        isobit_hlo_array(m, ", rhs_dilation", w->dilation, 2);
    } else {
        isobit_hlo_region(m, is_max ? "maximum" : "add");
        isobit_hlo_array(m, "{window_dimensions", (int64_t[]){1, 1, w->size[0], w->size[1]}, 4);
        isobit_hlo_array(m, ", window_strides", (int64_t[]){1, 1, w->stride[0], w->stride[1]}, 4);
        isobit_hlo_array(m, ", window_dilations", (int64_t[]){1, 1, w->dilation[0], w->dilation[1]},
                         4);
    }
    isobit_write(m->to,
                 ", padding = dense<[%s[%" PRId64 ", %" PRId64 "], [%" PRId64 ", %" PRId64
                 "]]> : tensor<%dx2xi64>}",
                 found->weights ? "" : "[0, 0], [0, 0], ", w->padding[0], w->padding[0],
                 w->padding[1], w->padding[1], found->weights ? 2 : 4);
    isobit_hlo_end(m, operands, 2, &result);
    return result;
}

/* Its epsilon is an f32 in either precision. In f64, what that drops is added to a given variance.
 */
static void batch_norm(module *m, const node *last, int64_t value, const group *found,
                       tensor *values) {
    tensor operands[MAX_ARGUMENTS];
    int count = found->training ? 3 : MAX_ARGUMENTS;
    for (int i = 0; i < count; i++) operands[i] = values[found->arguments[i]];
    float epsilon = (float)last->number;
    uint32_t bits = 0;
    memcpy(&bits, &epsilon, sizeof bits);
    bool dropped = strcmp(m->real, "f64") == 0 && epsilon != last->number;
    if (found->training) {
        int64_t results[] = {value, found->arguments[3], found->arguments[4]};
        for (int i = 0; i < 3; i++) {
            values[results[i]] = (tensor){++m->count, m->real, operands[i].shape};
            isobit_write(m->to, "%s%%%" PRId64, i ? ", " : "    ", m->count);
        }
        isobit_write(m->to,
                     " = \"stablehlo.batch_norm_training\"(%%%" PRId64 ", %%%" PRId64 ", %%%" PRId64
                     ") {epsilon = 0x%08" PRIX32 " : f32, feature_index = 1 : i64} : (",
                     operands[0].id, operands[1].id, operands[2].id, bits);
        for (int i = 0; i < 6; i++)
            isobit_hlo_type(m, &operands[i % 3]), isobit_write(m->to, "%s",
                                                               i == 5   ? ")\n"
                                                               : i == 2 ? ") -> ("
                                                                        : ", ");
        if (!dropped) return;
        operands[3] = values[results[1]], operands[4] = values[results[2]];
    }
    if (dropped)
        operands[4] = isobit_hlo_binary(
            m, "add", operands[4], isobit_hlo_number(m, last->number - epsilon, operands[4].shape));
    values[value] =
        isobit_hlo_begin(m, "batch_norm_inference", operands, MAX_ARGUMENTS, last->shape);
    isobit_write(m->to, "{epsilon = 0x%08" PRIX32 " : f32, feature_index = 1 : i64}", bits);
    isobit_hlo_end(m, operands, MAX_ARGUMENTS, &values[value]);
}

static void write_signature(module *m, const program *it, tensor *values) {
    isobit_write(m->to, "module @isobit {\n  func.func public @main(");
    for (int64_t i = 0; i < it->argument_count; i++) {
        const node *argument = it->nodes[it->arguments[i]];
        values[it->arguments[i]] =
            (tensor){++m->count, is_index(argument->op) ? "i64" : m->real, argument->shape};
        isobit_write(m->to, "%s%%%" PRId64 ": ", i ? ", " : "", m->count);
        isobit_hlo_type(m, &values[it->arguments[i]]);
    }
    isobit_write(m->to, ") -> (");
    for (int64_t i = 0; i < it->output_count; i++)
        isobit_write(m->to, "%s", i ? ", " : ""),
            isobit_hlo_type(m, &(tensor){0, m->real, it->nodes[it->outputs[i]]->shape});
    isobit_write(m->to, ") {\n");
}

static void write_return(module *m, const program *it, const tensor *values) {
    isobit_write(m->to, "    return");
    for (int64_t i = 0; i < it->output_count; i++)
        isobit_write(m->to, "%s %%%" PRId64, i ? "," : "", values[it->outputs[i]].id);
    for (int64_t i = 0; i < it->output_count; i++)
        isobit_write(m->to, "%s", i ? ", " : " : "), isobit_hlo_type(m, &values[it->outputs[i]]);
    isobit_write(m->to, "\n  }\n}\n");
}

static isobit_status write_nodes(module *m, const program *it, int64_t *member_of, tensor *values) {
    for (int64_t value = it->count - 1; value > 0; value--) {
        group found =
            it->nodes[value] && !member_of[value] ? isobit_find_group(it, value) : (group){0};
        if (found.formula &&
            isobit_backend_serves(ISOBIT_BACKEND_STABLEHLO, found.formula, it->precision))
            isobit_mark_group(it, value, &found, member_of);
    }
    for (int64_t value = 1; value < it->count; value++) {
        const node *own = it->nodes[value];
        if (!own || (is_leaf(own->op) && !is_constant(own->op))) continue;
        bool by_taps =
            !member_of[value] && (own->op == ISOBIT_OP_UNFOLD || own->op == ISOBIT_OP_FOLD);
        if (by_taps && own->window.size[0] * own->window.size[1] > MOST_TAPS)
            return ISOBIT_FAIL(ISOBIT_ERROR_LIMIT,
                               "node %%%" PRId64
                               " (%s): its window is past StableHLO's limit of %d taps",
                               value, isobit_op_name(own->op), MOST_TAPS);
        if (!member_of[value]) values[value] = single_node(m, it, own, values);
        if (member_of[value] != value) continue;
        group found = isobit_find_group(it, value);
        if (found.formula == ISOBIT_FORMULA_BATCH_NORM)
            batch_norm(m, own, value, &found, values);
        else
            values[value] = isobit_hlo_reshape(m, window_group(m, &found, values), own->shape);
    }
    return ISOBIT_OK;
}

isobit_status isobit_write_stablehlo(text *to, const program *it) {
    module m = {to, isobit_name(ISOBIT_NAMES_PRECISION, (int32_t)it->precision), 0};
    tensor *values = calloc((size_t)it->count, sizeof *values);
    int64_t *member_of = calloc((size_t)it->count, sizeof *member_of);
    isobit_status status = values && member_of
                               ? ISOBIT_OK
                               : ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for the module");
    isobit_float_mode mode = isobit_enter_float_mode();
    if (!status) write_signature(&m, it, values);
    if (!status) status = write_nodes(&m, it, member_of, values);
    if (!status) write_return(&m, it, values);
    isobit_leave_float_mode(mode);
    free(values), free(member_of);
    return status;
}
