/* The direct swap of two diagonal blocks, after Bai and Demmel. For the blocks A and B, with C
 * above B, the solution of A X - X B = -C gives B's invariant subspace as the columns of (X; I). */
#include "linalg/eig/blocks.h"
#include "linalg/eig/short_reflector.h"

#define MOST_ROWS (2 * BULGE_SHIFTS)

/* By columns, and padded with zeros. */
typedef struct small_square {
    element at[MOST_ROWS][MOST_ROWS];
} small_square;

static real largest_in(const small_square *d, span rows, span columns) {
    real largest = 0;
    for (int64_t j = columns.start; j < columns.end; j++)
        for (int64_t i = rows.start; i < rows.end; i++)
            largest = real_greater(taxicab_modulus(d->at[j][i]), largest);
    return largest;
}

#if !ISOBIT_IS_COMPLEX

/* Elimination with partial pivoting on equations of size about 1, whose right sides come last. */
static void solve_equations(real equations[MOST_ROWS][MOST_ROWS + 1], int64_t n, real *x) {
    real *rows[MOST_ROWS] = {equations[0], equations[1], equations[2], equations[3]};
    for (int64_t k = 0; k < n; k++) {
        int64_t best = k;
        for (int64_t i = k + 1; i < n; i++)
            /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): n is at most MOST_ROWS */
            best = real_abs(rows[i][k]) > real_abs(rows[best][k]) ? i : best;
        real *pivot = rows[best];
        rows[best] = rows[k], rows[k] = pivot;
        if (real_abs(pivot[k]) < REAL_EPSILON) pivot[k] = REAL_EPSILON;
        for (int64_t i = k + 1; i < n; i++) {
            real ratio = rows[i][k] / pivot[k];
            UNROLL(j, MOST_ROWS + 1) {
                rows[i][j] = real_fma(-ratio, pivot[j], rows[i][j]);
            }
        }
    }
    for (int64_t k = n - 1; k >= 0; k--) {
        real sum = rows[k][MOST_ROWS];
        for (int64_t j = n - 1; j > k; j--) sum = real_fma(-rows[k][j], x[j], sum);
        x[k] = sum / rows[k][k];
    }
}

/* The blocks and C are scaled apart, so that X cannot overflow. */
static void solve_for_subspace(const small_square *d, int64_t upper, int64_t lower,
                               small_square *basis) {
    const span first = {0, upper}, second = {upper, upper + lower};
    const real blocks = real_greater(largest_in(d, first, first), largest_in(d, second, second));
    const real scale = normalizing_scale(blocks);
    const real side_scale = normalizing_scale(real_greater(blocks, largest_in(d, first, second)));
    real equations[MOST_ROWS][MOST_ROWS + 1] = {{0}}, x[MOST_ROWS] = {0};
    for (int64_t j = 0; j < lower; j++) {
        for (int64_t i = 0; i < upper; i++) {
            real *row = equations[j * upper + i];
            for (int64_t k = 0; k < upper; k++) row[j * upper + k] = scale * d->at[k][i];
            for (int64_t k = 0; k < lower; k++)
                row[k * upper + i] -= scale * d->at[upper + j][upper + k];
            row[MOST_ROWS] = -side_scale * d->at[upper + j][i];
        }
    }
    solve_equations(equations, upper * lower, x);
    for (int64_t j = 0; j < lower; j++) {
        for (int64_t i = 0; i < upper; i++) basis->at[j][i] = x[j * upper + i];
        basis->at[j][upper + j] = side_scale / scale;
    }
}

#endif

static small_square invariant_subspace(const small_square *d, int64_t upper, int64_t lower) {
    small_square basis = {0};
    if (upper + lower == 2) {
        basis.at[0][0] = d->at[1][0];
        basis.at[0][1] = d->at[1][1] - d->at[0][0];
    }
#if !ISOBIT_IS_COMPLEX
    if (upper + lower > 2) solve_for_subspace(d, upper, lower, &basis);
#endif
    return basis;
}

INLINE void reflect_square_rows(const short_reflector *r, int64_t from, small_square *a) {
    UNROLL(i, MOST_ROWS) {
        reflect_elements(r, BULGE_ROWS, (element *)a->at + from * MOST_ROWS + i, MOST_ROWS);
    }
}

