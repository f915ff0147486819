/* Golub and Kahan's reduction, in panels whose updates wait for one product (Dongarra, Hammarling
 * and Sorensen). Within a panel the matrix is A - L R^H, where step i adds the columns u and x to
 * L, and y and v to R. */
#include "linalg/svd/reduction.h"

#include <string.h>

#include "linalg/qr/reflectors.h"
#include "linalg/qr/rows.h"
#include "linalg/vectors.h"

/* These fix the bits. */
enum {
    LEAST_FACTORED = 4000, /* elements of a tall matrix that goes through QR first */
    PANEL = 16,
    MOST_UNBLOCKED = sizeof(element) > 8 ? 40000 : 62500, /* elements, which fit in an L2 cache */
    PIECE_COLUMNS = 96, /* the fewest in a piece of a pass, each of which has a sum of its own */
    MOST_PIECES = 16,
};

enum { PER_CACHE_LINE = ISOBIT_CACHE_LINE / sizeof(element) };
#define BYTES_PER_THREAD 2e5

typedef struct panel {
    matrix a; /* from the panel's first row and column on */
    matrix l, r;
    int64_t step, pieces, threads;
    int64_t lead; /* rows above the step's from which a pass starts */
    element tau, *u;
    matrix sums;
    element *l_times_u, *l_row; /* L^H u, and the conjugate of the step's row of L */
} panel;

/* Pieces stay with their threads, and are taken in the opposite order at each step: then the last
 * that were read are still in the cache. */
static int64_t piece_of_task(const panel *p, int64_t task) {
    if (p->step % 2 == 0 || p->pieces % p->threads) return task;
    return p->pieces - p->threads - task + 2 * (task % p->threads);
}

/* Of the columns from `first` on. */
static int64_t start_of_piece(const panel *p, int64_t first, int64_t piece) {
    return first + (p->a.columns - first) * piece / p->pieces;
}

static void pass_piece(linalg_run *run, const void *given, int64_t task) {
    const panel *p = given;
    const int64_t k = p->step, piece = piece_of_task(p, task), rows = p->a.rows - k + p->lead;
    const int64_t first = start_of_piece(p, k + 1, piece);
    const int64_t count = start_of_piece(p, k + 1, piece + 1) - first;
    element *y = &AT(p->r, first, 2 * k), *r = &AT(p->r, first, 2 * k + 1);
    element *w = COLUMN(p->sums, piece);
    memset(y, 0, count * sizeof *y), memset(r, 0, count * sizeof *r),
        memset(w, 0, rows * sizeof *w);
    add_columns(run, -1, BLOCK(p->r, first, 0, count, 2 * k), p->l_times_u, y);
    add_columns(run, -1, BLOCK(p->r, first, 0, count, 2 * k), p->l_row, r);
    KERNEL(run, isobit_pass_columns)
    (&(column_pass){BLOCK(p->a, k - p->lead, first, rows, count), p->lead, p->u, p->tau, y, r, w});
    advance(run, 2 * rows * count);
}

static void conjugate_row(matrix a, int64_t i, int64_t count, element *row) {
    for (int64_t j = 0; j < count; j++) row[j] = conjugate(AT(a, i, j));
}

/* Brings the step's column up to date, and reflects it. */
static real reflect_column(linalg_run *run, panel *p) {
    const int64_t k = p->step, rows = p->a.rows - k;
    const matrix l = BLOCK(p->l, k, 0, rows, 2 * k);
    element *column = &AT(p->a, k, k), *u = &AT(p->l, k, 2 * k), r_row[2 * PANEL];
    conjugate_row(p->r, k, 2 * k, r_row);
    add_columns(run, -1, l, r_row, column);
    p->tau = unless_negligible(make_reflector(run, rows, column), column);
    memcpy(u, column, rows * sizeof *u);
    u[0] = 1;
    inner_products(run, l, u, p->l_times_u);
    conjugate_row(l, 0, 2 * k, p->l_row);
    return real_part(column[0]);
}

