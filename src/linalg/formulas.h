/* The formulas of linear algebra, as rows that runtime/formula_row.h describes. They are
 * composites, and share one kernel, which runs the text that a call names: see linalg/call.h. */
#ifndef ISOBIT_LINALG_FORMULAS_H
#define ISOBIT_LINALG_FORMULAS_H

#include "runtime/formula_row.h"

/* clang-format off */
#define ISOBIT_LINALG_FORMULAS(X) \
    LINALG_ROW(X, VECTOR, vector, 1, "N") \
    LINALG_ROW(X, MATRIX_VECTOR, matrix_vector, 2, "M N") \
    LINALG_ROW(X, STRUCTURED_PRODUCT, structured_product, 2, "M N") \
    LINALG_ROW(X, TRIANGULAR, triangular, 2, "M N") \
    LINALG_ROW(X, LU, lu, 2, "M N") \
    LINALG_ROW(X, CHOLESKY, cholesky, 2, "M N") \
    LINALG_ROW(X, LDL, ldl, 2, "M N") \
    LINALG_ROW(X, QR, qr, 2, "M N") \
    LINALG_ROW(X, LEAST_SQUARES, least_squares, 2, "M N") \
    LINALG_ROW(X, EIGH, eigh, 1, "N") \
    LINALG_ROW(X, SVD, svd, 2, "M N") \
    LINALG_ROW(X, EIG, eig, 1, "N")

#define LINALG_ROW(X, MEMBER, name, count, sizes) \
    X(MEMBER, name, OWN, ISOBIT_ALL_TYPES, count, sizes, isobit_linalg, isobit_linalg)
/* clang-format on */

ISOBIT_DECLARE_VARIANTS(isobit_kernel_fn, isobit_linalg, scalar, ISOBIT_ALL_TYPES)

#endif
