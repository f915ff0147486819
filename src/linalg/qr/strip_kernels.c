/* A strip is transposed, so that each column has a lane. One pass down its rows applies a reflector
 * and sums the products with the next. */
#define ANY_FMA_FORM
#include "linalg/qr/strips.h"
#include "numerics/vector/elements.h"

enum { CHAINS = 4 }; /* of a sum, which take the rows in turn; it decides bits */

typedef vec strip_row[LINE_VECTORS];

/* Row i gets last[i] times the factors, and then adds its product with next[i] to the sums. */
INLINE void pass_row(const element *last, const strip_row factors, const element *next, int64_t i,
                     strip_row row, strip_row sums, bool updates, bool projects) {
    const multiplier by = vmultiplier(updates ? last[i] : 0);
    const multiplier along = vmultiplier(projects ? conjugate(next[i]) : 0);
    UNROLL(v, LINE_VECTORS) {
        vec x = row[v];
        if (updates) row[v] = x = vadd_product(x, by, factors[v]);
        if (projects) sums[v] = vadd_product(sums[v], along, x);
    }
}

/* Over the rows from `top` on. The sums take the place of the factors. */
INLINE void pass_rows(const element *last, const element *next, int64_t top, int64_t end,
                      strip_row *rows, strip_row factors, bool updates, bool projects) {
    strip_row sums[CHAINS];
    UNROLL(c, CHAINS) {
        UNROLL(v, LINE_VECTORS) {
            sums[c][v] = vzero();
        }
    }
    int64_t i = top;
    KEEP_ROLLED
    for (; i + CHAINS <= end; i += CHAINS) {
        UNROLL(c, CHAINS) {
            pass_row(last, factors, next, i + c, rows[i + c], sums[c], updates, projects);
        }
    }
    UNROLL(c, CHAINS - 1) {
        if (i + c < end)
            pass_row(last, factors, next, i + c, rows[i + c], sums[c], updates, projects);
    }
    UNROLL(v, LINE_VECTORS) {
        factors[v] = (sums[0][v] + sums[1][v]) + (sums[2][v] + sums[3][v]);
    }
}

static void reflect_rows(bool adjoint, matrix v, const element *tau, strip_row *rows) {
    int64_t k = adjoint ? 0 : v.columns - 1;
    strip_row sums = {0};
    /* Going backwards, a reflector's second row is the last term of its sum. */
    pass_rows(NULL, COLUMN(v, k), k + 1 + !adjoint, v.rows, rows, sums, false, true);
    if (!adjoint && k + 1 < v.rows)
        pass_row(NULL, sums, COLUMN(v, k), k + 1, rows[k + 1], sums, false, true);
    for (int64_t left = v.columns - 1;; left--) {
        const multiplier by = vmultiplier(adjoint ? -conjugate(tau[k]) : -tau[k]);
        const element *last = COLUMN(v, k);
        UNROLL(i, LINE_VECTORS) {
            sums[i] = vtimes(by, rows[k][i] + sums[i]);
            rows[k][i] += sums[i];
        }
        if (!left) break;
        if (adjoint) {
            k++;
            pass_row(last, sums, NULL, k, rows[k], sums, true, false);
        }
        const int64_t next = adjoint ? k : k - 1;
        pass_rows(last, COLUMN(v, next), k + 1, v.rows, rows, sums, true, true);
        if (!adjoint) pass_row(NULL, sums, COLUMN(v, next), k, rows[k], sums, false, true);
        k = next;
    }
    pass_rows(COLUMN(v, k), NULL, k + 1, v.rows, rows, sums, true, false);
}

static void clear_rows(strip_row *rows, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        UNROLL(v, LINE_VECTORS) {
            rows[i][v] = vzero();
        }
    }
}

void VARIANT(isobit_reflect_strip)(bool adjoint, const matrix *v, const element *tau,
                                   const matrix *c) {
    _Alignas(ISOBIT_CACHE_LINE) strip_row rows[MOST_STRIP_ROWS];
    const matrix turned = {(element *)rows, c->columns, c->rows, STRIP};
    if (c->columns < STRIP) clear_rows(rows, c->rows);
    VARIANT(isobit_copy_matrix)(*c, ISOBIT_TRANSPOSED, turned);
    reflect_rows(adjoint, *v, tau, rows);
    VARIANT(isobit_copy_matrix)(turned, ISOBIT_TRANSPOSED, *c);
}

void VARIANT(isobit_form_strip)(const matrix *v, const element *tau, int64_t first,
                                const matrix *c) {
    _Alignas(ISOBIT_CACHE_LINE) strip_row rows[MOST_STRIP_ROWS];
    const matrix turned = {(element *)rows, c->columns, c->rows, STRIP};
    clear_rows(rows, c->rows);
    for (int64_t j = 0; j < c->columns; j++) ((real *)&AT(turned, j, first + j))[0] = 1;
    reflect_rows(false, *v, tau, rows);
    VARIANT(isobit_copy_matrix)(turned, ISOBIT_TRANSPOSED, *c);
}
