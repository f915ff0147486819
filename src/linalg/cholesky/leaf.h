/* The kernel behind cholesky.h. */
#ifndef ISOBIT_LINALG_CHOLESKY_LEAF_H
#define ISOBIT_LINALG_CHOLESKY_LEAF_H

#include "linalg/matrix.h"

#define CHOLESKY_LEAF (64 / PARTS) /* the largest order that it takes, which decides the bits */

/* As factor_cholesky. Each element has one chain of fused products, from +0. */
DECLARE_KERNEL(int64_t, isobit_factor_cholesky_leaf, linalg_run *run, isobit_part part,
               const matrix *a);

#endif
