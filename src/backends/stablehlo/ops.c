#include "backends/stablehlo/ops.h"

#include <math.h>

#include "numerics/elements.h"

void isobit_hlo_type(module *m, const tensor *it) {
    isobit_write(m->to, "tensor<");
    for (int64_t axis = 0; axis < it->shape.rank; axis++)
        isobit_write(m->to, "%" PRId64 "x", it->shape.sizes[axis]);
    isobit_write(m->to, "%s>", it->element);
}

tensor isobit_hlo_begin(module *m, const char *name, const tensor *operands, int64_t count,
                        shape of) {
    tensor result = {++m->count, m->real, of};
    isobit_write(m->to, "    %%%" PRId64 " = \"%s%s\"(", result.id,
                 strchr(name, '.') ? "" : "stablehlo.", name);
    for (int64_t i = 0; i < count; i++)
        isobit_write(m->to, "%s%%%" PRId64, i ? ", " : "", operands[i].id);
    isobit_write(m->to, ") ");
    return result;
}

void isobit_hlo_end(module *m, const tensor *operands, int64_t count, const tensor *result) {
    isobit_write(m->to, " : (");
    for (int64_t i = 0; i < count; i++)
        isobit_write(m->to, "%s", i ? ", " : ""), isobit_hlo_type(m, &operands[i]);
    isobit_write(m->to, ") -> ");
    isobit_hlo_type(m, result);
    isobit_write(m->to, "\n");
}

void isobit_hlo_array(module *m, const char *name, const int64_t *numbers, int64_t count) {
    isobit_write(m->to, "%s = array<i64", name);
    for (int64_t i = 0; i < count; i++)
        isobit_write(m->to, "%s%" PRId64, i ? ", " : ": ", numbers[i]);
    isobit_write(m->to, ">");
}

static tensor without_attributes(module *m, const char *name, const tensor *operands, int64_t count,
                                 shape of) {
    tensor result = isobit_hlo_begin(m, name, operands, count, of);
    isobit_hlo_end(m, operands, count, &result);
    return result;
}

static tensor with_axes(module *m, const char *name, tensor x, shape of, const char *attribute,
                        const int64_t *axes, int64_t count) {
    tensor result = isobit_hlo_begin(m, name, &x, 1, of);
    isobit_hlo_array(m, attribute, axes, count);
    isobit_write(m->to, "}");
    isobit_hlo_end(m, &x, 1, &result);
    return result;
}

void isobit_hlo_return(module *m, tensor result) {
    isobit_write(m->to, "    stablehlo.return %%%" PRId64 " : ", result.id);
    isobit_hlo_type(m, &result);
    isobit_write(m->to, "\n");
}

void isobit_hlo_region(module *m, const char *name) {
    tensor a = {++m->count, m->real, {0}}, b = {++m->count, m->real, {0}};
    isobit_write(m->to, "({\n   ^bb0(%%%" PRId64 ": tensor<%s>, %%%" PRId64 ": tensor<%s>):\n",
                 a.id, m->real, b.id, m->real);
    isobit_hlo_return(m, isobit_hlo_binary(m, name, a, b));
    isobit_write(m->to, "    }) ");
}

/* Its bytes in hexadecimal, which keeps every bit. */
tensor isobit_hlo_constant(module *m, const char *element, shape of, const void *data,
                           int64_t bytes) {
    tensor result = {++m->count, element, of};
    isobit_write(m->to, "    %%%" PRId64 " = stablehlo.constant dense<%s", result.id,
                 bytes ? "\"0x" : "");
    for (int64_t done = 0; done < bytes; done += 256) {
        char digits[2 * 256];
        int64_t count = isobit_min(256, bytes - done);
        for (int64_t i = 0; i < 2 * count; i++)
            digits[i] =
                "0123456789ABCDEF"[((const uint8_t *)data)[done + i / 2] >> (i % 2 ? 0 : 4) & 15];
        isobit_write(m->to, "%.*s", (int)(2 * count), digits);
    }
    isobit_write(m->to, "%s> : ", bytes ? "\"" : "");
    isobit_hlo_type(m, &result);
    isobit_write(m->to, "\n");
    return result;
}

tensor isobit_hlo_number(module *m, double number, shape of) {
    double element = 0; /* room for any real type */
    store_real(m->precision, &element, 0, number);
    return isobit_hlo_broadcast(
        m, isobit_hlo_constant(m, m->real, (shape){0}, &element, isobit_element_size(m->precision)),
        of);
}

tensor isobit_hlo_unary(module *m, const char *name, tensor x) {
    return without_attributes(m, name, &x, 1, x.shape);
}

tensor isobit_hlo_compare(module *m, tensor a, const char *direction, tensor b) {
    tensor compared[] = {a, b}, holds = isobit_hlo_begin(m, "compare", compared, 2, a.shape);
    holds.element = "i1";
    isobit_write(m->to, "{comparison_direction = #stablehlo<comparison_direction %s>}", direction);
    isobit_hlo_end(m, compared, 2, &holds);
    return holds;
}