/* A pass starts on a cache line, if A has the rows above for that. Zeros in u leave them out, and
 * a line_sum's bits do not change when its lanes are rotated. */
static void pass_all_pieces(linalg_run *run, panel *p, int64_t rows_above) {
    const int64_t k = p->step, rows = p->a.rows - k;
    p->lead = (int64_t)((uintptr_t)&AT(p->a, k, k + 1) % ISOBIT_CACHE_LINE / sizeof(element));
    if (p->lead > rows_above + k) p->lead = 0;
    memset(p->u, 0, p->lead * sizeof *p->u);
    memcpy(p->u + p->lead, &AT(p->l, k, 2 * k), rows * sizeof *p->u);
    run_tasks(run, pass_piece, p, p->pieces, p->threads);
    add_columns(run, 1, BLOCK(p->sums, 0, 1, p->lead + rows, p->pieces - 1),
                (const element[MOST_PIECES]){1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1},
                p->sums.data);
}

/* Reflects the step's row, and finds x = tau (A - L R^H) v. */
static row_reflection reflect_step_row(linalg_run *run, const panel *p) {
    const int64_t k = p->step, rows = p->a.rows - k - 1, columns = p->a.columns - k - 1;
    const matrix rest = BLOCK(p->a, k + 1, k + 1, rows, columns);
    element *v = &AT(p->r, k + 1, 2 * k + 1), *x = &AT(p->l, k + 1, 2 * k + 1);
    element *w = p->sums.data + p->lead + 1, r_times_v[2 * PANEL];
    const row_reflection right = KERNEL(run, isobit_reflect_row)(rest, v, w);
    memset(x, 0, rows * sizeof *x);
    add_scaled(run, rows, right.of_first, rest.data, x);
    add_scaled(run, rows, right.of_w, w, x);
    inner_products(run, BLOCK(p->r, k + 1, 0, columns, 2 * k + 1), v, r_times_v);
    add_columns(run, -right.tau, BLOCK(p->l, k + 1, 0, rows, 2 * k + 1), r_times_v, x);
    return right;
}

/* Also stores the right reflectors' elements in these columns. */
static void update_piece(linalg_run *run, const void *given, int64_t task) {
    const panel *p = given;
    const int64_t piece = piece_of_task(p, task), rows = p->a.rows - PANEL;
    const int64_t first = start_of_piece(p, PANEL, piece),
                  end = start_of_piece(p, PANEL, piece + 1);
    multiply(run, -1, BLOCK(p->l, PANEL, 0, rows, 2 * PANEL), ISOBIT_AS_IS,
             BLOCK(p->r, first, 0, end - first, 2 * PANEL), ISOBIT_ADJOINT, 1,
             BLOCK(p->a, PANEL, first, rows, end - first));
    for (int64_t j = piece ? first : 0; j < end; j++)
        for (int64_t k = 0; k < isobit_min(PANEL, j - 1); k++)
            AT(p->a, k, j) = conjugate(AT(p->r, j, 2 * k + 1));
}

static void reduce_panel(linalg_run *run, const bidiagonal_form *form, int64_t first, panel *p) {
    const int64_t m = form->a.rows - first, n = form->a.columns - first;
    p->a = BLOCK(form->a, first, first, m, n);
    p->pieces = 1;
    while (p->pieces < MOST_PIECES && n >= 2 * p->pieces * PIECE_COLUMNS) p->pieces *= 2;
    p->threads = isobit_min(
        p->pieces, useful_threads(run, (double)m * (double)n * sizeof(element), BYTES_PER_THREAD));
    for (p->step = 0; p->step < PANEL; p->step++) {
        const int64_t k = first + p->step;
        form->b.d[k] = reflect_column(run, p);
        form->left_tau[k] = p->tau;
        pass_all_pieces(run, p, first);
        const row_reflection right = reflect_step_row(run, p);
        form->right_tau[k] = right.tau, form->b.e[k] = right.beta;
    }
    run_tasks(run, update_piece, p, p->pieces, p->threads);
}

