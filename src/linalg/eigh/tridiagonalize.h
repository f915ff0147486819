/* The reduction of a Hermitian matrix to a real tridiagonal one, by Householder reflectors. */
#ifndef ISOBIT_LINALG_EIGH_TRIDIAGONALIZE_H
#define ISOBIT_LINALG_EIGH_TRIDIAGONALIZE_H

#include "linalg/matrix.h"

/* The reduction works on a "staircase": the lower triangle, with the whole of each square of one
 * cache line's side on the diagonal. Zeros pad its columns to whole lines, and their number to
 * whole quartets, so that no loop has a remainder. */
enum { STAIR = ISOBIT_CACHE_LINE / sizeof(element), QUARTET = 4 };

static inline int64_t stair_top(int64_t row) { return row & -(int64_t)STAIR; }

/* Copies a triangle of `a`, less the imaginary parts of its diagonal, to a staircase in the
 * workspace. Returns its n x n part. */
#define take_staircase COMPOSITE(isobit_take_staircase)
matrix take_staircase(linalg_run *run, matrix a, isobit_part triangle);

/* The power of two by which a matrix with this largest part is multiplied. Sums of its squares stay
 * finite, and there is much room below for small elements. 0 if it is not finite. */
static inline real working_scale(real largest) {
    const real size = BY_PRECISION(0x1p36F, 0x1p480);
    if (!isfinite(largest)) return 0;
    return normalizing_scale(real_greater(largest, size * REAL_SMALLEST)) * size;
}

/* Q^H A Q, from the lower triangle of that part, which has had its working_scale. Leaves
 * Q's n - 1 reflectors below the subdiagonal, as sytrd does. */
#define tridiagonalize COMPOSITE(isobit_tridiagonalize)
void tridiagonalize(linalg_run *run, matrix a, real *diagonal, real *subdiagonal, element *tau);

/* One pass over a staircase from row and column `first` on: A += v w^H + w v^H, if there is a v,
 * and then y = A x. The vectors are padded too, and are zero before `first`. */
typedef struct hermitian_sweep {
    matrix a; /* with its padding */
    int64_t first;
    const element *v, *w, *x;
    bool backwards; /* from the last stair to the first */
} hermitian_sweep;

/* Does the stairs from column `start` to before `end`, and gives their part of y from row `start`
 * on. Before `first` that is garbage. */
DECLARE_KERNEL(void, isobit_sweep_hermitian, const hermitian_sweep *sweep, int64_t start,
               int64_t end, element *y);
#define sweep_hermitian(run, ...) KERNEL(run, isobit_sweep_hermitian)(__VA_ARGS__)

#endif
