/* The passes over the trailing columns in the reduction to a bidiagonal. */
#define ANY_FMA_FORM
#include <string.h>

#include "linalg/qr/reflectors.h"
#include "linalg/svd/reduction.h"
#include "linalg/vectors.h"
#include "numerics/vector/elements.h"

/* Below this length of r, the terms of A r may have underflowed. */
#define SHORTEST_ROW BY_PRECISION(0x1p-40F, 0x1p-450)

enum {
    MOST_GROUP = 4,
    SHORT_COLUMN = 6500 / sizeof(element) /* two pairs of them, u and w about fit in an L1 cache */
};

/* What the step before still has to subtract: u y^H + x v^H, whose y and v are in the pass's y and
 * r. A pass with such an update has whole lines of rows. */
typedef struct pending_update {
    const element *u, *x;
} pending_update;

/* Columns that a sweep down the rows projects on u, and earlier ones that it adds to w meanwhile.
 */
typedef struct column_groups {
    element *projected[MOST_GROUP];
    const element *added[MOST_GROUP];
    multiplier by_y[MOST_GROUP], by_v[MOST_GROUP], by_r[MOST_GROUP];
    line_sum sums[MOST_GROUP];
} column_groups;

INLINE void sweep_line(int projected, int added, const pending_update *update, column_groups *g,
                       const element *u, element *w, int64_t line, int64_t rows) {
    UNROLL(v, LINE_VECTORS) {
        const int64_t i = line + v * PER_VECTOR, left = rows - v * PER_VECTOR;
        const vec along = vload_elements(u + i, left);
        const vec last_u = update ? vload_elements(update->u + i, left) : vzero();
        const vec last_x = update ? vload_elements(update->x + i, left) : vzero();
        UNROLL(c, MOST_GROUP) {
            if (c >= projected) continue;
            vec a = vload_elements(g->projected[c] + i, left);
            if (update) {
                a = vadd_product(vadd_product(a, g->by_y[c], last_u), g->by_v[c], last_x);
                vstore_elements(g->projected[c] + i, a, left);
            }
            add_to_line(&g->sums[c], v, a, along);
        }
        if (!added) continue;
        vec sum = vload_elements(w + i, left);
        UNROLL(c, MOST_GROUP) {
            if (c < added)
                sum = vadd_product(sum, g->by_r[c], vload_elements(g->added[c] + i, left));
        }
        vstore_elements(w + i, sum, left);
    }
}

/* Projects some columns from j on, and adds some that end before j. With none to project it goes
 * upwards, from the rows that were read last. */
INLINE void sweep_rows(int projected, int added, const pending_update *update, const column_pass *p,
                       int64_t j) {
    column_groups g;
    UNROLL(c, projected) {
        g.projected[c] = COLUMN(p->a, j + c);
        g.sums[c] = (line_sum){0};
        if (!update) continue;
        g.by_y[c] = vmultiplier(-conjugate(p->y[j + c]));
        g.by_v[c] = vmultiplier(-conjugate(p->r[j + c]));
    }
    UNROLL(c, added) {
        g.added[c] = COLUMN(p->a, j - added + c);
        g.by_r[c] = vmultiplier(p->r[j - added + c]);
    }
    const int64_t tail = p->a.rows % PER_LINE, whole = p->a.rows - tail;
    for (int64_t line = 0; projected && line < whole; line += PER_LINE)
        sweep_line(projected, added, update, &g, p->u, p->w, line, PER_LINE);
    if (!update && tail) sweep_line(projected, added, update, &g, p->u, p->w, whole, tail);
    for (int64_t line = whole - PER_LINE; !projected && line >= 0; line -= PER_LINE)
        sweep_line(0, added, update, &g, p->u, p->w, line, PER_LINE);
    UNROLL(c, projected) {
        const element product = end_line_sum(&g.sums[c], true);
        const element top = conjugate(g.projected[c][p->row]);
        const element y = p->y[j + c] = times(p->tau, update ? product : product + p->y[j + c]);
        p->r[j + c] = (update ? top : top + p->r[j + c]) - y;
    }
}

/* These two go through the columns from `first` to before `end`. Neither the choice between them
 * nor the size of a group decides a rounding. */
INLINE void pass_in_turn(int group, const pending_update *update, const column_pass *p,
                         int64_t first, int64_t end) {
    for (int64_t j = first; j < end; j += group) {
        sweep_rows(group, 0, update, p, j);
        sweep_rows(0, group, update, p, j + group);
    }
}

/* Each group is added while the next is fetched. */
INLINE void pass_overlapped(int group, const pending_update *update, const column_pass *p,
                            int64_t first, int64_t end) {
    if (first == end) return;
    sweep_rows(group, 0, update, p, first);
    for (int64_t j = first + group; j < end; j += group) sweep_rows(group, group, update, p, j);
    sweep_rows(0, group, update, p, end);
}

void VARIANT(isobit_pass_columns)(const column_pass *pass) {
    const column_pass p = *pass;
    enum { LONG_GROUP = VECTOR_IS_LINE ? MOST_GROUP : MOST_GROUP / PARTS };
    const bool is_short = p.a.rows <= SHORT_COLUMN;
    const int64_t odd = p.a.columns % (is_short ? 2 : LONG_GROUP);
    pass_in_turn(1, NULL, &p, 0, odd);
    if (is_short)
        pass_overlapped(2, NULL, &p, odd, p.a.columns);
    else
        pass_in_turn(LONG_GROUP, NULL, &p, odd, p.a.columns);
}

