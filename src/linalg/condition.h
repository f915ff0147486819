/* Estimates of a condition number, from a factorization. */
#ifndef ISOBIT_LINALG_CONDITION_H
#define ISOBIT_LINALG_CONDITION_H

#include "linalg/matrix.h"

/* Replaces the column x by A^-1 x, or by A^-H x. It need not guard against overflow, or against a
 * division by zero. */
typedef void column_solver(linalg_run *run, const void *factors, bool adjoint, matrix x);

/* An estimate, from above, of 1 / (norm |A^-1|) in the 1-norm, where `norm` is that of A. For the
 * infinity norm, let the solver exchange its two cases. It is 1 for n = 0, NaN for a NaN `norm`,
 * and 0 for a zero or infinite one. It is also 0 if a solution is not finite at any scale, so a
 * caller who wants NaN for NaN factors looks for them when it gets 0.
 * `witness` is NULL, or gets that of isobit_condition_args. */
#define reciprocal_condition COMPOSITE(isobit_reciprocal_condition)
real reciprocal_condition(linalg_run *run, int64_t n, real norm, column_solver *solve,
                          const void *factors, element *witness);

#endif
