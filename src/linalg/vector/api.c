/* The entry points of isobit/vector.h. Their operands are no isobit_matrix, so they are checked
 * here. */
#include "dense/view.h"
#include "linalg/call.h"
#include "linalg/vector/shapes.h"
#include "runtime/check.h"

DECLARE_MEMBER_FUNCTIONS(isobit_vector_member)
DECLARE_MEMBER_FUNCTIONS(isobit_matrix_vector_member)

static isobit_status check_type(isobit_precision precision, uint32_t taken) {
    if (isobit_type_is_in(precision, taken)) return ISOBIT_OK;
    isobit_refuse_type(precision, taken);
    return ISOBIT_ERROR_ARGUMENT;
}

/* Of rows x columns elements, for sizes that are checked. */
static inline isobit_status check_memory(const char *name, isobit_precision precision,
                                         const void *data, int64_t rows, int64_t columns,
                                         isobit_strides strides) {
    if (rows == 0 || columns == 0) return ISOBIT_OK;
    if (data && !((rows | columns | strides.row | strides.column) >> 24) && !isobit_any_buffers())
        return ISOBIT_OK;
    isobit_view view = {data, isobit_element_size(precision), rows, columns, 1, strides, 0, 0};
    isobit_status status = isobit_measure_view(&view, name);
    return status ? status : isobit_require_host(name, data);
}

static isobit_status check_vector(const char *name, isobit_precision precision, isobit_vector v,
                                  int64_t length) {
    return check_memory(name, precision, v.data, length, 1, (isobit_strides){v.increment, 0, 0});
}

static isobit_status check_scalar(const char *name, const void *scalar) {
    if (!scalar) return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "%s is a null pointer", name);
    return isobit_require_host(name, scalar);
}

enum { X = 1, Y = 2, ALPHA = 4, BETA = 8, RESULT = 16 };

isobit_status isobit_apply_vector(const isobit_vector_args *args) {
    static const unsigned char fields[] = {
        [ISOBIT_VECTOR_COPY] = X | Y,
        [ISOBIT_VECTOR_SWAP] = X | Y,
        [ISOBIT_VECTOR_SCALE] = Y | ALPHA,
        [ISOBIT_VECTOR_SCALE_BY_REAL] = Y | ALPHA,
        [ISOBIT_VECTOR_ADD] = X | Y | ALPHA,
        [ISOBIT_VECTOR_COMBINE] = X | Y | ALPHA | BETA,
        [ISOBIT_VECTOR_TRANSFORM] = X | Y | ALPHA,
        [ISOBIT_VECTOR_NORM] = X | RESULT,
        [ISOBIT_VECTOR_SUM_OF_MAGNITUDES] = X | RESULT,
        [ISOBIT_VECTOR_LARGEST_INDEX] = X | RESULT,
        [ISOBIT_VECTOR_WIDE_DOT] = X | Y | RESULT,
    };
    isobit_vector_args own;
    isobit_status status = isobit_import_struct(&own, sizeof own, args);
    if (status) return status;
    const unsigned used = (unsigned)own.operation < sizeof fields ? fields[own.operation] : 0;
    if (!used)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "operation %d is unknown", (int)own.operation);
    status = check_type(own.precision, own.operation == ISOBIT_VECTOR_WIDE_DOT
                                           ? ISOBIT_TYPE_SET(ISOBIT_F32_ONLY)
                                           : ISOBIT_TYPE_SET(ISOBIT_ALL_TYPES));
    if (!status) status = isobit_check_size("n", own.n);
    if (!status && (used & X)) status = check_vector("x", own.precision, own.x, own.n);
    if (!status && (used & Y)) status = check_vector("y", own.precision, own.y, own.n);
    if (!status && (used & ALPHA)) status = check_scalar("alpha", own.alpha);
    if (!status && (used & BETA)) status = check_scalar("beta", own.beta);
    if (!status && (used & RESULT)) status = check_scalar("result", own.result);
    if (status) return status;
    if (!(used & X)) own.x = (isobit_vector){0};
    return isobit_call_linalg(&(linalg_call){.formula = ISOBIT_FORMULA_VECTOR,
                                             .precision = own.precision,
                                             .count = 1,
                                             .shape = {own.n},
                                             .work = (double)own.n,
                                             .solve_member = MEMBER_FUNCTIONS(isobit_vector_member),
                                             .args = &own});
}

