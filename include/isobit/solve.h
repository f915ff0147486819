/* Linear systems by triangles, LU and Cholesky, under the rules of matrix.h. A is n x n unless it
 * says otherwise. Of a triangular or Hermitian A, only the named triangle is read or written. */
#ifndef ISOBIT_SOLVE_H
#define ISOBIT_SOLVE_H

#include <isobit/matrix.h>

typedef struct isobit_triangular_args {
    size_t struct_size;
    isobit_precision precision;
    isobit_side side;
    isobit_part triangle;
    isobit_reading reading;
    int32_t unit_diagonal; /* if not 0, the diagonal is taken as ones */
    int64_t count;
    double alpha, alpha_imaginary; /* with alpha = 0, A and B are not read */
    isobit_matrix a, b;
    /* Optional for a solution: i if A(i, i) is the first zero on the diagonal, and B is then left
     * as it is. Without it, the call divides by that zero. */
    int64_t *info;
} isobit_triangular_args;

/* B = alpha A B or alpha B A, as trmm. */
ISOBIT_API isobit_status isobit_triangular_multiply(const isobit_triangular_args *args);

/* B = alpha A^-1 B or alpha B A^-1, as trsm and trtrs. */
ISOBIT_API isobit_status isobit_triangular_solve(const isobit_triangular_args *args);

typedef struct isobit_lu_args {
    size_t struct_size;
    isobit_precision precision;
    isobit_reading reading; /* of A in the system */
    int64_t count;
    isobit_matrix a;
    isobit_matrix pivots; /* min(m, n) x 1 of int64_t: row i was exchanged with row pivots[i] */
    isobit_matrix b;      /* optional; it becomes A^-1 B, unless `info` is not 0 */
    int64_t *info;
} isobit_lu_args;

/* A = P L U, as getrf and gesv. Without B, A may be m x n. `info` is i if U(i, i) is the first zero
 * pivot; the factors are complete even so. For the inverse, let B be the identity. */
ISOBIT_API isobit_status isobit_lu(const isobit_lu_args *args);

/* Takes A and the pivots from isobit_lu, as getrs. `info` is -i if pivot i is not a row. */
ISOBIT_API isobit_status isobit_lu_solve(const isobit_lu_args *args);

typedef struct isobit_determinant_args {
    size_t struct_size;
    isobit_precision precision;
    int64_t count;
    isobit_matrix a, pivots;   /* from isobit_lu */
    isobit_matrix significand; /* 1 x 1; its larger part lies in [1, 2), if finite and not 0 */
    isobit_matrix exponent;    /* 1 x 1 of int64_t */
} isobit_determinant_args;

/* The determinant as significand * 2^exponent, which neither overflows nor underflows. */
ISOBIT_API isobit_status isobit_lu_determinant(const isobit_determinant_args *args);

typedef struct isobit_cholesky_args {
    size_t struct_size;
    isobit_precision precision;
    isobit_part triangle;
    int64_t count;
    isobit_matrix a;
    isobit_matrix b; /* optional; it becomes A^-1 B, unless `info` is not 0 */
    int64_t *info;
} isobit_cholesky_args;

/* A = L L^H or U^H U, as potrf and posv. `info` is the order of the first leading minor that is not
 * positive definite, or has a NaN. */
ISOBIT_API isobit_status isobit_cholesky(const isobit_cholesky_args *args);

/* Takes A from isobit_cholesky, as potrs. `info` is optional, and always 0. */
ISOBIT_API isobit_status isobit_cholesky_solve(const isobit_cholesky_args *args);

typedef struct isobit_triangular_square_args {
    size_t struct_size;
    isobit_precision precision;
    isobit_part triangle;
    int64_t count;
    isobit_matrix a;
} isobit_triangular_square_args;

/* Replaces a triangle by that of L^H L or U U^H, as lauum. */
ISOBIT_API isobit_status isobit_triangular_square(const isobit_triangular_square_args *args);

/* What a matrix holds. */
typedef enum isobit_factors {
    ISOBIT_FACTORS_LU = 0,
    ISOBIT_FACTORS_CHOLESKY = 1,
    ISOBIT_FACTORS_TRIANGLE = 2, /* the matrix itself */
    ISOBIT_FACTORS_UNIT_TRIANGLE = 3
} isobit_factors;

typedef struct isobit_invert_args {
    size_t struct_size;
    isobit_precision precision;
    isobit_factors factors;
    isobit_part triangle; /* not read for LU */
    int64_t count;
    isobit_matrix a;
    isobit_matrix pivots; /* read only for LU */
    /* i if element (i, i) is the first zero on the diagonal, or -i if pivot i is not a row. A is
     * then left as it is. */
    int64_t *info;
} isobit_invert_args;

/* Replaces the factors of a matrix by its inverse, as getri, potri and trtri. */
ISOBIT_API isobit_status isobit_invert(const isobit_invert_args *args);

typedef struct isobit_condition_args {
    size_t struct_size;
    isobit_precision precision;
    isobit_factors factors;
    isobit_part triangle;   /* not read for LU */
    isobit_reading reading; /* a transposed matrix's 1-norm is the infinity norm */
    int64_t count;
    isobit_matrix a;
    isobit_matrix norm;       /* 1 x 1 real: of the matrix that was factored; not for a triangle */
    isobit_matrix reciprocal; /* 1 x 1 real */
    /* Optional, n x 1: the x of 1-norm 1 with the shortest A x that was found, and so nearly a null
     * vector if A is nearly singular. For LU, A is the product of L and U. */
    isobit_matrix witness;
} isobit_condition_args;

/* Estimates the reciprocal of the condition number in the 1-norm, as gecon, pocon and trcon. It is
 * 0 for a singular matrix or a norm that is not positive, and NaN if an input has one. */
ISOBIT_API isobit_status isobit_condition(const isobit_condition_args *args);

#endif
