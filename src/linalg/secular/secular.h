/* The secular equation, at the heart of divide and conquer for eigenvalues and singular values. */
#ifndef ISOBIT_LINALG_SECULAR_SECULAR_H
#define ISOBIT_LINALG_SECULAR_SECULAR_H

#include "linalg/matrix.h"

/* 1 + rho sum z_i^2 / (p_i - x) = 0, after deflation: rho > 0, no z_i is negligible, and the d_i
 * ascend and lie apart. The poles p_i are the d_i or, for singular values, their squares. */
typedef struct secular_equation {
    int64_t n;
    const real *d, *z;
    real rho;
    bool squared; /* then d_0 >= 0 */
} secular_equation;

/* Gives the ascending roots x_j, or with `squared` their square roots. Element (i, j) of the n x n
 * `vectors` becomes w_i / (p_i - x_j), where w is the z for which the computed roots are exact (Gu
 * and Eisenstat), so the columns are orthogonal. They are not normalized. */
#define solve_secular REAL_COMPOSITE(isobit_solve_secular)
void solve_secular(linalg_run *run, const secular_equation *equation, real *roots,
                   real_matrix vectors);

#endif