static bool needs_panel(matrix a, int64_t first) {
    const int64_t m = a.rows - first, n = a.columns - first;
    return n > 2 * PANEL && m * n > MOST_UNBLOCKED;
}

/* Gives the number of steps that it took. */
static int64_t reduce_panels(linalg_run *run, const bidiagonal_form *form) {
    const workspace_mark mark = run->workspace;
    const int64_t m = form->a.rows;
    element l_times_u[2 * PANEL], l_row[2 * PANEL];
    panel p = {.l = take_matrix(run, m, 2 * PANEL),
               .r = take_matrix(run, form->a.columns, 2 * PANEL),
               .u = TAKE(run, element, m + PER_CACHE_LINE),
               .sums = take_matrix(run, m + PER_CACHE_LINE, MOST_PIECES),
               .l_times_u = l_times_u,
               .l_row = l_row};
    int64_t first = 0;
    for (; needs_panel(form->a, first); first += PANEL) reduce_panel(run, form, first, &p);
    release(run, mark);
    return first;
}

/* Leaves zeros below the diagonal of R, or of a copy if Q is still needed. */
static matrix isolate_r(linalg_run *run, matrix stored, bool keeps_q) {
    const int64_t n = stored.columns;
    const matrix r = keeps_q ? take_matrix(run, n, n) : stored;
    if (keeps_q) copy_matrix(run, stored, ISOBIT_AS_IS, r);
    for (int64_t j = 0; j < n; j++) set_diagonal_matrix(BLOCK(r, j + 1, j, n - j - 1, 1), 0);
    return r;
}

bidiagonal_form bidiagonalize(linalg_run *run, matrix a, real *d, bool keeps_q, matrix c) {
    const int64_t n = a.columns;
    element *tau = TAKE(run, element, 2 * n);
    bidiagonal_form form = {a, {n, d, .e = TAKE(run, real, n)}, tau, .right_tau = tau + n};
    /* The extra reflectors of a QR factorization cost more if they meet many vectors later. */
    if (10 * a.rows >= (keeps_q ? 16 : 13) * n && a.rows * n >= LEAST_FACTORED) {
        form.qr = a, form.qr_tau = TAKE(run, element, n);
        factor_qr(run, a, form.qr_tau);
        apply_reflectors(run, ISOBIT_LEFT, true, a, form.qr_tau, c);
        form.a = isolate_r(run, BLOCK(a, 0, 0, n, n), keeps_q);
    }
    const int64_t done = needs_panel(form.a, 0) ? reduce_panels(run, &form) : 0;
    KERNEL(run, isobit_finish_bidiagonal)(run, &form, done);
    if (c.columns)
        apply_reflectors(run, ISOBIT_LEFT, true, form.a, tau,
                         BLOCK(c, 0, 0, form.a.rows, c.columns));
    return form;
}

void apply_left_factor(linalg_run *run, const bidiagonal_form *form, matrix c) {
    apply_reflectors(run, ISOBIT_LEFT, false, form->a, form->left_tau,
                     BLOCK(c, 0, 0, form->a.rows, c.columns));
    if (form->qr_tau) apply_reflectors(run, ISOBIT_LEFT, false, form->qr, form->qr_tau, c);
}

void form_left_complement(linalg_run *run, const bidiagonal_form *form, matrix c) {
    const int64_t n = form->a.columns;
    set_diagonal_matrix(BLOCK(c, 0, 0, n, c.columns), 0);
    set_diagonal_matrix(BLOCK(c, n, 0, c.columns, c.columns), 1);
    apply_reflectors(run, ISOBIT_LEFT, false, form->qr_tau ? form->qr : form->a,
                     form->qr_tau ? form->qr_tau : form->left_tau, c);
}

void apply_right_factor(linalg_run *run, const bidiagonal_form *form, matrix c) {
    const int64_t order = form->a.columns - 1;
    apply_row_reflectors(run, false, BLOCK(form->a, 0, 1, order, order), form->right_tau,
                         BLOCK(c, 1, 0, order, c.columns));
}
