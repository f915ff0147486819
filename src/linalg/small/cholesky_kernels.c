/* A small Cholesky factorization, a column at a time, on a lower triangle of whole vectors. */
#include "linalg/small/small.h"
#include "numerics/vector/elements.h"

#define SCALAR_ORDER (8 / PARTS)
#define GROUP 4 /* vectors of a column whose chains run side by side */

INLINE void subtract_terms(int vectors, matrix l, int64_t top, int64_t j) {
    vec sums[GROUP];
    UNROLL(v, vectors) {
        sums[v] = vzero();
    }
    for (int64_t k = 0; k < j; k++) {
        const multiplier by = vmultiplier(conjugate(AT(l, j, k)));
        UNROLL(v, vectors) {
            sums[v] = vadd_product(sums[v], by, vload((real *)&AT(l, top, k) + v * LANES));
        }
    }
    real *column = (real *)&AT(l, top, j);
    UNROLL(v, vectors) {
        vstore(column + v * LANES, vload(column + v * LANES) - sums[v]);
    }
}

/* The lanes above the diagonal in a column's first vector are kept zero. */
static int64_t factor_columns(matrix l, real *diagonal) {
    for (int64_t j = 0; j < l.columns; j++) {
        const int64_t first = j / PER_VECTOR * PER_VECTOR;
        int64_t top = first;
        for (; top + GROUP * PER_VECTOR <= l.leading; top += GROUP * PER_VECTOR)
            subtract_terms(GROUP, l, top, j);
        UNROLL(vectors, GROUP) {
            if (vectors && l.leading - top == vectors * PER_VECTOR)
                subtract_terms((int)vectors, l, top, j);
        }
        const real square = diagonal[j] = real_part(AT(l, j, j));
        if (!(square > 0)) return j + 1;
        const vec root = vsplat(diagonal[j] = real_sqrt(square));
        const vmask below = vlane_numbers() >= vsplat((real)((j + 1 - first) * PARTS));
        real *column = (real *)COLUMN(l, j);
        vstore(column + first * PARTS,
               vselect(below, vload(column + first * PARTS), vzero()) / root);
        for (int64_t i = first * PARTS + LANES; i < l.leading * PARTS; i += LANES)
            vstore(column + i, vload(column + i) / root);
    }
    return 0;
}

/* U^T is the lower factor of the transpose, so nothing needs conjugating. */
static void copy_in(isobit_part part, matrix a, matrix l) {
    const int64_t n = a.rows;
    for (int64_t j = 0; j < n; j++) {
        vstore((real *)&AT(l, j / PER_VECTOR * PER_VECTOR, j), vzero());
        vstore((real *)COLUMN(l, j + 1) - LANES, vzero());
        if (part == ISOBIT_PART_UPPER)
            for (int64_t i = j; i < n; i++) AT(l, i, j) = AT(a, j, i);
        else
            for (int64_t i = j; i < n; i += PER_VECTOR)
                vstore_elements(&AT(l, i, j), vload_elements(&AT(a, i, j), n - i), n - i);
    }
}

static void copy_out(isobit_part part, matrix l, int64_t columns, matrix a) {
    const int64_t n = a.rows;
    for (int64_t j = 0; j < columns; j++) {
        if (part == ISOBIT_PART_UPPER)
            for (int64_t i = j + 1; i < n; i++) AT(a, j, i) = AT(l, i, j);
        else
            for (int64_t i = j + 1; i < n; i += PER_VECTOR)
                vstore_elements(&AT(a, i, j), vload_elements(&AT(l, i, j), n - i), n - i);
    }
}

/* A row at a time, in registers. Element (i, k) of the lower triangle is a[i * row + k * term]. On
 * a failure it stores nothing, and gives false. */
static bool factor_in_scalars(element *a, int64_t row, int64_t term, int64_t n) {
    element l[SCALAR_ORDER][SCALAR_ORDER] = {{0}};
    UNROLL(i, SCALAR_ORDER) {
        if (i >= n) break;
        UNROLL(j, i + 1) {
            element sum = 0;
            UNROLL(k, j) {
                sum = add_element_product(sum, conjugate(l[j][k]), l[i][k]);
            }
            const element rest = a[i * row + j * term] - sum;
            if (j == i && !(real_part(rest) > 0)) return false;
            l[i][j] = j == i ? real_sqrt(real_part(rest)) : over_real(rest, real_part(l[j][j]));
        }
    }
    UNROLL(i, SCALAR_ORDER) {
        if (i >= n) break;
        UNROLL(j, i + 1) {
            a[i * row + j * term] = l[i][j];
        }
    }
    return true;
}

__attribute__((noinline)) static int64_t factor_in_vectors(isobit_part part, const matrix *a,
                                                           element *room) {
    const int64_t n = a->rows;
    const matrix l = {room, n, n, isobit_round_up(n, PER_VECTOR)};
    real diagonal[CHOLESKY_LEAF];
    copy_in(part, *a, l);
    const int64_t failed = factor_columns(l, diagonal);
    copy_out(part, l, failed ? failed - 1 : n, *a);
    for (int64_t j = 0; j < (failed ? failed : n); j++) AT(*a, j, j) = diagonal[j];
    return failed;
}

int64_t VARIANT(isobit_factor_small_cholesky)(isobit_part part, const matrix *a, element *room) {
    const bool lower = part == ISOBIT_PART_LOWER;
    if (a->rows <= SCALAR_ORDER &&
        factor_in_scalars(a->data, lower ? 1 : a->leading, lower ? a->leading : 1, a->rows))
        return 0;
    return factor_in_vectors(part, a, room);
}
