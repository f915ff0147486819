/* QR without pivoting. Panels are factored recursively (Elmroth and Gustavson), each while the one
 * before is still being applied. */
#include <string.h>

#include "linalg/qr/blocks.h"
#include "linalg/qr/strips.h"

/* While a panel is in use, it holds V with its ones and zeros, and its part of R waits in `r`. */
typedef struct panel {
    matrix a, r, t;
    element *tau;
} panel;

static block_reflector block_of(const panel *p) {
    return (block_reflector){
        .top = p->a, .rest = {p->a.data, 0, p->a.columns, p->a.leading}, .t = p->t};
}

static panel part_of_panel(const panel *p, int64_t first, int64_t count) {
    return (panel){BLOCK(p->a, first, first, p->a.rows - first, count),
                   BLOCK(p->r, first, first, count, count), BLOCK(p->t, first, first, count, count),
                   p->tau + first};
}

static void factor_leaf(linalg_run *run, const panel *p) {
    KERNEL(run, isobit_factor_qr_leaf)(p->a, p->tau, p->t);
    for (int64_t j = 0; j < p->a.columns; j++) {
        for (int64_t i = 0; i <= j; i++) {
            AT(p->r, i, j) = AT(p->a, i, j);
            AT(p->a, i, j) = i == j ? 1 : 0;
        }
    }
    advance(run, p->a.rows * p->a.columns * p->a.columns);
}

/* NOLINTNEXTLINE(misc-no-recursion): it halves a panel */
static void factor_halves(linalg_run *run, const panel *p, bool needs_t) {
    if (p->a.columns <= QR_LEAF) {
        factor_leaf(run, p);
        return;
    }
    const int64_t first = first_half(p->a.columns), second = p->a.columns - first;
    const panel left = part_of_panel(p, 0, first), right = part_of_panel(p, first, second);
    factor_halves(run, &left, true);
    const block_reflector block = block_of(&left);
    apply_block(run, ISOBIT_LEFT, true, &block, BLOCK(p->a, 0, first, p->a.rows, second));
    matrix corner = BLOCK(p->a, 0, first, first, second);
    copy_matrix(run, corner, ISOBIT_AS_IS, BLOCK(p->r, 0, first, first, second));
    set_diagonal_matrix(corner, 0);
    factor_halves(run, &right, needs_t);
    if (!needs_t) return;
    add_projections(run, BLOCK(p->a, first, 0, right.a.rows, first), right.a, 0,
                    BLOCK(p->t, 0, first, first, second));
    join_factors(run, p->t);
}

static void restore_r(const panel *p) {
    for (int64_t j = 0; j < p->a.columns; j++)
        memcpy(COLUMN(p->a, j), COLUMN(p->r, j), (j + 1) * sizeof(element));
}

typedef struct next_panel {
    panel panel;
    bool needs_t;
    const block_reflector *previous; /* or NULL */
    matrix columns;                  /* the panel's, in the rows of `previous` */
} next_panel;

static void factor_next_panel(linalg_run *run, const void *job, int64_t task) {
    const next_panel *next = job;
    (void)task;
    if (next->previous) apply_block(run, ISOBIT_LEFT, true, next->previous, next->columns);
    set_diagonal_matrix(next->panel.t, 0);
    factor_halves(run, &next->panel, next->needs_t);
}

void factor_by_columns(linalg_run *run, matrix a, element *tau) {
    for (int64_t k = 0; k < isobit_min(a.rows, a.columns); k++) {
        tau[k] = make_reflector(run, a.rows - k, &AT(a, k, k));
        reflect_left(run, &AT(a, k, k), conjugate(tau[k]),
                     BLOCK(a, k, k + 1, a.rows - k, a.columns - k - 1));
        advance(run, 2 * a.rows * a.columns);
    }
}

void factor_qr(linalg_run *run, matrix a, element *tau) {
    const int64_t count = isobit_min(a.rows, a.columns), width = block_width(count);
    if (suits_strips(a.rows) && a.columns > STRIP) {
        factor_in_strips(run, a, tau);
        return;
    }
    if (count <= QR_LEAF || suits_strips(a.rows)) {
        factor_by_columns(run, a, tau);
        return;
    }
    const workspace_mark mark = run->workspace;
    const matrix spaces = take_matrix(run, width, 4 * width);
    panel current = {0};
    for (int64_t k = 0, turn = 0;; turn = !turn) {
        const int64_t columns = isobit_min(width, count - k), top = k - current.a.columns;
        const block_reflector block = block_of(&current);
        const next_panel next = {{BLOCK(a, k, k, a.rows - k, columns),
                                  BLOCK(spaces, 0, 2 * turn * width, columns, columns),
                                  BLOCK(spaces, 0, (2 * turn + 1) * width, columns, columns),
                                  tau + k},
                                 k + columns < a.columns,
                                 k ? &block : NULL,
                                 BLOCK(a, top, k, a.rows - top, columns)};
        const matrix rest = BLOCK(a, top, k + columns, a.rows - top, a.columns - k - columns);
        if (k && rest.columns)
            share_block(run, ISOBIT_LEFT, true, &block, rest,
                        columns ? &(look_ahead){factor_next_panel, &next} : NULL);
        else if (columns)
            factor_next_panel(run, &next, 0);
        restore_r(&current);
        if (!columns) break;
        current = next.panel;
        k += columns;
    }
    release(run, mark);
}
