/* The entry points of maps. */
#include "maps/operands.h"
#include "runtime/dispatch.h"

static bool is_the_same(const isobit_checked_array *x, const isobit_checked_array *y) {
    bool same = x->data == y->data && x->type == y->type;
    for (int32_t i = 0; same && i < y->rank; i++) same = x->steps[i] == y->steps[i];
    return same;
}

isobit_status isobit_check_operands(uint32_t types, const char *const *names,
                                    const isobit_array *const *given, int count,
                                    isobit_checked_array *arrays, isobit_place *place) {
    isobit_extent extents[MAP_ARRAYS];
    isobit_checked_array *y = &arrays[MAP_Y];
    isobit_status status = ISOBIT_OK;
    for (int i = count - 1; i >= 0 && !status; i--)
        status = isobit_check_array_of(types, names[i], given[i], &arrays[i]);
    if (!status) status = isobit_check_output(y);
    for (int i = MAP_X; i < count && !status; i++) {
        status = isobit_check_accumulators(&arrays[i], y);
        if (!status) status = isobit_broadcast(&arrays[i], y);
    }
    if (status) return status;
    for (int i = 0; i < count; i++) {
        extents[i] = arrays[i].extent;
        if (i != MAP_Y && is_the_same(&arrays[i], y)) extents[i].bytes = 0; /* checked as y */
    }
    return isobit_check_extents(extents, count, 1, place);
}

bool isobit_lay_out(const isobit_checked_array *arrays, int count, isobit_strided *operands) {
    int32_t order[ISOBIT_ARRAY_MAX_RANK];
    const isobit_checked_array *y = &arrays[MAP_Y];
    isobit_order_axes(y, order);
    bool strided = false;
    for (int i = 0; i < count; i++) {
        const isobit_type *type = isobit_type_of(arrays[i].type);
        isobit_layout *layout = &operands[i].layout;
        operands[i].type = arrays[i].type, operands[i].data = arrays[i].data, layout->rank = 0;
        for (int32_t j = 0; j < y->rank && y->count; j++)
            isobit_append_axis(layout, y->shape[order[j]], arrays[i].steps[order[j]]);
        bool one_number = count == MAP_ARRAYS && isobit_layout_has_step(layout, 0);
        strided |= type->accumulator != arrays[i].type ||
                   !(one_number || isobit_layout_has_step(layout, type->size));
    }
    return strided;
}

/* 0 for one number that stands for all, and otherwise 1. */
static int64_t flat_step(const isobit_layout *layout) {
    return layout->rank == 0 || layout->axes[0].step != 0;
}

static isobit_status map(isobit_formula formula, const char *const *names,
                         const isobit_array *const *given, int count) {
    if (isobit_formula_form(formula) !=
        (count == MAP_ARRAYS ? ISOBIT_FORM_BINARY_MAP : ISOBIT_FORM_MAP))
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "formula %d is not a map of %s", (int)formula,
                           count == MAP_ARRAYS ? "two arguments" : "one argument");
    isobit_checked_array arrays[MAP_ARRAYS];
    isobit_strided operands[MAP_ARRAYS];
    isobit_place place = ISOBIT_ON_HOST;
    isobit_status status =
        isobit_check_operands(ISOBIT_ANY_REAL_TYPE, names, given, count, arrays, &place);
    if (status) return status;

    place.strided = isobit_lay_out(arrays, count, operands);
    isobit_map_call call = {.formula = formula,
                            .precision = isobit_type_of(arrays[MAP_Y].type)->accumulator,
                            .count = arrays[MAP_Y].count,
                            .x = arrays[MAP_X].data,
                            .x_step = flat_step(&operands[MAP_X].layout),
                            .y = arrays[MAP_Y].data,
                            .strided = place.strided ? operands : NULL};
    if (count == MAP_ARRAYS) {
        call.exponent = arrays[MAP_SECOND].data;
        call.exponent_step = flat_step(&operands[MAP_SECOND].layout);
    }
    return isobit_dispatch_checked(formula, call.precision, &call.count, place, &call);
}

isobit_status isobit_array_map(isobit_formula formula, const isobit_array *x,
                               const isobit_array *y) {
    static const char *const names[] = {"y", "x"};
    return map(formula, names, (const isobit_array *[]){y, x}, ISOBIT_COUNT(names));
}

isobit_status isobit_array_binary_map(isobit_formula formula, const isobit_array *a,
                                      const isobit_array *b, const isobit_array *y) {
    static const char *const names[] = {"y", "a", "b"};
    return map(formula, names, (const isobit_array *[]){y, a, b}, ISOBIT_COUNT(names));
}

#define VECTOR(data, stride)                                                                       \
    (&(const isobit_array){sizeof(isobit_array), (void *)(data), precision, 1, &count, stride})

isobit_status isobit_map(isobit_formula formula, isobit_precision precision, int64_t count,
                         const void *x, void *y) {
    return isobit_array_map(formula, VECTOR(x, NULL), VECTOR(y, NULL));
}

isobit_status isobit_pow(isobit_precision precision, int64_t count, const void *base,
                         int64_t base_step, const void *exponent, int64_t exponent_step, void *y) {
    static const char *const names[] = {"y", "base", "exponent"};
    if ((base_step | exponent_step) & ~INT64_C(1))
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "a step is neither 0 nor 1");
    const isobit_array *arrays[] = {VECTOR(y, NULL), VECTOR(base, &base_step),
                                    VECTOR(exponent, &exponent_step)};
    return map(ISOBIT_FORMULA_POW, names, arrays, ISOBIT_COUNT(names));
}
