/* The reduction and the way back, for a matrix so small that vectors and calls would cost more than
 * its arithmetic. */
#ifndef ISOBIT_LINALG_EIGH_TINY_H
#define ISOBIT_LINALG_EIGH_TINY_H

#include "linalg/eigh/tridiagonalize.h"

enum { MOST_TINY_ORDER = PARTS == 1 ? 12 : 7 }; /* it decides roundings */

typedef struct tiny_reduction {
    element columns[MOST_TINY_ORDER][MOST_TINY_ORDER]; /* A, and then the reflectors */
    element tau[MOST_TINY_ORDER];
} tiny_reduction;

/* Tridiagonalizes a triangle of `a` times its working_scale, and returns that. */
DECLARE_KERNEL(real, isobit_reduce_tiny, matrix a, isobit_part triangle, tiny_reduction *reduction,
               real *diagonal, real *subdiagonal);
#define reduce_tiny(run, ...) KERNEL(run, isobit_reduce_tiny)(__VA_ARGS__)

/* As transform_back. */
DECLARE_KERNEL(void, isobit_transform_tiny, const tiny_reduction *reduction, matrix vectors);
#define transform_tiny(run, ...) KERNEL(run, isobit_transform_tiny)(__VA_ARGS__)

#endif
