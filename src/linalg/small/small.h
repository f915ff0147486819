/* Kernels for matrices so small that latency is their whole cost. They call nothing, so the drop-in
 * links them too. */
#ifndef ISOBIT_LINALG_SMALL_SMALL_H
#define ISOBIT_LINALG_SMALL_SMALL_H

#include "linalg/triangular/sweep.h"

/* The largest orders, which decide the bits. In the first, a column fills two cache lines. */
#define SMALL_ORDER (1024 / ISOBIT_REAL_BITS / PARTS)
#define CHOLESKY_LEAF (64 / PARTS)

/* As factor_lu, for a square. Each term is fused with its element in turn. If the factors have a
 * NaN, their last element has one. */
DECLARE_KERNEL(int64_t, isobit_factor_small_lu, const matrix *a, int64_t *pivots);

/* B = A^-1 B for up to SMALL_ORDER columns, with the bits of solve_triangular. No pivot may lie
 * above its row. A column with a NaN starts with one. */
DECLARE_KERNEL(void, isobit_solve_small_lu, const matrix *factors, const int64_t *pivots,
               const matrix *b);

/* As factor_cholesky, with one chain of fused products from +0 for each element. If it succeeds,
 * the factor has no NaN. `room` has n columns of n elements, each rounded up to a cache line. */
DECLARE_KERNEL(int64_t, isobit_factor_small_cholesky, isobit_part part, const matrix *a,
               element *room);

/* As factor_qr, and as form_q with a reflector for each column, with their bits. False, with
 * nothing stored, for all but the smallest real squares, and for any that is awkward or gives a
 * NaN. */
DECLARE_KERNEL(bool, isobit_factor_small_qr, const matrix *a, element *tau);
DECLARE_KERNEL(bool, isobit_form_small_q, const matrix *a, const element *tau);

/* Whether a sweep of this order is quickest in scalars. */
static inline bool suits_scalars(int64_t order, matrix b) {
    return b.rows * b.columns <= 32 && b.rows * b.columns * order * PARTS <= 256;
}

DECLARE_KERNEL(void, isobit_sweep_scalars, sweep_kind kind, isobit_side side, const triangle *t,
               const matrix *b);

#endif
