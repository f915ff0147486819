#include "runtime/array.h"

#include "runtime/sizes.h"

#define MAX_SPAN (INT64_C(1) << 62) /* in bytes, so that no offset overflows */

/* Sets the steps and the extent of an array that has elements. */
static isobit_status measure(isobit_checked_array *array, const int64_t *strides) {
    int64_t size = isobit_element_size(array->type), compact = 1, below = 0, span = size;
    bool overflows = false;
    for (int32_t i = array->rank - 1; i >= 0 && !overflows; compact *= array->shape[i--]) {
        int64_t stride = array->shape[i] == 1 ? 0 : strides ? strides[i] : compact, reach = 0;
        overflows = __builtin_mul_overflow(stride, size, &array->steps[i]) ||
                    __builtin_mul_overflow(array->steps[i], array->shape[i] - 1, &reach) ||
                    reach < span - MAX_SPAN || reach > MAX_SPAN - span;
        if (!overflows) span += isobit_abs(reach), below -= isobit_min(reach, 0);
    }
    const char *name = array->extent.name;
    uintptr_t address = (uintptr_t)array->data;
    if (!address) return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "%s is a null pointer", name);
    if (overflows || address <= (uintptr_t)below || address - below > UINTPTR_MAX - span)
        return ISOBIT_FAIL(ISOBIT_ERROR_LIMIT, "%s reaches past the address space", name);
    array->extent = (isobit_extent){name, array->data - below, span};
    return ISOBIT_OK;
}

static isobit_status check_description(uint32_t taken, const char *name, const isobit_array *own) {
    if (!isobit_type_is_in(own->precision, taken)) {
        isobit_refuse_type(own->precision, taken);
        return ISOBIT_ERROR_ARGUMENT;
    }
    if (own->rank < 0 || own->rank > ISOBIT_ARRAY_MAX_RANK)
        return ISOBIT_FAIL(own->rank < 0 ? ISOBIT_ERROR_ARGUMENT : ISOBIT_ERROR_LIMIT,
                           "the rank of %s is %d, outside 0 to %d", name, own->rank,
                           ISOBIT_ARRAY_MAX_RANK);
    if (own->rank && !own->shape)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "the shape of %s is a null pointer", name);
    isobit_status status = isobit_require_host("a shape", own->shape);
    return status ? status : isobit_require_host("a list of strides", own->strides);
}

isobit_status isobit_check_array_of(uint32_t taken, const char *name, const isobit_array *given,
                                    isobit_checked_array *array) {
    isobit_array own;
    isobit_status status = isobit_import_struct(&own, sizeof own, given);
    if (!status) status = check_description(taken, name, &own);
    if (!status) status = isobit_count_elements(name, own.shape, own.rank, &array->count);
    if (status) return status;
    array->extent = (isobit_extent){name, own.data, 0};
    array->data = own.data, array->type = own.precision;
    array->rank = own.rank, array->shape = own.shape;
    if (array->count) return measure(array, own.strides);
    for (int32_t i = 0; i < own.rank; i++) array->steps[i] = 0;
    return ISOBIT_OK;
}

void isobit_order_axes(const isobit_checked_array *array, int32_t order[ISOBIT_ARRAY_MAX_RANK]) {
    for (int32_t axis = 0; axis < array->rank; axis++) {
        int32_t place = axis;
        for (; place > 0 &&
               isobit_abs(array->steps[order[place - 1]]) < isobit_abs(array->steps[axis]);
             place--)
            order[place] = order[place - 1];
        order[place] = axis;
    }
}

/* Each axis must step over all that the faster ones span. */
isobit_status isobit_check_output(const isobit_checked_array *array) {
    int32_t order[ISOBIT_ARRAY_MAX_RANK];
    isobit_order_axes(array, order);
    int64_t span = isobit_element_size(array->type);
    for (int32_t i = array->rank - 1; i >= 0 && array->count; i--) {
        int64_t length = array->shape[order[i]], step = isobit_abs(array->steps[order[i]]);
        if (length > 1 && step < span)
            return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "the strides of %s make it overlap itself",
                               array->extent.name);
        span += (length - 1) * step;
    }
    return ISOBIT_OK;
}

isobit_status isobit_check_accumulators(const isobit_checked_array *a,
                                        const isobit_checked_array *b) {
    const isobit_type *first = isobit_type_of(a->type), *second = isobit_type_of(b->type);
    if (first->accumulator == second->accumulator) return ISOBIT_OK;
    return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "%s is %s and %s is %s, which cannot be mixed",
                       a->extent.name, first->name, b->extent.name, second->name);
}

isobit_status isobit_broadcast(isobit_checked_array *array, const isobit_checked_array *to) {
    int32_t added = to->rank - array->rank;
    bool fits = added >= 0;
    for (int32_t i = 0; fits && i < array->rank; i++)
        fits = array->shape[i] == 1 || array->shape[i] == to->shape[added + i];
    if (!fits)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "%s cannot be broadcast to the shape of %s",
                           array->extent.name, to->extent.name);
    for (int32_t i = to->rank - 1; added && i >= 0; i--)
        array->steps[i] = i < added ? 0 : array->steps[i - added];
    array->rank = to->rank, array->shape = to->shape, array->count = to->count;
    return ISOBIT_OK;
}
