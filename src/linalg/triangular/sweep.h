/* The kernels behind triangular.h, for one diagonal block.
 *
 * A sweep meets the unknowns in the order of substitution. Unknown i has one chain of fused
 * products with those before it, from +0. A solution is (b - chain) / diagonal, and a product ends
 * the chain with the diagonal's term. So no right-hand side depends on another, or on a tile. */
#ifndef ISOBIT_LINALG_TRIANGULAR_SWEEP_H
#define ISOBIT_LINALG_TRIANGULAR_SWEEP_H

#include "linalg/triangular/triangular.h"

typedef enum sweep_kind { SOLVING, MULTIPLYING } sweep_kind;

/* The coefficient of unknown k in equation i is origin[i * row + k * term], for k <= i. */
typedef struct sweep {
    const element *origin;
    int64_t order, row, term;
    bool unit, backward; /* backward, unknown 0 is the last in memory */
} sweep;

static inline bool is_read_by_rows(isobit_side side, triangle t) {
    return ((t.reading & ISOBIT_TRANSPOSED) != 0) != (side == ISOBIT_RIGHT);
}

static inline bool runs_backward(isobit_side side, triangle t) {
    return (t.part == ISOBIT_PART_LOWER) == is_read_by_rows(side, t);
}

static inline sweep sweep_of(isobit_side side, triangle t) {
    const int64_t n = t.stored.rows, leading = t.stored.leading;
    const bool by_rows = is_read_by_rows(side, t);
    const int64_t row = by_rows ? leading : 1, term = by_rows ? 1 : leading;
    if (runs_backward(side, t))
        return (sweep){&AT(t.stored, n - 1, n - 1), n, -row, -term, t.unit, true};
    return (sweep){t.stored.data, n, row, term, t.unit, false};
}

static inline int64_t count_sides(isobit_side side, matrix b) {
    return side == ISOBIT_LEFT ? b.columns : b.rows;
}

/* Unknown 0 of right-hand side j, and the step to the next. */
static inline element *first_unknown(isobit_side side, matrix b, int64_t j, bool backward,
                                     int64_t *step) {
    const bool left = side == ISOBIT_LEFT;
    *step = (left ? 1 : b.leading) * (backward ? -1 : 1);
    return left ? &AT(b, backward ? b.rows - 1 : 0, j) : &AT(b, j, backward ? b.columns - 1 : 0);
}

/* Lanes hold different right-hand sides. */
DECLARE_KERNEL(void, isobit_sweep_panels, linalg_run *run, sweep_kind kind, isobit_side side,
               const triangle *t, const matrix *b);

/* Solves for one real right-hand side, with lanes on different equations, which must be adjacent.
 * `x` is unknown 0, and `sums` has room for all. */
DECLARE_KERNEL(void, isobit_sweep_vector, const sweep *by, element *x, int64_t step, element *sums);

#endif
