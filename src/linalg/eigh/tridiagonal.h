/* The eigenproblem of a real symmetric tridiagonal matrix. */
#ifndef ISOBIT_LINALG_EIGH_TRIDIAGONAL_H
#define ISOBIT_LINALG_EIGH_TRIDIAGONAL_H

#include "linalg/matrix.h"

/* Which of the ascending eigenvalues are wanted: `count` from `first` on. With `by_interval`, the
 * solver sets `first`, and lowers `count`, to those that lie in (above, up_to] when multiplied by
 * `unit`. */
typedef struct eigen_selection {
    int64_t first, count;
    bool by_interval;
    real unit;
    double above, up_to;
    int64_t found; /* in the interval */
} eigen_selection;

/* Replaces the diagonal `d` by all the eigenvalues, in ascending order, and spoils the subdiagonal
 * `e`. Both are finite and far from overflow. If `vectors` has data, its first columns become the
 * selected eigenvectors. No bit of a value or a vector depends on what else is wanted. Returns
 * whether it converged. */
#define solve_tridiagonal REAL_COMPOSITE(isobit_solve_tridiagonal)
bool solve_tridiagonal(linalg_run *run, int64_t n, real *d, real *e, eigen_selection *selection,
                       real_matrix vectors);

/* The rest is what its files share.
 *
 * Divide and conquer needs only the first and last rows of its parts' eigenvectors to find the
 * values. With `ends_only` a matrix of eigenvectors has just those two. */

enum { MOST_LEAF_ORDER = 12 };

/* Whether e, between two diagonal elements, is below the rounding of their geometric mean. */
static inline bool is_negligible_between(real e, real before, real after) {
    const real half_epsilon = REAL_EPSILON / 2, a = real_abs(before), b = real_abs(after);
    return real_abs(e) <= half_epsilon * real_greater(a, b) &&
           real_abs(e) <= half_epsilon * real_sqrt(a) * real_sqrt(b);
}

/* The same problem, whole, for n up to MOST_LEAF_ORDER. It leaves `e` as it is. */
DECLARE_REAL_KERNEL(bool, isobit_solve_leaf, int64_t n, real *d, const real *e, bool ends_only,
                    real_matrix vectors);
#define solve_leaf(run, ...) REAL_KERNEL(run, isobit_solve_leaf)(__VA_ARGS__)

/* Two solved halves, and the subdiagonal element that was torn out between them. */
typedef struct solved_halves {
    real *d; /* the ascending values of one, and then of the other */
    real coupling;
    real_matrix vectors[2];
    bool ends_only;
} solved_halves;

/* Makes `d` the values of the whole, and gives the vectors that are selected, or all for NULL. The
 * halves' vectors may lie within `vectors`. */
#define merge_halves REAL_COMPOSITE(isobit_merge_halves)
void merge_halves(linalg_run *run, const solved_halves *halves, eigen_selection *selection,
                  real_matrix vectors);

static inline void resolve_selection(eigen_selection *selection, int64_t n, const real *values) {
    if (!selection->by_interval) return;
    int64_t first = 0;
    while (first < n && values[first] * selection->unit <= selection->above) first++;
    int64_t end = first;
    while (end < n && values[end] * selection->unit <= selection->up_to) end++;
    selection->first = first, selection->found = end - first;
    selection->count = isobit_min(selection->count, end - first);
}

#endif
