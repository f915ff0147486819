/* Kernels for matrices so small that latency is their whole cost. They call nothing, so the drop-in
 * links them too. */
#ifndef ISOBIT_LINALG_SMALL_SMALL_H
#define ISOBIT_LINALG_SMALL_SMALL_H

#include "linalg/matrix.h"

/* The largest orders, which decide the bits. In the first, a column fills two cache lines. */
#define SMALL_ORDER (1024 / ISOBIT_REAL_BITS / PARTS)
#define CHOLESKY_LEAF (64 / PARTS)

/* As factor_lu, for a square. Each term is fused with its element in turn. If the factors have a
 * NaN, their last element has one. */
DECLARE_KERNEL(int64_t, isobit_factor_small_lu, const matrix *a, int64_t *pivots);

/* B = A^-1 B for up to SMALL_ORDER columns, with the bits of solve_triangular. The pivots must be
 * those of the kernel above. A column with a NaN starts with one. */
DECLARE_KERNEL(void, isobit_solve_small_lu, const matrix *factors, const int64_t *pivots,
               const matrix *b);

/* As factor_cholesky, with one chain of fused products from +0 for each element. If it succeeds,
 * the factor has no NaN. `room` has n columns of n elements, each rounded up to a cache line. */
DECLARE_KERNEL(int64_t, isobit_factor_small_cholesky, isobit_part part, const matrix *a,
               element *room);

#endif
