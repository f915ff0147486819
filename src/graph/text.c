#include "graph/text.h"

#include <stdarg.h>
#include <stdio.h>

#include "runtime/error.h"

isobit_status isobit_start_text(char *bytes, int64_t capacity, const int64_t *length, text *it) {
    if (capacity < 0 || (capacity && !bytes) || !length)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                           "text or length is null, or capacity is negative");
    *it = (text){bytes, capacity, 0};
    if (capacity) *bytes = '\0';
    return ISOBIT_OK;
}

void isobit_write(text *to, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int64_t room = isobit_max(to->capacity - to->length, 0);
    to->length += vsnprintf(room ? to->bytes + to->length : NULL, (size_t)room, format, arguments);
    va_end(arguments);
}

void isobit_write_list(text *to, const int64_t *numbers, int64_t count) {
    isobit_write(to, "[");
    for (int64_t i = 0; i < count; i++) isobit_write(to, "%s%" PRId64, i ? ", " : "", numbers[i]);
    isobit_write(to, "]");
}

shape_text isobit_shape_text(const shape *it) {
    shape_text result;
    isobit_write_list(&(text){result.bytes, sizeof result.bytes, 0}, it->sizes, it->rank);
    return result;
}

static void write_field(text *to, const char *name, const int64_t *numbers, int64_t count) {
    isobit_write(to, " %s=", name);
    isobit_write_list(to, numbers, count);
}

static void write_attributes(text *to, const node *it) {
    isobit_op op = it->op;
    if (has_trait(op, OP_AXES)) isobit_write(to, " axis=%" PRId64, it->axes.first);
    if (has_trait(op, OP_AXES) && it->axes.end > it->axes.first + 1)
        isobit_write(to, "..%" PRId64, it->axes.end - 1);
    if (has_trait(op, OP_ORDER)) write_field(to, "axes", it->order, it->shape.rank);
    if (has_trait(op, OP_RANGE)) {
        write_field(to, "begin", it->range.begin, it->shape.rank);
        write_field(to, "step", it->range.step, it->shape.rank);
    }
    if (has_trait(op, OP_WINDOW)) {
        write_field(to, "size", it->window.size, 2);
        write_field(to, "stride", it->window.stride, 2);
        write_field(to, "padding", it->window.padding, 2);
        write_field(to, "dilation", it->window.dilation, 2);
    }
    if (has_trait(op, OP_FILL) && it->number != 0) isobit_write(to, " fill=%g", it->number);
    if (it->strong_zeros) isobit_write(to, " strong_zeros");
    if (op == ISOBIT_OP_CONSTANT && it->shape.rank == 0) isobit_write(to, " %g", it->number);
}

void isobit_write_node(text *to, int64_t value, const node *it) {
    isobit_write(to, "%%%" PRId64 " = %s", value, isobit_op_name(it->op));
    for (int i = 0; i < 2 && it->operands[i]; i++)
        isobit_write(to, "%s %%%" PRId64 "%s", i ? "," : "", it->operands[i],
                     it->op == ISOBIT_OP_MATMUL && it->transposed[i] ? ".T" : "");
    write_attributes(to, it);
    isobit_write(to, " : %s", isobit_shape_text(&it->shape).bytes);
    if (it->name) isobit_write(to, " \"%s\"", it->name);
}

isobit_status isobit_graph_print(isobit_graph *graph, char *bytes, int64_t capacity,
                                 int64_t *length) {
    text to;
    if (!graph) return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "graph is a null pointer");
    isobit_status status = isobit_start_text(bytes, capacity, length, &to);
    if (status) return status;
    pthread_mutex_lock(graph->lock);
    isobit_write(&to, "graph %s\n", isobit_name(ISOBIT_NAMES_PRECISION, (int32_t)graph->precision));
    for (int64_t value = 1; value < graph->count; value++) {
        isobit_write(&to, "  ");
        isobit_write_node(&to, value, graph->nodes[value]);
        isobit_write(&to, "\n");
    }
    pthread_mutex_unlock(graph->lock);
    *length = to.length;
    return ISOBIT_OK;
}
