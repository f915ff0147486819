/* Translates each node, or each group as a whole. Names stay out of the text. */
#include "backends/stablehlo/module.h"

#include <isobit/backends.h>
#include <math.h>
#include <stdlib.h>

#include "backends/stablehlo/nodes.h"
#include "graph/groups.h"
#include "numerics/elements.h"
#include "runtime/float_mode.h"

#define MOST_TAPS 65536 /* of a window outside a group, since each is a few operations */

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
    float epsilon = (float)last->whole.number;
    uint32_t bits = 0;
    memcpy(&bits, &epsilon, sizeof bits);
    bool dropped = round_real(m->precision, last->whole.number) != epsilon;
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
            m, "add", operands[4],
            isobit_hlo_number(m, last->whole.number - epsilon, operands[4].shape));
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
        bool by_taps = !member_of[value] && has_trait(own->op, OP_WINDOW);
        if (by_taps && own->window.size[0] * own->window.size[1] > MOST_TAPS)
            return ISOBIT_FAIL(ISOBIT_ERROR_LIMIT,
                               "node %%%" PRId64
                               " (%s): its window is past StableHLO's limit of %d taps",
                               value, isobit_op_name(own->op), MOST_TAPS);
        if (!member_of[value]) values[value] = isobit_hlo_node(m, own, values);
        if (member_of[value] != value) continue;
        group found = isobit_find_group(it, value);
        if (found.formula == ISOBIT_FORMULA_BATCH_NORM)
            batch_norm(m, own, value, &found, values);
        else
            values[value] = isobit_hlo_reshape(m, window_group(m, &found, values), own->shape);
    }
    return ISOBIT_OK;
}

static isobit_status write_module(text *to, const program *it) {
    module m = {to, it->precision, isobit_type_of(it->precision)->name, 0};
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

const isobit_translator isobit_stablehlo_translator = {write_module};
