/* Sweeps over the diagonal blocks in turn, and products for the rest. */
#include <string.h>

#include "linalg/small/small.h"
#include "linalg/triangular/sweep.h"

#define MOST_BLOCK (256 / PARTS) /* these two decide the bits */
#define BLOCK_MULTIPLE 16

#define FEW_SIDES 2
#define SIDES_MULTIPLE 16
#define WORK_PER_THREAD (4e5 / (PARTS * PARTS))

typedef struct sweep_job {
    sweep_kind kind;
    isobit_side side;
    triangle t;
    matrix b;
    int64_t per_task; /* right-hand sides */
} sweep_job;

/* The rows of B, or on the right its columns, that hold some of the unknowns. */
static matrix unknowns_of(isobit_side side, matrix b, int64_t first, int64_t count) {
    return side == ISOBIT_LEFT ? BLOCK(b, first, 0, count, b.columns)
                               : BLOCK(b, 0, first, b.rows, count);
}

void copy_triangle(triangle t, matrix to) {
    const int64_t n = t.stored.rows;
    for (int64_t j = 0; j < n; j++) {
        const int64_t first = first_stored(t, j);
        memcpy(&AT(to, first, j), &AT(t.stored, first, j), count_stored(t, j) * sizeof(element));
    }
}

static void sweep_block(linalg_run *run, sweep_kind kind, isobit_side side, triangle t, matrix b) {
    const workspace_mark mark = run->workspace;
    const int64_t n = t.stored.rows, count = count_sides(side, b);
    if (suits_scalars(n, b)) {
        KERNEL(run, isobit_sweep_scalars)(kind, side, &t, &b);
        return;
    }
#if !ISOBIT_IS_COMPLEX
    if (kind == SOLVING && count <= FEW_SIDES && !is_read_by_rows(side, t)) {
        const sweep by = sweep_of(side, t);
        real sums[MOST_BLOCK];
        for (int64_t j = 0, step = 0; j < count; j++) {
            real *x = first_unknown(side, b, j, by.backward, &step);
            KERNEL(run, isobit_sweep_vector)(&by, x, step, sums);
        }
        return;
    }
#endif
    if (n > 32 && count > 128 && t.stored.leading >= 256) {
        /* A copy's columns lie close together, and spread over a cache's sets. */
        const matrix copy = take_matrix(run, n, n);
        copy_triangle(t, copy);
        t.stored = copy;
    }
    KERNEL(run, isobit_sweep_panels)(run, kind, side, &t, &b);
    release(run, mark);
}

/* Gives the unknowns from `first` their terms in the `rest` from `other`. */
static void pass_on(linalg_run *run, const sweep_job *job, int64_t first, int64_t count,
                    int64_t other, int64_t rest) {
    const triangle t = job->t;
    const element sign = job->kind == SOLVING ? -1 : 1;
    const matrix known = unknowns_of(job->side, job->b, first, count);
    const matrix later = unknowns_of(job->side, job->b, other, rest);
    const matrix terms = is_read_by_rows(job->side, t) ? BLOCK(t.stored, first, other, count, rest)
                                                       : BLOCK(t.stored, other, first, rest, count);
    if (job->side == ISOBIT_LEFT)
        multiply(run, sign, terms, t.reading, known, ISOBIT_AS_IS, 1, later);
    else
        multiply(run, sign, known, ISOBIT_AS_IS, terms, t.reading, 1, later);
}

static void sweep_blocks(linalg_run *run, const sweep_job *job) {
    const int64_t n = job->t.stored.rows;
    if (n <= MOST_BLOCK) {
        sweep_block(run, job->kind, job->side, job->t, job->b);
        return;
    }
    const int64_t even = isobit_divide_up(n, isobit_divide_up(n, MOST_BLOCK));
    const int64_t size = isobit_round_up(even, BLOCK_MULTIPLE), blocks = isobit_divide_up(n, size);
    const bool backward = runs_backward(job->side, job->t), solving = job->kind == SOLVING;
    for (int64_t turn = 0; turn < blocks; turn++) {
        const int64_t first = (backward == solving ? blocks - 1 - turn : turn) * size;
        const int64_t count = isobit_min(size, n - first);
        const int64_t other = backward ? 0 : first + count, rest = backward ? first : n - other;
        if (!solving && rest) pass_on(run, job, first, count, other, rest);
        sweep_block(run, job->kind, job->side, diagonal_block(job->t, first, count),
                    unknowns_of(job->side, job->b, first, count));
        if (solving && rest) pass_on(run, job, first, count, other, rest);
    }
}

static void sweep_share(linalg_run *run, const void *given, int64_t task) {
    sweep_job job = *(const sweep_job *)given;
    const int64_t first = task * job.per_task;
    const int64_t count = isobit_min(job.per_task, count_sides(job.side, job.b) - first);
    job.b = unknowns_of(job.side == ISOBIT_LEFT ? ISOBIT_RIGHT : ISOBIT_LEFT, job.b, first, count);
    sweep_blocks(run, &job);
}

/* Threads take right-hand sides if there are enough, and else share the products. */
static void sweep_all(linalg_run *run, sweep_job *job) {
    const int64_t n = job->t.stored.rows, count = count_sides(job->side, job->b);
    if (n == 0 || count == 0) return;
    const double work = (double)n * (double)n / 2 * (double)count;
    const int64_t threads = useful_threads(run, work, WORK_PER_THREAD);
    if (threads == 1 || count < (n > MOST_BLOCK ? 4 * threads : 2) * SIDES_MULTIPLE) {
        sweep_blocks(run, job);
        return;
    }
    job->per_task = isobit_round_up(isobit_divide_up(count, threads), SIDES_MULTIPLE);
    run_tasks(run, sweep_share, job, isobit_divide_up(count, job->per_task), threads);
}

void solve_triangular(linalg_run *run, isobit_side side, triangle t, matrix b) {
    sweep_all(run, &(sweep_job){SOLVING, side, t, b, 0});
}

void multiply_triangular(linalg_run *run, isobit_side side, triangle t, matrix b) {
    sweep_all(run, &(sweep_job){MULTIPLYING, side, t, b, 0});
}
