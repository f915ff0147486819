/* The eigenproblem of a general n x n matrix, under the rules of matrix.h.
 *
 * `values` is n x 1, and complex in every type. A real matrix's conjugate pairs are adjacent, and
 * the first of each has a positive imaginary part. */
#ifndef ISOBIT_EIG_H
#define ISOBIT_EIG_H

#include <isobit/matrix.h>

typedef struct isobit_eig_args {
    size_t struct_size;
    isobit_precision precision;
    /* In a real type, 0 packs the vectors as LAPACK does: a pair's columns hold the real and the
     * imaginary part of the first one's vector. Otherwise `left` and `right` are complex. */
    int32_t complex_vectors;
    int64_t count;
    isobit_matrix a; /* is destroyed */
    isobit_matrix values;
    isobit_matrix left, right; /* optional, n x n: u^H A = value u^H, and A v = value v */
    /* i if the first i values were not found; those and the vectors are then NaN. It is n for a
     * matrix that is not finite. */
    int64_t *info;
} isobit_eig_args;

/* Eigenvalues and eigenvectors, as geev. A vector has unit length, and its first element of the
 * largest modulus is real and positive. No output depends on which others are asked for. */
ISOBIT_API isobit_status isobit_eig(const isobit_eig_args *args);

typedef struct isobit_schur_args {
    size_t struct_size;
    isobit_precision precision;
    int64_t count;
    isobit_matrix a; /* becomes T */
    isobit_matrix values;
    isobit_matrix vectors; /* optional, n x n: Z */
    int64_t *info;         /* as for isobit_eig */
} isobit_schur_args;

/* A = Z T Z^H with a unitary Z and an upper triangular T, as gees. But a real T has a 2 x 2 block
 * for each conjugate pair, with equal elements on its diagonal and opposite signs off it. */
ISOBIT_API isobit_status isobit_schur(const isobit_schur_args *args);

typedef struct isobit_reorder_schur_args {
    size_t struct_size;
    isobit_precision precision;
    int64_t count;
    isobit_matrix t, values, vectors; /* as isobit_schur leaves them; `values` is only written */
    isobit_matrix selected;           /* n x 1 of int64_t; a pair is selected if either is not 0 */
    /* 1 if two blocks were too close to exchange, which leaves a Schur form that is partly in
     * order; or if T is not finite, which leaves NaNs. */
    int64_t *info;
} isobit_reorder_schur_args;

/* Moves the selected eigenvalues to the front, and keeps their order and that of the others. */
ISOBIT_API isobit_status isobit_reorder_schur(const isobit_reorder_schur_args *args);

#endif
