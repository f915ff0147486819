/* The Schur form A = Z T Z^H, by the QR algorithm. A real T has 2 x 2 blocks for conjugate pairs.
 */
#ifndef ISOBIT_LINALG_EIG_SCHUR_H
#define ISOBIT_LINALG_EIG_SCHUR_H

#include "linalg/matrix.h"

/* Anything below this counts as zero beside the matrix, which has been scaled. */
#define NEGLIGIBLE (REAL_SMALLEST / REAL_EPSILON)

typedef struct eigenvalue {
    real re, im;
} eigenvalue;

/* A matrix on its way to the Schur form. The bits of its diagonal blocks depend on nothing else. */
typedef struct schur_problem {
    matrix h;
    matrix z;   /* takes each transformation from the right; it may have no rows */
    bool whole; /* or else only the diagonal blocks come out right */
} schur_problem;

/* The rows and columns from `start` up to `end`. */
typedef struct span {
    int64_t start, end;
} span;

/* Of the rows above an active block, the first that must be kept right; of the columns after it,
 * the end. */
static inline int64_t first_kept_row(const schur_problem *p, span active) {
    return p->whole ? 0 : active.start;
}

static inline int64_t end_of_kept_columns(const schur_problem *p, span active) {
    return p->whole ? p->h.columns : active.end;
}

/* Of the diagonal block that starts at `start`, and of the one that ends before `end`. */
static inline int64_t block_size_from(matrix t, int64_t start) {
    return PARTS == 1 && start + 1 < t.rows && AT(t, start + 1, start) != 0 ? 2 : 1;
}

static inline int64_t block_size_before(matrix t, int64_t end) {
    return end >= 2 ? block_size_from(t, end - 2) : 1;
}

/* Reduces a matrix that is upper triangular outside `active`. Leaves the reflectors, two fewer than
 * the active rows, in hessenberg_reflectors. */
#define reduce_to_hessenberg COMPOSITE(isobit_reduce_to_hessenberg)
void reduce_to_hessenberg(linalg_run *run, matrix a, span active, element *tau);

static inline matrix hessenberg_reflectors(matrix a, span active) {
    int64_t size = active.end - active.start;
    return BLOCK(a, active.start + 1, active.start, size - 1, size - 2);
}

#define clear_reflectors COMPOSITE(isobit_clear_hessenberg_reflectors)
void clear_reflectors(matrix a, span active);

/* These take a Hessenberg matrix to the Schur form. They return 0, or if the iteration fails, the
 * row from which on it has converged. */
#define iterate_to_schur_form COMPOSITE(isobit_iterate_to_schur_form)
int64_t iterate_to_schur_form(linalg_run *run, const schur_problem *p, span unreduced);

/* Up to this order a full matrix is a Hessenberg matrix with a bulge. If all of it is unreduced,
 * they take it as it is. */
#define LARGEST_UNREDUCED (2 + 2 / PARTS)

DECLARE_KERNEL(int64_t, isobit_iterate_small, linalg_run *run, const schur_problem *p);
#define iterate_small(run, ...) KERNEL(run, isobit_iterate_small)(run, __VA_ARGS__)

/* Aggressive early deflation in the last `size` rows of an active block. Returns how many of those
 * rows remain active, and stores their eigenvalues in `shifts`; or -1 if the iteration fails. */
#define deflate_early COMPOSITE(isobit_deflate_early)
int64_t deflate_early(linalg_run *run, const schur_problem *p, span active, int64_t size,
                      eigenvalue *shifts);

/* In a whole Schur form, exchanges the block of `upper` rows at `start` with the next, of `lower`
 * rows. Refuses if they are too close for that to be stable. */
DECLARE_KERNEL(bool, isobit_swap_blocks, const schur_problem *p, int64_t start, int64_t upper,
               int64_t lower);
#define swap_blocks(run, ...) KERNEL(run, isobit_swap_blocks)(__VA_ARGS__)

#endif
