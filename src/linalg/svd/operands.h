/* What the SVD and least squares do to their operands before and after. */
#ifndef ISOBIT_LINALG_SVD_OPERANDS_H
#define ISOBIT_LINALG_SVD_OPERANDS_H

#include <isobit/svd.h>

#include "linalg/matrix.h"

/* The `info` of a matrix with this largest_part. */
static inline int64_t outcome_of(real largest) {
    return isnan(largest) ? ISOBIT_SVD_HAS_NAN : isinf(largest) ? ISOBIT_SVD_HAS_INFINITY : 0;
}

/* Multiplies by a power of two, which it returns, so that sums of the largest elements' products
 * neither overflow nor underflow. It shrinks no more than it must, to spare the smallest. */
static inline real scale_safely(linalg_run *run, matrix a, real largest) {
    const real least = (real)0x1p-8, most = BY_PRECISION(0x1p40F, 0x1p400);
    if (!isfinite(largest) || (largest >= least && largest <= most)) return 1;
    const real scale = normalizing_scale(largest) * (largest > most ? most : 1);
    scale_matrix(run, a, ISOBIT_PART_ALL, scale);
    return scale;
}

/* Of a matrix that is not empty. */
static inline real_matrix values_of(isobit_matrix s, int64_t member) {
    return (real_matrix){(real *)s.data + member * s.step, s.rows, 1, s.rows};
}

static inline void unscale_values(real_matrix s, real scale) {
    for (int64_t i = 0; scale != 1 && i < s.rows; i++) s.data[i] /= scale;
}

#endif
