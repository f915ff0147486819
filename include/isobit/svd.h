/* The singular value decomposition and least squares by it, under the rules of matrix.h. Below, A
 * is m x n and k = min(m, n). A call uses A as workspace, and leaves nothing of use in it. */
#ifndef ISOBIT_SVD_H
#define ISOBIT_SVD_H

#include <isobit/matrix.h>

/* In `info`. The member's values, vectors and solutions are then all NaN, and its rank is 0. */
enum { ISOBIT_SVD_NOT_CONVERGED = 1, ISOBIT_SVD_HAS_NAN = 2, ISOBIT_SVD_HAS_INFINITY = 3 };

typedef struct isobit_svd_args {
    size_t struct_size;
    isobit_precision precision;
    int64_t count;
    isobit_matrix a;
    isobit_matrix s;  /* k x 1 reals: the singular values, descending */
    isobit_matrix u;  /* optional: m x k or m x m */
    isobit_matrix vh; /* optional: k x n or n x n */
    int64_t *info;
    /* If not 0, divide and conquer takes a few dozen columns of workspace, as gesvd does, in place
     * of up to 1.5 k^2 reals. It is slower, and gives the same bits. */
    int64_t saves_memory;
} isobit_svd_args;

/* A = U S V^H, as gesdd. In each column of V, the first element of the largest modulus is real and
 * positive, and U's column follows it. Columns of U past k follow that rule themselves.
 *
 * The bits do not depend on which vectors are asked for. But values with no vectors at all come
 * from a faster algorithm, and may differ in their last digits. */
ISOBIT_API isobit_status isobit_svd(const isobit_svd_args *args);

typedef struct isobit_least_squares_args {
    size_t struct_size;
    isobit_precision precision;
    int64_t count;
    double cutoff; /* not negative; a value of at most this times the largest counts as zero */
    isobit_matrix a;
    /* max(m, n) rows, which start with B and then with X. If m > n and the rank is n, the rest of
     * each column then has the residual's length. */
    isobit_matrix b;
    isobit_matrix s;    /* k x 1 reals: the singular values, descending */
    isobit_matrix rank; /* 1 x 1 of int64_t: how many do not count as zero */
    int64_t *info;
} isobit_least_squares_args;

/* The shortest X that minimizes each column of A X - B, as gelsd. */
ISOBIT_API isobit_status isobit_least_squares(const isobit_least_squares_args *args);

#endif
