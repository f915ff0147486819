/* The secular equation, at the heart of divide and conquer for eigenvalues and singular values. */
#ifndef ISOBIT_LINALG_SECULAR_SECULAR_H
#define ISOBIT_LINALG_SECULAR_SECULAR_H

#include "linalg/matrix.h"

/* 1 + rho sum z_i^2 / (p_i - x) = 0, after deflation: rho > 0, no z_i is negligible, and the d_i
 * ascend and lie apart. The poles p_i are the d_i or, for singular values, their squares.
 *
 * The caller scales the problem so that the largest of the |d_i| and rho z_i^2 is of order 1, and
 * deflates to about the epsilon. Then nothing here overflows or underflows. */
typedef struct secular_equation {
    int64_t n;
    const real *d, *z;
    real rho;
    bool squared; /* then d_0 >= 0 */
} secular_equation;

/* Scales each column, of which none is zero, to length 1. */
#define normalize_columns REAL_COMPOSITE(isobit_normalize_columns)
void normalize_columns(linalg_run *run, real_matrix a);

/* A root x_j is kept as its distance from the nearest pole, which gives every p_i - x_j to a few
 * ulp. w is the z for which the computed roots are exact (Gu and Eisenstat), so the vectors are
 * orthogonal. */
typedef struct secular_solution {
    real *origins; /* the d of that pole */
    real *offsets; /* x_j less that pole */
    real *w;
} secular_solution;

/* Gives the ascending roots, or with `squared` their square roots. The solution stays in the
 * workspace. */
#define find_secular_roots REAL_COMPOSITE(isobit_find_secular_roots)
secular_solution find_secular_roots(linalg_run *run, const secular_equation *equation, real *roots);

/* Fills the columns of `vectors`, for the roots from `first` on, with w_i / (p_i - x_j) or, with
 * `unit`, its multiple of length 1. The d and the w may be in any one order. */
DECLARE_REAL_KERNEL(void, isobit_secular_vectors, const secular_equation *equation,
                    const secular_solution *solution, int64_t first, bool unit,
                    real_matrix vectors);
#define secular_vectors(run, ...) REAL_KERNEL(run, isobit_secular_vectors)(__VA_ARGS__)

/* The steps of find_secular_roots, for indices from `first` to before `end`. The `weights` are the
 * rho z_i^2. */
DECLARE_REAL_KERNEL(void, isobit_secular_offsets, const secular_equation *equation,
                    const real *weights, int64_t first, int64_t end,
                    const secular_solution *solution);
DECLARE_REAL_KERNEL(void, isobit_secular_exact_z, const secular_equation *equation, int64_t first,
                    int64_t end, const secular_solution *solution);

/* Merges two lists of indices, along each of which `values` ascend. Of equals, the first list's
 * come first. */
static inline void merge_ascending(const real *values, const int64_t *first, int64_t first_count,
                                   const int64_t *second, int64_t second_count, int64_t *merged) {
    int64_t i = 0, j = 0;
    while (i < first_count && j < second_count) {
        bool is_second = values[second[j]] < values[first[i]];
        *merged++ = is_second ? second[j] : first[i];
        i += !is_second, j += is_second;
    }
    while (i < first_count) *merged++ = first[i++];
    while (j < second_count) *merged++ = second[j++];
}

#endif