tensor isobit_hlo_choose(module *m, tensor a, const char *direction, tensor b, tensor chosen,
                         tensor otherwise) {
    tensor holds = isobit_hlo_compare(m, a, direction, b);
    return without_attributes(m, "select", (tensor[]){holds, chosen, otherwise}, 3, a.shape);
}

tensor isobit_hlo_binary(module *m, const char *name, tensor a, tensor b) {
    tensor result = without_attributes(m, name, (tensor[]){a, b}, 2, a.shape);
    if (strcmp(name, "maximum") != 0) return result;
    return isobit_hlo_choose(m, a, "NE", a, a, isobit_hlo_choose(m, b, "NE", b, b, result));
}

tensor isobit_hlo_reshape(module *m, tensor x, shape to) {
    return same_shape(&x.shape, &to) ? x : without_attributes(m, "reshape", &x, 1, to);
}

tensor isobit_hlo_broadcast(module *m, tensor x, shape to) {
    int64_t axes[MAX_RANK];
    for (int64_t axis = 0; axis < x.shape.rank; axis++) axes[axis] = axis + to.rank - x.shape.rank;
    return same_shape(&x.shape, &to) ? x
                                     : with_axes(m, "broadcast_in_dim", x, to,
                                                 "{broadcast_dimensions", axes, x.shape.rank);
}

tensor isobit_hlo_reduce(module *m, const char *name, tensor x, int64_t first, int64_t end) {
    shape left = {0}, kept = x.shape;
    int64_t axes[MAX_RANK] = {0};
    for (int64_t axis = 0; axis < x.shape.rank; axis++) {
        if (axis < first || axis >= end)
            left.sizes[left.rank++] = x.shape.sizes[axis];
        else
            axes[axis - first] = axis, kept.sizes[axis] = 1;
    }
    tensor operands[] = {x, isobit_hlo_number(m, strcmp(name, "add") ? -INFINITY : 0, (shape){0})};
    tensor result = isobit_hlo_begin(m, "reduce", operands, 2, left);
    isobit_hlo_region(m, name);
    isobit_hlo_array(m, "{dimensions", axes, end - first);
    isobit_write(m->to, "}");
    isobit_hlo_end(m, operands, 2, &result);
    return isobit_hlo_reshape(m, result, kept);
}

/* StableHLO's steps are positive, so a range that runs backwards is reversed apart. */
typedef struct forward_range {
    int64_t begin[MAX_RANK], end[MAX_RANK], step[MAX_RANK], reversed[MAX_RANK], reversed_count;
} forward_range;

static forward_range forwards(const shape *part, const int64_t *begin, const int64_t *step) {
    forward_range it = {.reversed_count = 0};
    for (int64_t axis = 0; axis < part->rank; axis++) {
        int64_t reach = isobit_max(part->sizes[axis] - 1, 0) * step[axis];
        it.begin[axis] = begin[axis] + isobit_min(reach, 0), it.step[axis] = isobit_abs(step[axis]);
        it.end[axis] = it.begin[axis] + isobit_abs(reach) + (part->sizes[axis] > 0);
        if (step[axis] < 0) it.reversed[it.reversed_count++] = axis;
    }
    return it;
}

static tensor reverse(module *m, tensor x, const forward_range *range) {
    return range->reversed_count ? with_axes(m, "reverse", x, x.shape, "{dimensions",
                                             range->reversed, range->reversed_count)
                                 : x;
}

tensor isobit_hlo_slice(module *m, tensor x, shape to, const int64_t *begin, const int64_t *step) {
    forward_range range = forwards(&to, begin, step);
    tensor result = isobit_hlo_begin(m, "slice", &x, 1, to);
    isobit_hlo_array(m, "{start_indices", range.begin, to.rank);
    isobit_hlo_array(m, ", limit_indices", range.end, to.rank);
    isobit_hlo_array(m, ", strides", range.step, to.rank);
    isobit_write(m->to, "}");
    isobit_hlo_end(m, &x, 1, &result);
    return reverse(m, result, &range);
}

tensor isobit_hlo_pad(module *m, tensor x, shape to, const int64_t *begin, const int64_t *step,
                      double fill) {
    forward_range range = forwards(&x.shape, begin, step);
    for (int64_t axis = 0; axis < to.rank; axis++)
        range.end[axis] = to.sizes[axis] - range.end[axis], range.step[axis]--;
    tensor operands[2] = {reverse(m, x, &range)};
    operands[1] = isobit_hlo_number(m, fill, (shape){0});
    tensor result = isobit_hlo_begin(m, "pad", operands, 2, to);
    isobit_hlo_array(m, "{edge_padding_low", range.begin, to.rank);
    isobit_hlo_array(m, ", edge_padding_high", range.end, to.rank);
    isobit_hlo_array(m, ", interior_padding", range.step, to.rank);
    isobit_write(m->to, "}");
    isobit_hlo_end(m, operands, 2, &result);
    return result;
}
