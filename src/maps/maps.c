/* The entry points of maps and reductions. */
#include "maps/maps.h"

#include "runtime/check.h"
#include "runtime/dispatch.h"

static isobit_status wrong_formula(isobit_formula formula, const char *kind) {
    return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "formula %d is not %s", (int)formula, kind);
}

/* An operand that is y itself needs no check. */
static isobit_extent operand(const char *name, const void *data, int64_t step,
                             const isobit_map_call *call) {
    int64_t count = step ? (data == call->y ? 0 : call->count) : call->count > 0;
    return (isobit_extent){name, data, count * isobit_element_size(call->precision)};
}

static isobit_status map(const isobit_map_call *call, const char *x_name) {
    isobit_status status = isobit_check_precision(call->precision);
    if (!status) status = isobit_check_size("count", call->count);
    if (status) return status;
    isobit_extent extents[] = {{"y", call->y, call->count * isobit_element_size(call->precision)},
                               operand(x_name, call->x, call->x_step, call),
                               operand("exponent", call->exponent, call->exponent_step, call)};
    isobit_place place = ISOBIT_ON_HOST;
    status = isobit_check_extents(extents, call->formula == ISOBIT_FORMULA_POW ? 3 : 2, 1, &place);
    return status
               ? status
               : isobit_dispatch_checked(call->formula, call->precision, &call->count, place, call);
}

isobit_status isobit_map(isobit_formula formula, isobit_precision precision, int64_t count,
                         const void *x, void *y) {
    if (!isobit_is_unary_map(formula)) return wrong_formula(formula, "a map of one argument");
    return map(&(isobit_map_call){formula, precision, count, x, NULL, 1, 0, y}, "x");
}

isobit_status isobit_pow(isobit_precision precision, int64_t count, const void *base,
                         int64_t base_step, const void *exponent, int64_t exponent_step, void *y) {
    if ((base_step | exponent_step) & ~INT64_C(1))
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "a step is neither 0 nor 1");
    return map(&(isobit_map_call){ISOBIT_FORMULA_POW, precision, count, base, exponent, base_step,
                                  exponent_step, y},
               "base");
}

isobit_status isobit_reduce(isobit_formula formula, isobit_precision precision, int64_t outer,
                            int64_t length, int64_t inner, const void *x, void *y) {
    int64_t shape[] = {outer, length, inner}, count = 0, size = isobit_element_size(precision);
    if (!isobit_is_reduction(formula)) return wrong_formula(formula, "a reduction");
    isobit_status status = isobit_check_precision(precision);
    if (!status) status = isobit_count_elements("x", shape, ISOBIT_COUNT(shape), &count);
    if (status) return status;
    isobit_extent extents[] = {
        {"y", y, size * (formula == ISOBIT_FORMULA_SOFTMAX ? count : outer * inner)},
        {"x", x, size * count}};
    status = isobit_check_extents(extents, ISOBIT_COUNT(extents), 1, NULL);
    if (status) return status;
    return isobit_dispatch_checked(
        formula, precision, shape, ISOBIT_ON_HOST,
        &(isobit_reduce_call){formula, precision, outer, length, inner, x, y});
}
