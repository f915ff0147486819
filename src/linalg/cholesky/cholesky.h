/* The Cholesky factorization. */
#ifndef ISOBIT_LINALG_CHOLESKY_CHOLESKY_H
#define ISOBIT_LINALG_CHOLESKY_CHOLESKY_H

#include "linalg/matrix.h"

/* A = L L^H or U^H U within that triangle, as potrf leaves it. Returns 0, or the order of the first
 * leading minor that is not positive definite. */
#define factor_cholesky COMPOSITE(isobit_factor_cholesky)
int64_t factor_cholesky(linalg_run *run, isobit_part part, matrix a);

/* B = A^-1 B, from the factor. */
#define solve_cholesky COMPOSITE(isobit_solve_cholesky)
void solve_cholesky(linalg_run *run, isobit_part part, matrix factor, matrix b);

/* Replaces a triangle by that of L^H L or U U^H. */
#define square_triangle COMPOSITE(isobit_square_triangle)
void square_triangle(linalg_run *run, isobit_part part, matrix a);

/* Replaces the factor by that triangle of A^-1. */
#define invert_cholesky COMPOSITE(isobit_invert_cholesky)
void invert_cholesky(linalg_run *run, isobit_part part, matrix a);

#endif