static isobit_status check_form(const isobit_matrix_vector_args *args) {
    enum { FULL = 1, BAND = 2, PACKED = 4 };
    static const unsigned char storages[] = {
        [ISOBIT_BAND_PRODUCT] = BAND,
        [ISOBIT_HERMITIAN_PRODUCT] = FULL | BAND | PACKED,
        [ISOBIT_TRIANGULAR_PRODUCT] = FULL | BAND | PACKED,
        [ISOBIT_TRIANGULAR_SOLUTION] = FULL | BAND | PACKED,
        [ISOBIT_GENERAL_UPDATE] = FULL,
        [ISOBIT_HERMITIAN_UPDATE] = FULL | PACKED,
        [ISOBIT_HERMITIAN_RANK_2_UPDATE] = FULL | PACKED,
    };
    const int operation = (int)args->operation;
    if (operation < 1 || operation >= ISOBIT_COUNT(storages))
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "operation %d is unknown", operation);
    if ((unsigned)args->storage > ISOBIT_STORED_PACKED ||
        !(storages[operation] >> args->storage & 1))
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "operation %d does not take storage %d",
                           operation, (int)args->storage);
    if (operation == ISOBIT_BAND_PRODUCT || operation == ISOBIT_GENERAL_UPDATE)
        return args->triangle
                   ? ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "operation %d takes no triangle", operation)
                   : ISOBIT_OK;
    if (args->rows != args->columns)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "a is %" PRId64 " x %" PRId64 ", and not square",
                           args->rows, args->columns);
    return isobit_check_triangle(args->triangle);
}

static isobit_status check_band(const isobit_matrix_vector_args *args) {
    isobit_status status = isobit_check_size("below", args->below);
    if (!status) status = isobit_check_size("above", args->above);
    if (!status && args->triangle &&
        (args->triangle == ISOBIT_PART_LOWER ? args->above : args->below))
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "the band has diagonals outside its triangle");
    return status;
}

static isobit_status check_matrix(const isobit_matrix_vector_args *args) {
    const bool is_band = args->storage == ISOBIT_STORED_BAND;
    isobit_status status = isobit_check_size("rows", args->rows);
    if (!status) status = isobit_check_size("columns", args->columns);
    if (!status && is_band) status = check_band(args);
    if (status || !args->rows) return status;
    const int64_t height = is_band ? args->below + args->above + 1 : args->rows;
    const int64_t leading = args->storage == ISOBIT_STORED_PACKED ? args->rows : args->leading;
    if (leading < height && args->columns > 1)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                           "a stores %" PRId64 " rows, but has a leading dimension of %" PRId64,
                           height, leading);
    return check_memory("a", args->precision, args->a, height, args->columns,
                        (isobit_strides){1, leading, 0});
}

isobit_status isobit_apply_matrix_vector(const isobit_matrix_vector_args *args) {
    isobit_matrix_vector_args own;
    isobit_status status = isobit_import_struct(&own, sizeof own, args);
    if (!status) status = check_type(own.precision, ISOBIT_TYPE_SET(ISOBIT_ALL_TYPES));
    if (!status) status = check_form(&own);
    if (status) return status;
    const bool has_beta = own.operation <= ISOBIT_HERMITIAN_PRODUCT;
    const bool has_alpha = has_beta || is_update(own.operation);
    const bool has_y = has_alpha && own.operation != ISOBIT_HERMITIAN_UPDATE;
    if (!is_update(own.operation)) status = isobit_check_reading(own.reading);
    if (!status) status = check_matrix(&own);
    if (!status) status = check_vector("x", own.precision, own.x, x_length(&own));
    if (!status && has_y) status = check_vector("y", own.precision, own.y, y_length(&own));
    if (!status && has_alpha) status = check_scalar("alpha", own.alpha);
    if (!status && has_beta) status = check_scalar("beta", own.beta);
    if (status) return status;
    return isobit_call_linalg(
        &(linalg_call){.formula = ISOBIT_FORMULA_MATRIX_VECTOR,
                       .precision = own.precision,
                       .count = 1,
                       .shape = {own.rows, own.columns},
                       .work = stored_elements(&own),
                       .solve_member = MEMBER_FUNCTIONS(isobit_matrix_vector_member),
                       .args = &own});
}
