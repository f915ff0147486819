/* LU by narrow strips. Crout's order factors a strip in one pass for each column, and the strip
 * then waits in registers while the later columns go by. */
#include "linalg/lu/lu.h"
#include "linalg/lu/pivots.h"

#define STRIP_TERMS 8 /* real ones; it decides the bits */
#define STRIP (STRIP_TERMS / PARTS)
#define HELD_VECTORS (REGISTERS == 32 ? 3 : 1) /* of each of its columns */

/* In each lane, the largest size so far, and the first vector that had it. */
typedef struct pivot_search {
    vec sizes;
    vmask vectors, current;
} pivot_search;

INLINE void consider(pivot_search *search, vec candidates) {
    const vec sizes = vpivot_sizes(candidates);
    search->vectors =
        (vmask)vselect(sizes > search->sizes, (vec)search->current, (vec)search->vectors);
    search->sizes = vgreater(sizes, search->sizes);
    search->current += 1;
}

/* The first of the largest, where a NaN counts as 0. */
INLINE int64_t chosen_row(const pivot_search *search) {
    int64_t row = INT64_MAX;
    uint32_t lanes =
        equal_lanes(search->sizes, vlargest_size(search->sizes, PER_VECTOR)) & FIRST_PARTS;
    do {
        const int lane = __builtin_ctz(lanes);
        row = isobit_min(row, (int64_t)search->vectors[lane] * PER_VECTOR + lane / PARTS);
    } while (lanes &= lanes - 1);
    return row;
}

/* For `count` rows from `at`: divides column j - 1 by its pivot, and brings column j up to date. */
INLINE vec reduce_rows(int64_t j, element *at, int64_t leading, int64_t count, divisor pivot,
                       const multiplier above[STRIP]) {
    vec sum = vzero(), column = vload_elements(at + j * leading, count);
    if (j == 0) return column;
    UNROLL(k, STRIP) {
        if (k >= j) continue;
        vec l = vload_elements(at + k * leading, count);
        if (k == j - 1) vstore_elements(at + k * leading, l = vover(l, pivot), count);
        sum = vadd_product(sum, above[k], l);
    }
    vstore_elements(at + j * leading, column -= sum, count);
    return column;
}

INLINE int64_t reduce_column(int64_t j, matrix strip, divisor pivot) {
    multiplier above[STRIP];
    UNROLL(k, STRIP) {
        if (k >= j) continue;
        above[k] = vmultiplier(AT(strip, k, j));
    }
    pivot_search search = {vzero(), (vmask)vzero(), (vmask)vzero()};
    int64_t i = j;
    for (; i + PER_VECTOR <= strip.rows; i += PER_VECTOR)
        consider(&search, reduce_rows(j, strip.data + i, strip.leading, PER_VECTOR, pivot, above));
    if (i < strip.rows)
        consider(&search,
                 reduce_rows(j, strip.data + i, strip.leading, strip.rows - i, pivot, above));
    return j + chosen_row(&search);
}

/* Brings the pivot's row up to row j, where its later elements become U's. */
INLINE void raise_row(int64_t j, matrix strip, int64_t from) {
    element row[STRIP];
    UNROLL(c, STRIP) {
        if (c > j && c >= strip.columns) break;
        element *column = COLUMN(strip, c), sum = 0;
        row[c] = column[from];
        column[from] = column[j];
        UNROLL(k, STRIP) {
            if (k < j && j < c) sum = add_element_product(sum, column[k], row[k]);
        }
        column[j] = c > j ? row[c] - sum : row[c];
    }
}

static void factor_strip(matrix strip, int64_t *rows) {
    divisor pivot = vdivisor(1);
    UNROLL(j, STRIP) {
        if (j >= strip.columns) break;
        rows[j] = reduce_column(j, strip, pivot);
        pivot = vpivot(&AT(strip, rows[j], j));
        raise_row(j, strip, rows[j]);
    }
    element *last = COLUMN(strip, strip.columns - 1);
    for (int64_t i = strip.columns; i < strip.rows; i += PER_VECTOR)
        vstore_elements(last + i, vover(vload_elements(last + i, strip.rows - i), pivot),
                        strip.rows - i);
}

/* Gives later columns a whole strip's interchanges, and their rows of U. */
static void solve_beside(matrix strip, const int64_t rows[STRIP], matrix later) {
    element l[STRIP][STRIP];
    UNROLL(i, STRIP) {
        UNROLL(k, STRIP) {
            if (k >= i) continue;
            l[i][k] = AT(strip, i, k);
        }
    }
    for (int64_t c = 0; c < later.columns; c++) {
        element *column = COLUMN(later, c), u[STRIP];
        UNROLL(i, STRIP) {
            element sum = 0;
            UNROLL(k, STRIP) {
                if (k >= i) continue;
                sum = add_element_product(sum, u[k], l[i][k]);
            }
            u[i] = column[rows[i]] - sum;
            column[rows[i]] = column[i];
            column[i] = u[i];
        }
    }
}

/* Each vector has `count` rows. A complex term is two real ones, in l and in i l. */
INLINE void update_rows(int vectors, int64_t count, matrix strip, int64_t top, matrix later) {
    vec terms[STRIP_TERMS][HELD_VECTORS];
    UNROLL(k, STRIP) {
        UNROLL(v, vectors) {
            terms[k * PARTS][v] = vload_elements(&AT(strip, top + v * PER_VECTOR, k), count);
            if (PARTS == 2) terms[k * PARTS + PARTS - 1][v] = vtimes_i(terms[k * PARTS][v]);
        }
    }
    for (int64_t c = 0; c < later.columns; c++) {
        const real *u = (const real *)COLUMN(later, c);
        vec sums[HELD_VECTORS];
        UNROLL(k, STRIP_TERMS) {
            const vec factor = vsplat(u[k]);
            UNROLL(v, vectors) {
                sums[v] = vfma(factor, terms[k][v], k ? sums[v] : vzero());
            }
        }
        UNROLL(v, vectors) {
            element *at = &AT(later, top + v * PER_VECTOR, c);
            vstore_elements(at, vload_elements(at, count) - sums[v], count);
        }
    }
}

static void update_below(matrix strip, matrix later) {
    int64_t i = STRIP;
    for (; i + HELD_VECTORS * PER_VECTOR <= strip.rows; i += HELD_VECTORS * PER_VECTOR)
        update_rows(HELD_VECTORS, PER_VECTOR, strip, i, later);
    for (; i < strip.rows; i += PER_VECTOR) update_rows(1, strip.rows - i, strip, i, later);
}

void VARIANT(isobit_factor_lu_leaf)(const matrix *given, int64_t *pivots) {
    const matrix a = *given;
    for (int64_t top = 0; top < a.columns; top += STRIP) {
        const int64_t width = isobit_min(STRIP, a.columns - top), end = top + width;
        const matrix strip = BLOCK(a, top, top, a.rows - top, width);
        int64_t rows[STRIP] = {0};
        factor_strip(strip, rows);
        for (int64_t j = 0; j < width; j++) pivots[top + j] = top + rows[j] + 1;
        if (end < a.columns) {
            const matrix later = BLOCK(a, top, end, strip.rows, a.columns - end);
            solve_beside(strip, rows, later);
            update_below(strip, later);
        }
        if (top) interchange_rows(BLOCK(a, 0, 0, a.rows, top), pivots, top, end);
    }
}
