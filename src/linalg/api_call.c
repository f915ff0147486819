/* The checks that every call of linear algebra gets. */
#include "dense/evident_exceptions.h"
#include "linalg/call.h"
#include "runtime/check.h"
#include "runtime/dispatch.h"
#include "runtime/exceptions.h"
#include "runtime/float_mode.h"

isobit_status isobit_check_triangle(isobit_part triangle) {
    if (triangle == ISOBIT_PART_LOWER || triangle == ISOBIT_PART_UPPER) return ISOBIT_OK;
    return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "triangle %d is neither the lower nor the upper",
                       (int)triangle);
}

isobit_status isobit_check_reading(isobit_reading reading) {
    if ((unsigned)reading <= ISOBIT_ADJOINT) return ISOBIT_OK;
    return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "reading %d is unknown", (int)reading);
}

isobit_status isobit_check_side(isobit_side side) {
    if ((unsigned)side <= ISOBIT_RIGHT) return ISOBIT_OK;
    return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "side %d is unknown", (int)side);
}

/* Above the side of any matrix that fits in memory, so that the product of two cannot overflow. */
#define MOST_SQUARE_SIDE (INT64_C(1) << 24)

static isobit_view view_of(const linalg_call *call, const linalg_operand *operand) {
    const isobit_matrix *it = operand->matrix;
    return (isobit_view){.data = it->data,
                         .element_size = content_bytes(call->precision, operand->content),
                         .rows = it->rows,
                         .columns = it->columns,
                         .batch = call->count,
                         .strides = {1, it->leading, it->step}};
}

/* Accepts most operands in a few instructions: one member, with sizes too small to overflow. */
static inline bool is_plainly_valid(const linalg_call *call, const linalg_operand *operand) {
    const isobit_matrix *it = operand->matrix;
    return call->count == 1 && it->data && it->rows == operand->rows &&
           it->columns == operand->columns && (it->leading >= it->rows || it->columns <= 1) &&
           (uint64_t)(it->rows | it->columns | it->leading) < MOST_SQUARE_SIDE &&
           !isobit_any_buffers();
}

static isobit_status check_operand(const linalg_call *call, const linalg_operand *operand) {
    const isobit_matrix *it = operand->matrix;
    const char *name = operand->name;
    if ((operand->use & OPTIONAL) && !is_given(it)) return ISOBIT_OK;
    int64_t elements = 0;
    isobit_status status = isobit_count_elements(
        name, (const int64_t[]){it->rows, it->columns, call->count}, 3, &elements);
    if (status) return status;
    if (it->rows != operand->rows || it->columns != operand->columns)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                           "%s is %" PRId64 " x %" PRId64 ", but the call needs %" PRId64
                           " x %" PRId64,
                           name, it->rows, it->columns, operand->rows, operand->columns);
    if (elements == 0) return ISOBIT_OK;
    if (it->columns > 1 && it->leading < it->rows)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                           "%s has %" PRId64 " rows, but a leading dimension of %" PRId64, name,
                           it->rows, it->leading);
    isobit_view view = view_of(call, operand);
    if ((status = isobit_measure_view(&view, name))) return status;
    if (isobit_is_resident(it->data))
        return ISOBIT_FAIL(ISOBIT_ERROR_BACKEND, "%s is on a GPU, which has no linear algebra",
                           name);
    if ((operand->use & WRITTEN) && isobit_view_may_repeat(&view))
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "the members of %s overlap", name);
    return ISOBIT_OK;
}

/* The formulas behind BLAS. The rest are factorizations, and their solutions. */
static bool is_basic(isobit_formula formula) {
    return formula == ISOBIT_FORMULA_VECTOR || formula == ISOBIT_FORMULA_MATRIX_VECTOR ||
           formula == ISOBIT_FORMULA_STRUCTURED_PRODUCT || formula == ISOBIT_FORMULA_TRIANGULAR;
}

static bool has_elements(const linalg_operand *operand) {
    return operand->matrix->rows && operand->matrix->columns;
}

/* Blocks of one matrix interleave, and their unread triangles may meet. So the overlap that is
 * refused is the sure one: two operands that start at one address. */
static isobit_status check_distinct(const linalg_call *call) {
    for (const linalg_operand *a = call->operands; a < call->operands + call->operand_count; a++)
        for (const linalg_operand *b = call->operands; b < a; b++) {
            if (a->matrix->data != b->matrix->data || !has_elements(a) || !has_elements(b))
                continue;
            if (!((a->use | b->use) & WRITTEN)) continue;
            if (b == call->operands && (a->use & MAY_REPLACE_FIRST)) continue;
            return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "%s and %s overlap", b->name, a->name);
        }
    return ISOBIT_OK;
}

/* The factorizations scale and test their operands, which raises flags that mean nothing. A call
 * without operands checks its own, and its kernels raise no flag in padding. */
__attribute__((noinline)) static void withhold_exceptions(const linalg_call *call,
                                                          uint32_t raised) {
    if (!is_basic(call->formula)) return;
    if (!call->operand_count) isobit_withhold_exceptions(raised);
    for (int i = 0; i < call->operand_count; i++) {
        const linalg_operand *operand = &call->operands[i];
        if (!(operand->use & WRITTEN) || operand->content == INDICES) continue;
        isobit_view view = view_of(call, operand);
        isobit_withhold_exceptions(
            isobit_evident_exceptions(raised, call->precision, &view, operand->part));
    }
}

isobit_status isobit_call_linalg(const linalg_call *call) {
    const uint32_t types = ISOBIT_TYPE_SET(ISOBIT_ALL_TYPES);
    if (!isobit_type_is_in(call->precision, types)) {
        isobit_refuse_type(call->precision, types);
        return ISOBIT_ERROR_ARGUMENT;
    }
    isobit_status status = isobit_check_size("count", call->count);
    for (int i = 0; i < call->operand_count && !status; i++)
        if (!is_plainly_valid(call, &call->operands[i]))
            status = check_operand(call, &call->operands[i]);
    if (!status && call->count && !is_basic(call->formula)) status = check_distinct(call);
    if (status) return status;
    if (call->has_info && call->count && !call->info)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "info is a null pointer");
    isobit_request request = {call->formula, call->precision, call->shape, ISOBIT_ON_HOST};
    isobit_float_mode mode = isobit_enter_float_mode();
    status = isobit_dispatch_call(&request, call);
    uint32_t raised = isobit_leave_float_mode(mode);
    if (raised && !status) withhold_exceptions(call, raised);
    return status;
}
