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

INLINE void update_column(matrix l, int64_t top, int64_t j) {
    for (; top + GROUP * PER_VECTOR <= l.leading; top += GROUP * PER_VECTOR)
        subtract_terms(GROUP, l, top, j);
    UNROLL(vectors, GROUP) {
        if (vectors && l.leading - top == vectors * PER_VECTOR)
            subtract_terms((int)vectors, l, top, j);
    }
}

/* It also adds each quotient's square to its row's, with the roundings of subtract_terms. */
INLINE void divide_vector(vec rest, real root, element *at, element *squares) {
    const vec l = rest / vsplat(root);
    vec sum = vfma(l, l, vload((real *)squares));
    if (PARTS == 2) sum = vfma(vswap_pairs(l), vswap_pairs(l), sum);
    vstore((real *)at, l);
    vstore((real *)squares, sum);
}

/* All else waits for the roots, so they have a path of their own in scalars. The lanes above the
 * diagonal in a column's first vector are kept zero. */
static int64_t factor_columns(matrix l, real *diagonal) {
    _Alignas(vec) element squares[CHOLESKY_LEAF];
    for (int64_t i = 0; i < l.leading; i += PER_VECTOR) vstore((real *)(squares + i), vzero());
    real square = real_part(AT(l, 0, 0));
    for (int64_t j = 0;; j++) {
        diagonal[j] = square;
        if (!(square > 0)) return j + 1;
        const real root = diagonal[j] = real_sqrt(square);
        if (j + 1 == l.columns) return 0;
        const int64_t top = (j + 1) / PER_VECTOR * PER_VECTOR;
        update_column(l, top, j);
        element *column = COLUMN(l, j);
        const element next = over_real(column[j + 1], root);
        square = real_part(AT(l, j + 1, j + 1)) -
                 /* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): set by vectors */
                 real_part(add_element_product(squares[j + 1], conjugate(next), next));
        const vmask below = vlane_numbers() >= vsplat((real)((j + 1 - top) * PARTS));
        divide_vector(vselect(below, vload((real *)(column + top)), vzero()), root, column + top,
                      squares + top);
        for (int64_t i = top + PER_VECTOR; i < l.leading; i += PER_VECTOR)
            divide_vector(vload((real *)(column + i)), root, column + i, squares + i);
    }
}

INLINE void copy_elements(int64_t count, const element *from, element *to) {
    for (int64_t i = 0; i < count; i += PER_VECTOR)
        vstore_elements(to + i, vload_elements(from + i, count - i), count - i);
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
            copy_elements(n - j, &AT(a, j, j), &AT(l, j, j));
    }
}

static void copy_out(isobit_part part, matrix l, int64_t columns, matrix a) {
    const int64_t n = a.rows;
    for (int64_t j = 0; j < columns; j++) {
        if (part == ISOBIT_PART_UPPER)
            for (int64_t i = j + 1; i < n; i++) AT(a, j, i) = AT(l, i, j);
        else
            copy_elements(n - j - 1, &AT(l, j + 1, j), &AT(a, j + 1, j));
    }
}

/* A row at a time, in registers. Element (i, k) of the lower triangle is a[i * row + k * term]. On
 * a failure it stores nothing, and gives false. */
static bool factor_in_scalars(element *a, int64_t row, int64_t term, int64_t n) {
    element l[SCALAR_ORDER][SCALAR_ORDER] = {{0}};
    UNROLL(i, SCALAR_ORDER) {
        if (i >= n) break;
        UNROLL(j, SCALAR_ORDER) {
            if (j > i) continue;
            element sum = 0;
            UNROLL(k, SCALAR_ORDER) {
                if (k >= j) continue;
                sum = add_element_product(sum, conjugate(l[j][k]), l[i][k]);
            }
            const element rest = a[i * row + j * term] - sum;
            if (j == i && !(real_part(rest) > 0)) return false;
            l[i][j] = j == i ? real_sqrt(real_part(rest)) : over_real(rest, real_part(l[j][j]));
        }
    }
    UNROLL(i, SCALAR_ORDER) {
        if (i >= n) break;
        UNROLL(j, SCALAR_ORDER) {
            if (j > i) continue;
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
