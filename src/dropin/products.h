/* What level 3's files share: scalars, and the arguments of a general product. */
#ifndef ISOBIT_DROPIN_PRODUCTS_H
#define ISOBIT_DROPIN_PRODUCTS_H

#include "dropin/arguments.h"

/* clang-format off */
#define GEMM_OPERANDS                                                                              \
    (SCALAR, alpha), (IN, a), (INT, lda), (IN, b), (INT, ldb), (SCALAR, beta), (OUT, c), (INT, ldc)
/* clang-format on */

static inline bool blas_accept(const blas_caller *caller, int bad) {
    if (bad != VALID) blas_report(caller, bad);
    return bad == VALID;
}

/* A call of gemm, gemmt or a batch. */
typedef struct general_product {
    char order, trans_a, trans_b;
    int64_t m, n, k;
    const void *alpha, *a, *b, *beta;
    void *c;
    int64_t lda, ldb, ldc;
} general_product;

#define GENERAL_PRODUCT(call, rows)                                                                \
    (general_product) {                                                                            \
        (call)->order, (call)->trans_a, (call)->trans_b, rows, (call)->n, (call)->k,               \
            (call)->alpha, (call)->a, (call)->b, (call)->beta, (call)->c, (call)->lda,             \
            (call)->ldb, (call)->ldc                                                               \
    }

/* Sets the four factors of an argument struct. A beta that `is_real` has no second part. */
#define LOAD_FACTORS(args, caller, alpha_at, beta_at, beta_is_real)                                \
    ((args).alpha = load_part(caller, alpha_at), (args).beta = load_part(caller, beta_at),         \
     (args).alpha_imaginary = load_scalar(caller, alpha_at).im,                                    \
     (args).beta_imaginary = (beta_is_real) ? 0 : load_scalar(caller, beta_at).im)

/* BLAS's quick return, for a product of k terms. */
#define LEAVES_C_ALONE(args, k)                                                                    \
    ((((args).alpha == 0 && (args).alpha_imaginary == 0) || (k) == 0) && (args).beta == 1 &&       \
     (args).beta_imaginary == 0)

/* Makes the call column-major, and gives the position of its first bad argument in gemm. The
 * letters are checked before the swap, where CBLAS checks them. A leading dimension must be at
 * least `least`: OpenBLAS's gemm takes 0 for an operand with no rows. */
static inline int check_general_product(const blas_caller *caller, general_product *call,
                                        int64_t least) {
    if (!call->order) return BAD_ORDER;
    if (!is_trans_letter(caller, call->trans_a)) return 1;
    if (!is_trans_letter(caller, call->trans_b)) return 2;
    if (call->order == 'R') {
        SWAP(call->trans_a, call->trans_b);
        SWAP(call->m, call->n);
        SWAP(call->a, call->b);
        SWAP(call->lda, call->ldb);
    }
    const int64_t m = call->m, n = call->n, k = call->k;
    return m < 0                                                                 ? 3
           : n < 0                                                               ? 4
           : k < 0                                                               ? 5
           : call->lda < isobit_max(least, is_transposed(call->trans_a) ? k : m) ? 8
           : call->ldb < isobit_max(least, is_transposed(call->trans_b) ? n : k) ? 10
           : call->ldc < isobit_max(least, m)                                    ? 13
                                                                                 : VALID;
}

/* Poses a checked call as C^T = B^T A^T, so that C's rows are contiguous, which the kernels prefer.
 * False if there is nothing to do. */
static inline bool pose_general_product(const blas_caller *caller, const general_product *call,
                                        isobit_gemm_args *args) {
    *args = (isobit_gemm_args){.m = call->n,
                               .n = call->m,
                               .k = call->k,
                               .a = call->b,
                               .a_strides = column_major(call->ldb, !is_transposed(call->trans_b)),
                               .b = call->a,
                               .b_strides = column_major(call->lda, !is_transposed(call->trans_a)),
                               .c = call->c,
                               .c_strides = column_major(call->ldc, true),
                               .conjugate_a = !!(reading_of(call->trans_b) & ISOBIT_CONJUGATED),
                               .conjugate_b = !!(reading_of(call->trans_a) & ISOBIT_CONJUGATED)};
    LOAD_FACTORS(*args, caller, call->alpha, call->beta, false);
    return call->m && call->n && !LEAVES_C_ALONE(*args, call->k);
}

#endif
