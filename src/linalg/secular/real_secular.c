/* Shares the roots of a secular equation among threads. */
#include "linalg/secular/secular.h"

#include "linalg/vectors.h"

enum { PER_TASK = 32 };
#define TERMS_PER_THREAD 8e3
#define TERM_WORK 100 /* in multiply-adds, over all the steps */

typedef struct secular_job {
    const secular_equation *equation;
    const real *weights;
    secular_solution solution;
} secular_job;

static int64_t end_of(const secular_job *job, int64_t task) {
    return isobit_min((task + 1) * PER_TASK, job->equation->n);
}

static void find_offsets(linalg_run *run, const void *given, int64_t task) {
    const secular_job *job = given;
    REAL_KERNEL(run, isobit_secular_offsets)
    (job->equation, job->weights, task * PER_TASK, end_of(job, task), &job->solution);
    advance(run, job->equation->n * PER_TASK * TERM_WORK);
}

static void find_exact_z(linalg_run *run, const void *given, int64_t task) {
    const secular_job *job = given;
    REAL_KERNEL(run, isobit_secular_exact_z)
    (job->equation, task * PER_TASK, end_of(job, task), &job->solution);
    advance(run, job->equation->n * PER_TASK);
}

static void share(linalg_run *run, linalg_task_fn *function, const secular_job *job) {
    const int64_t n = job->equation->n;
    run_tasks(run, function, job, isobit_divide_up(n, PER_TASK),
              useful_threads(run, (double)n * (double)n, TERMS_PER_THREAD));
}

secular_solution find_secular_roots(linalg_run *run, const secular_equation *equation,
                                    real *roots) {
    const int64_t n = equation->n;
    real *weights = TAKE(run, real, n);
    for (int64_t i = 0; i < n; i++) weights[i] = equation->rho * equation->z[i] * equation->z[i];
    secular_job job = {.equation = equation,
                       .weights = weights,
                       .solution = {TAKE(run, real, n), TAKE(run, real, n), TAKE(run, real, n)}};
    share(run, find_offsets, &job);
    share(run, find_exact_z, &job);
    for (int64_t j = 0; j < n; j++) {
        real origin = job.solution.origins[j], offset = job.solution.offsets[j];
        if (equation->squared) offset /= origin + real_sqrt(origin * origin + offset);
        roots[j] = origin + offset;
    }
    return job.solution;
}

void normalize_columns(linalg_run *run, real_matrix a) {
    for (int64_t j = 0; j < a.columns; j++) {
        scale_vector(run, a.rows, 1 / vector_norm(run, a.rows, COLUMN(a, j)), COLUMN(a, j));
        advance(run, a.rows);
    }
}
