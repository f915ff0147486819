/* The routines that are one isobit product, after BLAS's argument checks and quick returns. */
#include "dropin/arguments.h"

/* clang-format off */
#define PRODUCT_ROUTINES(ROUTINE)                                                                     \
    ROUTINE(gemm, BOTH, REAL(sgemm, dgemm), VOID,                                                  \
            (ORDER, order), (TRANS, trans_a), (TRANS, trans_b), (INT, m), (INT, n), (INT, k),      \
            (SCALAR, alpha), (IN, a), (INT, lda), (IN, b), (INT, ldb), (SCALAR, beta), (OUT, c),   \
            (INT, ldc))                                                                            \
    ROUTINE(syrk, BOTH, REAL(ssyrk, dsyrk), VOID,                                                  \
            (ORDER, order), (UPLO, uplo), (TRANS, trans), (INT, n), (INT, k), (SCALAR, alpha),     \
            (IN, a), (INT, lda), (SCALAR, beta), (OUT, c), (INT, ldc))
/* clang-format on */

BLAS_EXPORT(PRODUCT_ROUTINES)

void blas_gemm(const blas_caller *caller, blas_gemm_args *call) {
    /* The letters are checked before the swap, where CBLAS checks them. */
    int bad = !call->order                              ? BAD_ORDER
              : !is_trans_letter(caller, call->trans_a) ? 1
              : !is_trans_letter(caller, call->trans_b) ? 2
                                                        : VALID;
    if (call->order == 'R') {
        SWAP(call->trans_a, call->trans_b);
        SWAP(call->m, call->n);
        SWAP(call->a, call->b);
        SWAP(call->lda, call->ldb);
    }
    int64_t m = call->m, n = call->n, k = call->k;
    bool a_transposed = is_transposed(call->trans_a), b_transposed = is_transposed(call->trans_b);
    if (bad == VALID)
        bad = m < 0                                           ? 3
              : n < 0                                         ? 4
              : k < 0                                         ? 5
              : is_too_short(call->lda, a_transposed ? k : m) ? 8
              : is_too_short(call->ldb, b_transposed ? n : k) ? 10
              : is_too_short(call->ldc, m)                    ? 13
                                                              : VALID;
    if (bad != VALID) {
        blas_report(caller, bad);
        return;
    }
    double alpha = real_scalar(caller, call->alpha), beta = real_scalar(caller, call->beta);
    if (m == 0 || n == 0 || ((alpha == 0 || k == 0) && beta == 1)) return;
    /* Posed as C^T = B^T A^T, so that C's rows are contiguous, which the kernels prefer. */
    blas_multiply(caller, &(isobit_gemm_args){.m = n,
                                              .n = m,
                                              .k = k,
                                              .alpha = alpha,
                                              .beta = beta,
                                              .a = call->b,
                                              .a_strides = column_major(call->ldb, !b_transposed),
                                              .b = call->a,
                                              .b_strides = column_major(call->lda, !a_transposed),
                                              .c = call->c,
                                              .c_strides = column_major(call->ldc, true)});
}

void blas_syrk(const blas_caller *caller, blas_syrk_args *call) {
    bool upper = is_letter(call->uplo, 'U') != (call->order == 'R');
    bool transposed = is_transposed(call->trans) != (call->order == 'R');
    int64_t n = call->n, k = call->k;
    int bad = !call->order                                                 ? BAD_ORDER
              : !is_letter(call->uplo, 'U') && !is_letter(call->uplo, 'L') ? 1
              : !is_trans_letter(caller, call->trans)                      ? 2
              : n < 0                                                      ? 3
              : k < 0                                                      ? 4
              : is_too_short(call->lda, transposed ? k : n)                ? 7
              : is_too_short(call->ldc, n)                                 ? 10
                                                                           : VALID;
    if (bad != VALID) {
        blas_report(caller, bad);
        return;
    }
    double alpha = real_scalar(caller, call->alpha), beta = real_scalar(caller, call->beta);
    if (n == 0 || ((alpha == 0 || k == 0) && beta == 1)) return;
    /* Read by rows, C is transposed: its upper triangle is the lower one. */
    blas_multiply(caller, &(isobit_gemm_args){.part = upper ? ISOBIT_PART_LOWER : ISOBIT_PART_UPPER,
                                              .m = n,
                                              .n = n,
                                              .k = k,
                                              .alpha = alpha,
                                              .beta = beta,
                                              .a = call->a,
                                              .a_strides = column_major(call->lda, transposed),
                                              .b = call->a,
                                              .b_strides = column_major(call->lda, !transposed),
                                              .c = call->c,
                                              .c_strides = column_major(call->ldc, true)});
}
