/* Parlett and Reinsch's balancing. As James, Langou and Lowery advise, it compares Euclidean norms
 * that include the diagonal, which keeps it from harming the eigenvectors. */
#include "linalg/eig/balance.h"

#include "linalg/vectors.h"

static void swap_elements(element *x, element *y) {
    element first = *x;
    *x = *y, *y = first;
}

static void exchange(linalg_run *run, matrix a, balancing *balance, int64_t from, int64_t to) {
    balance->partners[to] = from;
    if (from == to) return;
    swap_vectors(run, a.rows, COLUMN(a, from), COLUMN(a, to));
    for (int64_t j = 0; j < a.columns; j++) swap_elements(&AT(a, from, j), &AT(a, to, j));
    advance(run, 2 * a.rows);
}

/* Whether the active part of row or column i has only zeros off the diagonal. */
static bool is_isolated(const element *line, int64_t stride, span active, int64_t i) {
    for (int64_t k = i - 1; k >= active.start; k--)
        if (line[k * stride] != 0) return false;
    for (int64_t k = i + 1; k < active.end; k++)
        if (line[k * stride] != 0) return false;
    return true;
}

balancing isolate_eigenvalues(linalg_run *run, matrix a) {
    balancing balance = {{0, a.rows}, TAKE(run, int64_t, a.rows), NULL};
    span *active = &balance.active;
    for (int64_t before = -1; before != active->end;) {
        before = active->end;
        for (int64_t i = before - 1; i >= 0; i--)
            if (is_isolated(&AT(a, i, 0), a.leading, *active, i))
                exchange(run, a, &balance, i, --active->end);
    }
    for (int64_t before = -1; before != active->start;) {
        before = active->start;
        for (int64_t j = before; j < active->end; j++)
            if (is_isolated(COLUMN(a, j), 1, *active, j))
                exchange(run, a, &balance, j, active->start++);
    }
    return balance;
}

typedef struct line_norms {
    real column, row;
} line_norms;

static line_norms active_norms(linalg_run *run, matrix a, span active, int64_t i) {
    real column = 0, row = 0;
    for (int64_t k = active.start; k < active.end; k++) {
        column += squared_modulus(AT(a, k, i));
        row += squared_modulus(AT(a, i, k));
    }
    if (real_lesser(column, row) >= NEGLIGIBLE && real_greater(column, row) <= REAL_LARGEST)
        return (line_norms){real_sqrt(column), real_sqrt(row)};
    const workspace_mark mark = run->workspace;
    const int64_t size = active.end - active.start;
    element *copy = TAKE(run, element, size);
    for (int64_t k = 0; k < size; k++) copy[k] = AT(a, i, active.start + k);
    line_norms norms = {vector_norm(run, size, &AT(a, active.start, i)),
                        vector_norm(run, size, copy)};
    release(run, mark);
    return norms;
}

/* The power of two by which a line should grow, while the line across it shrinks. */
static real growth_factor(linalg_run *run, matrix growing, real small, real large, real scale) {
    const real enough = (real)0.95 * (small + large);
    if (2 * small + large / 2 >= enough && large <= 4 * small) return 1;
    const real largest = largest_part(run, growing, ISOBIT_PART_ALL);
    real factor = 1;
    while (2 * small < large && large > NEGLIGIBLE && factor < LARGEST_SCALE &&
           largest * factor < LARGEST_BALANCED && scale * factor < LARGEST_SCALE)
        factor *= 2, small *= 2, large /= 2;
    return small + large < enough ? factor : 1;
}

/* By what column i should be multiplied, and row i divided. */
static real balancing_factor(linalg_run *run, matrix a, span active, int64_t i, real scale) {
    const line_norms norms = active_norms(run, a, active, i);
    if (norms.column == 0 || norms.row == 0) return 1;
    if (2 * norms.column < norms.row)
        return growth_factor(run, BLOCK(a, 0, i, active.end, 1), norms.column, norms.row, scale);
    if (2 * norms.row < norms.column)
        return 1 /
               growth_factor(run, BLOCK(a, i, 0, 1, a.columns), norms.row, norms.column, 1 / scale);
    return 1;
}

void equalize_norms(linalg_run *run, matrix a, balancing *balance) {
    const span active = balance->active;
    real *scales = TAKE(run, real, a.rows);
    for (int64_t i = 0; i < a.rows; i++) scales[i] = 1;
    for (bool changed = true; changed;) {
        changed = false;
        for (int64_t i = active.start; i < active.end; i++) {
            const real factor = balancing_factor(run, a, active, i, scales[i]),
                       inverse = 1 / factor;
            if (factor == 1) continue;
            for (int64_t k = 0; k < a.rows; k++) {
                if (k == i) continue;
                AT(a, k, i) = times_real(AT(a, k, i), factor);
                AT(a, i, k) = times_real(AT(a, i, k), inverse);
            }
            scales[i] *= factor;
            balance->scales = scales, changed = true;
        }
        advance(run, 2 * a.rows * (active.end - active.start));
    }
}

void undo_balancing(const balancing *balance, isobit_side side, matrix vectors) {
    const span active = balance->active;
    if (!balance->scales && active.end - active.start == vectors.rows) return;
    for (int64_t j = 0; j < vectors.columns; j++) {
        element *x = COLUMN(vectors, j);
        for (int64_t i = active.start; balance->scales && i < active.end; i++)
            x[i] = side == ISOBIT_RIGHT ? times_real(x[i], balance->scales[i])
                                        : over_real(x[i], balance->scales[i]);
        for (int64_t i = active.start - 1; i >= 0; i--)
            swap_elements(&x[i], &x[balance->partners[i]]);
        for (int64_t i = active.end; i < vectors.rows; i++)
            swap_elements(&x[i], &x[balance->partners[i]]);
    }
}
