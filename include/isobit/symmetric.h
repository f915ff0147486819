/* Products with a symmetric or Hermitian matrix, and its indefinite factorization, under the rules
 * of matrix.h. Only the named triangle of such a matrix is read or written. It is Hermitian if
 * `hermitian` is not 0, and the imaginary parts of its diagonal then count as 0. */
#ifndef ISOBIT_SYMMETRIC_H
#define ISOBIT_SYMMETRIC_H

#include <isobit/matrix.h>

/* In these two, as in gemm.h, A and B are not read if alpha = 0, and C is not if beta = 0. */
typedef struct isobit_symmetric_multiply_args {
    size_t struct_size;
    isobit_precision precision;
    isobit_part triangle; /* of A */
    int32_t hermitian;
    isobit_side side;
    int64_t count;
    double alpha, alpha_imaginary, beta, beta_imaginary;
    isobit_matrix a, b, c;
} isobit_symmetric_multiply_args;

/* C = alpha A B + beta C or alpha B A + beta C, as symm and hemm. It has the bits of GEMM on the
 * whole of A. */
ISOBIT_API isobit_status isobit_symmetric_multiply(const isobit_symmetric_multiply_args *args);

typedef struct isobit_symmetric_update_args {
    size_t struct_size;
    isobit_precision precision;
    isobit_part triangle; /* of C */
    int32_t hermitian;    /* beta is then real */
    int32_t transposed;   /* if not 0, A and B are given as their transposes, or adjoints */
    int64_t count;
    double alpha, alpha_imaginary, beta, beta_imaginary;
    isobit_matrix a, b, c;
} isobit_symmetric_update_args;

/* C = alpha A B^T + alpha B A^T + beta C, or alpha A B^H + conj(alpha) B A^H + beta C, as syr2k and
 * her2k. It has the bits of two GEMMs in that order, the second with beta = 1. */
ISOBIT_API isobit_status isobit_symmetric_update(const isobit_symmetric_update_args *args);

typedef struct isobit_ldl_args {
    size_t struct_size;
    isobit_precision precision;
    isobit_part triangle;
    int32_t hermitian;
    int64_t count;
    isobit_matrix a;
    /* n x 1 of int64_t: the row that each was exchanged with. Both entries of a 2 x 2 block of D
     * are minus the row that its later-eliminated one was exchanged with. */
    isobit_matrix pivots;
    isobit_matrix b; /* optional; it becomes A^-1 B, unless `info` is not 0 */
    int64_t *info;
} isobit_ldl_args;

/* A = L D L^T or U D U^T, or with adjoints, by Bunch and Kaufman's pivoting: as sytrf, hetrf, sysv
 * and hesv. `info` is i if D(i, i) is the first pivot, in the order of elimination, that is zero or
 * NaN; the factors are complete even so. */
ISOBIT_API isobit_status isobit_ldl(const isobit_ldl_args *args);

/* The calls below take A and the pivots from isobit_ldl. If pivot i cannot have come from there,
 * `info` is -i, and nothing else is written. */

/* As sytrs and hetrs. It divides by a zero pivot. */
ISOBIT_API isobit_status isobit_ldl_solve(const isobit_ldl_args *args);

/* Replaces the factors by the inverse, as sytri and hetri, and ignores B. `info` is i if D(i, i) is
 * the first zero pivot, and A is then left as it is. */
ISOBIT_API isobit_status isobit_ldl_invert(const isobit_ldl_args *args);

typedef struct isobit_ldl_condition_args {
    size_t struct_size;
    isobit_precision precision;
    isobit_part triangle;
    int32_t hermitian;
    int64_t count;
    isobit_matrix a, pivots;
    isobit_matrix norm;       /* 1 x 1 real: of the matrix that was factored */
    isobit_matrix reciprocal; /* 1 x 1 real */
    int64_t *info;
} isobit_ldl_condition_args;

/* Estimates the reciprocal of the condition number in the 1-norm, as sycon and hecon. It is 0 for a
 * singular matrix or a norm that is not positive, and NaN if an input has one. */
ISOBIT_API isobit_status isobit_ldl_condition(const isobit_ldl_condition_args *args);

#endif
