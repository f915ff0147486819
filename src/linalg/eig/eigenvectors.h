/* Eigenvectors from a Schur form. In a real type the columns of a conjugate pair hold the real and
 * the imaginary part of the first one's vector. */
#ifndef ISOBIT_LINALG_EIG_EIGENVECTORS_H
#define ISOBIT_LINALG_EIG_EIGENVECTORS_H

#include "linalg/eig/schur.h"

/* Replaces Z by eigenvectors of Z T Z^H, of moderate length. The left ones destroy T. */
#define find_eigenvectors COMPOSITE(isobit_find_eigenvectors)
void find_eigenvectors(linalg_run *run, isobit_side side, matrix t, matrix z);

/* Gives each unit length and the phase of fix_phase. With `unpack`, a real column has room for
 * twice its rows, and becomes the complex vector of its own eigenvalue. */
#define normalize_eigenvectors COMPOSITE(isobit_normalize_eigenvectors)
void normalize_eigenvectors(linalg_run *run, const eigenvalue *values, matrix vectors, bool unpack);

/* The lists of a substitution are padded with zeros to a multiple of this. */
#define SUBSTITUTION_GROUP (ISOBIT_CACHE_LINE / (int64_t)sizeof(real))

/* The right eigenvectors of some diagonal blocks of T, side by side. Each is complex, in any type.
 */
typedef struct substitution {
    matrix t;
    int64_t count;
    const real *re, *im; /* the eigenvalues */
    const real *starts;  /* of their blocks, ascending */
    matrix x;            /* column i has element i of each vector */
} substitution;

/* Solves for whole blocks of `rows`, where x holds the products of T with the later elements. A
 * vector that would grow too large is scaled down, in all its elements. */
DECLARE_KERNEL(void, isobit_substitute, const substitution *s, span rows);
#define substitute(run, ...) KERNEL(run, isobit_substitute)(__VA_ARGS__)

#endif