INLINE void pass_with_update(const pending_update update, const column_pass p) {
    const int group = (VECTOR_IS_LINE ? MOST_GROUP : MOST_GROUP / 2) / PARTS;
    const int64_t odd = p.a.columns % group;
    pass_in_turn(1, &update, &p, 0, odd);
    pass_overlapped(group, &update, &p, odd, p.a.columns);
}

/* v = (r - beta e_0) / (r_0 - beta), and tau = (beta - r_0) / beta. */
row_reflection VARIANT(isobit_reflect_row)(matrix a, element *r, element *w) {
    const element tau = unless_negligible(VARIANT(isobit_make_reflector)(a.columns, r), r);
    const real beta = real_part(r[0]);
    r[0] = 1;
    if (tau == 0) return (row_reflection){.beta = beta};
    if (real_abs(beta) >= SHORTEST_ROW) return (row_reflection){tau, -1 / beta, beta, 1};
    memset(w, 0, a.rows * sizeof *w);
    VARIANT(isobit_add_columns)(1, a, r, w);
    return (row_reflection){tau, tau, beta, 0};
}

/* The copy, and vectors as long as its columns. Rows past A's own are zeros. */
typedef struct small_reduction {
    matrix a;
    element *u, *last_u, *x, *w, *y, *r;
} small_reduction;

static small_reduction copy_in(linalg_run *run, matrix from) {
    const int64_t rows = isobit_round_up(from.rows, PER_LINE);
    const matrix all = take_matrix(run, rows, from.columns + 5);
    for (int64_t j = 0; j < all.columns; j++) {
        const int64_t given = j < from.columns ? from.rows : 0;
        const element *column = COLUMN(from, isobit_min(j, from.columns - 1));
        for (int64_t i = 0; i < rows; i += PER_VECTOR)
            vstore((real *)&AT(all, i, j), vload_elements(column + i, given - i));
    }
    const int64_t n = from.columns;
    return (small_reduction){BLOCK(all, 0, 0, rows, n), COLUMN(all, 0),     COLUMN(all, n),
                             COLUMN(all, n + 1),        COLUMN(all, n + 2), COLUMN(all, n + 3),
                             COLUMN(all, n + 4)};
}

/* Finds x = tau (A - u y^H) v, and updates the next column alone, whose rows up to k become zeros:
 * it will be the next u. The other columns' finished rows are reflected along, and never used. */
INLINE void end_step(const small_reduction *s, int64_t k, int64_t top, row_reflection right) {
    element *next = COLUMN(s->a, k + 1);
    const element overlap =
        VARIANT(isobit_inner_product)(s->a.columns - k - 1, s->y + k + 1, s->r + k + 1);
    const multiplier of_w = vmultiplier(right.of_w), of_u = vmultiplier(-times(right.tau, overlap));
    const multiplier of_y = vmultiplier(-conjugate(s->y[k + 1]));
    for (int64_t i = top; i < s->a.rows; i += PER_VECTOR) {
        const vec a = vload((real *)(next + i)), u = vload((real *)(s->u + i));
        const vec x = vadd_product(
            vadd_product(vsplat(right.of_first) * a, of_w, vload((real *)(s->w + i))), of_u, u);
        const vmask is_left = vlane_numbers() >= vsplat((real)((k + 1 - i) * PARTS));
        vstore((real *)(s->x + i), x);
        vstore((real *)(s->w + i), vzero());
        vstore((real *)(next + i), vselect(is_left, vadd_product(a, of_y, u) - x, vzero()));
    }
}

void VARIANT(isobit_finish_bidiagonal)(linalg_run *run, const bidiagonal_form *form,
                                       int64_t first) {
    const workspace_mark mark = run->workspace;
    const int64_t m = form->a.rows - first, n = form->a.columns - first;
    const matrix a = BLOCK(form->a, first, first, m, n);
    small_reduction s = copy_in(run, a);
    for (int64_t k = 0;; k++) {
        const element tau = form->left_tau[first + k] =
            unless_negligible(VARIANT(isobit_make_reflector)(m - k, s.u + k), s.u + k);
        form->b.d[first + k] = real_part(s.u[k]);
        if (k == n - 1) break;
        s.u[k] = 1;
        const int64_t top = k / PER_LINE * PER_LINE;
        const matrix rest = BLOCK(s.a, top, k + 1, s.a.rows - top, n - k - 1);
        element *r = s.r + k + 1;
        pass_with_update((pending_update){s.last_u + top, s.x + top},
                         (column_pass){rest, k - top, s.u + top, tau, s.y + k + 1, r, s.w + top});
        const row_reflection right = VARIANT(isobit_reflect_row)(rest, r, s.w + top);
        form->right_tau[first + k] = right.tau, form->b.e[first + k] = right.beta;
        end_step(&s, k, top, right);
        for (int64_t j = k + 2; j < n; j++) AT(a, k, j) = conjugate(s.r[j]);
        s.last_u = s.u, s.u = COLUMN(s.a, k + 1);
        advance(run, 4 * rest.rows * rest.columns);
    }
    for (int64_t k = 0; k < n; k++)
        for (int64_t i = k + 1; i < m; i += PER_VECTOR)
            vstore_elements(&AT(a, i, k), vload_elements(&AT(s.a, i, k), m - i), m - i);
    release(run, mark);
}
