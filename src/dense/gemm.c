/* GEMM's entry points: they check a call and bring it to the form of product.h. */
#include <stdlib.h>

#include "dense/gemm.h"

#include "dense/evident_exceptions.h"
#include "dense/packed.h"
#include "dense/product.h"
#include "dense/view.h"
#include "numerics/elements.h"
#include "runtime/check.h"
#include "runtime/dispatch.h"
#include "runtime/exceptions.h"
#include "runtime/float_mode.h"

/* Points an input at a copy if C may overlap it. On a GPU the backend does that. */
static isobit_status check_input(const char *name, const char **data, isobit_strides *strides,
                                 int64_t rows, int64_t columns, const isobit_view *c,
                                 isobit_place *place, void **copy) {
    isobit_view view = {*data, c->element_size, rows, columns, c->batch, *strides, 0, 0};
    isobit_status status = isobit_measure_view(&view, name);
    if (!status) status = isobit_locate_view(&view, name, place);
    if (status || !isobit_views_may_overlap(&view, c) || isobit_is_resident(*data)) return status;
    *copy = isobit_copy_view(&view);
    if (!*copy)
        return ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "C overlaps %s, and there is no memory for a copy",
                           name);
    *data = view.data;
    *strides = view.strides;
    return ISOBIT_OK;
}

/* `packed` is the operand that needs no check, or zero. */
static isobit_status check_operands(isobit_product *p, isobit_operand packed, isobit_place *place,
                                    void *copies[2]) {
    isobit_view c = {p->c, isobit_element_size(p->precision), p->m, p->n, p->batch, p->c_strides, 0,
                     0};
    isobit_status status = isobit_measure_view(&c, "C");
    if (!status) status = isobit_locate_view(&c, "C", place);
    if (!status && isobit_view_may_repeat(&c))
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "the strides of C make it overlap itself");
    if (!status && p->k && packed != ISOBIT_OPERAND_A)
        status = check_input("A", &p->a, &p->a_strides, p->m, p->k, &c, place, &copies[0]);
    if (!status && p->k && packed != ISOBIT_OPERAND_B)
        status = check_input("B", &p->b, &p->b_strides, p->k, p->n, &c, place, &copies[1]);
    return status;
}

static isobit_status check_packed(const isobit_product *p, const isobit_packed *packed) {
    bool is_a = packed->operand == ISOBIT_OPERAND_A;
    int64_t rows = is_a ? p->m : p->k, columns = is_a ? p->k : p->n;
    if (packed->precision != p->precision)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "the packed operand has another precision");
    if (packed->rows == rows && packed->columns == columns) return ISOBIT_OK;
    return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                       "the packed %s is %" PRId64 " x %" PRId64 ", but the call needs %" PRId64
                       " x %" PRId64,
                       is_a ? "A" : "B", packed->rows, packed->columns, rows, columns);
}

static void substitute_packed(isobit_product *p, const isobit_packed *packed) {
    if (packed->operand == ISOBIT_OPERAND_A) isobit_transpose_product(p);
    p->b = packed->data;
    p->b_strides = (isobit_strides){0};
    p->packed_columns = packed->packed_columns;
}

/* The stride of an axis of length 1 is never used. Making it 1 shows backends a contiguous axis,
 * and keeps their arithmetic clear of a wild value. */
static inline void tidy(isobit_strides *strides, int64_t rows, int64_t columns, int64_t batch) {
    if (rows == 1) strides->row = 1;
    if (columns == 1) strides->column = 1;
    if (batch == 1) strides->batch = 0;
}

/* Accepts most calls in a few instructions: one product, sizes and strides too small to overflow,
 * a C with contiguous rows or columns, and operands that lie apart. */
static inline bool is_plainly_valid(const isobit_product *p) {
    isobit_strides as = p->a_strides, bs = p->b_strides, cs = p->c_strides;
    uint64_t m = (uint64_t)p->m - 1, n = (uint64_t)p->n - 1, k = (uint64_t)p->k - 1;
    uint64_t size = isobit_element_size(p->precision);
    uintptr_t a = (uintptr_t)p->a, b = (uintptr_t)p->b, c = (uintptr_t)p->c;
    if (p->batch != 1 || !a || !b || !c ||
        (m | n | k | as.row | as.column | bs.row | bs.column | cs.row | cs.column) >> 24)
        return false;
    uintptr_t a_end = a + size * (m * as.row + k * as.column + 1);
    uintptr_t b_end = b + size * (k * bs.row + n * bs.column + 1);
    uintptr_t c_end = c + size * (m * cs.row + n * cs.column + 1);
    return ((cs.column == 1 && (cs.row >= p->n || !m)) ||
            (cs.row == 1 && (cs.column >= p->m || !n))) &&
           (a_end <= c || c_end <= a) && (b_end <= c || c_end <= b);
}

