/* The QR factorization by Householder reflectors, under the rules of matrix.h. Below, A is m x n
 * and k = min(m, n). */
#ifndef ISOBIT_QR_H
#define ISOBIT_QR_H

#include <isobit/matrix.h>

typedef struct isobit_qr_args {
    size_t struct_size;
    isobit_precision precision;
    int64_t count;
    isobit_matrix a;   /* becomes R, with the reflectors below it */
    isobit_matrix tau; /* k x 1: the reflectors' factors */
    /* Optional, n x 1 of int64_t, for A P = Q R. The columns whose entries are not 0 go first, and
     * then always the first of the longest. Column j of A P was column pivots[j] of A. */
    isobit_matrix pivots;
} isobit_qr_args;

/* A = Q R, as geqrf and geqp3. R's diagonal is real, of either sign. */
ISOBIT_API isobit_status isobit_qr(const isobit_qr_args *args);

typedef struct isobit_form_q_args {
    size_t struct_size;
    isobit_precision precision;
    int64_t count;
    isobit_matrix a;   /* m >= n; it starts with a column for each reflector */
    isobit_matrix tau; /* at most n x 1 */
} isobit_form_q_args;

/* Replaces A by the first n columns of Q, as orgqr. */
ISOBIT_API isobit_status isobit_form_q(const isobit_form_q_args *args);

typedef struct isobit_apply_q_args {
    size_t struct_size;
    isobit_precision precision;
    isobit_side side;
    isobit_reading reading; /* AS_IS or ADJOINT */
    int64_t count;
    isobit_matrix reflectors; /* as many rows as Q, and a column for each element of tau */
    isobit_matrix tau, c;
} isobit_apply_q_args;

/* C = Q C or C Q, as ormqr. */
ISOBIT_API isobit_status isobit_apply_q(const isobit_apply_q_args *args);

typedef struct isobit_qr_solve_args {
    size_t struct_size;
    isobit_precision precision;
    isobit_reading reading; /* AS_IS or ADJOINT */
    int64_t count;
    isobit_matrix a; /* becomes its QR factorization, or if m < n the adjoint of its adjoint's */
    /* max(m, n) rows, which start with B and then with X. Of an overdetermined system, the rest of
     * each column then has the residual's length. */
    isobit_matrix b;
    int64_t *info; /* i if R(i, i) is the first zero on the diagonal; X is then not computed */
} isobit_qr_solve_args;

/* The least-squares or the shortest solution of A X = B, for an A of full rank, as gels. For an A
 * that is all zeros, X is too. */
ISOBIT_API isobit_status isobit_qr_solve(const isobit_qr_solve_args *args);

#endif
