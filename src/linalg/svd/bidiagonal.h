/* The singular values and vectors of a real, finite, upper bidiagonal matrix. */
#ifndef ISOBIT_LINALG_SVD_BIDIAGONAL_H
#define ISOBIT_LINALG_SVD_BIDIAGONAL_H

#include "linalg/matrix.h"

typedef struct bidiagonal {
    int64_t n;
    real *d, *e;       /* the diagonal and what lies above it, each with room for n elements */
    bool saves_memory; /* see isobit_svd_args */
} bidiagonal;

static inline bidiagonal piece_of(bidiagonal b, int64_t first, int64_t n) {
    return (bidiagonal){n, b.d + first, b.e + first, b.saves_memory};
}

/* B = U S V^T. The values replace d in descending order, and e is lost. U and V are n x n, and U,
 * or both, may be left out as {0}. False if an iteration did not converge. */
#define decompose_bidiagonal REAL_COMPOSITE(isobit_decompose_bidiagonal)
bool decompose_bidiagonal(linalg_run *run, bidiagonal b, real_matrix u, real_matrix v);

/* Replaces each row c^T by (B^+ c)^T, where B's largest `rank` values are taken to be `values` and
 * the others 0. No singular vector is formed. B is lost. False as above. */
#define apply_pseudoinverse REAL_COMPOSITE(isobit_apply_pseudoinverse)
bool apply_pseudoinverse(linalg_run *run, bidiagonal b, const real *values, int64_t rank,
                         real_matrix rows);

/* The steps of those leave the values in any order. */

/* By QR iteration, whose rotations it applies to U and V. If V has n + 1 columns then so has B,
 * with e[n - 1] in the last, and V's last becomes the null vector. */
#define iterate_bidiagonal REAL_COMPOSITE(isobit_iterate_bidiagonal)
bool iterate_bidiagonal(linalg_run *run, bidiagonal b, real_matrix u, real_matrix v);

/* Joins the decompositions of the rows before and after row `middle`. As above, V may have n + 1
 * columns. `order` lists each half's values by size, counted from the half's start; and then all.
 */
#define merge_bidiagonals REAL_COMPOSITE(isobit_merge_bidiagonals)
void merge_bidiagonals(linalg_run *run, bidiagonal b, int64_t middle, int64_t *order, real_matrix u,
                       real_matrix v);

/* The same without the halves' U and V. `ends` has the first and last rows of their V, and `left`
 * any rows times their U; both become those of the whole. The merge stays in the workspace. */
typedef struct merger merger;
#define merge_implicitly REAL_COMPOSITE(isobit_merge_implicitly)
const merger *merge_implicitly(linalg_run *run, bidiagonal b, int64_t middle, int64_t *order,
                               real_matrix left, real_matrix ends);

/* Takes rows of coordinates in the whole's V to those in the halves'. */
#define undo_merge REAL_COMPOSITE(isobit_undo_merge)
void undo_merge(linalg_run *run, const merger *m, real_matrix rows);

/* The values alone, by a search for each. No element's size is above `largest`, and no column of
 * the inverse sums to more than 1 / `smallest`. Their ratio is within SEARCHED_RANGE. */
#define search_singular_values REAL_COMPOSITE(isobit_search_singular_values)
void search_singular_values(linalg_run *run, bidiagonal b, real smallest, real largest);
#define SEARCHED_RANGE BY_PRECISION(0x1p36F, 0x1p400)

/* What the factorization of B^T B - x tells of the eigenvalues around each of some points x. */
typedef struct probes {
    real *points;
    real *below;     /* how many eigenvalues lie below it */
    real *down, *up; /* Laguerre's steps from it, which may be NaN */
} probes;

enum { PROBE_BATCH = 64 }; /* each array has room for whole batches, and each point is positive */

/* `squares` holds the squares of B's elements, and 0 in e[n - 1]. */
DECLARE_REAL_KERNEL(void, isobit_probe_spectrum, bidiagonal squares, const probes *at,
                    int64_t first, int64_t end);

#endif
