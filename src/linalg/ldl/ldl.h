/* Bunch and Kaufman's factorization (Math. Comp. 31, 1977), in LAPACK's storage.
 *
 * The lower triangle is eliminated from its first row down, and the upper from its last row up. So
 * that one text serves both, it counts places in that order. A step eliminates one place or two,
 * after exchanging the last of them with a later one. The columns of earlier steps stay as they
 * were. */
#ifndef ISOBIT_LINALG_LDL_LDL_H
#define ISOBIT_LINALG_LDL_LDL_H

#include "linalg/structured/symmetric.h"

typedef struct ldl_factors {
    symmetric s;
    int64_t *pivots;
} ldl_factors;

/* The row and column of a place, and the place of a row. */
static inline int64_t row_of(const ldl_factors *f, int64_t place) {
    return f->s.part == ISOBIT_PART_LOWER ? place : f->s.stored.rows - 1 - place;
}

/* The places from `start` to before `end`, as rows. */
typedef struct span {
    int64_t first, count;
} span;

static inline span rows_between(const ldl_factors *f, int64_t start, int64_t end) {
    return (span){f->s.part == ISOBIT_PART_LOWER ? start : f->s.stored.rows - end, end - start};
}

static inline span rows_from(const ldl_factors *f, int64_t start) {
    return rows_between(f, start, f->s.stored.rows);
}

static inline matrix rows_in(matrix a, span rows) {
    return BLOCK(a, rows.first, 0, rows.count, a.columns);
}

static inline matrix square_in(matrix a, span rows) {
    return BLOCK(a, rows.first, rows.first, rows.count, rows.count);
}

/* The step that a place belongs to: how many it eliminates, and the row that it exchanges. */
static inline int64_t step_size(const ldl_factors *f, int64_t place) {
    return f->pivots[row_of(f, place)] < 0 ? 2 : 1;
}

static inline int64_t partner_row(const ldl_factors *f, int64_t place) {
    return isobit_abs(f->pivots[row_of(f, place)]) - 1;
}

static inline void swap_elements(element *x, element *y) {
    const element kept = *x;
    *x = *y, *y = kept;
}

static inline void swap_rows(matrix a, int64_t first, int64_t second) {
    for (int64_t j = 0; j < a.columns; j++) swap_elements(&AT(a, first, j), &AT(a, second, j));
}

/* Solves (a u; l d) x = y as x0 = (p y0 - y1) t / l and x1 = (q y1 - y0) t / u. In a pivot, u and l
 * are the large elements, so none of this overflows needlessly. */
typedef struct pair_inverse {
    element p, q, t, u, l;
} pair_inverse;

static inline pair_inverse invert_pair(element a, element u, element l, element d) {
    const element p = over(d, u), q = over(a, l);
    return (pair_inverse){p, q, over(1, times(p, q) - (real)1), u, l};
}

/* Exchanges a place with a later one, in the matrix of the places from `start` on. */
#define exchange_places COMPOSITE(isobit_exchange_places)
void exchange_places(linalg_run *run, const ldl_factors *f, int64_t start, int64_t place,
                     int64_t later);

/* x^T y, or x^H y if the matrix is Hermitian. */
DECLARE_KERNEL(element, isobit_mirrored_product, bool hermitian, int64_t n, const element *x,
               const element *y);
#define mirrored_product(run, ...) KERNEL(run, isobit_mirrored_product)(__VA_ARGS__)

/* quotients = x / divisor; or if there is a y, (factor x - y) scale / divisor. */
DECLARE_KERNEL(void, isobit_find_multipliers, int64_t n, const element *x, const element *y,
               element factor, element scale, element divisor, element *quotients);
#define find_multipliers(run, ...) KERNEL(run, isobit_find_multipliers)(__VA_ARGS__)

/* Gives `info`. */
#define factor_ldl COMPOSITE(isobit_factor_ldl)
int64_t factor_ldl(linalg_run *run, const ldl_factors *f);

#define solve_ldl COMPOSITE(isobit_solve_ldl)
void solve_ldl(linalg_run *run, const ldl_factors *f, matrix b);

#define invert_ldl COMPOSITE(isobit_invert_ldl)
void invert_ldl(linalg_run *run, const ldl_factors *f);

/* For products, the steps are taken in blocks of this many places, or one more. It decides bits. */
#define STEP_BLOCK 64

/* Lists the places where the blocks start, and then n. Gives their number. */
#define cut_into_blocks COMPOSITE(isobit_cut_into_blocks)
int64_t cut_into_blocks(linalg_run *run, const ldl_factors *f, const int64_t **starts);

/* A block's columns of L with its exchanges made, so that it acts as those exchanges and then one
 * unit triangle. The rows are A's. It is taken from the workspace. */
#define gather_block COMPOSITE(isobit_gather_block)
matrix gather_block(linalg_run *run, const ldl_factors *f, int64_t start, int64_t end);

/* Applies the inverse of one step's block of D to x0, and for a pair to x1. */
#define divide_by_pivot COMPOSITE(isobit_divide_by_pivot)
void divide_by_pivot(const ldl_factors *f, int64_t place, element *x0, element *x1, int64_t count,
                     int64_t stride);

#endif
