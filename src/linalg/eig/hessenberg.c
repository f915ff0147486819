/* Reduction to Hessenberg form by reflectors, blocked as by Quintana-Orti and van de Geijn. A
 * panel's reflectors have the product Q = I - V T V^H, and A Q = A - Y V^H with Y = A V T. */
#include <string.h>

#include "linalg/eig/schur.h"
#include "linalg/qr/reflectors.h"
#include "linalg/vectors.h"

/* These fix the bits. */
#define PANEL_COLUMNS 32
#define LARGEST_UNBLOCKED 128
#define STRETCH_COLUMNS 64

#define ELEMENTS_PER_THREAD 3e4

static void reduce_column(linalg_run *run, matrix a, int64_t j, int64_t end, element *tau) {
    const int64_t length = end - j - 1;
    element *v = &AT(a, j + 1, j);
    *tau = make_reflector(run, length, v);
    if (*tau == 0) return;
    reflect_right(run, v, *tau, BLOCK(a, 0, j + 1, end, length));
    reflect_left(run, v, conjugate(*tau), BLOCK(a, j + 1, j + 1, length, a.columns - j - 1));
}

typedef struct product_job {
    matrix a;
    const element *x;
    element *y;
    int64_t task_rows;
} product_job;

/* y = A x on a task's rows. Successive products take the columns in opposite orders, so each starts
 * with what the last has left in the caches. */
static void multiply_rows(linalg_run *run, const void *given, int64_t task) {
    const product_job *job = given;
    const matrix a = job->a;
    const int64_t top = task * job->task_rows, rows = isobit_min(job->task_rows, a.rows - top);
    const int64_t stretches = isobit_divide_up(a.columns, STRETCH_COLUMNS);
    memset(job->y + top, 0, rows * sizeof(element));
    for (int64_t i = 0; i < stretches; i++) {
        int64_t j = (a.columns % 2 ? i : stretches - 1 - i) * STRETCH_COLUMNS;
        add_columns(run, 1, BLOCK(a, top, j, rows, isobit_min(STRETCH_COLUMNS, a.columns - j)),
                    job->x + j, job->y + top);
    }
}

static void multiply_by_vector(linalg_run *run, matrix a, const element *x, element *y) {
    const int64_t work = a.rows * a.columns;
    const int64_t threads = useful_threads(run, (double)work, ELEMENTS_PER_THREAD);
    const product_job job = {a, x, y, isobit_round_up(isobit_divide_up(a.rows, threads), 16)};
    run_tasks(run, multiply_rows, &job, isobit_divide_up(a.rows, job.task_rows), threads);
    advance(run, work);
}

typedef struct panel {
    matrix a; /* the active rows below the panel's first diagonal element, from its column on */
    matrix v, y, t;   /* V and T with their zeros, and V with its ones */
    element *scratch; /* for two rows of V */
} panel;

static matrix first_columns(matrix a, int64_t count) { return BLOCK(a, 0, 0, a.rows, count); }

/* Applies the panel's first j reflectors to its column j, from both sides. */
static void update_column(linalg_run *run, const panel *p, int64_t j) {
    element *column = COLUMN(p->a, j), *first = p->scratch, *second = p->scratch + j;
    for (int64_t i = 0; i < j; i++) first[i] = conjugate(AT(p->v, j - 1, i));
    add_columns(run, -1, first_columns(p->y, j), first, column);
    inner_products(run, first_columns(p->v, j), column, first);
    inner_products(run, BLOCK(p->t, 0, 0, j, j), first, second);
    add_columns(run, -1, first_columns(p->v, j), second, column);
}

/* Finds reflector j, and with it column j of V, Y and T. */
static element extend_panel(linalg_run *run, const panel *p, int64_t j) {
    const int64_t rows = p->a.rows, length = rows - j;
    const element tau = make_reflector(run, length, &AT(p->a, j, j));
    element *v = &AT(p->v, j, j), *y = COLUMN(p->y, j), *overlaps = p->scratch;
    memset(COLUMN(p->v, j), 0, j * sizeof(element));
    memcpy(v, &AT(p->a, j, j), length * sizeof(element));
    v[0] = 1;
    multiply_by_vector(run, BLOCK(p->a, 0, j + 1, rows, length), v, y);
    inner_products(run, BLOCK(p->v, j, 0, length, j), v, overlaps);
    add_columns(run, -1, first_columns(p->y, j), overlaps, y);
    scale_vector(run, rows, tau, y);
    add_columns(run, -tau, BLOCK(p->t, 0, 0, j, j), overlaps, COLUMN(p->t, j));
    AT(p->t, j, j) = tau;
    return tau;
}

static void reduce_panel(linalg_run *run, matrix a, int64_t first, int64_t end, element *tau) {
    const workspace_mark mark = run->workspace;
    const int64_t width = PANEL_COLUMNS, top = first + 1, rows = end - top, next = first + width;
    const panel p = {BLOCK(a, top, first, rows, rows + 1), take_matrix(run, rows, width),
                     take_matrix(run, rows, width), take_matrix(run, width, width),
                     TAKE(run, element, 2 * width)};
    set_diagonal_matrix(p.t, 0);
    for (int64_t j = 0; j < width; j++) {
        if (j) update_column(run, &p, j);
        tau[j] = extend_panel(run, &p, j);
    }
    multiply(run, -1, p.y, ISOBIT_AS_IS, BLOCK(p.v, width - 1, 0, end - next, width),
             ISOBIT_ADJOINT, 1, BLOCK(a, top, next, rows, end - next));

    const matrix vt = p.y, above = BLOCK(a, 0, top, top, rows);
    const matrix after = BLOCK(a, top, next, rows, a.columns - next);
    const matrix tall = take_matrix(run, top, width), wide = take_matrix(run, width, after.columns);
    multiply(run, 1, p.v, ISOBIT_AS_IS, p.t, ISOBIT_AS_IS, 0, vt);
    multiply(run, 1, vt, ISOBIT_ADJOINT, after, ISOBIT_AS_IS, 0, wide);
    multiply(run, -1, p.v, ISOBIT_AS_IS, wide, ISOBIT_AS_IS, 1, after);
    multiply(run, 1, above, ISOBIT_AS_IS, vt, ISOBIT_AS_IS, 0, tall);
    multiply(run, -1, tall, ISOBIT_AS_IS, p.v, ISOBIT_ADJOINT, 1, above);
    release(run, mark);
}

void reduce_to_hessenberg(linalg_run *run, matrix a, span active, element *tau) {
    int64_t j = active.start;
    for (; active.end - j > LARGEST_UNBLOCKED; j += PANEL_COLUMNS)
        reduce_panel(run, a, j, active.end, tau + j - active.start);
    for (; j + 2 < active.end; j++) reduce_column(run, a, j, active.end, tau + j - active.start);
}

void clear_reflectors(matrix a, span active) {
    for (int64_t j = active.start; j + 2 < active.end; j++)
        memset(&AT(a, j + 2, j), 0, (active.end - j - 2) * sizeof(element));
}
