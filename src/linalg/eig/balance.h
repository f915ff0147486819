/* Balancing: the similarity B = D^-1 P^T A P D, which rounds nothing. */
#ifndef ISOBIT_LINALG_EIG_BALANCE_H
#define ISOBIT_LINALG_EIG_BALANCE_H

#include "linalg/eig/schur.h"

typedef struct balancing {
    span active;       /* B is upper triangular outside it */
    int64_t *partners; /* what each index outside it was exchanged with */
    real *scales;      /* D, or NULL for the identity */
} balancing;

/* Finds and applies P. */
#define isolate_eigenvalues COMPOSITE(isobit_isolate_eigenvalues)
balancing isolate_eigenvalues(linalg_run *run, matrix a);

/* Finds and applies D. No element grows beyond LARGEST_BALANCED, nor D beyond LARGEST_SCALE. */
#define equalize_norms COMPOSITE(isobit_equalize_norms)
void equalize_norms(linalg_run *run, matrix a, balancing *balance);

#define LARGEST_BALANCED BY_PRECISION(0x1p80F, 0x1p920)
#define LARGEST_SCALE BY_PRECISION(0x1p96F, 0x1p960)

/* Takes B's vectors on that side to A's. */
#define undo_balancing COMPOSITE(isobit_undo_balancing)
void undo_balancing(const balancing *balance, isobit_side side, matrix vectors);

#endif