static inline bool is_on_host(const isobit_product *p) {
    return !isobit_any_buffers() ||
           !(isobit_is_resident(p->a) || isobit_is_resident(p->b) || isobit_is_resident(p->c));
}

/* `parent` is NULL for a call from outside. */
static inline isobit_status dispatch(const isobit_parent *parent, const isobit_request *request,
                                     const isobit_product *p) {
    return parent ? isobit_dispatch_child(*parent, request, p) : isobit_dispatch_call(request, p);
}

static isobit_status check_and_dispatch(const isobit_parent *parent, isobit_request *request,
                                        isobit_product *p, const isobit_packed *packed) {
    isobit_status status = isobit_check_size("m", p->m);
    if (!status) status = isobit_check_size("n", p->n);
    if (!status) status = isobit_check_size("k", p->k);
    if (!status) status = isobit_check_size("batch", p->batch);
    if (!status && packed) status = check_packed(p, packed);
    if (status) return status;

    void *copies[2] = {NULL, NULL};
    if (p->alpha == 0 && p->alpha_imaginary == 0) p->k = 0;
    if (p->m == 0 || p->n == 0) p->batch = 0;
    if (p->k == 0 || p->batch == 0) p->a_strides = p->b_strides = (isobit_strides){0};
    if (p->batch) status = check_operands(p, packed ? packed->operand : 0, &request->place, copies);
    if (packed) substitute_packed(p, packed);
    if (!status) status = dispatch(parent, request, p);
    free(copies[0]);
    free(copies[1]);
    return status;
}

/* The float mode is set: comparing a subnormal alpha with zero depends on it. */
static inline __attribute__((always_inline)) isobit_status
multiply(const isobit_parent *parent, isobit_product *p, const isobit_packed *packed) {
    int64_t shape[] = {p->m, p->n, p->k};
    isobit_request request = {ISOBIT_FORMULA_GEMM, p->precision, shape, ISOBIT_ON_HOST};
    tidy(&p->a_strides, p->m, p->k, p->batch);
    tidy(&p->b_strides, p->k, p->n, p->batch);
    tidy(&p->c_strides, p->m, p->n, p->batch);
    if (!packed && p->alpha != 0 && is_on_host(p) && is_plainly_valid(p))
        return dispatch(parent, &request, p);
    return check_and_dispatch(parent, &request, p, packed);
}

__attribute__((noinline)) static void withhold_exceptions(const isobit_product *p,
                                                          uint32_t raised) {
    if (!is_on_host(p)) return;
    isobit_view c = {p->c, isobit_element_size(p->precision), p->m, p->n, p->batch, p->c_strides, 0,
                     0};
    isobit_part part = p->low == 0    ? ISOBIT_PART_UPPER
                       : p->high == 0 ? ISOBIT_PART_LOWER
                                      : ISOBIT_PART_ALL;
    isobit_withhold_exceptions(isobit_evident_exceptions(raised, p->precision, &c, part));
}

static inline isobit_status end_call(const isobit_product *p, isobit_float_mode mode,
                                     isobit_status status) {
    uint32_t raised = isobit_leave_float_mode(mode);
    if (raised && !status) withhold_exceptions(p, raised);
    return status;
}

static isobit_status check_type(const isobit_gemm_args *args) {
    const uint32_t taken = ISOBIT_TYPE_SET(ISOBIT_ALL_TYPES);
    if (!isobit_type_is_in(args->precision, taken)) {
        isobit_refuse_type(args->precision, taken);
        return ISOBIT_ERROR_ARGUMENT;
    }
    if (args->packed && isobit_type_of(args->precision)->is_complex)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "a product in %s takes no packed operand",
                           isobit_type_of(args->precision)->name);
    return ISOBIT_OK;
}

