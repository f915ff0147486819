/* LU by panels, each factored by Toledo's recursion (SIAM J. Matrix Anal. Appl. 18, 1997). One
 * thread factors the next panel while the others apply the last. */
#include "linalg/lu/lu.h"
#include "linalg/small/small.h"
#include "numerics/unroll.h"

#define LEAF (48 / PARTS) /* these three and panel_width decide the bits */
#define BLOCK_MULTIPLE 16
#define MOST_RECURSIVE 256

#define SWAPPED_TOGETHER 4 /* columns */
#define LEAST_SHARE 32
#define WORK_PER_THREAD (1e6 / (PARTS * PARTS))

static int64_t panel_width(int64_t steps) { return steps < 1000 ? 64 : steps < 3000 ? 128 : 256; }

INLINE void interchange_in(int columns, element *a, int64_t leading, const int64_t *pivots,
                           int64_t first, int64_t end) {
    for (int64_t i = first; i < end; i++) {
        const int64_t other = pivots[i] - 1;
        UNROLL(c, columns) {
            element *column = a + c * leading, raised = column[other];
            column[other] = column[i];
            column[i] = raised;
        }
    }
}

void interchange_rows(matrix a, const int64_t *pivots, int64_t first, int64_t end) {
    int64_t j = 0;
    for (; j + SWAPPED_TOGETHER <= a.columns; j += SWAPPED_TOGETHER)
        interchange_in(SWAPPED_TOGETHER, COLUMN(a, j), a.leading, pivots, first, end);
    for (; j < a.columns; j++) interchange_in(1, COLUMN(a, j), a.leading, pivots, first, end);
}

/* Applies a factored panel to later columns of the same height. */
static void apply_panel(linalg_run *run, matrix panel, const int64_t *pivots, matrix later) {
    const int64_t width = panel.columns, below = panel.rows - width;
    const matrix u = BLOCK(later, 0, 0, width, later.columns);
    interchange_rows(later, pivots, 0, width);
    solve_triangular(run, ISOBIT_LEFT, lower_factor(BLOCK(panel, 0, 0, width, width), ISOBIT_AS_IS),
                     u);
    multiply(run, -1, BLOCK(panel, width, 0, below, width), ISOBIT_AS_IS, u, ISOBIT_AS_IS, 1,
             BLOCK(later, width, 0, below, later.columns));
}

/* NOLINTNEXTLINE(misc-no-recursion): it halves the panel */
static void factor_panel(linalg_run *run, matrix a, int64_t *pivots) {
    const int64_t m = a.rows, n = a.columns;
    if (m == n && n > 0 && n <= SMALL_ORDER) {
        KERNEL(run, isobit_factor_small_lu)(&a, pivots);
        return;
    }
    if (n <= LEAF) {
        KERNEL(run, isobit_factor_lu_leaf)(&a, pivots);
        advance(run, m * n * n / 2);
        return;
    }
    const int64_t half = isobit_round_up(n / 2, BLOCK_MULTIPLE), rest = n - half;
    const matrix left = BLOCK(a, 0, 0, m, half);
    factor_panel(run, left, pivots);
    apply_panel(run, left, pivots, BLOCK(a, 0, half, m, rest));
    factor_panel(run, BLOCK(a, half, half, m - half, rest), pivots + half);
    for (int64_t j = half; j < n; j++) pivots[j] += half;
    interchange_rows(left, pivots, half, n);
}

/* What is left of the matrix, from the corner of a factored panel. */
typedef struct lu_step {
    matrix a;
    int64_t *pivots;
    int64_t width, next_width;
    int64_t first_share, share; /* of the later columns, for task 0 and for each other */
} lu_step;

static void apply_to_columns(linalg_run *run, const lu_step *step, int64_t first, int64_t count) {
    const matrix a = step->a;
    count = isobit_min(count, a.columns - first);
    if (count > 0)
        apply_panel(run, BLOCK(a, 0, 0, a.rows, step->width), step->pivots,
                    BLOCK(a, 0, first, a.rows, count));
}

static void run_step(linalg_run *run, const void *job, int64_t task) {
    const lu_step *step = job;
    const int64_t width = step->width;
    if (task > 0) {
        apply_to_columns(run, step, width + step->first_share + (task - 1) * step->share,
                         step->share);
        return;
    }
    apply_to_columns(run, step, width, step->first_share);
    factor_panel(run, BLOCK(step->a, width, width, step->a.rows - width, step->next_width),
                 step->pivots + width);
}

/* Task 0 takes fewer columns than the others, to make up for its panel. */
static void share_step(linalg_run *run, lu_step *step) {
    const int64_t later = step->a.columns - step->width, panel_cost = step->next_width * 3 / 2;
    const double work = (double)step->a.rows * (double)later * (double)step->width;
    const int64_t threads = useful_threads(run, work, WORK_PER_THREAD);
    step->first_share = later;
    if (threads == 1 || later < step->next_width + LEAST_SHARE) {
        run_step(run, step, 0);
        return;
    }
    step->first_share = isobit_max((later + panel_cost) / threads - panel_cost, step->next_width);
    step->share = isobit_divide_up(later - step->first_share, threads - 1);
    run_tasks(run, run_step, step, threads, threads);
}

/* A panel's columns get all later interchanges at the end, while each is in cache. */
static void catch_up(linalg_run *run, const void *job, int64_t panel) {
    const lu_step *whole = job;
    const int64_t first = panel * whole->width, steps = isobit_min(whole->a.rows, whole->a.columns);
    interchange_rows(BLOCK(whole->a, 0, first, whole->a.rows, whole->width), whole->pivots,
                     first + whole->width, steps);
    advance(run, 0);
}

static void factor_by_panels(linalg_run *run, matrix a, int64_t *pivots) {
    const int64_t steps = isobit_min(a.rows, a.columns), width = panel_width(steps);
    factor_panel(run, BLOCK(a, 0, 0, a.rows, width), pivots);
    for (int64_t top = 0; top < steps; top += width) {
        lu_step step = {BLOCK(a, top, top, a.rows - top, a.columns - top), pivots + top,
                        isobit_min(width, steps - top),
                        .next_width = isobit_clamp(steps - top - width, 0, width)};
        share_step(run, &step);
        for (int64_t j = 0; j < step.width; j++) pivots[top + j] += top;
    }
    run_tasks(run, catch_up, &(lu_step){a, pivots, .width = width}, (steps - 1) / width,
              useful_threads(run, (double)steps * (double)steps * 24, WORK_PER_THREAD));
}

int64_t factor_lu(linalg_run *run, matrix a, int64_t *pivots) {
    const int64_t steps = isobit_min(a.rows, a.columns);
    if (steps == 0) return 0;
    if (steps > MOST_RECURSIVE) {
        factor_by_panels(run, a, pivots);
    } else {
        const matrix left = BLOCK(a, 0, 0, a.rows, steps);
        factor_panel(run, left, pivots);
        if (steps < a.columns)
            apply_panel(run, left, pivots, BLOCK(a, 0, steps, a.rows, a.columns - steps));
    }
    return first_zero_on_diagonal(upper_factor(BLOCK(a, 0, 0, steps, steps), ISOBIT_AS_IS));
}
