/* The routines of levels 1 and 2 that are one isobit product. */
#include "dropin/arguments.h"

/* clang-format off */
#define VECTOR_PRODUCT_ROUTINES(ROUTINE)                                                           \
    ROUTINE(dot, BOTH, REAL(sdot, ddot), ELEMENT,                                                  \
            (INT, n), (IN, x), (INT, incx), (IN, y), (INT, incy))                                  \
    ROUTINE(gemv, BOTH, REAL(sgemv, dgemv), VOID,                                                  \
            (ORDER, order), (TRANS, trans), (INT, m), (INT, n), (SCALAR, alpha), (IN, a),          \
            (INT, lda), (IN, x), (INT, incx), (SCALAR, beta), (OUT, y), (INT, incy))
/* clang-format on */

BLAS_EXPORT(VECTOR_PRODUCT_ROUTINES)

void blas_gemv(const blas_caller *caller, blas_gemv_args *call) {
    bool transposed = is_transposed(call->trans) != (call->order == 'R');
    if (call->order == 'R') SWAP(call->m, call->n);
    int64_t m = call->m, n = call->n, incx = call->incx, incy = call->incy;
    int bad = !call->order                            ? BAD_ORDER
              : !is_trans_letter(caller, call->trans) ? 1
              : m < 0                                 ? 2
              : n < 0                                 ? 3
              : is_too_short(call->lda, m)            ? 6
              : incx == 0                             ? 8
              : incy == 0                             ? 11
                                                      : VALID;
    if (bad != VALID) {
        blas_report(caller, bad);
        return;
    }
    double alpha = real_scalar(caller, call->alpha), beta = real_scalar(caller, call->beta);
    if (m == 0 || n == 0 || (alpha == 0 && beta == 1)) return;
    int64_t x_length = transposed ? m : n, y_length = transposed ? n : m;
    blas_multiply(caller, &(isobit_gemm_args){.m = 1,
                                              .n = y_length,
                                              .k = x_length,
                                              .alpha = alpha,
                                              .beta = beta,
                                              .a = first_element(caller, call->x, x_length, incx),
                                              .a_strides = {1, incx, 0},
                                              .b = call->a,
                                              .b_strides = column_major(call->lda, !transposed),
                                              .c = first_element(caller, call->y, y_length, incy),
                                              .c_strides = {1, incy, 0}});
}

void blas_dot(const blas_caller *caller, blas_dot_args *call) {
    if (call->n <= 0) return;
    blas_multiply(caller,
                  &(isobit_gemm_args){.m = 1,
                                      .n = 1,
                                      .k = call->n,
                                      .alpha = 1,
                                      .a = first_element(caller, call->x, call->n, call->incx),
                                      .a_strides = {1, call->incx, 0},
                                      .b = first_element(caller, call->y, call->n, call->incy),
                                      .b_strides = {call->incy, 1, 0},
                                      .c = call->result});
}
