/* Symmetric and Hermitian eigenproblems, under the rules of matrix.h. */
#ifndef ISOBIT_EIGH_H
#define ISOBIT_EIGH_H

#include <isobit/matrix.h>

/* The generalized problems have LAPACK's numbers. In them B is positive definite. */
typedef enum isobit_eigenproblem {
    ISOBIT_EIGEN_STANDARD = 0, /* A x = w x,    with X^H X = I */
    ISOBIT_EIGEN_AX_BX = 1,    /* A x = w B x,  with X^H B X = I */
    ISOBIT_EIGEN_ABX = 2,      /* A B x = w x,  with X^H B X = I */
    ISOBIT_EIGEN_BAX = 3       /* B A x = w x,  with X^H B^-1 X = I */
} isobit_eigenproblem;

typedef struct isobit_eigh_args {
    size_t struct_size;
    isobit_precision precision;
    isobit_eigenproblem problem;
    /* Of A and B. Nothing else is read, nor are the imaginary parts of the diagonals. */
    isobit_part triangle;
    int64_t count;
    isobit_matrix a; /* n x n; only read */
    isobit_matrix b; /* n x n, in a generalized problem alone; becomes its Cholesky factor */
    /* k x 1, real: k of the ascending eigenvalues, from number `first` on, counted from 0. */
    isobit_matrix values;
    isobit_matrix vectors; /* optional, n x k; it may be `a` itself */
    int64_t first;
    /* Optional, 1 x 1 of int64_t, to select by value instead: it becomes the number of eigenvalues
     * in (above, up_to]. The lowest k of them are given; if there are fewer, the rest of `values`
     * and `vectors` is not computed. */
    isobit_matrix found;
    double above, up_to;
    /* 1 if A is not finite or the iteration failed, and n + i if B's leading minor of order i is
     * not positive definite. Then the values and vectors are NaN, or none is found. */
    int64_t *info;
} isobit_eigh_args;

/* Eigenvalues, and perhaps their vectors, as syevd, syevx, sygvd and sygvx. A value has the same
 * bits whatever else is wanted, and so has a vector of the standard problem. In each vector, the
 * first element of the largest modulus is real and positive. Equal values keep the order in which
 * they are found: for a diagonal matrix, that of its diagonal. */
ISOBIT_API isobit_status isobit_eigh(const isobit_eigh_args *args);

#endif
