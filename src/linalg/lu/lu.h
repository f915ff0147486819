/* The LU factorization with partial pivoting. Pivots count from 1, and from a matrix's own top. */
#ifndef ISOBIT_LINALG_LU_LU_H
#define ISOBIT_LINALG_LU_LU_H

#include "linalg/triangular/triangular.h"

static inline triangle lower_factor(matrix factors, isobit_reading reading) {
    return (triangle){factors, ISOBIT_PART_LOWER, reading, true};
}

static inline triangle upper_factor(matrix factors, isobit_reading reading) {
    return (triangle){factors, ISOBIT_PART_UPPER, reading, false};
}

/* A = P L U, as getrf leaves it. Returns the place of the first zero pivot, from 1; or 0. */
#define factor_lu COMPOSITE(isobit_factor_lu)
int64_t factor_lu(linalg_run *run, matrix a, int64_t *pivots);

/* Factors a few dozen columns, and at least as many rows. */
DECLARE_KERNEL(void, isobit_factor_lu_leaf, const matrix *a, int64_t *pivots);

/* Exchanges row i with its pivot's, for i from `first` up to `end`. */
#define interchange_rows COMPOSITE(isobit_interchange_rows)
void interchange_rows(matrix a, const int64_t *pivots, int64_t first, int64_t end);

/* B = A^-1 B, with A read as given. Without pivots, A is L U. */
#define solve_lu COMPOSITE(isobit_solve_lu)
void solve_lu(linalg_run *run, matrix factors, const int64_t *pivots, isobit_reading reading,
              matrix b);

/* Replaces the factors by the inverse, with a small residual in X A = I. */
#define invert_lu COMPOSITE(isobit_invert_lu)
void invert_lu(linalg_run *run, matrix a, const int64_t *pivots);

#endif