static inline __attribute__((always_inline)) isobit_status gemm(const isobit_parent *parent,
                                                                const isobit_gemm_args *args) {
    isobit_gemm_args own;
    isobit_status status = isobit_import_struct(&own, sizeof own, args);
    if (!status) status = check_type(&own);
    if (status) return status;
    if ((unsigned)own.part > ISOBIT_PART_UPPER)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "part %d is unknown", (int)own.part);

    if (own.batch == 0) /* an unset field must not pass for an empty batch */
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "batch is 0: set it to 1 for a single product");

    isobit_float_mode mode = {0}; /* a child's is set, and its flags are its parent's */
    if (!parent) mode = isobit_enter_float_mode();
    const isobit_precision part_type = isobit_part_type(own.precision);
    isobit_product p = {.m = own.m,
                        .n = own.n,
                        .k = own.k,
                        .batch = own.batch,
                        .precision = own.precision,
                        .alpha = round_real(part_type, own.alpha),
                        .beta = round_real(part_type, own.beta),
                        .a = own.a,
                        .b = own.b,
                        .c = own.c,
                        .a_strides = own.a_strides,
                        .b_strides = own.b_strides,
                        .c_strides = own.c_strides,
                        .low = own.part == ISOBIT_PART_UPPER ? 0 : -ISOBIT_UNBOUNDED,
                        .high = own.part == ISOBIT_PART_LOWER ? 0 : ISOBIT_UNBOUNDED};
    if (part_type != own.precision) {
        p.alpha_imaginary = round_real(part_type, own.alpha_imaginary);
        p.beta_imaginary = round_real(part_type, own.beta_imaginary);
        p.conjugate_a = own.conjugate_a, p.conjugate_b = own.conjugate_b;
    }
    status = multiply(parent, &p, own.packed);
    return parent ? status : end_call(&p, mode, status);
}

isobit_status isobit_gemm(const isobit_gemm_args *args) { return gemm(NULL, args); }

isobit_status isobit_gemm_child(isobit_parent parent, const isobit_gemm_args *args) {
    return isobit_fail_parent(parent.worker, gemm(&parent, args));
}

/* alpha and beta pass through volatile, so that widening a subnormal one cannot be moved ahead of
 * the change of mode. */
#define DEFINE_ENTRY_POINTS(real, suffix, PRECISION)                                               \
    isobit_status isobit_gemm_##suffix(int64_t m, int64_t n, int64_t k, real alpha,                \
                                       const real a[], int64_t a_row, int64_t a_column,            \
                                       const real b[], int64_t b_row, int64_t b_column, real beta, \
                                       real c[], int64_t c_row, int64_t c_column) {                \
        volatile real factors[] = {alpha, beta};                                                   \
        isobit_float_mode mode = isobit_enter_float_mode();                                        \
        isobit_product p = {m,                                                                     \
                            n,                                                                     \
                            k,                                                                     \
                            1,                                                                     \
                            PRECISION,                                                             \
                            factors[0],                                                            \
                            factors[1],                                                            \
                            (const char *)a,                                                       \
                            (const char *)b,                                                       \
                            (char *)c,                                                             \
                            {a_row, a_column, 0},                                                  \
                            {b_row, b_column, 0},                                                  \
                            {c_row, c_column, 0},                                                  \
                            -ISOBIT_UNBOUNDED,                                                     \
                            ISOBIT_UNBOUNDED,                                                      \
                            .packed_columns = 0};                                                  \
        return end_call(&p, mode, multiply(NULL, &p, NULL));                                       \
    }                                                                                              \
    isobit_status isobit_gemv_##suffix(int64_t m, int64_t k, real alpha, const real a[],           \
                                       int64_t a_row, int64_t a_column, const real x[],            \
                                       int64_t x_stride, real beta, real y[], int64_t y_stride) {  \
        return isobit_gemm_##suffix(m, 1, k, alpha, a, a_row, a_column, x, x_stride, 1, beta, y,   \
                                    y_stride, 1);                                                  \
    }                                                                                              \
    isobit_status isobit_dot_##suffix(int64_t k, const real x[], int64_t x_stride, const real y[], \
                                      int64_t y_stride, real result[]) {                           \
        return isobit_gemm_##suffix(1, 1, k, 1, x, 1, x_stride, y, y_stride, 1, 0, result, 1, 1);  \
    }

DEFINE_ENTRY_POINTS(float, f32, ISOBIT_F32)
DEFINE_ENTRY_POINTS(double, f64, ISOBIT_F64)
