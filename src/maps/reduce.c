/* The entry points of reductions. */
#include "maps/maps.h"
#include "runtime/array.h"
#include "runtime/dispatch.h"

typedef struct axis_range {
    int32_t first, end;
} axis_range;

static bool holds(axis_range range, int32_t axis) {
    return axis >= range.first && axis < range.end;
}

static isobit_status check_arrays(bool keeps_shape, const isobit_checked_array *x,
                                  axis_range reduced, const isobit_checked_array *y) {
    bool fits = y->rank == x->rank;
    for (int32_t i = 0; fits && i < x->rank; i++)
        fits = y->shape[i] == (holds(reduced, i) && !keeps_shape ? 1 : x->shape[i]);
    if (!fits)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "y must have the shape of x%s",
                           keeps_shape ? "" : ", with a length of 1 on the reduced axes");
    isobit_status status = isobit_check_accumulators(x, y);
    if (!status) status = isobit_check_output(y);
    return status ? status
                  : isobit_check_extents((isobit_extent[]){y->extent, x->extent}, 2, 1, NULL);
}

/* Lines are taken in `order`, and a line's terms always in C order. */
static void lay_out(const isobit_checked_array *array, axis_range reduced, const int32_t *order,
                    isobit_strided_lines *lines) {
    lines->type = array->type, lines->data = array->data;
    lines->starts.rank = lines->terms.rank = 0;
    for (int32_t i = 0; i < array->rank; i++) {
        if (holds(reduced, i)) isobit_append_axis(&lines->terms, array->shape[i], array->steps[i]);
        if (!holds(reduced, order[i]))
            isobit_append_axis(&lines->starts, array->shape[order[i]], array->steps[order[i]]);
    }
}

/* Whether the lines are those of a contiguous outer x length x inner array of the call's type. */
static bool is_flat(const isobit_strided_lines *lines, const isobit_reduce_call *call,
                    int64_t length) {
    int64_t size = isobit_element_size(call->precision);
    isobit_layout flat;
    flat.rank = 0;
    isobit_append_axis(&flat, call->outer, length * call->inner * size);
    isobit_append_axis(&flat, call->inner, size);
    bool same = lines->type == call->precision && lines->starts.rank == flat.rank &&
                isobit_layout_has_step(&lines->terms, call->inner * size);
    for (int32_t i = 0; same && i < flat.rank; i++)
        same = lines->starts.axes[i].length == flat.axes[i].length &&
               lines->starts.axes[i].step == flat.axes[i].step;
    return same;
}

/* The axes with longer steps than the terms' are the outer ones, and the others the inner. */
static void count_lines(const isobit_checked_array *x, axis_range reduced,
                        isobit_reduce_call *call) {
    int64_t term_step = 0;
    call->outer = call->length = call->inner = 1;
    for (int32_t i = reduced.first; i < reduced.end; i++)
        call->length *= x->shape[i], term_step = isobit_max(term_step, x->steps[i]);
    for (int32_t i = 0; i < x->rank; i++) {
        if (holds(reduced, i)) continue;
        bool is_outer = term_step ? x->steps[i] > term_step : i < reduced.first;
        *(is_outer ? &call->outer : &call->inner) *= x->shape[i];
    }
}

isobit_status isobit_array_reduce(isobit_formula formula, const isobit_array *x, int32_t first_axis,
                                  int32_t axis_count, const isobit_array *y) {
    if (!isobit_is_reduction(formula))
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "formula %d is not a reduction", (int)formula);
    bool keeps_shape = isobit_formula_form(formula) == ISOBIT_FORM_NORMALIZATION;
    isobit_checked_array from, to;
    isobit_status status = isobit_check_array("x", x, &from);
    if (!status) status = isobit_check_array("y", y, &to);
    if (status) return status;
    if (first_axis < 0 || axis_count < 0 || first_axis > from.rank - axis_count)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "x has %d axes, and so not %d from axis %d on",
                           from.rank, axis_count, first_axis);
    axis_range reduced = {first_axis, first_axis + axis_count};
    status = check_arrays(keeps_shape, &from, reduced, &to);
    if (status) return status;

    isobit_reduce_call call = {.formula = formula,
                               .precision = isobit_type_of(from.type)->accumulator,
                               .x = from.data,
                               .y = to.data};
    int32_t order[ISOBIT_ARRAY_MAX_RANK];
    isobit_strided_lines x_lines, y_lines;
    isobit_order_axes(&from, order);
    lay_out(&from, reduced, order, &x_lines);
    lay_out(&to, reduced, order, &y_lines);
    count_lines(&from, reduced, &call);
    isobit_place place = ISOBIT_ON_HOST;
    place.strided = to.count && !((!from.count || is_flat(&x_lines, &call, call.length)) &&
                                  is_flat(&y_lines, &call, keeps_shape ? call.length : 1));
    if (place.strided) {
        call.outer *= call.inner, call.inner = 1;
        call.strided_x = &x_lines, call.strided_y = &y_lines;
    }
    int64_t shape[] = {call.outer, call.length, call.inner};
    return isobit_dispatch_checked(formula, call.precision, shape, place, &call);
}

isobit_status isobit_reduce(isobit_formula formula, isobit_precision precision, int64_t outer,
                            int64_t length, int64_t inner, const void *x, void *y) {
    bool keeps_shape = isobit_formula_form(formula) == ISOBIT_FORM_NORMALIZATION;
    int64_t x_shape[] = {outer, length, inner},
            y_shape[] = {outer, keeps_shape ? length : 1, inner};
    return isobit_array_reduce(
        formula, &(isobit_array){sizeof(isobit_array), (void *)x, precision, 3, x_shape, NULL}, 1,
        1, &(isobit_array){sizeof(isobit_array), y, precision, 3, y_shape, NULL});
}