INLINE void reflect_square_columns(const short_reflector *r, int64_t from, small_square *a) {
    const short_reflector left = for_columns(*r);
    UNROLL(j, MOST_ROWS) {
        reflect_elements(&left, BULGE_ROWS, &a->at[j][from], 1);
    }
}

/* D = Q^H D Q, for the Q whose first columns span the subspace. */
static small_square turn_to_subspace(small_square *d, int64_t upper, int64_t lower) {
    small_square basis = invariant_subspace(d, upper, lower), q = {0};
    UNROLL(i, MOST_ROWS) {
        q.at[i][i] = 1;
    }
    for (int64_t j = 0; j < lower; j++) {
        element image = 0;
        const short_reflector r = make_short_reflector(&basis.at[j][j], &image);
        reflect_square_columns(&r, j, &basis);
        reflect_square_columns(&r, j, d);
        reflect_square_rows(&r, j, d);
        reflect_square_rows(&r, j, &q);
    }
    return q;
}

/* C = C Q */
INLINE void transform_columns(const small_square *q, int size, matrix c) {
    for (int64_t i = 0; i < c.rows; i += PER_VECTOR) {
        vec x[MOST_ROWS];
        UNROLL(k, size) {
            x[k] = vload_elements(&AT(c, i, k), c.rows - i);
        }
        UNROLL(j, size) {
            vec sum = vzero();
            UNROLL(k, size) {
                sum = vadd_product(sum, vmultiplier(q->at[j][k]), x[k]);
            }
            vstore_elements(&AT(c, i, j), sum, c.rows - i);
        }
    }
}

/* C = Q^H C */
INLINE void transform_rows(const small_square *q, int size, matrix c) {
    for (int64_t j = 0; j < c.columns; j++) {
        element x[MOST_ROWS];
        UNROLL(k, size) {
            x[k] = AT(c, k, j);
        }
        UNROLL(i, size) {
            element sum = 0;
            UNROLL(k, size) {
                sum = add_element_product(sum, conjugate(q->at[i][k]), x[k]);
            }
            AT(c, i, j) = sum;
        }
    }
}

INLINE void transform_around(const schur_problem *p, int64_t start, int size, small_square q) {
    const int64_t after = p->h.columns - start - size;
    const matrix columns[] = {BLOCK(p->h, 0, start, start, size),
                              BLOCK(p->z, 0, start, p->z.rows, size)};
    KEEP_ROLLED for (int i = 0; i < 2; i++) transform_columns(&q, size, columns[i]);
    if (after) transform_rows(&q, size, BLOCK(p->h, start, start + size, size, after));
}

bool VARIANT(isobit_swap_blocks)(const schur_problem *p, int64_t start, int64_t upper,
                                 int64_t lower) {
    const int64_t size = upper + lower;
    const matrix block = BLOCK(p->h, start, start, size, size);
    small_square d = {0};
    for (int64_t j = 0; j < size; j++)
        for (int64_t i = 0; i < size; i++) d.at[j][i] = AT(block, i, j);
    const real tolerance = 10 * REAL_EPSILON * largest_in(&d, (span){0, size}, (span){0, size});
    small_square q = turn_to_subspace(&d, upper, lower);
    if (size > 2 &&
        largest_in(&d, (span){lower, size}, (span){0, lower}) > real_greater(tolerance, NEGLIGIBLE))
        return false;

    for (int64_t j = 0; j < lower; j++)
        for (int64_t i = lower; i < size; i++) d.at[j][i] = 0;
    if (lower == 1) d.at[0][0] = AT(block, upper, upper);
    if (upper == 1) d.at[lower][lower] = AT(block, 0, 0);
#if !ISOBIT_IS_COMPLEX
    const strided_matrix turned = {(real *)d.at, 1, MOST_ROWS};
    const matrix turns = {(real *)q.at, size, size, MOST_ROWS};
    if (lower == 2) standardize_block(turned, size, 0, turns);
    if (upper == 2) standardize_block(turned, size, lower, turns);
    if (size == 4) transform_around(p, start, 4, q);
    if (size == 3) transform_around(p, start, 3, q);
#endif
    if (size == 2) transform_around(p, start, 2, q);
    for (int64_t j = 0; j < size; j++)
        for (int64_t i = 0; i < size; i++) AT(block, i, j) = d.at[j][i];
    return true;
}
