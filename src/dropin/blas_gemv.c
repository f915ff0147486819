/* gemv, which is one isobit product. */
#include "dropin/arguments.h"

/* clang-format off */
#define GEMV_ROUTINE(ROUTINE)                                                                      \
    ROUTINE(gemv, BOTH, ALL(sgemv, dgemv, cgemv, zgemv), VOID,                                     \
            (ORDER, order), (TRANS, trans), (INT, m), (INT, n), (SCALAR, alpha), (IN, a),          \
            (INT, lda), (IN, x), (INT, incx), (SCALAR, beta), (OUT, y), (INT, incy))
/* clang-format on */

BLAS_EXPORT(GEMV_ROUTINE)

void blas_gemv(const blas_caller *caller, blas_gemv_args *call) {
    const isobit_reading reading = reading_of(call->trans);
    bool transposed = (reading & ISOBIT_TRANSPOSED) != (call->order == 'R');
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
    const blas_scalar alpha = load_scalar(caller, call->alpha),
                      beta = load_scalar(caller, call->beta);
    if (m == 0 || n == 0 || (equals(alpha, 0) && equals(beta, 1))) return;
    int64_t x_length = transposed ? m : n, y_length = transposed ? n : m;
    blas_multiply(caller,
                  &(isobit_gemm_args){.m = 1,
                                      .n = y_length,
                                      .k = x_length,
                                      .alpha = alpha.re,
                                      .beta = beta.re,
                                      .a = blas_vector(caller, call->x, x_length, incx).data,
                                      .a_strides = {1, incx, 0},
                                      .b = call->a,
                                      .b_strides = column_major(call->lda, !transposed),
                                      .c = blas_vector(caller, call->y, y_length, incy).data,
                                      .c_strides = {1, incy, 0},
                                      .alpha_imaginary = alpha.im,
                                      .beta_imaginary = beta.im,
                                      .conjugate_b = (int32_t)(reading & ISOBIT_CONJUGATED)});
}
