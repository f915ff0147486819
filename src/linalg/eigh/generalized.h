/* A generalized eigenproblem as a standard one, by the Cholesky factor in B = L L^H. */
#ifndef ISOBIT_LINALG_EIGH_GENERALIZED_H
#define ISOBIT_LINALG_EIGH_GENERALIZED_H

#include <isobit/eigh.h>

#include "linalg/triangular/triangular.h"

/* Replaces the lower triangle of A by that of L^-1 A L^-H, or in the products' problems L^H A L.
 * Spoils the upper one. */
#define reduce_to_standard COMPOSITE(isobit_reduce_to_standard)
void reduce_to_standard(linalg_run *run, isobit_eigenproblem problem, triangle l, matrix a);

/* Turns eigenvectors of that matrix into the problem's own, and fixes their phases. */
#define restore_generalized_vectors COMPOSITE(isobit_restore_generalized_vectors)
void restore_generalized_vectors(linalg_run *run, isobit_eigenproblem problem, triangle l,
                                 matrix vectors);

#endif
