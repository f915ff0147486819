/* The routines that the drop-in exports. A row gives, in the words of routine_row.h:
 *
 *   ROUTINE(stem, interfaces, names by type, result, parameters in CBLAS's order...)
 *
 * From it come the struct blas_STEM_args, the declaration of blas_STEM, which is all that is left
 * to write, and the symbols of each type under every naming scheme. */
#ifndef ISOBIT_DROPIN_ROUTINE_TABLE_H
#define ISOBIT_DROPIN_ROUTINE_TABLE_H

/* clang-format off */
#define BLAS_ROUTINES(ROUTINE)                                                                     \
    ROUTINE(dot, BOTH, REAL(sdot, ddot), ELEMENT,                                                  \
            (INT, n), (IN, x), (INT, incx), (IN, y), (INT, incy))                                  \
    ROUTINE(gemv, BOTH, REAL(sgemv, dgemv), VOID,                                                  \
            (ORDER, order), (TRANS, trans), (INT, m), (INT, n), (SCALAR, alpha), (IN, a),          \
            (INT, lda), (IN, x), (INT, incx), (SCALAR, beta), (OUT, y), (INT, incy))               \
    ROUTINE(gemm, BOTH, REAL(sgemm, dgemm), VOID,                                                  \
            (ORDER, order), (TRANS, trans_a), (TRANS, trans_b), (INT, m), (INT, n), (INT, k),      \
            (SCALAR, alpha), (IN, a), (INT, lda), (IN, b), (INT, ldb), (SCALAR, beta), (OUT, c),   \
            (INT, ldc))                                                                            \
    ROUTINE(syrk, BOTH, REAL(ssyrk, dsyrk), VOID,                                                  \
            (ORDER, order), (UPLO, uplo), (TRANS, trans), (INT, n), (INT, k), (SCALAR, alpha),     \
            (IN, a), (INT, lda), (SCALAR, beta), (OUT, c), (INT, ldc))
/* clang-format on */

#endif
